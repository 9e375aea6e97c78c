/* `weir`, and what stands directly under it. Each of those is defined in the file of its name. */
#pragma once

#include "cli/subcommand.h"

/* Options that several of them take. */
/* clang-format off */
#define OTLP_OPTION \
    {"otlp", "URL", "send traces and logs there (default: $OTEL_EXPORTER_OTLP_ENDPOINT)", false}
#define POLICY_OPTION \
    {"policy", "FILE", "the policy (default: the user's or the system's weir/policy.yaml)", false}
#define LABEL_OPTION {"label", "KEY=VALUE", "record a label with the sandbox", true}
#define PCAP_OPTION {"pcap", "FILE", "capture the sandbox's packets", false}
#define SUMMARY_OPTIONS \
    {"summary", "FILE", "write the summary as JSON, with the log's last hash", false}, \
    {"quiet", NULL, "print no summary", false}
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
