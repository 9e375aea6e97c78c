/* `weir mcp`: one sandbox, as tools for a model. */
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/console.h"
#include "cli/mcp/own_service.h"
#include "cli/mcp/transport.h"
#include "cli/sandbox/create.h"
#include "cli/sandbox/print.h"
#include "cli/sandbox/subcommands.h"
#include "cli/subcommands.h"

static int catch_signals(Error *error)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot catch signals");
    return fd;
}

static bool call_sandbox(Client *client, const char *service, const char *method, const char *id,
                         Error *error)
{
    AUTO_FREE char *path = client_sandbox_path(id, "", NULL);
    return client_call(client, service, method, path, (View){0}, error);
}

/* A sandbox of its own ends, and its log is sealed, before the wait for the output's reader. */
static int serve(const Arguments *arguments, const char *service, const char *id, bool ends_it)
{
    Error error;
    AUTO_CLOSE int signals = catch_signals(&error);
    if (signals < 0)
        return complain(EXIT_NO, &error);
    AUTO_FREE char *notice = string_format("serving the sandbox %s over MCP", id);
    say(notice);

    const char *option = argument(arguments, "traceparent");
    Dialogue dialogue = {.target = &(Target){service, id, option ? option : getenv("TRACEPARENT")}};
    transport_serve(&dialogue, signals);
    dialogue_end(&dialogue);
    AUTO_CLIENT Client removal = {0};
    bool is_sound = !ends_it || call_sandbox(&removal, service, "DELETE", id, &error);
    transport_drain(&dialogue.out, signals);
    buffer_free(&dialogue.out);
    return is_sound ? EXIT_YES : complain(EXIT_NO, &error);
}

static int serve_new(const Arguments *arguments)
{
    Error error;
    OwnService service = {0};
    AUTO_CLIENT Client answer = {0};
    int status = EXIT_NO;
    Exporter *exporter = NULL;
    if (!exporter_new(argument(arguments, "otlp"), say, &exporter, &error) ||
        !own_service_start(&service, argument_state(arguments), exporter, &error)) {
        say(error.message);
    } else if (create_sandbox(arguments, service.folder, &answer)) {
        say_warnings(&answer);
        AUTO_FREE char *id = string_copy(json_member_text(answer.json, "id"));
        client_close(&answer);
        status = serve(arguments, service.folder, id, true);
    }
    own_service_stop(&service);
    exporter_free(exporter);
    return status;
}

static int serve_existing(const Arguments *arguments, const char *id)
{
    Error error;
    if (argument(arguments, "otlp"))
        return complain(EXIT_MISUSE, &(Error){"with --sandbox, give --otlp to `weir serve`"});
    for (const Option *option = SANDBOX_CREATE.options; option->name; option++) {
        if (argument(arguments, option->name)) {
            fail(&error, "--%s describes a new sandbox; leave out it or --sandbox", option->name);
            return complain(EXIT_MISUSE, &error);
        }
    }
    AUTO_CLIENT Client answer = {0};
    if (!call_sandbox(&answer, argument_state(arguments), "GET", id, &error))
        return complain(EXIT_NO, &error);
    if (view_equals(json_member_text(answer.json, "state"), VIEW("ended"))) {
        fail(&error, "the sandbox %s has ended", id);
        return complain(EXIT_NO, &error);
    }
    client_close(&answer);
    return serve(arguments, argument_state(arguments), id, false);
}

static int mcp(const Arguments *arguments)
{
    Error error;
    if (!console_reserve(&error))
        return complain(EXIT_NO, &error);
    signal(SIGPIPE, SIG_IGN);
    const char *id = argument(arguments, "sandbox");
    return id ? serve_existing(arguments, id) : serve_new(arguments);
}

static const Option OPTIONS[] = {
    {"sandbox", "ID", "serve one of `weir serve`'s, and leave it running", false},
    {"traceparent", "VALUE", "the W3C trace of calls that name none (default: $TRACEPARENT)",
     false},
    OTLP_OPTION,
    CREATE_OPTIONS,
    {0},
};

const Subcommand MCP_SUBCOMMAND = {
    .name = "mcp",
    .summary = "Serves one sandbox as MCP tools, over standard input and output.",
    .options = OPTIONS,
    .example = "weir mcp --policy /etc/weir/agent.yaml --workspace /srv/project",
    .run = mcp,
};
