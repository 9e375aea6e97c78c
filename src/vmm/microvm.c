/*
 * A microVM's life. It is up to three jails, and a monitor:
 *
 *   programs  virtiofsd, with the host's programs read-only; absent if an image is the root
 *   shares    virtiofsd, with the workspace and the mounts; absent if there are none
 *   vmm       reaches those two, the disks, the TAP and the agent's line, and no share
 *
 * The guest's kernel is not trusted, so what it may see and change is decided by the jails.
 */
#include "vmm/microvm.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/microvm/export.h"
#include "vmm/microvm/monitor.h"
#include "vmm/microvm/snapshot.h"
#include "vmm/microvm/wiring.h"

enum { BOOT_SECONDS = 60, SHUTDOWN_MILLISECONDS = 5000, EXIT_MILLISECONDS = 2000 };

#define CONSOLE_PREFACE "; its console ends with:"

typedef enum { PART_VMM, PART_PROGRAMS, PART_SHARES, PART_COUNT } Part;

typedef struct {
    Machine machine; /* `exited` is an epoll over the jails and the deadline */
    Jail *jails[PART_COUNT];
    int monitor, deadline;
    /* Held so that a crash is first seen as the machine's exit, which can be explained. */
    int agent;
    bool writes_to_host, was_restored;
    Hardware hardware;
    Control control;
    SnapshotFiles files;
    enum { RUNNING, PAUSED, SAVED /* and still paused: `files` are up to date */ } state;
} Microvm;

static Microvm *microvm_of(Machine *machine)
{
    return CONTAINER_OF(machine, Microvm, machine);
}

static bool probe(Error *error)
{
    return microvm_host_check(error) && jail_probe(error);
}

bool microvm_can_boot(Error *error)
{
    AUTO_FREE char *vmm = probe(error) ? QEMU_VMM.find(error) : NULL;
    AUTO_FREE char *kernel = vmm && export_check(error) ? microvm_find_kernel(error) : NULL;
    return kernel != NULL;
}

static bool becomes_readable(int fd, int milliseconds)
{
    return TEMP_FAILURE_RETRY(poll(&(struct pollfd){fd, POLLIN, 0}, 1, milliseconds)) > 0;
}

static bool exit_upon(Microvm *microvm, int fd, Error *error)
{
    struct epoll_event readable = {.events = EPOLLIN};
    return epoll_ctl(microvm->machine.exited, EPOLL_CTL_ADD, fd, &readable) == 0 ||
           fail_errno(error, "cannot watch the microVM");
}

static bool start_monitor(Microvm *microvm, const VmmWiring *wiring, Error *error)
{
    microvm->machine.exited = epoll_create1(EPOLL_CLOEXEC);
    microvm->deadline = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    MonitorSpec spec = {.console = wiring->console,
                        .deadline = microvm->deadline,
                        .memory = wiring->vmm[VMM_MEMORY]};
    if (!exit_upon(microvm, microvm->deadline, error))
        return false;
    microvm->monitor = monitor_start(&spec, error);
    return microvm->monitor >= 0;
}

static bool adopt(Microvm *microvm, Part part, Jail *jail, Error *error)
{
    microvm->jails[part] = jail;
    return jail && exit_upon(microvm, jail_exited(jail), error);
}

static bool start_jails(Microvm *microvm, const MachineSpec *spec, const VmmWiring *wiring,
                        Error *error)
{
    const Hardware *hardware = &microvm->hardware;
    int console = wiring->vmm[VMM_CONSOLE];
    if (hardware->shares &&
        !adopt(microvm, PART_SHARES, export_shares(spec, wiring->shares_listener, console, error),
               error))
        return false;
    if (!hardware->root_disk &&
        !adopt(microvm, PART_PROGRAMS,
               export_programs(spec, wiring->programs_listener, console, error), error))
        return false;
    /* From here on, since packing or jailing a large folder takes time of its own. */
    if (!spec->snapshot)
        timerfd_settime(microvm->deadline, 0, &(struct itimerspec){.it_value.tv_sec = BOOT_SECONDS},
                        NULL);
    return adopt(microvm, PART_VMM, hardware->vmm->start(spec, hardware, wiring->vmm, error),
                 error);
}

/* Writes go straight to the host, except those to mapped files, which the guest must hand over. */
static void shut_down(Microvm *microvm)
{
    if (!microvm->writes_to_host || !monitor_ask(microvm->monitor).booted)
        return;
    Error ignored;
    if (microvm->state != RUNNING && !microvm->hardware.vmm->resume(&microvm->control, &ignored))
        return;
    if (shutdown(microvm->agent, SHUT_RDWR) == 0)
        becomes_readable(microvm->machine.exited, SHUTDOWN_MILLISECONDS);
}

static void stop(Machine *machine)
{
    Microvm *microvm = microvm_of(machine);
    shut_down(microvm);
    for (Part part = 0; part < PART_COUNT; part++)
        jail_stop(microvm->jails[part]);
    control_close(&microvm->control);
    fd_close(&microvm->files.devices);
    fd_close(&microvm->files.memory);
    fd_close(&microvm->files.root);
    fd_close(&microvm->files.workspace);
    fd_close(&microvm->agent);
    fd_close(&microvm->deadline);
    fd_close(&microvm->monitor);
    fd_close(&machine->exited);
    free(microvm);
}

static void quote_console(const ConsoleLog *log, Error *error)
{
    AUTO_BUFFER Buffer lines = {0};
    size_t used = strlen(error->message) + sizeof CONSOLE_PREFACE;
    size_t room = sizeof error->message - MIN(used, sizeof error->message);
    console_log_quote(log, MIN(room, sizeof error->message * 3 / 4), &lines);
    if (buffer_length(&lines) > 0) {
        Error cause = *error;
        fail(error, "%s" CONSOLE_PREFACE "%s", cause.message, buffer_string(&lines));
    }
}

/* A VMM that fails to start says why on the console, as it exits. */
static bool blame_vmm(const Microvm *microvm, const char *what, Error *error)
{
    becomes_readable(microvm->machine.exited, EXIT_MILLISECONDS);
    ConsoleLog log = monitor_ask(microvm->monitor);
    fail_while(error, "%s %s", microvm->hardware.vmm->title, what);
    quote_console(&log, error);
    return false;
}

static bool boot(Microvm *microvm, Error *error)
{
    return microvm->hardware.vmm->boot(&microvm->control, &microvm->hardware, error) ||
           blame_vmm(microvm, "did not boot the microVM", error);
}

/* The memory is copied while the VMM starts up. */
static bool restore(Microvm *microvm, const char *folder, int memory, Error *error)
{
    const Vmm *vmm = microvm->hardware.vmm;
    if (!snapshot_read_state(folder, &microvm->hardware, memory, microvm->files.devices, error))
        return fail_while(error, "the snapshot is damaged");
    return (vmm->load(&microvm->control, error) && vmm->resume(&microvm->control, error)) ||
           blame_vmm(microvm,
                     "cannot load the snapshot, which is damaged or was made with another version "
                     "or processor",
                     error);
}

/* Takes what is needed later, and closes the VMM's ends, so that its exit ends a wait for it. */
static void keep_wiring(Microvm *microvm, VmmWiring *wiring)
{
    int *fds = wiring->vmm;
    microvm->agent = fd_take(&fds[VMM_AGENT]);
    microvm->control =
        (Control){.socket = fd_take(&wiring->control), .porter = fd_take(&wiring->porter)};
    microvm->files =
        (SnapshotFiles){.devices = fd_take(&fds[VMM_DEVICES]),
                        .memory = fd_take(&fds[fds[VMM_DUMP] >= 0 ? VMM_DUMP : VMM_MEMORY]),
                        .root = fd_take(&wiring->root_disk),
                        .workspace = fd_take(&fds[VMM_WORKSPACE_DISK])};
    wiring_close(wiring);
}

static bool bring_to_life(Microvm *microvm, const MachineSpec *spec, Error *error)
{
    VmmWiring wiring;
    bool started = wiring_make(&wiring, spec, &microvm->hardware, error) &&
                   start_monitor(microvm, &wiring, error) &&
                   start_jails(microvm, spec, &wiring, error);
    AUTO_CLOSE int memory = fcntl(wiring.vmm[VMM_MEMORY], F_DUPFD_CLOEXEC, 0);
    keep_wiring(microvm, &wiring);
    return started && (spec->snapshot ? restore(microvm, spec->snapshot, memory, error)
                                      : boot(microvm, error));
}

static bool find_hardware(Hardware *hardware, const MachineSpec *spec, Error *error)
{
    if (!spec->snapshot)
        return hardware_choose(hardware, spec, error);
    if (!snapshot_read_hardware(spec->snapshot, hardware, error))
        return false;
    return (hardware->memory == vmm_memory_size(spec->memory) && spec->mount_count == 0) ||
           fail(error,
                "a microVM goes on from a snapshot only with the same memory limit, and no mounts");
}

static Machine *start(const MachineSpec *spec, Error *error)
{
    Hardware hardware;
    if (!machine_spec_check(spec, error) || !find_hardware(&hardware, spec, error))
        return NULL;
    Microvm *microvm = NEW(Microvm);
    *microvm = (Microvm){.machine.exited = -1,
                         .monitor = -1,
                         .deadline = -1,
                         .hardware = hardware,
                         .was_restored = spec->snapshot != NULL};
    if (!bring_to_life(microvm, spec, error)) {
        stop(&microvm->machine);
        return NULL;
    }
    for (size_t i = 0; i <= spec->mount_count; i++)
        microvm->writes_to_host |= share_writes_to_host(machine_spec_share(spec, i));
    machine_spec_warn_of_disk(spec);
    return &microvm->machine;
}

/* The guest's own kernel keeps its limits, and tells the console only of this one. */
static Strain strain(Machine *machine)
{
    return (Strain){.memory_kills = monitor_ask(microvm_of(machine)->monitor).memory_kills};
}

static bool pause_guest(Machine *machine, Error *error)
{
    Microvm *microvm = microvm_of(machine);
    if (microvm->state != RUNNING)
        return true;
    if (!microvm->hardware.vmm->pause(&microvm->control, error))
        return fail_while(error, "cannot pause the microVM");
    microvm->state = PAUSED;
    return true;
}

static bool resume_guest(Machine *machine, Error *error)
{
    Microvm *microvm = microvm_of(machine);
    if (microvm->state != RUNNING && !microvm->hardware.vmm->resume(&microvm->control, error))
        return fail_while(error, "cannot resume the microVM");
    microvm->state = RUNNING;
    /* A dump is as large as all of the guest's memory, used or not. */
    if (!microvm->hardware.vmm->wired_directly)
        fallocate(microvm->files.memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  (off_t)microvm->hardware.memory);
    return true;
}

static bool can_save(Machine *machine, Error *error)
{
    const Hardware *hardware = &microvm_of(machine)->hardware;
    if (!hardware->root_disk)
        return fail(
            error,
            "a microVM that runs the host's programs cannot be saved: create it with --image");
    return !hardware->shares ||
           fail(error, "a microVM that shares the host's folders cannot be saved: create it with "
                       "--image, a workspace that is empty or DIR:copy, and no --mount");
}

static bool save(Machine *machine, const char *folder, Error *error)
{
    Microvm *microvm = microvm_of(machine);
    int devices = microvm->files.devices;
    if (!can_save(machine, error) || !pause_guest(machine, error))
        return false;
    if (microvm->state != SAVED) {
        if (ftruncate(devices, 0) != 0 || lseek(devices, 0, SEEK_SET) != 0)
            return fail_errno(error, "cannot save the microVM");
        if (!microvm->hardware.vmm->save(&microvm->control, devices, error))
            return fail_while(error, "cannot save the microVM");
        microvm->state = SAVED;
    }
    return snapshot_folder_write(folder, &microvm->hardware, &microvm->files, error);
}

/* The file servers follow the VMM out, and may be seen to go first. */
static void name_cause(const Microvm *microvm, Error *cause)
{
    for (Part part = 0; part < PART_COUNT; part++) {
        const Jail *jail = microvm->jails[part];
        if (jail && becomes_readable(jail_exited(jail), part == PART_VMM ? EXIT_MILLISECONDS : 0)) {
            Error how;
            jail_explain_exit(jail, &how);
            fail(cause, "%s %s", part == PART_VMM ? microvm->hardware.vmm->title : "virtiofsd",
                 how.message);
            return;
        }
    }
    fail(cause, "it took more than %d seconds", BOOT_SECONDS);
}

static void explain_exit(Machine *machine, Error *error)
{
    const Microvm *microvm = microvm_of(machine);
    Error cause;
    name_cause(microvm, &cause);
    ConsoleLog log = monitor_ask(microvm->monitor);
    AUTO_FREE char *clean_exit =
        string_format("%s exited with status 0", microvm->hardware.vmm->title);
    if (log.panicked)
        fail(&cause, "its kernel panicked");
    else if (strcmp(cause.message, clean_exit) == 0)
        fail(&cause, "its agent ended");

    fail(error, "the microVM %s: %s",
         log.booted || microvm->was_restored ? "stopped" : "did not boot", cause.message);
    quote_console(&log, error);
}

const Isolation MICROVM_ISOLATION = {
    .name = "microvm",
    .strength = 30,
    .probe = probe,
    .start = start,
    .strain = strain,
    .pause = pause_guest,
    .resume = resume_guest,
    .can_save = can_save,
    .save = save,
    .saves_memory = true,
    .needs_surveyor = true,
    .explain_exit = explain_exit,
    .stop = stop,
};
