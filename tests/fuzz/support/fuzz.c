#include "support/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz((View){(const char *)data, size});
    return 0;
}

void fuzz_broken(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

size_t fuzz_choose(View *input, size_t count)
{
    size_t byte = input->length > 0 ? (uint8_t)input->data[0] : 0;
    *input = view_after(*input, 1);
    return byte % count;
}

View fuzz_section(View *input)
{
    const View mark = VIEW("\n~~\n");
    const char *end =
        input->length > 0 ? memmem(input->data, input->length, mark.data, mark.length) : NULL;
    View section = view_first(*input, end ? (size_t)(end - input->data) : input->length);
    *input = view_after(*input, section.length + mark.length);
    return section;
}

bool fuzz_in_pieces(View bytes, size_t size, bool (*take)(void *context, View piece), void *context)
{
    while (bytes.length > 0) {
        View piece = view_first(bytes, size > 0 ? size : bytes.length);
        AUTO_FREE char *copy = memcpy(allocate(piece.length, 1), piece.data, piece.length);
        if (!take(context, (View){copy, piece.length}))
            return false;
        bytes = view_after(bytes, piece.length);
    }
    return true;
}
