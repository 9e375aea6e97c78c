#include "vmm/workspace/git_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/table.h"
#include "vmm/workspace/git_config.h"

/* For stand-ins. They mean to git what a missing file means. */
#define NO_SETTINGS "# A placeholder, which weir removes when its sandbox ends.\n"
#define NO_OTHER_FOLDER "././.\n"

enum { DEEPEST_INCLUDE = 10, MOST_FILES = 10000 };

typedef struct {
    Protections *plan;
    Table seen; /* work trees and git folders, by their real paths, which it owns */
    size_t files_read;
    Error *error;
} Search;

typedef struct {
    const char *git;  /* its own git folder */
    const char *tree; /* where its hooks run */
    bool has_worktree_config;
} Repository;

static bool protect_tree(Search *search, const char *tree);
static bool protect_git_folder(Search *search, const char *git, const char *tree);

static bool is_new(Search *search, const char *folder, const char *role)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    char *key = string_format("%s %s", role, real ? real : "");
    if (!real || table_get(&search->seen, view_of(key))) {
        free(key);
        return false;
    }
    table_put(&search->seen, view_of(key), key);
    return true;
}

static bool exists(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_from(folder, name);
    return faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* An earlier guest may have left a pipe, or a link into /proc, whose reading never ends. */
static bool read_regular(const char *path, Buffer *out)
{
    struct stat status;
    Error ignored;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0 &&
           file_read(path, 16 * MIB, out, &ignored);
}

/* Where a file that holds `prefix` and a path points, or NULL. */
static char *read_pointer(const char *folder, const char *name, View prefix)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_BUFFER Buffer contents = {0};
    if (!read_regular(path, &contents) || !view_starts_with(buffer_view(&contents), prefix))
        return NULL;
    View text = view_after(buffer_view(&contents), prefix.length);
    while (view_ends_with(text, VIEW("\n")) || view_ends_with(text, VIEW("\r")))
        text.length--;
    AUTO_FREE char *target = string_copy(text);
    return path_from(folder, target);
}

static char *expand(const char *folder, const char *path)
{
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? path_from(home, path + 2)
                                               : path_from(folder, path);
}

static bool reserve(Search *search, const char *folder, const char *name, const char *contents)
{
    AUTO_FREE char *path = expand(folder, name);
    return protections_reserve(search->plan, path, contents, search->error);
}

/* Hooks are often links to scripts in the work tree. */
static bool protect_hooks(Search *search, const char *folder, const char *name)
{
    AUTO_FREE char *hooks = expand(folder, name);
    AUTO_LISTING DIR *listing = opendir(hooks);
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (entry->d_type == DT_LNK && !reserve(search, hooks, entry->d_name, NO_SETTINGS))
            return false;
    return reserve(search, folder, name, NULL);
}

static bool protect_config(Search *search, Repository *repository, const char *folder,
                           const char *name, int depth)
{
    AUTO_FREE char *path = expand(folder, name);
    if (depth > DEEPEST_INCLUDE || ++search->files_read > MOST_FILES)
        return fail(search->error, "git's configuration includes too many files, at %s", path);
    AUTO_BUFFER Buffer text = {0};
    bool safe = reserve(search, folder, name, NO_SETTINGS);
    if (!read_regular(path, &text))
        return safe;
    *strrchr(path, '/') = '\0';

    GitConfig config = {.rest = buffer_view(&text)};
    while (safe && git_config_next(&config)) {
        const char *key = buffer_string(&config.key), *value = buffer_string(&config.value);
        if (strcmp(key, "extensions.worktreeconfig") == 0)
            repository->has_worktree_config = true;
        else if (value[0] == '\0')
            continue;
        else if (strcmp(key, "core.hookspath") == 0)
            safe = protect_hooks(search, repository->tree, value);
        else if (strcmp(key, "include.path") == 0 || strcmp(key, "includeif.path") == 0)
            safe = protect_config(search, repository, path, value, depth + 1);
        else if (strcmp(key, "core.worktree") == 0) {
            AUTO_FREE char *tree = path_from(repository->git, value);
            safe = protect_tree(search, tree);
        }
    }
    git_config_free(&config);
    return safe;
}

/* The user's own settings can name a hooks folder in every work tree. */
static bool protect_settings(Search *search, Repository *repository, const char *common)
{
    const char *home = getenv("HOME"), *settings = getenv("XDG_CONFIG_HOME");
    const struct {
        const char *folder, *name;
    } files[] = {{"/etc", "gitconfig"},
                 {home, ".gitconfig"},
                 {home, ".config/git/config"},
                 {settings, "git/config"}};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i].folder && exists(files[i].folder, files[i].name) &&
            !protect_config(search, repository, files[i].folder, files[i].name, 0))
            return false;
    return protect_config(search, repository, common, "config", 0) &&
           (!repository->has_worktree_config ||
            protect_config(search, repository, repository->git, "config.worktree", 0));
}

/* Submodules' git folders lie at any depth, since their names may hold slashes. */
static bool protect_inner_folders(Search *search, const char *parent, const char *name)
{
    AUTO_FREE char *folder = path_from(parent, name);
    if (exists(folder, "HEAD")) {
        AUTO_FREE char *link = read_pointer(folder, "gitdir", VIEW(""));
        AUTO_FREE char *tree = link ? strndup(link, (size_t)(strrchr(link, '/') - link)) : NULL;
        if (!protect_git_folder(search, folder, folder) || (tree && !protect_tree(search, tree)))
            return false;
        if (exists(folder, "objects") || link)
            return true;
    }
    AUTO_LISTING DIR *listing = listing_open(AT_FDCWD, folder);
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (entry->d_type == DT_DIR && !protect_inner_folders(search, folder, entry->d_name))
            return false;
    return true;
}

static bool protect_git_folder(Search *search, const char *git, const char *tree)
{
    if (!is_new(search, git, tree))
        return true;
    /* With a `commondir`, git takes hooks and configuration from the folder that it names. */
    if (!reserve(search, git, "commondir", NO_OTHER_FOLDER))
        return false;
    AUTO_FREE char *named = read_pointer(git, "commondir", VIEW(""));
    AUTO_FREE char *link = path_from(git, "gitdir");
    protections_add(search->plan, link, PROTECT_CONTENTS);
    const char *common = named ? named : git;
    Repository repository = {.git = git, .tree = tree};
    if (!protect_hooks(search, common, "hooks") || !protect_settings(search, &repository, common))
        return false;
    return !is_new(search, git, "inner") || (protect_inner_folders(search, git, "modules") &&
                                             protect_inner_folders(search, git, "worktrees"));
}

static bool protect_tree(Search *search, const char *tree)
{
    if (!exists(tree, ".git") || !is_new(search, tree, "tree"))
        return true;
    AUTO_FREE char *entry = path_from(tree, ".git");
    AUTO_FREE char *elsewhere = read_pointer(tree, ".git", VIEW("gitdir: "));
    if (exists(entry, "."))
        return protect_git_folder(search, entry, tree);
    protections_add(search->plan, entry, PROTECT_CONTENTS);
    if (elsewhere && !exists(elsewhere, "."))
        return reserve(search, tree, elsewhere, NULL);
    return !elsewhere || protect_git_folder(search, elsewhere, tree);
}

static bool protect_all(Search *search, const char *folder)
{
    AUTO_FREE char *outer = string_copy(view_of(folder));
    while (outer[0] && !exists(outer, ".git"))
        *strrchr(outer, '/') = '\0';
    if (outer[0] && !protect_tree(search, outer))
        return false;
    if (exists(folder, "HEAD") && exists(folder, "objects") && exists(folder, "refs") &&
        !protect_git_folder(search, folder, folder))
        return false;

    AUTO_LISTING DIR *listing = listing_open(AT_FDCWD, folder);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        AUTO_FREE char *inner = path_from(folder, entry->d_name);
        if (entry->d_type == DT_DIR && !protect_tree(search, inner))
            return false;
    }
    return true;
}

bool git_files_protect(Protections *plan, const char *folder, Error *error)
{
    Search search = {.plan = plan, .error = error};
    bool safe = protect_all(&search, folder);
    table_free_values(&search.seen);
    return safe;
}
