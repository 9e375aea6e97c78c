#include "supervisor/advisories/advisories.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/channel.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "supervisor/advisories/cache.h"
#include "supervisor/advisories/parser.h"

/* Up to these, looking takes a few milliseconds and parsing a few tens. */
#define FEW_FILES 1000
#define FEW_BYTES MIB

enum { WORKER_FD = STDERR_FILENO + 1 };

/* From the worker. Each payload is a message. */
typedef enum { NEWS_LENGTHY = 1, NEWS_WARNING, NEWS_INDEX, NEWS_FAILURE } News;

struct AdvisoryJob {
    pid_t worker;
    Channel *channel;
    void (*warn)(const char *message);
    const AdvisoryHandler *handler;
    void *context;
    bool is_done;
};

typedef struct {
    Channel *channel;
    bool is_lengthy;
} Worker;

static void tell(Worker *worker, News news, const char *message)
{
    buffer_add(channel_begin(worker->channel, news), view_of(message));
    channel_send(worker->channel);
    channel_drain(worker->channel);
}

static void admit_length(Worker *worker)
{
    if (!worker->is_lengthy)
        tell(worker, NEWS_LENGTHY, "");
    worker->is_lengthy = true;
}

static void on_progress(void *worker, size_t entries)
{
    if (entries > FEW_FILES)
        admit_length(worker);
}

static int make_index(Worker *worker, const char *state, const AdvisorySources *sources,
                      Error *error)
{
    if (worker->is_lengthy || sources->size > FEW_BYTES) {
        AUTO_FREE char *notice = string_format(
            "indexing new advisories (%zu MiB); packages wait for that, and `weir policy check` "
            "does it ahead of time",
            (size_t)howmany(sources->size, MIB));
        tell(worker, NEWS_WARNING, notice);
        admit_length(worker);
    }
    AUTO_BUFFER Buffer index = {0};
    if (!advisories_parse(sources, &index, error))
        return -1;
    int fd = state ? advisory_cache_store(state, sources, buffer_view(&index), error) : -1;
    if (fd < 0 && state) {
        fail_while(error, "the index of advisories will be made again next time");
        tell(worker, NEWS_WARNING, error->message);
    }
    return fd >= 0 ? fd : advisory_cache_bypass(buffer_view(&index), error);
}

static int get_index(Worker *worker, AdvisorySpec spec, Error *error)
{
    AdvisorySources sources = {0};
    int fd = -1;
    if (advisory_sources_list(&sources, spec.rule, on_progress, worker, error)) {
        fd = spec.state ? advisory_cache_find(spec.state, &sources) : -1;
        if (fd < 0)
            fd = make_index(worker, spec.state, &sources, error);
    }
    advisory_sources_free(&sources);
    return fd;
}

/*
 * It takes no signal but the one that ends it with its parent, and keeps no one's socket open. It
 * is executed afresh, since the memory and the variables of this process may hold secrets.
 */
static _Noreturn void become_worker(AdvisorySpec spec, pid_t parent, int socket)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    const char **words = allocate(spec.rule->path_count + 3, sizeof *words);
    words[0] = ADVISORY_WORKER_NAME;
    words[1] = spec.state ?: "";
    memcpy(words + 2, spec.rule->paths, spec.rule->path_count * sizeof *words);
    if (getppid() == parent && dup2(socket, WORKER_FD) >= 0 && fcntl(WORKER_FD, F_SETFD, 0) == 0 &&
        close_range(WORKER_FD + 1, ~0U, 0) == 0)
        execve("/proc/self/exe", (char *const *)words, (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

void advisory_worker_main(int count, char **words)
{
    static const ChannelHandler NEVER_READ = {0};
    if (count < 2)
        _exit(EXIT_FAILURE);
    prctl(PR_SET_NAME, ADVISORY_WORKER_NAME, 0, 0, 0);
    AdvisoryRule rule = {.paths = (const char *const *)words + 2, .path_count = (size_t)count - 2};
    AdvisorySpec spec = {.rule = &rule, .state = words[1][0] ? words[1] : NULL};
    Worker worker = {
        .channel = channel_new(allocated(event_base_new()), WORKER_FD, &NEVER_READ, NULL),
    };
    Error error;
    int index = get_index(&worker, spec, &error);
    if (index < 0) {
        tell(&worker, NEWS_FAILURE, error.message);
    } else {
        channel_begin(worker.channel, NEWS_INDEX);
        channel_send_with_fd(worker.channel, index);
        channel_drain(worker.channel);
    }
    _exit(EXIT_SUCCESS);
}

static void finish(AdvisoryJob *job, int index, const char *problem)
{
    Error error;
    fail(&error, "packages.advisories: %s", problem);
    if (!job->is_done)
        job->handler->on_done(job->context, index, index < 0 ? &error : NULL);
    job->is_done = true;
}

static bool on_news(void *context, Frame *frame, UNUSED Error *error)
{
    AdvisoryJob *job = context;
    AUTO_BUFFER Buffer message = {0};
    text_add_printable(&message, frame->payload.rest);
    switch ((News)frame->type) {
    case NEWS_LENGTHY:
        job->handler->on_lengthy(job->context);
        break;
    case NEWS_WARNING:
        job->warn(buffer_string(&message));
        break;
    case NEWS_INDEX:
        finish(job, channel_take_fd(job->channel), "the index did not arrive");
        break;
    case NEWS_FAILURE:
        finish(job, -1, buffer_string(&message));
        break;
    }
    return true;
}

static void on_worker_gone(void *job, const Error *error)
{
    finish(job, -1, error ? error->message : "the process that reads them was killed");
}

AdvisoryJob *advisory_job_start(struct event_base *base, AdvisorySpec spec,
                                const AdvisoryHandler *handler, void *context, Error *error)
{
    static const ChannelHandler NEWS = {on_news, on_worker_gone, 64 * KIB, .accepts_fds = true};
    AUTO_CLOSE int ours = -1, theirs = -1;
    if (!socket_pair(&ours, &theirs, error))
        return NULL;
    pid_t parent = getpid(), worker = fork();
    if (worker == 0)
        become_worker(spec, parent, theirs);
    if (worker < 0) {
        fail_errno(error, "cannot start a process to read advisories");
        return NULL;
    }
    AdvisoryJob *job = NEW(AdvisoryJob);
    *job =
        (AdvisoryJob){.worker = worker, .warn = spec.warn, .handler = handler, .context = context};
    job->channel = channel_new(base, fd_take(&ours), &NEWS, job);
    return job;
}

void advisory_job_free(AdvisoryJob *job)
{
    if (!job)
        return;
    kill(job->worker, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(job->worker, NULL, 0));
    channel_free(job->channel);
    free(job);
}

typedef struct {
    Advisories *advisories;
    Error *error;
} Outcome;

static void keep_waiting(UNUSED void *context)
{
}

static void on_loaded(void *context, int fd, const Error *error)
{
    Outcome *outcome = context;
    View index;
    if (error)
        *outcome->error = *error;
    else if (fd_map(fd, &index))
        outcome->advisories = advisories_open(index, outcome->error);
    else
        fail_errno(outcome->error, "cannot map the index of advisories");
    fd_close(&fd);
}

Advisories *advisories_load(AdvisorySpec spec, Error *error)
{
    static const AdvisoryHandler WAITER = {keep_waiting, on_loaded};
    struct event_base *base = allocated(event_base_new());
    Outcome outcome = {.error = error};
    AdvisoryJob *job = advisory_job_start(base, spec, &WAITER, &outcome, error);
    while (job && !job->is_done)
        event_base_loop(base, EVLOOP_ONCE);
    advisory_job_free(job);
    event_base_free(base);
    return outcome.advisories;
}
