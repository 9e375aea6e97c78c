/*
 * One sandbox's log as a stream in which every record comes with its links: the tool call, the
 * command and the process behind it. This is the one place that joins records.
 *
 * What explains a record may be written after it, so a trail reads ahead. Its memory is bounded
 * whatever the log holds, and a link that it cannot find within those bounds is absent, not
 * guessed. Records come in the log's order. To resume, open the log again and pass over the `seq`
 * already seen: their links are needed for what follows.
 */
#pragma once

#include "audit/match.h"

typedef enum {
    TRAIL_RECORD,
    TRAIL_DAMAGED, /* the first line that is no record was left out; the error says which. Go on */
    TRAIL_WAITING, /* only when following: ask again once the log grows, or after trail_patience */
    TRAIL_END,
    TRAIL_TORN, /* the end too: the last line is torn, and the error says so */
    TRAIL_FAILED,
} TrailStatus;

typedef struct {
    bool follows; /* goes on for as long as the log is being written */
    /* May be NULL. Sees each match before its `record` is parsed, and returns false to skip it. */
    bool (*wants)(void *context, const Match *match);
    void *context;
} TrailOptions;

typedef struct Trail Trail;

/* `path` is from store_log_path. A log that cannot be opened fails at the first trail_next. */
Trail *trail_open(const char *path, TrailOptions options) MUST_USE;
void trail_close(Trail *trail);

/* What `match` points to lasts until the next call. */
TrailStatus trail_next(Trail *trail, Match *match, Error *error) MUST_USE;

/* After TRAIL_WAITING: how long until a held record is due, or 0 if none is held. */
Microseconds trail_patience(const Trail *trail);

/* How many records have been found to be gone so far: pruned, or deleted. */
uint64_t trail_missing(const Trail *trail);

/* Whether the log's writer was alive when the trail last looked. */
bool trail_is_live(const Trail *trail);
