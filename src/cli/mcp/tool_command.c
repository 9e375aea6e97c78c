/* The tool run_command. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tool.h"
#include "cli/sandbox/print.h"

typedef struct {
    Excerpt out, errors;
} Outputs;

/* The protocol has no name for a model's own id of a call, so a client's name for it counts too. */
static void add_trace(Json *json, const Target *target, const JsonValue *meta)
{
    const JsonValue *given = json_member(meta, "traceparent");
    if (!given || given->kind == JSON_NULL)
        json_text_if_any(json, "traceparent", view_of(target->traceparent));
    else
        json_text_if_any(json, "traceparent",
                         given->kind == JSON_STRING ? given->text : VIEW("malformed"));
    View id = json_member_text(meta, "tool_call_id");
    json_text_if_any(json, "tool_call_id",
                     id.length ? id : json_member_text(meta, "claudecode/toolUseId"));
}

static bool start(ToolUse *use, const JsonValue *arguments, const JsonValue *meta, Error *error)
{
    AUTO_BUFFER Buffer body = {0}, input = {0}, timeout = {0};
    base64_add(&input, json_member_text(arguments, "input"));
    uint64_t seconds = json_member_number(arguments, "timeout_seconds");
    if (seconds > 0)
        buffer_format(&timeout, "%" PRIu64 "s", seconds);

    Json json = json_onto(&body);
    json_begin_object(&json);
    json_begin_array(json_key(&json, "argv"));
    json_string(&json, VIEW("/bin/sh"));
    json_string(&json, VIEW("-c"));
    json_string(&json, json_member_text(arguments, "command"));
    json_end_array(&json);
    json_text_if_any(&json, "cwd", json_member_text(arguments, "cwd"));
    json_text_if_any(&json, "input", buffer_view(&input));
    json_text_if_any(&json, "timeout", buffer_view(&timeout));
    add_trace(&json, use->target, meta);
    json_end_object(&json);
    return tool_send(use, "POST", "/commands", NULL, buffer_view(&body), error);
}

static void add_excerpt(Json *json, const Excerpt *excerpt)
{
    AUTO_BUFFER Buffer text = {0};
    excerpt_print(excerpt, &text);
    json_string(json, buffer_view(&text));
}

static void conclude(ToolUse *use, const JsonValue *end)
{
    const Outputs *outputs = use->state;
    Json *json = &use->json;
    View cause = json_member_text(end, "cause");
    uint64_t exit_code = json_member_number(end, "exit_code");
    if (json_member(end, "exit_code"))
        json_number(json_key(json, "exit_code"), exit_code);
    json_string(json_key(json, "cause"), cause);
    json_text_if_any(json, "message", json_member_text(end, "message"));
    json_number(json_key(json, "duration_ms"),
                json_member_number(end, "duration_us") / MILLISECOND);
    tool_add_refusals(json, json_member(end, "refused"), json_member(end, "refused_truncated"));
    add_excerpt(json_key(json, "stdout"), &outputs->out);
    add_excerpt(json_key(json, "stderr"), &outputs->errors);
    use->has_failed = exit_code != 0 || !view_equals(cause, VIEW("exit"));
    use->is_done = true;
}

static void take_event(ToolUse *use, const JsonValue *event)
{
    Outputs *outputs = use->state;
    View name = json_member_text(event, "event");
    if (view_equals(name, VIEW("start"))) {
        say_warnings(&use->client);
    } else if (view_equals(name, VIEW("output"))) {
        AUTO_BUFFER Buffer bytes = {0};
        client_add_output(&bytes, event);
        bool is_errors = view_equals(json_member_text(event, "stream"), VIEW("stderr"));
        excerpt_add(is_errors ? &outputs->errors : &outputs->out, buffer_view(&bytes));
    } else if (view_equals(name, VIEW("end"))) {
        conclude(use, event);
    }
}

static bool advance(ToolUse *use, Error *error)
{
    while (!use->is_done) {
        if (!client_take_event(&use->client, error))
            return false;
        if (!use->client.json)
            break;
        take_event(use, use->client.json);
    }
    return true;
}

static void release(void *state)
{
    Outputs *outputs = state;
    excerpt_free(&outputs->out);
    excerpt_free(&outputs->errors);
}

static const Parameter PARAMETERS[] = {
    {"command", TAKES_TEXT, true, "A line or a script for /bin/sh."},
    {"cwd", TAKES_TEXT, false, "Where it starts, if not in the working folder."},
    {"input", TAKES_TEXT, false, "Its standard input, which is otherwise empty."},
    {"timeout_seconds", TAKES_COUNT, false, "Lowers the sandbox's own limit on a command's time."},
    {0},
};

const Tool RUN_COMMAND_TOOL = {
    .name = "run_command",
    .title = "Run a command",
    .description =
        "Runs a shell command in the sandbox, and waits for it. Each call has a new shell; files "
        "last. Of long output you get the first and the last 8 KiB, so send it to a file if you "
        "need all of it. `cause` is exit, signal, or the limit that ended it. `refused` is the "
        "network traffic that the policy stopped meanwhile, and why. To leave a server running, "
        "redirect its output and end the line with &.",
    .parameters = PARAMETERS,
    .output_schema = "{\"type\":\"object\",\"required\":[\"cause\",\"stdout\",\"stderr\","
                     "\"refused\"],\"properties\":{"
                     "\"exit_code\":{\"type\":\"integer\"},"
                     "\"cause\":{\"type\":\"string\"},"
                     "\"message\":{\"type\":\"string\"},"
                     "\"duration_ms\":{\"type\":\"integer\"},"
                     "\"stdout\":{\"type\":\"string\"},"
                     "\"stderr\":{\"type\":\"string\"}," REFUSALS_SCHEMA "}}",
    .reaches_out = true,
    .state_size = sizeof(Outputs),
    .start = start,
    .advance = advance,
    .release = release,
};
