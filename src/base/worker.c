#include "base/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EXIT_RENEW = 75 };

/* A worker is confined, and exit handlers would only try what it may not. */
bool worker_run(bool (*work)(const void *context), const void *context)
{
    int status;
    do {
        pid_t worker = fork();
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            _exit(work(context) ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        if (worker < 0 || TEMP_FAILURE_RETRY(waitpid(worker, &status, 0)) < 0)
            return false;
    } while (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_RENEW);
    return status == 0;
}

void worker_renew(void)
{
    _exit(EXIT_RENEW);
}
