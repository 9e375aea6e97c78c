/* The records that open and close a sandbox's log. */
#pragma once

#include "supervisor/sandbox.h"

/* sandbox.start and policy. `warnings` ends in NULL, or is NULL. */
void record_opening(Buffer *batch, const SandboxSpec *spec, const char *const *warnings);

void record_policy(Buffer *batch, const Policy *policy);

/* sandbox.end. `detail` may be NULL. */
void record_closing(Buffer *batch, const char *cause, const char *detail, Microseconds duration);
