#include "proxy/resolver.h"

#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/memory.h"
#include "policy/judge.h"
#include "proxy/records.h"
#include "tap/dns.h"

enum { DATAGRAMS_PER_TURN = 64 };

/* Where a query came from: a connection, or else the flow of its datagram. */
typedef struct {
    Sidecar *sidecar;
    uint64_t connection;
    Flow flow;
} Asker;

/* An allowed lookup gets no number, since the connection that follows it says who asked. */
static void record_query(const Asker *asker, const DnsQuery *query, View name, Verdict verdict,
                         const Address *address)
{
    Sidecar *sidecar = asker->sidecar;
    uint64_t connection = asker->connection;
    if (!connection && verdict.refusal)
        connection = owners_datagram(&sidecar->owners, asker->flow);
    pace_charge(&sidecar->pace, PRICE_OF_RECORD);
    Record record = journal_begin(&sidecar->journal, RECORD_DNS);
    record_ruling(&record, failure_of(verdict), verdict.is_observed);
    record_text(&record, FIELD_HOST, name);
    if (query->question.length > 0)
        record_text(&record, FIELD_QUERY_TYPE, view_of(dns_type_name(query->type).text));
    if (address)
        record_text(&record, FIELD_ADDRESS, view_of(address_text(*address).text));
    if (connection)
        record_number(&record, FIELD_CONNECTION, connection);
    record_end(&record);
}

static void refuse(const Asker *asker, const DnsQuery *query, const Reason *reason, DnsCode code,
                   Buffer *out)
{
    record_query(asker, query, (View){query->name, query->name_length},
                 (Verdict){.refusal = reason}, NULL);
    if (query->answerable)
        dns_answer(query, code, NULL, out);
}

/* apt and others ask for "_http._tcp.HOST" before HOST (RFC 2782), so that is judged as HOST. */
static Verdict judge_name(const Policy *policy, const DnsQuery *query, const Host *name)
{
    View rest = host_view(name), label;
    while (query->type == DNS_TYPE_SRV && view_starts_with(rest, VIEW("_")))
        view_cut(rest, '.', &label, &rest);
    Host served;
    return judge_destination(policy, host_parse(rest, &served) ? &served : name, 0);
}

/* Types other than A get an empty answer, never an error, which would make musl give up. */
static void answer(const Asker *asker, View message, Buffer *out)
{
    Sidecar *sidecar = asker->sidecar;
    DnsQuery query;
    Host host;
    Address address;
    if (!dns_parse(message, &query)) {
        refuse(asker, &query, &REASON_MALFORMED, DNS_MALFORMED, out);
    } else if (!host_parse((View){query.name, query.name_length}, &host) || host.is_address) {
        refuse(asker, &query, &REASON_BAD_HOST, DNS_NO_SUCH_NAME, out);
    } else if (query.type == DNS_TYPE_A && !names_assign(&sidecar->names, &host, &address)) {
        refuse(asker, &query, &REASON_NAME_LIMIT, DNS_REFUSED, out);
    } else {
        const Address *given = query.type == DNS_TYPE_A ? &address : NULL;
        Verdict verdict = judge_name(sidecar->policy, &query, &host);
        record_query(asker, &query, host_view(&host), verdict, given);
        dns_answer(&query, DNS_NO_ERROR, given, out);
    }
}

/* The kernel drops a query only while others wait, so a turn follows every loss. */
static void record_dropped(Sidecar *sidecar, int fd)
{
    uint32_t gauges[SK_MEMINFO_VARS] = {0};
    if (getsockopt(fd, SOL_SOCKET, SO_MEMINFO, gauges, &(socklen_t){sizeof gauges}) != 0 ||
        gauges[SK_MEMINFO_DROPS] == sidecar->dropped_queries)
        return;
    Record record = journal_begin(&sidecar->journal, RECORD_DNS);
    record_verdict(&record, (Failure){.reason = &REASON_QUERY_LIMIT});
    record_number(&record, FIELD_COUNT, gauges[SK_MEMINFO_DROPS] - sidecar->dropped_queries);
    record_end(&record);
    sidecar->dropped_queries = gauges[SK_MEMINFO_DROPS];
}

bool resolver_serve_datagrams(Sidecar *sidecar, int fd)
{
    int count = 0;
    for (; count < DATAGRAMS_PER_TURN; count++) {
        struct sockaddr_in sender;
        union {
            struct cmsghdr header;
            char room[CMSG_SPACE(sizeof(struct in_pktinfo))];
        } control;
        struct iovec bytes = {sidecar->loop.scratch, LOOP_READ_SIZE};
        struct msghdr message = {&sender, sizeof sender, &bytes, 1, &control, sizeof control, 0};
        ssize_t length = recvmsg(fd, &message, 0);
        if (length < 0)
            break;

        /* Sent back with the same control message, it comes from whichever server was asked. */
        AUTO_BUFFER Buffer reply = {0};
        struct in_pktinfo asked;
        memcpy(&asked, CMSG_DATA(&control.header), sizeof asked);
        Flow flow = {IPPROTO_UDP, ntohl(asked.ipi_addr.s_addr), ntohs(sender.sin_port), DNS_PORT};
        answer(&(Asker){sidecar, .flow = flow}, (View){bytes.iov_base, (size_t)length}, &reply);
        bytes = (struct iovec){buffer_data(&reply), buffer_length(&reply)};
        if (bytes.iov_len > 0)
            sendmsg(fd, &message, MSG_NOSIGNAL);
    }
    record_dropped(sidecar, fd);
    return count == DATAGRAMS_PER_TURN;
}

typedef struct {
    Asker asker;
    Stream *stream;
    bool has_asked;
    bool hopeless; /* what it sends is not DNS */
} Client;

/* RFC 1035, section 4.2.2: each message has its length in front. */
static bool answer_next(Client *client)
{
    Buffer *input = &client->stream->input;
    Cursor cursor = cursor_over(buffer_view(input));
    View message = cursor_bytes(&cursor, cursor_u16(&cursor));
    if (cursor.failed)
        return false;
    AUTO_BUFFER Buffer reply = {0};
    client->has_asked = true;
    answer(&client->asker, message, &reply);
    buffer_consume(input, sizeof(uint16_t) + message.length);
    if (buffer_length(&reply) == 0) {
        client->hopeless = true;
        return false;
    }
    wire_u16(stream_output(client->stream), (uint16_t)buffer_length(&reply));
    stream_write(client->stream, buffer_view(&reply));
    return true;
}

static void service(void *context)
{
    Client *client = context;
    Stream *stream = client->stream;
    stream_flush(stream);
    if (!stream_is_full(stream))
        stream_fill(stream);
    while (answer_next(client))
        continue;
    stream_flush(stream);
    if (stream->fault || stream->ended || client->hopeless) {
        if (buffer_length(&stream->input) > 0 && !client->hopeless)
            record_query(&client->asker, &(DnsQuery){0}, (View){0},
                         (Verdict){.refusal = &REASON_MALFORMED}, NULL);
        if (!client->has_asked)
            pace_charge(&client->asker.sidecar->pace, PRICE_OF_CONNECTION);
        stream_close(stream);
        free(client);
    }
}

void resolver_serve_stream(Sidecar *sidecar, Stream *stream, uint64_t connection)
{
    Client *client = NEW(Client);
    *client = (Client){.asker = {.sidecar = sidecar, .connection = connection}, .stream = stream};
    stream_own(stream, service, client);
}
