/*
 * One call of the API: a connection that carries one HTTP/1.1 request and its answer. The service
 * reads the head. It answers the call itself, or passes it to the supervisor of the sandbox that
 * it names, which then has the connection to itself.
 *
 * Whoever is given a call ends it exactly once, with call_answer, call_refuse or call_end, and must
 * not use it afterwards. None of the functions here calls back before it has returned.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "base/json_read.h"

typedef struct Call Call;

/* These last as long as the call. */
View call_path(const Call *call);                     /* still encoded, without the query */
const char *call_query(Call *call, const char *name); /* decoded; NULL if there is none */

/* What stood for the route's `index`th "{}", from 0. */
View call_parameter(const Call *call, size_t index);

/* For a route with `members`: the body, an object. An empty body is an empty object. */
const JsonValue *call_json(const Call *call);

/* Zeroes its strings now, and not only when the call has ended. */
void call_wipe_json(Call *call);

typedef struct {
    /* For a route without `members`. Each may be NULL. */
    void (*on_body)(void *context, View bytes);
    void (*on_body_end)(void *context);
    /* All that call_send was given has left. */
    void (*on_drained)(void *context);
    /* The caller has gone, or its body was malformed. The call must still be ended. */
    void (*on_gone)(void *context);
} CallHandler;

/* For a call that is not ended at once. Borrows `handler`. The body starts to flow. */
void call_attend(Call *call, const CallHandler *handler, void *context);

/* While it is held, no more of the body is read than the piece that is being delivered. */
void call_hold_body(Call *call, bool held);

/* A whole answer, of JSON or, with 204, of nothing. */
void call_answer(Call *call, unsigned status, View json);

/* Answers {"error": {"code": code, "message": ...}}. `code` is stable. */
void call_refuse(Call *call, unsigned status, const char *code, const Error *error);
/* For a message that no Error has room for. */
void call_refuse_at_length(Call *call, unsigned status, const char *code, View message);

/* With 422 `no_space` if that was the cause, and otherwise with 500 `failed`. */
void call_refuse_failed(Call *call, const Error *error);

/* A streamed answer. One that does not end `whole` lacks its last chunk, so that clients know. */
void call_begin(Call *call, unsigned status, const char *content_type);
void call_send(Call *call, View bytes);
size_t call_backlog(const Call *call);
void call_end(Call *call, bool whole);

typedef struct {
    const char *method;
    /* "{}" is any one segment, and the names that a query may have follow: "/a/{}/b?path&mode" */
    const char *path;
    /*
     * The members that its JSON body may have, ending in NULL; `serve` is called once that is read.
     * NULL for a route whose body is bytes, or that has none.
     */
    const char *const *members;
    void (*serve)(void *context, Call *call);
} Route;

/* `routes` ends in {0}. Refuses an unknown path, method, parameter or member, and bad JSON. */
void call_route(Call *call, const Route *routes, void *context);
