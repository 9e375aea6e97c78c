/* HTTP/2 towards the guest: each lane that the guest opens begins an exchange. */
#include <stdlib.h>

#include "base/memory.h"
#include "proxy/http/http2.h"
#include "proxy/http/http2_session.h"

typedef struct {
    Session session;
    Guest *guest;
} Client;

static Guest *guest_of(const Session *session)
{
    return CONTAINER_OF(session, Client, session)->guest;
}

static void send_head(End *end, const Head *head)
{
    Lane *lane = lane_of(end);
    nghttp2_session *nghttp2 = lane->session->nghttp2;
    char digits[] = {(char)('0' + head->status / 100), (char)('0' + head->status / 10 % 10),
                     (char)('0' + head->status % 10)};
    nghttp2_nv status = http2_field(VIEW(":status"), (View){digits, sizeof digits});
    FieldList list = field_list_of(&status, 1, head);
    if (head->status < 200)
        nghttp2_submit_headers(nghttp2, NGHTTP2_FLAG_NONE, lane->id, NULL, list.items, list.count,
                               NULL);
    else
        nghttp2_submit_response(nghttp2, lane->id, list.items, list.count,
                                lane_body_source(lane, head));
    field_list_free(&list);
    stream_wake(lane->session->stream);
}

/* What is left of the request is read and dropped, since some clients take a reset for an error. */
static void release(End *end)
{
    Lane *lane = lane_of(end);
    lane_resume(end);
    lane->cut = !lane->sent_end;
    if (!lane->sent_head)
        nghttp2_submit_rst_stream(lane->session->nghttp2, NGHTTP2_FLAG_NONE, lane->id,
                                  NGHTTP2_INTERNAL_ERROR);
    lane_wake_sender(lane);
}

static const EndType TYPE = {"h2",         send_head,   lane_send_body, lane_send_end,
                             lane_is_full, lane_resume, release};

static void on_head(Lane *lane, bool ends)
{
    Head *head = &lane->head;
    lane->has_head = true;
    head->has_body = !ends && head->length != 0;
    if (head->has_body)
        lane_expect_body(lane, head->length);
    exchange_begin(guest_of(lane->session), &lane->end, head, lane->fault);
}

static void on_closed(Lane *lane, UNUSED uint32_t code)
{
    Session *session = lane->session;
    Failure failure = lane->fault;
    if (!failure.reason && session->violation)
        failure = (Failure){&REASON_MALFORMED, .detail = session->violation};
    if (!lane->has_head && failure.reason)
        exchange_begin(guest_of(session), &lane->end, &lane->head, failure);
    if (lane->end.exchange)
        exchange_on_lost(&lane->end, failure.reason ? failure : guest_failure(guest_of(session)),
                         LOSS_FINAL);
}

static void on_violation(Session *session, Failure failure)
{
    guest_refuse(guest_of(session), failure);
}

static const Role ROLE = {&TYPE, on_head, on_closed, on_violation};

static void service(void *context)
{
    Client *client = context;
    Session *session = &client->session;
    if (session_service(session))
        return;
    if (session->violation)
        on_violation(session, (Failure){&REASON_MALFORMED, .detail = session->violation});
    session_end(session);
    guest_free(client->guest, stream_close);
    free(client);
}

void http2_serve_guest(Guest *guest)
{
    Client *client = NEW(Client);
    client->guest = guest;
    client->session = (Session){
        .role = &ROLE,
        .sidecar = guest->sidecar,
        .limits = guest->sidecar->limits,
        .stream = guest->stream,
    };
    session_start(&client->session, true);
    stream_own(guest->stream, service, client);
}
