/* A sandbox's guest: starting it, setting it up, and finding out why it has gone. */
#include <poll.h>
#include <stdlib.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "supervisor/sandbox/parts.h"
#include "supervisor/snapshots.h"
#include "supervisor/timer.h"
#include "trace/shared_key.h"

#define LAST_WORDS_TIME (2 * SECOND)

static char *keep(Shown *shown, const char *string)
{
    if (!string)
        return NULL;
    string_list_add(&shown->strings, string);
    return shown->strings.items[shown->strings.count - 1];
}

static Share keep_share(Shown *shown, Share share)
{
    return (Share){keep(shown, share.source), keep(shown, share.target), share.mode};
}

static Image keep_image(Shown *shown, const Image *image)
{
    Image copy = {keep(shown, image->root), keep(shown, image->digest), NULL};
    size_t count = 0;
    for (char *const *variable = image->environment; *variable; variable++)
        *APPEND(copy.environment, count) = keep(shown, *variable);
    *APPEND(copy.environment, count) = NULL;
    return copy;
}

void shown_copy(Shown *shown, const SandboxSpec *sandbox)
{
    const MachineSpec *spec = &sandbox->machine;
    shown->mounts = allocate(spec->mount_count + 1, sizeof(Share));
    for (size_t i = 0; i < spec->mount_count; i++)
        shown->mounts[i] = keep_share(shown, spec->mounts[i]);
    if (spec->image)
        shown->image = keep_image(shown, spec->image);
    shown->digest = sandbox->snapshot ? keep(shown, sandbox->snapshot->image) : shown->image.digest;
    shown->spec = (MachineSpec){
        .state = keep(shown, spec->state),
        .workspace = keep_share(shown, spec->workspace),
        .mounts = shown->mounts,
        .mount_count = spec->mount_count,
        .image = spec->image ? &shown->image : NULL,
        .warn = spec->warn,
    };
}

void shown_free(Shown *shown)
{
    free(shown->mounts);
    free(shown->image.environment);
    string_list_free(&shown->strings);
    string_list_free(&shown->hidden);
}

static void on_machine_exit(UNUSED int fd, short what, void *context)
{
    Sandbox *sandbox = context;
    if (sandbox->sidecar_end)
        return; /* A dying sidecar takes the machine with it, and is the one to blame. */
    if (what & EV_READ) {
        /* The agent's last words may still be on their way. */
        evtimer_assign(sandbox->machine_exit, sandbox->base, on_machine_exit, sandbox);
        timer_set(sandbox->machine_exit, LAST_WORDS_TIME);
        return;
    }
    Error error;
    sandbox->isolation->explain_exit(sandbox->machine, &error);
    sandbox_fail(sandbox, "machine_failed", &error);
}

/* The caller frees the list. `capture` may be NULL. */
static const char **files_to_keep(const Policy *policy, const Secrets *secrets, const char *capture)
{
    const char **files = NULL;
    size_t count = 0;
    for (const char *const *file = policy_files(policy); *file; file++)
        *APPEND(files, count) = *file;
    for (const char *const *file = secrets_read_only_files(secrets); file && *file; file++)
        *APPEND(files, count) = *file;
    *APPEND(files, count) = capture;
    *APPEND(files, count) = NULL;
    return files;
}

/* A fork's policy may no longer name a secret that its parent's did. It stays a secret. */
static const char *const *files_to_hide(Sandbox *sandbox, const Snapshot *snapshot)
{
    StringList *hidden = &sandbox->shown.hidden;
    for (const char *const *file = secrets_hidden_files(sandbox->secrets); file && *file; file++)
        string_list_add(hidden, *file);
    if (shared_key_file())
        string_list_add(hidden, shared_key_file());
    for (const JsonValue *file = NULL; snapshot && (file = json_next(snapshot->hidden, file));) {
        AUTO_FREE char *path = string_copy(file->text);
        if (!string_list_has(hidden, path))
            string_list_add(hidden, path);
    }
    return (const char *const *)hidden->items;
}

bool sandbox_start_machine(Sandbox *sandbox, const SandboxSpec *spec, void (*meanwhile)(void *),
                           void *context, Error *error)
{
    const Share *workspace = &spec->machine.workspace;
    AUTO_CLOSE int surveyor = -1;
    if (sandbox->isolation->needs_surveyor && workspace->source && workspace->mode != SHARE_COPY &&
        !socket_pair(&sandbox->surveyor, &surveyor, error))
        return false;
    AUTO_CLOSE int agent = spec->has_no_agent ? -1 : fd_take(&sandbox->sidecar.agent);
    AUTO_FREE char *capture_link = string_format("/proc/self/fd/%d", spec->capture);
    AUTO_FREE char *capture = realpath(capture_link, NULL); /* none for -1, or for a pipe */
    AUTO_FREE const char **kept = files_to_keep(spec->policy, sandbox->secrets, capture);
    MachineSpec machine = spec->machine;
    machine.id = sandbox->id;
    machine.gateway = &sandbox->gateway;
    machine.agent = agent;
    machine.surveyor = surveyor;
    machine.hidden_files = files_to_hide(sandbox, spec->snapshot);
    machine.read_only_files = kept;
    machine.snapshot = spec->snapshot ? spec->snapshot->machine : NULL;
    machine.memory = spec->limits.memory;
    machine.processes = spec->limits.processes;
    machine.cpus = spec->limits.cpus;
    machine.disk = spec->limits.disk;
    machine.meanwhile = meanwhile;
    machine.context = context;

    sandbox->machine = sandbox->isolation->start(&machine, error);
    if (sandbox->machine && sandbox->machine->exited >= 0)
        sandbox->machine_exit =
            sandbox_add_event(sandbox, sandbox->machine->exited, EV_READ, on_machine_exit, 0);
    return sandbox->machine != NULL;
}

static void on_guest_ready(void *context)
{
    Sandbox *sandbox = context;
    sandbox->guest_is_ready = true;
    sandbox_report_if_ready(sandbox);
}

/* The agent is mostly lost because the sidecar or the machine is, and they can say more. */
static void on_agent_lost(void *context, const Error *error)
{
    Sandbox *sandbox = context;
    struct pollfd machine = {.fd = sandbox->machine->exited, .events = POLLIN};
    if (commands_have_lost_relay(sandbox->commands)) {
        sandbox_expect_sidecar_end(sandbox);
    } else if (poll(&machine, 1, LAST_WORDS_TIME / MILLISECOND) <= 0) {
        sandbox_fail(sandbox, "agent_failed", error);
    } else {
        Error both;
        sandbox->isolation->explain_exit(sandbox->machine, &both);
        fail_while(&both, "%s", error->message);
        sandbox_fail(sandbox, "machine_failed", &both);
    }
}

static Strain strain(void *context)
{
    Sandbox *sandbox = context;
    return sandbox->machine ? sandbox->isolation->strain(sandbox->machine) : (Strain){0};
}

static const CommandsOwner COMMANDS_OWNER = {sandbox_record_for, on_guest_ready, on_agent_lost,
                                             strain};

static Provision provision_of(const Sandbox *sandbox)
{
    return (Provision){.policy = sandbox->policy,
                       .authority = sandbox_certificate(sandbox),
                       .placeholders = sandbox_placeholders(sandbox),
                       .image = sandbox->shown.spec.image,
                       .root = ROOT_USED};
}

/* A snapshot's guest has the settings of the snapshot's policy, and needs only the difference. */
void sandbox_greet_guest(Sandbox *sandbox, const SandboxSpec *spec)
{
    if (spec->has_no_agent)
        return;
    const Snapshot *snapshot = spec->snapshot;
    Policy *former = NULL;
    bool is_set_up = snapshot && snapshot->is_set_up;
    if (snapshot && !view_equals(snapshot->policy, policy_resolved_text(sandbox->policy))) {
        former = policy_restore(snapshot->policy, &(Error){0});
        is_set_up &= former != NULL;
    }
    Provision provision = provision_of(sandbox);
    provision.policy = former ?: sandbox->policy;
    provision.root = !snapshot ? ROOT_FRESH : is_set_up ? ROOT_SET_UP : ROOT_USED;
    sandbox->commands = commands_new(sandbox->base, fd_take(&sandbox->sidecar.commands),
                                     fd_take(&sandbox->surveyor), &sandbox->limits,
                                     sandbox->redactor, &provision, &COMMANDS_OWNER, sandbox);
    if (former)
        sandbox_provision_anew(sandbox);
    policy_free(former);
}

void sandbox_provision_anew(Sandbox *sandbox)
{
    Provision provision = provision_of(sandbox);
    if (sandbox->commands)
        commands_provision(sandbox->commands, &provision);
    sandbox->setup_is_behind = sandbox->state == SANDBOX_PAUSED;
}
