#include "vmm/image/extract.h"

#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/units.h"
#include "vmm/mounts.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
enum { NOBODY = 65534 };

typedef struct {
    ExtractSpec spec;
    struct archive *archive;
    uint64_t counted; /* of the archive's bytes */
    void *made;       /* a tsearch tree of the inodes that this layer has made */
    /* The folder of the last entry, and the time that it had before entries were put in it. */
    char *parent_path;
    int parent;
    struct timespec parent_time;
} Extraction;

static bool is_image(const Extraction *job)
{
    return job->spec.kind == EXTRACT_ROOT || job->spec.kind == EXTRACT_LAYER;
}

static bool is_damaged(const Extraction *job, Error *error)
{
    return fail(error, "the archive is damaged or cut short (%s)",
                archive_error_string(job->archive) ?: "no more is known");
}

/* Takes `cost`, and all that has been read since the last time. */
static bool charge(Extraction *job, uint64_t cost, Error *error)
{
    Allowance *allowance = job->spec.allowance;
    if (!allowance)
        return true;
    uint64_t position = (uint64_t)archive_filter_bytes(job->archive, 0);
    allowance->used += cost + position - job->counted;
    job->counted = position;
    return allowance->used <= allowance->limit ||
           fail(error, "it unpacks to more than %s%s", size_text(allowance->limit).text,
                allowance->remedy);
}

/* Without ".", and without slashes that are doubled or at an end. The target itself is "". */
static bool clean_path(const Extraction *job, const char *spelled, Buffer *out, Error *error)
{
    if (!spelled || strlen(spelled) >= PATH_MAX)
        return fail(error, "a path is missing, or longer than %d bytes", PATH_MAX - 1);
    for (View rest = view_of(spelled), name; view_next(&rest, '/', &name);) {
        bool is_top = job->spec.top && buffer_length(out) == 0;
        if (name.length == 0 || (!is_top && view_equals(name, VIEW("."))))
            continue;
        if (view_equals(name, VIEW("..")))
            return fail(error, "a path in an archive may not have \"..\" in it");
        if (buffer_length(out) > 0)
            buffer_add_byte(out, '/');
        buffer_add(out, is_top ? view_of(job->spec.top) : name);
    }
    return !job->spec.top || buffer_length(out) > 0 || fail(error, "an entry has no name");
}

/* The folder of a clean path, which the caller frees, and its last name. */
static char *split(const char *path, const char **name)
{
    const char *slash = strrchr(path, '/');
    *name = slash ? slash + 1 : path[0] ? path : ".";
    return string_copy(slash ? (View){path, (size_t)(slash - path)} : VIEW("."));
}

static int find_folder(const Extraction *job, const char *path)
{
    AUTO_FREE char *inside = string_format("%s/", path); /* so that a last link counts as one */
    return is_image(job) ? open_in_root(job->spec.folder, inside)
                         : open_exactly(job->spec.folder, inside);
}

/* Through links, a short path can lead deeper than anything could be cleared away again. */
static bool is_too_deep(const Extraction *job, int parent)
{
    struct stat top, status;
    AUTO_CLOSE int place = openat(parent, ".", O_PATH | O_CLOEXEC);
    if (fstat(job->spec.folder, &top) != 0)
        return true;
    for (int depth = 0; depth < EXTRACT_DEPTH_LIMIT && fstat(place, &status) == 0; depth++) {
        if (status.st_ino == top.st_ino)
            return false;
        AUTO_CLOSE int below = fd_take(&place);
        place = openat(below, "..", O_PATH | O_CLOEXEC);
    }
    return true;
}

static bool make_folder(const Extraction *job, int parent, const char *name, Error *error)
{
    if (is_image(job) && is_too_deep(job, parent))
        return fail(error, "folders lie more than %d deep", EXTRACT_DEPTH_LIMIT);
    return mkdirat(parent, name, 0755) == 0 || fail_errno(error, "cannot make the folder %s", name);
}

/* An archive need not list the folders that its files lie in. */
static int reach_folder(Extraction *job, const char *path, Error *error)
{
    int folder = find_folder(job, path);
    if (folder < 0 && errno == ENOENT && strcmp(path, ".") != 0) {
        const char *name;
        AUTO_FREE char *above = split(path, &name);
        AUTO_CLOSE int parent = reach_folder(job, above, error);
        if (parent < 0 || !charge(job, EXTRACT_ENTRY_COST, error) ||
            !make_folder(job, parent, name, error))
            return -1;
        folder = find_folder(job, path);
    }
    if (folder < 0 && errno == ELOOP)
        fail(error, "it lies behind a symbolic link that cannot be followed");
    else if (folder < 0)
        fail_errno(error, "cannot open its folder");
    return folder;
}

static void leave_parent(Extraction *job)
{
    if (job->parent >= 0 && !(job->spec.top && strcmp(job->parent_path, ".") == 0))
        utimensat(job->parent, ".", (struct timespec[]){{0, UTIME_OMIT}, job->parent_time}, 0);
    fd_close(&job->parent);
    free(job->parent_path);
    job->parent_path = NULL;
}

static bool enter_parent(Extraction *job, const char *path, Error *error)
{
    if (job->parent_path && strcmp(job->parent_path, path) == 0)
        return true;
    leave_parent(job);
    job->parent_path = string_copy(view_of(path));
    job->parent = reach_folder(job, path, error);
    struct stat status;
    if (job->parent < 0 || fstat(job->parent, &status) != 0)
        return false;
    job->parent_time = status.st_mtim;
    return true;
}

static int by_number(const void *a, const void *b)
{
    return (*(const ino_t *)a > *(const ino_t *)b) - (*(const ino_t *)a < *(const ino_t *)b);
}

static void note_as_made(Extraction *job, const char *name)
{
    struct stat status;
    if (fstatat(job->parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        tfind(&status.st_ino, &job->made, by_number))
        return;
    ino_t *inode = NEW(ino_t);
    *inode = status.st_ino;
    UNUSED void *node = allocated(tsearch(inode, &job->made, by_number));
}

/* Removes what earlier layers have put at `name`. Given ".", the folder itself stays. */
static bool remove_earlier(Extraction *job, int parent, const char *name, Error *error)
{
    enum { LOOK_COST = 64 };
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_errno(error, "cannot remove %s", name);
    bool is_folder = S_ISDIR(status.st_mode);
    AUTO_LISTING DIR *listing = is_folder ? listing_open(parent, name) : NULL;
    if (is_folder && !listing)
        return fail_errno(error, "cannot remove %s", name);
    for (const struct dirent *entry; listing && (entry = listing_next(listing));)
        if (!charge(job, LOOK_COST, error) ||
            !remove_earlier(job, dirfd(listing), entry->d_name, error))
            return false;
    return strcmp(name, ".") == 0 || tfind(&status.st_ino, &job->made, by_number) ||
           unlinkat(parent, name, is_folder ? AT_REMOVEDIR : 0) == 0 || errno == ENOTEMPTY ||
           fail_errno(error, "cannot remove %s", name);
}

static bool apply_whiteout(Extraction *job, const char *name, Error *error)
{
    if (strcmp(name, OPAQUE) == 0)
        return remove_earlier(job, job->parent, ".", error);
    const char *removed = name + strlen(WHITEOUT);
    if (!removed[0] || strcmp(removed, ".") == 0 || strcmp(removed, "..") == 0)
        return fail(error, "this whiteout names no file");
    return remove_earlier(job, job->parent, removed, error);
}

/* Holes stay holes. With no file, the contents are only counted. */
static bool write_contents(Extraction *job, int file, Error *error)
{
    const void *block;
    size_t size;
    la_int64_t offset;
    int result;
    while ((result = archive_read_data_block(job->archive, &block, &size, &offset)) == ARCHIVE_OK) {
        /* Each piece of a sparse file can take a block, however small it is. */
        bool skips = file >= 0 && lseek(file, 0, SEEK_CUR) != offset;
        if (!charge(job, skips ? EXTRACT_ENTRY_COST : 0, error))
            return false;
        if (file >= 0 && ((skips && lseek(file, offset, SEEK_SET) < 0) ||
                          !fd_write_all(file, (View){block, size})))
            return fail_errno(error, "cannot write it");
    }
    return result == ARCHIVE_EOF || is_damaged(job, error);
}

/* Holes cost nothing here, but whoever packs or copies the files has to read them. */
static bool count_size(Allowance *allowance, uint64_t size, Error *error)
{
    if (size > allowance->apparent_limit - allowance->apparent)
        return fail(error, "its files add up to more than %s%s",
                    size_text(allowance->apparent_limit).text, allowance->remedy);
    allowance->apparent += size;
    return true;
}

static bool make_file(Extraction *job, struct archive_entry *entry, const char *name, Error *error)
{
    Allowance *allowance = job->spec.allowance;
    if (allowance && !count_size(allowance, (uint64_t)archive_entry_size(entry), error))
        return false;
    AUTO_CLOSE int file = openat(job->parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(error, "cannot create it");
    return write_contents(job, file, error) && (ftruncate(file, archive_entry_size(entry)) == 0 ||
                                                fail_errno(error, "cannot give it its size"));
}

static bool make_hard_link(Extraction *job, const char *spelled, const char *name, Error *error)
{
    AUTO_BUFFER Buffer path = {0};
    if (!clean_path(job, spelled, &path, error))
        return false;
    const char *first_name;
    AUTO_FREE char *above = split(buffer_string(&path), &first_name);
    AUTO_CLOSE int folder = find_folder(job, above);
    return (folder >= 0 && linkat(folder, first_name, job->parent, name, 0) == 0) ||
           fail_errno(error, "cannot link it to %s", spelled);
}

static bool make(Extraction *job, struct archive_entry *entry, const char *name, Error *error)
{
    mode_t type = archive_entry_filetype(entry);
    if (type == S_IFREG)
        return make_file(job, entry, name, error);
    if (type == S_IFDIR)
        return make_folder(job, job->parent, name, error);
    /* The only device is number 0, which is how overlayfs marks a removed file. */
    int result = type == S_IFLNK ? symlinkat(archive_entry_symlink(entry) ?: "", job->parent, name)
                                 : mknodat(job->parent, name, type | 0600, 0);
    return result == 0 || fail_errno(error, "cannot create it");
}

static bool is_wanted(const Extraction *job, struct archive_entry *entry)
{
    mode_t type = archive_entry_filetype(entry);
    return archive_entry_hardlink(entry) || type == S_IFREG || type == S_IFDIR || type == S_IFLNK ||
           (type == S_IFIFO && job->spec.kind != EXTRACT_COPY) ||
           (type == S_IFCHR && job->spec.kind == EXTRACT_SAVED);
}

static mode_t mode_of(const Extraction *job, struct archive_entry *entry)
{
    mode_t mode = archive_entry_perm(entry) & 07777;
    bool is_folder = archive_entry_filetype(entry) == S_IFDIR;
    if (job->spec.kind == EXTRACT_COPY)
        mode &= 0755;
    else if (is_image(job) && !is_folder)
        mode &= 0777;
    return job->spec.keeps_owners ? mode : mode | (is_folder ? S_IRWXU : S_IRUSR);
}

static uint32_t id_of(const Extraction *job, la_int64_t id)
{
    return is_image(job) && (id < 0 || id > NOBODY) ? NOBODY : (uint32_t)id;
}

static bool restore_attributes(int parent, struct archive_entry *entry, const char *name)
{
    if (archive_entry_xattr_reset(entry) == 0)
        return true;
    AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    const char *key;
    const void *value;
    for (size_t size; archive_entry_xattr_next(entry, &key, &value, &size) == ARCHIVE_OK;)
        if (fsetxattr(fd, key, value, size, 0) != 0)
            return false;
    return true;
}

static bool describe(Extraction *job, struct archive_entry *entry, const char *name, Error *error)
{
    struct timespec time = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    if (strcmp(name, ".") == 0)
        job->parent_time = time;
    if ((job->spec.keeps_owners &&
         fchownat(job->parent, name, id_of(job, archive_entry_uid(entry)),
                  id_of(job, archive_entry_gid(entry)), AT_SYMLINK_NOFOLLOW) != 0) ||
        (job->spec.kind == EXTRACT_SAVED && !restore_attributes(job->parent, entry, name)) ||
        (archive_entry_filetype(entry) != S_IFLNK &&
         fchmodat(job->parent, name, mode_of(job, entry), 0) != 0) ||
        utimensat(job->parent, name, (struct timespec[]){time, time}, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(error, "cannot set its owner, mode and time");
    return true;
}

/* Only a folder that meets a folder leaves what is there. */
static bool place(Extraction *job, struct archive_entry *entry, const char *name, Error *error)
{
    const char *first = archive_entry_hardlink(entry);
    struct stat old;
    bool exists = fstatat(job->parent, name, &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISDIR(old.st_mode)) {
        if (!first && archive_entry_filetype(entry) == S_IFDIR)
            return describe(job, entry, name, error);
        if (!is_image(job) || strcmp(name, ".") == 0)
            return fail(error, "a folder of that name is in the way");
        folder_remove(job->parent, name);
    } else if (exists && unlinkat(job->parent, name, 0) != 0) {
        return fail_errno(error, "cannot replace it");
    }
    return first ? make_hard_link(job, first, name, error)
                 : make(job, entry, name, error) && describe(job, entry, name, error);
}

static bool extract_entry(Extraction *job, struct archive_entry *entry, Error *error)
{
    AUTO_BUFFER Buffer path = {0};
    if (!charge(job, EXTRACT_ENTRY_COST, error) ||
        !clean_path(job, archive_entry_pathname(entry), &path, error))
        return false;
    const char *name;
    AUTO_FREE char *above = split(buffer_string(&path), &name);
    bool is_layer = job->spec.kind == EXTRACT_LAYER;
    if (is_layer && view_starts_with(view_of(name), VIEW(WHITEOUT)))
        return enter_parent(job, above, error) && apply_whiteout(job, name, error);
    if (!is_wanted(job, entry))
        return true;
    if (!enter_parent(job, above, error) || !place(job, entry, name, error))
        return false;
    if (is_layer)
        note_as_made(job, name);
    return true;
}

static bool extract_all(Extraction *job, Error *error)
{
    for (;;) {
        struct archive_entry *entry;
        int result = archive_read_next_header(job->archive, &entry);
        if (result == ARCHIVE_EOF)
            return true;
        /* libarchive warns of a name that is not ASCII, and then gives it as it is. */
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return is_damaged(job, error);
        if (!extract_entry(job, entry, error) || !write_contents(job, -1, error))
            return fail_while(error, "%.200s", archive_entry_pathname(entry) ?: "an entry");
    }
}

bool extract(struct archive *archive, const ExtractSpec *spec, Error *error)
{
    Extraction job = {.spec = *spec, .archive = archive, .parent = -1};
    bool extracted = extract_all(&job, error);
    leave_parent(&job);
    tdestroy(job.made, free);
    return extracted;
}
