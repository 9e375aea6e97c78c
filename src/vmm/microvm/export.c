#include "vmm/microvm/export.h"

#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/memory.h"
#include "vmm/microvm/host.h"
#include "vmm/microvm/vmm.h"
#include "vmm/surveyor.h"

#define FILE_SERVER "/usr/lib/qemu/virtiofsd"
#define SHARES "/shares"

enum { FD_SURVEYOR = 4 };

/*
 * virtiofsd will not start unless it can leave its groups, which the user namespace of a caller
 * who is not root forbids. They are that caller's own groups, so it is told that it has.
 */
static bool excuse_from_leaving_groups(Error *error)
{
    scmp_filter_ctx filter = allocated(seccomp_init(SCMP_ACT_ALLOW));
    bool loaded = seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(setgroups), 0) == 0 &&
                  seccomp_load(filter) == 0;
    seccomp_release(filter);
    return loaded || fail(error, "cannot load the file server's system call filter");
}

static void execute_server(char *const *options, Error *error)
{
    /* It keeps a descriptor for each file that the guest remembers. */
    descriptors_raise_limit();
    if (!surveyor_start(options[1], FD_SURVEYOR, error) || !excuse_from_leaving_groups(error))
        return;
    execle(FILE_SERVER, FILE_SERVER, "--fd=3", "--rlimit-nofile=0", "-o",
           "sandbox=chroot,modcaps=-mknod:-setfcap,log_level=err", "-o", options[0], NULL,
           (char *[]){NULL});
    fail_errno(error, "cannot run " FILE_SERVER);
}

bool export_check(Error *error)
{
    return microvm_needs(FILE_SERVER, "qemu-system-common", error);
}

static Jail *serve(bool shares, const MachineSpec *spec, int listener, int console, Error *error)
{
    /* The host's programs are taken not to change. Its changes to a share show in a second. */
    char for_programs[] = "source=" JAIL_EXPORT ",cache=always";
    char for_shares[] = "source=" SHARES ",cache=auto";
    JailSpec jail = vmm_jail_spec(spec, shares ? "shares" : "programs", console);
    jail.shares = shares;
    jail.exports_root = !shares;
    bool surveys = shares && spec->surveyor >= 0;
    AUTO_FREE char *surveyed = string_copy(view_of(surveys ? spec->workspace.target : ""));
    jail.fds = (int[]){listener, spec->surveyor};
    jail.fd_count = surveys ? 2 : 1;
    jail.execute = execute_server;
    jail.arguments = (char *[]){shares ? for_shares : for_programs, surveyed, NULL};
    return export_check(error) ? jail_start(&jail, error) : NULL;
}

Jail *export_programs(const MachineSpec *spec, int listener, int console, Error *error)
{
    return serve(false, spec, listener, console, error);
}

/* The shares move into a folder of their own, which leaves the rest of the jail out of reach. */
Jail *export_shares(const MachineSpec *spec, int listener, int console, Error *error)
{
    size_t count = spec->mount_count + 1;
    AUTO_FREE Share *shares = allocate(count, sizeof *shares);
    AUTO_FREE char **targets = allocate(count, sizeof *targets);
    for (size_t i = 0; i < count; i++) {
        shares[i] = *machine_spec_share(spec, i);
        shares[i].target = targets[i] = string_format(SHARES "%s", shares[i].target);
    }
    MachineSpec moved = *spec;
    moved.workspace = shares[0];
    moved.mounts = shares + 1;
    Jail *jail = serve(true, &moved, listener, console, error);
    for (size_t i = 0; i < count; i++)
        free(targets[i]);
    return jail;
}
