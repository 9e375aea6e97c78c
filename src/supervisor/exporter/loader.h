/*
 * Filling batches with what one destination is owed, from many logs. A log's bookmark moves only
 * when the batch has been delivered, so whatever happens meanwhile, nothing is lost.
 */
#pragma once

#include "supervisor/exporter/settings.h"

typedef struct Loader Loader;

/* All is borrowed. */
typedef struct {
    const char *state;
    const Destination *destination;
    const Resource *resource;
    const char *sandbox; /* the only running one whose log to send; or NULL for any */
    void (*on_trouble)(void *context, const Error *trouble);
    void *context;
} LoaderSpec;

Loader *loader_new(const LoaderSpec *spec) MUST_USE;
void loader_free(Loader *loader);

typedef struct {
    View request; /* empty if there is nothing to send; it lasts until loader_commit */
    size_t count;
    bool has_more;
} Load;

/* Reads for a short while. */
Load loader_load(Loader *loader);

/* After each load, once the collector has answered for good. */
void loader_commit(Loader *loader);

/* Has the next load look at every log again. */
void loader_wake(Loader *loader);

/* Whether that one sandbox's log is still owed, here or in another exporter. */
bool loader_owes_own(const Loader *loader);

size_t loader_count_unsent(const Loader *loader);
