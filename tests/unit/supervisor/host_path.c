#include "supervisor/host_path.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "unit.h"

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_tree(char **folder)
{
    nftw(*folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(*folder);
}
#define AUTO_TREE __attribute__((cleanup(remove_tree)))

/* Enters a new folder, in which `proj` is to be the workspace. */
static char *make_tree(void)
{
    char name[] = "/tmp/weir-test-XXXXXX";
    ck_assert(mkdtemp(name) && chdir(name) == 0 && mkdir("proj", 0700) == 0 &&
              mkdir("proj-outside", 0700) == 0);
    ck_assert(file_write("proj-outside/file", VIEW("precious"), 0600, &(Error){0}));
    static const char *const LINKS[][2] = {
        {"proj/planted", "../proj-outside"},
        {"proj/file", "../proj-outside/file"},
        {"proj-outside/own", "../proj"},
        {"detour", "proj/planted"},
        {"to-file", "proj/file"},
        {"loop", "loop"},
    };
    for (size_t i = 0; i < COUNT(LINKS); i++)
        ck_assert_int_eq(symlink(LINKS[i][1], LINKS[i][0]), 0);
    return realpath(".", NULL);
}

static const struct {
    const char *path, *real, *refusal;
} PATHS[] = {
    {"./proj//new", "/proj/new", NULL},
    {"proj-outside/own/../proj/new", "/proj/new", NULL},
    {"proj/planted", NULL, "a sandbox could have made"},
    {"proj/planted/../file", NULL, "a sandbox could have made"},
    {"detour/file", NULL, "a sandbox could have made"},
    {"loop", NULL, "too many"},
};

TEST_ROWS(only_links_that_no_guest_can_write_are_followed, COUNT(PATHS))
{
    AUTO_TREE char *tree = make_tree();
    AUTO_FREE char *proj = string_format("%s/proj", tree);
    MachineSpec machine = {.mounts = &(Share){proj, "/data", SHARE_WRITABLE}, .mount_count = 1};
    Error error;
    AUTO_FREE char *real = host_path_resolve(PATHS[row].path, &machine, &error);
    if (PATHS[row].real) {
        ck_assert_msg(real && path_below(tree, real), "%s", error.message);
        ck_assert_str_eq(real + strlen(tree), PATHS[row].real);
    } else {
        ck_assert_ptr_null(real);
        assert_contains(error.message, PATHS[row].refusal);
    }
}

TEST_ROWS(creating_replaces_a_planted_link_and_spares_its_target, 3)
{
    AUTO_TREE char *tree = make_tree();
    AUTO_FREE char *proj = string_format("%s/proj", tree);
    MachineSpec machine = {
        .workspace = {proj, "/workspace", row ? SHARE_READ_ONLY : SHARE_WRITABLE}};
    const char *paths[] = {"proj/file", "to-file", "proj-outside/own/file"};
    Error error;
    AUTO_CLOSE int fd = host_path_create(paths[row], 0600, &machine, &error);
    ck_assert(fd_write_all(fd, VIEW("new")));
    AUTO_BUFFER Buffer both = {0};
    ck_assert(file_read("proj/file", KIB, &both, &error) &&
              file_read("proj-outside/file", KIB, &both, &error));
    assert_view_eq(buffer_view(&both), "newprecious");
}
