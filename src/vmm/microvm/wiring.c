#include "vmm/microvm/wiring.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/child.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/jail/ids.h"
#include "vmm/microvm/disk.h"
#include "vmm/microvm/host.h"
#include "vmm/microvm/initramfs.h"
#include "vmm/microvm/snapshot.h"
#include "vmm/mounts.h"

typedef struct {
    VmmWiring wiring;
    const MachineSpec *spec;
    const Hardware *hardware;
    char *paths[VMM_FD_COUNT]; /* of the host's files that the VMM may read; the rest are NULL */
} Work;

static bool make_file(const char *name, View contents, int *fd, Error *error)
{
    *fd = memfd_create(name, MFD_CLOEXEC);
    return (*fd >= 0 && fd_write_all(*fd, contents)) ||
           fail_errno(error, "cannot make the guest's %s", name);
}

static bool make_memory(uint64_t size, int *fd, Error *error)
{
    *fd = memfd_create("memory", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    return (*fd >= 0 && ftruncate(*fd, (off_t)size) == 0 &&
            fcntl(*fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) == 0) ||
           fail_errno(error, "cannot make the guest's memory");
}

static bool prepare_boot(Work *work, Error *error)
{
    int *fds = work->wiring.vmm;
    AUTO_FREE char *folder = microvm_find_kernel(error);
    AUTO_BUFFER Buffer archive = {0};
    if (!folder || !microvm_initramfs(work->spec, work->hardware, folder, &archive, error) ||
        !make_file("initramfs", buffer_view(&archive), &fds[VMM_INITRAMFS], error))
        return false;
    work->paths[VMM_KERNEL] = path_from(folder, "vmlinux");
    if (work->hardware->root_disk &&
        !(work->paths[VMM_ROOT_DISK] = disk_of_image(work->spec, error)))
        return false;
    return !work->hardware->workspace_disk ||
           (fds[VMM_WORKSPACE_DISK] = disk_of_workspace(work->spec, error)) >= 0;
}

static bool find_disks(Work *work, Error *error)
{
    const char *snapshot = work->spec->snapshot;
    if (snapshot) {
        work->paths[VMM_ROOT_DISK] = path_from(snapshot, SNAPSHOT_ROOT);
        if (work->hardware->workspace_disk)
            work->paths[VMM_WORKSPACE_DISK] = path_from(snapshot, SNAPSHOT_WORKSPACE);
    } else if (!prepare_boot(work, error)) {
        return false;
    }
    const char *root = work->paths[VMM_ROOT_DISK];
    return !root || (work->wiring.root_disk = open(root, O_RDONLY | O_CLOEXEC)) >= 0 ||
           fail_errno(error, "cannot open %s", root);
}

static bool make_common_parts(Work *work, Error *error)
{
    VmmWiring *wiring = &work->wiring;
    wiring->vmm[VMM_AGENT] = fcntl(work->spec->agent, F_DUPFD_CLOEXEC, 0);
    if (wiring->vmm[VMM_AGENT] < 0)
        return fail_errno(error, "cannot hand on the agent's line");
    return socket_pair(&wiring->console, &wiring->vmm[VMM_CONSOLE], error) &&
           make_memory(work->hardware->memory, &wiring->vmm[VMM_MEMORY], error) &&
           make_file("devices", VIEW(""), &wiring->vmm[VMM_DEVICES], error);
}

/* virtiofsd insists on accepting. The kernel picks an abstract name, which leaves no file. */
static bool connect_to_new_listener(int *listener, int *connection, Error *error)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    struct sockaddr *address = (struct sockaddr *)&name;
    socklen_t size = sizeof name;
    *listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    *connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (bind(*listener, address, sizeof name.sun_family) == 0 && listen(*listener, 1) == 0 &&
            getsockname(*listener, address, &size) == 0 &&
            connect(*connection, address, size) == 0) ||
           fail_errno(error, "cannot make a socket for the file server");
}

/* Abstract names belong to a network namespace, so in here no other user can connect first. */
static bool wire_directly(VmmWiring *wiring, const Hardware *hardware, Error *error)
{
    return socket_pair(&wiring->control, &wiring->vmm[VMM_CONTROL], error) &&
           (hardware->root_disk || connect_to_new_listener(&wiring->programs_listener,
                                                           &wiring->vmm[VMM_PROGRAMS], error)) &&
           (!hardware->shares ||
            connect_to_new_listener(&wiring->shares_listener, &wiring->vmm[VMM_SHARES], error));
}

/* The TAP is closed, for the jail's user to open by name. */
static bool wire_through_porter(Work *work, Error *error)
{
    VmmWiring *wiring = &work->wiring;
    AUTO_CLOSE int tap = fd_take(&wiring->vmm[VMM_TAP]);
    unsigned long user = work->spec->gateway->user_namespace < 0 ? JAIL_FIRST_ID : 0;
    if (ioctl(tap, TUNSETOWNER, user) != 0)
        return fail_errno(error, "cannot leave the TAP for the VMM");
    /* Two descriptors of one socket, which the porter connects. */
    wiring->control = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    wiring->vmm[VMM_CONTROL] = fcntl(wiring->control, F_DUPFD_CLOEXEC, 0);
    if (wiring->vmm[VMM_CONTROL] < 0)
        return fail_errno(error, "cannot make a line to the VMM");
    return socket_pair(&wiring->porter, &wiring->vmm[VMM_PORTER], error) &&
           make_memory(work->hardware->memory, &wiring->vmm[VMM_DUMP], error);
}

/*
 * An ordinary user's VMM owns these files, and could open them again for writing, and so reach
 * other sandboxes. Through a read-only mount it cannot.
 */
static bool open_read_only(const char *path, int *fd, Error *error)
{
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int mount = place >= 0 ? mount_copy(place, MOUNT_SEALED) : -1;
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", mount);
    *fd = mount >= 0 ? open(link, O_RDONLY | O_CLOEXEC) : -1;
    return *fd >= 0 || fail_errno(error, "cannot open %s", path);
}

static bool work_in_gateway(void *state, Error *error)
{
    Work *work = state;
    int *fds = work->wiring.vmm;
    if (!gateway_enter(work->spec->gateway, error))
        return false;
    if (unshare(CLONE_NEWNS) != 0)
        return fail_errno(error, "cannot make a mount namespace");
    for (size_t i = 0; i < VMM_FD_COUNT; i++)
        if (work->paths[i] && !open_read_only(work->paths[i], &fds[i], error))
            return false;
    fds[VMM_TAP] = gateway_add_tap(error);
    return fds[VMM_TAP] >= 0 && (work->hardware->vmm->wired_directly
                                     ? wire_directly(&work->wiring, work->hardware, error)
                                     : wire_through_porter(work, error));
}

/* A VMM that is wired directly is among the host's programs, where its jail finds it. */
static bool find_program(Work *work, Error *error)
{
    AUTO_FREE char *program = work->hardware->vmm->find(error);
    if (program && !work->hardware->vmm->wired_directly)
        work->paths[VMM_EXECUTABLE] = string_copy(view_of(program));
    return program != NULL;
}

bool wiring_make(VmmWiring *wiring, const MachineSpec *spec, const Hardware *hardware, Error *error)
{
    Work work = {.spec = spec, .hardware = hardware};
    memset(&work.wiring, -1, sizeof work.wiring);
    bool made = find_program(&work, error) && find_disks(&work, error) &&
                make_common_parts(&work, error) &&
                child_run(work_in_gateway, &work, sizeof work, error);
    for (size_t i = 0; i < VMM_FD_COUNT; i++)
        free(work.paths[i]);
    *wiring = work.wiring;
    return made;
}

void wiring_close(VmmWiring *wiring)
{
    for (size_t i = 0; i < VMM_FD_COUNT; i++)
        fd_close(&wiring->vmm[i]);
    fd_close(&wiring->console);
    fd_close(&wiring->control);
    fd_close(&wiring->porter);
    fd_close(&wiring->programs_listener);
    fd_close(&wiring->shares_listener);
    fd_close(&wiring->root_disk);
}
