/* One request or connection while it is judged again. It lives on the stack, and owns nothing. */
#pragma once

#include "audit/replay/judge.h"

typedef struct {
    Retrial *retrial;
    const Match *match;
    Outcome was;
    View old_reason;

    Host host;
    Package package;
    Question question;
    Answer answer;

    Outcome now;
    Verdict verdict;
    const char *lacks; /* the first thing that the log does not say, and would have to; or NULL */
} Case;

static inline View case_text(const Case *item, const char *field)
{
    return match_text(item->match, field);
}

static inline bool case_has(const Case *item, const char *field)
{
    return json_member(item->match->record, field) != NULL;
}

/* False if the record names no host. Borrows both. */
bool case_open(Case *item, Retrial *retrial, const Match *match);

/* Puts its question to the new policy, and takes that answer for the verdict. */
void case_ask(Case *item);

/* Takes a further verdict. One that stops the request is final. */
void case_rule(Case *item, Verdict verdict);

void case_doubt(Case *item, const char *lacks);

/* For when even a refusal is in doubt. */
void case_give_up(Case *item, const char *lacks);

/* Whether it was denied for one of `reasons`, which have a space between two. */
bool case_was_for(const Case *item, const char *reasons);
bool case_is_about_package(const Case *item);

/* Reports any change, and returns whether all is as it was. `package` may be NULL. */
bool case_close(Case *item, const Package *package);
