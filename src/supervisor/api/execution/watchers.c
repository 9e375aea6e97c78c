/* The calls that watch a command: each gets its events as lines of JSON, at its own pace. */
#include <stdlib.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "supervisor/api/execution/inner.h"

#define OUTPUT_KEPT MIB
enum { MOST_WATCHERS = 512 };

struct Watcher {
    LIST_ENTRY(Watcher) link;
    Execution *execution;
    Call *call;
    uint64_t position;
    unsigned modes; /* as it has heard them */
};

static Json begin_event(Buffer *lines, const char *name)
{
    Json json = json_onto(lines);
    json_begin_object(&json);
    json_string(json_key(&json, "event"), view_of(name));
    return json;
}

static void send_event(const Watcher *watcher, Json *json)
{
    json_end_object(json);
    buffer_add_byte(json->out, '\n');
    call_send(watcher->call, buffer_view(json->out));
}

static void send_omitted(const Watcher *watcher, uint64_t count)
{
    AUTO_BUFFER Buffer line = {0};
    Json json = begin_event(&line, "omitted");
    json_number(json_key(&json, "bytes"), count);
    send_event(watcher, &json);
}

static void send_start(const Watcher *watcher)
{
    AUTO_BUFFER Buffer line = {0};
    Json json = begin_event(&line, "start");
    json_number(json_key(&json, "command"), watcher->execution->id);
    execution_add_warnings(watcher->execution, &json);
    send_event(watcher, &json);
}

static void send_modes(Watcher *watcher)
{
    AUTO_BUFFER Buffer line = {0};
    Json json = begin_event(&line, "modes");
    watcher->modes = watcher->execution->modes;
    json_bool(json_key(&json, "lines"), watcher->modes & MODE_LINES);
    json_bool(json_key(&json, "echo"), watcher->modes & MODE_ECHO);
    json_bool(json_key(&json, "signals"), watcher->modes & MODE_SIGNALS);
    json_bool(json_key(&json, "newlines"), watcher->modes & MODE_NEWLINES);
    send_event(watcher, &json);
}

static void send_output(Watcher *watcher)
{
    Execution *execution = watcher->execution;
    Output output;
    View bytes = kept_output_at(&execution->output, watcher->position, &output);
    watcher->position += bytes.length;

    AUTO_BUFFER Buffer line = {0};
    Json json = begin_event(&line, "output");
    json_string(json_key(&json, "stream"), view_of(STREAM_NAMES[output]));
    json_raw(json_key(&json, "data"), VIEW("\""));
    base64_add(&line, bytes);
    buffer_add_byte(&line, '"');
    send_event(watcher, &json);
    if (watcher == execution->owner && execution->command)
        command_output_taken(execution->command, output, bytes.length);
}

static void drop_watcher(Watcher *watcher, bool whole)
{
    Execution *execution = watcher->execution;
    if (execution->owner == watcher)
        execution->owner = NULL;
    execution->tenant->executions->watcher_count--;
    tenant_release(execution->tenant);
    call_end(watcher->call, whole);
    LIST_REMOVE(watcher, link);
    free(watcher);
}

/* Sends what is new until `backlog` bytes are waiting to leave. Frees one that has heard all. */
static void catch_up(Watcher *watcher, size_t backlog)
{
    const Execution *execution = watcher->execution;
    while (call_backlog(watcher->call) < backlog) {
        if (watcher->modes != execution->modes) {
            send_modes(watcher);
        } else if (watcher->position < execution->output.start) {
            send_omitted(watcher, execution->output.start - watcher->position);
            watcher->position = execution->output.start;
        } else if (watcher->position < kept_output_end(&execution->output)) {
            send_output(watcher);
        } else {
            break;
        }
    }
    if (execution->has_ended && watcher->position == kept_output_end(&execution->output)) {
        AUTO_BUFFER Buffer line = {0};
        Json json = begin_event(&line, "end");
        json_raw(&json, buffer_view(&execution->ending));
        send_event(watcher, &json);
        drop_watcher(watcher, true);
    }
}

/* The output of a command in the foreground has been delivered, and is not kept past its end. */
static void trim_output(Execution *execution)
{
    bool is_wanted =
        execution->is_background || !execution->has_ended || !LIST_EMPTY(&execution->watchers);
    uint64_t end = kept_output_end(&execution->output);
    uint64_t start = end - MIN(end, is_wanted ? OUTPUT_KEPT : 0);
    kept_output_forget_before(&execution->output,
                              execution->owner ? MIN(start, execution->owner->position) : start);
}

void watchers_tell(Execution *execution, size_t backlog)
{
    for (Watcher *watcher = LIST_FIRST(&execution->watchers), *next; watcher; watcher = next) {
        next = LIST_NEXT(watcher, link);
        catch_up(watcher, backlog);
    }
    trim_output(execution);
}

static void on_watcher_drained(void *context)
{
    const Watcher *watcher = context;
    watchers_tell(watcher->execution, WATCHER_BACKLOG);
}

static void on_watcher_gone(void *context)
{
    Watcher *watcher = context;
    Execution *execution = watcher->execution;
    if (watcher == execution->owner && execution->command)
        command_kill(execution->command);
    drop_watcher(watcher, false);
    trim_output(execution);
}

bool watchers_check_room(const Executions *executions, Call *call)
{
    Error error;
    if (executions->watcher_count < MOST_WATCHERS)
        return true;
    fail(&error, "%d calls are reading this sandbox's commands already", MOST_WATCHERS);
    call_refuse(call, 429, "too_many", &error);
    return false;
}

Watcher *watchers_add(Execution *execution, Call *call)
{
    static const CallHandler HANDLER = {.on_drained = on_watcher_drained,
                                        .on_gone = on_watcher_gone};
    Watcher *watcher = NEW(Watcher);
    *watcher = (Watcher){.execution = execution, .call = call, .modes = MODE_ALL};
    LIST_INSERT_HEAD(&execution->watchers, watcher, link);
    execution->tenant->executions->watcher_count++;
    tenant_hold(execution->tenant);
    call_attend(call, &HANDLER, watcher);
    call_begin(call, 200, "application/x-ndjson");
    send_start(watcher);
    return watcher;
}

void execution_watch(Execution *execution, Call *call)
{
    if (watchers_check_room(execution->tenant->executions, call))
        catch_up(watchers_add(execution, call), WATCHER_BACKLOG);
}
