/*
 * Reads gVisor's runtime monitoring, and reports the execs and connects in it (testimony.h). No
 * process can notice that monitoring or turn it off. Its messages come back into the guest (see
 * vmm/gvisor/courier.h) a moment late, and so the agent keeps its own table of who descends from
 * whom.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

typedef struct Bulletin Bulletin;

/* Takes `fd`, and borrows `reports`. It lasts as long as the agent. */
Bulletin *bulletin_new(int fd, Buffer *reports);

/* Just after the keeper's fork. */
void bulletin_add(Bulletin *bulletin, uint32_t command, pid_t keeper);

/* What to wait on before bulletin_read; -1 once it has closed. */
int bulletin_fd(const Bulletin *bulletin);
void bulletin_read(Bulletin *bulletin);

/* Waits until all that has happened by now is reported. False if that takes too long. */
bool bulletin_catch_up(Bulletin *bulletin) MUST_USE;
