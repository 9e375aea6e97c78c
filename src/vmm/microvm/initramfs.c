#include "vmm/microvm/initramfs.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/random.h"
#include "base/wire.h"
#include "vmm/agent_image.h"
#include "vmm/guest/boot_plan.h"
#include "vmm/microvm/host.h"

static void add_padded(Buffer *out, View bytes)
{
    buffer_add(out, bytes);
    while (buffer_length(out) % 4 != 0)
        buffer_add_byte(out, '\0');
}

/* The "newc" format, as the kernel's Documentation/driver-api/early-userspace describes it. */
static void add_entry(Buffer *out, const char *name, mode_t mode, View contents)
{
    enum { MODE = 1, LINKS = 4, SIZE = 6, NAME_SIZE = 11, FIELD_COUNT = 13 };
    const size_t fields[FIELD_COUNT] = {
        [MODE] = mode, [LINKS] = 1, [SIZE] = contents.length, [NAME_SIZE] = strlen(name) + 1};
    buffer_add(out, VIEW("070701"));
    for (size_t i = 0; i < FIELD_COUNT; i++)
        buffer_format(out, "%08zx", fields[i]);
    add_padded(out, (View){name, fields[NAME_SIZE]});
    add_padded(out, contents);
}

static bool add_module(Buffer *out, const char *folder, const char *name, Error *error)
{
    AUTO_FREE char *source = string_format("%s/%s", folder, name);
    AUTO_FREE char *target = string_format(BOOT_MODULES "/%s", name);
    AUTO_BUFFER Buffer module = {0};
    if (!file_read(source, 64 * MIB, &module, error))
        return false;
    add_entry(out, target, S_IFREG | 0400, buffer_view(&module));
    return true;
}

/* Loading a driver takes time, so those of hardware that the machine lacks are left out. */
static bool is_needed(View name, const Hardware *hardware)
{
    bool has_server = hardware->shares || !hardware->root_disk;
    bool is_direct = hardware->vmm->wired_directly;
    const struct {
        const char *part;
        bool is_needed;
    } drivers[] = {
        {"fuse", has_server},
        {"virtiofs", has_server},
        {"virtio_blk", hardware->root_disk},
        {"squashfs", hardware->root_disk},
        {"virtio_balloon", hardware->root_disk && is_direct},
        {"virtio_console", is_direct},
        {"vsock", !is_direct},
    };
    for (size_t i = 0; i < COUNT(drivers); i++)
        if (view_contains(name, view_of(drivers[i].part)))
            return drivers[i].is_needed;
    return view_ends_with(name, VIEW(".ko"));
}

static bool add_modules(Buffer *out, const Hardware *hardware, const char *kernel_folder,
                        Error *error)
{
    AUTO_FREE char *path = string_format("%s/modules", kernel_folder);
    AUTO_LISTING DIR *folder = opendir(path);
    if (!folder)
        return fail_errno(error, "cannot open %s", path);
    add_entry(out, BOOT_MODULES, S_IFDIR | 0700, VIEW(""));
    bool reads_disks = false;
    for (const struct dirent *entry; (entry = listing_next(folder));) {
        View name = view_of(entry->d_name);
        reads_disks |= view_ends_with(name, VIEW("-squashfs.ko"));
        if (is_needed(name, hardware) && !add_module(out, path, entry->d_name, error))
            return false;
    }
    if (reads_disks || !hardware->root_disk)
        return true;
    microvm_advise_fetching(kernel_folder, error);
    return fail_while(error, "the guest kernel lacks the drivers for --image");
}

static void plan_share(Buffer *plan, const Share *share, const Hardware *hardware)
{
    static const BootShare KINDS[] = {[SHARE_READ_ONLY] = BOOT_READ_ONLY,
                                      [SHARE_WRITABLE] = BOOT_WRITABLE,
                                      [SHARE_COPY] = BOOT_COPY};
    wire_text(plan, view_of(share->target));
    if (hardware->workspace_disk) /* which is then the only share */
        wire_u8(plan, BOOT_DISK);
    else
        wire_u8(plan, share->source ? KINDS[share->mode] : BOOT_EMPTY);
}

/* A folder sorts before all that is inside it, and so is mounted first. */
static int compare_targets(const void *a, const void *b)
{
    return strcmp(((const Share *)a)->target, ((const Share *)b)->target);
}

static void add_plan(Buffer *out, const MachineSpec *spec, const Hardware *hardware)
{
    char seed[BOOT_SEED_SIZE];
    random_fill(seed, sizeof seed);
    AUTO_BUFFER Buffer plan = {0};
    wire_u64(&plan, spec->memory);
    wire_u64(&plan, spec->processes);
    wire_u64(&plan, room_for_files(spec->memory, spec->disk));
    wire_u8(&plan, hardware->root_disk);
    wire_u8(&plan, !hardware->vmm->wired_directly);
    wire_text(&plan, (View){seed, sizeof seed});

    size_t count = spec->mount_count + 1;
    AUTO_FREE Share *shares = allocate(count, sizeof *shares);
    for (size_t i = 0; i < count; i++)
        shares[i] = *machine_spec_share(spec, i);
    qsort(shares, count, sizeof *shares, compare_targets);
    for (size_t i = 0; i < count; i++)
        plan_share(&plan, &shares[i], hardware);
    add_entry(out, BOOT_PLAN, S_IFREG | 0400, buffer_view(&plan));
}

bool microvm_initramfs(const MachineSpec *spec, const Hardware *hardware, const char *kernel_folder,
                       Buffer *out, Error *error)
{
    add_entry(out, "init", S_IFREG | 0500, agent_image());
    add_plan(out, spec, hardware);
    if (!add_modules(out, hardware, kernel_folder, error))
        return false;
    add_entry(out, "TRAILER!!!", 0, VIEW(""));
    return true;
}
