#include "supervisor/network/race.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "supervisor/timer.h"

#define HEAD_START (250 * MILLISECOND)

/* NAT boxes forget a quiet connection, and a model's reply can be quiet for minutes. */
enum { KEEPALIVE_SECONDS = 60 };

struct Race {
    struct event_base *base;
    Answer answer;
    uint16_t port;
    const RaceHandler *handler;
    void *context;
    struct event *timer;
    struct event *runners[MOST_ADDRESSES];
    size_t next, running;
    int problem;
};

static int open_connection(Address address, uint16_t port)
{
    struct sockaddr_storage peer;
    socklen_t length = address_to_socket(address, port, &peer);
    AUTO_CLOSE int fd =
        socket(peer.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP);
    int on = 1, seconds = KEEPALIVE_SECONDS;
    if (fd < 0 || setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) != 0 ||
        setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds) != 0 ||
        (connect(fd, (struct sockaddr *)&peer, length) != 0 && errno != EINPROGRESS))
        return -1;
    return fd_take(&fd);
}

static void call_off(Race *race)
{
    evtimer_del(race->timer);
    for (size_t i = 0; i < race->next; i++) {
        if (race->runners[i]) {
            int fd = event_get_fd(race->runners[i]);
            event_free(race->runners[i]);
            race->runners[i] = NULL;
            close(fd);
        }
    }
}

/* The handler may keep the race, as it does while a parent proxy answers. */
static void finish(Race *race, int fd)
{
    call_off(race);
    race->handler->done(race->context, fd, race->problem);
}

static void run_next(Race *race);

static void on_connected(int fd, UNUSED short what, void *context)
{
    Race *race = context;
    for (size_t i = 0; i < race->next; i++) {
        if (race->runners[i] && event_get_fd(race->runners[i]) == fd) {
            event_free(race->runners[i]);
            race->runners[i] = NULL;
            race->running--;
        }
    }
    socklen_t length = sizeof race->problem;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &race->problem, &length) == 0 && race->problem == 0) {
        finish(race, fd);
        return;
    }
    close(fd);
    run_next(race);
}

static void run_next(Race *race)
{
    while (race->next < race->answer.count) {
        size_t index = race->next++;
        Address address = race->answer.addresses[index];
        if (!race->handler->admit(race->context, address))
            continue;
        int fd = open_connection(address, race->port);
        if (fd < 0) {
            race->problem = race->problem ? race->problem : errno;
            continue;
        }
        race->runners[index] = allocated(event_new(race->base, fd, EV_WRITE, on_connected, race));
        event_add(race->runners[index], NULL);
        race->running++;
        timer_set(race->timer, HEAD_START);
        return;
    }
    if (race->running == 0)
        finish(race, -1);
}

static void on_timer(UNUSED int fd, UNUSED short what, void *race)
{
    run_next(race);
}

Race *race_start(struct event_base *base, const Answer *answer, uint16_t port,
                 const RaceHandler *handler, void *context)
{
    Race *race = NEW(Race);
    *race = (Race){
        .base = base, .answer = *answer, .port = port, .handler = handler, .context = context};
    race->timer = allocated(evtimer_new(base, on_timer, race));
    event_active(race->timer, EV_TIMEOUT, 0);
    return race;
}

void race_free(Race *race)
{
    if (!race)
        return;
    call_off(race);
    event_free(race->timer);
    free(race);
}
