#include "policy/import/import.h"

#include <stdlib.h>

#include "policy/import/source.h"
#include "policy/loading/suggest.h"

static const Product *const PRODUCTS[] = {&E2B, &VERCEL, &DAYTONA, &MODAL};

const Product *import_find_product(View name, Error *error)
{
    const char *names[COUNT(PRODUCTS) + 1] = {0};
    for (size_t i = 0; i < COUNT(PRODUCTS); i++)
        names[i] = PRODUCTS[i]->name;
    int index = choose_name(name, names, error);
    return index >= 0 ? PRODUCTS[index] : NULL;
}

static void draft_free(Draft *draft)
{
    free(draft->allow);
    free(draft->deny);
    free(draft->claims);
    free(draft->headers);
}

bool import_policy(ImportSpec spec, Import *import, Remarks *remarks)
{
    __attribute__((cleanup(draft_free)))
    Draft draft = {.spec = spec, .import = import, .remarks = remarks};
    Node root;
    Error error;
    if (!document_parse(spec.text, IMPORT_SIZE_LIMIT, &import->arena, &root, &error))
        return mistake_at(remarks, (Position){spec.name, root.line, root.column}, error.message);
    if (root.kind == NODE_NULL)
        return mistake_at(remarks, (Position){.file = spec.name}, "there are no settings in this");
    if (!source_check(&draft, &root))
        return false;

    spec.product->read(&draft, (Value){&root, ""});
    if (remarks->mistakes > 0)
        return false;
    headers_finish(&draft);
    draft_finish(&draft);
    draft_write(&draft, &import->policy);
    return true;
}

void import_free(Import *import)
{
    buffer_free(&import->policy);
    free(import->notes);
    free(import->files);
    arena_free(&import->arena);
    *import = (Import){0};
}
