/*
 * The lookout is the out-of-memory killer that gVisor lacks; the host's would end the whole guest.
 * It is a child of the agent that ends the largest process before that, and tells the host, which
 * cannot see into gVisor, how the guest meets its limits. If the guest ends the lookout, the host's
 * limits still hold.
 */
#pragma once

#include "base/error.h"

/* One byte on its standard output for each. */
enum { LOOKOUT_MEMORY_KILL = 'm', LOOKOUT_NO_MORE_PROCESSES = 'p' };

/* `memory` is a number of bytes. The limit on processes is the caller's RLIMIT_NPROC. */
bool lookout_start(const char *memory, Error *error) MUST_USE;
