/* The steps that every request passes, and the driver that takes it through them. */
#pragma once

#include "proxy/exchange.h"

/* Each of the three may finish the exchange. */
void pipeline_continue(Exchange *exchange);

/* After a failure, before the response has begun: stops waiting, records, and refuses. */
void pipeline_interrupt(Exchange *exchange);

/* After the loss of the origin's end: finds another. */
void pipeline_retry(Exchange *exchange);
/* For a request that is not recorded yet: it starts again, under the policy now in force. */
void pipeline_rewind(Exchange *exchange);

/*
 * A step denies by noting a failure. One that is pending schedules the exchange's task when it can
 * go on: with the next step or, for STEP_AGAIN, with itself.
 */
typedef enum { STEP_DONE, STEP_PENDING, STEP_AGAIN } StepResult;

/* For a step to return. It is pending until the supervisor has written every record so far. */
StepResult pipeline_await_supervisor(Exchange *exchange) MUST_USE;

StepResult step_judge(Exchange *exchange);
StepResult step_body(Exchange *exchange);
StepResult step_mirror(Exchange *exchange);
StepResult step_misuse(Exchange *exchange);
StepResult step_foreign(Exchange *exchange);
StepResult step_package(Exchange *exchange);
StepResult step_prepare(Exchange *exchange);
StepResult step_token(Exchange *exchange);
StepResult step_llm(Exchange *exchange);
StepResult step_credentials(Exchange *exchange);
StepResult step_secrets(Exchange *exchange);
StepResult step_scrub(Exchange *exchange);
StepResult step_budget(Exchange *exchange);
StepResult step_connect(Exchange *exchange);
StepResult step_spend(Exchange *exchange);
StepResult step_record(Exchange *exchange);

/*
 * What a new policy has against a request that has passed the steps: see swap.c. The last result
 * is NULL, or is released by free.
 */
Failure review_rules(Exchange *exchange);
Failure review_credentials(Exchange *exchange);
Failure review_foreign(Exchange *exchange);
Failure review_scrub(Exchange *exchange);
Failure *review_package(const Exchange *exchange) MUST_USE;

/* For trailers that come after step_foreign. It may note a failure. */
void inspect_trailers(Exchange *exchange, const Head *trailers);

/* A response's head passes these. Each may change it, add filters, or note a failure. */
void pipeline_respond(Exchange *exchange, Head *response);
void respond_cookies(Exchange *exchange, Head *response);
void respond_token(Exchange *exchange, Head *response);
void respond_mirror(Exchange *exchange, Head *response);
void respond_package(Exchange *exchange, Head *response);
void respond_redirect(Exchange *exchange, Head *response);
void respond_download(Exchange *exchange, Head *response);
void respond_metadata(Exchange *exchange, Head *response);

/* The two ways out of the pipeline, and the record that ends every exchange. */
void forward_request(Exchange *exchange);
void send_refusal(Exchange *exchange);
void record_response(Exchange *exchange);

/* The rest of a forwarded request. False if the exchange has given up, and so may be gone. */
bool forward_body(Exchange *exchange, View bytes) MUST_USE;
bool forward_end(Exchange *exchange, const Head *trailers) MUST_USE;
void forward_drop_upload(Exchange *exchange);
