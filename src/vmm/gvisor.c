/*
 * runsc runs in a jail whose root becomes the guest's. So what the guest may see and change, its
 * image, its limits, pausing and saving are the jail's, and hold even if gVisor's kernel is broken.
 */
#include "vmm/gvisor.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "vmm/guest/lookout.h"
#include "vmm/gvisor/bundle.h"
#include "vmm/gvisor/courier.h"
#include "vmm/jailed.h"
#include "vmm/surveyor.h"

/* What runsc may use of the host's memory, beyond the guest's limit. */
#define MEMORY_FOR_RUNSC (192 * MIB)
#define MEMORY_FOR_EACH_TASK (512 * KIB)

/*
 * A guest's process takes a host's task for each thread of gVisor that has ever run it, and runsc
 * ends if it is refused one.
 */
enum { HOST_TASKS_FOR_EACH = 8, LEAST_HOST_TASKS = 8192 };

enum { FD_AGENT = 3, FD_NEWS, FD_RUNSC, FD_COURIER, FD_SURVEYOR };

/* Where gVisor's own instructions put it, and where Debian does. */
static const char *const RUNSC_PATHS[] = {"/usr/local/bin/runsc", "/usr/bin/runsc"};

typedef struct {
    JailedMachine jailed;
    int complaints; /* runsc's standard error */
    int news;       /* the lookout's come out of it, and the courier's go in */
    Strain heard;
} Gvisor;

static Gvisor *gvisor_of(Machine *machine)
{
    return CONTAINER_OF(machine, Gvisor, jailed.machine);
}

static int open_runsc(Error *error)
{
    for (size_t i = 0; i < COUNT(RUNSC_PATHS); i++) {
        int fd = open(RUNSC_PATHS[i], O_PATH | O_CLOEXEC);
        if (fd >= 0)
            return fd;
    }
    fail(error, "runsc is not in /usr/bin or /usr/local/bin: install the package runsc");
    return -1;
}

static bool probe(Error *error)
{
    AUTO_CLOSE int runsc = open_runsc(error);
    return runsc >= 0 && jail_probe(error);
}

/* runsc takes any network namespace with this setting for the host's, and will not take it over. */
static bool looks_like_a_guest_network(void *gateway, Error *error)
{
    return gateway_enter(gateway, error) &&
           (access("/proc/sys/net/core/rmem_default", F_OK) != 0 ||
            fail(error, "runsc refuses to run its own on this kernel"));
}

static bool has_own_network_stack(const MachineSpec *spec)
{
    Gateway gateway = *spec->gateway;
    Error why = {"runsc runs its own only for root"};
    if (gateway.user_namespace < 0 &&
        child_run(looks_like_a_guest_network, &gateway, sizeof gateway, &why))
        return true;
    fail_while(&why, "gVisor uses the host kernel's network stack, inside the sandbox's own "
                     "namespace, which isolates less");
    spec->warn(why.message);
    return false;
}

/* A container is passed only the standard streams, so the agent's line is its input. */
static void execute_runsc(char *const *arguments, Error *error)
{
    if (!surveyor_start(arguments[0], FD_SURVEYOR, error) ||
        !gvisor_bundle_enter(view_of(arguments[1]), error) ||
        !gvisor_courier_start(FD_COURIER, error))
        return;
    if (dup2(FD_AGENT, STDIN_FILENO) >= 0 && dup2(FD_NEWS, STDOUT_FILENO) >= 0 &&
        close_range(FD_AGENT, ~0U, CLOSE_RANGE_CLOEXEC) == 0)
        fexecve(FD_RUNSC, arguments + 2, (char *[]){NULL});
    fail_errno(error, "cannot run runsc");
}

static bool start_runsc(Gvisor *gvisor, const MachineSpec *spec, int complaints, int news,
                        Error *error)
{
    AUTO_CLOSE int runsc = open_runsc(error);
    if (runsc < 0)
        return false;
    AUTO_BUFFER Buffer bundle = {0};
    gvisor_bundle_describe(spec, &bundle);
    const char *arguments[] = {
        spec->surveyor >= 0 ? spec->workspace.target : "",
        buffer_string(&bundle),
        "runsc",
        "--root=/state",
        "--ignore-cgroups",
        "--overlay2=none",
        "--pod-init-config",
        GVISOR_MONITORING,
        has_own_network_stack(spec) ? "--network=sandbox" : "--network=host",
        "run",
        "--bundle=/",
        "guest",
        NULL,
    };
    JailSpec jail = {
        .machine = spec,
        .nests = true,
        .fds = (int[]){spec->agent, news, runsc, gvisor->news, spec->surveyor},
        .fd_count = spec->surveyor >= 0 ? 5 : 4,
        .output = complaints,
        .memory = spec->memory + MEMORY_FOR_RUNSC + spec->processes * MEMORY_FOR_EACH_TASK,
        .processes = MAX(spec->processes * HOST_TASKS_FOR_EACH, LEAST_HOST_TASKS),
        .execute = execute_runsc,
        .arguments = (char *const *)arguments,
    };
    return jailed_start(&gvisor->jailed, jail, error);
}

static void stop(Machine *machine)
{
    Gvisor *gvisor = gvisor_of(machine);
    jail_stop(gvisor->jailed.jail);
    fd_close(&gvisor->complaints);
    fd_close(&gvisor->news);
    free(gvisor);
}

/* Neither end blocks, so the guest can make the host hold no more than its buffer. */
static bool make_line(int *ours, int *theirs, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) != 0)
        return fail_errno(error, "cannot make a line to runsc");
    *ours = ends[0];
    *theirs = ends[1];
    return true;
}

static Machine *start(const MachineSpec *spec, Error *error)
{
    Gvisor *gvisor = NEW(Gvisor);
    gvisor->complaints = gvisor->news = -1;
    AUTO_CLOSE int complaints = -1, news = -1;
    if (machine_spec_check(spec, error) && make_line(&gvisor->complaints, &complaints, error) &&
        make_line(&gvisor->news, &news, error) &&
        start_runsc(gvisor, spec, complaints, news, error))
        return &gvisor->jailed.machine;
    stop(&gvisor->jailed.machine);
    return NULL;
}

static Strain strain(Machine *machine)
{
    Gvisor *gvisor = gvisor_of(machine);
    char news[64 * KIB];
    for (ssize_t left = read(gvisor->news, news, sizeof news); left > 0; left--) {
        gvisor->heard.memory_kills += news[left - 1] == LOOKOUT_MEMORY_KILL;
        gvisor->heard.refused_forks += news[left - 1] == LOOKOUT_NO_MORE_PROCESSES;
    }
    gvisor->heard.disk_is_full = jailed_strain(machine).disk_is_full;
    return gvisor->heard;
}

static void explain_exit(Machine *machine, Error *error)
{
    Gvisor *gvisor = gvisor_of(machine);
    Strain outer = jailed_strain(machine);
    if (outer.memory_kills || outer.refused_forks) {
        fail(error, "gVisor was ended, with all that ran in it, at the %s limit",
             outer.memory_kills ? "memory" : "process");
        return;
    }
    Error how;
    jail_explain_exit(gvisor->jailed.jail, &how);
    char said[sizeof error->message / 2];
    ssize_t length = read(gvisor->complaints, said, sizeof said);
    AUTO_BUFFER Buffer quoted = {0};
    text_add_printable(&quoted, view_trim((View){said, (size_t)MAX(length, 0)}));
    fail(error, "runsc %s%s%s", how.message, length > 0 ? ": " : "", buffer_string(&quoted));
}

const Isolation GVISOR_ISOLATION = {
    .name = "gvisor",
    .strength = 20,
    .probe = probe,
    .make_link = jail_make_link,
    .start = start,
    .strain = strain,
    .pause = jailed_pause,
    .resume = jailed_resume,
    .pause_can_miss = true,
    .can_save = jailed_can_save,
    .save = jailed_save,
    .needs_surveyor = true,
    .explain_exit = explain_exit,
    .stop = stop,
};
