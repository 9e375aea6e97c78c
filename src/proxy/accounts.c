#include "proxy/accounts.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/units.h"
#include "policy/budgets.h"

typedef struct {
    const Budget *budget; /* its key */
    const char *rule;
    Tally *spent; /* NULL if there is no room for it. Rules that cover the same share one */
    char detail[128];
} Account;

struct Accounts {
    size_t count;
    Account *items[];
};

typedef struct {
    Sidecar *sidecar;
    Accounts *found;
} Search;

static Account *find_account(Sidecar *sidecar, const Budget *budget, const char *rule)
{
    Account *account = table_get(&sidecar->accounts, (View){(const char *)&budget, sizeof(void *)});
    if (account)
        return account;
    AUTO_BUFFER Buffer name = {0};
    budget_name(sidecar->policy, budget, &name);
    account = NEW(Account);
    *account =
        (Account){budget, rule, .spent = tallies_find(&sidecar->tallies, buffer_view(&name))};
    table_put(&sidecar->accounts, (View){(const char *)&account->budget, sizeof(void *)}, account);
    return account;
}

static void add_account(void *context, const Budget *budget, const char *rule)
{
    Search *search = context;
    Account *account = find_account(search->sidecar, budget, rule);
    size_t count = search->found ? search->found->count : 0;
    for (size_t i = 0; i < count; i++)
        if (search->found->items[i] == account)
            return;
    search->found = reallocate(search->found, 1, sizeof(Accounts) + (count + 1) * sizeof(void *));
    search->found->items[count] = account;
    search->found->count = count + 1;
}

Accounts *accounts_find(Sidecar *sidecar, const Request *request)
{
    Search search = {sidecar, NULL};
    if (policy_has_budgets(sidecar->policy))
        budgets_visit(sidecar->policy, request, add_account, &search);
    return search.found;
}

static uint64_t left_of(uint64_t limit, uint64_t spent)
{
    return limit - MIN(spent, limit);
}

/* False, with the account's detail, if it cannot bear the cost. */
static bool can_bear(Account *account, Budget cost, uint64_t still_to_come)
{
    const Budget *budget = account->budget;
    const char *owner = account->rule ? "the rule" : "limits.budget";
    if (!account->spent) {
        snprintf(account->detail, sizeof account->detail,
                 "a sandbox and its forks can draw on only %d budgets", MOST_TALLIES);
        return false;
    }
    uint64_t left = left_of(budget->sent, account->spent->sent);
    if (budget->requests && cost.requests > left_of(budget->requests, account->spent->requests))
        snprintf(account->detail, sizeof account->detail,
                 "%s allows %" PRIu64 " requests, and all have been made", owner, budget->requests);
    else if (budget->sent && (cost.sent > left || still_to_come > left - cost.sent))
        snprintf(account->detail, sizeof account->detail,
                 "%s allows %s to be sent, of which %s is left", owner,
                 size_text(budget->sent).text, size_text(left).text);
    else
        return true;
    return false;
}

static bool is_first_with_tally(const Accounts *accounts, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (accounts->items[i]->spent == accounts->items[index]->spent)
            return false;
    return true;
}

static bool take(const Account *account, Budget cost)
{
    if (!counter_take(&account->spent->requests, cost.requests, account->budget->requests))
        return false;
    if (counter_take(&account->spent->sent, cost.sent, account->budget->sent))
        return true;
    account->spent->requests -= cost.requests;
    return false;
}

static void give_back(const Accounts *accounts, size_t count, Budget cost)
{
    for (size_t i = 0; i < count; i++) {
        Tally *spent = accounts->items[i]->spent;
        if (spent && is_first_with_tally(accounts, i)) {
            spent->requests -= cost.requests;
            spent->sent -= cost.sent;
        }
    }
}

Failure accounts_charge(Accounts *accounts, Budget cost, uint64_t still_to_come)
{
    size_t count = accounts ? accounts->count : 0;
    for (size_t i = 0; i < count; i++) {
        Account *account = accounts->items[i];
        if (!can_bear(account, cost, still_to_come))
            return (Failure){&REASON_BUDGET_SPENT, account->rule, account->detail};
    }
    for (size_t i = 0; i < count; i++) {
        if (is_first_with_tally(accounts, i) && !take(accounts->items[i], cost)) {
            give_back(accounts, i, cost);
            return (Failure){&REASON_BUDGET_SPENT, accounts->items[i]->rule,
                             "a fork has just taken what was left"};
        }
    }
    return (Failure){0};
}

void accounts_refund(Accounts *accounts, Budget cost)
{
    give_back(accounts, accounts ? accounts->count : 0, cost);
}
