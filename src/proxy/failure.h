/* Why a request or a connection did not get through: a refusal, or a fault on the way. */
#pragma once

#include "base/common.h"
#include "policy/judge.h"

typedef struct {
    const Reason *reason; /* NULL if nothing failed */
    const char *rule;     /* its place in the policy, or NULL */
    const char *detail;   /* or NULL */
} Failure;

static inline Failure failure_of(Verdict verdict)
{
    return (Failure){verdict.refusal, verdict.rule, verdict.note};
}

/* A copy that owns all that it points to, the reason too, and is released by one free. */
Failure *failure_copy(Failure failure) MUST_USE;

/* For what a new policy ends: `policy_changed`, with the cause as its detail. Released by free. */
Failure *failure_by_change(Failure cause) MUST_USE;

/* An upstream fault is a 502 or 504, and never reads as a denial. */
bool failure_is_denial(Failure failure);

/* The proxy's own refusals. Those of the policy are in policy/reason.h. */
extern const Reason REASON_HOST_MISMATCH, REASON_MALFORMED, REASON_NOT_TLS, REASON_GUEST_TLS,
    REASON_UNSUPPORTED_PACKET, REASON_FORGED_SOURCE, REASON_UNSIGNABLE, REASON_POLICY_CHANGED;

/* Limits. */
extern const Reason REASON_HEAD_LIMIT, REASON_FIELD_LIMIT, REASON_PATH_LIMIT, REASON_BODY_LIMIT,
    REASON_CONNECTION_LIMIT, REASON_STREAM_LIMIT, REASON_BUFFER_LIMIT, REASON_NAME_LIMIT,
    REASON_QUERY_LIMIT, REASON_CHECK_LIMIT, REASON_SIGNING_LIMIT;

/* Faults. */
extern const Reason REASON_UNRESOLVED, REASON_UNREACHABLE, REASON_CONNECT_TIMEOUT,
    REASON_PARENT_PROXY, REASON_UPSTREAM_TLS, REASON_UPSTREAM_CLOSED, REASON_UPSTREAM_MALFORMED,
    REASON_UNSCRUBBABLE, REASON_IDLE_TIMEOUT, REASON_GUEST_CLOSED, REASON_SANDBOX_ENDED;
