/* What the host and a booting microVM have agreed on. */
#pragma once

/* In the initramfs: the drivers, to be loaded in the order of their names, and the plan. */
#define BOOT_MODULES "modules"
#define BOOT_PLAN "plan"

/*
 * The plan, in wire.h's terms: the limits on memory, processes and files (u64 each), whether the
 * root is a disk and whether the line is a vsock (u8 each), a seed (text), and to the end of the
 * file each share's place in the guest (text) and its kind (u8).
 */
enum { BOOT_SEED_SIZE = 32 };
typedef enum { BOOT_READ_ONLY, BOOT_WRITABLE, BOOT_COPY, BOOT_EMPTY, BOOT_DISK } BootShare;

/* Squashfs, in the order in which the VMM is given them. */
#define BOOT_ROOT_DISK "/dev/vda"
#define BOOT_WORKSPACE_DISK "/dev/vdb"

/* The host's port for the agent's line, where that is a vsock. */
#define BOOT_VSOCK_PORT 1024

/* The tags of two virtiofs devices. The second has each share at its place in the guest. */
#define BOOT_ROOT_TAG "root"
#define BOOT_SHARES_TAG "shares"

/* The guest's line on the console. QEMU's guest is answered with the microseconds since 1970. */
#define BOOT_FINISHED "weir: booted"
