#include "audit/metrics/families.h"

/* clang-format off */
#define VALUES(...) (const char *const[]){__VA_ARGS__, NULL}

static const Label REFUSAL = {"reason", .values = VALUES(
    "not_allowed", "bad_host", "denied", "port_not_allowed", "tls_required",
    "method_not_allowed", "path_not_allowed", "ambiguous_path", "not_a_download",
    "not_redirected", "audit_not_allowed", "websocket_not_allowed", "tunnel_only", "not_http",
    "package_denied", "package_not_allowed", "package_not_listed", "package_too_new",
    "package_undated", "malware", "vulnerable", "digest_mismatch", "metadata_unreadable",
    "package_unknown", "push_not_allowed", "credential_misuse", "foreign_credential",
    "credential_expired", "credential_used_up", "credential_rate", "credential_unavailable",
    "budget_spent", "metadata_address", "link_local_address", "internal_address", "own_address",
    "host_mismatch", "malformed", "unsignable", "policy_changed", "not_tls", "guest_tls",
    "not_tcp", "forged_source", "head_limit", "field_limit", "path_limit", "body_limit",
    "connection_limit", "stream_limit", "buffer_limit", "name_limit", "check_limit",
    "signing_limit", "query_limit", "other")};
static const Label FAULT = {"reason", .values = VALUES(
    "upstream_unresolved", "upstream_unreachable", "connect_timeout", "parent_proxy",
    "upstream_tls", "upstream_closed", "upstream_malformed", "unscrubbable", "idle_timeout",
    "guest_closed", "sandbox_ended", "other")};
static const Label SANDBOX_CAUSE = {"cause", .values = VALUES(
    "finished", "removed", "idle", "lifetime", "timeout", "interrupted", "service_stopped",
    "killed", "failed", "agent_failed", "machine_failed", "sidecar_failed", "advisories_failed",
    "log_failed", "service_failed", "other")};
static const Label COMMAND_CAUSE = {"cause", .values = VALUES(
    "exit", "signal", "timeout", "memory", "processes", "disk", "abandoned", "other")};
static const Label CREDENTIAL_CAUSE = {"cause", .values = VALUES(
    "changed", "minted", "failed", "recovered", "other")};
static const Label ECOSYSTEM = {"ecosystem", .values = VALUES(
    "npm", "pypi", "cargo", "golang", "maven", "gem", "oci", "deb", "conda", "git", "other")};
static const Label CREDENTIAL = {"credential", .values = VALUES("other"), .learns = true};
static const Label VERSION = {"version", .values = VALUES(WEIR_VERSION)};
static const Label VERDICT = {"verdict", .values = VALUES("allow", "observe", "deny")};
static const Label CLASS = {"class", .values = VALUES("1xx", "2xx", "3xx", "4xx", "5xx", "other")};
static const Label ISOLATION = {"isolation", .values = VALUES(
    "microvm", "gvisor", "namespace", "attached", "other")};
static const Label STATE = {"state", .values = VALUES("running", "paused")};
static const Label PROVIDER = {"provider", .values = VALUES("anthropic", "openai", "other")};
static const Label KIND = {"kind", .values = VALUES("input", "cached", "output")};
static const Label SIGNAL = {"signal", .values = VALUES("traces", "logs")};

static const Microseconds REQUEST_BOUNDS[] = {
    5 * MILLISECOND, 10 * MILLISECOND, 25 * MILLISECOND, 50 * MILLISECOND, 100 * MILLISECOND,
    250 * MILLISECOND, 500 * MILLISECOND, SECOND, 2500 * MILLISECOND, 5 * SECOND, 10 * SECOND,
    30 * SECOND, MINUTE, 5 * MINUTE, 0};
static const Microseconds COMMAND_BOUNDS[] = {
    10 * MILLISECOND, 50 * MILLISECOND, 250 * MILLISECOND, SECOND, 5 * SECOND, 15 * SECOND, MINUTE,
    5 * MINUTE, 15 * MINUTE, HOUR, 0};

const Family FAMILIES[METRIC_COUNT] = {
    [METRIC_BUILD] = {"weir_build_info", "gauge",
        .help = "Always 1.", .labels = {&VERSION}},
    [METRIC_REQUESTS] = {"weir_requests_total", "counter",
        .help = "HTTP requests that were judged.", .labels = {&VERDICT}},
    [METRIC_UNATTRIBUTED] = {"weir_unattributed_requests_total", "counter",
        .help = "HTTP requests whose process is not known."},
    [METRIC_RESPONSES] = {"weir_responses_total", "counter",
        .help = "Ends of the requests that were let through, by status.", .labels = {&CLASS}},
    [METRIC_REQUEST_DURATION] = {"weir_request_duration_seconds", "histogram",
        .help = "From a request to the end of its response.", .bounds = REQUEST_BOUNDS},
    [METRIC_TUNNELS] = {"weir_tunnels_total", "counter",
        .help = "Tunnels that have ended."},
    [METRIC_LOOKUPS] = {"weir_dns_queries_total", "counter",
        .help = "DNS queries of guests.", .labels = {&VERDICT}},
    [METRIC_REFUSALS] = {"weir_refusals_total", "counter",
        .help = "Requests, connections and packets that were refused.", .labels = {&REFUSAL}},
    [METRIC_OBSERVED] = {"weir_observed_refusals_total", "counter",
        .help = "Requests that only observe mode let through.", .labels = {&REFUSAL}},
    [METRIC_FAULTS] = {"weir_faults_total", "counter",
        .help = "Allowed requests and tunnels that failed on the way.", .labels = {&FAULT}},
    [METRIC_SENT] = {"weir_sent_bytes_total", "counter",
        .help = "Sent by the requests and tunnels that have ended."},
    [METRIC_RECEIVED] = {"weir_received_bytes_total", "counter",
        .help = "Received by the requests and tunnels that have ended."},
    [METRIC_PACKAGES] = {"weir_packages_total", "counter",
        .help = "Downloads and refusals of packages.", .labels = {&ECOSYSTEM, &VERDICT}},
    [METRIC_CREDENTIAL_USES] = {"weir_credential_uses_total", "counter",
        .help = "Requests that were let through with a credential.", .labels = {&CREDENTIAL}},
    [METRIC_CREDENTIAL_MISUSES] = {"weir_credential_misuses_total", "counter",
        .help = "Requests that had a placeholder outside its scope.", .labels = {&CREDENTIAL}},
    [METRIC_CREDENTIAL_EVENTS] = {"weir_credential_events_total", "counter",
        .help = "What happened to the sources of secrets.", .labels = {&CREDENTIAL_CAUSE}},
    [METRIC_SCRUBBED] = {"weir_scrubbed_responses_total", "counter",
        .help = "Responses in which a secret was covered."},
    [METRIC_COMMANDS] = {"weir_commands_total", "counter",
        .help = "Commands that have ended.", .labels = {&COMMAND_CAUSE}},
    [METRIC_COMMAND_DURATION] = {"weir_command_duration_seconds", "histogram",
        .help = "How long commands ran.", .bounds = COMMAND_BOUNDS},
    [METRIC_SANDBOXES] = {"weir_sandboxes", "gauge",
        .help = "Sandboxes that have started and not ended.", .labels = {&ISOLATION, &STATE}},
    [METRIC_STARTS] = {"weir_sandbox_starts_total", "counter",
        .help = "Sandboxes that have started.", .labels = {&ISOLATION}},
    [METRIC_ENDS] = {"weir_sandbox_ends_total", "counter",
        .help = "Sandboxes that have ended.", .labels = {&SANDBOX_CAUSE}},
    [METRIC_MODEL_CALLS] = {"weir_model_calls_total", "counter",
        .help = "Calls to a model from inside a sandbox.", .labels = {&PROVIDER}},
    [METRIC_TOOL_CALLS] = {"weir_model_tool_calls_total", "counter",
        .help = "Tool calls that a model asked for.", .labels = {&PROVIDER}},
    [METRIC_TOKENS] = {"weir_model_tokens_total", "counter",
        .help = "Tokens, as the provider counts them. Input includes the cached ones.", .labels = {&PROVIDER, &KIND}},
    [METRIC_RECORDS] = {"weir_log_records_total", "counter",
        .help = "Records written to logs."},
    [METRIC_LOG_BYTES] = {"weir_log_bytes_total", "counter",
        .help = "Bytes written to logs."},
    [METRIC_READ_FAILURES] = {"weir_log_read_failures_total", "counter",
        .help = "Logs that could not be read to their end, and so are not fully counted."},
    [METRIC_UNSENT_LOGS] = {"weir_otlp_unsent_logs", "gauge",
        .help = "Logs of ended sandboxes that a collector does not have in full.", .labels = {&SIGNAL}},
    [METRIC_UNSENT_RECORDS] = {"weir_otlp_unsent_records", "gauge",
        .help = "Records of living sandboxes that a collector does not have.", .labels = {&SIGNAL}},
};
/* clang-format on */
