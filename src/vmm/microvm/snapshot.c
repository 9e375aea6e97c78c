#include "vmm/microvm/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/json_read.h"
#include "base/memory.h"
#include "base/paths.h"
#include "vmm/microvm/host.h"

/* The agent in a snapshot is as old as the snapshot: raise this when its protocol changes. */
enum { FORMAT = 1 };

enum { PAGE = 4096, PAGES_AT_ONCE = 64 };
#define DEVICES_LIMIT (64 * MIB)

static bool is_zero(const char *bytes, size_t count)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

static bool write_all_but_zeroes(int to, View bytes, off_t place)
{
    for (size_t start = 0, end = 0; start < bytes.length; start = end + PAGE) {
        for (end = start;
             end < bytes.length && !is_zero(bytes.data + end, MIN(PAGE, bytes.length - end));)
            end = MIN(end + PAGE, bytes.length);
        if (end > start && (lseek(to, place + (off_t)start, SEEK_SET) < 0 ||
                            !fd_write_all(to, (View){bytes.data + start, end - start})))
            return false;
    }
    return true;
}

/* Copies no more than `limit` bytes, in a time that depends only on those in use. Sets errno. */
static bool copy_sparsely(int from, int to, uint64_t limit)
{
    struct stat status;
    if (fstat(from, &status) != 0)
        return false;
    if ((uint64_t)status.st_size > limit) {
        errno = EFBIG;
        return false;
    }
    AUTO_FREE char *pages = allocate(PAGES_AT_ONCE, PAGE);
    for (off_t place = 0; place < status.st_size;) {
        place = lseek(from, place, SEEK_DATA);
        if (place < 0 && errno == ENXIO)
            break;
        ssize_t count = place < 0 ? -1 : pread(from, pages, (size_t)PAGES_AT_ONCE * PAGE, place);
        if (count <= 0 || !write_all_but_zeroes(to, (View){pages, (size_t)count}, place))
            return false;
        place += count;
    }
    return ftruncate(to, status.st_size) == 0 && lseek(to, 0, SEEK_SET) == 0;
}

/* A VMM's user opens the disks anew. The state folder keeps others out. */
static bool write_copy(const char *folder, const char *name, int from, uint64_t limit, Error *error)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_CLOSE int to = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400);
    return (to >= 0 && copy_sparsely(from, to, limit) && fchmod(to, 0444) == 0) ||
           fail_errno(error, "cannot write %s", path);
}

/* A disk that has lost its last name cannot be linked. */
static bool write_root(const char *folder, int root, Error *error)
{
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", root);
    AUTO_FREE char *path = path_from(folder, SNAPSHOT_ROOT);
    return linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ||
           write_copy(folder, SNAPSHOT_ROOT, root, UINT64_MAX, error);
}

static bool write_hardware(const char *folder, const Hardware *hardware, Error *error)
{
    AUTO_BUFFER Buffer text = {0};
    Json json = json_onto(&text);
    json_begin_object(&json);
    json_number(json_key(&json, "format"), FORMAT);
    json_string(json_key(&json, "vmm"), view_of(hardware->vmm->name));
    json_string(json_key(&json, "accelerator"), view_of(hardware->accelerated ? "kvm" : "none"));
    json_number(json_key(&json, "memory"), hardware->memory);
    json_number(json_key(&json, "processors"), hardware->processors);
    json_number(json_key(&json, "disks"), hardware->workspace_disk ? 2 : 1);
    json_end_object(&json);
    AUTO_FREE char *path = path_from(folder, "machine");
    return file_write(path, buffer_view(&text), 0400, error);
}

bool snapshot_folder_write(const char *folder, const Hardware *hardware, const SnapshotFiles *files,
                           Error *error)
{
    return write_copy(folder, "devices", files->devices, DEVICES_LIMIT, error) &&
           write_copy(folder, "memory", files->memory, hardware->memory, error) &&
           write_root(folder, files->root, error) &&
           (files->workspace < 0 ||
            write_copy(folder, SNAPSHOT_WORKSPACE, files->workspace, UINT64_MAX, error)) &&
           write_hardware(folder, hardware, error);
}

bool snapshot_read_hardware(const char *folder, Hardware *hardware, Error *error)
{
    AUTO_FREE char *path = path_from(folder, "machine");
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *saved =
        file_read(path, KIB, &text, error) ? json_read(&tree, buffer_view(&text), error) : NULL;
    if (!saved)
        return fail_while(error, "the snapshot is damaged");
    if (json_member_number(saved, "format") != FORMAT)
        return fail(error, "the snapshot was made by another version of weir: make a new one");
    AUTO_FREE char *vmm = string_copy(json_member_text(saved, "vmm"));
    *hardware = (Hardware){
        .vmm = vmm_find(vmm, error),
        .accelerated = view_equals(json_member_text(saved, "accelerator"), VIEW("kvm")),
        .memory = json_member_number(saved, "memory"),
        .processors = json_member_number(saved, "processors"),
        .root_disk = true,
        .workspace_disk = json_member_number(saved, "disks") > 1,
    };
    if (hardware->accelerated && !microvm_is_accelerated(error))
        return fail_while(error, "the snapshot was made with KVM, and runs only with it");
    return hardware->vmm != NULL;
}

static bool read_copy(const char *folder, const char *name, int to, uint64_t limit, Error *error)
{
    AUTO_FREE char *path = path_from(folder, name);
    AUTO_CLOSE int from = open(path, O_RDONLY | O_CLOEXEC);
    return (from >= 0 && copy_sparsely(from, to, limit)) ||
           fail_errno(error, "cannot read %s", path);
}

bool snapshot_read_state(const char *folder, const Hardware *hardware, int memory, int devices,
                         Error *error)
{
    return read_copy(folder, "devices", devices, DEVICES_LIMIT, error) &&
           read_copy(folder, "memory", memory, hardware->memory, error);
}
