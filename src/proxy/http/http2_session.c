/* A session's life, and its receiving half. */
#include "proxy/http/http2_session.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/http/hop.h"

#define FIRST_WINDOW (64 * KIB)
#define WIDEST_WINDOW (4 * MIB)

enum {
    LARGEST_FRAME = 256 * KIB,
    /* A peer that provokes answers and reads none is dropped when this many are waiting. */
    MOST_QUEUED_FRAMES = 10000,
    /* About what a lane, its exchange and nghttp2 hold outside of buffers. */
    LANE_SIZE = 2 * KIB,
};

Lane *lane_new(Session *session)
{
    Lane *lane = NEW(Lane);
    lane->end = (End){.type = session->role->end_type, .multiplexed = true};
    lane->session = session;
    LIST_INSERT_HEAD(&session->lanes, lane, link);
    session->lane_count++;
    return lane;
}

void lane_free(Lane *lane)
{
    Session *session = lane->session;
    LIST_REMOVE(lane, link);
    session->lane_count--;
    if (nghttp2_session_check_server_session(session->nghttp2))
        session->sidecar->guest_lane_count--;
    session->sidecar->granted_windows -= lane->grant;
    head_free(&lane->head);
    head_free(&lane->trailers);
    buffer_free(&lane->queue);
    free(lane);
}

void lane_expect_body(Lane *lane, uint64_t length)
{
    Sidecar *sidecar = lane->session->sidecar;
    if (length <= FIRST_WINDOW)
        return;
    uint64_t share = sidecar->limits->buffers / 8; /* which a new policy may have lowered */
    uint64_t available = share - MIN(sidecar->granted_windows, share);
    lane->grant = MIN(MIN(length, WIDEST_WINDOW - FIRST_WINDOW), available / 4);
    sidecar->granted_windows += lane->grant;
    nghttp2_session_set_local_window_size(lane->session->nghttp2, NGHTTP2_FLAG_NONE, lane->id,
                                          (int32_t)(FIRST_WINDOW + lane->grant));
}

static Lane *find_lane(const Session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session->nghttp2, id);
}

/* A refusal keeps its lane until the guest takes it, so only ending a session bounds the lanes. */
static int on_begin_headers(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
    Session *session = context;
    Sidecar *sidecar = session->sidecar;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (sidecar->guest_lane_count >= sidecar->limits->buffers / LANE_SIZE) {
        session->role->on_violation(session, (Failure){.reason = &REASON_BUFFER_LIMIT});
        session->broken = true;
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    sidecar->guest_lane_count++;
    Lane *lane = lane_new(session);
    lane->id = frame->hd.stream_id;
    nghttp2_session_set_stream_user_data(nghttp2, lane->id, lane);
    return 0;
}

static void add_field(Head *head, View name, View value)
{
    uint64_t status;
    if (name.data[0] != ':')
        head_add(head, name, value);
    else if (view_equals(name, VIEW(":method")))
        head_extend(head, &head->method, value);
    else if (view_equals(name, VIEW(":path")))
        head_extend(head, &head->target, value);
    else if (view_equals(name, VIEW(":authority")))
        head_extend(head, &head->authority, value);
    else if (view_equals(name, VIEW(":status")) && view_to_number(value, &status))
        head->status = (int)status;
}

/* nghttp2 has checked the names, the values and the pseudo-fields, but enforces no size. */
static int on_header(UNUSED nghttp2_session *nghttp2, const nghttp2_frame *frame,
                     const uint8_t *name, size_t name_length, const uint8_t *value,
                     size_t value_length, UNUSED uint8_t flags, void *context)
{
    Session *session = context;
    Lane *lane = find_lane(session, frame->hd.stream_id);
    if (!lane || lane->fault.reason)
        return 0;
    add_field(&lane->head, (View){(const char *)name, name_length},
              (View){(const char *)value, value_length});
    lane->fault.reason = loop_memory_is_exhausted(&session->sidecar->loop)
                             ? &REASON_BUFFER_LIMIT
                             : head_exceeds(&lane->head, session->limits, 0);
    return 0;
}

/* Left to itself, nghttp2 drops such a field and says nothing. */
static int on_invalid_header(UNUSED nghttp2_session *nghttp2, const nghttp2_frame *frame,
                             UNUSED const uint8_t *name, UNUSED size_t name_length,
                             UNUSED const uint8_t *value, UNUSED size_t value_length,
                             UNUSED uint8_t flags, void *context)
{
    Lane *lane = find_lane(context, frame->hd.stream_id);
    if (lane && !lane->fault.reason)
        lane->fault = (Failure){&REASON_MALFORMED, .detail = "a field holds a forbidden character"};
    return 0;
}

static void end_message(Lane *lane)
{
    lane->received_end = true;
    if (head_count(&lane->head) > 0)
        trailers_settle(&lane->head);
    if (lane->end.exchange)
        exchange_on_end(&lane->end, &lane->head);
}

static int on_frame(nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
    Session *session = context;
    session->has_settings |= frame->hd.type == NGHTTP2_SETTINGS;
    bool is_head = frame->hd.type == NGHTTP2_HEADERS;
    bool ends = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    Lane *lane =
        is_head || frame->hd.type == NGHTTP2_DATA ? find_lane(session, frame->hd.stream_id) : NULL;
    if (!lane)
        return 0;
    lane->head.from_http2 = true;
    if (is_head && !lane->has_head) {
        const char *problem = head_settle(&lane->head);
        if (problem && !lane->fault.reason)
            lane->fault = (Failure){&REASON_MALFORMED, .detail = problem};
        session->role->on_head(lane, ends);
        head_free(&lane->head);
    } else if (is_head && lane->fault.reason) {
        nghttp2_submit_rst_stream(nghttp2, NGHTTP2_FLAG_NONE, lane->id, NGHTTP2_PROTOCOL_ERROR);
        return 0;
    }
    if (ends && !lane->fault.reason)
        end_message(lane);
    return 0;
}

static int on_data(nghttp2_session *nghttp2, UNUSED uint8_t flags, int32_t id, const uint8_t *bytes,
                   size_t length, void *context)
{
    Lane *lane = find_lane(context, id);
    nghttp2_session_consume_connection(nghttp2, length);
    if (lane && lane->end.exchange && length > 0)
        exchange_on_body(&lane->end, (View){(const char *)bytes, length});
    if (!lane)
        return 0;
    lane->unconsumed += length;
    if (!lane->end.exchange || exchange_wants_more(&lane->end))
        lane_resume(&lane->end);
    return 0;
}

static int on_invalid_frame(UNUSED nghttp2_session *nghttp2, const nghttp2_frame *frame, int code,
                            void *context)
{
    Session *session = context;
    Lane *lane = find_lane(session, frame->hd.stream_id);
    Failure failure = {&REASON_MALFORMED, .detail = nghttp2_strerror(code)};
    bool one_too_many = !lane && frame->hd.type == NGHTTP2_HEADERS &&
                        session->lane_count >= session->limits->streams;
    if (one_too_many)
        session->role->on_violation(session, (Failure){.reason = &REASON_STREAM_LIMIT});
    else if (lane && !lane->fault.reason)
        lane->fault = failure;
    return 0;
}

/* nghttp2 answers much that is wrong by itself, and these frames are the only sign of it. */
static int on_frame_sent(UNUSED nghttp2_session *nghttp2, const nghttp2_frame *frame, void *context)
{
    Session *session = context;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
        session->violation = nghttp2_http2_strerror(frame->goaway.error_code);
    if (frame->hd.type != NGHTTP2_RST_STREAM)
        return 0;
    Lane *lane = find_lane(session, frame->hd.stream_id);
    if (lane && !lane->fault.reason)
        lane->fault = (Failure){&REASON_MALFORMED,
                                .detail = nghttp2_http2_strerror(frame->rst_stream.error_code)};
    return 0;
}

static int on_stream_close(UNUSED nghttp2_session *nghttp2, int32_t id, uint32_t code,
                           void *context)
{
    Session *session = context;
    Lane *lane = find_lane(session, id);
    if (lane) {
        session->role->on_closed(lane, code);
        lane_free(lane);
    }
    return 0;
}

static nghttp2_session *make_nghttp2(Session *session, bool is_server)
{
    static nghttp2_session_callbacks *callbacks;
    static nghttp2_option *options;
    if (!callbacks) {
        nghttp2_session_callbacks_new(&callbacks);
        nghttp2_session_callbacks_set_on_begin_headers_callback(allocated(callbacks),
                                                                on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
        nghttp2_session_callbacks_set_send_data_callback(callbacks, session_send_data);
        nghttp2_option_new(&options);
        nghttp2_option_set_no_auto_window_update(allocated(options), 1);
        nghttp2_option_set_no_closed_streams(options, 1);
        nghttp2_option_set_max_send_header_block_length(options, SIZE_MAX / 2);
        nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    }
    nghttp2_session *nghttp2 = NULL;
    if (is_server)
        nghttp2_session_server_new2(&nghttp2, callbacks, session, options);
    else
        nghttp2_session_client_new2(&nghttp2, callbacks, session, options);
    return allocated(nghttp2);
}

void session_start(Session *session, bool is_server)
{
    session->nghttp2 = make_nghttp2(session, is_server);
    nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, FIRST_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, LARGEST_FRAME},
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
         (uint32_t)MIN(session->limits->streams, INT32_MAX)},
    };
    if (!is_server)
        settings[2] = (nghttp2_settings_entry){NGHTTP2_SETTINGS_ENABLE_PUSH, 0};
    nghttp2_submit_settings(session->nghttp2, NGHTTP2_FLAG_NONE, settings, COUNT(settings));
    nghttp2_session_set_local_window_size(session->nghttp2, NGHTTP2_FLAG_NONE, 0, 1 << 30);
}

static void receive(Session *session)
{
    Buffer *input = &session->stream->input;
    stream_fill(session->stream);
    if (buffer_length(input) == 0)
        return;
    ssize_t result = nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)buffer_data(input),
                                              buffer_length(input));
    buffer_consume(input, SIZE_MAX);
    if (result >= 0 && nghttp2_session_get_outbound_queue_size(session->nghttp2) >
                           MOST_QUEUED_FRAMES + 2 * session->lane_count)
        result = NGHTTP2_ERR_FLOODED;
    if (result < 0 && !session->broken) {
        session->broken = true;
        session->violation = nghttp2_strerror((int)result);
    }
}

bool session_service(Session *session)
{
    Stream *stream = session->stream;
    receive(session);
    do {
        session_send(session);
        stream_flush(stream);
    } while (session->paused && !session->broken && !stream_is_full(stream));
    return !session->broken && !stream->fault && !stream->ended &&
           (nghttp2_session_want_read(session->nghttp2) ||
            nghttp2_session_want_write(session->nghttp2));
}

void session_end(Session *session)
{
    session->over = true;
    for (Lane *lane = LIST_FIRST(&session->lanes), *next; lane; lane = next) {
        next = LIST_NEXT(lane, link);
        session->role->on_closed(lane, NGHTTP2_CANCEL);
        lane_free(lane);
    }
    nghttp2_session_del(session->nghttp2);
}
