/* What a replay found, grouped, in bounded memory. `(Changes){0}` is empty. */
#pragma once

#include "audit/match.h"
#include "base/table.h"

/* In the order of the report: what would break comes first. */
typedef enum {
    OUTCOME_DENIED,
    OUTCOME_NO_CREDENTIAL, /* let through, but without a credential that it had */
    OUTCOME_OBSERVED,      /* denied, and let through by observe mode */
    OUTCOME_ALLOWED,
    OUTCOME_UNKNOWN, /* the record lacks what would decide */
} Outcome;

typedef struct {
    Outcome was, now;
    View reason, rule;  /* for OUTCOME_UNKNOWN, `reason` is what is lacking */
    View subject;       /* a host, or a package's purl without its version */
    const Match *match; /* a request, connect or package, or what ended one */
} Change;

typedef struct {
    uint64_t logs, troubled_logs;
    uint64_t judged; /* requests and connections, the unknown ones included */
    uint64_t changed, unknown;
    Table groups;
    Buffer scratch;
} Changes;

/* Copies what it keeps. */
void changes_add(Changes *changes, const Change *change);

void changes_add_text(const Changes *changes, Buffer *out);
void changes_add_json(const Changes *changes, Buffer *out);
void changes_free(Changes *changes);
