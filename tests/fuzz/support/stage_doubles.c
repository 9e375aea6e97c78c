/*
 * What the linker puts in place of the real thing (see CMakeLists.txt), so that a run is quick and
 * can be repeated: time, chance, the gateway's addresses, the supervisor's channel and TLS.
 */
#include <netinet/in.h>
#include <openssl/ssl.h>

#include "base/random.h"
#include "proxy/credentials/scrub_filters.h"
#include "proxy/guest_tls.h"
#include "proxy/origin_tls.h"
#include "support/stage.h"

/* Declares double_NAME, which every call of NAME reaches, and real_NAME. */
#define DOUBLE(name)                                         \
    __typeof__(name) double_##name __asm__("__wrap_" #name); \
    __typeof__(name) real_##name __asm__("__real_" #name)

DOUBLE(clock_steady);
DOUBLE(clock_wall);
DOUBLE(random_fill);
DOUBLE(channel_begin);
DOUBLE(channel_send);
DOUBLE(channel_backlog);
DOUBLE(stream_start_tls);
DOUBLE(stream_is_secure);
DOUBLE(stream_agreed_on_http2);
DOUBLE(guest_tls_server_name);
DOUBLE(origin_tls_new);
DOUBLE(filter_scrub_frames);
int double_getsockname(int fd, struct sockaddr_storage *name,
                       socklen_t *length) __asm__("__wrap_getsockname");

Microseconds double_clock_steady(void)
{
    return stage.now;
}

Microseconds double_clock_wall(void)
{
    return 1800000000 * SECOND + stage.now; /* January 2027 */
}

void double_random_fill(void *bytes, size_t count)
{
    memset(bytes, 0x5b, count);
}

static size_t message_mark;

Buffer *double_channel_begin(UNUSED Channel *channel, uint8_t type)
{
    message_mark = wire_begin(&stage.messages, type);
    return &stage.messages;
}

void double_channel_send(UNUSED Channel *channel)
{
    wire_end(&stage.messages, message_mark);
}

size_t double_channel_backlog(UNUSED const Channel *channel)
{
    return 0;
}

/* The newest, since numbers are used again. */
static Peer *peer_of(int sidecar_fd)
{
    Peer *peer = &stage.peers[stage.peer_count - 1];
    while (peer->sidecar_fd != sidecar_fd)
        peer--;
    return peer;
}

int double_getsockname(int fd, struct sockaddr_storage *name, socklen_t *length)
{
    const Place *place = peer_of(fd)->place;
    Host host;
    REQUIRE(host_parse(view_of(place->host), &host));
    REQUIRE(host.is_address || names_assign(&stage.sidecar.names, &host, &host.address));
    *length = address_to_socket(host.address, place->port, name);
    return 0;
}

/* Where TLS is pretended, the guest's first byte is the whole handshake, and the rest is plain. */
void double_stream_start_tls(Stream *stream, SSL *tls)
{
    if (peer_of(stream->fd)->place->port != PORT_PRETENDING) {
        real_stream_start_tls(stream, tls);
        return;
    }
    SSL_free(tls);
    buffer_consume(&stream->input, PRETENDED_HANDSHAKE.length);
}

bool double_stream_is_secure(const Stream *stream)
{
    return !stream->tls || real_stream_is_secure(stream);
}

bool double_stream_agreed_on_http2(const Stream *stream)
{
    return peer_of(stream->fd)->agrees_on_http2;
}

void double_guest_tls_server_name(UNUSED const SSL *connection, UNUSED Host *name)
{
}

SSL *double_origin_tls_new(UNUSED OriginTls *tls, UNUSED const Host *host, bool offer_http2)
{
    stage.peers[stage.peer_count - 1].agrees_on_http2 &= offer_http2;
    return NULL;
}

BodyFilter *double_filter_scrub_frames(const Framing *framing, const Redactor *redactor,
                                       uint64_t *found)
{
    stage.has_framed_body = true;
    return real_filter_scrub_frames(framing, redactor, found);
}
