#include "vmm/workspace/hide_glob.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/paths.h"

static bool next_name(View *path, View *name)
{
    while (view_next(path, '/', name))
        if (name->length > 0 && !view_equals(*name, VIEW(".")))
            return true;
    return false;
}

static bool name_matches(View glob, View name)
{
    char glob_text[PATH_MAX], name_text[NAME_MAX + 1];
    snprintf(glob_text, sizeof glob_text, "%.*s", VIEW_ARGS(glob));
    snprintf(name_text, sizeof name_text, "%.*s", VIEW_ARGS(name));
    return fnmatch(glob_text, name_text, 0) == 0;
}

/* On a mismatch, only the latest "**" takes one name more, so the time is never exponential. */
static bool path_matches(View glob, View path)
{
    View glob_mark = {0}, path_mark = {0}, part, name;
    for (bool marked = false;;) {
        bool has_part = next_name(&glob, &part);
        if (has_part && view_equals(part, VIEW("**"))) {
            marked = true;
            glob_mark = glob;
            path_mark = path;
        } else if (!next_name(&path, &name)) {
            return !has_part;
        } else if (!has_part || !name_matches(part, name)) {
            if (!marked || !next_name(&path_mark, &name))
                return false;
            glob = glob_mark;
            path = path_mark;
        }
    }
}

static bool whole_path_matches(const char *glob, const char *top, const char *path)
{
    AUTO_FREE char *whole = path_from(top, path);
    return path_matches(view_of(glob), view_of(whole));
}

bool hide_glob_matches(const char *glob, const Share *share, const char *path)
{
    const char *slash = strchr(glob, '/'), *name = strrchr(path, '/');
    if (!slash || slash[1] == '\0')
        return path_matches(view_of(glob), view_of(name ? name : path));
    return path_matches(view_of(glob), view_of(path)) ||
           (slash == glob && (whole_path_matches(glob, share->source, path) ||
                              whole_path_matches(glob, share->target, path)));
}

typedef struct {
    Protections *plan;
    const char *const *globs;
    bool *has_matched; /* for each of them */
} Search;

static bool any_matches(const Search *search, const Share *share, const char *path)
{
    bool any = false;
    for (size_t i = 0; search->globs[i]; i++)
        if (hide_glob_matches(search->globs[i], share, path))
            any = search->has_matched[i] = true;
    return any;
}

static bool search_in(const Search *search, const Share *share, const char *folder, Error *error)
{
    AUTO_LISTING DIR *listing = listing_open(AT_FDCWD, folder);
    if (!listing && errno == EACCES)
        protections_add(search->plan, folder, PROTECT_SECRET); /* who knows what lies in it */
    else if (!listing && errno != ENOENT && errno != ENOTDIR)
        return fail_errno(error, "cannot search %s for files to hide", folder);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_FREE char *path = path_from(folder, entry->d_name);
        if (any_matches(search, share, path_below(share->source, path)))
            protections_add(search->plan, path, PROTECT_SECRET);
        else if (entry->d_type == DT_DIR && !search_in(search, share, path, error))
            return false;
    }
    return true;
}

bool hide_glob_apply(Protections *plan, const MachineSpec *machine, Error *error)
{
    size_t count = 0;
    while (machine->hidden_globs && machine->hidden_globs[count])
        count++;
    AUTO_FREE bool *has_matched = allocate(count, sizeof *has_matched);
    Search search = {plan, machine->hidden_globs, has_matched};
    for (size_t i = 0; count > 0 && i < plan->share_count; i++)
        if (!search_in(&search, &plan->shares[i], plan->shares[i].source, error))
            return false;
    /* A slip of the pen would otherwise leave a secret in sight, unnoticed. */
    for (size_t i = 0; i < count; i++) {
        if (has_matched[i])
            continue;
        AUTO_FREE char *message = string_format("--hide \"%s\" hides nothing", search.globs[i]);
        machine->warn(message);
    }
    return true;
}
