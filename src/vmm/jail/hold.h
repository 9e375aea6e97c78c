/*
 * Pausing a jail that has no freezer. SIGSTOP would not do, since a guest can set a timer that
 * sends it SIGCONT. So a child of the caller, the tracer, stops every thread as a debugger would.
 * Only the tracer's end lets them go on, and they can still be killed.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Holds all in the PID namespace of `init`, and in those inside it. Returns the tracer, or -1. */
pid_t jail_hold(pid_t init, Error *error) MUST_USE;

/* Ends the tracer, if `*tracer` is one, and sets that to 0. */
void jail_release(pid_t *tracer);
