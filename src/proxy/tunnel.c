/* The `connect` record that must precede a tunnel's first byte is the supervisor's, at the dial. */
#include "proxy/tunnel.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/accounts.h"
#include "proxy/pool.h"
#include "proxy/records.h"
#include "proxy/tls/client_hello.h"

typedef struct Tunnel {
    Guest *guest;
    Protocol protocol;
    LIST_ENTRY(Tunnel) link;
    Stream *origin; /* NULL until it is dialled */
    Dial dial;
    Accounts *accounts;
    Microseconds started;
    uint64_t bytes_sent, bytes_received;
} Tunnel;

static void record_tunnel(const Tunnel *tunnel, Failure failure)
{
    const Guest *guest = tunnel->guest;
    Sidecar *sidecar = guest->sidecar;
    Record record = journal_begin(&sidecar->journal, RECORD_CONNECT_END);
    record_number(&record, FIELD_CONNECTION, guest->id);
    record_text(&record, FIELD_HOST, host_view(&guest->destination));
    record_number(&record, FIELD_PORT, guest->port);
    record_number(&record, FIELD_BYTES_SENT, tunnel->bytes_sent);
    record_number(&record, FIELD_BYTES_RECEIVED, tunnel->bytes_received);
    record_number(&record, FIELD_DURATION_US, (uint64_t)(sidecar->loop.now - tunnel->started));
    (failure_is_denial(failure) ? record_verdict : record_failure)(&record, failure);
    record_end(&record);
}

static bool is_by_change(Failure failure)
{
    return strcmp(failure.reason->code, REASON_POLICY_CHANGED.code) == 0;
}

static void finish(Tunnel *tunnel, Failure failure)
{
    Guest *guest = tunnel->guest;
    Sidecar *sidecar = guest->sidecar;
    /* The supervisor has recorded a dial that it refused. */
    if (tunnel->origin || !failure_is_denial(failure) || is_by_change(failure))
        record_tunnel(tunnel, failure);
    else
        pace_charge(&sidecar->pace, PRICE_OF_CONNECTION);
    void (*dispose)(Stream *) = failure.reason ? stream_cut : stream_close;
    dial_abandon(&sidecar->dialler, &tunnel->dial);
    if (tunnel->origin)
        dispose(tunnel->origin);
    guest_free(guest, dispose);
    LIST_REMOVE(tunnel, link);
    free(tunnel->accounts);
    free(tunnel);
}

/* Half-closes are passed on, and each direction waits for its own reader. */
static Failure carry(Stream *from, Stream *to, uint64_t *count, Accounts *accounts)
{
    stream_flush(to);
    if (!stream_is_full(to))
        stream_fill(from);
    Failure failure = accounts_charge(accounts, (Budget){.sent = buffer_length(&from->input)}, 0);
    if (failure.reason)
        return failure;
    *count += buffer_length(&from->input);
    stream_write(to, buffer_view(&from->input));
    buffer_consume(&from->input, SIZE_MAX);
    if (from->ended)
        stream_finish(to);
    stream_flush(to);
    return (Failure){0};
}

static void service(void *context)
{
    Tunnel *tunnel = context;
    Stream *client = tunnel->guest->stream, *origin = tunnel->origin;
    Failure refusal = {0};
    if (origin) {
        refusal = carry(client, origin, &tunnel->bytes_sent, tunnel->accounts);
        carry(origin, client, &tunnel->bytes_received, NULL);
        stream_flush(origin);
    }
    if (refusal.reason)
        finish(tunnel, refusal);
    else if (client->fault)
        finish(tunnel, guest_failure(tunnel->guest));
    else if (origin && origin->fault)
        finish(tunnel, origin_failure(origin));
    else if (origin && client->ended && origin->ended)
        finish(tunnel, (Failure){0});
}

static void on_dialled(Dial *dial, Stream *stream, Failure failure)
{
    Tunnel *tunnel = CONTAINER_OF(dial, Tunnel, dial);
    if (!stream) {
        finish(tunnel, failure);
        return;
    }
    tunnel->origin = stream;
    stream_set_timeout(stream, tunnel->guest->sidecar->limits->idle);
    stream_own(stream, service, tunnel);
}

static Accounts *find_accounts(const Guest *guest)
{
    return accounts_find(guest->sidecar,
                         &(Request){.host = &guest->destination, .port = guest->port});
}

static void start(Guest *guest, Protocol protocol)
{
    Sidecar *sidecar = guest->sidecar;
    Accounts *accounts = find_accounts(guest);
    Failure refusal = accounts_charge(accounts, (Budget){1, guest->destination.length}, 0);
    if (refusal.reason) {
        free(accounts);
        guest_refuse(guest, refusal);
        guest_free(guest, stream_cut);
        return;
    }
    Tunnel *tunnel = NEW(Tunnel);
    *tunnel = (Tunnel){.guest = guest,
                       .protocol = protocol,
                       .accounts = accounts,
                       .dial.done = on_dialled,
                       .started = sidecar->loop.now};
    LIST_INSERT_HEAD(&sidecar->tunnels, tunnel, link);
    guest->recorded = true;
    stream_own(guest->stream, service, tunnel);
    dial_start(&sidecar->dialler, &tunnel->dial, &guest->destination, guest->port, guest->id);
}

/* A server that hosts many names chooses by this one, so it must be the one that was allowed. */
static bool names_destination(const Guest *guest)
{
    if (guest->server_name.length == 0)
        return guest->destination.is_address;
    return view_equals(host_view(&guest->server_name), host_view(&guest->destination));
}

/* Why the policy in force does not allow a tunnel that an earlier one did, or NULL. */
static Failure *review(const Guest *guest, Protocol opened_as)
{
    const Policy *policy = guest->sidecar->policy;
    Verdict verdict = judge_destination(policy, &guest->destination, guest->port);
    Protocol protocol = judge_protocol(policy, &guest->destination, guest->port);
    if (!verdict.refusal && protocol != PROTOCOL_TCP && protocol != opened_as)
        verdict.refusal = protocol == PROTOCOL_TLS ? &REASON_NOT_TLS : &REASON_NOT_HTTP;
    return verdict.refusal ? failure_by_change(failure_of(verdict)) : NULL;
}

void tunnels_review(Sidecar *sidecar)
{
    for (Tunnel *tunnel = LIST_FIRST(&sidecar->tunnels), *next; tunnel; tunnel = next) {
        next = LIST_NEXT(tunnel, link);
        AUTO_FREE Failure *failure = review(tunnel->guest, tunnel->protocol);
        if (failure) {
            if (tunnel->origin)
                stream_revoke(tunnel->origin, NULL);
            finish(tunnel, *failure);
        } else {
            free(tunnel->accounts);
            tunnel->accounts = find_accounts(tunnel->guest);
        }
    }
}

static void await_hello(void *context)
{
    Guest *guest = context;
    Stream *stream = guest->stream;
    stream_fill(stream);
    HelloStatus status = client_hello_read(buffer_view(&stream->input), &guest->server_name);
    if (status == HELLO_PARTIAL && !stream->fault && !stream->ended)
        return;
    AUTO_FREE Failure *outdated = review(guest, PROTOCOL_TLS);
    if (!outdated && status == HELLO_WHOLE && names_destination(guest)) {
        start(guest, PROTOCOL_TLS);
        return;
    }
    if (outdated)
        guest_refuse(guest, *outdated);
    else if (buffer_length(&stream->input) > 0)
        guest_refuse(guest, (Failure){.reason = status == HELLO_WHOLE ? &REASON_HOST_MISMATCH
                                                                      : &REASON_NOT_TLS});
    guest_free(guest, stream_cut);
}

void tunnel_open(Guest *guest, Protocol protocol)
{
    if (protocol == PROTOCOL_TLS)
        stream_own(guest->stream, await_hello, guest);
    else
        start(guest, protocol);
}
