/* A session's sending half. */
#include "proxy/http/http2_session.h"

#include <stdlib.h>

#include "base/memory.h"

enum { FRAME_HEAD_SIZE = 9 };

#define FULL_QUEUE (128 * KIB)

nghttp2_nv http2_field(View name, View value)
{
    /* nghttp2 copies both, and puts the name in lower case. */
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.length, value.length,
                        NGHTTP2_NV_FLAG_NONE};
}

static void add_fields(FieldList *list, const Head *head)
{
    for (size_t i = 0; i < head_count(head); i++) {
        const Header *header = head_at(head, i);
        nghttp2_nv field =
            http2_field(head_view(head, header->name), head_view(head, header->value));
        /* In the compression table, a secret could be guessed from the size of later requests. */
        if (header->secret)
            field.flags = NGHTTP2_NV_FLAG_NO_INDEX;
        list->items[list->count++] = field;
    }
}

FieldList field_list_of(const nghttp2_nv *pseudo, size_t pseudo_count, const Head *head)
{
    FieldList list = {
        .items = reallocate(NULL, pseudo_count + head_count(head) + 2, sizeof(nghttp2_nv)),
        .count = pseudo_count,
    };
    memcpy(list.items, pseudo, pseudo_count * sizeof *pseudo);
    add_fields(&list, head);
    if (head->length != LENGTH_UNKNOWN) {
        buffer_add_number(&list.length, head->length);
        list.items[list.count++] = http2_field(VIEW("content-length"), buffer_view(&list.length));
    }
    if (head->takes_trailers && !head->status)
        list.items[list.count++] = http2_field(VIEW("te"), VIEW("trailers"));
    return list;
}

void field_list_free(FieldList *list)
{
    free(list->items);
    buffer_free(&list->length);
}

static void submit_trailers(Lane *lane)
{
    FieldList list = {.items = allocate(head_count(&lane->trailers), sizeof(nghttp2_nv))};
    add_fields(&list, &lane->trailers);
    nghttp2_submit_trailer(lane->session->nghttp2, lane->id, list.items, list.count);
    field_list_free(&list);
}

/* Only measures the next DATA frame. session_send_data then writes it, straight from the queue. */
static ssize_t measure_data(UNUSED nghttp2_session *nghttp2, UNUSED int32_t id,
                            UNUSED uint8_t *room, size_t size, uint32_t *flags,
                            nghttp2_data_source *source, UNUSED void *context)
{
    Lane *lane = source->ptr;
    size_t queued = buffer_length(&lane->queue);
    if (queued == 0 && lane->cut)
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    if (queued == 0 && !lane->sent_end) {
        lane->deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (queued <= size && lane->sent_end) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (head_count(&lane->trailers) > 0) {
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
            submit_trailers(lane);
        }
    }
    return (ssize_t)MIN(queued, size);
}

int session_send_data(UNUSED nghttp2_session *nghttp2, UNUSED nghttp2_frame *frame,
                      const uint8_t *frame_head, size_t length, nghttp2_data_source *source,
                      void *context)
{
    Session *session = context;
    Lane *lane = source->ptr;
    stream_write(session->stream, (View){(const char *)frame_head, FRAME_HEAD_SIZE});
    stream_write(session->stream, view_first(buffer_view(&lane->queue), length));
    buffer_consume(&lane->queue, length);
    loop_reclaim_if_empty(&session->sidecar->loop, &lane->queue);
    if (lane->end.exchange && !lane_is_full(&lane->end))
        exchange_on_drained(&lane->end);
    session->paused = stream_is_full(session->stream);
    return session->paused ? NGHTTP2_ERR_PAUSE : 0;
}

const nghttp2_data_provider *lane_body_source(Lane *lane, const Head *head)
{
    lane->sent_head = true;
    lane->sent_end = !head->has_body;
    lane->provider = (nghttp2_data_provider){.source.ptr = lane, .read_callback = measure_data};
    stream_wake(lane->session->stream);
    return head->has_body ? &lane->provider : NULL;
}

void lane_wake_sender(Lane *lane)
{
    if (lane->deferred)
        nghttp2_session_resume_data(lane->session->nghttp2, lane->id);
    lane->deferred = false;
    stream_wake(lane->session->stream);
}

void lane_send_body(End *end, View bytes)
{
    Lane *lane = lane_of(end);
    if (bytes.length >= 4 * KIB)
        loop_lend(&lane->session->sidecar->loop, &lane->queue);
    buffer_add(&lane->queue, bytes);
    lane_wake_sender(lane);
}

void lane_send_end(End *end, const Head *trailers)
{
    Lane *lane = lane_of(end);
    if (lane->sent_end)
        return;
    lane->sent_end = true;
    head_add_all(&lane->trailers, trailers);
    lane_wake_sender(lane);
}

bool lane_is_full(End *end)
{
    Lane *lane = lane_of(end);
    return buffer_length(&lane->queue) >=
           (loop_memory_is_tight(&lane->session->sidecar->loop) ? 1 : FULL_QUEUE);
}

void lane_resume(End *end)
{
    Lane *lane = lane_of(end);
    if (lane->unconsumed == 0)
        return;
    nghttp2_session_consume_stream(lane->session->nghttp2, lane->id, lane->unconsumed);
    lane->unconsumed = 0;
    stream_wake(lane->session->stream);
}

void session_send(Session *session)
{
    while (!(session->paused = stream_is_full(session->stream))) {
        const uint8_t *bytes;
        ssize_t length = nghttp2_session_mem_send(session->nghttp2, &bytes);
        session->broken |= length < 0;
        if (length <= 0)
            return;
        stream_write(session->stream, (View){(const char *)bytes, (size_t)length});
    }
}
