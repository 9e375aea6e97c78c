#include "proxy/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/guest.h"
#include "proxy/protocol.h"
#include "proxy/records.h"
#include "proxy/resolver.h"
#include "tap/capture.h"
#include "tap/gateway.h"
#include "tap/packet.h"

enum { ACCEPTS_PER_TURN = 64, BACKLOG = 8192, LAST_TURNS_OF_QUERIES = 1024 };

struct Listener {
    Sidecar *sidecar;
    struct event *connections, *queries, *pause;
    Capture *refused, *everything;
};

static void on_pause_over(UNUSED int fd, UNUSED short what, void *context)
{
    Listener *listener = context;
    event_add(listener->connections, NULL);
}

static void accept_some(Listener *listener, int most)
{
    int fd = event_get_fd(listener->connections);
    listener->sidecar->loop.now = clock_steady();
    for (int i = 0; i < most; i++) {
        struct sockaddr_in peer = {0};
        int socket = accept4(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer},
                             SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (socket < 0 && errno != EAGAIN && errno != ECONNABORTED) {
            /* Out of descriptors. The connection stays in the queue, and must not spin the loop. */
            struct timeval pause = clock_timeval(100 * MILLISECOND);
            event_del(listener->connections);
            evtimer_add(listener->pause, &pause);
        }
        if (socket < 0)
            return;
        guest_accept(listener->sidecar, socket, ntohs(peer.sin_port));
    }
}

static void on_connections(UNUSED int fd, UNUSED short what, void *listener)
{
    accept_some(listener, ACCEPTS_PER_TURN);
}

static void on_queries(int fd, UNUSED short what, void *context)
{
    Listener *listener = context;
    resolver_serve_datagrams(listener->sidecar, fd);
}

static void on_refused(void *context, View frame, size_t length)
{
    Sidecar *sidecar = context;
    Packet packet = packet_describe(frame);
    uint64_t connection = 0;
    if (strcmp(packet.protocol, "udp") == 0 && !packet.forged_source && packet.port &&
        address_is_v4(packet.address))
        connection =
            owners_datagram(&sidecar->owners, (Flow){IPPROTO_UDP, address_to_v4(packet.address),
                                                     packet.source_port, packet.port});
    pace_charge(&sidecar->pace, PRICE_OF_RECORD);
    Record record = journal_begin(&sidecar->journal, RECORD_PACKET);
    record_verdict(&record, (Failure){.reason = packet.forged_source ? &REASON_FORGED_SOURCE
                                                                     : &REASON_UNSUPPORTED_PACKET});
    record_text(&record, FIELD_PROTOCOL, view_of(packet.protocol));
    if (packet.has_address) {
        Host host;
        names_recall(&sidecar->names, packet.address, &host);
        if (!host.is_address)
            record_text(&record, FIELD_HOST, host_view(&host));
        record_text(&record, FIELD_ADDRESS, view_of(address_text(packet.address).text));
    }
    if (packet.port)
        record_number(&record, FIELD_PORT, packet.port);
    if (connection)
        record_number(&record, FIELD_CONNECTION, connection);
    record_number(&record, FIELD_LENGTH, length);
    record_end(&record);
}

static void on_missed(void *context, uint64_t count)
{
    Sidecar *sidecar = context;
    Record record = journal_begin(&sidecar->journal, RECORD_PACKET);
    record_verdict(&record, (Failure){&REASON_UNSUPPORTED_PACKET,
                                      .detail = "they came too fast to be listed"});
    record_number(&record, FIELD_COUNT, count);
    record_end(&record);
}

static const CaptureHandler CAPTURE_HANDLER = {on_refused, on_missed};

static bool switch_on(int fd, int level, int option)
{
    int on = 1;
    return setsockopt(fd, level, option, &on, sizeof on) == 0;
}

/*
 * Connections inherit this, until `stream_free` ends them in good order. So the sidecar's death
 * cannot look like the end of a body, and no socket stays in the gateway, keeping it alive, to
 * wait for a guest that has gone.
 */
static bool reset_on_close(int fd)
{
    struct linger reset = {.l_onoff = 1, .l_linger = 0};
    return setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0;
}

/* Or a guest that stops acknowledging could leave megabytes in the kernel for each connection. */
static bool bound_sending(int fd)
{
    int size = 192 * KIB; /* which the kernel doubles */
    return setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size) == 0;
}

static int open_socket(int type, uint16_t port, Error *error)
{
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(port)};
    AUTO_CLOSE int fd = socket(AF_INET, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ready =
        fd >= 0 && switch_on(fd, IPPROTO_IP, IP_TRANSPARENT) &&
        bind(fd, (struct sockaddr *)&any, sizeof any) == 0 &&
        (type == SOCK_DGRAM ? switch_on(fd, IPPROTO_IP, IP_PKTINFO)
                            : switch_on(fd, IPPROTO_TCP, TCP_NODELAY) && reset_on_close(fd) &&
                                  bound_sending(fd) && listen(fd, BACKLOG) == 0);
    if (!ready) {
        fail_errno(error, "cannot listen in the gateway");
        return -1;
    }
    return fd_take(&fd);
}

static struct event *listen_on(Listener *listener, int type, uint16_t port,
                               event_callback_fn callback, Error *error)
{
    int fd = open_socket(type, port, error);
    if (fd < 0)
        return NULL;
    return allocated(
        event_new(listener->sidecar->loop.base, fd, EV_READ | EV_PERSIST, callback, listener));
}

static bool open_all(Listener *listener, uint64_t capture_limit, Error *error)
{
    Sidecar *sidecar = listener->sidecar;
    struct event_base *base = sidecar->loop.base;
    listener->pause = allocated(evtimer_new(base, on_pause_over, listener));
    listener->connections = listen_on(listener, SOCK_STREAM, GATEWAY_PORT, on_connections, error);
    listener->queries = listen_on(listener, SOCK_DGRAM, DNS_PORT, on_queries, error);
    listener->refused = capture_refused(base, &CAPTURE_HANDLER, sidecar, error);
    if (capture_limit > 0)
        listener->everything = capture_to_file(base, SIDECAR_FD_CAPTURE, capture_limit, error);
    return listener->connections && listener->queries && listener->refused &&
           (listener->everything || capture_limit == 0);
}

/* After a failure the process ends, and takes what was opened with it. */
Listener *listener_open(Sidecar *sidecar, uint64_t capture_limit, Error *error)
{
    Listener *listener = NEW(Listener);
    listener->sidecar = sidecar;
    if (open_all(listener, capture_limit, error))
        return listener;
    free(listener);
    return NULL;
}

void listener_start(Listener *listener)
{
    event_add(listener->connections, NULL);
    event_add(listener->queries, NULL);
}

void listener_catch_up(Listener *listener)
{
    if (event_pending(listener->connections, EV_READ, NULL))
        accept_some(listener, BACKLOG);
}

/* After a flood, the pace has left these waiting. An attached guest may still be adding to them. */
static void take_backlog(Listener *listener)
{
    accept_some(listener, BACKLOG);
    for (int turn = 0; turn < LAST_TURNS_OF_QUERIES; turn++)
        if (!resolver_serve_datagrams(listener->sidecar, event_get_fd(listener->queries)))
            break;
}

bool listener_stop(Listener *listener, Error *error)
{
    /* One turn to accept, and another to read what was sent on those connections. */
    loop_turn(&listener->sidecar->loop, false);
    event_del(listener->connections);
    event_del(listener->queries);
    event_del(listener->pause);
    loop_turn(&listener->sidecar->loop, false);
    take_backlog(listener);
    return capture_finish(listener->refused, error) &&
           (!listener->everything || capture_finish(listener->everything, error));
}
