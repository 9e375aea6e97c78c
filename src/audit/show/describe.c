#include "audit/show/describe.h"

#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"

enum { LABEL_WIDTH = 9, HASH_DIGITS_SHOWN = 12, ARGUMENTS_SHOWN = 200, PHRASES_PER_TYPE = 16 };

/* Shown only if the record has the field. */
typedef struct {
    View before, field, after;
    void (*add)(Buffer *out, const JsonValue *value);
} Phrase;

static uint64_t number_of(const JsonValue *value)
{
    uint64_t number;
    return view_to_number(value->text, &number) ? number : 0;
}

static void plain(Buffer *out, const JsonValue *value)
{
    text_add_printable(out, value->text);
}

static void nothing(UNUSED Buffer *out, UNUSED const JsonValue *value)
{
}

static void short_hash(Buffer *out, const JsonValue *value)
{
    View algorithm, digits;
    bool named = view_cut(value->text, ':', &algorithm, &digits);
    text_add_printable(out, view_first(named ? digits : value->text, HASH_DIGITS_SHOWN));
}

static void size(Buffer *out, const JsonValue *value)
{
    buffer_add(out, view_of(size_text(number_of(value)).text));
}

static void duration(Buffer *out, const JsonValue *value)
{
    buffer_add(out, view_of(duration_text((Microseconds)MIN(number_of(value), INT64_MAX)).text));
}

/* In brackets if it is an IPv6 address, since a port may follow. */
static void host(Buffer *out, const JsonValue *value)
{
    bool bracketed = view_contains(value->text, VIEW(":"));
    buffer_add(out, view_of(bracketed ? "[" : ""));
    plain(out, value);
    buffer_add(out, view_of(bracketed ? "]" : ""));
}

static bool needs_quotes(View word)
{
    for (size_t i = 0; i < word.length; i++) {
        char byte = ascii_lower(word.data[i]);
        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '+' && byte <= ':') && byte != '_' &&
            byte != '=' && byte != '@')
            return true;
    }
    return word.length == 0;
}

/* Quoted as for a shell, so that a reader sees where each argument ends. */
static void words(Buffer *out, const JsonValue *list)
{
    for (const JsonValue *word = NULL; (word = json_next(list, word));) {
        View quote = view_of(needs_quotes(word->text) ? "'" : ""), part, rest = word->text;
        buffer_add_byte(out, ' ');
        buffer_add(out, quote);
        while (view_cut(rest, '\'', &part, &rest)) {
            text_add_printable(out, part);
            buffer_add(out, VIEW("'\\''"));
        }
        text_add_printable(out, part);
        buffer_add(out, quote);
    }
}

static void pairs(Buffer *out, const JsonValue *object)
{
    for (const JsonValue *member = NULL; (member = json_next(object, member));) {
        buffer_add(out, VIEW(", "));
        text_add_printable(out, member->key);
        buffer_add_byte(out, '=');
        plain(out, member);
    }
}

static void files(Buffer *out, const JsonValue *changes)
{
    static const char *const KINDS[] = {"added", "changed", "removed"};
    size_t shown = 0;
    for (size_t i = 0; i < COUNT(KINDS); i++) {
        uint64_t count = json_member_number(changes, KINDS[i]);
        if (count)
            buffer_format(out, "%s%" PRIu64 " %s", shown++ ? ", " : ", files: ", count, KINDS[i]);
    }
    if (json_member(changes, "incomplete"))
        buffer_add(out, VIEW(", not every file was seen"));
    if (shown > 0 && json_member(changes, "shared"))
        buffer_add(out, VIEW(" (other commands ran meanwhile)"));
}

/* clang-format off */
#define TEXT(literal) {literal, sizeof(literal) - 1}
#define SAY(before, field, after, add) {TEXT(before), TEXT(field), TEXT(after), add}
#define PORT SAY(":", "port", "", plain)
#define REASON SAY("  ", "reason", "", plain), SAY(": ", "detail", "", plain)
#define RULE SAY("  [", "rule", "]", plain)
#define DURATION SAY(" after ", "duration_us", "", duration)

static const struct {
    const char *label;
    Phrase phrases[PHRASES_PER_TYPE];
} WORDINGS[RECORD_TYPE_COUNT] = {
    [RECORD_SANDBOX_START] = {"start", {
        SAY("", "isolation", " sandbox", plain), SAY(" by ", "user", "", plain),
        SAY(" on ", "host", "", plain), SAY(", workspace ", "workspace", "", plain),
        SAY(", forked from ", "parent", "", plain), SAY(" at its record ", "parent_seq", "", plain),
        SAY("", "labels", "", pairs), SAY(", exposes", "exposed", "", words)}},
    [RECORD_SANDBOX_END] = {"end", {
        SAY("", "cause", "", plain), DURATION, SAY(": ", "detail", "", plain)}},
    [RECORD_SEAL] = {"seal", {SAY("by key ", "key", "", plain)}},
    [RECORD_SANDBOX_PAUSE] = {"pause", {{.add = NULL}}},
    [RECORD_SANDBOX_RESUME] = {"resume", {{.add = NULL}}},
    [RECORD_SNAPSHOT] = {"snapshot", {
        SAY("", "snapshot", "", plain), SAY(" (", "cause", ")", plain), DURATION}},
    [RECORD_COPY] = {"copy", {
        SAY("", "direction", " ", plain), SAY("", "path", "", plain), SAY(" ", "length", "", size),
        REASON}},
    [RECORD_PORT] = {"port", {
        SAY("", "action", " ", plain), SAY("", "port", "", plain),
        SAY(" at 127.0.0.1:", "host_port", "", plain), REASON}},
    [RECORD_POLICY] = {"policy", {SAY("", "hash", "", short_hash)}},
    [RECORD_COMMAND_START] = {"command", {
        SAY("#", "command", " ", plain), SAY("", "cwd", " ", plain), SAY("$", "argv", "", words)}},
    [RECORD_COMMAND_OUTPUT] = {"output", {
        SAY("#", "command", " ", plain), SAY("(", "omitted", " not recorded)", size)}},
    [RECORD_COMMAND_END] = {"exit", {
        SAY("#", "command", "", plain), SAY(" status ", "exit_code", "", plain),
        SAY(" signal ", "signal", "", plain), SAY(" (", "cause", ")", plain), DURATION,
        SAY("", "files", "", files)}},
    [RECORD_PROCESS] = {"process", {
        SAY("", "pid", "", plain), SAY(" from ", "parent", "", plain), SAY(":", "argv", "", words),
        SAY(" ...", "partial", "", nothing), SAY("records are missing: ", "reason", "", plain),
        SAY(", ", "omitted", " of them", plain)}},
    [RECORD_ATTRIBUTION] = {"owner", {
        SAY("of connection ", "connection", "", plain), SAY(": pid ", "pid", "", plain), REASON}},
    [RECORD_LLM] = {"llm", {
        SAY("", "provider", " ", plain), SAY("", "model", "", plain),
        SAY(", ", "input_tokens", " tokens in", plain),
        SAY(" (", "cached_tokens", " cached)", plain), SAY(", ", "output_tokens", " out", plain),
        SAY(", ended by ", "finish_reason", "", plain), SAY(", in part", "partial", "", nothing),
        REASON}},
    [RECORD_TOKEN] = {"token", {
        SAY("for credential ", "credential", "", plain), SAY(", asked of ", "host", "", host), PORT,
        SAY("", "path", "", plain)}},
    [RECORD_CREDENTIAL] = {"secret", {
        SAY("of ", "credential", "", plain), SAY(" ", "cause", "", plain),
        SAY(": ", "detail", "", plain)}},
    [RECORD_DNS] = {"dns", {
        SAY("lookup of ", "host", "", plain), SAY(" (", "query_type", ")", plain),
        SAY(" -> ", "address", "", plain), SAY("", "count", " lookups", plain), REASON, RULE}},
    [RECORD_PACKET] = {"packet", {
        SAY("", "protocol", " ", plain), SAY("packet to ", "address", "", host), PORT,
        SAY(" (", "host", ")", plain), SAY(", ", "length", "", size),
        SAY(", count ", "count", "", plain), REASON}},
    [RECORD_CONNECT] = {"connect", {
        SAY("", "protocol", " ", plain), SAY("connection to ", "host", "", host), PORT,
        SAY(" at ", "address", "", plain), SAY(", SNI ", "sni", "", plain),
        SAY(" via ", "via", "", plain), SAY(", asked by ", "initiator", "", plain), REASON, RULE}},
    [RECORD_CONNECT_END] = {"close", {
        SAY("", "host", "", host), PORT, SAY(", sent ", "bytes_sent", "", size),
        SAY(", received ", "bytes_received", "", size), DURATION, REASON}},
    [RECORD_REQUEST] = {"request", {
        SAY("", "method", " ", plain), SAY("", "scheme", "://", plain), SAY("", "host", "", host),
        PORT, SAY("", "path", "", plain), SAY("?", "query_keys", "", plain),
        SAY(" with credential ", "credential", "", plain), SAY(", SNI ", "sni", "", plain),
        SAY(", connected to ", "destination", "", plain), SAY(" via ", "via", "", plain),
        SAY(", asked by ", "initiator", "", plain),
        SAY(", redirected from request ", "follows", "", plain),
        SAY(", in place of request ", "repeats", "", plain), REASON, RULE}},
    [RECORD_RESPONSE] = {"response", {SAY("to request ", "request", "", plain)}},
    [RECORD_PACKAGE] = {"package", {
        SAY("", "purl", "", plain), SAY(", ", "length", "", size),
        SAY(", sha256 ", "sha256", "", short_hash), SAY(", in part", "partial", "", nothing),
        REASON, RULE}},
};

static const Phrase RESPONSE[PHRASES_PER_TYPE] = {
    SAY(" -> ", "status", "", plain), SAY(", ", "bytes_received", "", size),
    SAY(" in ", "duration_us", "", duration),
    SAY(", a secret was scrubbed", "scrubbed", "", nothing),
    SAY("  FAILED ", "reason", "", plain),
    SAY(": ", "detail", "", plain),
};

/* A response with a verdict has a line of its own, which is all that --denied shows of it. */
static const Phrase REFUSED_BODY[PHRASES_PER_TYPE] = {
    SAY("body of request ", "request", "", plain), SAY(" to ", "host", "", host), PORT,
    SAY(", after ", "bytes_sent", "", size), REASON, RULE,
};
/* clang-format on */

static bool goes_without_saying(const JsonValue *record, const JsonValue *value)
{
    if (view_equals(value->key, VIEW("cause")))
        return json_member(record, "exit_code") && view_equals(value->text, VIEW("exit"));
    /* It names the rule's kind, and beside port 443 would read as "not encrypted". */
    if (view_equals(value->key, VIEW("protocol")))
        return view_equals(value->text, VIEW("http"));
    if (!view_equals(value->key, VIEW("port")))
        return false;
    View scheme = json_member_text(record, "scheme");
    return view_equals(scheme, number_of(value) == 80 ? VIEW("http") : VIEW("https")) &&
           (number_of(value) == 80 || number_of(value) == 443);
}

static void add_phrases(Buffer *out, const Phrase *phrases, const JsonValue *record)
{
    for (size_t i = 0; i < PHRASES_PER_TYPE && phrases[i].field.data; i++) {
        const JsonValue *value = json_find(record, phrases[i].field);
        if (!value || goes_without_saying(record, value))
            continue;
        buffer_add(out, phrases[i].before);
        phrases[i].add(out, value);
        buffer_add(out, phrases[i].after);
    }
}

static void begin_line(Buffer *out, const JsonValue *record, View label)
{
    View time = view_after(json_member_text(record, "time"), strlen("2000-01-01T"));
    text_add_printable(out, view_first(time, strlen("00:00:00.000")));
    buffer_add(out, VIEW("  "));
    text_add_printable(out, view_first(label, LABEL_WIDTH - 1));
    for (size_t width = MIN(label.length, LABEL_WIDTH - 1); width < LABEL_WIDTH; width++)
        buffer_add_byte(out, ' ');
}

/* Each line has the bar before it, so that output cannot pass for a line of weir's. */
static void add_output(Buffer *out, const JsonValue *record)
{
    View rest = json_member_text(record, "output"), line, cell;
    for (bool first = !json_member(record, "omitted"); view_next(&rest, '\n', &line);
         first = false) {
        buffer_add(out, view_of(first ? "" : "\n"));
        begin_line(out, record, json_member_text(record, "stream"));
        buffer_add_byte(out, '#');
        buffer_add_number(out, json_member_number(record, "command"));
        buffer_add(out, VIEW(" | "));
        line.length -= view_ends_with(line, VIEW("\r"));
        while (view_cut(line, '\t', &cell, &line)) {
            text_add_printable(out, cell);
            buffer_add_byte(out, '\t');
        }
        text_add_printable(out, cell);
    }
}

View describe_label(const Match *match)
{
    if (match_is_denied(match))
        return match_is_refused(match) ? VIEW("REFUSED") : VIEW("OBSERVED");
    return view_of(WORDINGS[match->type].label);
}

static void add_link_to_call(const Links *links, Buffer *out)
{
    if (links->ambiguous) {
        buffer_add(out, VIEW("  [several tool calls fit]"));
        return;
    }
    buffer_add(out, VIEW("  [tool call "));
    text_add_printable(out, links->tool_call_id);
    buffer_add(out, links->call ? VIEW(", inferred]") : VIEW("]"));
}

void describe_content(const Match *match, Buffer *out)
{
    bool denied = match_is_denied(match), response = match->type == RECORD_RESPONSE;
    add_phrases(out, response && denied ? REFUSED_BODY : WORDINGS[match->type].phrases,
                match->record);
    if (denied)
        buffer_format(out, "  (record %" PRIu64 ")", match->seq);
    else if (response)
        describe_response(match, out);
    else if ((match->type == RECORD_PROCESS && match->links.begins_call) ||
             (match->type == RECORD_COMMAND_START && match->links.tool_call_id.length > 0))
        add_link_to_call(&match->links, out);
}

/* As in "#2 curl[57] ". The name is the guest's to choose, so it is cut at a blank. */
static void add_owner(const Match *match, Buffer *out)
{
    const Links *links = &match->links;
    bool is_process = match->type == RECORD_PROCESS;
    if (!is_process && match->type != RECORD_REQUEST && match->type != RECORD_CONNECT &&
        match->type != RECORD_DNS && match->type != RECORD_PACKET)
        return;
    if (links->unattributed)
        buffer_add(out, VIEW("(unattributed) "));
    if (links->command) {
        buffer_add_byte(out, '#');
        buffer_add_number(out, links->command);
        buffer_add_byte(out, ' ');
    }
    if (is_process || !links->pid)
        return;
    View name, rest;
    view_cut(links->program, ' ', &rest, &name);
    while (view_cut(rest, '/', &name, &rest))
        continue;
    text_add_printable(out, name);
    buffer_add_byte(out, '[');
    buffer_add_number(out, links->pid);
    buffer_add(out, VIEW("] "));
}

void describe_call(const ToolCall *call, Buffer *out)
{
    text_add_printable(out, call->id);
    buffer_add_byte(out, ' ');
    text_add_printable(out, call->name);
    buffer_add_byte(out, ' ');
    text_add_printable(out, view_first(call->arguments, ARGUMENTS_SHOWN));
    buffer_add(out, view_of(call->arguments.length > ARGUMENTS_SHOWN ? "..." : ""));
}

static void add_calls(Buffer *out, const JsonValue *record)
{
    const JsonValue *calls = json_member(record, "tool_calls");
    for (const JsonValue *item = NULL; (item = json_next(calls, item));) {
        buffer_add_byte(out, '\n');
        begin_line(out, record, VIEW("call"));
        ToolCall call = {0};
        tool_call_read(item, &call);
        describe_call(&call, out);
    }
}

void describe_record(const Match *match, Buffer *out)
{
    const JsonValue *record = match->record;
    bool output = match->type == RECORD_COMMAND_OUTPUT;
    if (!output || json_member(record, "omitted") || !json_member(record, "output")) {
        begin_line(out, record, describe_label(match));
        add_owner(match, out);
        describe_content(match, out);
    }
    if (output)
        add_output(out, record);
    else if (match->type == RECORD_LLM)
        add_calls(out, record);
}

void describe_response(const Match *response, Buffer *out)
{
    if (match_is_denied(response))
        buffer_format(out, " -> body refused, as request %" PRIu64,
                      match_number(response, "request"));
    else
        add_phrases(out, RESPONSE, response->record);
}

void describe_heading(const Match *match, Buffer *out)
{
    buffer_add(out, VIEW("sandbox "));
    text_add_printable(out, match_text(match, "sandbox"));
    buffer_add(out, VIEW(", "));
    text_add_printable(out, view_first(match_text(match, "time"), strlen("2000-01-01")));
    buffer_add(out, VIEW(" UTC"));
}

bool describe_is_routine(const Match *match)
{
    if (match->type == RECORD_SEAL || match->type == RECORD_ATTRIBUTION)
        return true;
    return (match->type == RECORD_CONNECT_END ||
            (match->type == RECORD_DNS && !json_member(match->record, "address"))) &&
           !json_member(match->record, "reason");
}
