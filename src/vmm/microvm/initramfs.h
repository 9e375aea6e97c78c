/* A microVM's first file system, made afresh for each: the agent, drivers and the boot plan. */
#pragma once

#include "base/buffer.h"
#include "vmm/microvm/vmm.h"

/* Adds a cpio archive to `out`. `kernel_folder` is what microvm_find_kernel found. */
bool microvm_initramfs(const MachineSpec *spec, const Hardware *hardware, const char *kernel_folder,
                       Buffer *out, Error *error) MUST_USE;
