#include "proxy/http/http1_guest.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/end.h"
#include "proxy/http/http1_reader.h"
#include "proxy/http/http1_writer.h"

/* A client that has closed its side has mostly left, but may be waiting for the answer. */
#define HALF_CLOSED_TIME MINUTE

/* How far the present exchange has come. */
typedef struct {
    bool begun, request_ended;
    bool asks_head; /* the method is HEAD */
    bool responded, response_ended;
    bool chunked, ends_with_connection;
    bool last;      /* the connection closes after it */
    bool websocket; /* bytes are no longer HTTP */
} Progress;

typedef struct {
    End end;
    Guest *guest;
    Stream *stream;
    Http1Reader reader;
    Progress progress;
} Client;

static Client *client_of(End *end)
{
    return CONTAINER_OF(end, Client, end);
}

static void send_interim(Client *client, const Head *head)
{
    if (client->reader.is_http10)
        return;
    http1_write_head(stream_output(client->stream), head, (Http1Framing){0});
    if (head->websocket) {
        client->progress = (Progress){.begun = true,
                                      .responded = true,
                                      .ends_with_connection = true,
                                      .last = true,
                                      .websocket = true};
    }
}

static void send_head(End *end, const Head *head)
{
    Client *client = client_of(end);
    Progress *progress = &client->progress;
    if (head->status < 200) {
        send_interim(client, head);
        return;
    }
    Head framed = *head;
    bool unknown = head->length == LENGTH_UNKNOWN;
    if (unknown && !head->has_body && !progress->asks_head && head->status != 204 &&
        head->status != 304)
        framed.length = 0;
    progress->responded = true;
    progress->chunked = unknown && head->has_body && !client->reader.is_http10;
    progress->ends_with_connection = unknown && head->has_body && !progress->chunked;
    /* A client that is answered early may or may not send the rest, so nothing can follow it. */
    progress->last |= progress->ends_with_connection || !progress->request_ended;

    const char *connection = progress->last             ? "close"
                             : client->reader.is_http10 ? "keep-alive"
                                                        : NULL;
    http1_write_head(stream_output(client->stream), &framed,
                     (Http1Framing){progress->chunked, connection});
}

static void send_body(End *end, View bytes)
{
    Client *client = client_of(end);
    http1_write_body(client->stream, bytes, client->progress.chunked);
}

static void send_end(End *end, const Head *trailers)
{
    Client *client = client_of(end);
    if (client->progress.chunked)
        http1_write_last_chunk(stream_output(client->stream), trailers);
    if (client->progress.ends_with_connection)
        stream_finish(client->stream);
    client->progress.response_ended = true;
}

static bool is_full(End *end)
{
    return stream_is_full(client_of(end)->stream);
}

static void wake(End *end)
{
    stream_wake(client_of(end)->stream);
}

static const EndType TYPE = {"http/1.1", send_head, send_body, send_end, is_full, wake, wake};

static void begin(Client *client, Head *head, Failure fault)
{
    View method = head_view(head, head->method);
    head->websocket &=
        view_equals(method, VIEW("GET")) && !head->has_body && !client->reader.is_http10;
    client->progress.begun = true;
    client->progress.asks_head = view_equals(method, VIEW("HEAD"));
    client->progress.last = fault.reason || !client->reader.keep_alive;
    exchange_begin(client->guest, &client->end, head, fault);
}

static void on_head(void *client, Head *head)
{
    begin(client, head, (Failure){0});
}

static void on_body(void *context, View bytes)
{
    Client *client = context;
    if (client->end.exchange)
        exchange_on_body(&client->end, bytes);
}

static void on_end(void *context, const Head *trailers)
{
    Client *client = context;
    client->progress.request_ended = true;
    if (client->end.exchange)
        exchange_on_end(&client->end, trailers);
}

static const Http1Handler HANDLER = {on_head, on_body, on_end};

static void report_fault(Client *client, Failure fault)
{
    Head *head = &client->reader.head;
    client->progress.last = client->progress.request_ended = true;
    if (client->end.exchange) {
        exchange_on_fault(&client->end, fault);
    } else if (!client->progress.begun) {
        if (head->target.length == 0 && fault.reason == &REASON_MALFORMED)
            fault = (Failure){.reason = &REASON_NOT_HTTP};
        begin(client, head, fault);
    }
}

static const Failure CUT_SHORT = {&REASON_MALFORMED, .detail = "the request was cut short"};

static bool is_in_head(const Client *client)
{
    return client->reader.begun && !client->progress.begun;
}

static void read_request(Client *client)
{
    Stream *stream = client->stream;
    if (!http1_read(&client->reader, &stream->input))
        report_fault(client, client->reader.fault);
    else if (stream->ended && !client->progress.request_ended && client->reader.begun)
        report_fault(client, CUT_SHORT);
    else if (is_in_head(client) && loop_memory_is_exhausted(stream->loop))
        report_fault(client, (Failure){.reason = &REASON_BUFFER_LIMIT});
}

static void read_websocket(Client *client)
{
    Stream *stream = client->stream;
    if (buffer_length(&stream->input) > 0)
        on_body(client, buffer_view(&stream->input));
    buffer_consume(&stream->input, SIZE_MAX);
    if (stream->ended)
        on_end(client, NULL);
}

static bool wants_input(Client *client)
{
    if (client->progress.request_ended)
        return false;
    if (client->end.exchange)
        return exchange_wants_more(&client->end);
    return !client->progress.begun && !stream_is_full(client->stream);
}

static void read_input(Client *client)
{
    Stream *stream = client->stream;
    bool was_ended = stream->ended, filled = false;
    /* What is left over from the last read comes first, and then one more read. */
    while (!filled && wants_input(client)) {
        filled = buffer_length(&stream->input) == 0;
        if (filled)
            stream_fill(stream);
        if (client->progress.websocket)
            read_websocket(client);
        else
            read_request(client);
    }
    /* Reading on shows when the client has gone. What it pipelines waits its turn. */
    if (client->progress.request_ended && buffer_length(&stream->input) == 0)
        stream_fill(stream);
    if (stream->ended && !was_ended && !client->progress.websocket)
        stream_set_timeout(stream, MIN(HALF_CLOSED_TIME, stream->idle.span));
}

static void finish(Client *client, void (*dispose)(Stream *stream))
{
    http1_reader_free(&client->reader);
    guest_free(client->guest, dispose);
    free(client);
}

/* After an exchange. False if the connection has ended with it. */
static bool prepare_for_next(Client *client)
{
    Progress *progress = &client->progress;
    if (!progress->response_ended)
        finish(client, stream_cut);
    else if (progress->last)
        finish(client, stream_close);
    else {
        *progress = (Progress){0};
        return true;
    }
    return false;
}

static void service(void *context)
{
    Client *client = context;
    Stream *stream = client->stream;
    if (client->progress.begun && !client->end.exchange && !prepare_for_next(client))
        return;
    bool was_full = stream_is_full(stream);
    read_input(client);
    stream_flush(stream);

    bool unread = buffer_length(&stream->input) > 0;
    if (stream->fault) {
        if (is_in_head(client))
            report_fault(client, CUT_SHORT);
        if (client->end.exchange)
            exchange_on_lost(&client->end, guest_failure(client->guest), LOSS_FINAL);
        finish(client, stream_cut);
    } else if (client->end.exchange) {
        if (!stream_is_full(stream))
            exchange_on_drained(&client->end);
    } else if (client->progress.begun || (was_full && !stream_is_full(stream))) {
        stream_wake(stream);
    } else if (stream->ended && !unread) {
        finish(client, stream_close);
    }
}

void http1_serve_guest(Guest *guest)
{
    Client *client = NEW(Client);
    client->end.type = &TYPE;
    client->guest = guest;
    client->stream = guest->stream;
    http1_reader_init(&client->reader, HTTP_REQUEST, guest->sidecar->limits, &HANDLER, client);
    stream_own(guest->stream, service, client);
}
