#include "supervisor/log_readers.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "audit/otlp/backlog.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/privileges.h"
#include "trace/store.h"

static const CallPermit CALLS_TO_READ[] = {
    {.names = "read pread64 lseek epoll_wait epoll_pwait epoll_ctl poll ppoll recvfrom write"},
    {"sendto", {ARGUMENT_LACKS(3, MSG_FASTOPEN)}},
    {"openat", {ARGUMENT_LACKS(2, O_ACCMODE | O_CREAT | O_TRUNC)}},
    {.names = "fstat newfstatat statx access faccessat faccessat2 getdents64 flock fcntl"},
    /* For libevent to start, and for qsort. */
    {.names = "epoll_create1 pipe2 getuid geteuid getgid getegid sysinfo"},
    {0},
};

static const CallPermit CALLS_TO_CONFINE[] = {
    {"prctl", {ARGUMENT_IS(0, PR_SET_PDEATHSIG)}},
    {"prctl", {ARGUMENT_IS(0, PR_SET_NO_NEW_PRIVS)}},
    {.names = "seccomp landlock_create_ruleset landlock_add_rule landlock_restrict_self"},
    {0},
};

/* Only a folder that exists can be permitted. */
bool log_reader_confine_keeper(const char *state, const CallPermit *calls, Error *error)
{
    AUTO_FREE char *backlogs = backlog_home_path(state);
    return store_make_logs(state, error) && folder_make(backlogs, 0700, error) &&
           privileges_drop_but(CAPABILITY(DAC_READ_SEARCH), error) &&
           permit_only_calls(CALL_LISTS(CALLS_TO_READ, calls, CALLS_TO_FORK, CALLS_TO_CONFINE),
                             error);
}

bool log_reader_confine_worker(const char *state, const CallPermit *calls, const FilePermit *files,
                               size_t count, Error *error)
{
    AUTO_FREE char *logs = store_logs_path(state);
    AUTO_FREE FilePermit *all = allocate(count + 1, sizeof *all);
    memcpy(all, files, count * sizeof *all);
    all[count] = (FilePermit){logs, PERMIT_FOLDER};
    return permit_only_files(all, count + 1, error) &&
           permit_only_calls(CALL_LISTS(CALLS_TO_READ, calls), error);
}
