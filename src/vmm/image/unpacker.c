#include "vmm/image/unpacker.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/text.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"
#include "vmm/image/confine.h"
#include "vmm/image/oci.h"

#define LAYOUT "layout"
enum { LOOK_MILLISECONDS = 100, MOST_GROWTH = 200 };
#define LEAST_ALLOWANCE (256 * MIB)

/* In memory that both share. The caller believes none of it. */
typedef struct {
    bool succeeded;
    Error error;
    char stage[64];
    uint64_t done, total;
} Report;

typedef struct {
    pid_t caller;
    int source, folder, report;
    char top[NAME_MAX + 1]; /* empty for an image */
    uint64_t limit;         /* of a copy */
    Digest digest;
} Order;

struct Unpacker {
    pid_t child;
    Report *report;
};

static Unpacker *start(Order *order, Error *error)
{
    /* The attendant's standard input is its order, so the archive may not have that number. */
    AUTO_CLOSE int source = fcntl(order->source, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), file = -1;
    if (source < 0) {
        fail_errno(error, "cannot pass the archive to the unpacker");
        return NULL;
    }
    Report *report = attendant_report_make(&file, sizeof *report, error);
    if (!report)
        return NULL;
    order->caller = getpid();
    order->source = source;
    order->report = file;
    int fds[] = {source, order->folder, file};
    View bytes = {(const char *)order, sizeof *order};
    pid_t child = attendant_start(&(AttendantSpec){UNPACKER_NAME, bytes, fds, COUNT(fds)}, error);
    if (child < 0) {
        munmap(report, sizeof *report);
        return NULL;
    }
    Unpacker *unpacker = NEW(Unpacker);
    *unpacker = (Unpacker){child, report};
    return unpacker;
}

Unpacker *unpacker_start_copy(int archive, int folder, const char *top, uint64_t limit,
                              Error *error)
{
    Order order = {.source = archive, .folder = folder, .limit = limit};
    if (!top[0] || strlen(top) > NAME_MAX || strchr(top, '/') || strcmp(top, "..") == 0) {
        fail(error, "\"%s\" cannot be a file's name", top);
        return NULL;
    }
    snprintf(order.top, sizeof order.top, "%s", top);
    return start(&order, error);
}

Unpacker *unpacker_start_image(int source, const char *digest, int folder, Error *error)
{
    Order order = {.source = source, .folder = folder};
    snprintf(order.digest.text, sizeof order.digest.text, "%s", digest);
    return start(&order, error);
}

static void add_printable(Buffer *out, const char *text, size_t size)
{
    AUTO_FREE char *copy = string_copy((View){text, size});
    text_add_printable(out, view_of(copy));
}

static void show_progress(const Unpacker *unpacker, ImageProgress progress)
{
    AUTO_CLOSE int ended = pidfd_open(unpacker->child, 0);
    const Report *report = unpacker->report;
    while (ended >= 0 && poll(&(struct pollfd){ended, POLLIN, 0}, 1, LOOK_MILLISECONDS) <= 0) {
        AUTO_BUFFER Buffer stage = {0};
        add_printable(&stage, report->stage, sizeof report->stage);
        if (buffer_length(&stage) > 0)
            progress.on_progress(progress.context, buffer_string(&stage), report->done,
                                 report->total);
    }
}

bool unpacker_finish(Unpacker *unpacker, ImageProgress progress, Error *error)
{
    if (progress.on_progress)
        show_progress(unpacker, progress);
    TEMP_FAILURE_RETRY(waitpid(unpacker->child, NULL, 0));
    Report *report = unpacker->report;
    AUTO_BUFFER Buffer why = {0};
    add_printable(&why, report->error.message, sizeof report->error.message);
    bool succeeded = report->succeeded || fail(error, "%s",
                                               buffer_length(&why) > 0 ? buffer_string(&why)
                                                                       : "the unpacker was killed");
    munmap(report, sizeof *report);
    free(unpacker);
    return succeeded;
}

static void note_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    Report *report = context;
    snprintf(report->stage, sizeof report->stage, "%s", stage);
    report->done = done;
    report->total = total;
}

/* An archive's size, or that of a layout's blobs. */
static uint64_t packed_size(int source, const struct stat *status)
{
    if (!S_ISDIR(status->st_mode))
        return (uint64_t)status->st_size;
    uint64_t size = 0;
    struct stat blob;
    AUTO_LISTING DIR *listing = listing_open(source, "blobs/sha256");
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (fstatat(dirfd(listing), entry->d_name, &blob, 0) == 0)
            size += MIN((uint64_t)blob.st_size, EXTRACT_SIZE_LIMIT);
    return size;
}

static bool make_root(ExtractSpec *spec, Error *error)
{
    fd_close(&spec->folder);
    if (mkdirat(AT_FDCWD, UNPACKED_ROOT, 0755) == 0)
        spec->folder = open(UNPACKED_ROOT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return spec->folder >= 0 || fail_errno(error, "cannot make a folder for it");
}

/* What an archive holds shows only once it is unpacked: a root, or a layout to unpack in turn. */
static bool unpack_archive(int archive, OciSpec *oci, Buffer *variables, Error *error)
{
    ExtractSpec whole = oci->layers;
    whole.kind = EXTRACT_ROOT;
    if (!blob_extract(&(Blob){archive, "unpacking", oci->progress}, &whole, error))
        return false;
    if (!oci_is_layout(whole.folder) && !oci_is_docker_save(whole.folder))
        return true;
    oci->layout = fd_take(&oci->layers.folder);
    if (renameat(AT_FDCWD, UNPACKED_ROOT, AT_FDCWD, LAYOUT) != 0)
        return fail_errno(error, "cannot set its layout aside");
    bool unpacked = make_root(&oci->layers, error) && oci_unpack(oci, variables, error);
    folder_remove(AT_FDCWD, LAYOUT);
    return unpacked;
}

/* A root need have no folder in particular, so this only knows the usual mistake. */
static bool check_root(Error *error)
{
    AUTO_LISTING DIR *root = listing_open(AT_FDCWD, UNPACKED_ROOT);
    const struct dirent *first = listing_next(root);
    if (!first)
        return fail(error, "it holds no files");
    AUTO_FREE char *name = string_copy(view_of(first->d_name));
    AUTO_FREE char *settings = path_from(name, "etc");
    if (listing_next(root) || strcmp(name, "usr") == 0 ||
        faccessat(dirfd(root), settings, F_OK, 0) != 0)
        return true;
    return fail(error, "its root lies in the folder %s: pack it with `tar -C %s -cf FILE .`", name,
                name);
}

static bool unpack_image(const Order *order, bool as_root, Report *report)
{
    Error *error = &report->error;
    struct stat status;
    if (fstat(order->source, &status) != 0)
        return fail_errno(error, "cannot read it");
    uint64_t size = MIN(packed_size(order->source, &status), EXTRACT_SIZE_LIMIT);
    Allowance allowance = {.limit = MIN(LEAST_ALLOWANCE + MOST_GROWTH * size, EXTRACT_SIZE_LIMIT),
                           .apparent_limit = EXTRACT_SIZE_LIMIT,
                           .remedy = ", the limit for an archive of its size"};
    bool is_layout = S_ISDIR(status.st_mode);
    OciSpec oci = {.layout = order->source,
                   .index = is_layout ? &order->digest : NULL,
                   .layers = {EXTRACT_LAYER, -1, .keeps_owners = as_root, .allowance = &allowance},
                   .progress = {note_progress, report}};
    AUTO_BUFFER Buffer variables = {0};
    if (!make_root(&oci.layers, error) ||
        !(is_layout ? oci_unpack(&oci, &variables, error)
                    : unpack_archive(order->source, &oci, &variables, error)))
        return false;
    return check_root(error) &&
           file_write(UNPACKED_VARIABLES, buffer_view(&variables), 0600, error);
}

static bool unpack_copy(const Order *order, Error *error)
{
    Allowance allowance = {
        .limit = order->limit, .apparent_limit = order->limit, .remedy = COPY_LIMIT_REMEDY};
    ExtractSpec spec = {EXTRACT_COPY, open("/", O_PATH | O_CLOEXEC), .top = order->top,
                        .allowance = &allowance};
    return blob_extract(&(Blob){.fd = order->source}, &spec, error);
}

void unpacker_main(void)
{
    Order order;
    memcpy(&order, attendant_enter(UNPACKER_NAME).data, sizeof order);
    Report *report = attendant_report_map(order.report, sizeof *report);
    bool as_root = geteuid() == 0;
    umask(022);
    digest_of(VIEW("")); /* OpenSSL loads what it needs at its first use. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != order.caller)
        return;
    close_all_but((int[]){order.source, order.folder}, 2);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
#ifndef WEIR_SANITIZE /* which reports there */
    close(STDERR_FILENO);
#endif
    if (!confine_unpacker(order.folder, &order.source, &report->error))
        return;
    close(order.folder);
    report->succeeded =
        order.top[0] ? unpack_copy(&order, &report->error) : unpack_image(&order, as_root, report);
}
