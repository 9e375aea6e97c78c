/*
 * A command's output as command.output records. The first half of the limit is recorded as it
 * comes, and the last half at the end; the record after a gap says how many bytes were omitted.
 * Secrets are covered before the output is cut up, since the log sees one record at a time.
 */
#pragma once

#include "base/agent_protocol.h"
#include "base/redactor.h"

typedef struct Transcript Transcript;

/* Borrows `redactor`. */
Transcript *transcript_new(uint64_t command, uint64_t limit, const Redactor *redactor);
void transcript_free(Transcript *transcript);

/* Gathers `bytes`, and adds records to `batch` only once there is enough to fill one. */
void transcript_add(Transcript *transcript, Output output, View bytes, Buffer *batch);

/* Adds what has gathered. How often this is called bounds how many records a dribble makes. */
void transcript_flush(Transcript *transcript, Buffer *batch);

/* Adds all that is left. */
void transcript_finish(Transcript *transcript, Buffer *batch);
