/* `weir`, and what stands directly under it. Each of those is defined in the file of its name. */
#pragma once

#include "cli/subcommand.h"

/* clang-format off */
#define OTLP_OPTION \
    {"otlp", "URL", "send traces and logs there (default: $OTEL_EXPORTER_OTLP_ENDPOINT)", false}
/* clang-format on */

extern const Subcommand WEIR_COMMAND;
extern const Subcommand RUN_SUBCOMMAND;
extern const Subcommand SERVE_SUBCOMMAND;
extern const Subcommand SANDBOX_SUBCOMMAND;
extern const Subcommand MCP_SUBCOMMAND;
extern const Subcommand ATTACH_SUBCOMMAND;
extern const Subcommand POLICY_SUBCOMMAND;
extern const Subcommand LOG_SUBCOMMAND;
extern const Subcommand DOCTOR_SUBCOMMAND;
