#include "supervisor/api/execution/kept_output.h"

uint64_t kept_output_end(const KeptOutput *kept)
{
    return kept->start + buffer_length(&kept->bytes);
}

size_t kept_output_size(const KeptOutput *kept)
{
    return kept->bytes.capacity + kept->outputs.capacity;
}

void kept_output_add(KeptOutput *kept, Output output, View bytes)
{
    buffer_add(&kept->bytes, bytes);
    memset(buffer_reserve(&kept->outputs, bytes.length), (int)output, bytes.length);
    buffer_commit(&kept->outputs, bytes.length);
}

View kept_output_at(const KeptOutput *kept, uint64_t position, Output *output)
{
    size_t offset = position - kept->start, length = 1;
    View outputs = view_first(view_after(buffer_view(&kept->outputs), offset), AGENT_CHUNK);
    while (length < outputs.length && outputs.data[length] == outputs.data[0])
        length++;
    *output = (Output)cursor_u8(&(Cursor){.rest = outputs});
    return view_first(view_after(buffer_view(&kept->bytes), offset), length);
}

void kept_output_forget_before(KeptOutput *kept, uint64_t position)
{
    if (position <= kept->start)
        return;
    buffer_consume(&kept->bytes, position - kept->start);
    buffer_consume(&kept->outputs, position - kept->start);
    kept->start = position;
    if (buffer_length(&kept->bytes) == 0) {
        buffer_free(&kept->bytes);
        buffer_free(&kept->outputs);
    }
}

static void shrink(Buffer *buffer)
{
    AUTO_BUFFER Buffer roomy = *buffer;
    *buffer = (Buffer){0};
    buffer_add(buffer, buffer_view(&roomy));
}

void kept_output_shrink(KeptOutput *kept)
{
    shrink(&kept->bytes);
    shrink(&kept->outputs);
}
