/* An exchange's two records. The request waits for the first. */
#include "proxy/packages/fetch.h"
#include "proxy/pipeline.h"
#include "proxy/records.h"

/*
 * Values often hold tokens, so only the names are kept, and git's word for a fetch or a push. A
 * part with no '=' may be a value too.
 */
static void record_query_keys(Record *record, View query)
{
    if (query.length == 0)
        return;
    if (is_one_of(query, "service=git-upload-pack service=git-receive-pack"))
        record_text(record, FIELD_SERVICE, view_after(query, strlen("service=")));
    Buffer keys = {0};
    for (View part, key, value; view_next(&query, '&', &part);) {
        buffer_add(&keys, view_cut(part, '=', &key, &value) ? key : VIEW("*"));
        if (query.length > 0)
            buffer_add_byte(&keys, '&');
    }
    record_text(record, FIELD_QUERY_KEYS, buffer_view(&keys));
    buffer_free(&keys);
}

/* Where the guest connected, if the request names somewhere else. */
static void record_mismatch(Record *record, const Exchange *exchange)
{
    const Guest *guest = exchange->guest;
    View host = host_view(&exchange->host);
    if (!view_equals(host, host_view(&guest->server_name)))
        record_text(record, FIELD_SNI, host_view(&guest->server_name));
    if (!view_equals(host, host_view(&guest->destination)))
        record_text(record, FIELD_DESTINATION, host_view(&guest->destination));
}

static void record_request(const Exchange *exchange)
{
    Journal *journal = &exchange->sidecar->journal;
    Request request = exchange_request(exchange);
    Record record = journal_begin(journal, RECORD_REQUEST);
    record_number(&record, FIELD_REQUEST, exchange->id);
    record_number(&record, FIELD_CONNECTION, exchange->guest->id);
    const Failure *denial = exchange->recorded_as_denied ? exchange->failure : exchange->observed;
    record_ruling(&record, denial ? *denial : (Failure){.rule = exchange->rule},
                  denial && !exchange->recorded_as_denied);
    record_text(&record, FIELD_PROTOCOL, view_of(exchange->protocol));
    record_text(&record, FIELD_METHOD, request.method);
    record_text(&record, FIELD_SCHEME, request.secure ? VIEW("https") : VIEW("http"));
    record_text(&record, FIELD_HOST, host_view(request.host));
    record_number(&record, FIELD_PORT, request.port);
    record_text(&record, FIELD_PATH, view_first(request.path, exchange->sidecar->limits->path));
    record_query_keys(&record, request.query);
    record_flag(&record, FIELD_BODY, request.has_body);
    record_flag(&record, FIELD_WEBSOCKET, request.websocket);
    record_flag(&record, FIELD_MALFORMED, exchange->is_malformed);
    record_flag(&record, FIELD_FOREIGN, exchange->seems_foreign);
    if (exchange->repeats)
        record_number(&record, FIELD_REPEATS, exchange->repeats);
    fetch_describe(exchange, &record);
    if (exchange->failure)
        record_mismatch(&record, exchange);
    record_text(&record, FIELD_CREDENTIAL, buffer_view(&exchange->credentials));
    record_end(&record);
}

StepResult step_record(Exchange *exchange)
{
    if (exchange->recorded)
        return STEP_DONE;
    exchange->recorded = true;
    exchange->recorded_as_denied = exchange->failure && failure_is_denial(*exchange->failure);
    if (exchange->recorded_as_denied)
        pace_charge(&exchange->sidecar->pace, PRICE_OF_RECORD);

    if (exchange->failure && !exchange->speaks_http)
        guest_refuse(exchange->guest, *exchange->failure);
    else
        record_request(exchange);
    return exchange->client ? pipeline_await_supervisor(exchange) : STEP_DONE;
}

void record_response(Exchange *exchange)
{
    if (exchange->recorded_as_denied)
        return;
    Sidecar *sidecar = exchange->sidecar;
    Record record = journal_begin(&sidecar->journal, RECORD_RESPONSE);
    record_number(&record, FIELD_REQUEST, exchange->id);
    if (exchange->status)
        record_number(&record, FIELD_STATUS, (uint64_t)exchange->status);
    record_number(&record, FIELD_BYTES_SENT, exchange->reached_origin ? exchange->bytes_sent : 0);
    record_number(&record, FIELD_BYTES_RECEIVED, exchange->bytes_received);
    record_number(&record, FIELD_DURATION_US, (uint64_t)(sidecar->loop.now - exchange->started));
    if (exchange->scrub.found > 0)
        record_flag(&record, FIELD_SCRUBBED, true);
    if (exchange->failure && failure_is_denial(*exchange->failure)) {
        record_verdict(&record, *exchange->failure);
        record_text(&record, FIELD_HOST, host_view(&exchange->host));
        record_number(&record, FIELD_PORT, exchange->guest->port);
    } else if (exchange->failure) {
        record_failure(&record, *exchange->failure);
    }
    record_end(&record);
}
