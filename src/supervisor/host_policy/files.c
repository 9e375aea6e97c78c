#include "supervisor/host_policy/files.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "supervisor/host_policy/starter.h"
#include "supervisor/host_policy/surroundings.h"

#define SYSTEM_FOLDER "/etc/weir"

/* In doubt it is there, so that a policy that cannot be read is never passed over. */
static bool is_there(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR);
}

Surroundings policy_surroundings(void)
{
    Surroundings surroundings = HOST_SURROUNDINGS;
    if (is_there(SYSTEM_FOLDER "/floor.yaml"))
        surroundings.floor = SYSTEM_FOLDER "/floor.yaml";
    return surroundings;
}

/* What the caller itself names may be a pipe. */
static bool read_given(const char *path, Position position, Buffer *out, Remarks *remarks)
{
    Error error;
    bool is_read = file_read(path, POLICY_SIZE_LIMIT, out, &error);
    if (!is_read)
        mistake_at(remarks, position, error.message);
    return is_read;
}

Policy *policy_from_file(const char *path, const char *floor, Remarks *remarks)
{
    AUTO_BUFFER Buffer text = {0}, floor_text = {0};
    if (!read_given(path, (Position){0}, &text, remarks) ||
        (floor && !read_given(floor, (Position){.file = "the floor"}, &floor_text, remarks)))
        return NULL;
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *absolute = here ? path_from(here, path) : NULL;
    AUTO_FREE char *other_floor = here && floor ? path_from(here, floor) : NULL;
    Surroundings surroundings = policy_surroundings();
    if (floor) {
        surroundings.floor = other_floor ? other_floor : floor;
        surroundings.floor_text = &floor_text;
    }
    PolicyFile file = {path, absolute ? absolute : path, buffer_view(&text)};
    return policy_load(file, &surroundings, remarks);
}

void remarks_tell(const Remarks *remarks, void (*tell)(void *context, const char *line),
                  void *context)
{
    for (size_t i = 0; i < remarks->count; i++) {
        AUTO_BUFFER Buffer line = {0};
        remark_describe(&remarks->items[i], &line);
        tell(context, buffer_string(&line));
    }
    size_t unsaid = remarks->mistakes + remarks->warnings - remarks->count;
    AUTO_FREE char *rest = string_format("and %zu more", unsaid);
    if (unsaid > 0)
        tell(context, rest);
}

/* NULL for a user without a home. A relative path would lead into the workspace. */
static char *user_folder(void)
{
    const char *base = getenv("XDG_CONFIG_HOME");
    if (base && base[0] == '/')
        return string_format("%s/weir", base);
    const char *home = getenv("HOME");
    if (!home || home[0] != '/') {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    return home[0] == '/' ? string_format("%s/.config/weir", home) : NULL;
}

/* By way of another name, so that a run at the same moment never reads half of it. */
static bool save_starter(const char *folder, const char *path, View text,
                         void (*on_saved)(const char *notice), Error *error)
{
    AUTO_FREE char *draft = string_format("%s.%d", path, getpid());
    if (!folder_make(folder, 0700, error) || !file_write(draft, text, 0600, error) ||
        (rename(draft, path) != 0 && !fail_errno(error, "cannot write %s", path))) {
        unlink(draft);
        return fail_while(error, "no --policy was given, and a starter policy cannot be saved");
    }
    AUTO_FREE char *notice =
        string_format("saved a starter policy, which allows only package downloads, as %s", path);
    on_saved(notice);
    return true;
}

char *policy_find_default(void (*on_saved)(const char *notice), Error *error)
{
    AUTO_FREE char *folder = user_folder();
    AUTO_FREE char *path = folder ? string_format("%s/policy.yaml", folder) : NULL;
    if (path && is_there(path))
        return string_copy(view_of(path));
    if (is_there(SYSTEM_FOLDER "/policy.yaml"))
        return string_copy(VIEW(SYSTEM_FOLDER "/policy.yaml"));
    if (!path || !on_saved) {
        fail(error, "there is no policy yet; write one with `weir policy init > policy.yaml`, and "
                    "give it with --policy");
        return NULL;
    }
    AUTO_BUFFER Buffer text = {0};
    policy_starter(&text);
    return save_starter(folder, path, buffer_view(&text), on_saved, error)
               ? string_copy(view_of(path))
               : NULL;
}
