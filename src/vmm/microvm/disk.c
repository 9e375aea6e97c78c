/*
 * Each image has a folder in STATE/disks, named after its digest or its path, with one disk in it.
 * The disk is named after all that went into it, and gets its name only when it is whole.
 */
#include "vmm/microvm/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <openssl/evp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/microvm/host.h"
#include "vmm/microvm/vmm.h"

#define PACKER "/usr/bin/mksquashfs"

/* LZ4 is the quickest to unpack, which counts most under emulation. */
static void execute_packer(char *const *folder, Error *error)
{
    execle(PACKER, PACKER, folder[0], "/proc/self/fd/3", "-noappend", "-comp", "lz4", "-b", "64K",
           "-no-xattrs", "-mem", "256M", "-processors", "4", "-exit-on-error", "-no-progress",
           "-quiet", NULL, (char *[]){NULL});
    fail_errno(error, "cannot run " PACKER);
}

static bool await_packer(Jail *jail, int output, Error *error)
{
    Error how;
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){jail_exited(jail), POLLIN, 0}, 1, -1));
    jail_explain_exit(jail, &how);
    jail_stop(jail);
    if (strcmp(how.message, "exited with status 0") == 0)
        return true;
    char words[KIB];
    ssize_t count = pread(output, words, sizeof words, 0);
    control_quote((View){words, (size_t)MAX(count, 0)}, error);
    return fail_while(error, "mksquashfs %s", how.message);
}

/* Packs the image, or for NULL the workspace, into a new file in `folder`. */
static int pack(const MachineSpec *spec, const Image *image, const char *folder, Error *error)
{
    AUTO_CLOSE int output = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int disk = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0);
    /* The jails' user opens it anew, through its descriptor. The state folder keeps others out. */
    if (output < 0 || disk < 0 || fchmod(disk, 0666) != 0) {
        fail_errno(error, "cannot make a file in %s", folder);
        return -1;
    }
    AUTO_FREE char *source = string_copy(view_of(image ? JAIL_EXPORT : spec->workspace.target));
    JailSpec jail = vmm_jail_spec(spec, "packer", output);
    jail.image = image ? image->root : NULL;
    jail.exports_root = image != NULL;
    jail.shares = !image;
    jail.fds = &disk;
    jail.fd_count = 1;
    jail.execute = execute_packer;
    jail.arguments = (char *[]){source, NULL};
    Jail *packer = microvm_needs(PACKER, "squashfs-tools", error) ? jail_start(&jail, error) : NULL;
    if (!packer || !await_packer(packer, output, error) ||
        (fchmod(disk, 0444) != 0 && !fail_errno(error, "cannot make the disk read-only"))) {
        fail_while(error, "cannot pack the %s for the microVM", image ? "image" : "workspace");
        return -1;
    }
    return fd_take(&disk);
}

typedef struct {
    char text[2 * 16 + 1];
} Name;

static EVP_MD_CTX *name_begin(void)
{
    EVP_MD_CTX *hash = allocated(EVP_MD_CTX_new());
    EVP_DigestInit(hash, EVP_sha256());
    return hash;
}

static void name_add(EVP_MD_CTX *hash, const char *text)
{
    EVP_DigestUpdate(hash, text, strlen(text) + 1);
}

static Name name_end(EVP_MD_CTX *hash)
{
    uint8_t bytes[EVP_MAX_MD_SIZE];
    EVP_DigestFinal(hash, bytes, NULL);
    EVP_MD_CTX_free(hash);
    Name name;
    for (size_t i = 0; i < sizeof name.text / 2; i++)
        snprintf(&name.text[2 * i], 3, "%02x", bytes[i]);
    return name;
}

/* Every change to a file moves its ctime, and no program can move that back. */
static void name_add_folder(EVP_MD_CTX *hash, const MachineSpec *spec)
{
    for (const char *const *file = spec->hidden_files; file && *file; file++) {
        AUTO_FREE char *covered = realpath(*file, NULL);
        if (covered && path_below(spec->image->root, covered))
            name_add(hash, covered);
    }
    AUTO_FREE char *state = realpath(spec->state, NULL);
    FTS *walk =
        allocated(fts_open((char *[]){spec->image->root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    for (FTSENT *entry; (entry = fts_read(walk));) {
        name_add(hash, entry->fts_path);
        if (state && strcmp(entry->fts_path, state) == 0) {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info != FTS_NS) {
            const struct stat *status = entry->fts_statp;
            const int64_t marks[] = {(int64_t)status->st_ino, status->st_size,
                                     status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
            EVP_DigestUpdate(hash, marks, sizeof marks);
        }
    }
    fts_close(walk);
}

static Name name_of_image(const Image *image)
{
    EVP_MD_CTX *hash = name_begin();
    name_add(hash, image->digest ?: image->root);
    return name_end(hash);
}

static Name name_of_contents(const MachineSpec *spec)
{
    EVP_MD_CTX *hash = name_begin();
    if (!spec->image->digest)
        name_add_folder(hash, spec);
    return name_end(hash);
}

/* Machines and snapshots that use an older disk have it open, or linked. */
static bool replace_disk(const MachineSpec *spec, const char *folder, const char *path,
                         Error *error)
{
    AUTO_CLOSE int disk = pack(spec, spec->image, folder, error);
    if (disk < 0)
        return false;
    AUTO_LISTING DIR *older = opendir(folder);
    for (const struct dirent *entry; (entry = listing_next(older));)
        unlinkat(dirfd(older), entry->d_name, 0);
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", disk);
    return (fsync(disk) == 0 && linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0) ||
           fail_errno(error, "cannot write %s", path);
}

char *disk_of_image(const MachineSpec *spec, Error *error)
{
    AUTO_FREE char *folder =
        string_format("%s/disks/%s", spec->state, name_of_image(spec->image).text);
    AUTO_FREE char *path = path_from(folder, name_of_contents(spec).text);
    if (access(path, F_OK) == 0)
        return string_copy(view_of(path));
    if (!folder_make(folder, 0700, error))
        return NULL;
    AUTO_CLOSE int lock = folder_lock(AT_FDCWD, folder, LOCK_EX);
    if (lock < 0) {
        fail_errno(error, "cannot lock %s", folder);
        return NULL;
    }
    bool exists = access(path, F_OK) == 0 || replace_disk(spec, folder, path, error);
    return exists ? string_copy(view_of(path)) : NULL;
}

int disk_of_workspace(const MachineSpec *spec, Error *error)
{
    return pack(spec, NULL, spec->state, error);
}
