#include "audit/replay/case.h"

#include "policy/words.h"

/* Field by field, since clearing all of it would cost more than the verdict. */
bool case_open(Case *item, Retrial *retrial, const Match *match)
{
    item->retrial = retrial;
    item->match = match;
    item->old_reason = case_text(item, "reason");
    item->was = OUTCOME_ALLOWED;
    if (match_is_denied(match))
        item->was = match_is_refused(match) ? OUTCOME_DENIED : OUTCOME_OBSERVED;
    item->now = item->was;
    item->verdict = (Verdict){0};
    item->lacks = NULL;
    item->question = (Question){
        .request = {.host = &item->host, .port = (uint16_t)match_number(item->match, "port")},
        .facts = {retrial->advisories, .ignores_age = true},
    };
    return host_parse(case_text(item, "host"), &item->host);
}

static Outcome outcome_of(const Answer *answer)
{
    if (!answer->verdict.refusal)
        return OUTCOME_ALLOWED;
    return answer->is_enforced ? OUTCOME_DENIED : OUTCOME_OBSERVED;
}

void case_ask(Case *item)
{
    question_answer(item->retrial->policy, &item->question, &item->answer);
    item->now = outcome_of(&item->answer);
    item->verdict = item->answer.verdict;
}

void case_rule(Case *item, Verdict verdict)
{
    if (!verdict.refusal || item->now == OUTCOME_DENIED)
        return;
    item->now = verdict.is_observed ? OUTCOME_OBSERVED : OUTCOME_DENIED;
    item->verdict = verdict;
}

void case_doubt(Case *item, const char *lacks)
{
    item->lacks = item->lacks ? item->lacks : lacks;
}

void case_give_up(Case *item, const char *lacks)
{
    item->lacks = lacks;
    item->verdict = (Verdict){0};
}

bool case_was_for(const Case *item, const char *reasons)
{
    return item->was != OUTCOME_ALLOWED && is_one_of(item->old_reason, reasons);
}

bool case_is_about_package(const Case *item)
{
    View reason = item->verdict.refusal ? view_of(item->verdict.refusal->code) : item->old_reason;
    return view_starts_with(reason, VIEW("package_")) ||
           is_one_of(reason, "malware vulnerable digest_mismatch metadata_unreadable");
}

bool case_close(Case *item, const Package *package)
{
    /* What else is unknown could only make it worse, which undoes neither a refusal nor a loss. */
    bool is_sure =
        item->verdict.refusal && (item->now == OUTCOME_DENIED || item->was == OUTCOME_ALLOWED);
    bool is_unknown = item->lacks && !is_sure;
    if (!is_unknown && item->now == item->was)
        return true;
    Change change = {item->was, item->now, .rule = view_of(item->verdict.rule),
                     .subject = host_view(&item->host), .match = item->match};
    if (is_unknown)
        change = (Change){item->was, OUTCOME_UNKNOWN, view_of(item->lacks),
                          .subject = change.subject, .match = item->match};
    else if (item->verdict.refusal)
        change.reason = view_of(item->verdict.refusal->code);

    AUTO_BUFFER Buffer purl = {0};
    if (package && !is_unknown && case_is_about_package(item)) {
        Package whole = package_as_a_whole(package);
        package_add_purl(&whole, &purl);
        change.subject = buffer_view(&purl);
    }
    changes_add(item->retrial->changes, &change);
    return false;
}
