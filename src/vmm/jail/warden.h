/*
 * The warden is the process between a jail and its caller. It sets up what the jail cannot, waits,
 * and takes it down again, so that this happens even when the caller is killed. It is an attendant
 * (attendant.h), and reads nothing that the guest sends.
 */
#pragma once

#include "vmm/cgroup.h"
#include "vmm/jail.h"
#include "vmm/jail/memory_watch.h"

enum { JAIL_MOST_WARNINGS = 8 };

/* The caller sends one as a byte. The warden answers with a byte that is 1 if it was done. */
typedef enum { JAIL_PAUSE, JAIL_RESUME, JAIL_LOOK } JailRequest;

/* In memory that the caller, the warden and the jail's first process share until that executes. */
typedef struct {
    Error failure; /* why it did not start, or how it ended */
    Error warnings[JAIL_MOST_WARNINGS];
    size_t warning_count;
    Cgroup cgroup;
    MemoryWatch watch;
    uint64_t cgroup_kills, cgroup_refusals; /* the group's last counts, for when it is gone */
    Error refusal;                          /* why the last request failed */
} JailReport;

/*
 * Starts a warden, or returns -1. On `caller` come the jail's stage (jail/build.h) and, once the
 * program has been executed, a byte. The warden ends the jail when that socket closes, and closes
 * it in turn when nothing of the jail is left.
 */
pid_t jail_warden_start(const JailSpec *spec, int caller, int report, Error *error) MUST_USE;

/* The whole life of a process that is started under this name. */
#define WARDEN_NAME "weir-warden"
void jail_warden_main(void);
