#include "cli/pump.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/memory.h"

#define CHUNK (64 * KIB)

/* The loop's `near` and the thread's `far` are a socket pair. */
typedef struct {
    pthread_t thread;
    int fd, near;
} Pump;

/* The thread's own. */
typedef struct {
    int fd, far;
    void *owner;
} Ends;

struct Inlet {
    Pump pump;
    off_t start; /* -1 unless the descriptor is a file */
};

struct Outlet {
    Pump pump;
    struct event *writable, *closed;
    const OutletHandler *handler;
    void *context;
    Buffer queue;
    _Atomic(const Buffer *) rest; /* the queue, once it is the thread's */
    int failure;
    bool joined;
};

/* Signals are left to the main thread. */
static bool start_pump(Pump *pump, int fd, void *(*work)(void *), void *owner, Error *error)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return fail_errno(error, "cannot relay descriptor %d", fd);
    *pump = (Pump){.fd = fd, .near = pair[0]};
    Ends *ends = NEW(Ends);
    *ends = (Ends){.fd = fd, .far = pair[1], .owner = owner};
    sigset_t all, usual;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &usual);
    errno = pthread_create(&pump->thread, NULL, work, ends);
    bool started = errno == 0 || fail_errno(error, "cannot relay descriptor %d", fd);
    pthread_sigmask(SIG_SETMASK, &usual, NULL);
    if (!started) {
        close(pair[0]);
        close(pair[1]);
        free(ends);
    }
    return started;
}

/* Like fd_write_all, also where the caller has made the descriptor non-blocking. */
static bool write_patiently(int fd, View bytes)
{
    while (bytes.length > 0) {
        ssize_t count = write(fd, bytes.data, bytes.length);
        if (count >= 0)
            bytes = view_after(bytes, (size_t)count);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* Copies until `from` ends, or fails with errno. It notices at once that `to` has no reader. */
static bool copy(int from, int to)
{
    char chunk[CHUNK];
    for (;;) {
        struct pollfd ends[] = {{.fd = from, .events = POLLIN}, {.fd = to}};
        if (TEMP_FAILURE_RETRY(poll(ends, COUNT(ends), -1)) < 0)
            return false;
        if (ends[1].revents) {
            errno = EPIPE;
            return false;
        }
        ssize_t count = read(from, chunk, sizeof chunk);
        if (count == 0)
            return true;
        if (count < 0 ? errno != EAGAIN : !write_patiently(to, (View){chunk, (size_t)count}))
            return false;
    }
}

static bool reader_left(int failure)
{
    return failure == EPIPE || failure == ECONNRESET;
}

/* This thread may outlive its inlet, in a read that another reader got to first. */
static void *copy_in(void *context)
{
    AUTO_FREE Ends *ends = context;
    /* nohup leaves a descriptor that cannot be read, to mean no input. */
    if (!copy(ends->fd, ends->far) && !reader_left(errno) && errno != EBADF)
        dprintf(STDERR_FILENO, "weir: cannot read the command's input: %s\n", strerror(errno));
    close(ends->far);
    return NULL;
}

int inlet_open(int fd, Inlet **inlet, Error *error)
{
    struct stat status;
    bool is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    Inlet opened = {.start = is_file ? lseek(fd, 0, SEEK_CUR) : -1};
    if (!start_pump(&opened.pump, fd, copy_in, NULL, error))
        return -1;
    *inlet = NEW(Inlet);
    **inlet = opened;
    return opened.pump.near;
}

void inlet_close(Inlet *inlet, uint64_t used)
{
    if (!inlet)
        return;
    close(inlet->pump.near);
    if (inlet->start < 0) {
        pthread_detach(inlet->pump.thread);
    } else {
        pthread_join(inlet->pump.thread, NULL);
        lseek(inlet->pump.fd, inlet->start + (off_t)used, SEEK_SET);
    }
    free(inlet);
}

static void *copy_out(void *context)
{
    AUTO_FREE Ends *ends = context;
    Outlet *outlet = ends->owner;
    if (!copy(ends->far, ends->fd) ||
        (outlet->rest && !write_patiently(ends->fd, buffer_view(outlet->rest))))
        outlet->failure = errno;
    close(ends->far);
    return NULL;
}

static void send_queue(Outlet *outlet)
{
    ssize_t count = send(outlet->pump.near, buffer_data(&outlet->queue),
                         buffer_length(&outlet->queue), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) /* on_closed is on its way */
        count = (ssize_t)buffer_length(&outlet->queue);
    if (count > 0) {
        buffer_consume(&outlet->queue, (size_t)count);
        outlet->handler->on_taken(outlet->context, (size_t)count);
    }
    if (buffer_length(&outlet->queue) > 0)
        event_add(outlet->writable, NULL);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *outlet)
{
    send_queue(outlet);
}

static void on_closed(UNUSED int fd, UNUSED short what, void *context)
{
    const Outlet *outlet = context;
    outlet->handler->on_closed(outlet->context);
}

Outlet *outlet_open(struct event_base *base, int fd, const OutletHandler *handler, void *context,
                    Error *error)
{
    Outlet *outlet = NEW(Outlet);
    if (!start_pump(&outlet->pump, fd, copy_out, outlet, error)) {
        free(outlet);
        return NULL;
    }
    outlet->handler = handler;
    outlet->context = context;
    outlet->writable = allocated(event_new(base, outlet->pump.near, EV_WRITE, on_writable, outlet));
    outlet->closed = allocated(event_new(base, outlet->pump.near, EV_READ, on_closed, outlet));
    event_add(outlet->closed, NULL);
    return outlet;
}

void outlet_write(Outlet *outlet, View bytes)
{
    bool waiting = buffer_length(&outlet->queue) > 0;
    buffer_add(&outlet->queue, bytes);
    if (!waiting)
        send_queue(outlet);
}

void outlet_finish(Outlet *outlet)
{
    event_free(outlet->writable);
    event_free(outlet->closed);
    outlet->rest = &outlet->queue;
    shutdown(outlet->pump.near, SHUT_WR);
}

bool outlet_wait(Outlet *outlet, Microseconds patience)
{
    struct timeval until = clock_timeval(clock_wall() + patience);
    struct timespec deadline = {until.tv_sec, until.tv_usec * 1000};
    if (!outlet->joined && patience > 0)
        outlet->joined = pthread_timedjoin_np(outlet->pump.thread, NULL, &deadline) == 0;
    else if (!outlet->joined)
        outlet->joined = pthread_join(outlet->pump.thread, NULL) == 0;
    return outlet->joined;
}

int outlet_free(Outlet *outlet)
{
    if (!outlet->joined) /* The thread is stuck, and keeps the outlet until the process ends. */
        return 0;
    int failure = reader_left(outlet->failure) ? 0 : outlet->failure;
    close(outlet->pump.near);
    buffer_free(&outlet->queue);
    free(outlet);
    return failure;
}
