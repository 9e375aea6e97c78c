#include "audit/metrics/meter.h"

#include <stdlib.h>

#include "base/memory.h"
#include "trace/log.h"
#include "trace/pairing.h"

enum { PAIRING_SLOTS = 256 };

/* An origin gives the number of tokens, and one lie must not drown a host's counter for good. */
enum { MOST_TOKENS = 100 * 1000 * 1000 };

struct Meter {
    Series *series;
    Microseconds since;
    char *isolation;
    uint64_t *gauge; /* in which the sandbox stands, from its start to its end */
    Pairing pairings[PAIRING_SLOTS];
};

Meter *meter_new(Series *series, Microseconds since)
{
    Meter *meter = NEW(Meter);
    meter->series = series;
    meter->since = since;
    return meter;
}

/* With no state, the sandbox leaves the gauge. */
static void enter_state(Meter *meter, const char *state)
{
    if (meter->gauge)
        --*meter->gauge;
    meter->gauge = state ? series_at(meter->series, METRIC_SANDBOXES,
                                     LABELS(view_of(meter->isolation), view_of(state)))
                         : NULL;
    if (meter->gauge)
        ++*meter->gauge;
}

void meter_free(Meter *meter)
{
    enter_state(meter, NULL);
    free(meter->isolation);
    free(meter);
}

static void add(Meter *meter, Metric metric, LabelValues values, uint64_t amount)
{
    *series_at(meter->series, metric, values) += amount;
}

static void observe(Meter *meter, Metric histogram, const Match *match)
{
    uint64_t duration = match_number(match, "duration_us");
    series_observe(meter->series, histogram, (Microseconds)MIN(duration, (uint64_t)INT64_MAX));
}

static View verdict_of(const Match *match)
{
    if (!match_is_denied(match))
        return VIEW("allow");
    return match_is_refused(match) ? VIEW("deny") : VIEW("observe");
}

static bool pairs_up(Meter *meter, const Match *match, const uint64_t *counter)
{
    return json_member(match->record, "connection") &&
           pairing_repeats(meter->pairings, PAIRING_SLOTS, match_number(match, "connection"),
                           counter, match->type);
}

static void count_refusal(Meter *meter, const Match *match)
{
    if (!match_is_refused(match))
        return;
    uint64_t *counter =
        series_at(meter->series, METRIC_REFUSALS, LABELS(match_text(match, "reason")));
    if (!pairs_up(meter, match, counter))
        *counter += MAX(match_number(match, "count"), 1);
}

static void count_credentials(Meter *meter, const Match *match)
{
    bool is_misuse = view_equals(match_text(match, "reason"), VIEW("credential_misuse"));
    if (!is_misuse && match_is_refused(match))
        return;
    for (View names = match_text(match, "credential"), name; view_next(&names, ',', &name);)
        add(meter, is_misuse ? METRIC_CREDENTIAL_MISUSES : METRIC_CREDENTIAL_USES, LABELS(name), 1);
}

static void count_request(Meter *meter, const Match *match)
{
    add(meter, METRIC_REQUESTS, LABELS(verdict_of(match)), 1);
    add(meter, METRIC_UNATTRIBUTED, NO_LABELS, match->links.unattributed);
    if (match_is_denied(match) && !match_is_refused(match))
        add(meter, METRIC_OBSERVED, LABELS(match_text(match, "reason")), 1);
    count_refusal(meter, match);
    count_credentials(meter, match);
}

static void count_transfer(Meter *meter, const Match *match)
{
    add(meter, METRIC_SENT, NO_LABELS, match_number(match, "bytes_sent"));
    add(meter, METRIC_RECEIVED, NO_LABELS, match_number(match, "bytes_received"));
    if (!match_is_denied(match) && match_text(match, "reason").length > 0)
        add(meter, METRIC_FAULTS, LABELS(match_text(match, "reason")), 1);
    count_refusal(meter, match);
}

static void count_response(Meter *meter, const Match *match)
{
    const char class[] = {(char)('0' + MIN(match_number(match, "status") / 100, 9)), 'x', 'x', 0};
    add(meter, METRIC_RESPONSES, LABELS(view_of(class)), 1);
    add(meter, METRIC_SCRUBBED, NO_LABELS, json_member(match->record, "scrubbed") != NULL);
    observe(meter, METRIC_REQUEST_DURATION, match);
    count_transfer(meter, match);
}

static void count_tunnel(Meter *meter, const Match *match)
{
    add(meter, METRIC_TUNNELS, NO_LABELS, 1);
    count_transfer(meter, match);
}

static void count_lookup(Meter *meter, const Match *match)
{
    add(meter, METRIC_LOOKUPS, LABELS(verdict_of(match)), MAX(match_number(match, "count"), 1));
}

static void count_package(Meter *meter, const Match *match)
{
    View ecosystem, name;
    view_cut(view_after(match_text(match, "purl"), strlen("pkg:")), '/', &ecosystem, &name);
    add(meter, METRIC_PACKAGES, LABELS(ecosystem, verdict_of(match)), 1);
}

static void count_model_call(Meter *meter, const Match *match)
{
    static const struct {
        const char *kind, *field;
    } TOKENS[] = {
        {"input", "input_tokens"}, {"cached", "cached_tokens"}, {"output", "output_tokens"}};
    View provider = match_text(match, "provider");
    add(meter, METRIC_MODEL_CALLS, LABELS(provider), 1);
    for (size_t i = 0; i < COUNT(TOKENS); i++)
        add(meter, METRIC_TOKENS, LABELS(provider, view_of(TOKENS[i].kind)),
            MIN(match_number(match, TOKENS[i].field), MOST_TOKENS));
    const JsonValue *calls = json_member(match->record, "tool_calls");
    for (const JsonValue *call = NULL; (call = json_next(calls, call));)
        add(meter, METRIC_TOOL_CALLS, LABELS(provider), 1);
}

static void count_credential_event(Meter *meter, const Match *match)
{
    add(meter, METRIC_CREDENTIAL_EVENTS, LABELS(match_text(match, "cause")), 1);
}

static void count_command(Meter *meter, const Match *match)
{
    add(meter, METRIC_COMMANDS, LABELS(match_text(match, "cause")), 1);
    observe(meter, METRIC_COMMAND_DURATION, match);
}

static void count_start(Meter *meter, const Match *match)
{
    add(meter, METRIC_STARTS, LABELS(match_text(match, "isolation")), 1);
}

/* Whether a killed sandbox's log is read before or after its recovery is chance. */
static void count_end(Meter *meter, const Match *match)
{
    View cause = match_text(match, "cause");
    add(meter, METRIC_ENDS,
        LABELS(view_equals(cause, VIEW(CAUSE_RECOVERED)) ? VIEW("killed") : cause), 1);
}

static void (*const COUNTERS[RECORD_TYPE_COUNT + 1])(Meter *meter, const Match *match) = {
    [RECORD_SANDBOX_START] = count_start, [RECORD_SANDBOX_END] = count_end,
    [RECORD_COMMAND_END] = count_command, [RECORD_CREDENTIAL] = count_credential_event,
    [RECORD_DNS] = count_lookup,          [RECORD_PACKET] = count_refusal,
    [RECORD_CONNECT] = count_refusal,     [RECORD_CONNECT_END] = count_tunnel,
    [RECORD_REQUEST] = count_request,     [RECORD_RESPONSE] = count_response,
    [RECORD_PACKAGE] = count_package,     [RECORD_LLM] = count_model_call,
};

static void follow_state(Meter *meter, const Match *match)
{
    if (match->type == RECORD_SANDBOX_START && !meter->isolation)
        meter->isolation = string_copy(match_text(match, "isolation"));
    if (match->type == RECORD_SANDBOX_START || match->type == RECORD_SANDBOX_RESUME)
        enter_state(meter, "running");
    else if (match->type == RECORD_SANDBOX_PAUSE)
        enter_state(meter, "paused");
    else if (match->type == RECORD_SANDBOX_END)
        enter_state(meter, NULL);
}

void meter_take(Meter *meter, const Match *match)
{
    follow_state(meter, match);
    if (match->time < meter->since)
        return;
    meter->since = 0; /* the clock may yet be set back */
    add(meter, METRIC_RECORDS, NO_LABELS, 1);
    add(meter, METRIC_LOG_BYTES, NO_LABELS, match->line.length + 1);
    if (COUNTERS[match->type])
        COUNTERS[match->type](meter, match);
}

void meter_note_writer_gone(Meter *meter)
{
    add(meter, METRIC_ENDS, LABELS(VIEW("killed")), meter->gauge != NULL);
    enter_state(meter, NULL);
}
