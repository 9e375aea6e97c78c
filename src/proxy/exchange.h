/* An exchange's state, for the pipeline and its steps. Ends use end.h instead. */
#pragma once

#include "base/body_filter.h"
#include "policy/judge.h"
#include "proxy/credentials/scrub.h"
#include "proxy/end.h"
#include "proxy/pool.h"

typedef struct Fetch Fetch;
typedef struct Filtering Filtering;
typedef struct Inquiry Inquiry;
typedef struct Llm Llm;
typedef struct Rebuff Rebuff;
typedef struct Uses Uses;

/* Where a request is sent instead of where it says. The spans are in the request's head. */
typedef struct {
    const Url *url; /* NULL if the host is the same */
    Span authority;
    Span target; /* empty if it is the same */
} Detour;

struct Exchange {
    Sidecar *sidecar;
    Edition *edition; /* that it is judged and recorded by: see swap.c */
    LIST_ENTRY(Exchange) link;
    Guest *guest;
    End *client, *server; /* each is NULL when it is lost; `server` also before it is found */
    const char *protocol;
    bool speaks_http;  /* if not, it is refused as a connection */
    bool is_malformed; /* no rule could have allowed it, whichever reason is given */
    uint64_t id;
    Microseconds started;
    Task task;
    Timeout idle;

    Head request;
    Host host;            /* what the request names */
    const char *rule;     /* that allowed it */
    Failure *failure;     /* once set, the request goes no further */
    Failure *observed;    /* the first denial that observe mode let pass, or NULL */
    uint64_t retry_after; /* seconds, for a refusal that time will lift; or 0 */

    Uses *uses;         /* NULL unless step_credentials has chosen some: see credentials/uses.h */
    Buffer credentials; /* for the record: the names of those that it uses or misuses */
    Rebuff *rebuff;     /* NULL unless a 401 is being held */
    uint64_t repeats;   /* the id that it had when it got that 401, or 0 */
    BodyFilter *upload; /* NULL unless the request's body passes it on the way to `server` */

    /* See credentials/foreign.c. */
    bool is_inspected;           /* the policy cares whose credentials go to its host */
    bool seems_foreign;          /* it brings one that weir did not issue */
    bool has_foreign_credential; /* both */

    struct Accounts *accounts; /* NULL unless it draws on a budget */
    Budget charged;            /* to those, while it is not recorded */
    Fetch *fetch;              /* NULL unless it is with a registry */
    Inquiry *inquiry;          /* NULL unless the request is weir's own */
    Llm *llm;                  /* NULL unless it is a call to a model */
    Detour detour;
    bool needs_no_placeholder; /* the guest cannot know which credential is wanted */

    size_t step; /* the pipeline's next */
    Ticket ticket;
    Receipt receipt;
    bool recorded, recorded_as_denied;
    bool forwarded, reached_origin; /* on the present end; on any */
    unsigned attempts, interim_count;

    /* The request's body until it is forwarded, and then for as long as it is `replayable`. */
    Buffer held;
    Head trailers;
    bool replayable;
    bool reads_ahead; /* a step waits for more of it */

    Scrub scrub;
    Filtering *filtering; /* NULL unless the response's body passes filters */
    int status;           /* of the final response that the client was sent, or 0 */
    bool response_has_body;
    bool request_ended, response_ended;
    bool client_waits, server_waits;
    uint64_t bytes_sent, bytes_received;
};

/* The request, as the policy sees it. It lasts until the head is changed. */
Request exchange_request(const Exchange *exchange);

/* The same, as it is sent: after any detour. */
Request exchange_upstream(const Exchange *exchange);

bool exchange_method_is(const Exchange *exchange, View method);

/* Whether sending it twice does no more than sending it once. */
bool exchange_is_idempotent(const Exchange *exchange);

/* Drops what the steps have decided and gathered. */
void exchange_undo_steps(Exchange *exchange);

/* In step_budget.c. NULL, or released by free. */
struct Accounts *exchange_find_accounts(const Exchange *exchange) MUST_USE;

void exchange_name_credential(Exchange *exchange, const char *name);

/* Keeps the first failure, unless a denial follows a fault. */
void exchange_note_failure(Exchange *exchange, Failure failure);

/* Notes a denial as a failure or, if it `is_observed`, only for the record. */
void exchange_note_denial(Exchange *exchange, Failure denial, bool is_observed);

/* The client gets a refusal if its response has not begun, and is cut off otherwise. */
void exchange_give_up(Exchange *exchange, Failure failure);

/* Answers "Expect: 100-continue" in the origin's place. */
void exchange_answer_expectation(Exchange *exchange);

/* For credentials/rebuff.c: the origin's response, after it was held. Each may end the exchange. */
void exchange_take_head(Exchange *exchange, Head *response);
void exchange_take_body(Exchange *exchange, View bytes);
void exchange_take_end(Exchange *exchange, const Head *trailers);

/* Drops a response that the client has not seen, and sends the request again under a new id. */
void exchange_repeat(Exchange *exchange, int dropped_status);
/* For a step that waits: more of the body is held, and each piece schedules the exchange. */
void exchange_read_ahead(Exchange *exchange);

/* For filtering.c, which stands between the two ends. The end may finish the exchange. */
void exchange_send_head(Exchange *exchange, const Head *response);
void exchange_send_end(Exchange *exchange, const Head *trailers);
void exchange_resume_server(Exchange *exchange);
void exchange_note_activity(Exchange *exchange);
void exchange_release_server(Exchange *exchange);

/* Writes the last record, releases the ends, and frees the exchange. */
void exchange_finish(Exchange *exchange);
