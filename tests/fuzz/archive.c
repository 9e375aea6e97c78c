/*
 * Unpacking tars and images: whatever they hold, nothing outside the target folder is touched.
 * While weir's code runs, the process has a throw-away folder for its root, so a fault does no
 * harm.
 *
 * The first byte picks an ExtractKind. Each section is an entry: a letter for its type, a path, a
 * line feed, and its contents or where it leads. For EXTRACT_LAYER the tar is the layer of an
 * image, and a section of type '=' is a document of its layout, in which '@' is the last one's
 * digest and
 * '#' the layer's. The harness writes the tar, as no fuzzer would get a header's checksum right.
 */
#include <archive_entry.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "support/fuzz.h"
#include "vmm/image/oci.h"

/* Seen from the throw-away root. */
static const char *const BYSTANDERS[] = {"/", "/decoy", "/decoy/file"};

static int real_root = -1, real_folder = -1;

static void leave_root(void)
{
    REQUIRE(fchdir(real_root) == 0 && chroot(".") == 0 && fchdir(real_folder) == 0);
}

/* The sanitizers call these first, and so find their symbolizer and the folder for findings. */
void __asan_on_error(void);
void __ubsan_on_report(void);

void __asan_on_error(void)
{
    leave_root();
}

void __ubsan_on_report(void)
{
    leave_root();
}

static void enter_root(void)
{
    static char *root;
    if (!root) {
        real_root = open("/", O_PATH);
        real_folder = open(".", O_PATH);
        REQUIRE(mkdtemp(root = string_format("%s/archive-XXXXXX", getenv("TMPDIR") ?: "/tmp")));
    }
    REQUIRE(chroot(root) == 0 && chdir("/") == 0);
}

static void put_file(const char *path, View contents)
{
    REQUIRE(file_write(path, contents, 0600, &(Error){0}));
}

static la_ssize_t on_write(UNUSED struct archive *archive, void *out, const void *bytes,
                           size_t size)
{
    buffer_add(out, (View){bytes, size});
    return (la_ssize_t)size;
}

static void write_entry(struct archive *archive, View section)
{
    size_t type = fuzz_choose(&section, 256);
    View name, rest;
    view_cut(section, '\n', &name, &rest);
    AUTO_FREE char *path = string_copy(name), *link = string_copy(rest);
    struct archive_entry *entry = allocated(archive_entry_new());
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, 06777 | (type == 'd'   ? S_IFDIR
                                           : type == 'l' ? S_IFLNK
                                           : type == 'p' ? S_IFIFO
                                           : type == 'c' ? S_IFCHR
                                                         : S_IFREG));
    archive_entry_set_uid(entry, 7);
    archive_entry_set_mtime(entry, 7, 0);
    if (type == 'l' || type == 'h')
        (type == 'l' ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry, link);
    else
        archive_entry_set_size(entry, (la_int64_t)rest.length);
    if (archive_write_header(archive, entry) >= ARCHIVE_WARN && rest.length > 0)
        archive_write_data(archive, rest.data, rest.length);
    archive_entry_free(entry);
}

static void write_tar(View input, Buffer *out)
{
    struct archive *archive = allocated(archive_write_new());
    archive_write_set_format_pax_restricted(archive);
    archive_write_open(archive, out, NULL, on_write, NULL);
    while (input.length > 0) {
        View section = fuzz_section(&input);
        if (!view_starts_with(section, VIEW("=")))
            write_entry(archive, section);
    }
    archive_write_free(archive);
}

static Digest put_blob(View contents)
{
    Digest digest = digest_of(contents);
    AUTO_FREE char *path = string_format("/layout/blobs/sha256/%s", digest_digits(&digest));
    put_file(path, contents);
    return digest;
}

/* The last document is the index or, if it is an array, the manifest of `docker save`. */
static void write_layout(View input, View tar)
{
    Digest layer = put_blob(tar), last = layer;
    AUTO_BUFFER Buffer document = {0};
    while (input.length > 0) {
        View section = fuzz_section(&input);
        if (fuzz_choose(&section, 256) != '=')
            continue;
        buffer_truncate(&document, 0);
        for (const char *byte = section.data; byte < section.data + section.length; byte++)
            buffer_add(&document, *byte == '@'   ? view_of(digest_digits(&last))
                                  : *byte == '#' ? view_of(digest_digits(&layer))
                                                 : (View){byte, 1});
        last = put_blob(buffer_view(&document));
    }
    bool is_dockers = view_starts_with(buffer_view(&document), VIEW("["));
    put_file(is_dockers ? "/layout/manifest.json" : "/layout/" OCI_INDEX, buffer_view(&document));
    if (!is_dockers)
        put_file("/layout/oci-layout", (View){0});
}

static void prepare(View input, View tar)
{
    const char *const folders[] = {"/target", "/decoy", "/layout/blobs/sha256"};
    for (size_t i = 0; i < COUNT(folders); i++)
        REQUIRE(folder_make(folders[i], 0700, &(Error){0}));
    put_file("/decoy/file", (View){0});
    put_file("/tar", tar);
    write_layout(input, tar);
    for (size_t i = 0; i < COUNT(BYSTANDERS); i++)
        REQUIRE(utimensat(AT_FDCWD, BYSTANDERS[i], (struct timespec[2]){0}, 0) == 0);
}

static bool unpack(ExtractKind kind)
{
    AUTO_CLOSE int target = open("/target", O_RDONLY), layout = open("/layout", O_RDONLY);
    AUTO_CLOSE int tar = open("/tar", O_RDONLY);
    AUTO_BUFFER Buffer variables = {0};
    ExtractSpec spec = {kind, target, kind == EXTRACT_COPY ? "top" : NULL, kind == EXTRACT_SAVED,
                        &(Allowance){.limit = 4 * MIB, .apparent_limit = MIB, .remedy = ""}};
    Error error;
    return kind == EXTRACT_LAYER
               ? oci_unpack(&(OciSpec){layout, .layers = spec}, &variables, &error)
               : blob_extract(&(Blob){.fd = tar}, &spec, &error);
}

/* Making or removing anything in a folder changes its time. */
static bool bystanders_are_untouched(void)
{
    for (size_t i = 0; i < COUNT(BYSTANDERS); i++) {
        struct stat status;
        if (lstat(BYSTANDERS[i], &status) != 0 || status.st_mtime != 0 || status.st_uid != 0 ||
            (status.st_mode & 07077) != 0 || (S_ISREG(status.st_mode) && status.st_nlink != 1))
            return false;
    }
    return true;
}

static int is_dangerous(UNUSED const char *path, const struct stat *status, int type,
                        UNUSED struct FTW *walk)
{
    return type != FTW_NS && (S_ISCHR(status->st_mode) ||
                              (!S_ISDIR(status->st_mode) && status->st_mode & (S_ISUID | S_ISGID)));
}

void fuzz(View input)
{
    ExtractKind kind = (ExtractKind)fuzz_choose(&input, EXTRACT_SAVED + 1);
    AUTO_BUFFER Buffer tar = {0};
    write_tar(input, &tar);
    enter_root();
    prepare(input, buffer_view(&tar));
    bool is_unpacked = unpack(kind);
    bool is_contained = bystanders_are_untouched();
    bool is_harmless = kind == EXTRACT_SAVED || nftw("/target", is_dangerous, 16, FTW_PHYS) <= 0;
    folder_remove(AT_FDCWD, "target");
    folder_remove(AT_FDCWD, "layout");
    bool is_cleared = access("/target", F_OK) != 0;
    leave_root();
    /* Refusing everything would be safe too. */
    REQUIRE(is_unpacked || kind == EXTRACT_LAYER || !view_equals(input, VIEW("fa/b\nc")));
    REQUIRE(is_contained);
    REQUIRE(is_harmless);
    REQUIRE(is_cleared);
}
