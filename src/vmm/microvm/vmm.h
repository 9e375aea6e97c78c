/* The programs that can run a microVM, behind one interface. Each runs in a jail, distrusted. */
#pragma once

#include "vmm/guest/boot_plan.h"
#include "vmm/guest/network_files.h"
#include "vmm/jail.h"
#include "vmm/microvm/control.h"

/* The descriptors that a VMM is given, from VMM_FIRST_FD up. Those it has no use for are empty. */
typedef enum {
    VMM_CONTROL,
    VMM_CONSOLE,
    VMM_AGENT,
    VMM_MEMORY,  /* what the guest's memory starts as */
    VMM_DEVICES, /* a snapshot's state of the processors and devices, coming or going */
    VMM_KERNEL,
    VMM_INITRAMFS,
    VMM_ROOT_DISK,
    VMM_WORKSPACE_DISK,
    /* For a VMM that is `wired_directly`. */
    VMM_TAP,
    VMM_PROGRAMS, /* connected to a file server */
    VMM_SHARES,   /* likewise */
    /* For one that is not. */
    VMM_EXECUTABLE,
    VMM_PORTER,
    VMM_DUMP, /* takes a copy of the guest's memory */
    VMM_FD_COUNT,
} VmmFd;

enum { VMM_FIRST_FD = 3 };

/* A panic resets the machine at once, and a reset ends the VMM. Errors reach the console. */
#define VMM_KERNEL_ARGUMENTS                                                               \
    "console=ttyS0 8250.nr_uarts=1 loglevel=4 panic=-1 no_timer_check nowatchdog audit=0 " \
    "cryptomgr.notests hostname=" GUEST_HOST_NAME

typedef struct Vmm Vmm;

/* What a machine is made of. A snapshot fits only the same again. */
typedef struct {
    const Vmm *vmm;
    bool accelerated;
    uint64_t memory, processors;
    bool root_disk; /* without it, a file server has the host's programs */
    bool workspace_disk, shares;
} Hardware;

struct Vmm {
    const char *name, *title;

    /*
     * It takes the TAP, the agent's line and file servers as descriptors, and keeps the guest's
     * memory in VMM_MEMORY. Otherwise it opens the TAP by name and has a porter (porter.h).
     */
    bool wired_directly;

    /* The program's path, which the caller frees. */
    char *(*find)(Error *error);

    /* `fds` is indexed by VmmFd, and borrowed. With no kernel among them, it awaits `load`. */
    Jail *(*start)(const MachineSpec *spec, const Hardware *hardware, const int *fds, Error *error);

    /* One of these follows `start`. After `load` the guest is paused. */
    bool (*boot)(Control *control, const Hardware *hardware, Error *error);
    bool (*load)(Control *control, Error *error);

    bool (*pause)(Control *control, Error *error);
    bool (*resume)(Control *control, Error *error);

    /* Fills VMM_DEVICES, which is `devices`, and VMM_DUMP if it has one. Once for each pause. */
    bool (*save)(Control *control, int devices, Error *error);
};

extern const Vmm QEMU_VMM, FIRECRACKER_VMM;

/* NULL names the first. */
const Vmm *vmm_find(const char *name, Error *error);

/* The hardware of a machine that is to boot. */
bool hardware_choose(Hardware *hardware, const MachineSpec *spec, Error *error) MUST_USE;

/* The guest's RAM: the limit on its commands, and what its kernel needs besides. */
uint64_t vmm_memory_size(uint64_t limit);

/* What the jails round a microVM have in common. */
JailSpec vmm_jail_spec(const MachineSpec *spec, const char *name, int console);

/* Starts the VMM's jail. `jail` comes from vmm_jail_spec, with its program filled in. */
Jail *vmm_jail_start(const JailSpec *jail, const int *fds, Error *error) MUST_USE;
