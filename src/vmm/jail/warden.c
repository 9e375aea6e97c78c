#include "vmm/jail/warden.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "tap/netlink.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"
#include "vmm/jail/archive.h"
#include "vmm/jail/hold.h"
#include "vmm/jail/init.h"
#include "vmm/jail/order.h"
#include "vmm/jail/skeleton.h"
#include "vmm/jail/warden_confine.h"
#include "vmm/workspace/mount_watch.h"

enum { FILE_WAIT = 50 }; /* milliseconds between looks for a protected file that has gone */

typedef struct {
    JailBuild build;
    Protections protections;
    JailNamespaces namespaces;
    MountWatch mounts;
    int caller;
    pid_t init, tracer;
} Warden;

/* The caller prints warnings, since this process has given up the terminal. */
static JailReport *shared;

static void note_warning(const char *message)
{
    if (shared->warning_count < JAIL_MOST_WARNINGS)
        fail(&shared->warnings[shared->warning_count++], "%s", message);
}

static void let_go_of_descriptors(const JailSpec *spec)
{
    for (size_t i = 0; i < spec->fd_count; i++)
        close(spec->fds[i]);
    if (spec->output > STDERR_FILENO)
        close(spec->output);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
}

static void limit_memory(const JailSpec *spec)
{
    AUTO_FREE char *name = string_format("%s-%s", spec->machine->id, spec->name);
    Error why;
    if (cgroup_create(&shared->cgroup, name, spec->memory, spec->processes, &why))
        return;
    shared->watch.limit = spec->memory;
    shared->watch.most_threads = spec->processes;
    fail_while(&why, "the memory limit is kept by sampling, so it can be passed");
    if (spec->network == JAIL_NETWORK_GUEST) /* a VMM keeps its guest's limit by itself */
        note_warning(why.message);
}

static void limit_cpus(const JailSpec *spec)
{
    Error why;
    if (!spec->cpus || cgroup_limit_cpus(&shared->cgroup, spec->cpus, &why))
        return;
    fail_while(&why, "the cpus limit is not enforced");
    note_warning(why.message);
}

static bool connect_network(JailNetwork network, int namespace, Error *error)
{
    if (network == JAIL_NETWORK_GATEWAY)
        return true;
    if (network == JAIL_NETWORK_GUEST)
        return gateway_set_up_guest(namespace, error);
    if (setns(namespace, CLONE_NEWNET) != 0)
        return fail_errno(error, "cannot enter the guest's network");
    return netlink_bring_up("lo", NULL, 0, error);
}

static bool get_namespaces(Warden *warden, Error *error)
{
    const JailSpec *spec = warden->build.spec;
    const Gateway *gateway = spec->machine->gateway;
    if (spec->network != JAIL_NETWORK_GUEST)
        return jail_ids_create(warden->build.privileged, spec->network == JAIL_NETWORK_NONE,
                               &warden->namespaces, error);
    warden->namespaces =
        (JailNamespaces){gateway->guest_user_namespace, gateway->guest_network_namespace};
    return warden->namespaces.network >= 0 || fail(error, "its gateway has no link");
}

static bool prepare(Warden *warden, Error *error)
{
    JailBuild *build = &warden->build;
    const JailSpec *spec = build->spec;
    if (!protections_plan(&warden->protections, spec->machine, spec->shares, error))
        return false;
    if (spec->image) /* which may lie in the workspace */
        protections_add(&warden->protections, spec->image, PROTECT_CONTENTS);
    build->archive = spec->snapshot ? jail_archive_open(spec->snapshot, error) : -1;
    if (spec->snapshot && build->archive < 0)
        return false;
    if (spec->writable_layer && !spec->image && !build->privileged) {
        static char *skeleton; /* its descriptor stays open for as long as we live */
        if (jail_skeleton_open(spec->machine->state, &skeleton, error) < 0)
            return false;
        build->skeleton = skeleton;
    }
    limit_memory(spec);
    limit_cpus(spec);
    build->has_cgroup = shared->cgroup.version != 0;
    if (!gateway_enter(spec->machine->gateway, error) || !get_namespaces(warden, error))
        return false;
    build->user_namespace = warden->namespaces.user;
    return true;
}

/* The caller may die while a large workspace is being copied. */
static bool hear_from(int init, int caller)
{
    struct pollfd both[] = {{init, POLLIN, 0}, {caller, POLLIN, 0}};
    char byte;
    return poll(both, COUNT(both), -1) > 0 && both[0].revents && read(init, &byte, 1) == 1;
}

/* Before the program runs, since it may change its root. */
static bool open_views(Warden *warden, Error *error)
{
    AUTO_FREE char *root = string_format("/proc/%d/root", warden->init);
    shared->watch.root = open(root, O_PATH | O_CLOEXEC);
    if (shared->watch.root < 0)
        return fail_errno(error, "cannot open %s", root);
    return mount_watch_open(&warden->mounts, warden->init, shared->watch.root, error);
}

static bool give_up_the_rest(const Warden *warden, Error *error)
{
    const Protections *plan = &warden->protections;
    bool guards_files = plan->stand_in_count > 0 || mount_watch_is_needed(plan);
    return jail_warden_confine((WardenDuties){warden->init, &shared->cgroup, guards_files}, error);
}

/* The program may have helpers that are forked in the jail, and never execute anything. */
static bool keep_report_from_children(Error *error)
{
    return madvise(shared, sizeof *shared, MADV_DONTFORK) == 0 ||
           fail_errno(error, "cannot keep the warden's memory out of the sandbox");
}

static bool start(Warden *warden, Error *error)
{
    AUTO_CLOSE int init = -1, theirs = -1;
    if (!socket_pair(&init, &theirs, error))
        return false;
    warden->init = cgroup_fork(&shared->cgroup, CLONE_NEWPID | CLONE_NEWNS);
    if (warden->init == 0) {
        close(init);
        if (keep_report_from_children(error) && cgroup_join(&shared->cgroup, error))
            jail_init(&warden->build, &warden->namespaces, theirs, error);
        _exit(125);
    }
    if (warden->init < 0)
        return fail_errno(error, "cannot make PID and mount namespaces");
    fd_close(&theirs);
    fd_close(&warden->build.archive);
    let_go_of_descriptors(warden->build.spec);

    /* It builds its root meanwhile. */
    if (!connect_network(warden->build.spec->network, warden->namespaces.network, error) ||
        !hear_from(init, warden->caller))
        return false;
    return open_views(warden, error) && write(init, "", 1) == 1 &&
           give_up_the_rest(warden, error) && !hear_from(init, warden->caller) &&
           !error->message[0];
}

static bool obey(Warden *warden, JailRequest request, Error *error)
{
    if (request == JAIL_LOOK)
        return memory_watch_look(&shared->watch) > 0;
    if (cgroup_has_freezer(&shared->cgroup))
        return (request == JAIL_PAUSE ? cgroup_freeze : cgroup_thaw)(&shared->cgroup, error);
    if (request == JAIL_RESUME)
        jail_release(&warden->tracer);
    else if (warden->tracer <= 0)
        warden->tracer = jail_hold(warden->init, error);
    return warden->tracer >= 0;
}

/* False when the caller has gone. */
static bool answer_caller(Warden *warden)
{
    uint8_t request;
    if (read(warden->caller, &request, 1) != 1)
        return false;
    uint8_t done = obey(warden, request, &shared->refusal);
    return write(warden->caller, &done, 1) == 1;
}

static void keep_watch(Warden *warden, Error *error)
{
    enum { ENDED, CALLER, MOUNTS };
    AUTO_CLOSE int ended = pidfd_open(warden->init, 0);
    struct pollfd events[] = {[ENDED] = {ended, POLLIN, 0},
                              [CALLER] = {warden->caller, POLLIN, 0},
                              [MOUNTS] = {warden->mounts.table, POLLPRI, 0}};
    /* The first look is for what the host replaced while the jail was being built. */
    for (bool changed = true;
         !events[ENDED].revents && (!events[CALLER].revents || answer_caller(warden));
         changed = events[MOUNTS].revents || warden->mounts.awaits_file) {
        if (changed && !mount_watch_repair(&warden->mounts, &warden->protections, error)) {
            fail_while(error, "was ended, because the host replaced a protected file");
            return;
        }
        int wait = shared->watch.limit ? memory_watch_look(&shared->watch) : INT_MAX;
        poll(events, COUNT(events), warden->mounts.awaits_file ? MIN(wait, FILE_WAIT) : wait);
    }
}

static void end(Warden *warden)
{
    int status = 0;
    /* When the first process of a PID namespace has been reaped, all of the others are gone. */
    if (warden->init > 0 && kill(warden->init, SIGKILL) == 0) {
        waitpid(warden->init, &status, 0);
        jail_release(&warden->tracer);
    }
    shared->cgroup_kills = cgroup_memory_kills(&shared->cgroup);
    shared->cgroup_refusals = cgroup_refused_forks(&shared->cgroup);
    bool starved = shared->cgroup_kills > 0 || shared->watch.kills > 0;
    if (!shared->failure.message[0]) {
        if (WIFEXITED(status))
            fail(&shared->failure, "exited with status %d", WEXITSTATUS(status));
        else
            fail(&shared->failure, "was killed by signal %d%s", WTERMSIG(status),
                 starved ? ", at the memory limit" : "");
    }
    cgroup_remove(&shared->cgroup);
    protections_free(&warden->protections);
}

void jail_warden_main(void)
{
    View bytes = attendant_enter(WARDEN_NAME);
    JailOrder order;
    jail_order_read(&order, bytes);
    order.machine.warn = note_warning;
    shared = attendant_report_map(order.report, sizeof *shared);
    /* Whoever ran weir may have left it descriptors that are not closed on exec. */
    size_t count;
    AUTO_FREE int *kept = jail_order_fds(&order.spec, order.caller, -1, &count);
    close_all_but(kept, count);

    Warden warden = {.caller = order.caller};
    warden.build = (JailBuild){.spec = &order.spec,
                               .protections = &warden.protections,
                               .caller = order.caller,
                               .privileged = order.gateway.user_namespace < 0};
    if (prepare(&warden, &shared->failure) && start(&warden, &shared->failure) &&
        write(order.caller, "", 1) == 1)
        keep_watch(&warden, &shared->failure);
    end(&warden);
    close(order.caller);
}

pid_t jail_warden_start(const JailSpec *spec, int caller, int report, Error *error)
{
    AUTO_BUFFER Buffer order = {0};
    jail_order_write(&order, spec, caller, report);
    size_t count;
    AUTO_FREE int *fds = jail_order_fds(spec, caller, report, &count);
    return attendant_start(&(AttendantSpec){WARDEN_NAME, buffer_view(&order), fds, count}, error);
}
