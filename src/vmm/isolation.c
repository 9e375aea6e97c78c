#include "vmm/isolation.h"

#include "base/memory.h"
#include "base/paths.h"
#include "base/units.h"
#include "vmm/gvisor.h"
#include "vmm/microvm.h"
#include "vmm/namespace.h"

#define LEAST_MEMORY (16 * MIB)

static const Isolation *const ISOLATIONS[] = {&MICROVM_ISOLATION, &GVISOR_ISOLATION,
                                              &NAMESPACE_ISOLATION};

/* The kernel's, and where the guest is given its identity. No mount may lie in or over these. */
static const char *const OWN_FOLDERS[] = {"/proc", "/sys", "/dev", "/etc/weir"};

bool machine_spec_check(const MachineSpec *spec, Error *error)
{
    if (spec->memory < LEAST_MEMORY)
        return fail(error, "a sandbox needs at least %s of memory", size_text(LEAST_MEMORY).text);
    for (size_t i = 0; i < spec->mount_count; i++) {
        const Share *mount = &spec->mounts[i];
        for (size_t j = 0; j < COUNT(OWN_FOLDERS); j++)
            if (path_below(OWN_FOLDERS[j], mount->target) ||
                path_below(mount->target, OWN_FOLDERS[j]))
                return fail(
                    error,
                    "cannot mount %s at %s: the sandbox needs its own %s; choose another target",
                    mount->source, mount->target, OWN_FOLDERS[j]);
    }
    return true;
}

void machine_spec_warn_of_disk(const MachineSpec *spec)
{
    Error why;
    uint64_t room = room_for_files(spec->memory, spec->disk);
    if (spec->disk > room) {
        fail(&why, "files are kept in memory, so the disk limit is %s, 3/4 of the memory limit",
             size_text(room).text);
        spec->warn(why.message);
    }
    for (size_t i = 0; spec->disk && i <= spec->mount_count; i++) {
        const Share *share = machine_spec_share(spec, i);
        if (share_writes_to_host(share)) {
            fail(&why, "the disk limit is not enforced in %s, which is the host's folder",
                 share->target);
            spec->warn(why.message);
        }
    }
}

static const Isolation *find(const char *name, Error *error)
{
    for (size_t i = 0; i < COUNT(ISOLATIONS); i++)
        if (strcmp(ISOLATIONS[i]->name, name) == 0)
            return ISOLATIONS[i];
    fail(error, "there is no isolation called \"%s\": use auto, microvm, gvisor or namespace",
         name);
    return NULL;
}

static const Isolation *if_it_works(const Isolation *isolation, Error *error)
{
    if (isolation->probe(error))
        return isolation;
    fail_while(error, "the %s isolation does not work here", isolation->name);
    return NULL;
}

static const Isolation *gvisor_or_emulation(Error *error)
{
    Error ignored;
    if (if_it_works(&GVISOR_ISOLATION, error))
        return &GVISOR_ISOLATION;
    return microvm_can_boot(&ignored) ? &MICROVM_ISOLATION : NULL;
}

/* An emulated microVM is too slow to be anyone's default, unless nothing else will do. */
static const Isolation *best(int least_strength, void (*warn)(const char *message), Error *error)
{
    if (least_strength > GVISOR_ISOLATION.strength)
        return if_it_works(&MICROVM_ISOLATION, error);
    Error why;
    if (microvm_is_accelerated(&why) && microvm_can_boot(&why))
        return &MICROVM_ISOLATION;
    if (least_strength > NAMESPACE_ISOLATION.strength)
        return gvisor_or_emulation(error);
    if (!if_it_works(&NAMESPACE_ISOLATION, error))
        return NULL;
    AUTO_FREE char *message =
        string_format("using namespaces, which share the host's kernel: %s", why.message);
    warn(message);
    return &NAMESPACE_ISOLATION;
}

const Isolation *isolation_choose(const char *name, const char *least,
                                  void (*warn)(const char *message), Error *error)
{
    const Isolation *weakest = least ? find(least, error) : &NAMESPACE_ISOLATION;
    if (!weakest)
        return NULL;
    if (strcmp(name, "auto") == 0)
        return best(weakest->strength, warn, error);
    const Isolation *isolation = find(name, error);
    if (!isolation)
        return NULL;
    if (isolation->strength < weakest->strength) {
        fail(error, "the policy's limits.isolation asks for %s, and %s is weaker", least, name);
        return NULL;
    }
    return if_it_works(isolation, error);
}
