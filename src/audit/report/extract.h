/*
 * The part of one log that a report holds: the records that match, and those that explain them.
 * Under --denied, say, a refusal still comes with its process, its command and its tool call.
 */
#pragma once

#include "audit/match.h"

typedef struct {
    uint64_t *numbers;
    size_t count;
} NumberSet;

/* `(Extract){0}` is empty. */
typedef struct {
    NumberSet records, commands;
} Extract;

void extract_add(Extract *extract, const Match *match);

/* Reads the log again for the records, in order, until `take` returns false. */
bool extract_read(Extract *extract, const char *path, bool (*take)(void *, const Match *),
                  void *context, Error *error) MUST_USE;

/* Leaves it empty. */
void extract_free(Extract *extract);
