#include "proxy/filtering.h"

#include <stdlib.h>

#include "base/filter_chain.h"
#include "base/filters.h"
#include "base/memory.h"

#define HELD_START MIB
enum { STEPS_PER_TURN = 8 };

struct Filtering {
    Exchange *exchange;
    FilterChain chain;
    FilterTraits traits;
    Task task;
    bool is_blocked; /* by a client that is full */
    Head head, trailers;
    Buffer out; /* not yet given to the client */
};

static Loop *loop_of(const Filtering *filtering)
{
    return &filtering->exchange->sidecar->loop;
}

static bool holds_start(const Filtering *filtering)
{
    size_t most = loop_memory_is_tight(loop_of(filtering)) ? FILTER_STEP : HELD_START;
    return (filtering->traits & FILTER_MAY_REFUSE) && !filtering->exchange->status &&
           buffer_length(&filtering->out) < most;
}

static void send_output(Filtering *filtering)
{
    Exchange *exchange = filtering->exchange;
    if (!exchange->status)
        exchange_send_head(exchange, &filtering->head);
    if (buffer_length(&filtering->out) > 0)
        exchange->client->type->send_body(exchange->client, buffer_view(&filtering->out));
    buffer_consume(&filtering->out, SIZE_MAX);
    if (filtering->out.capacity >= HELD_START)
        buffer_free(&filtering->out);
}

static void end_response(Filtering *filtering)
{
    if (filtering->head.has_body && (filtering->traits & FILTER_CHANGES_LENGTH))
        filtering->head.length = buffer_length(&filtering->out); /* of use if it is still held */
    send_output(filtering);
    exchange_send_end(filtering->exchange, &filtering->trailers);
}

static void fail_response(Filtering *filtering, Error *error)
{
    Failure failure = *(const Failure *)filtering->chain.blamed;
    if (failure.detail)
        fail_while(error, "%s", failure.detail);
    failure.detail = error->message;
    exchange_give_up(filtering->exchange, failure);
}

static void run_task(void *context)
{
    Filtering *filtering = context;
    Exchange *exchange = filtering->exchange;
    ChainState state = CHAIN_WORKED;
    Error error;
    for (int step = 0; step < STEPS_PER_TURN && state == CHAIN_WORKED; step++) {
        filtering->is_blocked = exchange->client->type->is_full(exchange->client);
        if (filtering->is_blocked)
            return;
        exchange_note_activity(exchange);
        state = chain_step(&filtering->chain, &filtering->out, &error);
        if (state == CHAIN_FAILED) {
            fail_response(filtering, &error);
            return;
        }
        if (state == CHAIN_ENDED) {
            end_response(filtering);
            return;
        }
        if (!holds_start(filtering))
            send_output(filtering);
        if (!filtering_is_full(filtering))
            exchange_resume_server(exchange);
    }
    if (state == CHAIN_WORKED)
        task_defer(loop_of(filtering), &filtering->task);
}

void filtering_add(Exchange *exchange, BodyFilter *filter, FilterTraits traits,
                   const Failure *failure)
{
    if (!exchange->filtering) {
        exchange->filtering = NEW(Filtering);
        exchange->filtering->exchange = exchange;
        exchange->filtering->task = (Task){.run = run_task, .context = exchange->filtering};
    }
    exchange->filtering->traits |= traits;
    chain_add(&exchange->filtering->chain, filter, failure);
}

bool filtering_decode(Exchange *exchange, Head *response, const Failure *failure)
{
    Coding coding = head_coding(response);
    if (coding == CODING_GZIP || coding == CODING_DEFLATE)
        filtering_add(exchange, filter_inflate(), FILTER_CHANGES_LENGTH, failure);
    head_remove(response, VIEW("content-encoding"));
    return coding != CODING_OTHER;
}

void filtering_on_head(Filtering *filtering, const Head *response)
{
    filtering->head = head_copy(response);
    if (filtering->traits & FILTER_CHANGES_LENGTH)
        filtering->head.length = LENGTH_UNKNOWN;
    task_schedule(loop_of(filtering), &filtering->task);
}

void filtering_on_body(Filtering *filtering, View bytes)
{
    chain_push(&filtering->chain, bytes);
    task_schedule(loop_of(filtering), &filtering->task);
}

void filtering_on_end(Filtering *filtering, const Head *trailers)
{
    filtering->chain.closed = true;
    head_add_all(&filtering->trailers, trailers);
    task_schedule(loop_of(filtering), &filtering->task);
}

void filtering_on_drained(Filtering *filtering)
{
    if (filtering->is_blocked)
        task_defer(loop_of(filtering), &filtering->task);
}

bool filtering_is_full(const Filtering *filtering)
{
    return chain_backlog(&filtering->chain) >= loop_read_size(loop_of(filtering)) / 4;
}

bool filtering_has_all(const Filtering *filtering)
{
    return filtering->chain.closed;
}

void filtering_free(Filtering *filtering)
{
    if (!filtering)
        return;
    task_cancel(&filtering->task);
    chain_free(&filtering->chain);
    head_free(&filtering->head);
    head_free(&filtering->trailers);
    buffer_free(&filtering->out);
    free(filtering);
}
