/* Searches a compressed file for secrets, and passes none of it on: see scrub_filters.h. */
#include <stdlib.h>

#include "base/filters.h"
#include "base/memory.h"
#include "proxy/credentials/scrub_filters.h"

typedef struct {
    BodyFilter filter;
    BodyFilter *inflater;
    Buffer inflated;
    Redaction redaction;
    uint64_t found;
} Search;

static void discard(UNUSED void *context, UNUSED View bytes)
{
}

static bool is_clean(const Search *search, Error *error)
{
    return search->found == 0 ||
           fail(error, "a secret is in a compressed file that must arrive unchanged");
}

static bool take(BodyFilter *filter, View *input, UNUSED Buffer *out, Error *error)
{
    Search *search = (Search *)filter;
    /* zlib may still have output for input that it has taken, and a step must take some. */
    for (size_t offered = input->length; input->length == offered;) {
        if (!search->inflater->take(search->inflater, input, &search->inflated, error))
            return false;
        redaction_take(&search->redaction, buffer_view(&search->inflated));
        buffer_consume(&search->inflated, SIZE_MAX);
    }
    return is_clean(search, error);
}

static bool finish(BodyFilter *filter, Buffer *out, Error *error)
{
    Search *search = (Search *)filter;
    redaction_flush(&search->redaction);
    return search->inflater->finish(search->inflater, out, error) && is_clean(search, error);
}

static void release(BodyFilter *filter)
{
    Search *search = (Search *)filter;
    search->inflater->free(search->inflater);
    buffer_free(&search->inflated);
    redaction_free(&search->redaction);
    free(search);
}

BodyFilter *filter_search_compressed(const Redactor *redactor)
{
    Search *search = NEW(Search);
    search->filter = (BodyFilter){take, finish, release};
    search->inflater = filter_inflate();
    search->redaction = (Redaction){redactor, discard, .found = &search->found};
    return &search->filter;
}
