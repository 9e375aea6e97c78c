/* An exchange's beginning, its failures and retries, and its end. See pipeline.c first. */
#include "proxy/exchange.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/credentials/rebuff.h"
#include "proxy/credentials/uses.h"
#include "proxy/filtering.h"
#include "proxy/llm/llm.h"
#include "proxy/packages/fetch.h"
#include "proxy/pipeline.h"

enum { MOST_ATTEMPTS = 4 };

Request exchange_request(const Exchange *exchange)
{
    const Head *head = &exchange->request;
    Request request = {
        .host = &exchange->host,
        .port = exchange->guest->port,
        .secure = exchange->guest->secure,
        .method = head_view(head, head->method),
        .has_body = head->has_body,
        .websocket = head->websocket,
    };
    view_cut(head_view(head, head->target), '?', &request.path, &request.query);
    return request;
}

Request exchange_upstream(const Exchange *exchange)
{
    Request request = exchange_request(exchange);
    const Detour *detour = &exchange->detour;
    if (detour->url) {
        request.host = &detour->url->host;
        request.port = detour->url->port;
        request.secure = detour->url->secure;
    }
    if (detour->target.length > 0)
        view_cut(head_view(&exchange->request, detour->target), '?', &request.path, &request.query);
    return request;
}

bool exchange_method_is(const Exchange *exchange, View method)
{
    return view_equals(head_view(&exchange->request, exchange->request.method), method);
}

/* RFC 9110, section 9.2.2 */
bool exchange_is_idempotent(const Exchange *exchange)
{
    const View methods[] = {VIEW("GET"), VIEW("HEAD"), VIEW("OPTIONS"), VIEW("PUT"),
                            VIEW("DELETE")};
    for (size_t i = 0; i < COUNT(methods); i++)
        if (exchange_method_is(exchange, methods[i]))
            return true;
    return false;
}

void exchange_name_credential(Exchange *exchange, const char *name)
{
    if (buffer_length(&exchange->credentials) > 0)
        buffer_add_byte(&exchange->credentials, ',');
    buffer_add(&exchange->credentials, view_of(name));
}

void exchange_note_failure(Exchange *exchange, Failure failure)
{
    if (exchange->failure && (failure_is_denial(*exchange->failure) || !failure_is_denial(failure)))
        return;
    free(exchange->failure);
    exchange->failure = failure_copy(failure);
}

void exchange_note_denial(Exchange *exchange, Failure denial, bool is_observed)
{
    if (!is_observed)
        exchange_note_failure(exchange, denial);
    else if (!exchange->observed)
        exchange->observed = failure_copy(denial);
}

static void release(End **place)
{
    End *end = *place;
    *place = NULL;
    if (end) {
        end->exchange = NULL;
        end->type->release(end);
    }
}

void exchange_release_server(Exchange *exchange)
{
    release(&exchange->server);
}

static void stop_filtering(Exchange *exchange)
{
    filtering_free(exchange->filtering);
    exchange->filtering = NULL;
}

void exchange_undo_steps(Exchange *exchange)
{
    fetch_free(exchange->fetch);
    llm_free(exchange->llm);
    uses_end(exchange);
    forward_drop_upload(exchange);
    buffer_free(&exchange->credentials);
    scrub_free(&exchange->scrub);
    free(exchange->accounts);
    free(exchange->failure);
    free(exchange->observed);
    exchange->fetch = NULL;
    exchange->llm = NULL;
    exchange->uses = NULL;
    exchange->accounts = NULL;
    exchange->failure = exchange->observed = NULL;
    exchange->scrub = (Scrub){0};
    exchange->detour = (Detour){0};
    exchange->is_inspected = exchange->has_foreign_credential = exchange->seems_foreign = false;
    exchange->needs_no_placeholder = exchange->reads_ahead = false;
    exchange->charged = (Budget){0};
    exchange->attempts = 0;
}

void exchange_finish(Exchange *exchange)
{
    if (exchange->llm)
        llm_record(exchange);
    record_response(exchange);
    stop_filtering(exchange);
    if (exchange->fetch && !exchange->inquiry)
        download_record(exchange);
    rebuff_end(exchange);
    release(&exchange->server);
    release(&exchange->client);
    exchange_undo_steps(exchange);
    task_cancel(&exchange->task);
    timeout_clear(&exchange->idle);
    exchange->sidecar->loop.request_count--;
    LIST_REMOVE(exchange, link);
    edition_release(exchange->edition);
    head_free(&exchange->request);
    head_free(&exchange->trailers);
    buffer_free(&exchange->held);
    free(exchange);
}

void exchange_give_up(Exchange *exchange, Failure failure)
{
    exchange_note_failure(exchange, failure);
    release(&exchange->server);
    stop_filtering(exchange);
    if (exchange->status)
        exchange_finish(exchange);
    else
        pipeline_interrupt(exchange);
}

static void run_task(void *context)
{
    Exchange *exchange = context;
    if (exchange->sidecar->loop.stopping) {
        release(&exchange->client);
        exchange_give_up(exchange, (Failure){.reason = &REASON_SANDBOX_ENDED});
    } else if (exchange->idle.expired) {
        exchange_give_up(exchange, (Failure){.reason = &REASON_IDLE_TIMEOUT});
    } else {
        pipeline_continue(exchange);
    }
}

void exchange_begin(Guest *guest, End *client, Head *request, Failure fault)
{
    Sidecar *sidecar = guest->sidecar;
    Exchange *exchange = NEW(Exchange);
    exchange->sidecar = sidecar;
    exchange->edition = edition_hold(sidecar->edition);
    LIST_INSERT_HEAD(&sidecar->exchanges, exchange, link);
    exchange->guest = guest;
    exchange->client = client;
    exchange->protocol = client->type->protocol;
    exchange->speaks_http = fault.reason != &REASON_NOT_HTTP;
    exchange->id = ++sidecar->last_request;
    exchange->started = sidecar->loop.now;
    exchange->task = (Task){.run = run_task, .context = exchange};
    exchange->request = head_take(request);
    exchange->replayable = true;
    client->exchange = exchange;
    guest->recorded = true;
    sidecar->loop.request_count++;
    if (fault.reason)
        exchange_note_failure(exchange, fault);
    timeout_set(&sidecar->loop, &exchange->idle, &exchange->task, sidecar->limits->idle);
    task_schedule(&sidecar->loop, &exchange->task);
}

void exchange_note_activity(Exchange *exchange)
{
    exchange->idle.last_activity = exchange->sidecar->loop.now;
}

void exchange_on_fault(End *client, Failure failure)
{
    exchange_give_up(client->exchange, failure);
}

static bool may_retry(const Exchange *exchange, Loss loss)
{
    if (!exchange->replayable || exchange->attempts >= MOST_ATTEMPTS ||
        exchange->sidecar->loop.stopping)
        return false;
    return !exchange->forwarded || loss == LOSS_UNPROCESSED ||
           (loss == LOSS_STALE && exchange_is_idempotent(exchange));
}

void exchange_repeat(Exchange *exchange, int dropped_status)
{
    release(&exchange->server);
    exchange->status = dropped_status;
    record_response(exchange);
    exchange->status = 0;
    exchange->repeats = exchange->id;
    exchange->id = ++exchange->sidecar->last_request;
    exchange->started = exchange->sidecar->loop.now;
    exchange->recorded = exchange->reached_origin = exchange->forwarded = false;
    if (exchange->edition == exchange->sidecar->edition)
        pipeline_retry(exchange);
    else
        pipeline_rewind(exchange);
}

void exchange_on_lost(End *end, Failure failure, Loss loss)
{
    Exchange *exchange = end->exchange;
    end->exchange = NULL;
    if (end == exchange->client)
        exchange->client = NULL;
    else
        exchange->server = NULL;

    if (exchange->client && exchange->rebuff) {
        rebuff_on_lost(exchange->rebuff, failure);
        return;
    }
    if (exchange->client && !exchange->response_ended && exchange->filtering &&
        filtering_has_all(exchange->filtering))
        return;
    if (exchange->response_ended)
        exchange_finish(exchange);
    else if (exchange->client && may_retry(exchange, loss))
        pipeline_retry(exchange);
    else
        exchange_give_up(exchange, failure);
}
