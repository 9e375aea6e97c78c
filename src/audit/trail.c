/* Lines wait in a queue until nothing later could add to their links, or the queue is full. */
#include "audit/trail.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/links/linker.h"
#include "base/memory.h"
#include "trace/reader.h"
#include "trace/timestamp.h"

enum {
    MOST_HELD = 8192,
    MOST_HELD_BYTES = 4 * MIB,
    MOST_PARSED = 32, /* the latest lines, which need not be parsed twice */
    LONGEST_PARSED = 4 * KIB,
    LEAST_HELD = 8, /* a response may stand just before its llm record */
};

/* How long a live log's record is held. A request waits only so that both can be shown together. */
static const Microseconds PATIENCE[] = {
    [AWAITS_RESPONSE] = SECOND, [AWAITS_OWNER] = 2 * SECOND, [AWAITS_MODEL] = 10 * SECOND};

typedef struct {
    Note note;
    Microseconds time;
    size_t length;
} Held;

typedef struct {
    JsonTree tree;
    const JsonValue *record;
} Parsed;

struct Trail {
    char *path;
    TrailOptions options;
    Reader reader;
    Linker *linker;
    Parsed parsed[MOST_PARSED];
    uint64_t released;
    JsonTree tree; /* for every other line */
    Timestamp timestamp;
    Buffer held, lines;
    bool is_live;      /* as it was before the reader last measured it */
    bool is_caught_up; /* with what was measured */
    bool has_waited, is_damaged;
    Microseconds measured, patience;
    uint64_t missing;
    TrailStatus ending;
    Error error; /* of the ending */
};

Trail *trail_open(const char *path, TrailOptions options)
{
    Trail *trail = NEW(Trail);
    trail->path = string_copy(view_of(path));
    trail->options = options;
    trail->linker = linker_new();
    trail->is_live = store_is_being_written(path);
    trail->measured = clock_wall();
    trail->is_caught_up = !reader_open(&trail->reader, trail->path, &trail->error);
    trail->ending = trail->is_caught_up ? TRAIL_FAILED : TRAIL_END;
    return trail;
}

void trail_close(Trail *trail)
{
    reader_close(&trail->reader);
    linker_free(trail->linker);
    for (size_t i = 0; i < MOST_PARSED; i++)
        json_tree_free(&trail->parsed[i].tree);
    json_tree_free(&trail->tree);
    buffer_free(&trail->held);
    buffer_free(&trail->lines);
    free(trail->path);
    free(trail);
}

static size_t held_count(const Trail *trail)
{
    return buffer_length(&trail->held) / sizeof(Held);
}

static Held first_held(const Trail *trail)
{
    Held held;
    memcpy(&held, buffer_data(&trail->held), sizeof held);
    return held;
}

static bool may_grow(const Trail *trail)
{
    return trail->options.follows && trail->is_live && trail->ending != TRAIL_FAILED;
}

static void catch_up(Trail *trail, ReadStatus status)
{
    trail->is_caught_up = true;
    if (status == READ_FAILED) {
        trail->ending = TRAIL_FAILED;
    } else if (status == READ_TORN && !trail->is_live) {
        trail->ending = TRAIL_TORN;
        fail(&trail->error, "%s:%" PRIu64 ": the last line is torn, and is left out", trail->path,
             trail->reader.number);
    }
}

static const JsonValue *parse_new(Trail *trail, View line, Error *error)
{
    Parsed *parsed = &trail->parsed[(trail->released + held_count(trail)) % MOST_PARSED];
    bool is_kept = line.length <= LONGEST_PARSED;
    const JsonValue *record = json_read(is_kept ? &parsed->tree : &trail->tree, line, error);
    parsed->record = is_kept ? record : NULL;
    return record;
}

/* False for the first line that is no record. */
static bool read_ahead(Trail *trail, Error *error)
{
    View line;
    ReadStatus status = reader_next(&trail->reader, &line, &trail->error);
    if (status != READ_LINE) {
        catch_up(trail, status);
        return true;
    }
    const JsonValue *record = parse_new(trail, line, error);
    uint64_t format = json_member_number(record, "v");
    bool is_record = record && record->kind == JSON_OBJECT && format <= STORE_FORMAT;
    bool was_damaged = trail->is_damaged;
    trail->missing += trail->reader.skipped;
    if (!is_record || trail->reader.skipped > 0)
        linker_note_gap(trail->linker);
    if (!is_record) {
        trail->is_damaged = true;
        return was_damaged ||
               fail(error, "%s:%" PRIu64 ": this and any other line that %s is left out",
                    trail->path, trail->reader.number,
                    format > STORE_FORMAT ? "needs a later weir" : "is no record");
    }
    Held held = {linker_note(trail->linker, record),
                 timestamp_read(&trail->timestamp, json_member_text(record, "time")), line.length};
    buffer_add(&trail->held, (View){(const char *)&held, sizeof held});
    buffer_add(&trail->lines, line);
    return true;
}

static bool is_first_due(Trail *trail)
{
    size_t count = held_count(trail);
    if (count == 0)
        return false;
    if (count >= MOST_HELD || (count > 1 && buffer_length(&trail->lines) >= MOST_HELD_BYTES) ||
        (trail->is_caught_up && !may_grow(trail)))
        return true;
    if (!trail->is_caught_up && count < LEAST_HELD)
        return false;
    Held held = first_held(trail);
    Awaited awaited = linker_awaits(trail->linker, &held.note);
    if (!trail->is_caught_up)
        return awaited <= AWAITS_RESPONSE;
    /* A record from the future means that the clock was set back. */
    Microseconds age = trail->measured - held.time;
    trail->patience = age < -SECOND || awaited == AWAITS_NOTHING ? 0 : PATIENCE[awaited] - age;
    return trail->patience <= 0;
}

/* False if it is not wanted. */
static bool release_first(Trail *trail, Match *match, Error *error)
{
    Held held = first_held(trail);
    const JsonValue *parsed = held_count(trail) < MOST_PARSED
                                  ? trail->parsed[trail->released % MOST_PARSED].record
                                  : NULL;
    trail->released++;
    *match = (Match){
        .line = view_first(buffer_view(&trail->lines), held.length),
        .type = held.note.type,
        .seq = held.note.seq,
        .request = held.note.request,
        .time = held.time,
        .links = linker_link(trail->linker, &held.note),
        .matches = true,
    };
    buffer_consume(&trail->held, sizeof held);
    buffer_consume(&trail->lines, held.length);
    if (trail->options.wants && !trail->options.wants(trail->options.context, match))
        return false;
    match->record = parsed ? parsed : json_read(&trail->tree, match->line, error);
    return true;
}

static void measure_again(Trail *trail)
{
    trail->has_waited = false;
    trail->is_live = store_is_being_written(trail->path);
    trail->measured = clock_wall();
    trail->is_caught_up = !reader_refresh(&trail->reader, &trail->error);
    if (trail->is_caught_up)
        trail->ending = TRAIL_FAILED;
}

TrailStatus trail_next(Trail *trail, Match *match, Error *error)
{
    if (trail->has_waited)
        measure_again(trail);
    for (;;) {
        trail->patience = 0;
        if (is_first_due(trail)) {
            if (release_first(trail, match, error))
                return TRAIL_RECORD;
        } else if (!trail->is_caught_up) {
            if (!read_ahead(trail, error))
                return TRAIL_DAMAGED;
        } else if (may_grow(trail)) {
            trail->has_waited = true;
            return TRAIL_WAITING;
        } else {
            *error = trail->error;
            return trail->ending;
        }
    }
}

Microseconds trail_patience(const Trail *trail)
{
    return trail->patience;
}

uint64_t trail_missing(const Trail *trail)
{
    return trail->missing;
}

bool trail_is_live(const Trail *trail)
{
    return trail->is_live;
}
