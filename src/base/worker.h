/* Work in a child process, so that the caller outlives its crash and can begin it again. */
#pragma once

#include "base/common.h"

/* Waits for it. False unless `work` returned true. The child dies with the caller. */
bool worker_run(bool (*work)(const void *context), const void *context) MUST_USE;

/* Ends the calling worker, and has the work begun again at once, in a new one. */
_Noreturn void worker_renew(void);
