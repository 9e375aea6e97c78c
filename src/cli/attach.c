/* `weir attach`: a sidecar and its link, for a sandbox that the caller launches. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/attach/handout.h"
#include "cli/attach/launcher.h"
#include "cli/console.h"
#include "cli/policy/file.h"
#include "cli/subcommands.h"
#include "cli/terminal.h"
#include "supervisor/exporter/exporter.h"
#include "supervisor/host_path.h"
#include "supervisor/options.h"

static const int SIGNALS[] = {SIGCHLD, SIGHUP, SIGINT, SIGTERM};

static const struct {
    const char *name;
    LinkKind kind;
} LINKS[] = {{"netns", LINK_NAMESPACE}, {"tap", LINK_TAP}, {"tap-fd", LINK_TAP_DESCRIPTOR}};

typedef struct {
    const Arguments *arguments;
    const Policy *policy;
    Attachment attachment;
    Handout *handout;
    Exporter *exporter;
    int summary; /* --summary's file, or -1 */

    struct event_base *base;
    struct event *signals[COUNT(SIGNALS)];
    Sandbox *sandbox;
    pid_t launcher; /* while it runs */
    bool has_been_signalled;

    const char *cause; /* of the sandbox's end */
    int status;
} Attach;

static void conclude(Attach *attach, const char *cause, int status)
{
    if (attach->cause)
        return;
    attach->cause = cause;
    attach->status = status;
    event_base_loopexit(attach->base, NULL);
}

static void on_failed(void *context, const char *cause, const Error *error)
{
    conclude(context, cause, complain(EXIT_WEIR_FAILED, error));
}

static bool announce(Attach *attach, Error *error)
{
    LauncherSpec spec = {argument_operands(attach->arguments), attach->policy,
                         handout_path(attach->handout), attach->attachment.tap};
    if (spec.argv[0])
        return (attach->launcher = launcher_start(&spec, error)) > 0;
    AUTO_FREE char *line =
        string_format("sandbox %s is ready: see %s", sandbox_id(attach->sandbox), spec.folder);
    say(line);
    return true;
}

static void on_ready(void *context)
{
    Attach *attach = context;
    Error error;
    if (!attach->cause && !(handout_fill(attach->handout, attach->sandbox, attach->policy,
                                         &attach->attachment, &error) &&
                            announce(attach, &error)))
        on_failed(attach, "failed", &error);
}

static void reap_launcher(Attach *attach)
{
    int status;
    if (attach->launcher <= 0 || waitpid(attach->launcher, &status, WNOHANG) <= 0)
        return;
    attach->launcher = 0;
    conclude(attach, "finished", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

/* The network stays while the launcher shuts its guest down, unless a second signal comes. */
static void on_signal(int number, UNUSED short what, void *context)
{
    Attach *attach = context;
    if (number == SIGCHLD) {
        reap_launcher(attach);
        return;
    }
    if (attach->launcher <= 0 || attach->has_been_signalled)
        conclude(attach, "interrupted", argument_operands(attach->arguments)[0] ? 128 + number : 0);
    else if (number != SIGINT || !terminal_in_foreground()) /* Ctrl-C has reached it too */
        kill(attach->launcher, number);
    attach->has_been_signalled = true;
}

static void catch_signals(Attach *attach)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT(SIGNALS); i++) {
        struct sigaction before;
        sigaction(SIGNALS[i], NULL, &before);
        attach->signals[i] = allocated(evsignal_new(attach->base, SIGNALS[i], on_signal, attach));
        if (SIGNALS[i] != SIGHUP || before.sa_handler != SIG_IGN) /* as under nohup */
            evsignal_add(attach->signals[i], NULL);
    }
}

static void finish(Attach *attach)
{
    Error error;
    if (!sandbox_end(attach->sandbox, attach->cause, &error))
        attach->status = complain(EXIT_WEIR_FAILED, &error);
    if (attach->launcher > 0)
        launcher_stop(attach->launcher);
    AUTO_BUFFER Buffer json = {0};
    AUTO_BUFFER Buffer lines = {0};
    summary_json(sandbox_summary(attach->sandbox), &json);
    summary_print(sandbox_summary(attach->sandbox), &lines);
    if (attach->summary >= 0 && !fd_write_all(attach->summary, buffer_view(&json))) {
        fail_errno(&error, "cannot write the summary");
        attach->status = complain(EXIT_WEIR_FAILED, &error);
    }
    if (!argument(attach->arguments, "quiet")) {
        UNUSED bool heard = fd_write_all(STDERR_FILENO, buffer_view(&lines));
    }
}

static int serve(Attach *attach, const SandboxSpec *spec)
{
    static const SandboxHandler HANDLER = {.on_ready = on_ready, .on_failed = on_failed};
    attach->base = allocated(event_base_new());
    catch_signals(attach);
    Error error;
    attach->sandbox = sandbox_start(attach->base, spec, &HANDLER, attach, &error);
    if (attach->sandbox) {
        if (!exporter_start(attach->exporter, argument_state(attach->arguments),
                            sandbox_id(attach->sandbox), &error))
            on_failed(attach, "failed", &error);
        while (!attach->cause)
            if (event_base_dispatch(attach->base) != 0)
                on_failed(attach, "failed", &(Error){"the event loop failed"});
        finish(attach);
        exporter_finish(attach->exporter);
        sandbox_free(attach->sandbox);
    } else {
        attach->status = complain(EXIT_WEIR_FAILED, &error);
    }
    for (size_t i = 0; i < COUNT(SIGNALS); i++)
        event_free(attach->signals[i]);
    event_base_free(attach->base);
    return attach->status;
}

static bool read_link(const Arguments *arguments, Attachment *attachment, Error *error)
{
    const char *name = argument(arguments, "link");
    *attachment = (Attachment){LINK_JOINED, argument(arguments, "join"), .tap = -1};
    if (attachment->joined)
        return !name || fail(error, "--join and --link are two ways to attach: give one");
    size_t i = 0;
    while (name && strcmp(name, LINKS[i].name) != 0)
        if (++i == COUNT(LINKS))
            return fail(error, "--link %s: expected netns, tap or tap-fd", name);
    attachment->kind = LINKS[i].kind;
    return attachment->kind != LINK_TAP_DESCRIPTOR || argument_operands(arguments)[0] ||
           fail(error, "--link tap-fd needs a COMMAND to hand the descriptor to");
}

static bool open_handout(Attach *attach, Error *error)
{
    const char *path = argument(attach->arguments, "folder");
    if (!path)
        return fail(error, "say with --folder where the CA, the placeholders and the link go");
    return (attach->handout = handout_open(path, error)) != NULL;
}

static bool open_summary(Attach *attach, const MachineSpec *machine, Error *error)
{
    const char *path = argument(attach->arguments, "summary");
    return !path || (attach->summary = host_path_create(path, 0666, machine, error)) >= 0 ||
           fail_while(error, "--summary");
}

static bool check_isolation(const Policy *policy, Error *error)
{
    const char *least = policy_limits(policy)->isolation;
    return !least || fail(error,
                          "the policy's limits.isolation asks for %s, and weir cannot know what "
                          "an attached sandbox runs in",
                          least);
}

static bool read_options(Attach *attach, Options *options, Error *error)
{
    static const char *const NONE[] = {NULL};
    const Arguments *arguments = attach->arguments;
    GivenOptions given = {
        .dashes = "--",
        .state = argument_state(arguments),
        .warn = say,
        .pcap = argument(arguments, "pcap"),
        .lifetime = argument(arguments, "lifetime"),
        .mounts = NONE,
        .hide = NONE,
        .env = NONE,
        .labels = argument_list(arguments, "label"),
    };
    if (!options_read(&given, attach->policy, options, error))
        return false;
    options->sandbox.isolation = &ATTACHED_ISOLATION;
    options->sandbox.machine.attachment = &attach->attachment;
    options->sandbox.has_no_agent = true;
    return options_check_words(attach->policy, argument_operands(arguments), "the command", error);
}

static int run(const Arguments *arguments)
{
    Error error;
    if (!console_reserve(&error))
        return complain(EXIT_WEIR_FAILED, &error);
    Policy *policy = policy_for_run(argument(arguments, "policy"));
    if (!policy)
        return EXIT_WEIR_FAILED;
    Attach attach = {.arguments = arguments, .policy = policy, .summary = -1};
    Options options = {0};
    bool sound = exporter_new(argument(arguments, "otlp"), say, &attach.exporter, &error) &&
                 exporter_check_words(attach.exporter, argument_list(arguments, "label"), "--label",
                                      &error) &&
                 read_link(arguments, &attach.attachment, &error) &&
                 check_isolation(policy, &error) && read_options(&attach, &options, &error) &&
                 open_handout(&attach, &error) && options_open_capture(&options, &error) &&
                 open_summary(&attach, &options.sandbox.machine, &error);
    if (sound && policy_observes(policy))
        say(OBSERVING_NOTICE);
    int status = sound ? serve(&attach, &options.sandbox) : complain(EXIT_WEIR_FAILED, &error);
    exporter_free(attach.exporter);
    options_free(&options);
    handout_remove(attach.handout);
    fd_close(&attach.summary);
    policy_free(policy);
    return status;
}

static const Option OPTIONS[] = {
    {"folder", "DIR", "a new or empty folder, for the CA, the placeholders and the link", false},
    {"link", "KIND", "netns (the default), tap, or tap-fd: COMMAND's descriptor 3", false},
    {"join", "PATH", "put the link into this network namespace, which has no other", false},
    POLICY_OPTION,
    LABEL_OPTION,
    {"lifetime", "DURATION", "lower the policy's limit on how long it lasts", false},
    PCAP_OPTION,
    OTLP_OPTION,
    SUMMARY_OPTIONS,
    {0},
};

const Subcommand ATTACH_SUBCOMMAND = {
    .name = "attach",
    .summary = "Serves a sandbox of your own, which COMMAND may launch from the host.",
    .operands = "[-- COMMAND...]",
    .most_operands = SIZE_MAX,
    .options = OPTIONS,
    .example = "weir attach --folder /run/job -- runc run --bundle job job",
    .misuse_status = EXIT_WEIR_FAILED,
    .run = run,
};
