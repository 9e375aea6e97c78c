#include "vmm/jail/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "vmm/image/blob.h"
#include "vmm/jail/build.h"

#define ARCHIVE_NAME "files.tar"
#define MOST_HOLES (16 * KIB * GIB) /* libarchive has to be shown each of their bytes */
#define ZEROES_SIZE GIB
enum { LONGEST_PATH = 4000, BLOCK_SIZE = 256 * KIB };

/* How overlayfs marks a folder that was made anew, or renamed. */
static const char *const MARKS[] = {"trusted.overlay.opaque", "trusted.overlay.redirect",
                                    "user.overlay.opaque"};

/* The builders make these afresh. */
static const char *const LEFT_OUT[] = {"root/dev", "root/sys"};

typedef struct {
    struct archive *archive;
    struct archive_entry_linkresolver *links;
    Buffer path;
    uint64_t limit, holes;
    const char *zeroes;
    char block[BLOCK_SIZE];
} Saving;

static bool cannot_write(const Saving *saving, Error *error)
{
    return fail(error, "cannot write the archive: %s", strerror(archive_errno(saving->archive)));
}

static bool write_header(Saving *saving, struct archive_entry *entry, Error *error)
{
    if ((uint64_t)archive_filter_bytes(saving->archive, 0) > saving->limit)
        return fail(error, "their names would make the archive larger than %s",
                    size_text(saving->limit).text);
    return archive_write_header(saving->archive, entry) >= ARCHIVE_WARN ||
           cannot_write(saving, error);
}

static bool write_hole(Saving *saving, uint64_t size, Error *error)
{
    if (size > MOST_HOLES - saving->holes)
        return fail(error, "the holes in files add up to more than %s", size_text(MOST_HOLES).text);
    saving->holes += size;
    for (size_t part; (part = MIN(size, ZEROES_SIZE)) > 0; size -= part)
        if (archive_write_data(saving->archive, saving->zeroes, part) < 0)
            return cannot_write(saving, error);
    return true;
}

static bool write_range(Saving *saving, int file, off_t start, off_t end, Error *error)
{
    for (ssize_t count; start < end; start += count) {
        count = pread(file, saving->block, (size_t)MIN(end - start, BLOCK_SIZE), start);
        if (count <= 0)
            return fail_errno(error, "cannot read a file");
        if (archive_write_data(saving->archive, saving->block, (size_t)count) < 0)
            return cannot_write(saving, error);
    }
    return true;
}

/* The next stretch of data from `*end` on. */
static bool next_range(int file, off_t *start, off_t *end)
{
    off_t found = lseek(file, *end, SEEK_DATA);
    if (found < 0)
        return false;
    *start = found;
    *end = lseek(file, found, SEEK_HOLE);
    return *end > found;
}

static bool save_file(Saving *saving, int folder, const char *name, struct archive_entry *entry,
                      Error *error)
{
    AUTO_CLOSE int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return fail_errno(error, "cannot open a file");
    off_t size = archive_entry_size(entry), start, end = 0, done = 0;
    if (size > 0 && lseek(file, 0, SEEK_HOLE) < size) {
        while (next_range(file, &start, &end))
            archive_entry_sparse_add_entry(entry, start, end - start);
        if (end == 0) /* with no range at all, it would not count as sparse */
            archive_entry_sparse_add_entry(entry, size, 0);
    }
    if (!write_header(saving, entry, error))
        return false;
    for (end = 0; next_range(file, &start, &end); done = end)
        if (!write_hole(saving, (uint64_t)(start - done), error) ||
            !write_range(saving, file, start, end, error))
            return false;
    return write_hole(saving, (uint64_t)(size - done), error);
}

static bool save_link(Saving *saving, int folder, const char *name, struct archive_entry *entry,
                      Error *error)
{
    ssize_t length = readlinkat(folder, name, saving->block, PATH_MAX);
    if (length < 0)
        return fail_errno(error, "cannot read a link");
    saving->block[length] = '\0';
    archive_entry_copy_symlink(entry, saving->block);
    return write_header(saving, entry, error);
}

static bool save(Saving *saving, int folder, const char *name, Error *error);

static bool save_folder(Saving *saving, int parent, const char *name, struct archive_entry *entry,
                        Error *error)
{
    AUTO_LISTING DIR *listing = listing_open(parent, name);
    if (!listing)
        return fail_errno(error, "cannot open a folder");
    for (size_t i = 0; i < COUNT(MARKS); i++) {
        ssize_t size = fgetxattr(dirfd(listing), MARKS[i], saving->block, PATH_MAX);
        if (size > 0)
            archive_entry_xattr_add_entry(entry, MARKS[i], saving->block, (size_t)size);
    }
    if (!write_header(saving, entry, error))
        return false;
    for (const struct dirent *item; (item = listing_next(listing));)
        if (!save(saving, dirfd(listing), item->d_name, error))
            return false;
    return true;
}

static bool is_kept(const char *path, const struct stat *status)
{
    for (size_t i = 0; i < COUNT(LEFT_OUT); i++)
        if (strcmp(path, LEFT_OUT[i]) == 0)
            return false;
    bool is_whiteout = S_ISCHR(status->st_mode) && status->st_rdev == 0;
    return is_whiteout || S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) ||
           S_ISLNK(status->st_mode) || S_ISFIFO(status->st_mode);
}

static bool save_entry(Saving *saving, int folder, const char *name, Error *error)
{
    struct stat status;
    if (buffer_length(&saving->path) > LONGEST_PATH)
        return fail(error, "a path is longer than %d bytes", LONGEST_PATH);
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_errno(error, "cannot look at a file");
    if (!is_kept(buffer_string(&saving->path), &status))
        return true;
    struct archive_entry *entry = allocated(archive_entry_new()), *spare;
    archive_entry_copy_stat(entry, &status);
    archive_entry_unset_atime(entry);
    archive_entry_unset_ctime(entry);
    archive_entry_copy_pathname(entry, buffer_string(&saving->path));
    archive_entry_linkify(saving->links, &entry, &spare);
    mode_t type = archive_entry_hardlink(entry) ? 0 : status.st_mode & S_IFMT;
    bool saved = type == S_IFREG   ? save_file(saving, folder, name, entry, error)
                 : type == S_IFDIR ? save_folder(saving, folder, name, entry, error)
                 : type == S_IFLNK ? save_link(saving, folder, name, entry, error)
                                   : write_header(saving, entry, error);
    archive_entry_free(entry);
    return saved;
}

static bool save(Saving *saving, int folder, const char *name, Error *error)
{
    size_t above = buffer_length(&saving->path);
    buffer_format(&saving->path, "%s%s", above > 0 ? "/" : "", name);
    bool saved = save_entry(saving, folder, name, error);
    buffer_truncate(&saving->path, above);
    return saved;
}

static bool save_stage(Saving *saving, int stage, Error *error)
{
    struct statfs space;
    AUTO_LISTING DIR *listing = listing_open(stage, ".");
    if (!listing || fstatfs(stage, &space) != 0 || saving->zeroes == MAP_FAILED)
        return fail_errno(error, "cannot open them");
    /* Twice would hold a full disk and all the headers that short names need. */
    saving->limit = 2 * space.f_blocks * (uint64_t)space.f_bsize + 16 * MIB;
    for (const struct dirent *item; (item = listing_next(listing));)
        if ((strcmp(item->d_name, "root") == 0 ||
             view_starts_with(view_of(item->d_name), VIEW(STAGE_UPPER))) &&
            !save(saving, stage, item->d_name, error))
            return false;
    return archive_write_close(saving->archive) == ARCHIVE_OK || cannot_write(saving, error);
}

bool jail_archive_write(int stage, const char *folder, Error *error)
{
    AUTO_FREE char *path = path_from(folder, ARCHIVE_NAME);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0)
        return fail_errno(error, "cannot make %s", path);
    /* Each folder on the way down is open. */
    descriptors_raise_limit();

    AUTO_FREE Saving *saving = NEW(Saving);
    saving->zeroes = mmap(NULL, ZEROES_SIZE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    saving->archive = allocated(archive_write_new());
    saving->links = allocated(archive_entry_linkresolver_new());
    archive_entry_linkresolver_set_strategy(saving->links, ARCHIVE_FORMAT_TAR);
    archive_write_set_format_pax(saving->archive);
    archive_write_set_format_option(saving->archive, "pax", "hdrcharset", "BINARY");
    archive_write_set_bytes_per_block(saving->archive, BLOCK_SIZE);
    archive_write_set_bytes_in_last_block(saving->archive, 1);
    bool saved = archive_write_open_fd(saving->archive, file) == ARCHIVE_OK
                     ? save_stage(saving, stage, error)
                     : cannot_write(saving, error);
    if (!saved)
        archive_write_fail(saving->archive); /* or it would pad the last file to its full size */
    archive_write_free(saving->archive);
    archive_entry_linkresolver_free(saving->links);
    munmap((void *)saving->zeroes, ZEROES_SIZE);
    buffer_free(&saving->path);
    return saved || fail_while(error, "cannot save the sandbox's files");
}

int jail_archive_open(const char *folder, Error *error)
{
    AUTO_FREE char *path = path_from(folder, ARCHIVE_NAME);
    int archive = open(path, O_RDONLY | O_CLOEXEC);
    if (archive < 0)
        fail_errno(error, "cannot open %s", path);
    return archive;
}

bool jail_archive_restore(int archive, int stage, Error *error)
{
    ExtractSpec spec = {EXTRACT_SAVED, stage, .keeps_owners = true};
    if (blob_extract(&(Blob){.fd = archive}, &spec, error))
        return true;
    AUTO_BUFFER Buffer why = {0};
    text_add_printable(&why, view_of(error->message));
    return fail(error, "cannot restore the snapshot: %s", buffer_string(&why));
}
