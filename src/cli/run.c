/* `weir run`: one sandbox, one command, and a summary. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/console.h"
#include "cli/policy/file.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/subcommands.h"
#include "cli/terminal.h"
#include "supervisor/exporter/exporter.h"
#include "supervisor/host_path.h"
#include "supervisor/options.h"
#include "trace/traceparent.h"

enum { SUMMARY_MODE = 0666 };

typedef struct {
    const Arguments *arguments;
    const Options *options;
    Exporter *exporter;
    TraceParent parent;
    struct event_base *base;
    Signals *signals;
    Sandbox *sandbox;
    Console *console;

    const char *cause; /* of the sandbox's end */
    int status, signal;
    Error message; /* may be empty */
} Run;

/* False if the outcome was settled before. The loop still delivers what is already due. */
static bool conclude(Run *run, const char *cause, int status)
{
    if (run->cause)
        return false;
    run->cause = cause;
    run->status = status;
    event_base_loopexit(run->base, NULL);
    return true;
}

/* A command's last record may be the one that fails, so this overrides all but a time-out. */
static void on_failed(void *context, const char *cause, const Error *error)
{
    Run *run = context;
    if (run->cause && strcmp(run->cause, "timeout") != 0)
        run->cause = NULL;
    if (conclude(run, cause, EXIT_WEIR_FAILED))
        run->message = *error;
}

static void on_unheard_signal(void *context, int signal)
{
    Run *run = context;
    if (conclude(run, "interrupted", 128 + signal))
        run->signal = signal;
}

static void on_end(void *context, const CommandEnd *end)
{
    Run *run = context;
    bool timed_out = end->cause == END_TIMEOUT;
    if (!conclude(run, timed_out ? "timeout" : "finished",
                  timed_out ? EXIT_TIMED_OUT : end->status))
        return;
    run->signal = end->signal;
    if (end->message)
        fail(&run->message, "%s", end->message);
}

static void on_ready(void *context)
{
    Run *run = context;
    if (run->cause)
        return;
    CommandSpec spec = {
        .argv = argument_operands(run->arguments),
        .environment = environment_list(&run->options->environment),
        .folder = run->options->folder,
        .parent = run->parent,
        .tool_call_id = argument(run->arguments, "tool-call-id"),
        .timeout = run->options->sandbox.limits.timeout,
    };
    Error error;
    run->console = console_start(run->base, &LOCAL_RUNNER, sandbox_commands(run->sandbox), spec,
                                 on_end, run, &error);
    if (run->console)
        signals_forward_to(run->signals, run->console);
    else
        on_failed(run, "failed", &error);
}

static bool write_summary(const Run *run, Error *error)
{
    const char *path = argument(run->arguments, "summary");
    if (!path)
        return true;
    AUTO_BUFFER Buffer json = {0};
    summary_json(sandbox_summary(run->sandbox), &json);
    AUTO_CLOSE int fd = host_path_create(path, SUMMARY_MODE, &run->options->sandbox.machine, error);
    return fd >= 0 &&
           (fd_write_all(fd, buffer_view(&json)) || fail_errno(error, "cannot write %s", path));
}

static void print_summary(const Run *run)
{
    AUTO_BUFFER Buffer lines = {0};
    summary_print(sandbox_summary(run->sandbox), &lines);
    UNUSED bool heard = fd_write_all(STDERR_FILENO, buffer_view(&lines));
}

/* The guest stops and the log is sealed before anything waits for a reader of the output. */
static void finish(Run *run)
{
    Error ending, error;
    if (run->console)
        console_drop_command(run->console);
    bool ended = sandbox_end(run->sandbox, run->cause, &ending);
    bool patient = strcmp(run->cause, "finished") == 0 && !signals_asked_to_end(run->signals);
    bool quiet = argument(run->arguments, "quiet");
    bool mid_line = run->console && console_is_mid_line(run->console);
    if (run->console)
        console_detach(run->console);
    signals_free(run->signals);
    if (run->console && !console_finish(run->console, patient, &error))
        run->status = complain(EXIT_WEIR_FAILED, &error);
    if (mid_line && (!quiet || run->message.message[0]))
        fputc('\n', stderr);
    if (run->message.message[0])
        say(run->message.message);
    if (!ended)
        run->status = complain(EXIT_WEIR_FAILED, &ending);
    if (!write_summary(run, &error))
        run->status = complain(EXIT_WEIR_FAILED, &error);
    if (!quiet)
        print_summary(run);
    exporter_finish(run->exporter);
}

static TraceParent read_trace(const char *option)
{
    TraceParent parent;
    Error warning;
    if (!traceparent_join(view_of(option ? option : getenv("TRACEPARENT")), &parent, &warning))
        say(warning.message);
    return parent;
}

static int run_sandbox(const Arguments *arguments, const Options *options, Exporter *exporter)
{
    static const SandboxHandler HANDLER = {.on_ready = on_ready, .on_failed = on_failed};
    Run run = {.arguments = arguments, .options = options, .base = allocated(event_base_new())};
    run.exporter = exporter;
    run.parent = read_trace(argument(arguments, "traceparent"));
    signal(SIGPIPE, SIG_IGN);
    run.signals = signals_catch(run.base, on_unheard_signal, &run);
    Error error;
    run.sandbox = sandbox_start(run.base, &options->sandbox, &HANDLER, &run, &error);
    if (run.sandbox) {
        if (!exporter_start(exporter, argument_state(arguments), sandbox_id(run.sandbox), &error))
            on_failed(&run, "failed", &error);
        while (!run.cause)
            if (event_base_dispatch(run.base) != 0)
                on_failed(&run, "failed", &(Error){"the event loop failed"});
        finish(&run);
        sandbox_free(run.sandbox);
    } else {
        signals_free(run.signals);
        run.status = complain(run.signal ? run.status : EXIT_WEIR_FAILED, &error);
    }
    event_base_free(run.base);

    /* A shell leaves a loop or a script on Ctrl-C only if its child dies of the signal. */
    if (run.signal == SIGINT && run.status == 128 + SIGINT && terminal_in_foreground())
        raise(SIGINT);
    return run.status;
}

/* Finds a bad path early, and clears a planted link. `fd` keeps a pipe's reader waiting. */
static bool claim_summary(const char *path, const Options *options, int *fd, Error *error)
{
    return !path ||
           (*fd = host_path_create(path, SUMMARY_MODE, &options->sandbox.machine, error)) >= 0 ||
           fail_while(error, "--summary");
}

static bool prepare(Options *options, Error *error)
{
    Progress progress = {0};
    bool prepared = options_prepare(options, progress_begin(&progress), error);
    progress_end(&progress);
    return prepared;
}

static GivenOptions given_options(const Arguments *arguments)
{
    return (GivenOptions){
        .dashes = "--",
        .state = argument_state(arguments),
        .warn = say,
        .isolation = argument(arguments, "isolation"),
        .vmm = argument(arguments, "vmm"),
        .image = argument(arguments, "image"),
        .workspace = argument(arguments, "workspace"),
        .cwd = argument(arguments, "cwd"),
        .pcap = argument(arguments, "pcap"),
        .timeout = argument(arguments, "timeout"),
        .memory = argument(arguments, "memory"),
        .cpus = argument(arguments, "cpus"),
        .processes = argument(arguments, "processes"),
        .disk = argument(arguments, "disk"),
        .mounts = argument_list(arguments, "mount"),
        .hide = argument_list(arguments, "hide"),
        .env = argument_list(arguments, "env"),
        .labels = argument_list(arguments, "label"),
        .shares_current_folder = true,
    };
}

static bool prepare_export(const Arguments *arguments, Exporter **exporter, Error *error)
{
    return exporter_new(argument(arguments, "otlp"), say, exporter, error) &&
           exporter_check_words(*exporter, argument_operands(arguments), "the command", error) &&
           exporter_check_words(*exporter, argument_list(arguments, "label"), "--label", error);
}

static int run(const Arguments *arguments)
{
    Error error;
    Options options = {0};
    AUTO_CLOSE int summary = -1;
    if (!console_reserve(&error))
        return complain(EXIT_WEIR_FAILED, &error);
    Policy *policy = policy_for_run(argument(arguments, "policy"));
    if (!policy)
        return EXIT_WEIR_FAILED;
    GivenOptions given = given_options(arguments);
    Exporter *exporter = NULL;
    bool sound =
        prepare_export(arguments, &exporter, &error) &&
        options_check_words(policy, argument_operands(arguments), "the command", &error) &&
        options_check_tool_call(policy, argument(arguments, "tool-call-id"), "--tool-call-id",
                                &error) &&
        options_read(&given, policy, &options, &error) &&
        exporter_check_words(exporter, environment_list(&options.environment), "--env", &error) &&
        prepare(&options, &error) &&
        claim_summary(argument(arguments, "summary"), &options, &summary, &error) &&
        options_open_capture(&options, &error);
    if (sound && policy_observes(policy))
        say(OBSERVING_NOTICE);
    int status =
        sound ? run_sandbox(arguments, &options, exporter) : complain(EXIT_WEIR_FAILED, &error);
    exporter_free(exporter);
    options_free(&options);
    policy_free(policy);
    return status;
}

static const Option OPTIONS[] = {
    POLICY_OPTION,
    {"isolation", "KIND", "auto (the default), microvm, gvisor or namespace", false},
    {"vmm", "NAME", "a microVM's monitor: qemu (the default) or firecracker", false},
    {"image", "PATH", "a root folder, tar or OCI layout, in place of the host's programs", false},
    {"workspace", "DIR[:ro|:copy]", "the folder at /workspace (default: the current one)", false},
    {"mount", "DIR[:TARGET][:rw]", "show another folder, read-only unless :rw", true},
    {"hide", "GLOB", "hide the workspace's files that match", true},
    {"env", "NAME[=VALUE]", "set a variable, or pass in your own", true},
    {"cwd", "DIR", "where the command starts (default: /workspace)", false},
    {"timeout", "DURATION", "lower the policy's time-out, as in 5m", false},
    {"memory", "SIZE", "lower the policy's memory limit, as in 1G", false},
    {"cpus", "COUNT", "limit the processors' worth of time that it gets", false},
    {"processes", "COUNT", "lower the policy's limit on processes", false},
    {"disk", "SIZE", "limit the files that it may write, as in 4G", false},
    LABEL_OPTION,
    {"traceparent", "VALUE", "join a W3C trace (default: $TRACEPARENT, or a new one)", false},
    {"tool-call-id", "ID", "record the model's tool call that asked for the command", false},
    PCAP_OPTION,
    OTLP_OPTION,
    SUMMARY_OPTIONS,
    {0},
};

const Subcommand RUN_SUBCOMMAND = {
    .name = "run",
    .summary = "Runs a command in a new sandbox, and exits with its status.",
    .operands = "-- COMMAND...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options = OPTIONS,
    .example = "weir run --policy ci.yaml --timeout 5m -- npm install",
    .misuse_status = EXIT_WEIR_FAILED,
    .run = run,
};
