/* `weir doctor`: starts an empty guest under each isolation, and says what this host lacks. */
#include <errno.h>
#include <linux/landlock.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/agent_protocol.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/random.h"
#include "cli/subcommands.h"
#include "vmm/gvisor.h"
#include "vmm/microvm.h"
#include "vmm/microvm/vmm.h"
#include "vmm/namespace.h"

enum { PATIENCE_SECONDS = 90 }; /* longer than a microVM's own, whose explanation is better */

static void report(const char *verdict, const char *subject, const char *detail)
{
    printf("%-8s %-14s %s\n", verdict, subject, detail);
}

/* An isolation's warnings come with no context to keep them in. */
static Buffer warnings;

static void collect_warning(const char *message)
{
    buffer_format(&warnings, "%s\n", message);
}

static void report_warnings(const char *subject)
{
    View rest = buffer_view(&warnings);
    for (View line; view_next(&rest, '\n', &line) && line.length > 0;) {
        AUTO_FREE char *warning = string_copy(line);
        report("warning", subject, warning);
    }
    buffer_free(&warnings);
}

static bool greet_agent(const Isolation *isolation, Machine *machine, int line, Error *error)
{
    AUTO_BUFFER Buffer order = {0};
    wire_end(&order, wire_begin(&order, ORDER_READY));
    send(line, buffer_data(&order), buffer_length(&order), MSG_NOSIGNAL);

    struct pollfd watched[] = {{line, POLLIN, 0}, {machine->exited, POLLIN, 0}};
    if (TEMP_FAILURE_RETRY(poll(watched, COUNT(watched), PATIENCE_SECONDS * 1000)) <= 0)
        return fail(error, "the guest did not answer in %d seconds", PATIENCE_SECONDS);
    if (watched[1].revents) {
        isolation->explain_exit(machine, error);
        return false;
    }
    uint8_t answer;
    return (recv(line, &answer, 1, 0) == 1 && answer == REPORT_READY) ||
           fail(error, "the guest agent could not set itself up");
}

static bool start_guest(const Isolation *isolation, const Gateway *gateway, const char *state,
                        Error *error)
{
    AUTO_CLOSE int ours = -1, theirs = -1;
    if (!socket_pair(&ours, &theirs, error))
        return false;
    AUTO_FREE char *id = random_name("doctor-", 6);
    const char *const nothing[] = {NULL};
    MachineSpec spec = {.id = id,
                        .state = state,
                        .gateway = gateway,
                        .agent = theirs,
                        .surveyor = -1,
                        .workspace = {.target = "/workspace", .mode = SHARE_COPY},
                        .hidden_globs = nothing,
                        .hidden_files = nothing,
                        .read_only_files = nothing,
                        .memory = 64 * MIB,
                        .processes = 16,
                        .warn = collect_warning};
    Machine *machine = isolation->start(&spec, error);
    if (!machine)
        return false;
    bool answered = greet_agent(isolation, machine, ours, error);
    isolation->stop(machine);
    return answered;
}

static bool try_isolation(const Isolation *isolation, const char *state, Error *error)
{
    Gateway gateway;
    if (!isolation->probe(error) || !gateway_create(&gateway, isolation->make_link, error))
        return false;
    bool works =
        gateway_add_rules(&gateway, error) && start_guest(isolation, &gateway, state, error);
    gateway_close(&gateway);
    return works;
}

static bool examine(const Isolation *isolation, const char *state)
{
    Error error;
    bool works = try_isolation(isolation, state, &error);
    const char *success = buffer_length(&warnings) == 0
                              ? "works, and enforces the limits on memory and processes"
                              : "works";
    report(works ? "ok" : "missing", isolation->name, works ? success : error.message);
    report_warnings(isolation->name);
    fflush(stdout);
    return works;
}

static void examine_acceleration(void)
{
    Error why_not;
    if (microvm_is_accelerated(&why_not)) {
        report("ok", "acceleration", "microVMs run on KVM");
        return;
    }
    fail_while(&why_not, "microVMs are emulated, which is slow");
    report("warning", "acceleration", why_not.message);
}

/* It boots only an image, so there is no empty guest to try it with. */
static void examine_firecracker(void)
{
    Error error;
    AUTO_FREE char *program = FIRECRACKER_VMM.find(&error);
    bool is_installed =
        program && (access(program, X_OK) == 0 || fail_errno(&error, "cannot run %s", program));
    if (!is_installed)
        report("missing", "firecracker", error.message);
    else if (!microvm_is_accelerated(&error))
        report("missing", "firecracker", "it is installed, but cannot run without acceleration");
    else
        report("ok", "firecracker", "is installed, and was not tried");
}

static void examine_landlock(void)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const char *remedy = errno == EOPNOTSUPP ? "add landlock to the kernel's lsm= argument"
                                             : "it needs Linux 5.13 or later, built with it";
    AUTO_FREE char *detail = version > 0 ? string_format("version %ld", version)
                                         : string_format("the sidecar goes without: %s", remedy);
    report(version > 0 ? "ok" : "warning", "landlock", detail);
}

static void ignore_warning(const char *message UNUSED)
{
}

static int run(const Arguments *arguments)
{
    bool has_namespace = examine(&NAMESPACE_ISOLATION, argument_state(arguments));
    bool has_gvisor = examine(&GVISOR_ISOLATION, argument_state(arguments));
    bool has_microvm = examine(&MICROVM_ISOLATION, argument_state(arguments));
    examine_acceleration();
    examine_firecracker();
    examine_landlock();

    Error ignored;
    const Isolation *automatic = isolation_choose("auto", NULL, ignore_warning, &ignored);
    if (automatic) {
        bool works = automatic == &MICROVM_ISOLATION ? has_microvm : has_namespace;
        printf("\nWithout --isolation, weir takes %s%s.\n", automatic->name,
               works ? "" : ", which does not work here");
    }
    return has_namespace || has_gvisor || has_microvm ? EXIT_YES : EXIT_NO;
}

const Subcommand DOCTOR_SUBCOMMAND = {
    .name = "doctor",
    .summary = "Says which isolations work on this host, and how to get the others.",
    .options = (const Option[]){{0}},
    .example = "weir doctor",
    .run = run,
};
