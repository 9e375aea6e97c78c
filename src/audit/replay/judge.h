/*
 * Judging one record again. The new verdict is question.h's, and is held against the recorded one.
 * The former policy only tells what weir looked at then, and which settings are as they were.
 */
#pragma once

#include "audit/match.h"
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
