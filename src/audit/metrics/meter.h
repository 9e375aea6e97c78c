/* What each record of one sandbox's log adds to the metrics. */
#pragma once

#include "audit/match.h"
#include "audit/metrics/series.h"

typedef struct Meter Meter;

/* Records from before `since` count for nothing, but tell the sandbox's state. */
Meter *meter_new(Series *series, Microseconds since) MUST_USE;
void meter_free(Meter *meter);

void meter_take(Meter *meter, const Match *match);

/* The log's writer has gone. A sandbox that has not ended was killed. */
void meter_note_writer_gone(Meter *meter);
