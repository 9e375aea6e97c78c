#include "supervisor/secrets/prompt.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "supervisor/timer.h"

#define LOOK_INTERVAL (20 * MILLISECOND)

struct Prompt {
    int terminal;
    pid_t leader;
    struct event *look;
    bool is_lent;
    struct termios mode;
};

static void on_look(UNUSED int fd, UNUSED short what, void *context)
{
    Prompt *prompt = context;
    siginfo_t stopped = {0};
    waitid(P_PID, (id_t)prompt->leader, &stopped, WSTOPPED | WNOHANG | WNOWAIT);
    if (stopped.si_pid == 0 || tcgetpgrp(prompt->terminal) != getpgrp())
        return;
    prompt->is_lent = tcgetattr(prompt->terminal, &prompt->mode) == 0 &&
                      tcsetpgrp(prompt->terminal, prompt->leader) == 0;
    kill(-prompt->leader, SIGCONT);
}

Prompt *prompt_allow(struct event_base *base, pid_t leader)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (terminal < 0)
        return NULL;
    Prompt *prompt = NEW(Prompt);
    *prompt = (Prompt){terminal, leader,
                       .look = allocated(event_new(base, -1, EV_PERSIST, on_look, prompt))};
    timer_set(prompt->look, LOOK_INTERVAL);
    return prompt;
}

void prompt_free(Prompt *prompt)
{
    if (!prompt)
        return;
    if (prompt->is_lent) {
        sighandler_t before = signal(SIGTTOU, SIG_IGN);
        tcsetpgrp(prompt->terminal, getpgrp());
        tcsetattr(prompt->terminal, TCSANOW, &prompt->mode);
        signal(SIGTTOU, before);
    }
    event_free(prompt->look);
    close(prompt->terminal);
    free(prompt);
}
