#include "vmm/workspace/protections.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/workspace/git_files.h"
#include "vmm/workspace/hide_glob.h"

enum { MOST_LINKS = 40 };

/* Among the host's programs lie settings that may hold a registry's token or a proxy's password. */
static const char *const CLIENT_SETTINGS[] = {
    "/usr/etc/npmrc",      "/usr/local/etc/npmrc",     "/usr/local/etc/yarnrc", "/usr/pip.conf",
    "/usr/local/pip.conf", "/usr/local/etc/gitconfig", "/opt/conda/.condarc",
};

static bool is_shared(const Protections *plan, const char *path, bool writable)
{
    for (size_t i = 0; i < plan->share_count; i++)
        if (path_below(plan->shares[i].source, path) &&
            (!writable || plan->shares[i].mode == SHARE_WRITABLE))
            return true;
    return false;
}

static void record(Protections *plan, const char *path, ProtectionKind kind)
{
    if (kind != PROTECT_SECRET && !is_shared(plan, path, true))
        return;
    /* Repeats come close together, and one that slips through only costs a mount. */
    for (size_t i = plan->count - MIN(plan->count, 256); i < plan->count; i++)
        if (plan->items[i].kind == kind && strcmp(plan->items[i].path, path) == 0)
            return;
    *APPEND(plan->items, plan->count) = (Protection){string_copy(view_of(path)), kind};
}

typedef enum { PATH_FOUND, PATH_LACKS_END, PATH_LACKS_FOLDER, PATH_BLOCKED } Outcome;

/* Follows `path` from `place` as the kernel would, and leaves in `place` where that stops. */
static Outcome follow(Protections *plan, Buffer *place, View path, int *links)
{
    if (view_starts_with(path, VIEW("/")))
        buffer_truncate(place, 0);
    for (View name; view_next(&path, '/', &name);) {
        size_t folder = buffer_length(place);
        if (name.length == 0 || view_equals(name, VIEW(".")))
            continue;
        if (view_equals(name, VIEW(".."))) {
            const char *whole = buffer_string(place), *slash = strrchr(whole, '/');
            buffer_truncate(place, slash ? (size_t)(slash - whole) : 0);
            continue;
        }
        buffer_format(place, "/%.*s", VIEW_ARGS(name));
        char target[PATH_MAX];
        ssize_t length = readlink(buffer_string(place), target, sizeof target);
        if (length < 0 && errno == ENOENT)
            return path.length > 0 ? PATH_LACKS_FOLDER : PATH_LACKS_END;
        if (length < 0 && errno != EINVAL) {
            buffer_truncate(place, folder);
            return PATH_BLOCKED;
        }
        record(plan, buffer_string(place), PROTECT_NAME);
        if (length < 0)
            continue;
        if (++*links > MOST_LINKS)
            return PATH_BLOCKED;
        buffer_truncate(place, folder);
        AUTO_FREE char *rest = string_format("%.*s%s%.*s", (int)length, target,
                                             path.length > 0 ? "/" : "", VIEW_ARGS(path));
        return follow(plan, place, view_of(rest), links);
    }
    return PATH_FOUND;
}

void protections_add(Protections *plan, const char *path, ProtectionKind kind)
{
    AUTO_BUFFER Buffer place = {0};
    if (follow(plan, &place, view_of(path), &(int){0}) == PATH_FOUND && buffer_length(&place) > 0)
        record(plan, buffer_string(&place), kind);
}

static bool hold_stand_in(Protections *plan, const char *path, const char *contents)
{
    return stand_in_hold(APPEND(plan->stand_ins, plan->stand_in_count), path, contents);
}

bool protections_reserve(Protections *plan, const char *path, const char *contents, Error *error)
{
    AUTO_BUFFER Buffer buffer = {0};
    Outcome outcome = follow(plan, &buffer, view_of(path), &(int){0});
    const char *place = buffer_string(&buffer);
    if (!is_shared(plan, place, true))
        return true;
    if (outcome == PATH_BLOCKED)
        return fail(error, "cannot protect %s: the path stops at %s", path, place);
    if (!hold_stand_in(plan, place, outcome == PATH_LACKS_FOLDER ? NULL : contents) &&
        outcome != PATH_FOUND) {
        if (errno == EROFS)
            return true;
        if (errno != EACCES)
            return fail_errno(error, "cannot make a stand-in at %s", place);
        *strrchr(place, '/') = '\0'; /* the guest might chmod the folder that we cannot write */
    }
    record(plan, place, PROTECT_CONTENTS);
    return true;
}

/* A listening socket answers whoever can name it, even through a read-only mount. */
static bool hide_listening_sockets(Protections *plan, Error *error)
{
    AUTO_BUFFER Buffer table = {0};
    if (!file_read("/proc/self/net/unix", 256 * MIB, &table, error))
        return false;
    View rest = buffer_view(&table);
    for (View line, before, after; view_next(&rest, '\n', &line);) {
        if (!view_cut(line, '/', &before, &after) || !view_ends_with(before, VIEW(" ")))
            continue;
        AUTO_FREE char *name = string_format("/%.*s", VIEW_ARGS(after));
        AUTO_FREE char *path = realpath(name, NULL);
        struct stat status;
        if (path && is_shared(plan, path, false) && stat(path, &status) == 0 &&
            S_ISSOCK(status.st_mode))
            record(plan, path, PROTECT_SECRET);
    }
    return true;
}

static int by_target_length(const void *a, const void *b)
{
    const Share *first = a, *second = b;
    return (int)strlen(first->target) - (int)strlen(second->target);
}

static void list_shares(Protections *plan, const MachineSpec *machine)
{
    for (size_t i = 0; i <= machine->mount_count; i++)
        if (machine_spec_share(machine, i)->source)
            *APPEND(plan->shares, plan->share_count) = *machine_spec_share(machine, i);
    if (plan->share_count > 1)
        qsort(plan->shares, plan->share_count, sizeof *plan->shares, by_target_length);
}

static bool check_share(const Protections *plan, const Share *share, Error *error)
{
    if (strcmp(share->source, "/") == 0 || path_below("/proc", share->source) ||
        path_below("/sys", share->source))
        return fail(error, "cannot share %s: it holds the host's kernel settings", share->source);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].kind == PROTECT_SECRET && path_below(plan->items[i].path, share->source))
            return fail(error, "cannot share %s: a sandbox may not see %s", share->source,
                        plan->items[i].path);
    return true;
}

/* A share inside another needs a folder of the host's to be mounted on, which must not stay. */
static bool hold_target(Protections *plan, const Share *share, Error *error)
{
    const Share *outer = NULL;
    for (const Share *other = plan->shares; other < share; other++)
        if (path_below(other->target, share->target))
            outer = other;
    if (!outer || outer->mode == SHARE_COPY)
        return true;
    AUTO_BUFFER Buffer path = {0};
    buffer_add(&path, view_of(outer->source));
    for (View rest = view_of(path_below(outer->target, share->target)), name;
         view_next(&rest, '/', &name);) {
        buffer_format(&path, "/%.*s", VIEW_ARGS(name));
        const char *folder = buffer_string(&path);
        if (outer->mode == SHARE_READ_ONLY && access(folder, F_OK) != 0)
            return fail(error, "cannot mount %s inside a read-only folder: make %s first",
                        share->source, folder);
        /* Behind a link, it is the jail's builder who knows where the path leads. */
        if (outer->mode == SHARE_WRITABLE && !hold_stand_in(plan, folder, NULL))
            break;
    }
    return true;
}

static bool plan_for_shares(Protections *plan, const MachineSpec *machine, Error *error)
{
    for (size_t i = 0; i < plan->share_count; i++)
        if (!check_share(plan, &plan->shares[i], error))
            return false;
    if (!hide_glob_apply(plan, machine, error))
        return false;
    for (const Share *share = plan->shares; share < plan->shares + plan->share_count; share++)
        if (!hold_target(plan, share, error) ||
            (share->mode == SHARE_WRITABLE && !git_files_protect(plan, share->source, error)))
            return false;
    return hide_listening_sockets(plan, error);
}

bool protections_plan(Protections *plan, const MachineSpec *machine, bool with_shares, Error *error)
{
    if (with_shares)
        list_shares(plan, machine);
    AUTO_FREE char *here = allocated(get_current_dir_name() ?: strdup("/"));
    AUTO_FREE char *state = path_from(here, machine->state);
    protections_add(plan, state, PROTECT_SECRET);
    for (const char *const *file = machine->hidden_files; file && *file; file++)
        protections_add(plan, *file, PROTECT_SECRET);
    for (const char *const *file = machine->read_only_files; file && *file; file++)
        protections_add(plan, *file, PROTECT_CONTENTS);
    for (size_t i = 0; i < COUNT(CLIENT_SETTINGS); i++)
        protections_add(plan, CLIENT_SETTINGS[i], PROTECT_SECRET);

    return plan->share_count == 0 || plan_for_shares(plan, machine, error);
}

void protections_free(Protections *plan)
{
    /* A folder comes before what is in it. */
    while (plan->stand_in_count > 0)
        stand_in_release(&plan->stand_ins[--plan->stand_in_count]);
    for (size_t i = 0; i < plan->count; i++)
        free(plan->items[i].path);
    free(plan->stand_ins);
    free(plan->items);
    free(plan->shares);
    *plan = (Protections){0};
}
