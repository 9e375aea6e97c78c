/*
 * What the linker puts in place of the real thing (see CMakeLists.txt), so that a run is quick and
 * can be repeated: time, chance, the gateway's addresses, the supervisor's channel and TLS.
 */
#include <netinet/in.h>
#include <openssl/ssl.h>

#include "base/random.h"
#include "proxy/credentials/scrub_filters.h"
#include "proxy/tls/origin_tls.h"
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
DOUBLE(stream_agreed_on_http2);
DOUBLE(origin_tls_new);
DOUBLE(SSL_is_init_finished);
DOUBLE(SSL_read_ex);
DOUBLE(SSL_get_error);
DOUBLE(SSL_write_ex);
DOUBLE(SSL_shutdown);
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

static bool is_pretended(const SSL *tls)
{
    const Stream *stream = BIO_get_data(SSL_get_rbio(tls));
    return peer_of(stream->fd)->place->port == PORT_PRETENDING;
}

void double_stream_start_tls(Stream *stream, SSL *tls)
{
    if (peer_of(stream->fd)->place->port == PORT_PRETENDING)
        buffer_consume(&stream->input, PRETENDED_HANDSHAKE.length);
    real_stream_start_tls(stream, tls);
}

bool double_stream_agreed_on_http2(const Stream *stream)
{
    return peer_of(stream->fd)->agrees_on_http2;
}

SSL *double_origin_tls_new(OriginTls *tls, const Host *host, bool offer_http2)
{
    stage.peers[stage.peer_count - 1].agrees_on_http2 &= offer_http2;
    return real_origin_tls_new(tls, host, offer_http2);
}

int double_SSL_is_init_finished(const SSL *tls)
{
    return is_pretended(tls) || real_SSL_is_init_finished(tls);
}

int double_SSL_read_ex(SSL *tls, void *room, size_t size, size_t *count)
{
    if (!is_pretended(tls))
        return real_SSL_read_ex(tls, room, size, count);
    if (!BIO_read_ex(SSL_get_rbio(tls), room, size, count))
        return 0;
    if (!view_equals((View){room, *count}, PRETENDED_CLOSE_NOTIFY))
        return 1;
    SSL_set_shutdown(tls, SSL_RECEIVED_SHUTDOWN);
    *count = 0;
    return 0;
}

int double_SSL_get_error(const SSL *tls, int result)
{
    if (!is_pretended(tls))
        return real_SSL_get_error(tls, result);
    return SSL_get_shutdown(tls) ? SSL_ERROR_ZERO_RETURN : SSL_ERROR_WANT_READ;
}

int double_SSL_write_ex(SSL *tls, const void *bytes, size_t size, size_t *count)
{
    return is_pretended(tls) ? BIO_write_ex(SSL_get_wbio(tls), bytes, size, count)
                             : real_SSL_write_ex(tls, bytes, size, count);
}

int double_SSL_shutdown(SSL *tls)
{
    return is_pretended(tls) ? 0 : real_SSL_shutdown(tls);
}

BodyFilter *double_filter_scrub_frames(const Framing *framing, const Redactor *redactor,
                                       uint64_t *found)
{
    stage.has_framed_body = true;
    return real_filter_scrub_frames(framing, redactor, found);
}
