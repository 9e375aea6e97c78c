/*
 * Judging one record again. The new verdict is question.h's, and is held against the recorded one.
 * The former policy only tells what weir looked at then, and which settings are as they were.
 */
#pragma once

#include "audit/query/query.h"
#include "audit/replay/changes.h"
#include "audit/replay/past.h"
#include "policy/advice/question.h"

typedef struct {
    const Policy *policy;
    const Advisories *advisories;
    Changes *changes;

    /* Of the present log. */
    const Policy *former; /* `policy` itself if they are the same; NULL if it cannot be read */
    Past past;
    uint64_t last_tunnel;
    bool may_lack_redirects; /* a registry was used that the former policy did not know */
} Retrial;

void retrial_take(Retrial *retrial, const Match *match);
void retrial_end_log(Retrial *retrial);

/* One request or connection. The rest of this file is for replay_facts.c. */
typedef struct {
    Retrial *retrial;
    const JsonValue *record;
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

static inline View text_of(const Case *item, const char *field)
{
    return json_member_text(item->record, field);
}

/* Takes a further verdict. One that stops the request is final. */
void case_rule(Case *item, Verdict verdict);
void case_doubt(Case *item, const char *lacks);
bool case_was_for(const Case *item, const char *reasons);

/* Judges what a question leaves out, for one that its answer lets through. */
void case_weigh_facts(Case *item);

/* The same for one that no policy could let through as it was read. */
void case_weigh_limits(Case *item);
