#include "supervisor/api/execution.h"

#include <stdlib.h>

#include "base/memory.h"
#include "supervisor/api/execution/inner.h"
#include "trace/timestamp.h"

#define ENDED_OUTPUT_LIMIT (32 * MIB) /* of memory, for all that have ended */
#define ENDED_DETAILS_LIMIT (16 * MIB)
enum { MOST_ENDED = 256, MOST_REFUSALS_LISTED = 100 };

static void on_output(void *context, Output output, View bytes)
{
    Execution *execution = context;
    kept_output_add(&execution->output, output, bytes);
    if (!execution->owner)
        command_output_taken(execution->command, output, bytes.length);
    watchers_tell(execution, WATCHER_BACKLOG);
}

static void on_input_room(void *execution)
{
    execution_pass_input(execution);
}

static void on_modes(void *context, unsigned modes)
{
    Execution *execution = context;
    execution->modes = modes;
    watchers_tell(execution, WATCHER_BACKLOG);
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
    watchers_tell(execution, backlog);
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
            watchers_tell(execution, SIZE_MAX);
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
    execution_pass_input(execution);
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
    if (!spec->is_background && !watchers_check_room(executions, call))
        return;
    Execution *execution = launch(tenant, spec, &error);
    if (!execution) {
        call_refuse(call, 500, "failed", &error);
    } else if (spec->is_background) {
        AUTO_BUFFER Buffer answer = {0};
        execution_describe(execution, &(Json){.out = &answer});
        call_answer(call, 201, buffer_view(&answer));
    } else {
        execution->owner = watchers_add(execution, call);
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

void execution_add_warnings(const Execution *execution, Json *json)
{
    if (!execution->warning)
        return;
    json_begin_array(json_key(json, "warnings"));
    json_string(json, view_of(execution->warning));
    json_end_array(json);
}

void execution_describe(const Execution *execution, Json *json)
{
    json_begin_object(json);
    json_number(json_key(json, "id"), execution->id);
    json_raw(json_key(json, "argv"), buffer_view(&execution->argv));
    json_string(json_key(json, "state"), view_of(execution->has_ended ? "ended" : "running"));
    json_bool(json_key(json, "background"), execution->is_background);
    json_string(json_key(json, "started"), timestamp_format(&(Timestamp){0}, execution->started));
    execution_add_warnings(execution, json);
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
