#include "vmm/surveyor.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/permits.h"
#include "base/privileges.h"
#include "vmm/agent_image.h"

/* To look, to wait and to start. It can open folders, and no file. */
static const CallPermit CALLS[] = {
    {.names = "getdents64 statx fstat newfstatat inotify_init1 inotify_add_watch inotify_rm_watch"},
    {"openat",
     {{2, SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_DIRECTORY, O_RDONLY | O_DIRECTORY}}},
    {.names = "read write poll ppoll clock_nanosleep"},
    {.names = "memfd_create execveat arch_prctl set_tid_address"},
    {"prctl", {ARGUMENT_IS(0, PR_SET_NAME)}},
    {0},
};

bool surveyor_start(const char *workspace, int line, Error *error)
{
    if (!workspace[0])
        return true;
    pid_t surveyor = fork();
    if (surveyor != 0) {
        bool started = surveyor > 0 || fail_errno(error, "cannot start the workspace's surveyor");
        close(line);
        return started;
    }
    Error ignored;
    /* The guest's root, too, reads its files whatever their modes. */
    if (dup2(line, STDIN_FILENO) >= 0 && close_range(STDOUT_FILENO, ~0U, 0) == 0 &&
        chdir(workspace) == 0 && chroot(".") == 0 &&
        privileges_keep(CAPABILITY(DAC_OVERRIDE), &ignored) &&
        permit_only_calls(CALL_LISTS(CALLS), &ignored))
        agent_execute("surveyor");
    _exit(EXIT_FAILURE);
}
