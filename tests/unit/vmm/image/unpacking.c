/* A guest's archive on its way to the host, and the confinement round it. */
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "unit.h"
#include "vmm/image/blob.h"
#include "vmm/image/confine.h"

typedef struct {
    const char *name;
    mode_t mode; /* 0 for a hard link */
    const char *target;
} Entry;

/* A new current folder, with "mine" in "target", beside "source". The caller removes it. */
static char *enter_scratch(void)
{
    char *scratch = path_from(getenv("TMPDIR") ?: "/tmp", "unpacking-XXXXXX");
    Error error;
    ck_assert(mkdtemp(scratch) && chdir(scratch) == 0 && mkdir("target", 0755) == 0 &&
              mkdir("source", 0755) == 0 && file_write("target/mine", VIEW("mine"), 0644, &error));
    return scratch;
}

static int pack(const Entry *entries)
{
    int file = memfd_create("archive", MFD_CLOEXEC);
    struct archive *archive = archive_write_new();
    archive_write_set_format_pax(archive);
    archive_write_open_fd(archive, file);
    for (; entries->name; entries++) {
        struct archive_entry *entry = archive_entry_new();
        archive_entry_set_pathname(entry, entries->name);
        archive_entry_set_mode(entry, entries->mode ?: S_IFREG);
        archive_entry_set_uid(entry, 1234);
        archive_entry_set_size(entry, 0);
        (entries->mode ? archive_entry_set_symlink : archive_entry_set_hardlink)(entry,
                                                                                 entries->target);
        ck_assert_int_eq(archive_write_header(archive, entry), ARCHIVE_OK);
        archive_entry_free(entry);
    }
    archive_write_free(archive);
    return file;
}

#define FILE_(name)                   \
    {                                 \
        (name), S_IFREG | 06777, NULL \
    }
#define LINK(name, target)               \
    {                                    \
        (name), S_IFLNK | 0777, (target) \
    }

// clang-format off
static const struct {
    Entry entries[4];
    const char *made, *refusal;
} COPIES[] = {
    {{FILE_("mine")}, "target/top", NULL},
    {{FILE_("./a/b")}, "target/top/a/b", NULL},
    {{FILE_("/x//a")}, "target/top/a", NULL},
    {{FILE_("x/a"), {"x/b", 0, "x/a"}}, "target/top/b", NULL},
    {{LINK("x/a", "../mine"), FILE_("x/a")}, "target/top/a", NULL},
    {{{"x/a", S_IFCHR | 0666, NULL}, {"x/a", S_IFIFO | 0666, NULL}}, NULL, NULL},
    {{FILE_("x/../mine")}, NULL, "\"..\""},
    {{LINK("x", "."), FILE_("x/mine")}, NULL, "behind a symbolic link"},
    {{LINK("x/up", ".."), {"x/b", 0, "x/up/mine"}}, NULL, "cannot link"},
    {{FILE_("x/a/b"), FILE_("x/a")}, "target/top/a/b", "in the way"},
};
// clang-format on

TEST_ROWS(a_copy_touches_only_its_top, COUNT(COPIES))
{
    AUTO_FREE char *scratch = enter_scratch();
    AUTO_CLOSE int archive = pack(COPIES[row].entries);
    AUTO_CLOSE int target = open("target", O_PATH | O_CLOEXEC);
    Error error = {""};
    bool copied = blob_extract(&(Blob){.fd = archive},
                               &(ExtractSpec){EXTRACT_COPY, target, .top = "top"}, &error);
    ck_assert_msg(copied == !COPIES[row].refusal, "%s", error.message);
    assert_contains(error.message, COPIES[row].refusal ?: "");

    struct stat status;
    ck_assert(lstat("target/mine", &status) == 0 && status.st_size == 4 && status.st_nlink == 1);
    if (COPIES[row].made) {
        ck_assert_int_eq(lstat(COPIES[row].made, &status), 0);
        ck_assert(status.st_mode == (S_IFREG | 0755) && status.st_uid == geteuid());
    } else {
        ck_assert_int_ne(lstat("target/top/a", &status), 0);
    }
    folder_remove(AT_FDCWD, scratch);
}

static bool try_confinement(void *state UNUSED, Error *error)
{
    int target = open("target", O_PATH | O_CLOEXEC), source = open("source", O_RDONLY | O_CLOEXEC);
    if (!confine_unpacker(target, &source, error))
        return false;
    close(target);
    const struct {
        const char *what;
        bool holds;
    } checks[] = {
        {"writes in its target", mkdirat(AT_FDCWD, "/../new", 0755) == 0},
        {"lists its source", listing_open(source, ".") != NULL},
        {"cannot write in its source", mkdirat(source, "new", 0755) != 0 && errno == EROFS},
        {"cannot leave its source", openat(source, "../target", O_PATH) < 0},
        {"makes no socket", socket(AF_UNIX, SOCK_STREAM, 0) < 0},
        {"makes no device", mknodat(AT_FDCWD, "device", S_IFCHR, 0x103) != 0},
        {"maps no code",
         mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED},
    };
    for (size_t i = 0; i < COUNT(checks); i++)
        if (!checks[i].holds)
            return (fail)(error, "not so: it %s", checks[i].what);
    return true;
}

TEST(the_unpacker_can_only_fill_its_target)
{
    AUTO_FREE char *scratch = enter_scratch();
    Error error = {""};
    ck_assert_msg(child_run(try_confinement, &error, 0, &error), "%s", error.message);
    ck_assert_int_eq(access("target/new", F_OK), 0);
    folder_remove(AT_FDCWD, scratch);
}
