#include "vmm/workspace/protections.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "unit.h"

static char top[] = "/tmp/weir-protections-XXXXXX";
static Error error;

static MachineSpec enter_workspace(void)
{
    ck_assert(mkdtemp(top) && chdir(top) == 0);
    return (MachineSpec){.state = "/nonexistent", .workspace = {top, "/workspace", SHARE_WRITABLE}};
}

/* Checks the plan for the workspace, and clears up. */
static void assert_plan(Protections *plan, const char *expected)
{
    static const char *const KINDS[] = {"name", "contents", "secret"};
    AUTO_BUFFER Buffer found = {0};
    for (size_t i = 0; i < plan->count; i++) {
        const char *path = path_below(top, plan->items[i].path);
        if (path && path[0])
            buffer_format(&found, "%s %s|", KINDS[plan->items[i].kind], path);
    }
    protections_free(plan);
    folder_remove(AT_FDCWD, top);
    ck_assert_str_eq(buffer_string(&found), expected);
}

TEST(every_link_and_folder_on_the_way_to_a_secret_is_held)
{
    MachineSpec machine = enter_workspace();
    ck_assert(folder_make("a/b", 0700, &error) && file_write("a/key", VIEW("x"), 0600, &error));
    ck_assert(symlink("a/b", "link") == 0);
    AUTO_FREE char *secret = path_from(top, "link/../key");
    machine.hidden_files = (const char *[]){secret, NULL};
    Protections plan = {0};
    ck_assert(protections_plan(&plan, &machine, true, &error));
    assert_plan(&plan, "name link|name a|name a/b|name a/key|secret a/key|");
}

TEST(a_share_inside_the_state_folder_is_refused)
{
    MachineSpec machine = enter_workspace();
    machine.state = "/tmp";
    Protections plan = {0};
    ck_assert(!protections_plan(&plan, &machine, true, &error));
    assert_contains(error.message, "a sandbox may not see /tmp");
    assert_plan(&plan, "");
}

TEST(a_loop_of_links_cannot_be_reserved)
{
    MachineSpec machine = enter_workspace();
    ck_assert(symlink("loop", "loop") == 0);
    AUTO_FREE char *loop = path_from(top, "loop");
    Protections plan = {0};
    ck_assert(protections_plan(&plan, &machine, true, &error));
    ck_assert(!protections_reserve(&plan, loop, NULL, &error));
    assert_plan(&plan, "name loop|");
}

TEST(only_a_placeholder_is_removed_afterwards)
{
    MachineSpec machine = enter_workspace();
    ck_assert(file_write("real", VIEW("settings"), 0600, &error));
    AUTO_FREE char *real = path_from(top, "real");
    AUTO_FREE char *missing = path_from(top, "missing");
    Protections plan = {0};
    ck_assert(protections_plan(&plan, &machine, true, &error) &&
              protections_reserve(&plan, real, "stand-in", &error) &&
              protections_reserve(&plan, missing, "stand-in", &error));
    ck_assert(access(missing, F_OK) == 0);
    protections_free(&plan);
    ck_assert(access(missing, F_OK) != 0 && access(real, F_OK) == 0);
    assert_plan(&plan, "");
}
