#include "vmm/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/random.h"

#define ROOT "/sys/fs/cgroup"
#define PREFIX "weir-jail-"
#define FREEZING_TIME (10 * SECOND)
enum { MOST_PROCESSES = 4 * 1024 * 1024, MOST_CPUS = 65536 }; /* the kernel takes no more */
enum { CPU_PERIOD = 100000 };                                 /* microseconds; the default */
/* So that the last of many jails starts as fast as the first. */
enum { MOST_SWEPT = 32 };

static const char *const CONTROLLERS[CGROUP_KINDS] = {"memory", "pids", "cpu"};
static const char *const MOUNTS[CGROUP_KINDS] = {"/memory", "/pids", "/cpu", "/unified"};

static const char *folder_of(const Cgroup *cgroup, CgroupKind kind)
{
    return cgroup->groups[cgroup->version == 2 ? CGROUP_UNIFIED : kind].folder;
}

static bool has_setting(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    return folder[0] && access(path, F_OK) == 0;
}

static bool read_setting(const char *folder, const char *name, Buffer *out)
{
    AUTO_FREE char *path = path_from(folder, name);
    Error ignored;
    return file_read(path, 64 * KIB, out, &ignored);
}

static bool set(const char *folder, const char *name, uint64_t value, Error *error)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_FREE char *text = string_format("%" PRIu64, value);
    return file_write(path, view_of(text), 0, error);
}

/* A kernel that does not account for swap, or for sockets, lacks their files. */
static bool set_if_there(const char *folder, const char *name, uint64_t value, Error *error)
{
    return !has_setting(folder, name) || set(folder, name, value, error);
}

/* Controllers of version 1 can share a hierarchy, as in "cpu,cpuacct". */
static bool is_among(View names, View controller)
{
    for (View name; view_next(&names, ',', &name);)
        if (name.length > 0 && view_equals(name, controller))
            return true;
    return false;
}

/* The caller's group in a hierarchy, or NULL. The caller frees it. */
static char *find_own(View membership, CgroupKind kind, const char *mounted_at)
{
    for (View line, number, names, path; view_next(&membership, '\n', &line);) {
        view_cut(line, ':', &number, &line);
        if (view_cut(line, ':', &names, &path) &&
            (kind == CGROUP_UNIFIED ? names.length == 0
                                    : is_among(names, view_of(CONTROLLERS[kind]))))
            return string_format(ROOT "%s%.*s", mounted_at, VIEW_ARGS(path));
    }
    return NULL;
}

static bool climb_to_controllers(char *folder)
{
    for (; path_below(ROOT, folder); *strrchr(folder, '/') = '\0') {
        AUTO_BUFFER Buffer enabled = {0};
        if (read_setting(folder, "cgroup.subtree_control", &enabled) &&
            view_contains(buffer_view(&enabled), VIEW("memory")) &&
            view_contains(buffer_view(&enabled), VIEW("pids")))
            return true;
    }
    return false;
}

/* Where a jail's groups go. A kind that this host lacks has NULL. */
typedef struct {
    int version;
    char *folders[CGROUP_KINDS];
} Parents;

static void parents_free(Parents *parents)
{
    for (CgroupKind kind = 0; kind < CGROUP_KINDS; kind++)
        free(parents->folders[kind]);
}
#define AUTO_PARENTS __attribute__((cleanup(parents_free)))

static bool find_parents(Parents *parents, Error *error)
{
    AUTO_BUFFER Buffer text = {0};
    if (!file_read("/proc/self/cgroup", 64 * KIB, &text, error))
        return false;
    char **folders = parents->folders;
    for (CgroupKind kind = 0; kind < CGROUP_UNIFIED; kind++)
        folders[kind] = find_own(buffer_view(&text), kind, MOUNTS[kind]);
    parents->version = folders[CGROUP_MEMORY] && folders[CGROUP_PIDS] ? 1 : 2;
    const char *mounted_at = parents->version == 1 ? MOUNTS[CGROUP_UNIFIED] : "";
    char *unified = folders[CGROUP_UNIFIED] =
        find_own(buffer_view(&text), CGROUP_UNIFIED, mounted_at);
    return parents->version == 1 || (unified && climb_to_controllers(unified)) ||
           fail(error, "no control group offers the memory and pids controllers");
}

/* Among more groups than `most`, it looks at a sample. */
static void sweep(int parent, size_t most)
{
    struct stat status;
    size_t stride = fstat(parent, &status) == 0 ? status.st_nlink / most + 1 : 1;
    uint32_t turn;
    random_fill(&turn, sizeof turn);
    AUTO_LISTING DIR *listing = listing_open(parent, ".");
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (!view_starts_with(view_of(entry->d_name), VIEW(PREFIX)) || turn++ % stride != 0)
            continue;
        AUTO_CLOSE int abandoned = folder_lock(parent, entry->d_name, LOCK_EX | LOCK_NB);
        if (abandoned >= 0)
            unlinkat(parent, entry->d_name, AT_REMOVEDIR);
    }
}

static bool make_group(Cgroup *cgroup, CgroupKind kind, const char *parent, const char *name,
                       Error *error)
{
    /* Another warden's sweep must not find our group before it is locked. */
    AUTO_CLOSE int sweeping = folder_lock(AT_FDCWD, parent, LOCK_EX | LOCK_NB);
    if (sweeping >= 0)
        sweep(sweeping, MOST_SWEPT);
    UNUSED AUTO_CLOSE int waiting = sweeping < 0 ? folder_lock(AT_FDCWD, parent, LOCK_SH) : -1;
    AUTO_FREE char *path = string_format("%s/" PREFIX "%s", parent, name);
    if (mkdir(path, 0755) != 0)
        return fail_errno(error, "cannot make a control group in %s", parent);
    snprintf(cgroup->groups[kind].folder, PATH_MAX, "%s", path);
    cgroup->groups[kind].lock = folder_lock(AT_FDCWD, path, LOCK_SH);
    cgroup->groups[kind].exists = true;
    return true;
}

/* A child can be born in the group only if we may move processes out of ours. */
static bool make_unified(Cgroup *cgroup, const char *parent, const char *name, Error *error)
{
    AUTO_FREE char *common = path_from(parent, "cgroup.procs");
    if (access(common, W_OK) != 0)
        return fail_errno(error, "cannot move processes in %s", parent);
    return make_group(cgroup, CGROUP_UNIFIED, parent, name, error);
}

static bool make_groups(Cgroup *cgroup, const Parents *parents, const char *name, Error *error)
{
    char *const *folders = parents->folders;
    cgroup->version = parents->version;
    if (parents->version == 2)
        return make_unified(cgroup, folders[CGROUP_UNIFIED], name, error);
    /* Even with no limit, a cpu group gives a jail one share, however many processes it has. */
    Error ignored;
    if (folders[CGROUP_CPU])
        make_group(cgroup, CGROUP_CPU, folders[CGROUP_CPU], name, &ignored);
    if (folders[CGROUP_UNIFIED])
        make_unified(cgroup, folders[CGROUP_UNIFIED], name, &ignored);
    return make_group(cgroup, CGROUP_MEMORY, folders[CGROUP_MEMORY], name, error) &&
           make_group(cgroup, CGROUP_PIDS, folders[CGROUP_PIDS], name, error);
}

/* Version 1 counts TCP's buffers apart from the rest, and only once they have a limit. */
static bool limit_memory(const Cgroup *cgroup, uint64_t memory, Error *error)
{
    const char *folder = folder_of(cgroup, CGROUP_MEMORY);
    if (cgroup->version == 1)
        return set(folder, "memory.limit_in_bytes", memory, error) &&
               set_if_there(folder, "memory.memsw.limit_in_bytes", memory, error) &&
               set_if_there(folder, "memory.kmem.tcp.limit_in_bytes", memory / 4, error);
    return set(folder, "memory.max", memory, error) &&
           set_if_there(folder, "memory.swap.max", 0, error);
}

bool cgroup_create(Cgroup *cgroup, const char *name, uint64_t memory, uint64_t processes,
                   Error *error)
{
    AUTO_PARENTS Parents parents = {0};
    if (find_parents(&parents, error) && make_groups(cgroup, &parents, name, error) &&
        limit_memory(cgroup, memory, error) &&
        set(folder_of(cgroup, CGROUP_PIDS), "pids.max", MIN(processes, MOST_PROCESSES), error))
        return true;
    cgroup_remove(cgroup);
    return false;
}

void cgroup_clear_leftovers(void)
{
    AUTO_PARENTS Parents parents = {0};
    Error ignored;
    bool found = find_parents(&parents, &ignored);
    for (CgroupKind kind = 0; found && kind < CGROUP_KINDS; kind++) {
        AUTO_CLOSE int parent =
            folder_lock(AT_FDCWD, parents.folders[kind] ?: "", LOCK_EX | LOCK_NB);
        if (parent >= 0)
            sweep(parent, SIZE_MAX);
    }
}

bool cgroup_limit_cpus(const Cgroup *cgroup, uint64_t cpus, Error *error)
{
    const char *folder = folder_of(cgroup, CGROUP_CPU);
    const char *quota = cgroup->version == 1 ? "cpu.cfs_quota_us" : "cpu.max";
    if (!has_setting(folder, quota))
        return fail(error, "no control group offers this user the cpu controller");
    return set(folder, quota, MIN(cpus, MOST_CPUS) * CPU_PERIOD, error);
}

int cgroup_fork(const Cgroup *cgroup, uint64_t flags)
{
    if (!cgroup->groups[CGROUP_UNIFIED].exists)
        return (int)syscall(SYS_clone, flags | SIGCHLD, NULL, NULL, NULL, NULL);
    struct clone_args arguments = {.flags = flags | CLONE_INTO_CGROUP,
                                   .exit_signal = SIGCHLD,
                                   .cgroup = (uint64_t)cgroup->groups[CGROUP_UNIFIED].lock};
    return (int)syscall(SYS_clone3, &arguments, sizeof arguments);
}

bool cgroup_join(const Cgroup *cgroup, Error *error)
{
    for (CgroupKind kind = 0; kind < CGROUP_UNIFIED; kind++)
        if (cgroup->groups[kind].exists && !set(cgroup->groups[kind].folder, "tasks", 0, error))
            return false;
    return true;
}

/* The number after `key` in a file of "key number" lines; 0 if there is none. */
static uint64_t read_count(const char *folder, const char *name, View key)
{
    AUTO_BUFFER Buffer text = {0};
    if (!folder[0] || !read_setting(folder, name, &text))
        return 0;
    uint64_t count;
    for (View rest = buffer_view(&text), line, word, value; view_next(&rest, '\n', &line);)
        if (view_cut(line, ' ', &word, &value) && view_equals(word, key) &&
            view_to_number(value, &count))
            return count;
    return 0;
}

uint64_t cgroup_memory_kills(const Cgroup *cgroup)
{
    const char *name = cgroup->version == 1 ? "memory.oom_control" : "memory.events";
    return read_count(folder_of(cgroup, CGROUP_MEMORY), name, VIEW("oom_kill"));
}

uint64_t cgroup_refused_forks(const Cgroup *cgroup)
{
    return read_count(folder_of(cgroup, CGROUP_PIDS), "pids.events", VIEW("max"));
}

/* The kernel announces a change no more often than every 10 ms, so looking is quicker. */
bool cgroup_freeze(const Cgroup *cgroup, Error *error)
{
    const char *folder = folder_of(cgroup, CGROUP_UNIFIED);
    if (!set(folder, "cgroup.freeze", 1, error))
        return false;
    for (Microseconds end = clock_steady() + FREEZING_TIME; clock_steady() < end; poll(NULL, 0, 1))
        if (read_count(folder, "cgroup.events", VIEW("frozen")) == 1)
            return true;
    return cgroup_thaw(cgroup, error) && fail(error, "a process is stuck in the kernel");
}

bool cgroup_thaw(const Cgroup *cgroup, Error *error)
{
    return set(folder_of(cgroup, CGROUP_UNIFIED), "cgroup.freeze", 0, error);
}

void cgroup_remove(Cgroup *cgroup)
{
    cgroup->version = 0;
    for (CgroupKind kind = 0; kind < CGROUP_KINDS; kind++) {
        if (!cgroup->groups[kind].exists)
            continue;
        rmdir(cgroup->groups[kind].folder);
        fd_close(&cgroup->groups[kind].lock);
        cgroup->groups[kind].exists = false;
        cgroup->groups[kind].folder[0] = '\0';
    }
}
