#include "support/rehearsal.h"

#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "supervisor/commands/errands.h"
#include "supervisor/provision.h"
#include "trace/key.h"
#include "trace/store.h"

enum { TURNS_PER_STEP = 4, MOST_STEPS = 128, DEEPEST_NESTING = 4 };

typedef struct {
    const Player *player;
    struct event_base *base;
    Sandbox *sandbox;
    Machine machine;
    View script;
    unsigned turns;
    enum { WISH_NONE, WISH_POLICY, WISH_NAMES, WISH_END } wish; /* for outside the loop */
    Command *commands[MOST_STEPS];                              /* each is NULL once it has ended */
    size_t command_count;
} Rehearsal;

static Rehearsal rehearsal;

/* The linker puts these in the place of the functions that they are named after. */
__typeof__(sidecar_process_start) __wrap_sidecar_process_start;
__typeof__(sidecar_process_send_gateway) __wrap_sidecar_process_send_gateway;
__typeof__(gateway_create) __wrap_gateway_create;
__typeof__(gateway_add_rules) __wrap_gateway_add_rules;
__typeof__(identity_create) __wrap_identity_create;
__typeof__(provision_guest) __wrap_provision_guest;
__typeof__(key_of_host) __wrap_key_of_host, __real_key_of_host;
__typeof__(key_free) __wrap_key_free;
__typeof__(getpwuid) __wrap_getpwuid;

bool __wrap_sidecar_process_start(SidecarProcess *process, UNUSED int capture, UNUSED Error *error)
{
    int channel[2], commands[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0 &&
            socketpair(AF_UNIX, SOCK_STREAM, 0, commands) == 0);
    process->channel = channel[0];
    process->commands = commands[0];
    rehearsal.player->enter((Wings){rehearsal.base, channel[1], commands[1]});
    return true;
}

void __wrap_sidecar_process_send_gateway(UNUSED const SidecarProcess *process,
                                         UNUSED const Gateway *gateway)
{
}

bool __wrap_gateway_create(UNUSED Gateway *gateway, UNUSED LinkMaker *make_link,
                           UNUSED Error *error)
{
    return true;
}

bool __wrap_gateway_add_rules(UNUSED const Gateway *gateway, UNUSED Error *error)
{
    return true;
}

/* Making a CA, and the guest's files from it, would take most of an input's time. */
bool __wrap_identity_create(UNUSED Identity *identity, UNUSED const char *sandbox, UNUSED View seed,
                            UNUSED Error *error)
{
    return true;
}

void __wrap_provision_guest(UNUSED const Provision *provision, UNUSED GuestSetup *setup)
{
}

/* So would reading the signing key each time. */
Key *__wrap_key_of_host(const char *state, Error *error)
{
    static Key *key;
    if (!key)
        key = __real_key_of_host(state, error);
    return key;
}

void __wrap_key_free(UNUSED Key *key)
{
}

/* It could ask a directory service. */
struct passwd *__wrap_getpwuid(UNUSED uid_t uid)
{
    return NULL;
}

static Machine *start_machine(UNUSED const MachineSpec *spec, UNUSED Error *error)
{
    return &rehearsal.machine;
}

static Strain strain(UNUSED Machine *machine)
{
    return (Strain){0};
}

static void explain_exit(UNUSED Machine *machine, Error *error)
{
    fail(error, "it was a prop");
}

static void stop_machine(Machine *machine)
{
    fd_close(&machine->exited);
}

static const Isolation PROP = {.name = "prop",
                               .start = start_machine,
                               .strain = strain,
                               .explain_exit = explain_exit,
                               .stop = stop_machine};

static void ignore(UNUSED void *context)
{
}

static void on_warning(UNUSED const char *message)
{
}

static void on_failed(UNUSED void *context, UNUSED const char *cause, const Error *error)
{
    REQUIRE(!strstr(error->message, REHEARSAL_SECRET));
    rehearsal.wish = WISH_END;
}

static void on_output(void *context, Output output, View bytes)
{
    Command **command = context;
    REQUIRE(*command && output < OUTPUT_COUNT);
    command_output_taken(*command, output, bytes.length);
}

static void on_modes(UNUSED void *context, unsigned modes)
{
    REQUIRE(modes <= MODE_ALL);
}

static void on_end(void *context, const CommandEnd *end)
{
    Command **command = context;
    REQUIRE(*command && end->status >= 0 && end->status <= UINT8_MAX);
    *command = NULL;
}

static void start_command(Commands *commands, bool is_errand)
{
    static const CommandHandler HANDLER = {on_output, ignore, on_modes, on_end};
    const char *const words[] = {"true", NULL};
    CommandSpec spec = {.argv = words, .environment = words + 1, .folder = "/", .timeout = HOUR};
    Command **command = &rehearsal.commands[rehearsal.command_count++];
    Error error;
    *command = is_errand ? errand_start(commands, ERRAND_READ, words, &HANDLER, command, &error)
                         : command_start(commands, &spec, &HANDLER, command, &error);
}

static void act_as_owner(char cue, View bytes)
{
    Commands *commands = sandbox_commands(rehearsal.sandbox);
    if (!commands)
        return;
    Command *latest =
        rehearsal.command_count ? rehearsal.commands[rehearsal.command_count - 1] : NULL;
    if (cue == 'c' || cue == 'e')
        start_command(commands, cue == 'e');
    else if (cue == 'i' && latest)
        command_input(latest, view_first(bytes, command_input_room(latest)));
    else if (cue == 'k' && latest)
        command_kill(latest);
    else if (cue == 's')
        commands_suspend(commands);
    else if (cue == 'w')
        commands_resume(commands);
    else if (cue == 'f')
        sandbox_flush(rehearsal.sandbox, ignore, NULL);
    else if (cue == 'p' || cue == 'n' || cue == 'x')
        rehearsal.wish = cue == 'p' ? WISH_POLICY : cue == 'n' ? WISH_NAMES : WISH_END;
}

/* Adds `text` up to the "}}" that closes it. */
static void add_with_lengths(View *text, unsigned depth, Buffer *out)
{
    while (text->length > 0) {
        bool opens = depth < DEEPEST_NESTING && view_starts_with(*text, VIEW("{{"));
        bool closes = depth > 0 && view_starts_with(*text, VIEW("}}"));
        if (!opens && !closes)
            buffer_add_byte(out, text->data[0]);
        *text = view_after(*text, opens || closes ? 2 : 1);
        if (closes)
            return;
        if (opens) {
            AUTO_BUFFER Buffer inside = {0};
            add_with_lengths(text, depth + 1, &inside);
            wire_text(out, buffer_view(&inside));
        }
    }
}

/* From the loop, so that the script goes on while the supervisor waits for an answer. */
static void on_turn(UNUSED int fd, UNUSED short what, void *context)
{
    struct event **turn = context;
    evtimer_add(*turn, &(struct timeval){0});
    if (++rehearsal.turns % TURNS_PER_STEP != 0)
        return;
    if (rehearsal.script.length == 0 || rehearsal.turns > TURNS_PER_STEP * MOST_STEPS) {
        rehearsal.player->hang_up();
        rehearsal.wish = WISH_END;
        event_del(*turn);
        return;
    }
    View step = fuzz_section(&rehearsal.script);
    char cue = (char)fuzz_choose(&step, 128);
    AUTO_BUFFER Buffer bytes = {0};
    add_with_lengths(&step, 0, &bytes);
    if (!rehearsal.player->act(cue, buffer_view(&bytes)))
        act_as_owner(cue, buffer_view(&bytes));
}

static void run(Sandbox *sandbox)
{
    struct event *turn = allocated(evtimer_new(rehearsal.base, on_turn, &turn));
    evtimer_add(turn, &(struct timeval){0});
    Error error;
    for (UNUSED bool is_done; rehearsal.wish != WISH_END;) {
        int wish = rehearsal.wish;
        rehearsal.wish = WISH_NONE;
        if (wish == WISH_POLICY)
            is_done = sandbox_set_policy(
                sandbox, rehearsal_policy(sandbox->policy == rehearsal_policy(0)), &error);
        else if (wish == WISH_NAMES)
            is_done = sandbox_catch_up(sandbox, true, &error);
        else
            event_base_loop(rehearsal.base, EVLOOP_ONCE);
    }
    REQUIRE(sandbox_end(sandbox, "exit", &error) || sandbox->failure_cause);
    event_free(turn);
}

static const char *state_folder(void)
{
    static char *folder;
    if (!folder) {
        folder = string_format("%s/rehearsal-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        REQUIRE(mkdtemp(folder) && setenv("REHEARSAL_SECRET", REHEARSAL_SECRET, 1) == 0);
    }
    return folder;
}

static void check_and_remove_log(const char *id)
{
    AUTO_FREE char *path = store_log_path(state_folder(), id);
    AUTO_FREE char *ledger = store_ledger_path(state_folder());
    AUTO_BUFFER Buffer log = {0};
    REQUIRE(file_read(path, 64 * MIB, &log, &(Error){0}));
    rehearsal_check_log(buffer_view(&log));
    REQUIRE(unlink(path) == 0 && unlink(ledger) == 0);
}

void rehearsal_play(const Player *player, View script)
{
    static const SandboxHandler HANDLER = {ignore, on_failed, NULL};
    rehearsal = (Rehearsal){player, allocated(event_base_new()), .machine = {-1}, .script = script};
    SandboxSpec spec = {.id = "0123456789ab",
                        .policy = rehearsal_policy(0),
                        .limits = *policy_limits(rehearsal_policy(0)),
                        .isolation = &PROP,
                        .machine = {.state = state_folder(), .warn = on_warning},
                        .capture = -1};
    Error error;
    rehearsal.sandbox = sandbox_start(rehearsal.base, &spec, &HANDLER, NULL, &error);
    REQUIRE(rehearsal.sandbox);
    /* Always readable, or the supervisor would wait for it whenever the agent is lost. */
    rehearsal.machine.exited = open("/dev/null", O_RDONLY);
    run(rehearsal.sandbox);
    player->leave(rehearsal.sandbox->failure_cause);
    sandbox_free(rehearsal.sandbox);
    event_base_free(rehearsal.base);
    check_and_remove_log(spec.id);
}

const Policy *rehearsal_policy_in_force(void)
{
    return rehearsal.sandbox->policy;
}

void rehearsal_send(int fd, View bytes)
{
    send(fd, bytes.data, bytes.length, MSG_DONTWAIT | MSG_NOSIGNAL);
}
