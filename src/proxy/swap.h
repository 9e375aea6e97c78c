/* How a new policy reaches all that is under way. For users: docs/reference/sandboxes.md. */
#pragma once

#include "proxy/sidecar.h"

/* The new policy is in force, and `old` is about to go. No task runs meanwhile. */
void swap_reach_all(Sidecar *sidecar, const Policy *old);
