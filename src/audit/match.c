#include "audit/match.h"

#include "base/json.h"

enum { NAME_LIMIT = 1 * KIB, ARGUMENTS_LIMIT = 64 * KIB };

void tool_call_read(const JsonValue *element, ToolCall *call)
{
    call->id = view_first(json_member_text(element, "id"), NAME_LIMIT);
    call->name = view_first(json_member_text(element, "name"), NAME_LIMIT);
    call->arguments = view_first(json_member_text(element, "arguments"), ARGUMENTS_LIMIT);
}

bool match_is_denied(const Match *match)
{
    return view_equals(match_text(match, "verdict"), VIEW("deny"));
}

bool match_is_refused(const Match *match)
{
    return match_is_denied(match) && !json_member(match->record, "enforced");
}

static void join_number(Json *json, const Match *match, const char *key, uint64_t number)
{
    if (number && !json_member(match->record, key))
        json_number(json_key(json, key), number);
}

static void join_text(Json *json, const Match *match, const char *key, View text)
{
    if (text.length > 0 && !json_member(match->record, key))
        json_string(json_key(json, key), text);
}

static void join_flag(Json *json, const char *key, bool is_set)
{
    if (is_set)
        json_bool(json_key(json, key), true);
}

static void join_outer_calls(Json *json, const Links *links)
{
    if (!links->call || (!links->call->outer && links->command_call_id.length == 0))
        return;
    json_begin_array(json_key(json, "outer_tool_call_ids"));
    for (const ToolCall *call = links->call->outer; call; call = call->outer)
        json_string(json, call->id);
    if (links->command_call_id.length > 0)
        json_string(json, links->command_call_id);
    json_end_array(json);
}

void match_add_json(const Match *match, Buffer *out)
{
    const Links *links = &match->links;
    const char *brace = memrchr(match->line.data, '}', match->line.length);
    buffer_add(out, view_first(match->line, (size_t)(brace - match->line.data)));
    Json json = {out, .after_value = true};
    join_number(&json, match, "command", links->command);
    join_number(&json, match, "pid", links->pid);
    join_text(&json, match, "trace_id", links->trace_id);
    join_text(&json, match, "tool_call_id", links->tool_call_id);
    join_outer_calls(&json, links);
    join_flag(&json, "inferred", links->call != NULL);
    join_flag(&json, "ambiguous", links->ambiguous);
    join_flag(&json, "unattributed", links->unattributed);
    buffer_add(out, VIEW("}\n"));
}

void match_add_url(const Match *match, Buffer *out)
{
    View scheme = match_text(match, "scheme"), host = match_text(match, "host");
    if (scheme.length > 0) {
        buffer_add(out, scheme);
        buffer_add(out, VIEW("://"));
    }
    bool needs_brackets = view_contains(host, VIEW(":"));
    buffer_add(out, view_first(VIEW("["), needs_brackets));
    buffer_add(out, host);
    buffer_add(out, view_first(VIEW("]"), needs_brackets));
    uint64_t port = match_number(match, "port");
    if (scheme.length == 0 || port != (view_equals(scheme, VIEW("https")) ? 443 : 80)) {
        buffer_add_byte(out, ':');
        buffer_add_number(out, port);
    }
    buffer_add(out, match_text(match, "path"));
}
