/* The tool list_refusals, and the list that run_command shares with it. */
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tool.h"
#include "policy/reason.h"

enum { MOST_SHOWN = 20, TEXT_SHOWN = 400 };

static void add_refusal(Json *json, const JsonValue *refusal)
{
    json_begin_object(json);
    for (const JsonValue *member = NULL; (member = json_next(refusal, member));) {
        if (member->kind == JSON_STRING)
            json_string(json_key_view(json, member->key),
                        first_characters(member->text, TEXT_SHOWN));
        else if (member->kind == JSON_NUMBER)
            json_raw(json_key_view(json, member->key), member->text);
    }
    const Reason *reason = reason_find(json_member_text(refusal, "reason"));
    if (reason)
        json_string(json_key(json, "why"), view_of(reason->explanation));
    json_end_object(json);
}

void tool_add_refusals(Json *json, const JsonValue *refusals, bool is_truncated)
{
    size_t left = 0;
    for (const JsonValue *refusal = NULL; (refusal = json_next(refusals, refusal));)
        left++;
    if (is_truncated || left > MOST_SHOWN)
        json_bool(json_key(json, "more_refused"), true);
    json_begin_array(json_key(json, "refused"));
    for (const JsonValue *refusal = NULL; (refusal = json_next(refusals, refusal)); left--)
        if (left <= MOST_SHOWN)
            add_refusal(json, refusal);
    json_end_array(json);
}

static bool start(ToolUse *use, UNUSED const JsonValue *arguments, UNUSED const JsonValue *meta,
                  Error *error)
{
    return tool_send(use, "GET", "/refusals", NULL, (View){0}, error);
}

static bool advance(ToolUse *use, Error *error)
{
    if (!use->client.is_complete)
        return true;
    if (!client_finish(&use->client, error))
        return false;
    const JsonValue *truncated = json_member(use->client.json, "truncated");
    tool_add_refusals(&use->json, json_member(use->client.json, "refusals"),
                      truncated && view_equals(truncated->text, VIEW("true")));
    use->is_done = true;
    return true;
}

const Tool LIST_REFUSALS_TOOL = {
    .name = "list_refusals",
    .title = "List what was refused",
    .description = "Lists the last 20 lookups, connections, requests and packages that the "
                   "sandbox's policy refused, each with its reason. Only the user can change the "
                   "policy, so tell them what you need.",
    .parameters = (const Parameter[]){{0}},
    .output_schema =
        "{\"type\":\"object\",\"required\":[\"refused\"],\"properties\":{" REFUSALS_SCHEMA "}}",
    .only_reads = true,
    .start = start,
    .advance = advance,
};
