/* The subcommands of `weir policy`, and what they share. */
#pragma once

#include "cli/policy/file.h"
#include "cli/subcommand.h"
#include "policy/packages/advisories/advisories.h"

extern const Subcommand POLICY_CHECK, POLICY_LEARN, POLICY_SCHEMA, POLICY_EXPLAIN, POLICY_TEST,
    POLICY_IMPORT, POLICY_REPLAY;

/* Leaves NULL if the policy has none. */
bool policy_advisories(const Arguments *arguments, const Policy *policy, Advisories **advisories,
                       Error *error) MUST_USE;
