#include "supervisor/api/service.h"

#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arrivals.h"
#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "proxy/tls/authority.h"
#include "supervisor/api/clerk.h"
#include "supervisor/api/recovery.h"
#include "supervisor/api/roster.h"
#include "supervisor/api/socket.h"
#include "supervisor/timer.h"
#include "tap/gateway.h"
#include "trace/key.h"

#define STRAGGLER_TIME (10 * SECOND) /* for processes that outlive their sandboxes */

typedef struct {
    const char *state;
    struct event_base *base;
    int listener;
    const char *socket_path; /* NULL if it is the caller's */
    struct event *arrivals;
    Calls *calls;
    Roster *roster;
    Exporter *exporter;
    int *metrics_link;
    bool is_stopping;
} Service;

static void serve_version(UNUSED void *context, Call *call)
{
    call_answer(call, 200, VIEW("{\"version\":\"" WEIR_VERSION "\"}"));
}

static void serve_list(void *context, Call *call)
{
    Service *service = context;
    roster_list(service->roster, call);
}

static void serve_create(void *context, Call *call)
{
    Service *service = context;
    if (service->is_stopping)
        call_refuse(call, 409, "busy", &(Error){"the service is stopping"});
    else
        roster_create(service->roster, call);
}

static const Route SERVICE_ROUTES[] = {
    {"GET", "/v1", NULL, serve_version},
    {"GET", "/v1/sandboxes", NULL, serve_list},
    {"POST", "/v1/sandboxes", NULL, serve_create},
    {0},
};

static void on_call(void *context, Call *call)
{
    Service *service = context;
    View path = call_path(call), sandboxes = VIEW("/v1/sandboxes/"), id, rest;
    view_cut(view_after(path, sandboxes.length), '/', &id, &rest);
    if (!call_is_from_owner(call))
        call_refuse(call, 403, "forbidden", &(Error){"this service belongs to another user"});
    else if (view_starts_with(path, sandboxes) && id.length > 0)
        roster_serve(service->roster, id, call);
    else if (view_starts_with(path, VIEW("/v1/snapshots")))
        clerk_serve(service->state, call);
    else
        call_route(call, SERVICE_ROUTES, service);
}

static void on_arrival(UNUSED int fd, UNUSED short what, void *context)
{
    Service *service = context;
    int connection = arrivals_accept(service->arrivals, service->listener);
    if (connection >= 0)
        calls_take(service->calls, connection, (View){0});
}

static void stop(Service *service)
{
    if (service->is_stopping)
        return;
    service->is_stopping = true;
    if (service->socket_path)
        unlink(service->socket_path);
    event_del(service->arrivals);
    fd_close(&service->listener);
    roster_end_all(service->roster, "service_stopped");
}

/* Returns whether there are children still. */
static bool reap(Service *service)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0)
        roster_bury(service->roster, pid, status);
    return pid == 0;
}

static void on_signal(int fd, UNUSED short what, void *context)
{
    struct signalfd_siginfo signal;
    if (read(fd, &signal, sizeof signal) != sizeof signal)
        return;
    if (signal.ssi_signo == SIGCHLD)
        reap(context);
    else
        stop(context);
}

static void serve_until_stopped(Service *service)
{
    while (!service->is_stopping || roster_living(service->roster) > 0)
        event_base_loop(service->base, EVLOOP_ONCE);
    fd_close(service->metrics_link);
    exporter_finish(service->exporter);
    struct event *deadline = timer_new_deadline(service->base, STRAGGLER_TIME);
    while (reap(service) && evtimer_pending(deadline, NULL))
        event_base_loop(service->base, EVLOOP_ONCE);
    event_free(deadline);
}

/* By a descriptor, since libevent's handlers would live on in each child. */
static int catch_signals(Error *error)
{
    static const int CAUGHT[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(CAUGHT); i++) {
        struct sigaction inherited;
        sigaction(CAUGHT[i], NULL, &inherited);
        if (CAUGHT[i] != SIGHUP || inherited.sa_handler != SIG_IGN) /* as under nohup */
            sigaddset(&set, CAUGHT[i]);
    }
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &set, NULL);
    int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (fd < 0)
        fail_errno(error, "cannot catch signals");
    return fd;
}

/* With no `listener`, it listens in the state folder. */
static bool serve(const ServiceSpec *spec, int listener, Error *error)
{
    AUTO_CLOSE int signals = catch_signals(error), metrics_link = -1;
    AUTO_FREE char *path = listener < 0 ? service_socket_path(spec->state) : NULL;
    Service service = {.state = spec->state,
                       .listener = listener,
                       .socket_path = path,
                       .exporter = spec->exporter,
                       .metrics_link = &metrics_link};
    if (signals < 0 || !metrics_start(spec->metrics, spec->state, &metrics_link, error) ||
        !exporter_start(spec->exporter, spec->state, NULL, error) ||
        (path && (service.listener = service_listen(spec->state, error)) < 0))
        return false;
    struct event_base *base = service.base = allocated(event_base_new());
    service.calls = calls_new(base, on_call, &service);
    service.roster = roster_new(&(RosterSpec){base, service.calls, spec->state, spec->sandbox_limit,
                                              spec->say, spec->exporter});
    service.arrivals = allocated(event_new(base, service.listener, EV_READ, on_arrival, &service));
    struct event *signalled =
        allocated(event_new(base, signals, EV_READ | EV_PERSIST, on_signal, &service));
    event_add(service.arrivals, NULL);
    event_add(signalled, NULL);

    if (path) {
        AUTO_FREE char *notice = string_format("serving on %s", path);
        spec->say(notice);
    }
    if (spec->on_ready)
        spec->on_ready();
    serve_until_stopped(&service);

    event_free(signalled);
    event_free(service.arrivals);
    calls_finish(service.calls);
    roster_free(service.roster);
    event_base_free(base);
    return true;
}

static int lock_state(const char *state, Error *error)
{
    AUTO_FREE char *path = string_format("%s/service.lock", state);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd_take(&fd);
    if (errno == EWOULDBLOCK)
        fail(error, "another `weir serve` is using %s; stop it, or give this one another --state",
             state);
    else
        fail_errno(error, "cannot lock %s", path);
    return -1;
}

/*
 * OpenSSL and the C library build their tables at first use. Built here, they cost a supervisor no
 * time, and their pages are shared.
 */
static bool rehearse(const char *state, Error *error)
{
    UNUSED const struct passwd *user = getpwuid(getuid());
    Authority authority;
    if (!gateway_prepare(error) || !authority_create(&authority, "rehearsal", clock_wall(), error))
        return false;
    AUTO_WIPE Buffer scrap = {0};
    authority_export(&authority, &scrap);
    authority_add_pem(&authority, &scrap);
    authority_free(&authority);
    Key *key = key_of_host(state, error);
    bool signs = key && key_sign_line(key, &scrap, error);
    key_free(key);
    return signs;
}

/* Orphans of every sandbox come to the service, and it keeps no folder of its caller's busy. */
static bool settle_in(Error *error)
{
    descriptors_raise_limit();
    AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return (prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && chdir("/") == 0 &&
            dup2(nothing, STDIN_FILENO) >= 0) ||
           fail_errno(error, "cannot set the service up");
}

bool service_run(const ServiceSpec *spec, Error *error)
{
    if (!folder_make(spec->state, 0700, error))
        return false;
    AUTO_FREE char *state = realpath(spec->state, NULL);
    if (!state)
        return fail_errno(error, "cannot use %s", spec->state);
    AUTO_CLOSE int lock = lock_state(state, error);
    if (lock < 0 || !settle_in(error) || !rehearse(state, error))
        return false;
    recover_state(state, spec->say);
    ServiceSpec resolved = *spec;
    resolved.state = state;
    return serve(&resolved, -1, error);
}

bool service_run_on(const ServiceSpec *spec, int listener, Error *error)
{
    return settle_in(error) && serve(spec, listener, error);
}
