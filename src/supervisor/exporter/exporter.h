/*
 * The process that sends logs to a collector while sandboxes run. It shares nothing with them but
 * the files that it reads, so no collector can hold up a request.
 */
#pragma once

#include "base/error.h"

#define EXPORTER_NAME "weir-exporter"

typedef struct Exporter Exporter;

/*
 * `url` is --otlp, or NULL. `*exporter` stays NULL if nothing is to be exported, and the other
 * functions then do nothing. Without `url`, a mistake in the variables is only a warning, since
 * they may be meant for another program. It takes the headers out of this process's environment.
 */
bool exporter_new(const char *url, void (*say)(const char *message), Exporter **exporter,
                  Error *error) MUST_USE;
void exporter_free(Exporter *exporter);

/* Fails if one of `words`, which a guest or a record is to get, holds a key for the collector. */
bool exporter_check_words(const Exporter *exporter, const char *const *words, const char *where,
                          Error *error) MUST_USE;

/* Owes the collector a new sandbox's log. A child that was forked since may call it too. */
bool exporter_enter(const Exporter *exporter, const char *state, const char *sandbox, Error *error)
    MUST_USE;

/* Sends what is owed. With `sandbox`, it enters that one, and leaves other running ones alone. */
bool exporter_start(Exporter *exporter, const char *state, const char *sandbox, Error *error)
    MUST_USE;

/* Once the logs are sealed. Waits briefly, and says what is unsent. */
void exporter_finish(Exporter *exporter);

/* That process, which is weir executed under EXPORTER_NAME. */
_Noreturn void exporter_main(char **argv);
