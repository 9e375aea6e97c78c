#include "supervisor/metrics/metrics.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "audit/metrics/survey.h"
#include "audit/otlp/backlog.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/worker.h"
#include "supervisor/log_readers.h"
#include "supervisor/metrics/scrapers.h"
#include "supervisor/timer.h"

#define RESTART_PAUSE (5 * SECOND)

/* The link is written once, with the time from which to count. */
enum { LINK_FD = STDIN_FILENO, LISTENER_FD = STDOUT_FILENO };

/* Sandboxes come first when the processors are busy. */
enum { NICENESS = 5 };

/* The process's side */

/* It can write no file, and has no socket but those that scrapers make. */
static const CallPermit CALLS[] = {
    {.names = "accept4 inotify_init1 inotify_add_watch"},
    {0},
};

static void complain(const Error *error)
{
    dprintf(STDERR_FILENO, "weir: no metrics: %s\n", error->message);
}

typedef struct {
    struct event_base *base;
    struct event *timer;
    Survey *survey;
    bool has_failed;
} Worker;

static void on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    Worker *worker = context;
    Microseconds pause;
    Error error;
    if (survey_step(worker->survey, &pause, &error)) {
        timer_set(worker->timer, pause);
        return;
    }
    complain(&error);
    worker->has_failed = true;
    event_base_loopbreak(worker->base);
}

static void on_link_end(UNUSED int fd, UNUSED short what, void *base)
{
    event_base_loopbreak(base);
}

static void write_page(void *survey, Buffer *out)
{
    survey_write(survey, out);
}

typedef struct {
    const char *state;
    Microseconds since;
} Brief;

static bool work(const void *context)
{
    const Brief *brief = context;
    AUTO_FREE char *backlogs = backlog_home_path(brief->state);
    Error error;
    if (!log_reader_confine_worker(brief->state, CALLS, &(FilePermit){backlogs, PERMIT_FOLDER}, 1,
                                   &error)) {
        complain(&error);
        return false;
    }
    struct event_base *base = allocated(event_base_new());
    Worker worker = {.base = base, .survey = survey_new(brief->state, brief->since)};
    worker.timer = allocated(evtimer_new(base, on_timer, &worker));
    Scrapers *scrapers = scrapers_new(base, LISTENER_FD, write_page, worker.survey);
    event_base_once(base, LINK_FD, EV_READ, on_link_end, base, NULL);
    event_active(worker.timer, EV_TIMEOUT, 0);
    event_base_dispatch(base);
    scrapers_free(scrapers);
    event_free(worker.timer);
    survey_free(worker.survey);
    event_base_free(base);
    return !worker.has_failed;
}

/* A new worker counts from zero, which Prometheus takes for the restart that it is. */
void metrics_main(const char *state)
{
    Microseconds since;
    prctl(PR_SET_NAME, METRICS_NAME);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    signal(SIGCHLD, SIG_DFL);
    if (!state || read(LINK_FD, &since, sizeof since) != sizeof since)
        _exit(EXIT_FAILURE);
    Error error;
    if (!log_reader_confine_keeper(state, CALLS, &error)) {
        complain(&error);
        _exit(EXIT_FAILURE);
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL); /* a change of user has cancelled it */
    while (!worker_run(work, &(Brief){state, since})) {
        dprintf(STDERR_FILENO, "weir: the metrics' process failed, and starts again from zero\n");
        since = clock_wall();
        if (poll(&(struct pollfd){LINK_FD, POLLIN, 0}, 1, RESTART_PAUSE / MILLISECOND) != 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}

/* The service's side */

static bool parse_host(View host, Address *address)
{
    if (view_starts_with(host, VIEW("[")) && view_ends_with(host, VIEW("]")))
        return address_parse(view_after(view_first(host, host.length - 1), 1), address);
    return !view_contains(host, VIEW(":")) && address_parse(host, address);
}

bool metrics_address_parse(View text, MetricsAddress *address, Error *error)
{
    const char *colon = memrchr(text.data, ':', text.length);
    size_t before_port = colon ? (size_t)(colon - text.data) + 1 : 0;
    uint64_t port;
    address->address = (Address)ADDRESS_V4(127, 0, 0, 1);
    if (!view_to_number(view_after(text, before_port), &port) || port == 0 || port > UINT16_MAX ||
        (colon && !parse_host(view_first(text, before_port - 1), &address->address)))
        return fail(error, "--metrics takes a port, which is then on 127.0.0.1, or an address and "
                           "a port, as in 10.0.0.5:9464 or [::1]:9464");
    address->port = (uint16_t)port;
    return true;
}

static int listen_at(MetricsAddress address, Error *error)
{
    struct sockaddr_storage name;
    socklen_t length = address_to_socket(address.address, address.port, &name);
    AUTO_CLOSE int fd = socket(name.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&name, length) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd_take(&fd);
    fail_errno(error, "cannot serve metrics on port %" PRIu16 " of %s", address.port,
               address_text(address.address).text);
    return -1;
}

/* With no environment, and so none of a policy's secrets; and away from the terminal's signals. */
static _Noreturn void become_metrics(const char *state, int link, int listener)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTERM, SIG_IGN); /* a service manager signals all at once */
    if (setsid() >= 0 && dup2(link, LINK_FD) >= 0 && dup2(listener, LISTENER_FD) >= 0 &&
        close_range(STDERR_FILENO + 1, ~0U, 0) == 0)
        execle("/proc/self/exe", METRICS_NAME, state, NULL, (char *[]){NULL});
    dprintf(STDERR_FILENO, "weir: cannot execute the metrics' process: %m\n");
    _exit(EXIT_FAILURE);
}

bool metrics_start(MetricsAddress address, const char *state, int *link, Error *error)
{
    if (address.port == 0)
        return true;
    AUTO_CLOSE int listener = listen_at(address, error);
    if (listener < 0)
        return false;
    AUTO_CLOSE int inner = -1;
    if (!socket_pair(link, &inner, error))
        return false;
    Microseconds since = clock_wall();
    pid_t pid = fd_write_all(*link, (View){(const char *)&since, sizeof since}) ? fork() : -1;
    if (pid == 0)
        become_metrics(state, inner, listener);
    return pid > 0 || fail_errno(error, "cannot start the metrics' process");
}
