/* Turning one log's records, in order, into the spans or the log records of OTLP/JSON. */
#pragma once

#include "audit/match.h"
#include "audit/otlp/batch.h"
#include "audit/otlp/resource.h"

typedef struct Translator Translator;

/* Borrows `resource`. */
Translator *translator_new(View sandbox, const Resource *resource) MUST_USE;
void translator_free(Translator *translator);

/* A batch for each signal. What is meant for one that is NULL is dropped. */
typedef struct {
    Batch *of[SIGNAL_COUNT];
} Batches;

/* Adds the record's log record, and the spans that it ends. */
void translator_take(Translator *translator, const Match *match, Batches batches);

/* For a log that stops without its ending: adds the spans that are still open. */
void translator_flush(Translator *translator, Batches batches);

/* Whether the seal that follows sandbox.end has been taken. */
bool translator_is_done(const Translator *translator);
