/* What a microVM needs of the host: programs, a kernel, and at best hardware virtualisation. */
#pragma once

#include "base/error.h"
#include "base/view.h"

/* Whether this host has the right processor, and this user can make a TAP. */
bool microvm_host_check(Error *error) MUST_USE;

/* Whether a program is installed. The error names its package. */
bool microvm_needs(const char *path, const char *package, Error *error) MUST_USE;

/* The folder that scripts/fetch-kernel filled. The caller frees the name. */
char *microvm_find_kernel(Error *error) MUST_USE;

/* Fails with the command that fills `folder`, or the usual one for NULL, with a kernel. */
bool microvm_advise_fetching(const char *folder, Error *error);

/*
 * Whether a microVM would run on hardware virtualisation here. If not, it is emulated, and the
 * error says why.
 */
bool microvm_is_accelerated(Error *error);

/* Whether the text of /proc/cpuinfo names Intel's or AMD's virtualisation. */
bool microvm_cpu_virtualises(View cpuinfo);

/* The rate of the processor's time-stamp counter, in kHz. Measuring it takes a moment. */
uint64_t microvm_counter_rate(void);
