#include "supervisor/api/execution.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "supervisor/api/execution/kept_output.h"
#include "trace/timestamp.h"

#define OUTPUT_KEPT MIB
#define WATCHER_BACKLOG (128 * KIB)
#define ENDED_OUTPUT_LIMIT (32 * MIB) /* of memory, for all that have ended */
#define ENDED_DETAILS_LIMIT (16 * MIB)
enum { MOST_ENDED = 256, MOST_WATCHERS = 512, MOST_REFUSALS_LISTED = 100 };

const char *const STREAM_NAMES[OUTPUT_COUNT] = {"stdout", "stderr", "terminal"};

typedef struct Watcher {
    LIST_ENTRY(Watcher) link;
    Execution *execution;
    Call *call;
    uint64_t position;
    unsigned modes; /* as it has heard them */
} Watcher;

struct Execution {
    TAILQ_ENTRY(Execution) link, ended_link;
    Tenant *tenant;
    Command *command;
    uint32_t id;
    bool is_background;
    bool has_ended; /* a moment after the command, when its refusals are all known */
    Microseconds started;
    RefusalsWanted refusals;
    Buffer argv;   /* JSON */
    Buffer ending; /* JSON members */
    char *warning; /* or NULL */
    unsigned modes;

    KeptOutput output;
    LIST_HEAD(, Watcher) watchers;
    Watcher *owner;

    Buffer input; /* for which the command has no room yet */
    enum { INPUT_OPEN, INPUT_ENDING, INPUT_ENDED } input_state;
    Call *feeder;
    bool feeder_is_last, feeder_is_done;
};

typedef struct Executions {
    TAILQ_HEAD(, Execution) all;            /* in the order of their starts */
    TAILQ_HEAD(EndedList, Execution) ended; /* in that of their ends */
    size_t watcher_count;
} Executions;

Output stream_named(View name)
{
    Output output = 0;
    while (output < OUTPUT_COUNT && !view_equals(name, view_of(STREAM_NAMES[output])))
        output++;
    return output;
}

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

static void add_warnings(const Execution *execution, Json *json)
{
    if (!execution->warning)
        return;
    json_begin_array(json_key(json, "warnings"));
    json_string(json, view_of(execution->warning));
    json_end_array(json);
}

static void send_start(const Watcher *watcher)
{
    AUTO_BUFFER Buffer line = {0};
    Json json = begin_event(&line, "start");
    json_number(json_key(&json, "command"), watcher->execution->id);
    add_warnings(watcher->execution, &json);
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

static void tell_watchers(Execution *execution, size_t backlog)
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
    tell_watchers(watcher->execution, WATCHER_BACKLOG);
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

static bool check_room_to_watch(const Executions *executions, Call *call)
{
    Error error;
    if (executions->watcher_count < MOST_WATCHERS)
        return true;
    fail(&error, "%d calls are reading this sandbox's commands already", MOST_WATCHERS);
    call_refuse(call, 429, "too_many", &error);
    return false;
}

static Watcher *add_watcher(Execution *execution, Call *call)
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
    if (check_room_to_watch(execution->tenant->executions, call))
        catch_up(add_watcher(execution, call), WATCHER_BACKLOG);
}

static void pass_input(Execution *execution)
{
    Buffer *input = &execution->input;
    for (size_t count; (count = MIN(buffer_length(input), command_input_room(execution->command)));
         buffer_consume(input, count))
        command_input(execution->command, view_first(buffer_view(input), count));
    bool is_waiting = buffer_length(input) > 0;
    if (execution->feeder)
        call_hold_body(execution->feeder, is_waiting);
    if (is_waiting)
        return;
    buffer_free(input);
    if (execution->input_state == INPUT_ENDING) {
        execution->input_state = INPUT_ENDED;
        command_input_end(execution->command);
    }
    if (execution->feeder && execution->feeder_is_done) {
        call_answer(execution->feeder, 204, (View){0});
        execution->feeder = NULL;
    }
}

static void on_feeder_body(void *context, View bytes)
{
    Execution *execution = context;
    buffer_add(&execution->input, bytes);
    pass_input(execution);
}

static void on_feeder_end(void *context)
{
    Execution *execution = context;
    execution->feeder_is_done = true;
    if (execution->feeder_is_last)
        execution->input_state = INPUT_ENDING;
    pass_input(execution);
}

/* The input stays open: the command must not take a part of it for the whole. */
static void on_feeder_gone(void *context)
{
    Execution *execution = context;
    call_refuse(execution->feeder, 400, "invalid", &(Error){"the body was cut short"});
    execution->feeder = NULL;
}

void execution_feed(Execution *execution, Call *call, bool is_last)
{
    static const CallHandler HANDLER = {
        .on_body = on_feeder_body, .on_body_end = on_feeder_end, .on_gone = on_feeder_gone};
    if (execution->input_state != INPUT_OPEN) {
        call_refuse(call, 409, "ended",
                    &(Error){"the command's input has ended; `stdin: true` leaves it open"});
    } else if (execution->feeder) {
        call_refuse(call, 409, "busy", &(Error){"another call is sending the command's input"});
    } else {
        execution->feeder = call;
        execution->feeder_is_last = is_last;
        execution->feeder_is_done = false;
        call_attend(call, &HANDLER, execution);
        call_hold_body(call, buffer_length(&execution->input) > 0);
    }
}

static void on_output(void *context, Output output, View bytes)
{
    Execution *execution = context;
    kept_output_add(&execution->output, output, bytes);
    if (!execution->owner)
        command_output_taken(execution->command, output, bytes.length);
    tell_watchers(execution, WATCHER_BACKLOG);
}

static void on_input_room(void *execution)
{
    pass_input(execution);
}

static void on_modes(void *context, unsigned modes)
{
    Execution *execution = context;
    execution->modes = modes;
    tell_watchers(execution, WATCHER_BACKLOG);
}

static void forget(Execution *execution)
{
    Executions *executions = execution->tenant->executions;
    TAILQ_REMOVE(&executions->all, execution, link);
    TAILQ_REMOVE(&executions->ended, execution, ended_link);
    kept_output_forget_before(&execution->output, kept_output_end(&execution->output));
    buffer_free(&execution->argv);
    buffer_free(&execution->ending);
    free(execution->warning);
    free(execution);
}

static void forget_oldest(Executions *executions)
{
    size_t count = 0, output = 0, details = 0;
    for (Execution *execution = TAILQ_LAST(&executions->ended, EndedList), *older; execution;
         execution = older) {
        older = TAILQ_PREV(execution, EndedList, ended_link);
        output += kept_output_size(&execution->output);
        details += execution->argv.capacity + execution->ending.capacity;
        if (++count == 1 || !LIST_EMPTY(&execution->watchers))
            continue;
        if (count > MOST_ENDED || details > ENDED_DETAILS_LIMIT)
            forget(execution);
        else if (output > ENDED_OUTPUT_LIMIT)
            kept_output_forget_before(&execution->output, kept_output_end(&execution->output));
    }
}

static void note_end(Execution *execution, const CommandEnd *end)
{
    execution->command = NULL;
    execution->refusals.command = execution->id;
    execution->refusals.ran_alone = !end->had_company && end->cause != END_ABANDONED;
    Json json = json_onto(&execution->ending);
    if (end->cause != END_ABANDONED)
        json_number(json_key(&json, "exit_code"), (uint64_t)end->status);
    if (end->signal)
        json_number(json_key(&json, "signal"), (uint64_t)end->signal);
    json_string(json_key(&json, "cause"), view_of(end_cause_name(end->cause)));
    if (end->message)
        json_string(json_key(&json, "message"), view_of(end->message));
    json_number(json_key(&json, "duration_us"), (uint64_t)end->duration);
    if (end->input_read)
        json_number(json_key(&json, "input_read"), end->input_read);

    buffer_free(&execution->input);
    if (execution->feeder)
        call_refuse(execution->feeder, 409, "ended", &(Error){"the command has ended"});
    execution->feeder = NULL;
}

static void conclude(Execution *execution, size_t backlog)
{
    Tenant *tenant = execution->tenant;
    Json json = {.out = &execution->ending, .after_value = true};
    if (!refusals_json(summary_refusals(sandbox_summary(tenant->sandbox)), execution->refusals,
                       json_key(&json, "refused")))
        json_bool(json_key(&json, "refused_truncated"), true);
    execution->has_ended = true;
    TAILQ_INSERT_TAIL(&tenant->executions->ended, execution, ended_link);
    tell_watchers(execution, backlog);
}

static void on_flushed(void *context)
{
    Execution *execution = context;
    conclude(execution, WATCHER_BACKLOG);
    kept_output_shrink(&execution->output);
    forget_oldest(execution->tenant->executions);
}

/* A refusal's record may still be with the sidecar when the command that met it has exited. */
static void on_end(void *context, const CommandEnd *end)
{
    Execution *execution = context;
    note_end(execution, end);
    sandbox_flush(execution->tenant->sandbox, on_flushed, execution);
}

static void abandon_all(Tenant *tenant)
{
    Error why;
    tenant_explain_end(tenant, &why);
    for (Execution *execution = TAILQ_FIRST(&tenant->executions->all), *next; execution;
         execution = next) {
        next = TAILQ_NEXT(execution, link);
        if (execution->command)
            note_end(execution, &(CommandEnd){.cause = END_ABANDONED,
                                              .duration = MAX(clock_wall() - execution->started, 0),
                                              .message = why.message});
        if (execution->has_ended)
            tell_watchers(execution, SIZE_MAX);
        else
            conclude(execution, SIZE_MAX);
        forget(execution);
    }
    free(tenant->executions);
    tenant->executions = NULL;
}

static Executions *executions_of(Tenant *tenant)
{
    if (!tenant->executions) {
        tenant->executions = NEW(Executions);
        TAILQ_INIT(&tenant->executions->all);
        TAILQ_INIT(&tenant->executions->ended);
        tenant_at_end(tenant, abandon_all);
    }
    return tenant->executions;
}

static Execution *launch(Tenant *tenant, const ExecutionSpec *spec, Error *error)
{
    static const CommandHandler HANDLER = {.on_output = on_output,
                                           .on_input_room = on_input_room,
                                           .on_modes = on_modes,
                                           .on_end = on_end};
    Execution *execution = NEW(Execution);
    *execution = (Execution){
        .tenant = tenant,
        .is_background = spec->is_background,
        .started = clock_wall(),
        .refusals = {summary_records(sandbox_summary(tenant->sandbox)),
                     .most = MOST_REFUSALS_LISTED},
        .modes = MODE_ALL,
        .input_state = spec->input_is_open ? INPUT_OPEN : INPUT_ENDING,
    };
    execution->command = command_start(sandbox_commands(tenant->sandbox), &spec->command, &HANDLER,
                                       execution, error);
    if (!execution->command) {
        free(execution);
        return NULL;
    }
    execution->id = command_id(execution->command);
    execution->warning = spec->warning ? string_copy(view_of(spec->warning)) : NULL;
    Json json = json_onto(&execution->argv);
    json_begin_array(&json);
    for (const char *const *word = spec->command.argv; *word; word++)
        json_string(&json, view_of(*word));
    json_end_array(&json);
    TAILQ_INSERT_TAIL(&tenant->executions->all, execution, link);
    buffer_add(&execution->input, spec->input);
    pass_input(execution);
    return execution;
}

void execution_start(Tenant *tenant, const ExecutionSpec *spec, Call *call)
{
    Error error;
    const Executions *executions = executions_of(tenant);
    if (!commands_have_room(sandbox_commands(tenant->sandbox), &error)) {
        call_refuse(call, 429, "too_many", &error);
        return;
    }
    if (!spec->is_background && !check_room_to_watch(executions, call))
        return;
    Execution *execution = launch(tenant, spec, &error);
    if (!execution) {
        call_refuse(call, 500, "failed", &error);
    } else if (spec->is_background) {
        AUTO_BUFFER Buffer answer = {0};
        execution_describe(execution, &(Json){.out = &answer});
        call_answer(call, 201, buffer_view(&answer));
    } else {
        execution->owner = add_watcher(execution, call);
    }
}

static Execution *first_execution(const Tenant *tenant)
{
    return tenant->executions ? TAILQ_FIRST(&tenant->executions->all) : NULL;
}

Execution *execution_find(const Tenant *tenant, uint64_t id)
{
    Execution *execution = first_execution(tenant);
    while (execution && execution->id != id)
        execution = TAILQ_NEXT(execution, link);
    return execution;
}

Command *execution_command(const Execution *execution)
{
    return execution->command;
}

void execution_describe(const Execution *execution, Json *json)
{
    json_begin_object(json);
    json_number(json_key(json, "id"), execution->id);
    json_raw(json_key(json, "argv"), buffer_view(&execution->argv));
    json_string(json_key(json, "state"), view_of(execution->has_ended ? "ended" : "running"));
    json_bool(json_key(json, "background"), execution->is_background);
    json_string(json_key(json, "started"), timestamp_format(&(Timestamp){0}, execution->started));
    add_warnings(execution, json);
    if (execution->has_ended)
        json_raw(json, buffer_view(&execution->ending));
    json_end_object(json);
}

void executions_describe(const Tenant *tenant, Json *json)
{
    json_begin_array(json);
    for (const Execution *each = first_execution(tenant); each; each = TAILQ_NEXT(each, link))
        execution_describe(each, json);
    json_end_array(json);
}
