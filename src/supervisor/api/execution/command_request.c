#include "supervisor/api/execution/command_request.h"

#include <ctype.h>
#include <signal.h>
#include <unistd.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/units.h"
#include "supervisor/api/members.h"
#include "supervisor/api/terminal_modes.h"
#include "supervisor/options.h"

/* As much as Linux gives a new program, unless its stack's limit is raised. */
#define WORDS_LIMIT (2 * MIB)

const char *const COMMAND_MEMBERS[] = {"argv",       "env",         "cwd",          "timeout",
                                       "input",      "stdin",       "terminal",     "merge_errors",
                                       "background", "traceparent", "tool_call_id", NULL};

static bool read_switch(const JsonValue *body, const char *name, bool *truth, Error *error)
{
    const JsonValue *member = member_of(body, name);
    if (member && member->kind != JSON_BOOL)
        return fail(error, "%s must be true or false", name);
    if (member)
        *truth = view_equals(member->text, VIEW("true"));
    return true;
}

static size_t size_of_words(const char *const *words)
{
    size_t size = 0;
    for (; *words; words++)
        size += strlen(*words) + 1;
    return size;
}

static bool read_words(const Tenant *tenant, const JsonValue *body, CommandRequest *request,
                       Error *error)
{
    const char *const *argv = NULL, *const *variables = (const char *const[]){NULL};
    const char *folder = "";
    if (!member_list(body, "argv", &request->arena, &argv, error) ||
        !member_map(body, "env", &request->arena, &variables, error) ||
        !member_text(body, "cwd", &request->arena, &folder, error))
        return false;
    if (!argv || !argv[0] || !argv[0][0])
        return fail(error, "argv must begin with a program, as in [\"ls\", \"-l\"]");
    if (size_of_words(argv) + size_of_words(variables) + strlen(folder) > WORDS_LIMIT)
        return fail(error, "argv, env and cwd come to more than %s", size_text(WORDS_LIMIT).text);
    if (!options_check_words(tenant->policy, argv, "argv", error) ||
        !options_check_words(tenant->policy, variables, "env", error) ||
        !options_check_words(tenant->policy, (const char *const[]){folder, NULL}, "cwd", error))
        return false;
    for (const char *const *variable = variables; *variable; variable++) {
        AUTO_FREE char *name = string_copy((View){*variable, strcspn(*variable, "=")});
        if (!options_check_variable(tenant->policy, name, false, error))
            return fail_while(error, "env: %s", name);
    }

    environment_set_all(&request->environment, environment_list(&tenant->environment));
    environment_set_all(&request->environment, variables);
    if (folder[0] != '/')
        buffer_format(&request->folder, "%s%s", tenant->folder, folder[0] ? "/" : "");
    buffer_add(&request->folder, view_of(folder));
    request->spec.command.argv = argv;
    request->spec.command.environment = environment_list(&request->environment);
    request->spec.command.folder = buffer_string(&request->folder);
    return true;
}

static bool read_timeout(const Tenant *tenant, const JsonValue *body, CommandRequest *request,
                         Error *error)
{
    const char *given = NULL;
    Microseconds *timeout = &request->spec.command.timeout;
    *timeout = tenant->limits.timeout;
    if (!member_text(body, "timeout", &request->arena, &given, error))
        return false;
    if (given && !parse_duration(view_of(given), timeout, error))
        return fail_while(error, "timeout");
    if (*timeout <= 0)
        return fail(error, "timeout must be more than zero");
    return *timeout <= tenant->limits.timeout ||
           fail(error, "timeout %s is above the sandbox's limit of %s, which it can only lower",
                given, duration_text(tenant->limits.timeout).text);
}

static bool read_trace(const Tenant *tenant, const JsonValue *body, CommandRequest *request,
                       Error *error)
{
    CommandSpec *command = &request->spec.command;
    const JsonValue *given = member_of(body, "traceparent");
    if (given && given->kind != JSON_STRING)
        return fail(error, "traceparent must be a string");
    if (!traceparent_join(given ? given->text : (View){0}, &command->parent, &request->warning))
        request->spec.warning = request->warning.message;
    return member_text(body, "tool_call_id", &request->arena, &command->tool_call_id, error) &&
           options_check_tool_call(tenant->policy, command->tool_call_id, "tool_call_id", error);
}

static bool is_base64(View text)
{
    if (text.length % 4 != 0)
        return false;
    for (int padding = 0; padding < 2 && view_ends_with(text, VIEW("=")); padding++)
        text.length--;
    for (size_t i = 0; i < text.length; i++)
        if (!isalnum((uint8_t)text.data[i]) && text.data[i] != '+' && text.data[i] != '/')
            return false;
    return true;
}

/* A terminal's input has no end of its own, so it stays open unless the call says otherwise. */
static bool read_input(const JsonValue *body, CommandRequest *request, Error *error)
{
    ExecutionSpec *spec = &request->spec;
    const JsonValue *input = member_of(body, "input");
    if (input && (input->kind != JSON_STRING || !is_base64(input->text)))
        return fail(error, "input must be base64, with its padding and no line ends");
    if (input)
        base64_decode(&request->input, input->text);
    spec->input = buffer_view(&request->input);
    spec->input_is_open = spec->command.wiring[STDIN_FILENO] == WIRING_TERMINAL;
    return read_switch(body, "stdin", &spec->input_is_open, error);
}

static bool read_dimension(const JsonValue *body, const char *name, unsigned short *dimension,
                           Error *error)
{
    const JsonValue *member = member_of(body, name);
    uint64_t number;
    if (!member)
        return true;
    if (member->kind != JSON_NUMBER || !view_to_number(member->text, &number) ||
        number > UINT16_MAX)
        return fail(error, "%s must be a number from 0 to %d", name, UINT16_MAX);
    *dimension = (unsigned short)number;
    return true;
}

bool size_request_read(const JsonValue *body, struct winsize *size, Error *error)
{
    *size = (struct winsize){.ws_row = 24, .ws_col = 80};
    return read_dimension(body, "rows", &size->ws_row, error) &&
           read_dimension(body, "columns", &size->ws_col, error);
}

static bool read_terminal(const JsonValue *terminal, CommandRequest *request, Error *error)
{
    static const char *const MEMBERS[] = {"stdin", "stdout", "stderr", "rows", "columns", "modes"};
    CommandSpec *command = &request->spec.command;
    if (terminal->kind != JSON_OBJECT)
        return fail(error, "expected an object, as in {\"rows\": 24, \"columns\": 80}");
    for (const JsonValue *member = NULL; (member = json_next(terminal, member));) {
        size_t i = 0;
        while (i < COUNT(MEMBERS) && !view_equals(member->key, view_of(MEMBERS[i])))
            i++;
        if (i == COUNT(MEMBERS))
            return fail(error, "unknown member \"%.*s\"", VIEW_ARGS(member->key));
    }
    for (size_t fd = 0; fd < COUNT(command->wiring); fd++) {
        bool is_terminal = true;
        if (!read_switch(terminal, MEMBERS[fd], &is_terminal, error))
            return false;
        command->wiring[fd] = is_terminal ? WIRING_TERMINAL : WIRING_PIPE;
    }
    const char *modes = NULL;
    if (!member_text(terminal, "modes", &request->arena, &modes, error))
        return false;
    if (modes && !terminal_modes_parse(view_of(modes), &request->modes))
        return fail(error, "modes must be as `stty -g` prints them");
    command->modes = modes ? &request->modes : NULL;
    return size_request_read(terminal, &command->size, error);
}

static bool read_wiring(const JsonValue *body, CommandRequest *request, Error *error)
{
    Wiring *wiring = request->spec.command.wiring;
    const JsonValue *terminal = member_of(body, "terminal");
    bool merges = false;
    if (terminal && !read_terminal(terminal, request, error))
        return fail_while(error, "terminal");
    if (!read_switch(body, "merge_errors", &merges, error))
        return false;
    if (merges)
        wiring[STDERR_FILENO] =
            wiring[STDOUT_FILENO] == WIRING_TERMINAL ? WIRING_TERMINAL : WIRING_STDOUT;
    return true;
}

bool command_request_read(const Tenant *tenant, const JsonValue *body, CommandRequest *request,
                          Error *error)
{
    return read_words(tenant, body, request, error) && read_timeout(tenant, body, request, error) &&
           read_trace(tenant, body, request, error) && read_wiring(body, request, error) &&
           read_input(body, request, error) &&
           read_switch(body, "background", &request->spec.is_background, error);
}

void command_request_free(CommandRequest *request)
{
    arena_free(&request->arena);
    environment_free(&request->environment);
    buffer_free(&request->folder);
    buffer_free(&request->input);
}

/* 0 if there is no such signal. */
static int signal_named(View name)
{
    uint64_t number;
    if (view_to_number(name, &number))
        return number < NSIG ? (int)number : 0;
    if (view_equals_caseless(view_first(name, 3), VIEW("SIG")))
        name = view_after(name, 3);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigabbrev_np(signal) && view_equals_caseless(name, view_of(sigabbrev_np(signal))))
            return signal;
    return 0;
}

bool signal_request_read(const JsonValue *body, int *signal, bool *to_group, Error *error)
{
    const JsonValue *member = member_of(body, "signal");
    *signal = member ? signal_named(member->text) : SIGKILL;
    *to_group = true;
    if (*signal == 0)
        return fail(error, "signal must be a name such as TERM, or a number from 1 to %d",
                    NSIG - 1);
    return read_switch(body, "group", to_group, error);
}
