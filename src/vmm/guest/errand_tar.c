/*
 * Folders to and from tar. libarchive does only the format: its own work on disk looks up users,
 * which a static program cannot. Files, folders and links are copied, and belong to root.
 */
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fts.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/errand.h"

static char chunk[AGENT_CHUNK];

static void check(struct archive *tar, long result, ErrandStatus status)
{
    if (result < 0 && result != ARCHIVE_WARN) /* as for a name that is not ASCII */
        errand_quit(status, "the archive", archive_error_string(tar) ?: "it is cut short");
}

static void pack_contents(struct archive *tar, int file, const char *path, off_t left)
{
    while (left > 0) {
        ssize_t count = read(file, chunk, MIN(sizeof chunk, (size_t)left));
        if (count < 0)
            errand_fail(path);
        if (count == 0) /* It has shrunk, and is padded. */
            return;
        check(tar, archive_write_data(tar, chunk, (size_t)count), ERRAND_FAILED);
        left -= count;
    }
}

static void pack_entry(struct archive *tar, const char *path, const char *name, struct stat status)
{
    char target[PATH_MAX] = "";
    AUTO_CLOSE int file = S_ISREG(status.st_mode) ? errand_open(path, &status) : -1;
    if (S_ISLNK(status.st_mode) && readlink(path, target, sizeof target - 1) < 0)
        errand_fail(path);
    struct archive_entry *entry = allocated(archive_entry_new());
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, status.st_mode);
    archive_entry_set_mtime(entry, status.st_mtime, 0);
    archive_entry_set_size(entry, file >= 0 ? status.st_size : 0);
    archive_entry_copy_symlink(entry, target[0] ? target : NULL);
    check(tar, archive_write_header(tar, entry), ERRAND_FAILED);
    archive_entry_free(entry);
    if (file >= 0)
        pack_contents(tar, file, path, status.st_size);
}

static int compare_names(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* The path without slashes at its end. With "/." there, entries start with ".", as for docker. */
static char *top_of(const char *path)
{
    View top = view_of(path);
    while (view_ends_with(top, VIEW("/")))
        top.length--;
    bool has_name = top.length > 0 && !view_ends_with(top, VIEW("/.."));
    return string_format("%.*s%s", VIEW_ARGS(top), has_name ? "" : "/.");
}

void errand_pack(char *const *arguments)
{
    AUTO_FREE char *top = top_of(arguments[0]);
    size_t folder_length = (size_t)(strrchr(top, '/') + 1 - top);
    struct archive *tar = allocated(archive_write_new());
    check(tar, archive_write_set_format_gnutar(tar), ERRAND_FAILED);
    check(tar, archive_write_open_fd(tar, STDOUT_FILENO), ERRAND_FAILED);
    FTS *walk =
        allocated(fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names));
    for (const FTSENT *found; (found = fts_read(walk));) {
        int kind = found->fts_info;
        errno = found->fts_errno;
        if (kind == FTS_F || kind == FTS_D || kind == FTS_SL)
            pack_entry(tar, found->fts_path, found->fts_path + folder_length, *found->fts_statp);
        else if (errno && (errno != ENOENT || found->fts_level == FTS_ROOTLEVEL))
            errand_fail(found->fts_path);
        else if (kind == FTS_DEFAULT && found->fts_level == FTS_ROOTLEVEL)
            errand_quit(ERRAND_WRONG_KIND, top, "it is neither a file nor a folder");
    }
    fts_close(walk);
    check(tar, archive_write_close(tar), ERRAND_FAILED);
    archive_write_free(tar);
}

static char *path_in(const char *folder, const char *name)
{
    View rest = view_of(name), part;
    AUTO_BUFFER Buffer path = {0};
    buffer_add(&path, view_of(folder));
    while (view_next(&rest, '/', &part)) {
        if (view_equals(part, VIEW("..")))
            errand_quit(ERRAND_WRONG_KIND, name, "this entry leads out of the folder");
        if (part.length > 0 && !view_equals(part, VIEW(".")))
            buffer_format(&path, "/%.*s", VIEW_ARGS(part));
    }
    return string_copy(buffer_view(&path));
}

static void unpack_file(struct archive *tar, struct archive_entry *entry, const char *path)
{
    int draft = draft_open(path);
    for (ssize_t count; (count = archive_read_data(tar, chunk, sizeof chunk)) != 0;) {
        check(tar, count < 0 ? ARCHIVE_FATAL : count, ERRAND_WRONG_KIND);
        if (!fd_write_all(draft, (View){chunk, (size_t)count}))
            errand_fail(path);
    }
    /* A sparse file may end in a hole. */
    if (ftruncate(draft, archive_entry_size(entry)) != 0)
        errand_fail(path);
    futimens(draft, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {archive_entry_mtime(entry), 0}});
    draft_finish(draft, path, archive_entry_perm(entry));
}

static void unpack_link(int (*make)(const char *, const char *), const char *target,
                        const char *path)
{
    errand_make_parents(path);
    if (make(target, path) != 0 &&
        (errno != EEXIST || unlink(path) != 0 || make(target, path) != 0))
        errand_fail(path);
}

static void unpack_folder(const char *path, mode_t mode)
{
    struct stat status;
    errand_make_parents(path);
    if (mkdir(path, (mode & ACCESSPERMS) | S_IRWXU) != 0 && errno != EEXIST)
        errand_fail(path);
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        errand_quit(ERRAND_WRONG_KIND, path, "it is not a folder");
}

static void unpack_entry(struct archive *tar, struct archive_entry *entry, const char *folder)
{
    AUTO_FREE char *path = path_in(folder, archive_entry_pathname(entry));
    if (archive_entry_hardlink(entry)) {
        AUTO_FREE char *target = path_in(folder, archive_entry_hardlink(entry));
        if (strcmp(target, path) != 0)
            unpack_link(link, target, path);
    } else if (archive_entry_symlink(entry)) {
        unpack_link(symlink, archive_entry_symlink(entry), path);
    } else if (archive_entry_filetype(entry) == AE_IFDIR) {
        unpack_folder(path, archive_entry_perm(entry));
    } else if (archive_entry_filetype(entry) == AE_IFREG) {
        unpack_file(tar, entry, path);
    }
}

void errand_unpack(char *const *arguments)
{
    struct archive *tar = allocated(archive_read_new());
    check(tar, archive_read_support_format_tar(tar), ERRAND_FAILED);
    check(tar, archive_read_open_fd(tar, STDIN_FILENO, sizeof chunk), ERRAND_WRONG_KIND);
    unpack_folder(arguments[0], 0755);
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(tar, &entry)) != ARCHIVE_EOF;) {
        check(tar, result, ERRAND_WRONG_KIND);
        unpack_entry(tar, entry, arguments[0]);
    }
    archive_read_free(tar);
    while (read(STDIN_FILENO, chunk, sizeof chunk) > 0) /* the padding */
        continue;
}
