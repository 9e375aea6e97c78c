#include "base/permits.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/privileges.h"
#include "unit.h"

static bool opens(const char *path, int flags)
{
    AUTO_CLOSE int fd = open(path, flags | O_CLOEXEC);
    return fd >= 0;
}

static bool holds_to_its_files(void)
{
    const FilePermit permits[] = {{"/dev/zero", PERMIT_FILE}, {"/nowhere", PERMIT_CHANGE}, {0}};
    Error error;
    bool is_open =
        syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) < 0;
    return opens("/dev/zero", O_RDWR) && opens("/dev/null", O_RDONLY) &&
           privileges_keep(0, &error) && permit_only_files(permits, COUNT(permits), &error) &&
           opens("/dev/zero", O_RDONLY) && opens("/dev/zero", O_RDWR) == is_open &&
           opens("/dev/null", O_RDONLY) == is_open;
}

static bool refuses_a_misspelt_call(void)
{
    static const CallPermit CALLS[] = {{.names = "read wirte"}, {0}};
    Error error;
    return !permit_only_calls(CALL_LISTS(CALLS), &error) && opens("/dev/null", O_RDONLY);
}

static bool is_true_in_a_child(bool (*check)(void))
{
    pid_t child = fork();
    if (child == 0)
        _exit(!check());
    int status;
    return waitpid(child, &status, 0) == child && status == 0;
}

TEST(only_permitted_files_open_and_only_as_permitted)
{
    ck_assert(is_true_in_a_child(holds_to_its_files));
}

TEST(a_call_that_does_not_exist_is_an_error)
{
    ck_assert(is_true_in_a_child(refuses_a_misspelt_call));
}
