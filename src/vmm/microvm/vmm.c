#include "vmm/microvm/vmm.h"

#include <fcntl.h>
#include <sched.h>

#include "base/file.h"
#include "vmm/microvm/host.h"

enum { MOST_THREADS = 256, USUAL_PROCESSORS = 8, MOST_PROCESSORS = 32 };

static const Vmm *const VMMS[] = {&QEMU_VMM, &FIRECRACKER_VMM};

const Vmm *vmm_find(const char *name, Error *error)
{
    for (size_t i = 0; i < COUNT(VMMS); i++)
        if (!name || strcmp(VMMS[i]->name, name) == 0)
            return VMMS[i];
    fail(error, "there is no VMM called \"%s\": use qemu or firecracker", name);
    return NULL;
}

static uint64_t processor_count(uint64_t limit)
{
    uint64_t wanted = limit ? MIN(limit, MOST_PROCESSORS) : USUAL_PROCESSORS;
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0
               ? MIN((uint64_t)CPU_COUNT(&allowed), wanted)
               : wanted;
}

bool hardware_choose(Hardware *hardware, const MachineSpec *spec, Error *error)
{
    Error why_not;
    bool accelerated = microvm_is_accelerated(&why_not);
    bool has_folder = spec->workspace.source != NULL;
    bool packs_folder =
        has_folder && spec->workspace.mode == SHARE_COPY && spec->image && spec->mount_count == 0;
    *hardware = (Hardware){.vmm = vmm_find(spec->vmm, error),
                           .accelerated = accelerated,
                           .memory = vmm_memory_size(spec->memory),
                           .processors = accelerated ? processor_count(spec->cpus) : 1,
                           .root_disk = spec->image != NULL,
                           .workspace_disk = packs_folder,
                           .shares = spec->mount_count > 0 || (has_folder && !packs_folder)};
    if (!hardware->vmm)
        return false;
    if (!hardware->vmm->wired_directly && (!hardware->root_disk || hardware->shares))
        return fail(error,
                    "%s cannot share the host's folders: it needs --image, a workspace that is "
                    "empty or DIR:copy, and no --mount",
                    hardware->vmm->title);
    return true;
}

uint64_t vmm_memory_size(uint64_t limit)
{
    /* The kernel describes each page of 4 KiB in 64 bytes, and sizes its tables to match. */
    return roundup(limit + limit / 32 + 96 * MIB, 2 * MIB);
}

/* The guest's pages count against whichever jail touches them first, and any of them may. */
JailSpec vmm_jail_spec(const MachineSpec *spec, const char *name, int console)
{
    return (JailSpec){.machine = spec,
                      .name = name,
                      .output = console,
                      .memory = vmm_memory_size(spec->memory) + GIB,
                      .processes = MOST_THREADS};
}

/* Each descriptor keeps its number whatever else there is, since a snapshot may record it. */
Jail *vmm_jail_start(const JailSpec *jail, const int *fds, Error *error)
{
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    int all[VMM_FD_COUNT];
    for (size_t i = 0; i < VMM_FD_COUNT; i++)
        all[i] = fds[i] >= 0 ? fds[i] : nothing;
    JailSpec whole = *jail;
    whole.network = JAIL_NETWORK_GATEWAY;
    whole.has_no_capabilities = true;
    whole.fds = all;
    whole.fd_count = VMM_FD_COUNT;
    return jail_start(&whole, error);
}
