/*
 * From the entries of a tar to files. The kernel resolves each entry's folder below the target, and
 * whatever has the entry's name is replaced, never written through. So no name, link or order of
 * entries leads outside. Messages hold names as the archive spells them.
 */
#pragma once

#include <archive.h>

#include "base/error.h"

enum { EXTRACT_ENTRY_COST = 4096, EXTRACT_DEPTH_LIMIT = 256 };
#define EXTRACT_SIZE_LIMIT (64 * GIB)

typedef enum {
    EXTRACT_COPY,  /* a guest's files for the host: no link is followed, and no owner kept */
    EXTRACT_ROOT,  /* an image: links lead where they would in the guest, and nothing is setuid */
    EXTRACT_LAYER, /* likewise, and OCI's whiteouts remove what was there before */
    EXTRACT_SAVED, /* what jail_save wrote, exactly */
} ExtractKind;

/* For a copy, or for all the archives of an image. */
typedef struct {
    uint64_t used, limit;              /* their decompressed bytes, and a cost for each entry */
    uint64_t apparent, apparent_limit; /* the sizes of files, holes included */
    const char *remedy;                /* ends a refusal */
} Allowance;

typedef struct {
    ExtractKind kind;
    int folder;
    const char *top;      /* replaces the first name of each entry; or NULL */
    bool keeps_owners;    /* otherwise the caller can read and remove all that is made */
    Allowance *allowance; /* or NULL */
} ExtractSpec;

/* Reads an open archive to its end. */
bool extract(struct archive *archive, const ExtractSpec *spec, Error *error) MUST_USE;
