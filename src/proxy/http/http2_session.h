/*
 * What the guest's and the origin's side of HTTP/2 have in common. A session is a connection, and a
 * lane is one of its streams: "stream" is taken, and means the socket.
 *
 * Flow control is the backpressure. A lane's window opens again only when its exchange has passed
 * the bytes on, so the socket is always read and one slow lane holds up no other.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "proxy/end.h"

typedef struct Session Session;

typedef struct Lane {
    End end;
    Session *session;
    int32_t id; /* 0 until the request is sent */
    LIST_ENTRY(Lane) link;

    Head head;     /* that is being received */
    Failure fault; /* in what was received */
    bool has_head, received_end;
    bool asks_head;    /* the method is HEAD */
    size_t unconsumed; /* received, but not yet given back to the window */
    size_t grant;      /* of window, beyond the first */

    Buffer queue; /* body that waits to be sent */
    Head trailers;
    nghttp2_data_provider provider;
    bool sent_head, sent_end, cut, deferred;
} Lane;

/* What differs between the two sides. */
typedef struct {
    const EndType *end_type;
    void (*on_head)(Lane *lane, bool ends);                  /* the first, or an interim one */
    void (*on_closed)(Lane *lane, uint32_t code);            /* the lane is freed next */
    void (*on_violation)(Session *session, Failure failure); /* that belongs to no lane */
} Role;

struct Session {
    const Role *role;
    Sidecar *sidecar;
    const Limits *limits; /* on the heads that it receives */
    Stream *stream;
    nghttp2_session *nghttp2;
    LIST_HEAD(, Lane) lanes;
    size_t lane_count;
    bool paused;       /* sending stopped because the stream was full */
    bool has_settings; /* of the peer's */
    bool broken, over;
    const char *violation; /* by the peer, which ended the session */
};

/* Fill in the first four members, and then call this. */
void session_start(Session *session, bool is_server);

/* Reads, and writes. False when the session is over. */
bool session_service(Session *session) MUST_USE;

/* Frees the lanes, each after `on_closed`. The stream is left to the caller. */
void session_end(Session *session);

Lane *lane_new(Session *session);
void lane_free(Lane *lane);

static inline Lane *lane_of(End *end)
{
    return CONTAINER_OF(end, Lane, end);
}

/* Widens the window for a long body, as far as the sandbox's buffers allow. */
void lane_expect_body(Lane *lane, uint64_t length);

/* The sending half, in http2_send.c. Most of it is the two roles' EndType. */
typedef struct {
    nghttp2_nv *items;
    size_t count;
    Buffer length;
} FieldList;

/* `pseudo` first, then the head's fields. The list borrows from both. */
FieldList field_list_of(const nghttp2_nv *pseudo, size_t pseudo_count, const Head *head);
void field_list_free(FieldList *list);
nghttp2_nv http2_field(View name, View value);

/* Marks the head as sent, and gives nghttp2 the source of its body, or NULL if it has none. */
const nghttp2_data_provider *lane_body_source(Lane *lane, const Head *head);

void lane_send_body(End *end, View bytes);
void lane_send_end(End *end, const Head *trailers);
bool lane_is_full(End *end);
void lane_resume(End *end);
void lane_wake_sender(Lane *lane);

/* Writes frames until there are none or the stream is full. */
void session_send(Session *session);
int session_send_data(nghttp2_session *nghttp2, nghttp2_frame *frame, const uint8_t *frame_head,
                      size_t length, nghttp2_data_source *source, void *context);
