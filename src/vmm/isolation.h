/* The ways to keep a guest in, behind one interface. A running guest is a Machine. */
#pragma once

#include "base/error.h"
#include "tap/gateway.h"
#include "vmm/image/image.h"

/* A folder of the host that the guest sees. */
typedef struct {
    const char *source; /* absolute, with no symbolic links */
    const char *target; /* in the guest */
    enum { SHARE_READ_ONLY, SHARE_WRITABLE, SHARE_COPY } mode;
} Share;

/* Lists of strings end in NULL. All is borrowed until `start` returns. */
typedef struct {
    const char *id;
    const char *state; /* weir's state folder, which the guest never sees */
    const Gateway *gateway;
    int agent;    /* a stream socket, to be joined to the guest agent */
    int surveyor; /* likewise to a surveyor, if one is needed and the workspace is shared; or -1 */
    Share workspace; /* with no source, it is private and empty */
    const Share *mounts;
    size_t mount_count;
    const char *const *hidden_globs;    /* --hide */
    const char *const *hidden_files;    /* absolute paths on the host: the policy's secrets */
    const char *const *read_only_files; /* likewise: the policy's own files */
    const Image *image;                 /* or NULL, for the host's programs */
    const char *snapshot;               /* a folder that `save` filled, to go on from; or NULL */
    const char *vmm;               /* a microVM's: "qemu", "firecracker", or NULL for the first */
    struct Attachment *attachment; /* see attachment.h; NULL for every other isolation */
    uint64_t memory, processes;
    uint64_t cpus, disk;               /* as in policy/limits.h */
    void (*warn)(const char *message); /* for what was asked and has no effect here */

    /*
     * An isolation that has `make_link` calls this once while it waits for its start, so that
     * the caller's work and its own are done side by side. It may be NULL.
     */
    void (*meanwhile)(void *context);
    void *context;
} MachineSpec;

/* Refuses what no isolation can run. Each one's `start` begins with it. */
bool machine_spec_check(const MachineSpec *spec, Error *error) MUST_USE;

/* The workspace for 0, and the mounts from 1 to `mount_count`. */
static inline const Share *machine_spec_share(const MachineSpec *spec, size_t index)
{
    return index == 0 ? &spec->workspace : &spec->mounts[index - 1];
}

static inline bool share_writes_to_host(const Share *share)
{
    return share->source && share->mode == SHARE_WRITABLE;
}

/* Files are kept in memory. They must leave some of it to processes, or none could remove a file.
 */
static inline uint64_t room_for_files(uint64_t memory, uint64_t disk)
{
    return MIN(memory / 4 * 3, disk ?: UINT64_MAX);
}

/* Warns wherever `disk` was asked for and is not the limit. Each isolation's `start` ends with it.
 */
void machine_spec_warn_of_disk(const MachineSpec *spec);

/* How a guest has met its limits, as the host sees it. The counts only grow. */
typedef struct {
    uint64_t memory_kills, refused_forks;
    bool disk_is_full;
} Strain;

/* The first member of each isolation's own state. */
typedef struct {
    int exited; /* becomes readable when the machine has ended by itself */
} Machine;

typedef struct {
    const char *name;
    int strength; /* the higher, the stronger */

    /* Whether it can work on this host. The error says what to do about it. */
    bool (*probe)(Error *error);

    /*
     * For gateway_create, or NULL if `start` makes the link. The kernel keeps the sidecar waiting
     * some 10 ms for its packet ring, and that wait can begin only when there is a link.
     */
    LinkMaker *make_link;

    /*
     * Returns once the link to the gateway exists; the guest may still be booting. The machine
     * ends with the calling process, however that ends, and leaves nothing behind.
     */
    Machine *(*start)(const MachineSpec *spec, Error *error);

    /* Cheap enough to ask several times a second. */
    Strain (*strain)(Machine *machine);

    /* No process of the guest runs from the return of `pause` until `resume`. */
    bool (*pause)(Machine *machine, Error *error);
    bool (*resume)(Machine *machine, Error *error);
    bool pause_can_miss; /* it may fail, and succeed once the guest has run a little */

    /*
     * Writes a paused guest into `folder`, which exists and is empty: its own files and, if
     * `saves_memory`, its processes too. Machines that start from the folder never change it, and
     * go on working when it is removed. `can_save` says beforehand why a machine cannot be saved.
     */
    bool (*can_save)(Machine *machine, Error *error);
    bool (*save)(Machine *machine, const char *folder, Error *error);
    bool saves_memory;

    bool needs_surveyor; /* see surveyor.h */

    /* Says why a machine ended by itself. */
    void (*explain_exit)(Machine *machine, Error *error);

    /* Ends every process of the guest, and frees the machine. */
    void (*stop)(Machine *machine);
} Isolation;

/*
 * The isolation called `name`, or for "auto" the best that this host has, and in neither case
 * one that is weaker than `least`, which may be NULL.
 */
const Isolation *isolation_choose(const char *name, const char *least,
                                  void (*warn)(const char *message), Error *error);
