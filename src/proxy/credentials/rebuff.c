#include "proxy/credentials/rebuff.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/credentials/uses.h"

#define PATIENCE (5 * SECOND) /* with a slow source */
#define FULL_BODY (64 * KIB)

struct Rebuff {
    Exchange *exchange;
    Task task;
    Timeout patience;
    Waiter waiter;
    Head head, trailers;
    Buffer body;
    Failure *loss;
    bool has_ended, is_passing;
};

static bool awaits_answer(Rebuff *rebuff)
{
    const Uses *uses = rebuff->exchange->uses;
    for (const Use *use = uses->items; use < uses->items + uses->count; use++) {
        Secret *secret = use->secret;
        if (secret->generation == use->generation && secret->doubts_answered < use->doubt) {
            waiter_join(&secret->waiters, &rebuff->waiter, &rebuff->task);
            return true;
        }
    }
    return false;
}

static bool has_new_secret(const Uses *uses)
{
    for (const Use *use = uses->items; use < uses->items + uses->count; use++)
        if (use->secret->generation != use->generation)
            return true;
    return false;
}

/* A part at a time, since each may end the exchange, which then cancels the task. */
static void pass_on(Rebuff *rebuff)
{
    Exchange *exchange = rebuff->exchange;
    task_schedule(&exchange->sidecar->loop, &rebuff->task);
    if (!rebuff->is_passing) {
        rebuff->is_passing = true;
        Head head = head_take(&rebuff->head);
        exchange_take_head(exchange, &head);
        head_free(&head);
    } else if (buffer_length(&rebuff->body) > 0) {
        AUTO_BUFFER Buffer body = rebuff->body;
        rebuff->body = (Buffer){0};
        exchange_take_body(exchange, buffer_view(&body));
    } else if (rebuff->has_ended) {
        Head trailers = head_take(&rebuff->trailers);
        rebuff_end(exchange);
        exchange_take_end(exchange, &trailers);
        head_free(&trailers);
    } else if (rebuff->loss) {
        exchange_give_up(exchange, *rebuff->loss);
    } else {
        rebuff_end(exchange);
        exchange_resume_server(exchange);
    }
}

static void run(void *context)
{
    Rebuff *rebuff = context;
    Exchange *exchange = rebuff->exchange;
    if (!rebuff->is_passing && !rebuff->patience.expired && awaits_answer(rebuff))
        return;
    if (!rebuff->is_passing && exchange->replayable && has_new_secret(exchange->uses)) {
        int status = rebuff->head.status;
        rebuff_end(exchange);
        exchange_repeat(exchange, status);
    } else {
        pass_on(rebuff);
    }
}

static bool is_rebuff(const Uses *uses, int status)
{
    for (const Use *use = uses->items; use < uses->items + uses->count; use++)
        if (status == use->form->rebuff_status)
            return true;
    return status == 401;
}

bool rebuff_on_head(Exchange *exchange, const Head *response)
{
    Uses *uses = exchange->uses;
    if (!is_rebuff(uses, response->status) || exchange->repeats)
        return false;
    Sidecar *sidecar = exchange->sidecar;
    for (size_t i = 0; i < uses->count; i++) {
        Use *use = &uses->items[i];
        if (uses_is_first(uses, i) && use->generation == use->secret->generation)
            use->doubt = keyring_doubt(sidecar->keyring, use->secret);
    }
    Rebuff *rebuff = exchange->rebuff = NEW(Rebuff);
    rebuff->exchange = exchange;
    rebuff->task = (Task){.run = run, .context = rebuff};
    rebuff->head = head_copy(response);
    timeout_set(&sidecar->loop, &rebuff->patience, &rebuff->task, PATIENCE);
    task_schedule(&sidecar->loop, &rebuff->task);
    return true;
}

void rebuff_on_body(Rebuff *rebuff, View bytes)
{
    buffer_add(&rebuff->body, bytes);
}

void rebuff_on_end(Rebuff *rebuff, const Head *trailers)
{
    rebuff->has_ended = true;
    head_add_all(&rebuff->trailers, trailers);
}

void rebuff_on_lost(Rebuff *rebuff, Failure failure)
{
    rebuff->loss = failure_copy(failure);
}

bool rebuff_is_full(const Rebuff *rebuff)
{
    return buffer_length(&rebuff->body) > FULL_BODY;
}

void rebuff_end(Exchange *exchange)
{
    Rebuff *rebuff = exchange->rebuff;
    if (!rebuff)
        return;
    exchange->rebuff = NULL;
    task_cancel(&rebuff->task);
    timeout_clear(&rebuff->patience);
    waiter_leave(&rebuff->waiter);
    head_free(&rebuff->head);
    head_free(&rebuff->trailers);
    buffer_free(&rebuff->body);
    free(rebuff->loss);
    free(rebuff);
}
