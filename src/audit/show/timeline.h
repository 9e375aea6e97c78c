/*
 * Records as a timeline for people. A request and its response share a line, in the request's
 * place, so later lines wait for the response: but only so many. After that it gets its own line.
 */
#pragma once

#include <stdio.h>

#include "audit/match.h"

typedef struct Timeline Timeline;

/* Unless `thorough`, it leaves out what tells a reader nothing, such as seals. */
Timeline *timeline_new(FILE *out, bool thorough);
void timeline_free(Timeline *timeline);

void timeline_add(Timeline *timeline, const Match *match);

/* Prints what still waits. The next record gets a new heading. */
void timeline_end_log(Timeline *timeline);

/* Prints what still waits, where the log goes on. */
void timeline_pause(Timeline *timeline);
