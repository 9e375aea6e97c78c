#include "cli/mcp/dialogue.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

#define STATELESS_VERSION "2026-07-28"
#define META_KEY(name) "io.modelcontextprotocol/" name
#define IDENTITY "{\"name\":\"weir\",\"version\":\"" WEIR_VERSION "\"}"
#define INSTRUCTIONS                                                                            \
    "These tools work in one Linux sandbox, whose files last from call to call. A policy that " \
    "you cannot change decides which hosts and packages it may reach. When a download fails, "  \
    "look at what was refused before you try again."

/* The first is the answer to a client that asks for any other. */
static const char *const HANDSHAKE_VERSIONS[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                                 "2024-11-05"};

/* JSON-RPC 2.0, section 5.1, and one of the protocol's own. */
typedef enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    UNSUPPORTED_VERSION = -32022,
} ErrorCode;

/* An id or a token as JSON, which the caller frees; NULL unless it is a string or a number. */
static char *token_copy(const JsonValue *value)
{
    if (!value || (value->kind != JSON_STRING && value->kind != JSON_NUMBER))
        return NULL;
    AUTO_BUFFER Buffer quoted = {0};
    json_add_quoted(&quoted, value->text);
    return string_copy(value->kind == JSON_STRING ? buffer_view(&quoted) : value->text);
}

static Json begin_message(Dialogue *dialogue)
{
    Json json = json_onto(&dialogue->out);
    json_begin_object(&json);
    json_string(json_key(&json, "jsonrpc"), VIEW("2.0"));
    return json;
}

/* Every message ends in an object: its result, its error or its params. */
static void end_message(Json *json)
{
    json_end_object(json);
    json_end_object(json);
    buffer_add_byte(json->out, '\n');
}

static Json begin_answer(Dialogue *dialogue, const Asker *asker, const char *kind)
{
    Json json = begin_message(dialogue);
    json_raw(json_key(&json, "id"), view_of(asker->id ? asker->id : "null"));
    json_begin_object(json_key(&json, kind));
    return json;
}

static Json begin_result(Dialogue *dialogue, const Asker *asker)
{
    Json json = begin_answer(dialogue, asker, "result");
    if (asker->is_stateless) {
        json_string(json_key(&json, "resultType"), VIEW("complete"));
        json_raw(json_key(&json, "_meta"), VIEW("{\"" META_KEY("serverInfo") "\":" IDENTITY "}"));
    }
    return json;
}

static Json begin_error(Dialogue *dialogue, const Asker *asker, ErrorCode code, const char *message)
{
    Json json = begin_answer(dialogue, asker, "error");
    AUTO_FREE char *number = string_format("%d", code);
    json_raw(json_key(&json, "code"), view_of(number));
    json_string(json_key(&json, "message"), view_of(message));
    return json;
}

static void refuse(Dialogue *dialogue, const Asker *asker, ErrorCode code, const char *message)
{
    Json json = begin_error(dialogue, asker, code, message);
    end_message(&json);
}

static void add_versions(Json *json)
{
    json_begin_array(json);
    json_string(json, VIEW(STATELESS_VERSION));
    for (size_t i = 0; i < COUNT(HANDSHAKE_VERSIONS); i++)
        json_string(json, view_of(HANDSHAKE_VERSIONS[i]));
    json_end_array(json);
}

static void refuse_version(Dialogue *dialogue, const Asker *asker, View version)
{
    Json json = begin_error(dialogue, asker, UNSUPPORTED_VERSION,
                            "without `initialize`, the version must be " STATELESS_VERSION);
    json_begin_object(json_key(&json, "data"));
    add_versions(json_key(&json, "supported"));
    json_string(json_key(&json, "requested"), version);
    json_end_object(&json);
    end_message(&json);
}

static void add_offer(Json *json)
{
    json_raw(json_key(json, "capabilities"), VIEW("{\"tools\":{}}"));
    json_string(json_key(json, "instructions"), VIEW(INSTRUCTIONS));
}

static void add_caching(Json *json)
{
    json_number(json_key(json, "ttlMs"), HOUR / MILLISECOND);
    json_string(json_key(json, "cacheScope"), VIEW("public"));
}

static void serve_initialize(Dialogue *dialogue, const Asker *asker, const JsonValue *params)
{
    View wanted = json_member_text(params, "protocolVersion");
    if (wanted.length == 0) {
        refuse(dialogue, asker, INVALID_PARAMS, "protocolVersion is missing");
        return;
    }
    size_t chosen = COUNT(HANDSHAKE_VERSIONS) - 1;
    while (chosen > 0 && !view_equals(wanted, view_of(HANDSHAKE_VERSIONS[chosen])))
        chosen--;
    Json json = begin_result(dialogue, asker);
    json_string(json_key(&json, "protocolVersion"), view_of(HANDSHAKE_VERSIONS[chosen]));
    json_raw(json_key(&json, "serverInfo"), VIEW(IDENTITY));
    add_offer(&json);
    end_message(&json);
}

static void serve_discover(Dialogue *dialogue, const Asker *asker, UNUSED const JsonValue *params)
{
    Json json = begin_result(dialogue, &(Asker){asker->id, .is_stateless = true});
    add_versions(json_key(&json, "supportedVersions"));
    add_offer(&json);
    add_caching(&json);
    end_message(&json);
}

static void serve_ping(Dialogue *dialogue, const Asker *asker, UNUSED const JsonValue *params)
{
    Json json = begin_result(dialogue, asker);
    end_message(&json);
}

static void serve_list(Dialogue *dialogue, const Asker *asker, UNUSED const JsonValue *params)
{
    Json json = begin_result(dialogue, asker);
    tools_describe(json_key(&json, "tools"));
    if (asker->is_stateless)
        add_caching(&json);
    end_message(&json);
}

/* The text repeats a structured result, so nothing that a guest prints passes for weir's words. */
static void answer_call(Dialogue *dialogue, const Asker *asker, const ToolUse *use,
                        const Error *error)
{
    Json json = begin_result(dialogue, asker);
    json_begin_array(json_key(&json, "content"));
    json_begin_object(&json);
    json_string(json_key(&json, "type"), VIEW("text"));
    json_string(json_key(&json, "text"), use ? buffer_view(&use->result) : view_of(error->message));
    json_end_object(&json);
    json_end_array(&json);
    if (use)
        json_raw(json_key(&json, "structuredContent"), buffer_view(&use->result));
    json_bool(json_key(&json, "isError"), !use || use->has_failed);
    end_message(&json);
}

static void drop(Pending **slot)
{
    Pending *pending = *slot;
    tool_release(&pending->use);
    free(pending->asker.id);
    free(pending->progress_token);
    free(pending);
    *slot = NULL;
}

/* The slot of the call with this id, or with NULL a free one. NULL if there is none. */
static Pending **find_slot(Dialogue *dialogue, const char *id)
{
    for (Pending **slot = dialogue->pending; slot < dialogue->pending + MOST_PENDING; slot++)
        if (*slot ? id && strcmp((*slot)->asker.id, id) == 0 : !id)
            return slot;
    return NULL;
}

static void start_call(Dialogue *dialogue, const Asker *asker, const Tool *tool,
                       const JsonValue *arguments, const JsonValue *meta)
{
    Error error;
    Pending **slot = find_slot(dialogue, NULL);
    if (!slot) {
        fail(&error, "%d calls are under way, which is the limit; wait for one", MOST_PENDING);
        answer_call(dialogue, asker, NULL, &error);
        return;
    }
    *slot = NEW(Pending);
    **slot = (Pending){.asker = {string_copy(view_of(asker->id)), asker->is_stateless},
                       .use = {.tool = tool, .target = dialogue->target},
                       .progress_token = token_copy(json_member(meta, "progressToken"))};
    if (!tool_start(&(*slot)->use, arguments, meta, &error)) {
        answer_call(dialogue, asker, NULL, &error);
        drop(slot);
    }
}

static void serve_call(Dialogue *dialogue, const Asker *asker, const JsonValue *params)
{
    View name = json_member_text(params, "name");
    const Tool *tool = tool_find(name);
    const JsonValue *arguments = json_member(params, "arguments");
    Error error;
    fail(&error, "there is no tool \"%.*s\"", VIEW_ARGS(name));
    if (!tool)
        refuse(dialogue, asker, INVALID_PARAMS, error.message);
    else if (arguments && arguments->kind != JSON_OBJECT && arguments->kind != JSON_NULL)
        refuse(dialogue, asker, INVALID_PARAMS, "arguments must be an object");
    else
        start_call(dialogue, asker, tool, arguments, json_member(params, "_meta"));
}

static const struct {
    const char *name;
    void (*serve)(Dialogue *dialogue, const Asker *asker, const JsonValue *params);
} METHODS[] = {
    {"initialize", serve_initialize}, {"server/discover", serve_discover}, {"ping", serve_ping},
    {"tools/list", serve_list},       {"tools/call", serve_call},
};

static void take_request(Dialogue *dialogue, Asker *asker, View method, const JsonValue *params)
{
    const JsonValue *version =
        json_member(json_member(params, "_meta"), META_KEY("protocolVersion"));
    asker->is_stateless = version;
    size_t row = 0;
    while (row < COUNT(METHODS) && !view_equals(method, view_of(METHODS[row].name)))
        row++;
    if (find_slot(dialogue, asker->id))
        refuse(dialogue, asker, INVALID_REQUEST, "a call with this id is still under way");
    else if (version && !view_equals(version->text, VIEW(STATELESS_VERSION)))
        refuse_version(dialogue, asker, version->text);
    else if (row == COUNT(METHODS))
        refuse(dialogue, asker, METHOD_NOT_FOUND, "there is no such method; weir has only tools");
    else if (params && params->kind != JSON_OBJECT)
        refuse(dialogue, asker, INVALID_PARAMS, "params must be an object");
    else
        METHODS[row].serve(dialogue, asker, params);
}

/* None is ever answered, and neither is a call that was cancelled. */
static void take_notification(Dialogue *dialogue, View method, const JsonValue *params)
{
    AUTO_FREE char *id = token_copy(json_member(params, "requestId"));
    Pending **slot = id ? find_slot(dialogue, id) : NULL;
    if (slot && view_equals(method, VIEW("notifications/cancelled")))
        drop(slot);
}

static void take_message(Dialogue *dialogue, const JsonValue *message)
{
    AUTO_FREE char *id = token_copy(json_member(message, "id"));
    Asker asker = {.id = id};
    const JsonValue *method = json_member(message, "method");
    const JsonValue *params = json_member(message, "params");
    if (!method && (json_member(message, "result") || json_member(message, "error")))
        return; /* an answer, though weir asks nothing */
    if (!view_equals(json_member_text(message, "jsonrpc"), VIEW("2.0")) || !method ||
        method->kind != JSON_STRING)
        refuse(dialogue, &asker, INVALID_REQUEST,
               "a message is one object, with jsonrpc \"2.0\" and a method");
    else if (id)
        take_request(dialogue, &asker, method->text, params);
    else if (json_member(message, "id"))
        refuse(dialogue, &asker, INVALID_REQUEST, "id must be a string or a number");
    else
        take_notification(dialogue, method->text, params);
}

static void take_line(Dialogue *dialogue, View line)
{
    line.length -= view_ends_with(line, VIEW("\r"));
    if (view_trim(line).length == 0)
        return;
    AUTO_JSON_TREE JsonTree tree = {0};
    Error error = {"the message is not UTF-8"};
    const JsonValue *message = text_is_utf8(line) ? json_read(&tree, line, &error) : NULL;
    if (message)
        take_message(dialogue, message);
    else
        refuse(dialogue, &(Asker){0}, PARSE_ERROR, error.message);
}

static void gather(Dialogue *dialogue, View piece)
{
    if (dialogue->is_skipping)
        return;
    buffer_add(&dialogue->line, piece);
    if (buffer_length(&dialogue->line) <= MESSAGE_LIMIT)
        return;
    Error error;
    fail(&error, "the message is longer than %s", size_text(MESSAGE_LIMIT).text);
    refuse(dialogue, &(Asker){0}, INVALID_REQUEST, error.message);
    buffer_free(&dialogue->line);
    dialogue->is_skipping = true;
}

void dialogue_take(Dialogue *dialogue, View bytes)
{
    View piece;
    while (view_cut(bytes, '\n', &piece, &bytes)) {
        gather(dialogue, piece);
        take_line(dialogue, buffer_view(&dialogue->line));
        buffer_free(&dialogue->line);
        dialogue->is_skipping = false;
    }
    gather(dialogue, piece);
}

void dialogue_advance(Dialogue *dialogue, size_t index)
{
    Pending *pending = dialogue->pending[index];
    Error error;
    bool is_sound = tool_advance(&pending->use, &error);
    if (is_sound && !pending->use.is_done)
        return;
    answer_call(dialogue, &pending->asker, is_sound ? &pending->use : NULL, &error);
    drop(&dialogue->pending[index]);
}

void dialogue_report_progress(Dialogue *dialogue)
{
    for (size_t i = 0; i < MOST_PENDING; i++) {
        Pending *pending = dialogue->pending[i];
        if (!pending || !pending->progress_token)
            continue;
        Json json = begin_message(dialogue);
        json_string(json_key(&json, "method"), VIEW("notifications/progress"));
        json_begin_object(json_key(&json, "params"));
        json_raw(json_key(&json, "progressToken"), view_of(pending->progress_token));
        json_number(json_key(&json, "progress"), ++pending->progress);
        end_message(&json);
    }
}

void dialogue_end(Dialogue *dialogue)
{
    for (size_t i = 0; i < MOST_PENDING; i++)
        if (dialogue->pending[i])
            drop(&dialogue->pending[i]);
    buffer_free(&dialogue->line);
}
