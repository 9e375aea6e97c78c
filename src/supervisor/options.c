#include "supervisor/options.h"

#include <pwd.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "policy/credentials/credential.h"
#include "supervisor/host_path.h"

#define WORKSPACE "/workspace"

/* A capture holds whatever the guest sent in the clear. */
enum { CAPTURE_MODE = 0600 };

static const char *own(Options *options, char *string)
{
    return *APPEND(options->strings, options->string_count) = string;
}

static bool holds_folder(const char *folder, const char *path)
{
    AUTO_FREE char *real = path && path[0] == '/' ? realpath(path, NULL) : NULL;
    return real && path_below(folder, real);
}

static bool holds_home_of(const char *folder, uid_t uid)
{
    const struct passwd *user = getpwuid(uid);
    return user && holds_folder(folder, user->pw_dir);
}

static bool holds_a_home(const char *folder, uid_t owner)
{
    AUTO_FREE char *parent = string_copy((View){folder, (size_t)(strrchr(folder, '/') - folder)});
    return strcmp(parent, "/home") == 0 || holds_folder(folder, "/home") ||
           holds_folder(folder, getenv("HOME")) || holds_home_of(folder, owner) ||
           (owner != getuid() && holds_home_of(folder, getuid()));
}

static bool find_source(Options *options, View given, Share *share, Error *error)
{
    if (given.length == 0)
        return fail(error, "the folder is missing");
    const char *path = own(options, string_copy(given));
    *APPEND(options->given_folders, options->given_folder_count) = path;
    const char *source = own(options, host_path_resolve(path, &options->sandbox.machine, error));
    struct stat status;
    if (!source)
        return false;
    if (stat(source, &status) != 0)
        return fail_errno(error, "cannot use %s", path);
    if (!S_ISDIR(status.st_mode))
        return fail(error, "%s is not a folder", path);
    if (strcmp(source, "/") == 0 || holds_a_home(source, status.st_uid))
        return fail(error,
                    "%s is or holds a home folder, which a sandbox never sees; choose a project's "
                    "folder",
                    source);
    share->source = source;
    return true;
}

static bool take_suffix(View *text, const char *suffix)
{
    bool present = view_ends_with(*text, view_of(suffix));
    text->length -= present ? strlen(suffix) : 0;
    return present;
}

static bool read_workspace(const char *given, Options *options, Error *error)
{
    if (!given && !options->given.shares_current_folder) {
        options->sandbox.machine.workspace = (Share){.target = WORKSPACE, .mode = SHARE_COPY};
        return true;
    }
    View folder = view_of(given ? given : ".");
    Share share = {.target = WORKSPACE, .mode = SHARE_WRITABLE};
    if (take_suffix(&folder, ":ro"))
        share.mode = SHARE_READ_ONLY;
    else if (take_suffix(&folder, ":copy"))
        share.mode = SHARE_COPY;
    if (!find_source(options, folder, &share, error))
        return fail_while(error,
                          given ? "%sworkspace" : "with no %sworkspace, it is the current folder",
                          options->given.dashes);
    options->sandbox.machine.workspace = share;
    return true;
}

static bool read_target(Options *options, View given, Share *share, Error *error)
{
    AUTO_BUFFER Buffer target = {0};
    for (View part; view_next(&given, '/', &part);) {
        if (view_equals(part, VIEW("..")))
            return fail(error, "the target may not contain \"..\"");
        if (part.length > 0 && !view_equals(part, VIEW(".")))
            buffer_format(&target, "/%.*s", VIEW_ARGS(part));
    }
    share->target = own(options, string_copy(buffer_view(&target)));
    bool taken = !share->target[0] || strcmp(share->target, WORKSPACE) == 0;
    for (size_t i = 0; i < options->sandbox.machine.mount_count; i++)
        taken |= strcmp(share->target, options->mounts[i].target) == 0;
    return !taken || fail(error, "the sandbox already has something at %s",
                          share->target[0] ? share->target : "/");
}

static bool read_mount(const char *given, Options *options, Error *error)
{
    View text = view_of(given), source, target;
    Share share = {.mode = SHARE_READ_ONLY};
    if (take_suffix(&text, ":rw"))
        share.mode = SHARE_WRITABLE;
    else
        take_suffix(&text, ":ro");
    bool has_target = view_cut(text, ':', &source, &target);
    if (has_target && (!view_starts_with(target, VIEW("/")) || view_contains(target, VIEW(":"))))
        return fail(error, "expected DIR[:TARGET][:rw], where TARGET begins with /");
    if (!find_source(options, source, &share, error) ||
        !read_target(options, has_target ? target : view_of(share.source), &share, error))
        return false;
    MachineSpec *machine = &options->sandbox.machine;
    *APPEND(options->mounts, machine->mount_count) = share;
    machine->mounts = options->mounts;
    return true;
}

static bool read_variable(const char *given, Options *options, Error *error)
{
    View name_view, rest;
    bool from_host = !view_cut(view_of(given), '=', &name_view, &rest);
    if (name_view.length == 0)
        return fail(error, "--env needs a name before the =");
    AUTO_FREE char *name = string_copy(name_view);
    if (!options_check_variable(options->sandbox.policy, name, from_host, error))
        return fail_while(error, "%senv %s", options->given.dashes, name);
    const char *value = from_host ? getenv(name) : given + name_view.length + 1;
    if (!value)
        return fail(error, "--env %s: there is no such variable; export it, or write %s=VALUE",
                    name, name);
    environment_set(&options->environment, name, value);
    return true;
}

static bool check_labels(const char *const *labels, Error *error)
{
    for (size_t i = 0; labels[i]; i++) {
        size_t length = strcspn(labels[i], "=");
        if (length == 0 || !labels[i][length])
            return fail(error, "--label %s: expected KEY=VALUE", labels[i]);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strncmp(labels[earlier], labels[i], length + 1) == 0)
                return fail(error, "--label %.*s is given twice", (int)length, labels[i]);
    }
    return true;
}

static bool check_for_secrets(const Options *options, const char *const *words, const char *article,
                              const char *name, Error *error)
{
    AUTO_FREE char *where = string_format("%s %s%s", article, options->given.dashes, name);
    return options_check_words(options->sandbox.policy, words, where, error);
}

static bool read_words(Options *options, Error *error)
{
    const GivenOptions *given = &options->given;
    /* These come first, because later messages quote what was given. */
    if (!check_for_secrets(options, given->labels, "a", "label", error) ||
        !check_for_secrets(options, given->env, "an", "env", error))
        return false;
    for (size_t i = 0; given->env[i]; i++)
        if (!read_variable(given->env[i], options, error))
            return false;
    return check_for_secrets(options, environment_list(&options->environment), "an", "env",
                             error) &&
           check_labels(given->labels, error);
}

/* A path may lead through a writable folder that is named only after it. */
static bool check_links_again(const Options *options, Error *error)
{
    for (size_t i = 0; i < options->given_folder_count; i++) {
        AUTO_FREE char *real =
            host_path_resolve(options->given_folders[i], &options->sandbox.machine, error);
        if (!real)
            return false;
    }
    return true;
}

static bool read_folders(Options *options, Error *error)
{
    const GivenOptions *given = &options->given;
    const char *folder = given->cwd;
    if (folder && folder[0] != '/')
        folder = own(options, string_format(WORKSPACE "/%s", folder));
    options->folder = folder ? folder : WORKSPACE;
    if (!read_workspace(given->workspace, options, error))
        return false;
    for (const char *const *mount = given->mounts; *mount; mount++)
        if (!read_mount(*mount, options, error))
            return fail_while(error, "%smount %s", given->dashes, *mount);
    return check_links_again(options, error);
}

/* Naming a VMM asks for a microVM. */
static bool read_vmm(GivenOptions *given, Error *error)
{
    if (!given->vmm)
        return true;
    if (strcmp(given->vmm, "qemu") != 0 && strcmp(given->vmm, "firecracker") != 0)
        return fail(error, "%svmm must be qemu or firecracker", given->dashes);
    if (strcmp(given->isolation, "auto") == 0)
        given->isolation = "microvm";
    return strcmp(given->isolation, "microvm") == 0 ||
           fail(error, "%svmm applies only to the microvm isolation", given->dashes);
}

/* Packets can split, repeat and reorder a secret, so no search of them could be relied on. */
static bool check_capture(const GivenOptions *given, const Policy *policy, Error *error)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++)
        if (credentials[i].expose && given->pcap)
            return fail(error,
                        "%spcap: the capture could hold the secret of the credential %s (%s), "
                        "which has `expose`; leave out one of the two",
                        given->dashes, credentials[i].name, credentials[i].place);
    return true;
}

static GivenOptions with_defaults(GivenOptions given)
{
    static const char *const NOTHING[] = {NULL};
    const char *const **lists[] = {&given.mounts, &given.hide, &given.env, &given.labels};
    for (size_t i = 0; i < COUNT(lists); i++)
        if (!*lists[i])
            *lists[i] = NOTHING;
    if (!given.isolation)
        given.isolation = "auto";
    return given;
}

bool options_read(const GivenOptions *given, const Policy *policy, Options *options, Error *error)
{
    options->given = with_defaults(*given);
    options->sandbox = (SandboxSpec){
        .policy = policy,
        .limits = *policy_limits(policy),
        .machine = {.state = given->state,
                    .hidden_globs = options->given.hide,
                    .vmm = given->vmm,
                    .warn = given->warn},
        .labels = options->given.labels,
        .capture = -1,
    };
    return read_words(options, error) && read_folders(options, error) &&
           options_lower_limits(given, &options->sandbox.limits, error) &&
           read_vmm(&options->given, error) && check_capture(given, policy, error);
}

static bool open_image(Options *options, ImageProgress progress, Error *error)
{
    const GivenOptions *given = &options->given;
    AUTO_FREE char *path = host_path_resolve(given->image, &options->sandbox.machine, error);
    options->image = path ? image_open(given->state, path, progress, error) : NULL;
    return options->image || fail_while(error, "%simage", given->dashes);
}

bool options_prepare(Options *options, ImageProgress progress, Error *error)
{
    const GivenOptions *given = &options->given;
    SandboxSpec *sandbox = &options->sandbox;
    sandbox->isolation =
        isolation_choose(given->isolation, sandbox->limits.isolation, given->warn, error);
    if (!sandbox->isolation ||
        (given->image && !options->image && !open_image(options, progress, error)))
        return false;
    sandbox->machine.image = options->image;
    return true;
}

bool options_open_capture(Options *options, Error *error)
{
    const GivenOptions *given = &options->given;
    if (!given->pcap)
        return true;
    options->sandbox.capture =
        host_path_create(given->pcap, CAPTURE_MODE, &options->sandbox.machine, error);
    return options->sandbox.capture >= 0 || fail_while(error, "%spcap", given->dashes);
}

void options_free(Options *options)
{
    if (options->given.pcap)
        fd_close(&options->sandbox.capture);
    image_free(options->image);
    environment_free(&options->environment);
    for (size_t i = 0; i < options->string_count; i++)
        free(options->strings[i]);
    free(options->strings);
    free(options->mounts);
    free(options->given_folders);
}
