/* Holds a request's body, and forwards none of it, until the kind has read enough to decide. */
#include <stdlib.h>

#include "base/filter_chain.h"
#include "base/memory.h"
#include "policy/observe.h"
#include "policy/registries/git_wire.h"
#include "proxy/packages/fetch.h"

#define CHECKED_LIMIT (16 * MIB)
enum { STEPS_PER_TURN = 8 };

typedef struct BodyReading {
    FilterChain decoder; /* empty for a body that is not compressed */
    size_t pushed;       /* of the held body */
    Buffer decoded;
    size_t asked; /* how much the kind was shown last */
} BodyReading;

void body_reading_free(BodyReading *reading)
{
    if (!reading)
        return;
    chain_free(&reading->decoder);
    buffer_free(&reading->decoded);
    free(reading);
}

static StepResult conclude(Exchange *exchange, Failure failure)
{
    if (failure.reason)
        exchange_note_denial(exchange, failure,
                             refusal_is_observed(exchange->edition->policy, failure.reason));
    exchange->reads_ahead = false;
    body_reading_free(exchange->fetch->body);
    exchange->fetch->body = NULL;
    return STEP_DONE;
}

static void begin_reading(Exchange *exchange, Coding coding)
{
    BodyReading *reading = exchange->fetch->body = NEW(BodyReading);
    if (coding == CODING_GZIP)
        chain_add(&reading->decoder, filter_inflate(), NULL);
    exchange_read_ahead(exchange);
}

/* Sets `body` to as much as can be read now. */
static ChainState read_on(Exchange *exchange, View *body, Error *error)
{
    BodyReading *reading = exchange->fetch->body;
    bool has_all = exchange->request_ended || !exchange->request.has_body;
    *body = buffer_view(&exchange->held);
    if (reading->decoder.count == 0)
        return has_all ? CHAIN_ENDED : CHAIN_STARVED;

    chain_push(&reading->decoder, view_after(*body, reading->pushed));
    reading->pushed = body->length;
    reading->decoder.closed = has_all;
    ChainState state = CHAIN_WORKED;
    for (int step = 0; step < STEPS_PER_TURN && state == CHAIN_WORKED; step++)
        state = chain_step(&reading->decoder, &reading->decoded, error);
    *body = buffer_view(&reading->decoded);
    return state;
}

StepResult step_body(Exchange *exchange)
{
    Fetch *fetch = exchange->fetch;
    if (!fetch_is_recognised(fetch) || !fetch->resource.body_is_checked)
        return STEP_DONE;
    Coding coding = head_coding(&exchange->request);
    if (coding != CODING_NONE && coding != CODING_GZIP)
        return conclude(exchange, (Failure){&REASON_MALFORMED,
                                            .detail = "its Content-Encoding is other than gzip"});
    if (!fetch->body)
        begin_reading(exchange, coding);

    View body;
    Error error;
    ChainState state = read_on(exchange, &body, &error);
    if (state == CHAIN_FAILED)
        return conclude(exchange, (Failure){&REASON_MALFORMED, .detail = error.message});
    bool is_whole = state == CHAIN_ENDED && body.length <= CHECKED_LIMIT;
    bool is_too_long = MAX(body.length, buffer_length(&exchange->held)) > CHECKED_LIMIT;
    body = view_first(body, CHECKED_LIMIT);

    /* The kind reads from the start each time, so asking at every piece would be quadratic. */
    if (is_whole || is_too_long || body.length > 2 * fetch->body->asked) {
        fetch->body->asked = body.length;
        const Reason *reason = &REASON_MALFORMED;
        AUTO_BUFFER Buffer detail = {0};
        BodyCheck check = kind_of(&fetch->resource)
                              ->check_body(&fetch->resource, body, is_whole, &reason, &detail);
        if (check != BODY_UNDECIDED)
            git_list_refs(body, &fetch->refs);
        if (check == BODY_ALLOWED)
            return conclude(exchange, (Failure){0});
        if (check == BODY_REFUSED || is_whole)
            return conclude(exchange, (Failure){reason, fetch->resource.site->registry->place,
                                                buffer_string(&detail)});
    }
    if (is_too_long)
        return conclude(exchange, (Failure){.reason = &REASON_CHECK_LIMIT});
    if (state == CHAIN_WORKED)
        task_defer(&exchange->sidecar->loop, &exchange->task);
    return STEP_AGAIN;
}
