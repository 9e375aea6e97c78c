/* HTTP/2 towards an origin: one connection carries as many exchanges as the origin permits. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_session.h"

/* Beyond this, one TCP connection's losses would hold up too many, whatever the origin permits. */
enum { MOST_LANES = 256 };

typedef struct {
    Session session;
    Member member;
    bool used;    /* it has answered a request */
    bool retired; /* it takes no more */
} Server;

static Server *server_of(const Session *session)
{
    return CONTAINER_OF(session, Server, session);
}

static void send_head(End *end, const Head *head)
{
    Lane *lane = lane_of(end);
    View method = head_view(head, head->method);
    nghttp2_nv pseudo[] = {
        http2_field(VIEW(":method"), method),
        http2_field(VIEW(":scheme"), lane->session->stream->tls ? VIEW("https") : VIEW("http")),
        http2_field(VIEW(":authority"), head_view(head, head->authority)),
        http2_field(VIEW(":path"), head_view(head, head->target)),
    };
    FieldList list = field_list_of(pseudo, COUNT(pseudo), head);
    lane->asks_head = view_equals(method, VIEW("HEAD"));
    lane->id = nghttp2_submit_request(lane->session->nghttp2, NULL, list.items, list.count,
                                      lane_body_source(lane, head), lane);
    lane->session->broken |= lane->id < 0;
    field_list_free(&list);
}

static void reset(Lane *lane, uint32_t code)
{
    nghttp2_submit_rst_stream(lane->session->nghttp2, NGHTTP2_FLAG_NONE, lane->id, code);
}

static void release(End *end)
{
    Lane *lane = lane_of(end);
    stream_wake(lane->session->stream);
    if (!lane->sent_head)
        lane_free(lane);
    else if (!lane->sent_end || !lane->received_end)
        reset(lane, NGHTTP2_CANCEL);
}

static const EndType TYPE = {"h2",         send_head,   lane_send_body, lane_send_end,
                             lane_is_full, lane_resume, release};

static void on_head(Lane *lane, bool ends)
{
    Head *head = &lane->head;
    server_of(lane->session)->used = true;
    if (head->status < 100 || (head->status < 200 && ends))
        lane->fault = (Failure){&REASON_MALFORMED, .detail = "there is no final status"};
    if (lane->fault.reason) {
        reset(lane, NGHTTP2_PROTOCOL_ERROR);
        return;
    }
    lane->has_head = head->status >= 200;
    head->has_body =
        lane->has_head && !ends && !lane->asks_head && head->status != 204 && head->status != 304;
    if (head->has_body)
        lane_expect_body(lane, head->length);
    if (lane->end.exchange)
        exchange_on_head(&lane->end, head);
}

static Failure lane_failure(const Lane *lane, uint32_t code)
{
    const Session *session = lane->session;
    if (lane->fault.reason)
        return origin_malformed(lane->fault);
    if (session->violation)
        return (Failure){&REASON_UPSTREAM_MALFORMED, .detail = session->violation};
    if (session->over)
        return origin_failure(session->stream);
    return (Failure){&REASON_UPSTREAM_CLOSED, .detail = nghttp2_http2_strerror(code)};
}

/* RFC 9113, section 8.7. nghttp2 reports the lanes that a GOAWAY leaves out as refused. */
static void on_closed(Lane *lane, uint32_t code)
{
    Server *server = server_of(lane->session);
    if (!lane->end.exchange)
        return;
    Loss loss =
        lane->session->over && server->used && !lane->session->violation ? LOSS_STALE : LOSS_FINAL;
    if (code == NGHTTP2_REFUSED_STREAM || code == NGHTTP2_HTTP_1_1_REQUIRED)
        loss = LOSS_UNPROCESSED;
    if (code == NGHTTP2_HTTP_1_1_REQUIRED) {
        pool_avoid_http2(&server->member);
        server->retired = true;
    }
    exchange_on_lost(&lane->end, lane_failure(lane, code), loss);
}

static void on_violation(UNUSED Session *session, UNUSED Failure failure)
{
}

static const Role ROLE = {&TYPE, on_head, on_closed, on_violation};

static bool has_room(const Server *server)
{
    nghttp2_session *nghttp2 = server->session.nghttp2;
    uint32_t permitted =
        nghttp2_session_get_remote_settings(nghttp2, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    return !server->retired && nghttp2_session_check_request_allowed(nghttp2) &&
           server->session.lane_count <
               (server->session.has_settings ? MIN(permitted, MOST_LANES) : 1);
}

static void service(void *context)
{
    Server *server = context;
    Session *session = &server->session;
    if (!session_service(session)) {
        pool_withhold(&server->member);
        session_end(session);
        pool_leave(&server->member);
        stream_free(session->stream);
        free(server);
        return;
    }
    if (server->member.busy && session->lane_count == 0)
        stream_keep_spare(session->stream, POOL_IDLE_TIME);
    server->member.busy = session->lane_count > 0;
    if (session->has_settings)
        pool_settle(&server->member);
    if (has_room(server))
        pool_offer(&server->member);
    else
        pool_withhold(&server->member);
}

static End *open_exchange(Member *member)
{
    Server *server = CONTAINER_OF(member, Server, member);
    Session *session = &server->session;
    if (!member->busy)
        stream_set_timeout(session->stream, sidecar_stream_timeout(session->sidecar));
    member->busy = true;
    Lane *lane = lane_new(session);
    if (!has_room(server))
        pool_withhold(member);
    return &lane->end;
}

Member *http2_join_pool(Sidecar *sidecar, Stream *stream)
{
    Server *server = NEW(Server);
    server->member.open = open_exchange;
    server->session = (Session){
        .role = &ROLE,
        .sidecar = sidecar,
        .limits = &RESPONSE_LIMITS,
        .stream = stream,
    };
    session_start(&server->session, false);
    stream_own(stream, service, server);
    return &server->member;
}
