#include "cli/attach/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/subcommand.h"
#include "supervisor/environment.h"
#include "supervisor/options.h"

enum { TAP_FD = 3, GRACE_MILLISECONDS = 5000, NOT_EXECUTABLE = 126, NOT_FOUND = 127 };

/* A launcher may well pass its environment on to the guest. */
static void choose_variables(const LauncherSpec *spec, Environment *environment)
{
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = string_copy((View){*variable, strcspn(*variable, "=")});
        Error ignored;
        if (options_check_variable(spec->policy, name, true, &ignored))
            environment_set_all(environment, (const char *[]){*variable, NULL});
    }
    environment_set(environment, "WEIR_FOLDER", spec->folder);
}

static _Noreturn void become_launcher(const LauncherSpec *spec, pid_t parent)
{
    Environment environment = {0};
    choose_variables(spec, &environment);
    signal(SIGPIPE, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent ||
        (spec->tap >= 0 && (dup2(spec->tap, TAP_FD) < 0 || fcntl(TAP_FD, F_SETFD, 0) != 0)))
        _exit(EXIT_WEIR_FAILED);
    execvpe(spec->argv[0], (char *const *)spec->argv, environment.items);
    Error error;
    fail_errno(&error, "cannot run %s", spec->argv[0]);
    _exit(complain(errno == ENOENT ? NOT_FOUND : NOT_EXECUTABLE, &error));
}

pid_t launcher_start(const LauncherSpec *spec, Error *error)
{
    pid_t parent = getpid(), launcher = fork();
    if (launcher == 0)
        become_launcher(spec, parent);
    if (launcher < 0)
        fail_errno(error, "cannot start %s", spec->argv[0]);
    return launcher;
}

void launcher_stop(pid_t launcher)
{
    AUTO_CLOSE int ended = pidfd_open(launcher, 0);
    kill(launcher, SIGTERM);
    poll(&(struct pollfd){ended, POLLIN, 0}, 1, GRACE_MILLISECONDS);
    kill(launcher, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(launcher, NULL, 0));
}
