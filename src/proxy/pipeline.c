/*
 * The life of a request. An end parses it into a Head and begins an exchange. It passes the steps
 * below, and is then forwarded or refused. carry.c carries the bodies and the response.
 *
 * A request to a registry is a fetch (packages/fetch.h). Only a fetch has work for the steps
 * body, mirror, package and prepare.
 *
 * The steps only choose a request's credentials. forward.c puts the secrets into a copy of the
 * head, so none is ever in a head that is recorded, refused or sent again.
 *
 * Connecting comes before recording so that the one record holds the whole verdict, the guard's
 * included. The supervisor records the connection itself, and no byte of the request is sent on it
 * until the request's record has been written.
 */
#include "proxy/pipeline.h"

#include "proxy/accounts.h"
#include "proxy/packages/fetch.h"

static const struct {
    StepResult (*run)(Exchange *exchange);
    bool despite_failure;
} STEPS[] = {
    {.run = step_judge, .despite_failure = true}, /* the host, the rules and the limits */
    {.run = step_body},                           /* where a registry's kind must read it */
    {.run = step_mirror},
    {.run = step_misuse, .despite_failure = true}, /* a placeholder outside its scope */
    {.run = step_foreign},                         /* a credential that weir did not issue */
    {.run = step_package},
    {.run = step_prepare}, /* asks for a response that can be filtered */
    {.run = step_token},   /* likewise, of a registry's token service */
    {.run = step_llm},     /* asks for a model's reply in a form that can be read */
    {.run = step_credentials},
    {.run = step_secrets}, /* waits for those that are being read */
    {.run = step_scrub},   /* asks for a response that can be searched */
    {.run = step_budget},
    {.run = step_connect},
    {.run = step_spend}, /* the credentials' uses */
    {.run = step_record, .despite_failure = true},
};

void pipeline_continue(Exchange *exchange)
{
    if (exchange->ticket.pool || exchange->receipt.awaited)
        return;
    while (exchange->step < COUNT(STEPS)) {
        size_t step = exchange->step;
        StepResult result = !exchange->failure || STEPS[step].despite_failure
                                ? STEPS[step].run(exchange)
                                : STEP_DONE;
        exchange->step += result != STEP_AGAIN;
        if (result != STEP_DONE)
            return;
    }
    if (exchange->failure) {
        if (exchange->client)
            send_refusal(exchange);
        exchange_finish(exchange);
    } else if (!exchange->forwarded) {
        forward_request(exchange);
    }
}

static void on_answer(Receipt *receipt)
{
    Exchange *exchange = CONTAINER_OF(receipt, Exchange, receipt);
    task_schedule(&exchange->sidecar->loop, &exchange->task);
}

StepResult pipeline_await_supervisor(Exchange *exchange)
{
    exchange->receipt.done = on_answer;
    journal_await(&exchange->sidecar->journal, &exchange->receipt);
    return STEP_PENDING;
}

static void respond_to_fetch(Exchange *exchange, Head *response)
{
    respond_mirror(exchange, response);
    respond_package(exchange, response);
    if (exchange->failure)
        return;
    respond_redirect(exchange, response);
    respond_download(exchange, response);
    respond_metadata(exchange, response);
}

void pipeline_respond(Exchange *exchange, Head *response)
{
    /* First, while what it hands out is still as it was sent. */
    respond_cookies(exchange, response);
    respond_token(exchange, response);
    if (scrub_is_on(&exchange->scrub))
        scrub_head(exchange, response);
    if (response->status >= 200 && fetch_is_recognised(exchange->fetch))
        respond_to_fetch(exchange, response);
    if (scrub_is_on(&exchange->scrub) && exchange->response_has_body && !exchange->failure)
        scrub_prepare_body(exchange, response);
}

void pipeline_interrupt(Exchange *exchange)
{
    pool_withdraw(&exchange->ticket);
    /* The failure is recorded at once, or a new policy would start the request afresh. */
    if (!exchange->client || !exchange->recorded)
        journal_abandon(&exchange->sidecar->journal, &exchange->receipt);
    pipeline_continue(exchange);
}

void pipeline_retry(Exchange *exchange)
{
    exchange->forwarded = false;
    exchange->step = 0;
    while (STEPS[exchange->step].run != step_connect)
        exchange->step++;
    task_schedule(&exchange->sidecar->loop, &exchange->task);
}

void pipeline_rewind(Exchange *exchange)
{
    /* Before the first step, a failure is the parser's, and stands. */
    if (exchange->step > 0) {
        pool_withdraw(&exchange->ticket);
        exchange_release_server(exchange);
        accounts_refund(exchange->accounts, exchange->charged);
        exchange_undo_steps(exchange);
        exchange->step = 0;
    }
    edition_release(exchange->edition);
    exchange->edition = edition_hold(exchange->sidecar->edition);
    task_schedule(&exchange->sidecar->loop, &exchange->task);
}
