#include "cli/attach/handout.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/paths.h"
#include "policy/registries/kind.h"
#include "supervisor/provision.h"
#include "vmm/mounts.h"

/* Where the variables expect the guest to have the folder. */
#define MOUNT_POINT "/etc/weir"
#define BUNDLE "bundle.pem"
#define DESCRIPTION "attach.json"
#define DRAFT "." DESCRIPTION

/* These describe weir's own guests. */
static const char *const LEFT_OUT[] = {
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "PIP_BREAK_SYSTEM_PACKAGES", "TAR_OPTIONS",
};

struct Handout {
    char *path;
    int folder;
    bool is_new;
    char **made; /* each folder before what is in it */
    size_t made_count;
};

static bool is_empty(int folder)
{
    AUTO_LISTING DIR *listing = listing_open(folder, ".");
    return listing && !listing_next(listing);
}

Handout *handout_open(const char *path, Error *error)
{
    Handout *handout = NEW(Handout);
    handout->is_new = mkdir(path, 0755) == 0;
    handout->folder =
        handout->is_new || errno == EEXIST ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (handout->folder < 0 || !(handout->path = realpath(path, NULL)))
        fail_errno(error, "cannot make the folder %s", path);
    else if (!is_empty(handout->folder))
        fail(error, "%s is not empty: name a new folder, or remove what is in it", path);
    else
        return handout;
    handout_remove(handout);
    return NULL;
}

const char *handout_path(const Handout *handout)
{
    return handout->path;
}

/* The guest may be able to write here, so no link is followed. `*name` is the path's last part. */
static int open_parent(const Handout *handout, const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path;
    AUTO_FREE char *parent = string_copy((View){path, slash ? (size_t)(slash - path) : 0});
    return open_exactly(handout->folder, parent);
}

static void remember(Handout *handout, const char *path)
{
    *APPEND(handout->made, handout->made_count) = string_copy(view_of(path));
}

static void make_parents(Handout *handout, const char *path)
{
    for (const char *slash = path, *name; (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *folder = string_copy((View){path, (size_t)(slash - path)});
        AUTO_CLOSE int parent = open_parent(handout, folder, &name);
        if (mkdirat(parent, name, 0755) == 0)
            remember(handout, folder);
    }
}

static bool add_file(Handout *handout, const char *path, View contents, mode_t mode, Error *error)
{
    make_parents(handout, path);
    const char *name;
    AUTO_CLOSE int parent = open_parent(handout, path, &name);
    AUTO_CLOSE int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd >= 0)
        remember(handout, path);
    return (fd >= 0 && fd_write_all(fd, contents)) ||
           fail_errno(error, "cannot write %s/%s", handout->path, path);
}

static bool add_link(Handout *handout, const char *name, const char *target, Error *error)
{
    if (!target)
        return true;
    if (symlinkat(target, handout->folder, name) != 0)
        return fail_errno(error, "cannot make %s/%s", handout->path, name);
    remember(handout, name);
    return true;
}

static bool add_guest_file(Handout *handout, const GuestFile *file, Error *error)
{
    if (file->flags) /* only fits the host's own programs */
        return true;
    AUTO_FREE char *elsewhere = string_format("files%s", file->path);
    const char *path = strcmp(file->path, GUEST_BUNDLE) == 0
                           ? BUNDLE
                           : path_below(MOUNT_POINT, file->path) ?: elsewhere;
    return add_file(handout, path, buffer_view(&file->contents), 0644, error);
}

static bool is_left_out(View name)
{
    for (size_t i = 0; i < COUNT(LEFT_OUT); i++)
        if (view_equals(name, view_of(LEFT_OUT[i])))
            return true;
    return false;
}

/* Private, because a credential with `expose` puts its secret here. */
static bool add_variables(Handout *handout, const char *const *variables, Error *error)
{
    AUTO_WIPE Buffer lines = {0};
    for (View name, value; *variables; variables++) {
        view_cut(view_of(*variables), '=', &name, &value);
        if (strpbrk(*variables, "\r\n"))
            return fail(error, "%.*s has more than one line, which an env file cannot hold",
                        VIEW_ARGS(name));
        if (view_equals(value, VIEW(GUEST_BUNDLE)))
            value = VIEW(MOUNT_POINT "/" BUNDLE);
        if (!is_left_out(name))
            buffer_format(&lines, "%.*s=%.*s\n", VIEW_ARGS(name), VIEW_ARGS(value));
    }
    return add_file(handout, "env", buffer_view(&lines), 0600, error);
}

static bool add_description(Handout *handout, const char *id, const Attachment *attachment,
                            Error *error)
{
    const char *const members[][2] = {
        {"sandbox", id},
        {"netns", attachment->joined ?: attachment->network_path},
        {"userns", attachment->user_path},
        {"tap", attachment->kind == LINK_TAP ? GATEWAY_LINK : NULL},
        {"address", GUEST_ADDRESS},
        {"netmask", GUEST_NETMASK},
        {"gateway", GATEWAY_ADDRESS},
        {"resolver", GATEWAY_ADDRESS},
        {"mac", GUEST_MAC},
    };
    AUTO_BUFFER Buffer text = {0};
    Json json = json_onto(&text);
    json_begin_object(&json);
    for (size_t i = 0; i < COUNT(members); i++)
        if (members[i][1])
            json_string(json_key(&json, members[i][0]), view_of(members[i][1]));
    json_number(json_key(&json, "mtu"), GATEWAY_MTU);
    json_end_object(&json);
    buffer_add_byte(&text, '\n');
    remember(handout, DESCRIPTION);
    return add_file(handout, DRAFT, buffer_view(&text), 0644, error) &&
           (renameat(handout->folder, DRAFT, handout->folder, DESCRIPTION) == 0 ||
            fail_errno(error, "cannot write %s/" DESCRIPTION, handout->path));
}

bool handout_fill(Handout *handout, const Sandbox *sandbox, const Policy *policy,
                  const Attachment *attachment, Error *error)
{
    __attribute__((cleanup(guest_setup_free))) GuestSetup setup = {0};
    Provision provision = {.policy = policy,
                           .authority = sandbox_certificate(sandbox),
                           .placeholders = sandbox_placeholders(sandbox)};
    provision_guest(&provision, &setup);
    for (size_t i = 0; i < setup.file_count; i++)
        if (!add_guest_file(handout, &setup.files[i], error))
            return false;
    return add_variables(handout, environment_list(&setup.environment), error) &&
           add_file(handout, "resolv.conf", VIEW("nameserver " GATEWAY_ADDRESS "\n"), 0644,
                    error) &&
           add_link(handout, "netns", attachment->network_path, error) &&
           add_link(handout, "userns", attachment->user_path, error) &&
           add_description(handout, sandbox_id(sandbox), attachment, error);
}

void handout_remove(Handout *handout)
{
    if (!handout)
        return;
    while (handout->made_count > 0) {
        AUTO_FREE char *path = handout->made[--handout->made_count];
        const char *name;
        AUTO_CLOSE int parent = open_parent(handout, path, &name);
        if (unlinkat(parent, name, 0) != 0)
            unlinkat(parent, name, AT_REMOVEDIR);
    }
    if (handout->is_new && handout->path)
        rmdir(handout->path);
    fd_close(&handout->folder);
    free(handout->made);
    free(handout->path);
    free(handout);
}
