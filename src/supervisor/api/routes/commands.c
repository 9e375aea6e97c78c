#include "supervisor/api/routes/commands.h"

#include <signal.h>

const char *const SIGNAL_MEMBERS[] = {"signal", "group", NULL};
const char *const RESIZE_MEMBERS[] = {"rows", "columns", NULL};
const char *const CLOSE_MEMBERS[] = {"stream", NULL};

static void refuse_invalid(Call *call, const Error *error)
{
    call_refuse(call, 400, "invalid", error);
}

/* With NULL, this and the next two have refused the call. */
static Execution *named_execution(const Tenant *tenant, Call *call)
{
    View name = call_parameter(call, 1);
    uint64_t id;
    Execution *execution = view_to_number(name, &id) ? execution_find(tenant, id) : NULL;
    if (!execution) {
        Error error;
        fail(&error, "the sandbox has no command %.*s, or it ended long ago", VIEW_ARGS(name));
        call_refuse(call, 404, "not_found", &error);
    }
    return execution;
}

static Execution *running_execution(const Tenant *tenant, Call *call)
{
    Execution *execution = named_execution(tenant, call);
    if (execution && !execution_command(execution)) {
        call_refuse(call, 409, "ended", &(Error){"the command has ended"});
        return NULL;
    }
    return execution;
}

/* Input may wait for a paused guest, since it has a window. Other orders would pile up. */
static Command *obeying_command(Tenant *tenant, Call *call)
{
    const Execution *execution = running_execution(tenant, call);
    return execution && tenant_check_running(tenant, call) ? execution_command(execution) : NULL;
}

void serve_command_start(void *context, Call *call)
{
    __attribute__((cleanup(command_request_free))) CommandRequest request = {0};
    Error error;
    if (!command_request_read(context, call_json(call), &request, &error))
        refuse_invalid(call, &error);
    else if (tenant_check_running(context, call))
        execution_start(context, &request.spec, call);
}

void serve_command_list(void *context, Call *call)
{
    AUTO_BUFFER Buffer answer = {0};
    Json json = json_onto(&answer);
    json_begin_object(&json);
    executions_describe(context, json_key(&json, "commands"));
    json_end_object(&json);
    call_answer(call, 200, buffer_view(&answer));
}

void serve_command_show(void *context, Call *call)
{
    const Execution *execution = named_execution(context, call);
    if (!execution)
        return;
    AUTO_BUFFER Buffer answer = {0};
    Json json = json_onto(&answer);
    execution_describe(execution, &json);
    call_answer(call, 200, buffer_view(&answer));
}

void serve_command_events(void *context, Call *call)
{
    Execution *execution = named_execution(context, call);
    if (execution)
        execution_watch(execution, call);
}

void serve_command_input(void *context, Call *call)
{
    const char *end = call_query(call, "end");
    if (end && strcmp(end, "true") != 0 && strcmp(end, "false") != 0) {
        refuse_invalid(call, &(Error){"end must be true or false"});
        return;
    }
    Execution *execution = running_execution(context, call);
    if (execution)
        execution_feed(execution, call, end && strcmp(end, "true") == 0);
}

void serve_command_signal(void *context, Call *call)
{
    int signal;
    bool to_group;
    Error error;
    if (!signal_request_read(call_json(call), &signal, &to_group, &error)) {
        refuse_invalid(call, &error);
        return;
    }
    Command *command = obeying_command(context, call);
    if (!command)
        return;
    if (signal == SIGKILL && to_group)
        command_kill(command);
    else
        command_signal(command, signal, to_group);
    call_answer(call, 204, (View){0});
}

void serve_command_resize(void *context, Call *call)
{
    struct winsize size;
    Error error;
    if (!size_request_read(call_json(call), &size, &error)) {
        refuse_invalid(call, &error);
        return;
    }
    Command *command = obeying_command(context, call);
    if (!command)
        return;
    command_resize(command, size);
    call_answer(call, 204, (View){0});
}

void serve_command_close(void *context, Call *call)
{
    Output output = stream_named(json_member_text(call_json(call), "stream"));
    if (output == OUTPUT_COUNT) {
        refuse_invalid(call, &(Error){"stream must be stdout, stderr or terminal"});
        return;
    }
    Command *command = obeying_command(context, call);
    if (!command)
        return;
    command_output_close(command, output);
    call_answer(call, 204, (View){0});
}

void serve_refusals(void *context, Call *call)
{
    const Tenant *tenant = context;
    const char *given = call_query(call, "after");
    uint64_t after = 0;
    if (given && !view_to_number(view_of(given), &after)) {
        refuse_invalid(call, &(Error){"after must be a record's seq"});
        return;
    }
    AUTO_BUFFER Buffer answer = {0};
    Json json = json_onto(&answer);
    json_begin_object(&json);
    bool whole =
        refusals_json(summary_refusals(sandbox_summary(tenant->sandbox)),
                      (RefusalsWanted){after, .most = REFUSALS_KEPT}, json_key(&json, "refusals"));
    json_bool(json_key(&json, "truncated"), !whole);
    json_end_object(&json);
    call_answer(call, 200, buffer_view(&answer));
}
