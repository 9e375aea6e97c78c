/*
 * A tripwire is a seccomp filter that makes each exec and each connect of a command wait for the
 * agent. Every command on Linux has its own, which all that it starts inherits and none can remove.
 *
 * The filter tells of a call before it is made. To learn whether an exec succeeds, the agent traces
 * the caller for that one call; so debuggers, which trace for longer, find it free. To know a
 * connection's port before its first packet, the agent binds the socket as connect would.
 */
#pragma once

#include <poll.h>

#include "vmm/guest/lineage.h"

typedef struct {
    Buffer *reports;
    struct Tripwire *wires;
    size_t count;
    struct Attempt *attempts; /* execs whose outcome is awaited */
    size_t attempt_count;
    Lineage lineage;
} Tripwires;

/* For the caller and its descendants. Returns the descriptor that tells of their calls, or -1. */
int tripwire_lay(void) MUST_USE;

/* Takes that descriptor, and keeps it for as long as any of them runs. */
void tripwires_add(Tripwires *tripwires, uint32_t command, int listener);

/* Fills `count` watches, and then acts on what poll says of them. */
void tripwires_watch(const Tripwires *tripwires, struct pollfd *watches);
void tripwires_serve(Tripwires *tripwires, const struct pollfd *watches);

/* Whatever waitpid has said. */
void tripwires_notice(Tripwires *tripwires, pid_t pid, int status);

/* What runs now belongs to no command that the new supervisor knows. */
void tripwires_disown(Tripwires *tripwires);
