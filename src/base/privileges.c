#include "base/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

bool privileges_keep(uint64_t capabilities, Error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    bool known = syscall(SYS_capget, &header, sets) == 0;
    for (size_t i = 0; i < COUNT(sets); i++) {
        uint32_t kept = sets[i].permitted & (uint32_t)(capabilities >> 32 * i);
        sets[i] = (struct __user_cap_data_struct){.effective = kept, .permitted = kept};
    }
    return (known && syscall(SYS_capset, &header, sets) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           fail_errno(error, "cannot give up capabilities");
}

/* PR_SET_KEEPCAPS would not do: `access` would still answer as if there were no capabilities. */
static bool become_nobody(bool with_capabilities)
{
    int bits = prctl(PR_GET_SECUREBITS, 0, 0, 0, 0) | SECBIT_NO_SETUID_FIXUP;
    return (!with_capabilities || prctl(PR_SET_SECUREBITS, bits, 0, 0, 0) == 0) &&
           setresgid(NOBODY, NOBODY, NOBODY) == 0 && setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

/* Whoever may not leave their groups is not the host's root, and has no other user to become. */
bool privileges_drop_but(uint64_t capabilities, Error *error)
{
    bool changed = setgroups(0, NULL) == 0 ? become_nobody(capabilities != 0) : errno == EPERM;
    if (!changed || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0)
        return fail_errno(error, "cannot give up root");
    return privileges_keep(capabilities, error);
}

bool privileges_drop(Error *error)
{
    return privileges_drop_but(0, error);
}

/* Root of a user namespace that has no nobody stays who it is. */
bool privileges_hand_down(const char *path, Error *error)
{
    return geteuid() != 0 || lchown(path, NOBODY, NOBODY) == 0 || errno == EINVAL ||
           fail_errno(error, "cannot give %s to the user nobody", path);
}
