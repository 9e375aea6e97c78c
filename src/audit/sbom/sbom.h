/* A bill of materials from the wire: the packages that `package` records show as downloaded. */
#pragma once

#include "base/buffer.h"
#include "trace/key.h"

/* One of the two, or neither for the latest sandbox. */
typedef struct {
    const char *sandbox; /* with what its ancestors had downloaded when it was forked */
    const char *trace_id;
} SbomSubject;

/* One file. A purl comes twice only with two digests. */
typedef struct {
    char *purl, *sha256;
} Component;

/* `(Sbom){0}` is empty. */
typedef struct {
    char *subject; /* "sandbox ID" or "trace ID" */
    char *time;    /* of the last record that it rests on */
    Component *components;
    size_t count;    /* sorted */
    Buffer remarks;  /* lines, each a reason why something may be missing */
    bool is_damaged; /* a log that it rests on does not verify */
} Sbom;

/* `folders` ends in NULL, and each has its key in `keys`. Fails only if no log has the subject. */
bool sbom_collect(const char *const *folders, const Key *const *keys, SbomSubject subject,
                  Sbom *sbom, Error *error) MUST_USE;
void sbom_free(Sbom *sbom);

/* CycloneDX 1.6, as JSON. The same logs give the same bytes. */
void sbom_add_cyclonedx(const Sbom *sbom, Buffer *out);
