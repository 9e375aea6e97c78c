/*
 * What the `namespace` and `gvisor` isolations share: a machine that is one jail, whose root and
 * network are the guest's.
 */
#pragma once

#include "vmm/jail.h"

typedef struct {
    Machine machine;
    Jail *jail; /* whoever started the machine stops it */
    bool shares_workspace;
} JailedMachine;

/* `jail` has only its `machine`, its program and its limits on memory and processes filled in. */
bool jailed_start(JailedMachine *guest, JailSpec jail, Error *error) MUST_USE;

static inline JailedMachine *jailed_of(Machine *machine)
{
    return CONTAINER_OF(machine, JailedMachine, machine);
}

/* Members of Isolation. */
Strain jailed_strain(Machine *machine);
bool jailed_pause(Machine *machine, Error *error) MUST_USE;
bool jailed_resume(Machine *machine, Error *error) MUST_USE;
bool jailed_can_save(Machine *machine, Error *error) MUST_USE;
bool jailed_save(Machine *machine, const char *folder, Error *error) MUST_USE;
