/*
 * Which budgets a request draws on: the sandbox's, and that of every allow rule that may cover it.
 * So neither the order of rules nor a wider rule beside one gets round a budget.
 */
#pragma once

#include "policy/judge.h"

bool policy_has_budgets(const Policy *policy);

/*
 * A tunnel is a request with no method. A budget may be visited twice. `rule` is its place, or NULL
 * for the sandbox's own.
 */
void budgets_visit(const Policy *policy, const Request *request,
                   void (*visit)(void *context, const Budget *budget, const char *rule),
                   void *context);

/* For one that was visited: adds a name that says what it covers, and so outlasts the policy. */
void budget_name(const Policy *policy, const Budget *budget, Buffer *out);
