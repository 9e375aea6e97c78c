#include "proxy/guest.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "policy/judge.h"
#include "proxy/http/http1_guest.h"
#include "proxy/http/http2.h"
#include "proxy/records.h"
#include "proxy/resolver.h"
#include "proxy/tls/guest_tls.h"
#include "proxy/tunnel.h"

/*
 * How long a client of a denied host has to speak, and so to get a readable refusal. One that
 * waits for a server's greeting gets a reset after it.
 */
#define PATIENCE (5 * SECOND)

enum { TLS_HANDSHAKE_RECORD = 22 };

static Verdict judge(const Guest *guest)
{
    return judge_destination(guest->sidecar->policy, &guest->destination, guest->port);
}

/* Elsewhere, a client that says nothing is more likely to wait for a greeting than to be idle. */
static bool may_stay_silent(const Guest *guest, Verdict verdict)
{
    return !verdict.refusal || (verdict.is_observed && (guest->port == 80 || guest->port == 443));
}

void guest_refuse(Guest *guest, Failure failure)
{
    pace_charge(&guest->sidecar->pace, PRICE_OF_CONNECTION);
    Record record = journal_begin(&guest->sidecar->journal, RECORD_CONNECT);
    record_verdict(&record, failure);
    record_number(&record, FIELD_CONNECTION, guest->id);
    record_text(&record, FIELD_HOST, host_view(&guest->destination));
    record_number(&record, FIELD_PORT, guest->port);
    record_text(&record, FIELD_SNI, host_view(&guest->server_name));
    record_end(&record);
    guest->recorded = true;
}

Failure guest_failure(const Guest *guest)
{
    static const Reason *const reasons[] = {
        [STREAM_SOUND] = &REASON_GUEST_CLOSED,     [STREAM_RESET] = &REASON_GUEST_CLOSED,
        [STREAM_TIMED_OUT] = &REASON_IDLE_TIMEOUT, [STREAM_BAD_TLS] = &REASON_GUEST_TLS,
        [STREAM_STOPPED] = &REASON_SANDBOX_ENDED,
    };
    return (Failure){reasons[guest->stream->fault], .detail = guest->stream->fault_detail};
}

/* Clients open spare connections to allowed hosts and never use them. That is no refusal. */
static void record_unused(Guest *guest)
{
    Verdict verdict = judge(guest);
    if (verdict_stops(verdict))
        guest_refuse(guest, failure_of(verdict));
    else if (guest->stream->fault == STREAM_BAD_TLS)
        guest_refuse(guest, guest_failure(guest));
    else if (!may_stay_silent(guest, verdict) && !guest->secure)
        guest_refuse(guest, (Failure){&REASON_NOT_HTTP, .detail = "the client sent nothing"});
    else
        pace_charge(&guest->sidecar->pace, PRICE_OF_CONNECTION);
}

void guest_free(Guest *guest, void (*dispose)(Stream *stream))
{
    if (!guest->recorded)
        record_unused(guest);
    dispose(guest->stream);
    free(guest);
}

static void speak_http(Guest *guest, bool http2)
{
    stream_set_timeout(guest->stream, sidecar_stream_timeout(guest->sidecar));
    if (http2)
        http2_serve_guest(guest);
    else
        http1_serve_guest(guest);
}

static void await_handshake(void *context)
{
    Guest *guest = context;
    Stream *stream = guest->stream;
    stream_fill(stream);
    if (stream_is_secure(stream)) {
        guest_tls_server_name(stream->tls, &guest->server_name);
        speak_http(guest, stream_agreed_on_http2(stream));
        return;
    }
    stream_flush(stream);
    if (stream->fault || stream->ended)
        guest_free(guest, stream_free);
}

/* Any port can carry TLS, HTTP/1 or HTTP/2, so the first bytes decide. */
static void await_first_bytes(void *context)
{
    Guest *guest = context;
    Stream *stream = guest->stream;
    stream_fill(stream);
    View first = buffer_view(&stream->input);
    View preface = VIEW("PRI * HTTP/2");
    bool over = stream->fault || stream->ended;

    if (first.length == 0) {
        if (over)
            guest_free(guest, stream_cut);
    } else if (first.data[0] == TLS_HANDSHAKE_RECORD) {
        guest->secure = true;
        stream_set_timeout(stream, sidecar_stream_timeout(guest->sidecar));
        stream_start_tls(stream, guest_tls_new(guest->sidecar->guest_tls, &guest->destination));
        stream_own(stream, await_handshake, guest);
    } else if (view_starts_with(first, preface)) {
        speak_http(guest, true);
    } else if (over || !view_starts_with(preface, first)) {
        speak_http(guest, false);
    }
}

/* TPROXY leaves the address that the guest dialled as the socket's own. */
static bool find_destination(Guest *guest, int fd, Address *address)
{
    struct sockaddr_storage name = {0};
    socklen_t length = sizeof name;
    if (getsockname(fd, (struct sockaddr *)&name, &length) != 0 ||
        !address_from_socket((struct sockaddr *)&name, address, &guest->port))
        return false;
    names_recall(&guest->sidecar->names, *address, &guest->destination);
    return true;
}

static const Reason *limit_passed(const Sidecar *sidecar)
{
    if (sidecar->guest_stream_count > sidecar->limits->connections)
        return &REASON_CONNECTION_LIMIT;
    return loop_memory_is_exhausted(&sidecar->loop) ? &REASON_BUFFER_LIMIT : NULL;
}

void guest_accept(Sidecar *sidecar, int fd, uint16_t source_port)
{
    Guest *guest = NEW(Guest);
    guest->sidecar = sidecar;
    Address address;
    if (!find_destination(guest, fd, &address)) {
        close(fd);
        free(guest);
        return;
    }
    guest->id = ++sidecar->last_connection;
    owners_connection(&sidecar->owners,
                      (Flow){IPPROTO_TCP, address_to_v4(address), source_port, guest->port},
                      guest->id);
    guest->stream = stream_new(&sidecar->loop, fd, &sidecar->guest_stream_count);

    const Reason *limit = limit_passed(sidecar);
    if (limit) {
        guest_refuse(guest, (Failure){.reason = limit});
        guest_free(guest, stream_free);
        return;
    }
    if (guest->port == DNS_PORT) {
        resolver_serve_stream(sidecar, guest->stream, guest->id);
        free(guest);
        return;
    }
    Verdict verdict = judge(guest);
    Protocol protocol = judge_protocol(sidecar->policy, &guest->destination, guest->port);
    stream_set_timeout(guest->stream, may_stay_silent(guest, verdict)
                                          ? sidecar_stream_timeout(sidecar)
                                          : PATIENCE);
    if (!verdict.refusal && protocol != PROTOCOL_HTTP)
        tunnel_open(guest, protocol);
    else
        stream_own(guest->stream, await_first_bytes, guest);
}
