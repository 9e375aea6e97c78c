#include "supervisor/secrets/program.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/secrets/prompt.h"
#include "supervisor/secrets/value.h"
#include "supervisor/timer.h"

#define KEPT_COMPLAINTS ((size_t)600)
#define TIME_TO_DIE (100 * MILLISECOND)
enum { CANNOT_RUN = 127 };

typedef struct {
    int fd;
    struct event *readable;
    Buffer bytes;
} Pipe;

struct Program {
    ProgramSpec spec;
    ProgramDone *done;
    void *context;
    pid_t pid; /* 0 once it is reaped */
    int pidfd;
    struct event *end;
    Pipe output, complaints;
    Prompt *prompt;
};

static _Noreturn void become_program(const ProgramSpec *spec, pid_t parent, int out, int err)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    const Strings *words = spec->words;
    const char *shell[] = {"/bin/sh", "-c", words->items[0], NULL}, **argv = shell;
    if (words->count > 1)
        argv = memcpy(allocate(words->count + 1, sizeof(char *)), words->items,
                      words->count * sizeof(char *));
    int nothing = open("/dev/null", O_RDONLY);
    environ = (char **)spec->environment; /* execvp takes PATH from there */
    if ((spec->is_attended ? setpgid(0, 0) : setsid()) >= 0 &&
        prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent && chdir("/") == 0 &&
        dup2(nothing, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 &&
        dup2(err, STDERR_FILENO) >= 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
        execvp(argv[0], (char **)argv);
    dprintf(STDERR_FILENO, "%s: %s\n", argv[0], strerror(errno));
    _exit(CANNOT_RUN);
}

/* One read takes as much as a pipe holds. */
static void read_pipe(Pipe *pipe)
{
    ssize_t count = read(pipe->fd, buffer_reserve(&pipe->bytes, 64 * KIB), 64 * KIB);
    buffer_commit(&pipe->bytes, (size_t)MAX(count, 0));
    if (count == 0)
        event_del(pipe->readable);
}

static void read_complaints(UNUSED int fd, UNUSED short what, void *context)
{
    Pipe *pipe = &((Program *)context)->complaints;
    read_pipe(pipe);
    size_t length = buffer_length(&pipe->bytes);
    buffer_consume(&pipe->bytes, length - MIN(length, KEPT_COMPLAINTS));
}

/* A script that traces itself complains of the very secret that it prints. */
static void quote_complaints(Program *program, Error *error)
{
    Buffer *bytes = &program->complaints.bytes;
    for (View rest = buffer_view(&program->output.bytes), line; view_next(&rest, '\n', &line);)
        if (view_trim(line).length > 0 && view_contains(buffer_view(bytes), view_trim(line)))
            return;
    View text = buffer_view(bytes);
    while (view_ends_with(text, VIEW("\n")))
        text.length--;
    AUTO_WIPE Buffer printable = {0};
    text_add_printable_lines(&printable, text);
    if (text.length > 0)
        fail(error, "%s: %s", error->message, buffer_string(&printable));
}

/* One that cannot die at once is not waited for, and stays a zombie. */
static void stop(Program *program)
{
    if (program->pid > 0) {
        kill(program->pid, SIGKILL);
        kill(-program->pid, SIGKILL);
        poll(&(struct pollfd){program->pidfd, POLLIN, 0}, 1, TIME_TO_DIE / MILLISECOND);
        waitpid(program->pid, NULL, WNOHANG);
    }
    program->pid = 0;
    prompt_free(program->prompt);
    program->prompt = NULL;
}

static void finish(Program *program, Error *error)
{
    stop(program);
    event_del(program->end);
    event_del(program->output.readable);
    event_del(program->complaints.readable);
    if (error && program->spec.is_attended)
        quote_complaints(program, error);
    program->done(program->context, buffer_view(&program->output.bytes), error);
}

/* What is too long to be a secret is refused as such, without a wait for the rest. */
static void on_output(UNUSED int fd, UNUSED short what, void *context)
{
    Program *program = context;
    read_pipe(&program->output);
    if (buffer_length(&program->output.bytes) > LONGEST_SECRET)
        finish(program, NULL);
}

static bool reap(Program *program, Error *error)
{
    int status = 0;
    pid_t reaped = waitpid(program->pid, &status, 0);
    program->pid = 0;
    if (reaped < 0)
        return fail_errno(error, "was lost");
    if (WIFSIGNALED(status))
        return fail(error, "was ended by signal %d", WTERMSIG(status));
    return status == 0 || fail(error, "ended with status %d", WEXITSTATUS(status));
}

/* The pipes' ends are not awaited: an agent that it has started, such as gpg's, may hold them. */
static void on_end(UNUSED int fd, short what, void *context)
{
    Program *program = context;
    read_pipe(&program->output);
    read_complaints(-1, 0, program);
    Error error;
    bool succeeded = what & EV_READ ? reap(program, &error)
                                    : fail(&error, "did not end within its `timeout` of %s",
                                           duration_text(program->spec.timeout).text);
    finish(program, succeeded ? NULL : &error);
}

/* Returns the end for writing, or -1. */
static int open_pipe(Program *program, Pipe *pipe, event_callback_fn on_readable)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    pipe->fd = ends[0];
    fcntl(pipe->fd, F_SETFL, O_NONBLOCK);
    pipe->readable = allocated(
        event_new(program->spec.base, pipe->fd, EV_READ | EV_PERSIST, on_readable, program));
    event_add(pipe->readable, NULL);
    return ends[1];
}

static void close_pipe(Pipe *pipe)
{
    if (pipe->readable)
        event_free(pipe->readable);
    fd_close(&pipe->fd);
    buffer_wipe(&pipe->bytes);
}

static bool launch(Program *program)
{
    const ProgramSpec *spec = &program->spec;
    AUTO_CLOSE int out = open_pipe(program, &program->output, on_output);
    AUTO_CLOSE int err = open_pipe(program, &program->complaints, read_complaints);
    signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be thrown away */
    pid_t parent = getpid();
    program->pid = out >= 0 && err >= 0 ? fork() : -1;
    if (program->pid == 0)
        become_program(spec, parent, out, err);
    if (program->pid < 0 || (program->pidfd = (int)syscall(SYS_pidfd_open, program->pid, 0)) < 0)
        return false;
    program->end = allocated(event_new(spec->base, program->pidfd, EV_READ, on_end, program));
    timer_set(program->end, spec->timeout);
    if (spec->is_attended)
        program->prompt = prompt_allow(spec->base, program->pid);
    return true;
}

Program *program_start(const ProgramSpec *spec, ProgramDone *done, void *context, Error *error)
{
    Program *program = NEW(Program);
    *program = (Program){*spec, done, context, .pidfd = -1, .output.fd = -1, .complaints.fd = -1};
    if (launch(program))
        return program;
    fail_errno(error, "cannot be started");
    program_free(program);
    return NULL;
}

void program_free(Program *program)
{
    if (!program)
        return;
    stop(program);
    if (program->end)
        event_free(program->end);
    fd_close(&program->pidfd);
    close_pipe(&program->output);
    close_pipe(&program->complaints);
    free(program);
}
