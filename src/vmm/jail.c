#include "vmm/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"
#include "vmm/jail/archive.h"
#include "vmm/jail/ids.h"
#include "vmm/jail/warden.h"

struct Jail {
    pid_t warden;
    int socket;
    JailReport *report;
    int stage;          /* see jail/build.h */
    int user_namespace; /* the gateway's, where an ordinary user can read all of the jail's files */
    Strain strain;
};

/* The settings with which distributions turn user namespaces off. */
static const struct {
    const char *name, *path;
    bool binds_root;
} SWITCHES[] = {
    {"user.max_user_namespaces", "/proc/sys/user/max_user_namespaces", true},
    {"kernel.unprivileged_userns_clone", "/proc/sys/kernel/unprivileged_userns_clone", false},
};

bool jail_probe(Error *error)
{
    if (access("/proc/self/ns/user", F_OK) != 0)
        return fail(error, "this kernel has no user namespaces, or /proc is not mounted");
    for (size_t i = 0; i < COUNT(SWITCHES); i++) {
        AUTO_BUFFER Buffer value = {0};
        if ((SWITCHES[i].binds_root || geteuid() != 0) &&
            file_read(SWITCHES[i].path, KIB, &value, error) &&
            strcmp(buffer_string(&value), "0\n") == 0)
            return fail(error, "user namespaces are turned off: raise the sysctl %s",
                        SWITCHES[i].name);
    }
    return true;
}

bool jail_make_link(Gateway *gateway, Error *error)
{
    JailNamespaces made;
    bool has_ids = jail_ids_create(gateway->user_namespace < 0, true, &made, error);
    gateway->guest_user_namespace = made.user;
    gateway->guest_network_namespace = made.network;
    return has_ids && gateway_add_veth(made.network, error);
}

static bool start_warden(Jail *jail, const JailSpec *spec, Error *error)
{
    AUTO_CLOSE int report = -1, theirs = -1;
    jail->report = attendant_report_make(&report, sizeof(JailReport), error);
    if (!jail->report || !socket_pair(&jail->socket, &theirs, error))
        return false;
    jail->warden = jail_warden_start(spec, theirs, report, error);
    return jail->warden > 0;
}

static bool await_program(Jail *jail, const JailSpec *spec, Error *error)
{
    char byte;
    if (spec->network == JAIL_NETWORK_GUEST && spec->machine->meanwhile)
        spec->machine->meanwhile(spec->machine->context);
    jail->stage = fd_receive(jail->socket);
    if (jail->stage < 0 || TEMP_FAILURE_RETRY(read(jail->socket, &byte, 1)) != 1) {
        jail_explain_exit(jail, error);
        return fail_while(error, "cannot set up the sandbox");
    }
    for (size_t i = 0; i < jail->report->warning_count; i++)
        spec->machine->warn(jail->report->warnings[i].message);
    return true;
}

Jail *jail_start(const JailSpec *spec, Error *error)
{
    Jail *jail = NEW(Jail);
    jail->socket = jail->stage = -1;
    jail->user_namespace = fcntl(spec->machine->gateway->user_namespace, F_DUPFD_CLOEXEC, 0);
    if (start_warden(jail, spec, error) && await_program(jail, spec, error))
        return jail;
    jail_stop(jail);
    return NULL;
}

int jail_exited(const Jail *jail)
{
    return jail->socket;
}

void jail_explain_exit(const Jail *jail, Error *error)
{
    const char *how = jail->report->failure.message;
    fail(error, "%s", how[0] ? how : "ended, because its warden was killed");
}

static bool ask_warden(Jail *jail, JailRequest request, Error *error)
{
    uint8_t byte = request;
    if (send(jail->socket, &byte, 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(jail->socket, &byte, 1)) != 1)
        return fail(error, "it has ended");
    return byte == 1 || fail(error, "%s", jail->report->refusal.message);
}

Strain jail_strain(Jail *jail)
{
    const JailReport *report = jail->report;
    Error ignored;
    if (report->watch.limit)
        ask_warden(jail, JAIL_LOOK, &ignored);
    uint64_t forks = (cgroup_refused_forks(&report->cgroup) ?: report->cgroup_refusals) +
                     report->watch.times_crowded;
    uint64_t kills =
        (cgroup_memory_kills(&report->cgroup) ?: report->cgroup_kills) + report->watch.kills;
    jail->strain.refused_forks = MAX(jail->strain.refused_forks, forks);
    jail->strain.memory_kills = MAX(jail->strain.memory_kills, kills);
    struct statfs space;
    jail->strain.disk_is_full =
        fstatfs(jail->stage, &space) == 0 && (space.f_bavail == 0 || space.f_ffree == 0);
    return jail->strain;
}

bool jail_pause(Jail *jail, Error *error)
{
    return ask_warden(jail, JAIL_PAUSE, error) || fail_while(error, "cannot pause the sandbox");
}

bool jail_resume(Jail *jail, Error *error)
{
    return ask_warden(jail, JAIL_RESUME, error) || fail_while(error, "cannot resume the sandbox");
}

typedef struct {
    const Jail *jail;
    const char *folder;
} Saving;

static bool save_in_child(void *state, Error *error)
{
    const Saving *saving = state;
    int namespace = saving->jail->user_namespace;
    if (namespace >= 0 && setns(namespace, CLONE_NEWUSER) != 0)
        return fail_errno(error, "cannot enter the sandbox's user namespace");
    return jail_archive_write(saving->jail->stage, saving->folder, error);
}

bool jail_save(Jail *jail, const char *folder, Error *error)
{
    Saving saving = {jail, folder};
    return child_run(save_in_child, &saving, sizeof saving, error);
}

void jail_stop(Jail *jail)
{
    if (!jail)
        return;
    fd_close(&jail->stage);
    fd_close(&jail->user_namespace);
    shutdown(jail->socket, SHUT_RDWR);
    if (jail->warden > 0)
        TEMP_FAILURE_RETRY(waitpid(jail->warden, NULL, 0));
    fd_close(&jail->socket);
    if (jail->report)
        munmap(jail->report, sizeof *jail->report);
    free(jail);
}
