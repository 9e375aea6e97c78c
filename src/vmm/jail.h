/*
 * A jail runs one program as PID 1 of its own user, mount, PID, IPC, UTS, cgroup and network
 * namespaces. The program is the guest agent or runsc (jailed.h), or one of a microVM's: its VMM, a
 * file server or mksquashfs. So every guest gets the same view of the host, from one place.
 *
 * Inside, the program is root of its user namespace and nobody special on the host. It has a new
 * session, a finished root (jail/build.h) with /proc, /dev, /tmp and /run, the system call filter
 * of jail/filter.h, and the capabilities CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID,
 * SETPCAP, NET_BIND_SERVICE, NET_ADMIN, NET_RAW, SYS_CHROOT, SYS_PTRACE and AUDIT_WRITE. It cannot
 * mount, make namespaces, or give a file capabilities. When the caller is root, the jail has the
 * ids 0 to 65535; otherwise only 0, and other users' files belong to 65534.
 *
 * A warden, a child of the caller, ends the jail and clears up when the caller stops it or dies.
 */
#pragma once

#include "vmm/isolation.h"

#define JAIL_EXPORT "/mnt"
#define JAIL_WHOLE_PROC "/proc/fs"

typedef struct Jail Jail;

typedef enum {
    JAIL_NETWORK_NONE,    /* only loopback; a TAP's descriptor works from here too */
    JAIL_NETWORK_GUEST,   /* its own, with GUEST_LINK up and joined to the gateway */
    JAIL_NETWORK_GATEWAY, /* the gateway's, with no capability over it */
} JailNetwork;

/* All is borrowed until jail_start returns. */
typedef struct {
    const MachineSpec *machine; /* its `agent`, `image`, `snapshot` and limits are not used */
    const char *name;           /* "guest", "vmm": one word, unique among the machine's jails */

    /* The host's programs lie under a throw-away layer. Without it they are read-only. */
    bool writable_layer;
    /*
     * An Image's root, or NULL. With `writable_layer` it takes the place of the host's programs.
     * With `exports_root` it is all that JAIL_EXPORT shows.
     */
    const char *image;
    /* With `writable_layer`: a folder that jail_save filled, to go on from; or NULL. */
    const char *snapshot;
    /* The machine's workspace and mounts are at their targets, with their protections. */
    bool shares;
    /* JAIL_EXPORT shows the root once more, read-only and without the kernel's folders. */
    bool exports_root;
    /*
     * The program builds a sandbox itself, and must confine what it runs there. It keeps every
     * capability in the jail, and may make namespaces and mount in them. The jail's own mounts are
     * locked there, and later ones arrive there too. JAIL_WHOLE_PROC is a /proc with nothing
     * covered, without which the kernel would let it mount no other.
     */
    bool nests;
    bool has_no_capabilities; /* once it is executed; not with `nests` */
    JailNetwork network;
    const char *const *devices; /* more of the host's, as "/dev/kvm"; NULL, or ends in NULL */

    const int *fds; /* become 3, 4 and so on, and stay open on exec; all others are closed */
    size_t fd_count;
    int output; /* becomes standard output and error; 0 for /dev/null, which is also the input */

    /* Neither is 0. Files outside shared folders count as memory, and may fill 3/4 of it. */
    uint64_t memory, processes;
    /* Processors' worth of time, and a tighter limit for those files. 0 is none. */
    uint64_t cpus, disk;

    /*
     * Runs in the finished jail, in "/", and executes the program. Returns only on failure. In a
     * child that it forks, `error` points to nothing.
     */
    void (*execute)(char *const *arguments, Error *error);
    char *const *arguments; /* NULL, or ends in NULL: all that `execute` can know of the caller */
} JailSpec;

/* Whether this user can make jails on this host. */
bool jail_probe(Error *error) MUST_USE;

/* The LinkMaker for the gateway of a jail with JAIL_NETWORK_GUEST, of which it may have one. */
bool jail_make_link(Gateway *gateway, Error *error) MUST_USE;

/*
 * Returns once the program has been executed; or NULL, with nothing left behind. With
 * JAIL_NETWORK_GUEST, it calls `meanwhile`.
 */
Jail *jail_start(const JailSpec *spec, Error *error) MUST_USE;

/* A descriptor, which the jail owns, that becomes readable when the program has ended. */
int jail_exited(const Jail *jail);

/* Once it has: "exited with status 1", "was killed by signal 9", or why the warden ended it. */
void jail_explain_exit(const Jail *jail, Error *error);

/* Without a control group, refused forks are the times that it was seen to reach its limit. */
Strain jail_strain(Jail *jail);

/* No process runs from the return of the first until the second. Each may be repeated. */
bool jail_pause(Jail *jail, Error *error) MUST_USE;
bool jail_resume(Jail *jail, Error *error) MUST_USE;

/* Writes all of a paused jail's own files, and none of a share's, into one archive in `folder`. */
bool jail_save(Jail *jail, const char *folder, Error *error) MUST_USE;

/* Ends every process in the jail, and frees it. Accepts NULL. */
void jail_stop(Jail *jail);
