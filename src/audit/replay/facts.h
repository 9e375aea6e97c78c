/*
 * What a question leaves out: bodies, headers, credentials, budgets and limits. Where the record
 * has the fact, it is judged. Where the setting is as it was, so is its verdict. All else is in
 * doubt.
 */
#pragma once

#include "audit/replay/case.h"

/* For a case that its answer lets through. */
void case_weigh_facts(Case *item);

/* For one that no policy could let through as it was read. */
void case_weigh_limits(Case *item);
