#include "audit/otlp/spans.h"

#include "audit/otlp/attributes.h"

/* One record's turn. */
typedef struct {
    OpenSpans *spans;
    const char *sandbox;
    const Match *match;
} Turn;

static bool has(const Turn *turn, const char *field)
{
    return json_member(turn->match->record, field) != NULL;
}

static void copy(const Turn *turn, OpenSpan *span, const Renaming *table)
{
    attributes_copy(span_attributes(span, &(Json){0}), turn->match->record, table);
}

static void set_text(OpenSpan *span, const char *name, View text)
{
    attribute_text(span_attributes(span, &(Json){0}), name, text);
}

/* A span that begins at the record, under the process or command behind it. */
static OpenSpan draft(const Turn *turn, SpanKind kind, View name)
{
    const Match *match = turn->match;
    OpenSpan span = {
        .trace = trace_of(turn->sandbox, &match->links),
        .id = span_of_record(turn->sandbox, match->seq),
        .parent = span_of_owner(turn->sandbox, &match->links),
        .kind = kind,
        .start = match->time,
        .command = match->links.command,
    };
    buffer_add(&span.name, name);
    attributes_of_links(span_attributes(&span, &(Json){0}), &match->links);
    return span;
}

static void add_to_name(OpenSpan *span, View word)
{
    buffer_add(&span->name, view_of(word.length > 0 ? " " : ""));
    buffer_add(&span->name, word);
}

static void fail_with_number(OpenSpan *span, uint64_t number)
{
    AUTO_BUFFER Buffer digits = {0};
    buffer_add_number(&digits, number);
    span_fail(span, buffer_view(&digits), (View){0});
}

/* A refusal and a fault are both errors. What observe mode let through is not one. */
static void note_outcome(const Turn *turn, OpenSpan *span)
{
    View reason = match_text(turn->match, "reason"), detail = match_text(turn->match, "detail");
    if (reason.length > 0 && !has(turn, "enforced"))
        span_fail(span, reason, detail.length > 0 ? detail : reason);
}

static const Renaming RULING[] = {{"verdict", "weir.verdict"},     {"reason", "weir.reason"},
                                  {"rule", "weir.rule"},           {"enforced", "weir.enforced"},
                                  {"host", "server.address"},      {"port", "server.port"},
                                  {"initiator", "weir.initiator"}, {0}};

/* What was refused is over at once. */
static SpanId open_judged(const Turn *turn, OpenSpan span)
{
    copy(turn, &span, RULING);
    note_outcome(turn, &span);
    OpenSpan *opened = span_open(turn->spans, span, true);
    if (match_is_refused(turn->match))
        span_close(turn->spans, opened, span.start);
    return span.id;
}

static SpanId close_judged(const Turn *turn, OpenSpan *span)
{
    SpanId id = span->id;
    attribute_flag(span_attributes(span, &(Json){0}), "weir.cut", match_is_refused(turn->match));
    note_outcome(turn, span);
    span_close(turn->spans, span, turn->match->time);
    return id;
}

static SpanId take_other(const Turn *turn)
{
    const Links *links = &turn->match->links;
    return links->request_record ? span_of_record(turn->sandbox, links->request_record)
                                 : span_of_owner(turn->sandbox, links);
}

/* The sandbox */

static SpanId take_sandbox_start(const Turn *turn)
{
    OpenSpan span = draft(turn, SPAN_INTERNAL, VIEW("sandbox"));
    span.id = span_of_sandbox(turn->sandbox);
    span.parent = (SpanId){0};
    return span_open(turn->spans, span, true)->id;
}

static SpanId take_sandbox_end(const Turn *turn)
{
    SpanId id = span_of_sandbox(turn->sandbox);
    OpenSpan *span = span_find(turn->spans, id);
    View cause = match_text(turn->match, "cause");
    if (span) {
        set_text(span, "weir.cause", cause);
        if (view_ends_with(cause, VIEW("failed")))
            span_fail(span, cause, match_text(turn->match, "detail"));
        span_close(turn->spans, span, turn->match->time);
    }
    open_spans_close_all(turn->spans, turn->match->time);
    return id;
}

/* Commands, processes and tool calls */

static OpenSpan draft_program(const Turn *turn, SpanKind kind)
{
    static const Renaming FIELDS[] = {{"argv", "process.command_args"},
                                      {"cwd", "process.working_directory"},
                                      {"parent", "process.parent_pid"},
                                      {0}};
    const JsonValue *first = json_next(json_member(turn->match->record, "argv"), NULL);
    View name = {0};
    for (View rest = first ? first->text : name; view_next(&rest, '/', &name);)
        continue;
    OpenSpan span = draft(turn, kind, name.length > 0 ? name : VIEW("process"));
    set_text(&span, "process.executable.name", name);
    copy(turn, &span, FIELDS);
    return span;
}

static SpanId take_command_start(const Turn *turn)
{
    const Links *links = &turn->match->links;
    OpenSpan span = draft_program(turn, SPAN_CLIENT);
    if (links->trace_id.length > 0) {
        span.id = span_of_command(turn->sandbox, links);
        span.parent = span_named(links->parent_span_id);
    }
    return span_open(turn->spans, span, true)->id;
}

static SpanId take_command_end(const Turn *turn)
{
    static const Renaming FIELDS[] = {{"exit_code", "process.exit.code"},
                                      {"signal", "weir.signal"},
                                      {"cause", "weir.cause"},
                                      {0}};
    static const Renaming FILES[] = {{"added", "weir.files.added"},
                                     {"changed", "weir.files.changed"},
                                     {"removed", "weir.files.removed"},
                                     {0}};
    const Match *match = turn->match;
    open_spans_close_command(turn->spans, match->links.command);
    SpanId id = span_of_command(turn->sandbox, &match->links);
    OpenSpan *span = match->links.trace_id.length > 0 ? span_find(turn->spans, id) : NULL;
    if (!span)
        return id;
    copy(turn, span, FIELDS);
    attributes_copy(span_attributes(span, &(Json){0}), json_member(match->record, "files"), FILES);
    View cause = match_text(turn->match, "cause");
    if (cause.length > 0 && !view_equals(cause, VIEW("exit")))
        span_fail(span, cause, (View){0});
    else if (match_number(turn->match, "exit_code") != 0)
        fail_with_number(span, match_number(turn->match, "exit_code"));
    span_close(turn->spans, span, match->time);
    return id;
}

/* The log has no record of a tool's start, so the call's span begins with its first process. */
static SpanId open_call(const Turn *turn, SpanId parent)
{
    Match call = *turn->match;
    call.links.pid = 0;
    const ToolCall *asked = call.links.call;
    SpanId id = span_of_call(turn->sandbox, asked);
    if (span_find(turn->spans, id))
        return id;
    OpenSpan span = draft(&(Turn){NULL, turn->sandbox, &call}, SPAN_INTERNAL, VIEW("execute_tool"));
    add_to_name(&span, asked->name);
    span.id = id;
    span.parent = parent;
    span.link = span_of_record(turn->sandbox, asked->record);
    set_text(&span, "gen_ai.operation.name", VIEW("execute_tool"));
    set_text(&span, "gen_ai.tool.name", asked->name);
    set_text(&span, "gen_ai.tool.call.arguments", asked->arguments);
    return span_open(turn->spans, span, false)->id;
}

static SpanId take_process(const Turn *turn)
{
    const Links *links = &turn->match->links;
    if (!has(turn, "pid")) /* it says that processes were missed */
        return take_other(turn);
    OpenSpan span = draft_program(turn, SPAN_INTERNAL);
    span.parent = links->parent_process ? span_of_record(turn->sandbox, links->parent_process)
                                        : span_of_command(turn->sandbox, links);
    if (links->call && links->begins_call)
        span.parent = open_call(turn, span.parent);
    return span_open(turn->spans, span, false)->id;
}

/* Requests and model calls */

static bool is_known_method(View method)
{
    static const char *const METHODS[] = {"GET",     "HEAD",    "POST",  "PUT",  "DELETE",
                                          "CONNECT", "OPTIONS", "TRACE", "PATCH"};
    for (size_t i = 0; i < COUNT(METHODS); i++)
        if (view_equals(method, view_of(METHODS[i])))
            return true;
    return false;
}

/* Without the query, whose values are not recorded. */
static void set_url(const Turn *turn, OpenSpan *span)
{
    if (!has(turn, "scheme") || !has(turn, "host"))
        return;
    AUTO_BUFFER Buffer url = {0};
    match_add_url(turn->match, &url);
    set_text(span, "url.full", buffer_view(&url));
}

static SpanId take_request(const Turn *turn)
{
    static const Renaming FIELDS[] = {
        {"credential", "weir.credential"}, {"purl", "weir.purl"}, {0}};
    View method = match_text(turn->match, "method"), protocol, version;
    bool is_known = is_known_method(method);
    OpenSpan span = draft(turn, SPAN_CLIENT, is_known ? method : VIEW("HTTP"));
    set_text(&span, "http.request.method", is_known ? method : VIEW("_OTHER"));
    set_text(&span, "http.request.method_original", is_known ? (View){0} : method);
    set_url(turn, &span);
    view_cut(match_text(turn->match, "protocol"), '/', &protocol, &version);
    set_text(&span, "network.protocol.version", version);
    copy(turn, &span, FIELDS);
    return open_judged(turn, span);
}

static OpenSpan *request_of(const Turn *turn)
{
    return span_find(turn->spans, span_of_record(turn->sandbox, turn->match->links.request_record));
}

static SpanId take_response(const Turn *turn)
{
    static const Renaming FIELDS[] = {{"status", "http.response.status_code"},
                                      {"bytes_sent", "weir.bytes_sent"},
                                      {"bytes_received", "weir.bytes_received"},
                                      {0}};
    OpenSpan *span = request_of(turn);
    if (!span)
        return take_other(turn);
    copy(turn, span, FIELDS);
    note_outcome(turn, span);
    if (match_number(turn->match, "status") >= 400)
        fail_with_number(span, match_number(turn->match, "status"));
    return close_judged(turn, span);
}

/* A model call takes its request's place, and has the request under it. */
static SpanId take_llm(const Turn *turn)
{
    static const Renaming FIELDS[] = {{"provider", "gen_ai.provider.name"},
                                      {"model", "gen_ai.response.model"},
                                      {"response_id", "gen_ai.response.id"},
                                      {"input_tokens", "gen_ai.usage.input_tokens"},
                                      {"output_tokens", "gen_ai.usage.output_tokens"},
                                      {"cached_tokens", "gen_ai.usage.cache_read.input_tokens"},
                                      {"host", "server.address"},
                                      {"reason", "weir.reason"},
                                      {0}};
    OpenSpan span = draft(turn, SPAN_CLIENT, VIEW("chat")), *request = request_of(turn);
    add_to_name(&span, match_text(turn->match, "model"));
    set_text(&span, "gen_ai.operation.name", VIEW("chat"));
    copy(turn, &span, FIELDS);
    attribute_list_of(span_attributes(&span, &(Json){0}), "gen_ai.response.finish_reasons",
                      match_text(turn->match, "finish_reason"));
    if (view_equals(match_text(turn->match, "reason"), VIEW("model_error")))
        note_outcome(turn, &span);
    if (request) {
        span.start = request->start;
        request->parent = span.id;
    }
    span_close(turn->spans, span_open(turn->spans, span, true), turn->match->time);
    return span.id;
}

/* Tunnels, and what was refused before it could make a request */

static OpenSpan draft_transport(const Turn *turn, View name)
{
    static const Renaming FIELDS[] = {
        {"protocol", "weir.protocol"}, {"address", "network.peer.address"}, {0}};
    OpenSpan span = draft(turn, SPAN_CLIENT, name);
    copy(turn, &span, FIELDS);
    return span;
}

/* A connection for HTTP has no span, since its requests do. One tunnel may try many addresses. */
static SpanId take_connect(const Turn *turn)
{
    SpanId id = span_of_connection(turn->sandbox, match_number(turn->match, "connection"));
    if (!has(turn, "connection") || view_equals(match_text(turn->match, "protocol"), VIEW("http")))
        return take_other(turn);
    bool is_refused = match_is_refused(turn->match);
    if (!is_refused && span_find(turn->spans, id))
        return id;
    OpenSpan span = draft_transport(turn, VIEW("connect"));
    span.id = is_refused ? span.id : id;
    return open_judged(turn, span);
}

static SpanId take_connect_end(const Turn *turn)
{
    static const Renaming FIELDS[] = {
        {"bytes_sent", "weir.bytes_sent"}, {"bytes_received", "weir.bytes_received"}, {0}};
    OpenSpan *span = span_find(
        turn->spans, span_of_connection(turn->sandbox, match_number(turn->match, "connection")));
    if (!span)
        return take_other(turn);
    copy(turn, span, FIELDS);
    return close_judged(turn, span);
}

static SpanId take_packet(const Turn *turn)
{
    return match_is_refused(turn->match) ? open_judged(turn, draft_transport(turn, VIEW("packet")))
                                         : take_other(turn);
}

SpanId spans_take(OpenSpans *spans, const char *sandbox, const Match *match)
{
    static SpanId (*const TAKERS[RECORD_TYPE_COUNT + 1])(const Turn *turn) = {
        [RECORD_SANDBOX_START] = take_sandbox_start,
        [RECORD_SANDBOX_END] = take_sandbox_end,
        [RECORD_COMMAND_START] = take_command_start,
        [RECORD_COMMAND_END] = take_command_end,
        [RECORD_PROCESS] = take_process,
        [RECORD_REQUEST] = take_request,
        [RECORD_RESPONSE] = take_response,
        [RECORD_LLM] = take_llm,
        [RECORD_CONNECT] = take_connect,
        [RECORD_CONNECT_END] = take_connect_end,
        [RECORD_PACKET] = take_packet,
    };
    Turn turn = {spans, sandbox, match};
    SpanId id = TAKERS[match->type] ? TAKERS[match->type](&turn) : take_other(&turn);
    open_spans_trim(spans, match->time);
    return id;
}
