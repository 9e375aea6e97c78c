#include "supervisor/secrets/reach.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/paths.h"
#include "supervisor/secrets/steps.h"

#define SHELL_SEPARATORS " \t;&|<>()`="

static bool passes_through(const Steps *steps, const Share *share)
{
    for (size_t i = 0; i < steps->count && share->source; i++) {
        AUTO_FREE char *place = path_from(steps->items[i].folder, steps->items[i].name);
        if (path_below(share->source, place))
            return true;
    }
    return false;
}

/* A share that the path leads into or through, a writable one before others; or NULL. */
static const Share *share_of(const MachineSpec *machine, View text)
{
    if (!view_starts_with(text, VIEW("/")))
        return NULL;
    AUTO_FREE char *path = string_copy(text);
    AUTO_STEPS Steps steps = steps_of(path);
    const Share *found = passes_through(&steps, &machine->workspace) ? &machine->workspace : NULL;
    for (const Share *share = machine->mounts; share < machine->mounts + machine->mount_count;
         share++)
        if ((!found || share->mode == SHARE_WRITABLE) && passes_through(&steps, share))
            found = share;
    return found;
}

/* A workspace that is read-only or copied today may have been writable yesterday. */
static bool is_tainted(const MachineSpec *machine, View path)
{
    const Share *share = share_of(machine, path);
    return share && (share == &machine->workspace || share->mode == SHARE_WRITABLE);
}

static void warn(const MachineSpec *machine, const char *subject, const char *predicate)
{
    AUTO_FREE char *message = string_format("%s %s", subject, predicate);
    machine->warn(message);
}

bool reach_check_file(const MachineSpec *machine, const char *path)
{
    const Share *share = share_of(machine, view_of(path));
    if (share && share->mode != SHARE_COPY)
        warn(
            machine, path,
            "is hidden, but if it is replaced during the run, the sandbox may get at the new file; "
            "keep a secret that rotates outside shared folders");
    return share && share->mode == SHARE_WRITABLE;
}

bool reach_check_late_file(const MachineSpec *machine, const char *path, Error *error)
{
    AUTO_FREE char *real = realpath(path, NULL);
    static const char *const OF_PROGRAMS[] = {"/usr", "/opt",   "/bin",          "/sbin",
                                              "/lib", "/lib64", "/etc/ssl/certs"};
    bool is_among_programs = false;
    for (size_t i = 0; i < COUNT(OF_PROGRAMS) && real && !machine->image; i++)
        is_among_programs |= path_below(OF_PROGRAMS[i], real) != NULL;
    if (is_among_programs || share_of(machine, view_of(path)))
        return fail(error, "the running sandbox may be able to read %s; keep it elsewhere", path);
    /* A pipe would be read at once, and hold up all else. */
    struct stat status;
    return stat(path, &status) != 0 || S_ISREG(status.st_mode) ||
           fail(error, "%s must be a regular file, once the sandbox runs", path);
}

static bool is_secret(const Policy *policy, const char *name)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++)
        if (source_is_variable(&credentials[i].from, name) ||
            source_is_variable(&credentials[i].aws.session_token, name))
            return true;
    const ParentProxy *parent = policy_parent_proxy(policy, NULL);
    return parent && source_is_variable(parent->auth, name);
}

static bool mentions(const Strings *command, View name)
{
    for (size_t i = 0; i < command->count; i++)
        if (view_contains(view_of(command->items[i]), name))
            return true;
    return false;
}

/* Adds the words as a shell would roughly part them, with no quotes and with the home filled in. */
static void split_words(const char *line, StringList *words)
{
    static const char *const HOMES[] = {"~/", "$HOME/", "${HOME}/"};
    while (*(line += strspn(line, SHELL_SEPARATORS))) {
        AUTO_WIPE Buffer word = {0};
        for (char quote = 0; *line && (quote || !strchr(SHELL_SEPARATORS, *line)); line++) {
            for (size_t i = 0; i < COUNT(HOMES) && buffer_length(&word) == 0; i++) {
                if (view_starts_with(view_of(line), view_of(HOMES[i]))) {
                    buffer_add(&word, view_of(getenv("HOME")));
                    line += strlen(HOMES[i]) - 1;
                }
            }
            if (quote ? *line == quote : *line == '\'' || *line == '"')
                quote = (char)(quote ? 0 : *line);
            else
                buffer_add_byte(&word, *(line += *line == '\\' && quote != '\'' && line[1]));
        }
        string_list_add(words, buffer_string(&word));
    }
}

/* As in NODE_OPTIONS="--require /path". */
static bool names_tainted(const MachineSpec *machine, const char *text)
{
    AUTO_STRING_LIST StringList words = {0};
    if (strchr(text, '/'))
        split_words(text, &words);
    bool found = is_tainted(machine, view_of(text));
    for (size_t i = 0; i < words.count; i++)
        found = found || is_tainted(machine, view_of(words.items[i]));
    return found;
}

/* A list such as PATH loses its tainted items. Any other variable is kept or dropped whole. */
static void pass_variable(const MachineSpec *machine, const char *name, const char *value,
                          Environment *environment)
{
    AUTO_WIPE Buffer kept = {0};
    bool is_changed = false;
    for (View rest = view_of(value), item; view_next(&rest, ':', &item);) {
        if (is_tainted(machine, item)) {
            is_changed = true;
            continue;
        }
        if (buffer_length(&kept) > 0)
            buffer_add_byte(&kept, ':');
        buffer_add(&kept, item);
    }
    const char *rest = is_changed ? buffer_string(&kept) : value;
    struct stat status;
    if ((rest[0] || !is_changed) && !names_tainted(machine, rest))
        environment_set(environment, name, rest);
    else if (strcmp(name, "_") != 0 && stat(value, &status) == 0 && S_ISREG(status.st_mode))
        warn(machine, name, "names a file that a sandbox can write, so no `command` gets it");
}

static void make_environment(const MachineSpec *machine, const Policy *policy,
                             const Strings *command, Environment *environment)
{
    for (char **variable = environ; *variable; variable++) {
        View name, value;
        if (!view_cut(view_of(*variable), '=', &name, &value))
            continue;
        AUTO_FREE char *key = string_copy(name);
        if (!is_secret(policy, key) || mentions(command, name))
            pass_variable(machine, key, *variable + name.length + 1, environment);
    }
}

static bool check_path(const MachineSpec *machine, const char *path, StringList *read_only,
                       Error *error)
{
    const Share *share = share_of(machine, view_of(path));
    if (!share || share->mode != SHARE_WRITABLE)
        return true;
    AUTO_FREE char *real = realpath(path, NULL);
    if (!real)
        return fail_errno(error, "its command names %s, where the sandbox can write", path);
    if (strcmp(real, share->source) == 0)
        return fail(error, "its command names %s, all of which the sandbox can write", path);
    if (string_list_has(read_only, path))
        return true;
    string_list_add(read_only, path);
    warn(machine, path,
         "is used on the host, and so is read-only in the sandbox; what it loads from beside it "
         "is not, so it is safer outside shared folders");
    return true;
}

/* A program on the PATH may be a link into a project, as `npm link` makes them. */
static bool check_word(const MachineSpec *machine, const char *word, StringList *read_only,
                       Error *error)
{
    if (strchr(word, '/') || strspn(word, ".") == strlen(word))
        return check_path(machine, word, read_only, error);
    for (View rest = view_of(getenv("PATH")), folder; view_next(&rest, ':', &folder);) {
        AUTO_FREE char *path = string_format("%.*s/%s", VIEW_ARGS(folder), word);
        if (access(path, X_OK) == 0 && !is_tainted(machine, folder))
            return check_path(machine, path, read_only, error);
    }
    return true;
}

bool reach_check_command(const MachineSpec *machine, const Policy *policy, const Strings *command,
                         Environment *environment, StringList *read_only, Error *error)
{
    make_environment(machine, policy, command, environment);
    AUTO_STRING_LIST StringList words = {0};
    for (size_t i = 0; i < command->count; i++) {
        if (command->count > 1 && command->items[i][0] == '/' &&
            access(command->items[i], F_OK) == 0)
            string_list_add(&words, command->items[i]);
        else
            split_words(command->items[i], &words);
    }
    for (size_t i = 0; i < words.count; i++)
        if (!check_word(machine, words.items[i], read_only, error))
            return false;
    /* Python would look beside a script first, for its own modules too. */
    if (read_only->count > 0)
        environment_set(environment, "PYTHONSAFEPATH", "1");
    return true;
}
