#include "cli/subcommands.h"

const Subcommand WEIR_COMMAND = {
    .name = "weir",
    .summary = "Runs commands in a sandbox whose only way out is a policy proxy.",
    .children = (const Subcommand *const[]){&RUN_SUBCOMMAND, &SERVE_SUBCOMMAND, &SANDBOX_SUBCOMMAND,
                                            &MCP_SUBCOMMAND, &ATTACH_SUBCOMMAND, &POLICY_SUBCOMMAND,
                                            &LOG_SUBCOMMAND, &DOCTOR_SUBCOMMAND, NULL},
    .example = "weir run -- npm install",
};
