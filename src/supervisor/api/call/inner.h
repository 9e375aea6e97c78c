/* What call.c, which moves a call's bytes, shares with route.c and answer.c. */
#pragma once

#include <sys/queue.h>

#include "proxy/http/http1_reader.h"
#include "supervisor/api/calls.h"

enum { CALL_PARAMETER_LIMIT = 4 };

struct Call {
    Calls *calls;
    LIST_ENTRY(Call) link;
    int fd;
    struct event *readable, *writable, *timer, *turn;

    Http1Reader reader;
    Buffer raw_head; /* as it came, for another process to parse */
    Head head;
    Buffer body, output;
    bool has_head, body_is_whole, expects_continue;

    View parameters[CALL_PARAMETER_LIMIT];
    char **query_values;
    size_t query_count;
    const Route *waiting_route; /* while its JSON is being read */
    void *route_context;
    JsonTree tree;
    const JsonValue *json;

    const CallHandler *handler;
    void *context;
    bool held, answering, ended, gone;
    bool owes_body_end, owes_drained, owes_gone; /* to the handler */
};

/* Gives the call a turn, soon: only in its turns does it call back, or free itself. */
void call_wake(Call *call);

/* Writes what the socket will take. */
void call_flush(Call *call);

/* Asks for the body, if the caller waits to be asked. */
void call_invite_body(Call *call);

/* After more of the body has come for `waiting_route`. */
void call_gather_json(Call *call);

/* Writes a refusal without ending the call. `headers` are whole lines. */
void call_write_refusal(Call *call, unsigned status, const char *headers, const char *code,
                        View message);
