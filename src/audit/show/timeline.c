#include "audit/show/timeline.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/show/describe.h"
#include "base/memory.h"

enum { WINDOW_ROWS = 4096, WINDOW_BYTES = 8 * MIB };

typedef struct {
    Buffer text;
    bool waiting; /* for the response to `request` */
    uint64_t request;
} Row;

struct Timeline {
    FILE *out;
    bool thorough, begun;
    Buffer sandbox; /* of the last heading */
    Microseconds day;
    size_t first, end; /* the rows not yet printed, counted from the start */
    size_t bytes;      /* in them */
    Row rows[WINDOW_ROWS];
};

Timeline *timeline_new(FILE *out, bool thorough)
{
    Timeline *timeline = NEW(Timeline);
    timeline->out = out;
    timeline->thorough = thorough;
    return timeline;
}

void timeline_free(Timeline *timeline)
{
    timeline_end_log(timeline);
    free(timeline);
}

static Row *row_at(Timeline *timeline, size_t position)
{
    return &timeline->rows[position % WINDOW_ROWS];
}

static void print_first(Timeline *timeline)
{
    Row *row = row_at(timeline, timeline->first++);
    timeline->bytes -= buffer_length(&row->text);
    buffer_add_byte(&row->text, '\n');
    fwrite(buffer_data(&row->text), 1, buffer_length(&row->text), timeline->out);
    buffer_free(&row->text);
}

static void stop_waiting(Timeline *timeline, Row *row)
{
    size_t before = buffer_length(&row->text);
    buffer_format(&row->text, " -> still open, as request %" PRIu64, row->request);
    timeline->bytes += buffer_length(&row->text) - before;
}

static void print_what_is_ready(Timeline *timeline, bool may_wait)
{
    while (timeline->first < timeline->end) {
        Row *row = row_at(timeline, timeline->first);
        if (row->waiting && may_wait && timeline->end - timeline->first < WINDOW_ROWS &&
            timeline->bytes < WINDOW_BYTES)
            return;
        if (row->waiting)
            stop_waiting(timeline, row);
        print_first(timeline);
    }
}

void timeline_pause(Timeline *timeline)
{
    print_what_is_ready(timeline, false);
}

void timeline_end_log(Timeline *timeline)
{
    while (timeline->first < timeline->end) {
        Row *row = row_at(timeline, timeline->first);
        buffer_add(&row->text, view_of(row->waiting ? " -> no response recorded" : ""));
        print_first(timeline);
    }
    timeline->bytes = 0;
    buffer_free(&timeline->sandbox);
}

static void add_heading_if_due(Timeline *timeline, const Match *match, Buffer *out)
{
    View sandbox = match_text(match, "sandbox");
    if (match->time / DAY == timeline->day && view_equals(sandbox, buffer_view(&timeline->sandbox)))
        return;
    timeline->day = match->time / DAY;
    buffer_truncate(&timeline->sandbox, 0);
    buffer_add(&timeline->sandbox, sandbox);
    buffer_add(out, view_of(timeline->begun ? "\n" : ""));
    describe_heading(match, out);
    buffer_add_byte(out, '\n');
    timeline->begun = true;
}

static bool join_response(Timeline *timeline, const Match *response)
{
    uint64_t request = response->request;
    for (size_t position = timeline->end; position > timeline->first; position--) {
        Row *row = row_at(timeline, position - 1);
        if (row->waiting && row->request == request) {
            timeline->bytes -= buffer_length(&row->text);
            describe_response(response, &row->text);
            timeline->bytes += buffer_length(&row->text);
            row->waiting = false;
            return true;
        }
    }
    return false;
}

static void add_row(Timeline *timeline, const Match *match)
{
    Row *row = row_at(timeline, timeline->end++);
    *row = (Row){
        .waiting = match->type == RECORD_REQUEST && !match_is_refused(match),
        .request = match->request,
    };
    add_heading_if_due(timeline, match, &row->text);
    describe_record(match, &row->text);
    timeline->bytes += buffer_length(&row->text);
}

void timeline_add(Timeline *timeline, const Match *match)
{
    if (match->type == RECORD_TYPE_COUNT || (!timeline->thorough && describe_is_routine(match)))
        return;
    bool joined = match->type == RECORD_RESPONSE && join_response(timeline, match);
    if (!joined || match_is_denied(match))
        add_row(timeline, match);
    print_what_is_ready(timeline, true);
}
