/* weir policy, and its smallest subcommand: init. */
#include "cli/policy/subcommands.h"
#include "cli/subcommands.h"
#include "policy/packages/judge.h"
#include "supervisor/advisories/advisories.h"
#include "supervisor/host_policy/starter.h"

static int run_init(UNUSED const Arguments *arguments)
{
    AUTO_BUFFER Buffer text = {0};
    policy_starter(&text);
    return print_result(&text, EXIT_YES);
}

bool policy_advisories(const Arguments *arguments, const Policy *policy, Advisories **advisories,
                       Error *error)
{
    const AdvisoryRule *rule = policy_advisory_rule(policy);
    *advisories =
        rule ? advisories_load((AdvisorySpec){rule, argument_state(arguments), say}, error) : NULL;
    return !rule || *advisories;
}

static const Subcommand INIT = {
    .name = "init",
    .summary = "Prints a starter policy that allows downloads from this host's registries.",
    .example = "weir policy init > policy.yaml",
    .run = run_init,
};

const Subcommand POLICY_SUBCOMMAND = {
    .name = "policy",
    .summary = "Writes, checks and explains policies.",
    .children =
        (const Subcommand *const[]){
            &INIT,
            &POLICY_CHECK,
            &POLICY_SCHEMA,
            &POLICY_EXPLAIN,
            &POLICY_TEST,
            &POLICY_REPLAY,
            &POLICY_IMPORT,
            &POLICY_LEARN,
            NULL,
        },
    .example = "weir policy explain GET https://example.com/",
};
