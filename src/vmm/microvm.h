/* The `microvm` isolation: a guest with a kernel of its own, under QEMU or Firecracker. */
#pragma once

#include "vmm/isolation.h"
#include "vmm/microvm/host.h"

extern const Isolation MICROVM_ISOLATION;

/* Whether a new microVM can boot under QEMU. A snapshot or another VMM needs less than that. */
bool microvm_can_boot(Error *error) MUST_USE;
