/*
 * Chooses the request's credentials, and holds it to their limits. They are checked before a
 * connection is sought, and again and spent once it is there, so that only what goes out counts.
 */
#include <inttypes.h>

#include "base/memory.h"
#include "proxy/credentials/handouts.h"
#include "proxy/pipeline.h"

static void refuse(Exchange *exchange, const Secret *secret, const Reason *reason)
{
    const Credential *credential = secret->credential;
    AUTO_BUFFER Buffer detail = {0};
    buffer_add(&detail, view_of(credential->name));
    if (reason == &REASON_CREDENTIAL_UNAVAILABLE)
        buffer_format(&detail, ": %s", secret->fault);
    if (reason == &REASON_CREDENTIAL_RATE)
        buffer_format(&detail, " is free again in %" PRIu64 " s", exchange->retry_after);
    exchange_note_failure(exchange, (Failure){reason, credential->place, buffer_string(&detail)});
}

/* `consult` is allowance_check or allowance_spend. */
static bool passes(Exchange *exchange, const Secret *secret, __typeof__(allowance_check) *consult)
{
    Microseconds wait = 0;
    const Reason *reason = consult(secret->allowance, secret->credential,
                                   keyring_age(exchange->sidecar->keyring), &wait);
    exchange->retry_after = (uint64_t)((wait + SECOND - 1) / SECOND);
    if (!reason && secret->state == SECRET_FAILED)
        reason = &REASON_CREDENTIAL_UNAVAILABLE;
    if (reason)
        refuse(exchange, secret, reason);
    return !reason;
}

static bool admit(Exchange *exchange)
{
    const Uses *uses = exchange->uses;
    for (const Use *use = uses->items; use < uses->items + uses->count; use++)
        if (!passes(exchange, use->secret, allowance_check))
            return false;
    return true;
}

static void find_uses(Exchange *exchange)
{
    exchange->uses = uses_choose(exchange);
    if (exchange->sidecar->handouts) {
        cookies_choose(exchange);
        token_choose(exchange);
    }
}

static void choose(Exchange *exchange)
{
    find_uses(exchange);
    const Uses *uses = exchange->uses;
    for (size_t i = 0; uses && i < uses->count; i++)
        if (uses_is_first(uses, i))
            exchange_name_credential(exchange, uses->items[i].secret->credential->name);
}

static bool needs_a_file(const Uses *uses)
{
    for (size_t i = 0; uses && i < uses->count; i++) {
        const Credential *credential = uses->items[i].secret->credential;
        if (credential->from.kind == SECRET_FROM_FILE ||
            credential->aws.session_token.kind == SECRET_FROM_FILE)
            return true;
    }
    return false;
}

StepResult step_credentials(Exchange *exchange)
{
    /* A credential allows nothing by itself, in observe mode either. */
    if (!exchange->observed)
        choose(exchange);
    /* The supervisor's answer follows its news of every file that was written before now. */
    return needs_a_file(exchange->uses) ? pipeline_await_supervisor(exchange) : STEP_DONE;
}

StepResult step_secrets(Exchange *exchange)
{
    exchange->reads_ahead = false;
    Uses *uses = exchange->uses;
    if (!uses || !admit(exchange))
        return STEP_DONE;
    waiter_leave(&uses->waiter);
    for (const Use *use = uses->items; use < uses->items + uses->count; use++) {
        if (use->secret->state == SECRET_PENDING) {
            waiter_join(&use->secret->waiters, &uses->waiter, &exchange->task);
            return STEP_AGAIN;
        }
    }
    for (const Use *use = uses->items; use < uses->items + uses->count; use++)
        if (use->form->check && !exchange->failure)
            use->form->check(exchange, use);
    return exchange->reads_ahead ? STEP_AGAIN : STEP_DONE;
}

StepResult step_spend(Exchange *exchange)
{
    Uses *uses = exchange->uses;
    if (!uses || uses->is_spent || !admit(exchange))
        return STEP_DONE;
    uses->is_spent = true;
    for (size_t i = 0; i < uses->count; i++)
        if (uses_is_first(uses, i) && !passes(exchange, uses->items[i].secret, allowance_spend))
            break;
    return STEP_DONE;
}

/* The request may be sent again, so its use must point to the new credential's variant. */
static bool renew(Use *use, const Uses *anew)
{
    for (size_t i = 0; anew && i < anew->count && !use->secret->signs_for_others; i++) {
        const Use *fresh = &anew->items[i];
        if (fresh->secret == use->secret && fresh->form == use->form &&
            view_equals_caseless(view_of(fresh->field), view_of(use->field))) {
            use->variant = fresh->variant;
            return true;
        }
    }
    return false;
}

Failure review_credentials(Exchange *exchange)
{
    Uses *uses = exchange->uses;
    if (!uses)
        return (Failure){0};
    find_uses(exchange);
    AUTO_FREE Uses *anew = exchange->uses;
    exchange->uses = uses;
    for (Use *use = uses->items; use < uses->items + uses->count; use++)
        if (!renew(use, anew))
            return (Failure){&REASON_POLICY_CHANGED, use->secret->credential->place,
                             "its credential is gone, or is no longer for this request"};
    return (Failure){0};
}
