/* A secret that can be read only once: a variable, or a pipe. */
#include <stdlib.h>

#include "base/file.h"
#include "supervisor/secrets/supply_kinds.h"

typedef struct {
    Supply supply;
    Buffer bytes;
} FixedSupply;

static void fetch(Supply *supply)
{
    supply_deliver_bytes(supply, buffer_view(&((FixedSupply *)supply)->bytes));
}

static void release(Supply *supply)
{
    buffer_wipe(&((FixedSupply *)supply)->bytes);
}

static const SupplyKind KIND = {fetch, release};

bool supply_fixed_has_read(const Supply *supply, const SecretSource *source)
{
    return supply && supply->kind == &KIND && strcmp(supply->subject, source->name) == 0;
}

static bool read_source(const SecretSource *source, const Supply *earlier, Buffer *bytes,
                        Error *error)
{
    if (earlier && (source->kind == SECRET_FROM_FILE || !getenv(source->name))) {
        buffer_add(bytes, buffer_view(&((const FixedSupply *)earlier)->bytes));
        return true;
    }
    if (source->kind == SECRET_FROM_FILE)
        return file_read(source->name, LONGEST_SECRET, bytes, error);
    const char *text = getenv(source->name);
    buffer_add(bytes, view_of(text));
    return text ||
           fail(error, "the variable %s is not set; export it before you run weir", source->name);
}

Supply *supply_fixed_new(SupplySpec spec, const SecretSource *source, const Supply *earlier,
                         Error *error)
{
    FixedSupply *fixed = supply_new(sizeof *fixed, &KIND, spec, source->name);
    if (read_source(source, earlier, &fixed->bytes, error))
        return &fixed->supply;
    supply_free(&fixed->supply);
    return NULL;
}
