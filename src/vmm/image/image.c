/*
 * STATE/images holds a folder for each image, named by its digest's digits, which appears whole or
 * not at all. Links named "seen-...", after what stat says of an archive, hold its digest.
 */
#include "vmm/image/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/image/oci.h"
#include "vmm/image/unpacker.h"

#define UNFINISHED "unfinished-"
enum { VARIABLES_LIMIT = MIB };

/* A file's times are this coarse, so a younger one could change again and show no sign. */
#define TICK (20 * MILLISECOND)

static Image *image_new(const char *root, const Digest *digest, View variables)
{
    Image *image = NEW(Image);
    image->root = string_copy(view_of(root));
    image->digest = digest ? string_copy(view_of(digest->text)) : NULL;
    size_t count = 0;
    for (View variable; view_next(&variables, '\0', &variable);)
        if (view_contains(variable, VIEW("=")))
            *APPEND(image->environment, count) = string_copy(variable);
    *APPEND(image->environment, count) = NULL;
    return image;
}

void image_free(Image *image)
{
    if (!image)
        return;
    for (char **variable = image->environment; *variable; variable++)
        free(*variable);
    free(image->environment);
    free(image->digest);
    free(image->root);
    free(image);
}

/* The unpacker is not trusted to have left a folder and a file, and not links. */
static Image *load(const char *state, const Digest *digest, Error *error)
{
    AUTO_FREE char *name = string_format("%s/images/%s", state, digest_digits(digest));
    AUTO_FREE char *folder = realpath(name, NULL);
    if (!folder) {
        fail(error, "the image %s is no longer in %s/images: use it with --image once more",
             digest->text, state);
        return NULL;
    }
    AUTO_FREE char *root = path_from(folder, UNPACKED_ROOT);
    AUTO_FREE char *list = path_from(folder, UNPACKED_VARIABLES);
    AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int file = open(list, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER Buffer variables = {0};
    if (top < 0 || file < 0) {
        fail(error, "%s is damaged: remove it", folder);
        return NULL;
    }
    return fd_read_all(file, "the image's Env", VARIABLES_LIMIT, &variables, error)
               ? image_new(root, digest, buffer_view(&variables))
               : NULL;
}

Image *image_find(const char *state, const char *digest, Error *error)
{
    Digest parsed;
    if (digest_parse(view_of(digest), &parsed))
        return load(state, &parsed, error);
    fail(error, "\"%s\" is no image's digest", digest);
    return NULL;
}

/* An image is kept with its owners and modes, so nobody else may reach it. */
static int open_cache(const char *state, Error *error)
{
    AUTO_FREE char *path = path_from(state, "images");
    if (!folder_make(path, 0700, error))
        return -1;
    AUTO_CLOSE int cache = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cache >= 0 && fchmod(cache, 0700) == 0)
        return fd_take(&cache);
    fail_errno(error, "cannot open %s", path);
    return -1;
}

static bool is_cached(int cache, const Digest *digest)
{
    return faccessat(cache, digest_digits(digest), F_OK, 0) == 0;
}

/* -1 also if the folder has been renamed or removed by the time that the lock is ours. */
static int lock(int cache, const char *name, int how)
{
    AUTO_CLOSE int fd = folder_lock(cache, name, how);
    struct stat held, named;
    if (fd < 0 || fstat(fd, &held) != 0 || fstatat(cache, name, &named, 0) != 0)
        return -1;
    errno = ENOENT;
    return held.st_ino == named.st_ino ? fd_take(&fd) : -1;
}

void image_clear_leftovers(const char *state)
{
    AUTO_FREE char *cache = path_from(state, "images/");
    AUTO_LISTING DIR *listing = listing_open(AT_FDCWD, cache);
    for (const struct dirent *entry; (entry = listing_next(listing));) {
        if (!view_starts_with(view_of(entry->d_name), VIEW(UNFINISHED)))
            continue;
        AUTO_CLOSE int abandoned = lock(dirfd(listing), entry->d_name, LOCK_EX | LOCK_NB);
        if (abandoned >= 0)
            folder_remove(dirfd(listing), entry->d_name);
    }
}

typedef struct {
    Blob blob; /* an archive, or a layout's folder */
    struct stat status;
    Digest digest;
} Source;

/* The time of the last change cannot be set, unlike that of the last modification. */
static char *name_by_status(const struct stat *status)
{
    return string_format("seen-%jx-%jx-%jx-%jx.%lx", (uintmax_t)status->st_dev,
                         (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                         (uintmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

/* A layout's parts all have digests, so a change to one is noticed anyway. */
static bool check_unchanged(const Source *source, Error *error)
{
    struct stat now = {0};
    fstat(source->blob.fd, &now);
    AUTO_FREE char *before = name_by_status(&source->status);
    AUTO_FREE char *after = name_by_status(&now);
    return S_ISDIR(now.st_mode) || strcmp(before, after) == 0 ||
           fail(error, "it changed while it was being read");
}

static bool fill(int cache, const char *name, int folder, const Source *source, Error *error)
{
    folder_remove(folder, "."); /* whoever had the lock before may have been killed */
    Unpacker *unpacker = unpacker_start_image(source->blob.fd, source->digest.text, folder, error);
    if (unpacker && unpacker_finish(unpacker, source->blob.progress, error) &&
        check_unchanged(source, error)) {
        if (syncfs(folder) == 0 &&
            renameat(cache, name, cache, digest_digits(&source->digest)) == 0)
            return true;
        fail_errno(error, "cannot keep it");
    }
    folder_remove(cache, name);
    return false;
}

/* Of those who want the same image, one unpacks it, and the others wait for its lock. */
static bool unpack_once(int cache, const Source *source, Error *error)
{
    AUTO_FREE char *name = string_format(UNFINISHED "%s", digest_digits(&source->digest));
    while (!is_cached(cache, &source->digest)) {
        if (mkdirat(cache, name, 0700) != 0 && errno != EEXIST)
            return fail_errno(error, "cannot make a folder for it");
        AUTO_CLOSE int folder = lock(cache, name, LOCK_EX);
        if (folder < 0 && errno != ENOENT)
            return fail_errno(error, "cannot lock its folder");
        if (folder >= 0 && is_cached(cache, &source->digest))
            folder_remove(cache, name);
        else if (folder >= 0)
            return fill(cache, name, folder, source, error);
    }
    return true;
}

static bool unpack_layout(int cache, Source *source, Error *error)
{
    AUTO_CLOSE int index = openat(source->blob.fd, OCI_INDEX, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    AUTO_BUFFER Buffer text = {0};
    if (index < 0)
        return fail_errno(error, "cannot open its " OCI_INDEX);
    if (!fd_read_all(index, OCI_INDEX, 4 * MIB, &text, error))
        return false;
    source->digest = digest_of(buffer_view(&text));
    return unpack_once(cache, source, error);
}

static bool unpack_archive(int cache, Source *source, Error *error)
{
    AUTO_FREE char *seen = name_by_status(&source->status);
    char text[sizeof source->digest.text];
    ssize_t length = readlinkat(cache, seen, text, sizeof text);
    if (length > 0 && digest_parse((View){text, (size_t)length}, &source->digest))
        return unpack_once(cache, source, error);

    struct timespec changed = source->status.st_ctim;
    bool has_settled = clock_wall() - TICK > changed.tv_sec * SECOND + changed.tv_nsec / 1000;
    if (!blob_digest(&source->blob, &source->digest, error) || !check_unchanged(source, error) ||
        !unpack_once(cache, source, error))
        return false;
    UNUSED bool noted = has_settled && symlinkat(source->digest.text, cache, seen) == 0;
    return true;
}

static Image *use_in_place(const char *path, int folder, Error *error)
{
    AUTO_FREE char *root = realpath(path, NULL);
    if (!root)
        fail_errno(error, "cannot find it");
    else if (strcmp(root, "/") == 0)
        fail(error, "it is the host's own root; for the host's programs, name no image");
    else if (faccessat(folder, "bin", F_OK, AT_SYMLINK_NOFOLLOW) != 0 &&
             faccessat(folder, "usr", F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        fail(error, "it is neither a root, with bin or usr in it, nor an OCI layout");
    else
        return image_new(root, NULL, VIEW(""));
    return NULL;
}

static Image *open_image(const char *state, const char *path, ImageProgress progress, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    Source source = {.blob = {fd, "reading", progress}};
    if (fd < 0 || fstat(fd, &source.status) != 0) {
        fail_errno(error, "cannot open it");
        return NULL;
    }
    bool is_folder = S_ISDIR(source.status.st_mode);
    if (is_folder && !oci_is_layout(fd))
        return use_in_place(path, fd, error);
    if (!is_folder && !S_ISREG(source.status.st_mode)) {
        fail(error, "it is neither a folder nor a file");
        return NULL;
    }
    AUTO_CLOSE int cache = open_cache(state, error);
    if (cache < 0)
        return NULL;
    image_clear_leftovers(state);
    bool unpacked = (is_folder ? unpack_layout : unpack_archive)(cache, &source, error);
    return unpacked ? load(state, &source.digest, error) : NULL;
}

Image *image_open(const char *state, const char *path, ImageProgress progress, Error *error)
{
    Image *image = open_image(state, path, progress, error);
    if (!image)
        fail_while(error, "cannot use the image %s", path);
    return image;
}
