#include "proxy/http/http1_origin.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/http/http1_reader.h"
#include "proxy/http/http1_writer.h"

/* How far the present exchange has come. */
typedef struct {
    bool begun, sent, request_ended;
    bool chunked;
    bool answered; /* some byte has come back */
    bool interim;  /* the message being read is not the final response */
    bool response_ended;
    bool websocket;
} Progress;

typedef struct {
    End end;
    Member member;
    Sidecar *sidecar;
    Stream *stream;
    Http1Reader reader;
    Progress progress;
    bool used;
} Server;

static Server *server_of(End *end)
{
    return CONTAINER_OF(end, Server, end);
}

static bool usually_has_body(View method)
{
    return view_equals(method, VIEW("POST")) || view_equals(method, VIEW("PUT")) ||
           view_equals(method, VIEW("PATCH"));
}

static void send_head(End *end, const Head *head)
{
    Server *server = server_of(end);
    View method = head_view(head, head->method);
    Head framed = *head;
    if (!head->has_body && usually_has_body(method))
        framed.length = 0;
    server->reader.answers_head = view_equals(method, VIEW("HEAD"));
    server->progress.sent = true;
    server->progress.chunked = head->has_body && head->length == LENGTH_UNKNOWN;
    http1_write_head(stream_output(server->stream), &framed,
                     (Http1Framing){.chunked = server->progress.chunked});
}

static void send_body(End *end, View bytes)
{
    Server *server = server_of(end);
    http1_write_body(server->stream, bytes, server->progress.chunked);
}

static void send_end(End *end, const Head *trailers)
{
    Server *server = server_of(end);
    if (server->progress.websocket)
        stream_finish(server->stream);
    else if (server->progress.chunked)
        http1_write_last_chunk(stream_output(server->stream), trailers);
    server->progress.request_ended = true;
}

static bool is_full(End *end)
{
    return stream_is_full(server_of(end)->stream);
}

static void wake(End *end)
{
    stream_wake(server_of(end)->stream);
}

static const EndType TYPE = {"http/1.1", send_head, send_body, send_end, is_full, wake, wake};

static void on_head(void *context, Head *head)
{
    Server *server = context;
    server->progress.interim = head->status < 200;
    if (head->status == 101)
        server->progress = (Progress){
            .begun = true, .sent = true, .answered = true, .interim = true, .websocket = true};
    exchange_on_head(&server->end, head);
}

static void on_body(void *context, View bytes)
{
    Server *server = context;
    if (server->end.exchange)
        exchange_on_body(&server->end, bytes);
}

static void on_end(void *context, const Head *trailers)
{
    Server *server = context;
    if (server->progress.interim) {
        server->progress.interim = false;
        return;
    }
    server->progress.response_ended = true;
    if (server->end.exchange)
        exchange_on_end(&server->end, trailers);
}

static const Http1Handler HANDLER = {on_head, on_body, on_end};

static bool is_reading(const Server *server)
{
    return server->end.exchange && server->progress.sent && !server->progress.response_ended;
}

/* Over TLS, an end that was not announced may be an attacker's, and so ends no body. */
static void read_response(Server *server)
{
    Stream *stream = server->stream;
    server->progress.answered |= buffer_length(&stream->input) > 0;
    while (is_reading(server) && buffer_length(&stream->input) > 0) {
        if (server->progress.websocket) {
            on_body(server, buffer_view(&stream->input));
            buffer_consume(&stream->input, SIZE_MAX);
        } else if (!http1_read(&server->reader, &stream->input)) {
            return;
        }
    }
    if (is_reading(server) && stream->ended && server->progress.websocket)
        on_end(server, NULL);
    else if (is_reading(server) && stream->ended && !stream->truncated)
        http1_read_end(&server->reader);
}

static void finish(Server *server, void (*dispose)(Stream *stream))
{
    pool_leave(&server->member);
    http1_reader_free(&server->reader);
    dispose(server->stream);
    free(server);
}

static void lose(Server *server)
{
    Failure failure = origin_failure(server->stream);
    if (server->reader.fault.reason)
        failure = origin_malformed(server->reader.fault);
    else if (buffer_length(&server->stream->input) > 0)
        failure = (Failure){&REASON_UPSTREAM_MALFORMED, .detail = "it answered no request"};
    bool stale = server->used && !server->progress.answered;
    if (server->end.exchange)
        exchange_on_lost(&server->end, failure, stale ? LOSS_STALE : LOSS_FINAL);
    finish(server, stream_free);
}

static bool is_broken(const Server *server)
{
    const Stream *stream = server->stream;
    if (stream->fault || server->reader.fault.reason)
        return true;
    if (server->progress.websocket)
        return false;
    return stream->ended || (buffer_length(&stream->input) > 0 && !is_reading(server));
}

/* After an exchange. False if the connection has ended with it. */
static bool prepare_for_next(Server *server)
{
    const Progress *progress = &server->progress;
    bool complete = progress->request_ended && progress->response_ended;
    if (progress->sent && !(complete && server->reader.keep_alive && !progress->websocket)) {
        finish(server, complete ? stream_close : stream_free);
        return false;
    }
    server->used |= progress->sent;
    server->progress = (Progress){0};
    server->member.idle_since = server->sidecar->loop.now;
    stream_keep_spare(server->stream, POOL_IDLE_TIME);
    return true;
}

static void service(void *context)
{
    Server *server = context;
    Stream *stream = server->stream;
    if (!is_reading(server) || exchange_wants_more(&server->end))
        stream_fill(stream);
    read_response(server);
    stream_flush(stream);

    if (is_broken(server)) {
        lose(server);
    } else if (server->end.exchange) {
        if (!stream_is_full(stream))
            exchange_on_drained(&server->end);
    } else if (server->progress.begun && prepare_for_next(server)) {
        pool_offer(&server->member);
    }
}

static End *open_exchange(Member *member)
{
    Server *server = CONTAINER_OF(member, Server, member);
    pool_withhold(member);
    server->progress.begun = true;
    stream_set_timeout(server->stream, sidecar_stream_timeout(server->sidecar));
    return &server->end;
}

Member *http1_join_pool(Sidecar *sidecar, Stream *stream)
{
    Server *server = NEW(Server);
    server->end.type = &TYPE;
    server->member = (Member){.open = open_exchange, .idle_since = sidecar->loop.now};
    server->sidecar = sidecar;
    server->stream = stream;
    http1_reader_init(&server->reader, HTTP_RESPONSE, &RESPONSE_LIMITS, &HANDLER, server);
    stream_keep_spare(stream, POOL_IDLE_TIME);
    stream_own(stream, service, server);
    return &server->member;
}
