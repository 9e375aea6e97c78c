#include "proxy/credentials/scrub.h"

#include "base/filters.h"
#include "policy/words.h"
#include "proxy/credentials/keyring.h"
#include "proxy/credentials/scrub_filters.h"
#include "proxy/filtering.h"
#include "proxy/pipeline.h"

static const Failure UNSCRUBBABLE = {.reason = &REASON_UNSCRUBBABLE};

/* RFC 9110, sections 12.4.2 and 12.5.3 */
static bool accepts_gzip(View codings)
{
    for (View item, name, weight; view_next(&codings, ',', &item);) {
        view_cut(item, ';', &name, &weight);
        if (view_equals_caseless(view_trim(name), VIEW("gzip")))
            return !view_cut(weight, '=', &name, &weight) ||
                   !view_starts_with(VIEW("0.000"), view_trim(weight));
    }
    return false;
}

static void ask_for_readable(Head *request)
{
    View codings = head_get(request, VIEW("accept-encoding"));
    if (codings.data) {
        /* A part of a compressed body cannot be read without the parts before it. */
        bool may_compress = accepts_gzip(codings) && !head_get(request, VIEW("range")).data;
        View narrowed = may_compress ? VIEW("gzip") : VIEW("identity");
        if (!view_equals(codings, narrowed))
            head_set(request, VIEW("Accept-Encoding"), narrowed);
    }
    if (request->websocket)
        head_remove(request, VIEW("sec-websocket-extensions"));
    const View of_messages[] = {VIEW("grpc-accept-encoding"), VIEW("connect-accept-encoding")};
    for (size_t i = 0; i < COUNT(of_messages); i++)
        if (head_get(request, of_messages[i]).data)
            head_set(request, of_messages[i], VIEW("identity"));
}

static void send_to_client(void *context, View bytes)
{
    End *client = ((Exchange *)context)->client;
    client->type->send_body(client, bytes);
}

static bool needs_scrub(const Exchange *exchange)
{
    const Sidecar *sidecar = exchange->sidecar;
    return sidecar->keyring->total > 0 && !exchange->inquiry &&
           (exchange->uses || keyring_has_reached(sidecar->keyring, sidecar->policy,
                                                  exchange_upstream(exchange).host));
}

Failure review_scrub(Exchange *exchange)
{
    if (scrub_is_on(&exchange->scrub) || !needs_scrub(exchange))
        return (Failure){0};
    return (Failure){&REASON_POLICY_CHANGED,
                     .detail = "the host now gets a secret, and this response is not scrubbed"};
}

StepResult step_scrub(Exchange *exchange)
{
    const Sidecar *sidecar = exchange->sidecar;
    if (!needs_scrub(exchange))
        return STEP_DONE;
    exchange->scrub.body = (Redaction){sidecar->keyring->redactor, send_to_client, exchange,
                                       .found = &exchange->scrub.found};
    ask_for_readable(&exchange->request);
    return STEP_DONE;
}

void scrub_also(Exchange *exchange, View text)
{
    buffer_add(&exchange->scrub.also, text);
    buffer_add_byte(&exchange->scrub.also, '\n');
}

static bool begins(View text, View start)
{
    return view_equals_caseless(view_first(text, start.length), start);
}

static const Framing *framing_of(const Head *response)
{
    if (response->websocket)
        return &FRAMING_WEBSOCKET;
    View type = head_get(response, VIEW("content-type"));
    if (begins(type, VIEW("application/connect+")) ||
        (begins(type, VIEW("application/grpc")) &&
         !begins(type, VIEW("application/grpc-web-text"))))
        return &FRAMING_GRPC;
    return begins(type, VIEW("application/vnd.amazon.eventstream")) ? &FRAMING_AWS_EVENTS : NULL;
}

static bool is_object(const Head *response)
{
    return response->status < 300 && head_get(response, VIEW("etag")).data;
}

typedef struct {
    const Redactor *items[3];
    size_t count;
} Passes;

/*
 * A guest may be able to choose a cookie's value. So those are sought last, or it could guess a
 * secret byte by byte from whether the text before it is covered too.
 */
static Passes passes_of(const Exchange *exchange)
{
    const Keyring *keyring = exchange->sidecar->keyring;
    Passes passes = {{keyring->redactor}, 1};
    if (exchange->scrub.own)
        passes.items[passes.count++] = exchange->scrub.own;
    if (keyring->earned)
        passes.items[passes.count++] = keyring->earned;
    return passes;
}

void scrub_head(Exchange *exchange, Head *head)
{
    Scrub *scrub = &exchange->scrub;
    bool is_final = head->status >= 200 || head->websocket;
    if (buffer_length(&scrub->also) > 0 && is_final && !is_object(head)) {
        scrub->own = redactor_new();
        for (View rest = buffer_view(&scrub->also), line; view_next(&rest, '\n', &line);)
            redactor_add(scrub->own, line);
    }
    Coding coding = head_coding(head);
    const Framing *framing = framing_of(head);
    Passes passes = passes_of(exchange);
    for (size_t i = 0; i < passes.count; i++) {
        if (!redactor_cover(passes.items[i], buffer_data(&head->text), buffer_length(&head->text)))
            continue;
        scrub->found++;
        scrub->is_obscured |= head_coding(head) != coding || framing_of(head) != framing;
    }
}

/* The starts of their names. */
static const char CHECKSUM_FIELDS[] =
    "content-md5 content-digest repr-digest digest x-amz-checksum- x-goog-hash x-checksum- "
    "docker-content-digest";

static bool has_checksum(const Head *response)
{
    for (size_t i = 0; i < head_count(response); i++)
        if (any_word(head_view(response, head_at(response, i)->name), CHECKSUM_FIELDS, begins))
            return true;
    return false;
}

/* Whether it is a file that was stored compressed, whose client wants those very bytes. */
static bool is_stored(const Head *request, const Head *response)
{
    if (begins(head_get(response, VIEW("content-type")), VIEW("text/event-stream")))
        return false;
    bool is_file = response->length != LENGTH_UNKNOWN || head_get(response, VIEW("etag")).data;
    return response->status == 206 || has_checksum(response) ||
           (is_file && !accepts_gzip(head_get(request, VIEW("accept-encoding"))));
}

/* Why the body cannot be read, or NULL. */
static const char *obstacle(const Scrub *scrub, const Head *response, Coding coding)
{
    if (scrub->is_obscured)
        return "a header that says how to read it holds a secret or a cookie's value";
    if (coding == CODING_OTHER)
        return UNKNOWN_CODING;
    if (coding != CODING_NONE && response->status == 206 &&
        !begins(head_get(response, VIEW("content-range")), VIEW("bytes 0-")))
        return "it is a range of a compressed body: ask for the whole";
    if (response->websocket && head_get(response, VIEW("sec-websocket-extensions")).length > 0)
        return "it names a WebSocket extension that was not offered";
    return NULL;
}

void scrub_prepare_body(Exchange *exchange, Head *response)
{
    Coding coding =
        response->websocket || response->length == 0 ? CODING_NONE : head_coding(response);
    const char *detail = obstacle(&exchange->scrub, response, coding);
    if (detail) {
        exchange_note_failure(exchange, (Failure){&REASON_UNSCRUBBABLE, .detail = detail});
        return;
    }

    const Framing *framing = framing_of(response);
    Passes passes = passes_of(exchange);
    if (coding != CODING_NONE && !framing && is_stored(&exchange->request, response)) {
        for (size_t i = 0; i < passes.count; i++)
            filtering_add(exchange, filter_vouched_by(filter_search_compressed(passes.items[i])),
                          FILTER_MAY_REFUSE, &UNSCRUBBABLE);
    } else if (coding != CODING_NONE && !filtering_decode(exchange, response, &UNSCRUBBABLE)) {
        exchange_note_failure(exchange, UNSCRUBBABLE);
    }

    if (!framing && !exchange->filtering && passes.count == 1)
        return;
    uint64_t *found = &exchange->scrub.found;
    for (size_t i = 0; i < passes.count; i++)
        filtering_add(exchange,
                      framing ? filter_scrub_frames(framing, passes.items[i], found)
                              : redactor_filter(passes.items[i], found),
                      0, &UNSCRUBBABLE);
}

void scrub_send_end(Exchange *exchange, const Head *trailers)
{
    redaction_flush(&exchange->scrub.body);
    Head covered = {0};
    head_add_all(&covered, trailers);
    scrub_head(exchange, &covered);
    exchange->client->type->send_end(exchange->client, &covered);
    head_free(&covered);
}

void scrub_free(Scrub *scrub)
{
    redaction_free(&scrub->body);
    buffer_wipe(&scrub->also);
    redactor_free(scrub->own);
}
