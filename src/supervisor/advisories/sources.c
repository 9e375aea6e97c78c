#include "supervisor/advisories/sources.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/paths.h"
#include "base/wire.h"

enum { DEEPEST_FOLDER = 32 };

typedef struct {
    AdvisorySources *sources;
    size_t source;
    char *root; /* the source, without links */
    Buffer path;
    EVP_MD_CTX *digest;
    size_t entries;
    void (*progress)(void *context, size_t entries);
    void *context;
} Walk;

static bool has_extension(View name, View extension)
{
    return view_equals_caseless(view_after(name, name.length - MIN(name.length, extension.length)),
                                extension);
}

bool advisory_is_record_name(View path)
{
    for (View rest = path, name; view_next(&rest, '/', &name);)
        if (view_starts_with(name, VIEW(".")) && !view_equals(name, VIEW(".")) &&
            !view_equals(name, VIEW("..")))
            return false;
    return has_extension(path, VIEW(".json"));
}

/* No one can set a file's ctime, and every write does. */
static void add_to_fingerprint(Walk *walk, const struct stat *status)
{
    int64_t facts[] = {(int64_t)status->st_ino, status->st_size,        status->st_mtim.tv_sec,
                       status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    EVP_DigestUpdate(walk->digest, facts, sizeof facts);
}

/* Two writes within one tick of the file system's clock leave the same time. */
static Microseconds end_of_tick(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec / 1000 +
           (time.tv_nsec == 0 ? 2 * SECOND : 20 * MILLISECOND);
}

static bool add_file(Walk *walk, const struct stat *status, Error *error)
{
    AdvisorySources *sources = walk->sources;
    const char *path = buffer_string(&walk->path);
    if (!S_ISREG(status->st_mode))
        return fail(error, "%s is not a regular file", path);
    View terminated = {path, buffer_length(&walk->path) + 1};
    wire_u32(&sources->files, (uint32_t)walk->source);
    wire_text(&sources->files, terminated);
    EVP_DigestUpdate(walk->digest, terminated.data, terminated.length);
    add_to_fingerprint(walk, status);
    sources->zip_count += has_extension(view_of(path), VIEW(".zip"));
    sources->size += (uint64_t)status->st_size;
    sources->settled = MAX(sources->settled, end_of_tick(status->st_ctim));
    return true;
}

/* Only what the policy names is kept from a guest's hands. */
static bool check_link(Walk *walk, Error *error)
{
    const char *path = buffer_string(&walk->path);
    AUTO_FREE char *target = realpath(path, NULL);
    return (target && path_below(walk->root, target)) ||
           fail(error, "%s is a link that leads out of its folder: name its target in the policy",
                path);
}

static bool walk_folder(Walk *walk, int depth, Error *error);

static bool visit(Walk *walk, int folder, const struct dirent *entry, int depth, Error *error)
{
    View name = view_of(entry->d_name);
    bool is_wanted = has_extension(name, VIEW(".json")) || has_extension(name, VIEW(".zip"));
    if (!is_wanted && entry->d_type == DT_REG)
        return true;
    struct stat status;
    if (fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(error, "cannot read %s", buffer_string(&walk->path));
    bool is_link = S_ISLNK(status.st_mode);
    if (is_link && fstatat(folder, entry->d_name, &status, 0) != 0)
        return fail_errno(error, "cannot follow the link %s", buffer_string(&walk->path));
    if (!is_wanted && !S_ISDIR(status.st_mode))
        return true;
    if (is_link && !check_link(walk, error))
        return false;
    return S_ISDIR(status.st_mode) ? walk_folder(walk, depth + 1, error)
                                   : add_file(walk, &status, error);
}

static bool walk_folder(Walk *walk, int depth, Error *error)
{
    if (depth > DEEPEST_FOLDER)
        return fail(error, "folders are nested more than %d deep at %s", DEEPEST_FOLDER,
                    buffer_string(&walk->path));
    AUTO_LISTING DIR *folder = opendir(buffer_string(&walk->path));
    if (!folder)
        return fail_errno(error, "cannot open %s", buffer_string(&walk->path));
    size_t length = buffer_length(&walk->path);
    for (struct dirent *entry; (errno = 0, entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        walk->progress(walk->context, ++walk->entries);
        if (!view_ends_with(buffer_view(&walk->path), VIEW("/")))
            buffer_add_byte(&walk->path, '/');
        buffer_add(&walk->path, view_of(entry->d_name));
        if (!visit(walk, dirfd(folder), entry, depth, error))
            return false;
        buffer_truncate(&walk->path, length);
    }
    return errno == 0 || fail_errno(error, "cannot read %s", buffer_string(&walk->path));
}

static bool walk_source(Walk *walk, const char *path, Error *error)
{
    struct stat status;
    AUTO_FREE char *root = realpath(path, NULL);
    if (!root || stat(root, &status) != 0)
        return fail_errno(error, "cannot open %s", path);
    walk->root = root;
    buffer_truncate(&walk->path, 0);
    buffer_add(&walk->path, view_of(path));
    return S_ISDIR(status.st_mode) ? walk_folder(walk, 0, error) : add_file(walk, &status, error);
}

static bool walk_sources(Walk *walk, const AdvisoryRule *rule, Error *error)
{
    struct stat program;
    if (stat("/proc/self/exe", &program) != 0)
        return fail_errno(error, "cannot find weir's own file");
    add_to_fingerprint(walk, &program);
    AUTO_BUFFER Buffer paths = {0};
    for (; walk->source < rule->path_count; walk->source++) {
        wire_text(&paths, view_of(rule->paths[walk->source]));
        if (!walk_source(walk, rule->paths[walk->source], error))
            return false;
    }
    uint8_t digest[EVP_MAX_MD_SIZE];
    if (!EVP_DigestFinal(walk->digest, digest, NULL))
        return fail(error, "cannot compute SHA-256");
    hex_encode(walk->sources->fingerprint.digits, digest, sizeof(Hash) / 2);
    walk->sources->name = hash_of(buffer_view(&paths));
    return true;
}

bool advisory_sources_list(AdvisorySources *sources, const AdvisoryRule *rule,
                           void (*progress)(void *context, size_t entries), void *context,
                           Error *error)
{
    sources->rule = rule;
    Walk walk = {.sources = sources,
                 .digest = allocated(EVP_MD_CTX_new()),
                 .progress = progress,
                 .context = context};
    bool is_listed = EVP_DigestInit(walk.digest, EVP_sha256())
                         ? walk_sources(&walk, rule, error)
                         : fail(error, "cannot compute SHA-256");
    EVP_MD_CTX_free(walk.digest);
    buffer_free(&walk.path);
    return is_listed;
}

void advisory_sources_free(AdvisorySources *sources)
{
    buffer_free(&sources->files);
}

bool advisory_sources_next(View *rest, AdvisoryFile *file)
{
    if (rest->length == 0)
        return false;
    Cursor cursor = cursor_over(*rest);
    file->source = cursor_u32(&cursor);
    file->path = cursor_text(&cursor).data;
    file->is_zip = has_extension(view_of(file->path), VIEW(".zip"));
    *rest = cursor.rest;
    return true;
}
