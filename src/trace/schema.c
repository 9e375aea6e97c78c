#include "trace/schema.h"

#include "base/encoding.h"
#include "base/json.h"
#include "base/json_read.h"
#include "base/wire.h"

typedef enum { KIND_TEXT, KIND_NUMBER, KIND_FLAG, KIND_LIST, KIND_CALLS, KIND_OBJECT } FieldKind;

/* clang-format off */
#define FIELD(name, kind) {{name, sizeof(name) - 1}, {",\"" name "\":", sizeof(name) + 3}, kind}
#define NAME(name) {name, sizeof(name) - 1}
/* clang-format on */
#define HAS(field) ((FieldSet)1 << FIELD_##field)
_Static_assert(FIELD_TOTAL <= 8 * sizeof(FieldSet), "a set has a bit for each field");

static const struct {
    View name;
    View key; /* what goes before the value in a line */
    FieldKind kind;
} FIELDS[FIELD_TOTAL] = {
    [FIELD_USER] = FIELD("user", KIND_TEXT),
    [FIELD_HOST] = FIELD("host", KIND_TEXT),
    [FIELD_ISOLATION] = FIELD("isolation", KIND_TEXT),
    [FIELD_VERSION] = FIELD("version", KIND_TEXT),
    [FIELD_WORKSPACE] = FIELD("workspace", KIND_TEXT),
    [FIELD_CAUSE] = FIELD("cause", KIND_TEXT),
    [FIELD_HASH] = FIELD("hash", KIND_TEXT),
    [FIELD_TEXT] = FIELD("text", KIND_TEXT),
    [FIELD_CWD] = FIELD("cwd", KIND_TEXT),
    [FIELD_STREAM] = FIELD("stream", KIND_TEXT),
    [FIELD_OUTPUT] = FIELD("output", KIND_TEXT),
    [FIELD_VERDICT] = FIELD("verdict", KIND_TEXT),
    [FIELD_REASON] = FIELD("reason", KIND_TEXT),
    [FIELD_DETAIL] = FIELD("detail", KIND_TEXT),
    [FIELD_RULE] = FIELD("rule", KIND_TEXT),
    [FIELD_QUERY_TYPE] = FIELD("query_type", KIND_TEXT),
    [FIELD_ADDRESS] = FIELD("address", KIND_TEXT),
    [FIELD_PROTOCOL] = FIELD("protocol", KIND_TEXT),
    [FIELD_SCHEME] = FIELD("scheme", KIND_TEXT),
    [FIELD_METHOD] = FIELD("method", KIND_TEXT),
    [FIELD_PATH] = FIELD("path", KIND_TEXT),
    [FIELD_QUERY_KEYS] = FIELD("query_keys", KIND_TEXT),
    [FIELD_SNI] = FIELD("sni", KIND_TEXT),
    [FIELD_DESTINATION] = FIELD("destination", KIND_TEXT),
    [FIELD_CREDENTIAL] = FIELD("credential", KIND_TEXT),
    [FIELD_VIA] = FIELD("via", KIND_TEXT),
    [FIELD_INITIATOR] = FIELD("initiator", KIND_TEXT),
    [FIELD_PURL] = FIELD("purl", KIND_TEXT),
    [FIELD_SHA256] = FIELD("sha256", KIND_TEXT),
    [FIELD_PUBLISHED] = FIELD("published", KIND_TEXT),
    [FIELD_TRACE_ID] = FIELD("trace_id", KIND_TEXT),
    [FIELD_PARENT] = FIELD("parent", KIND_TEXT),
    [FIELD_SERVICE] = FIELD("service", KIND_TEXT),
    [FIELD_REFS] = FIELD("refs", KIND_TEXT),
    [FIELD_IMAGE] = FIELD("image", KIND_TEXT),
    [FIELD_SNAPSHOT] = FIELD("snapshot", KIND_TEXT),
    [FIELD_PARENT_HASH] = FIELD("parent_hash", KIND_TEXT),
    [FIELD_DIRECTION] = FIELD("direction", KIND_TEXT),
    [FIELD_ACTION] = FIELD("action", KIND_TEXT),
    [FIELD_TOOL_CALL_ID] = FIELD("tool_call_id", KIND_TEXT),
    [FIELD_SPAN_ID] = FIELD("span_id", KIND_TEXT),
    [FIELD_PARENT_SPAN_ID] = FIELD("parent_span_id", KIND_TEXT),
    [FIELD_PROVIDER] = FIELD("provider", KIND_TEXT),
    [FIELD_OPERATION] = FIELD("operation", KIND_TEXT),
    [FIELD_MODEL] = FIELD("model", KIND_TEXT),
    [FIELD_RESPONSE_ID] = FIELD("response_id", KIND_TEXT),
    [FIELD_FINISH_REASON] = FIELD("finish_reason", KIND_TEXT),
    [FIELD_PROMPT] = FIELD("prompt", KIND_TEXT),
    [FIELD_REPLY] = FIELD("reply", KIND_TEXT),
    [FIELD_COMMAND] = FIELD("command", KIND_NUMBER),
    [FIELD_EXIT_CODE] = FIELD("exit_code", KIND_NUMBER),
    [FIELD_SIGNAL] = FIELD("signal", KIND_NUMBER),
    [FIELD_DURATION_US] = FIELD("duration_us", KIND_NUMBER),
    [FIELD_OMITTED] = FIELD("omitted", KIND_NUMBER),
    [FIELD_PORT] = FIELD("port", KIND_NUMBER),
    [FIELD_LENGTH] = FIELD("length", KIND_NUMBER),
    [FIELD_COUNT] = FIELD("count", KIND_NUMBER),
    [FIELD_CONNECTION] = FIELD("connection", KIND_NUMBER),
    [FIELD_REQUEST] = FIELD("request", KIND_NUMBER),
    [FIELD_STATUS] = FIELD("status", KIND_NUMBER),
    [FIELD_BYTES_SENT] = FIELD("bytes_sent", KIND_NUMBER),
    [FIELD_BYTES_RECEIVED] = FIELD("bytes_received", KIND_NUMBER),
    [FIELD_FOLLOWS] = FIELD("follows", KIND_NUMBER),
    [FIELD_REPEATS] = FIELD("repeats", KIND_NUMBER),
    [FIELD_PARENT_SEQ] = FIELD("parent_seq", KIND_NUMBER),
    [FIELD_HOST_PORT] = FIELD("host_port", KIND_NUMBER),
    [FIELD_PID] = FIELD("pid", KIND_NUMBER),
    [FIELD_INPUT_TOKENS] = FIELD("input_tokens", KIND_NUMBER),
    [FIELD_OUTPUT_TOKENS] = FIELD("output_tokens", KIND_NUMBER),
    [FIELD_CACHED_TOKENS] = FIELD("cached_tokens", KIND_NUMBER),
    [FIELD_PARENT_PID] = FIELD("parent", KIND_NUMBER),
    [FIELD_PARTIAL] = FIELD("partial", KIND_FLAG),
    [FIELD_SCRUBBED] = FIELD("scrubbed", KIND_FLAG),
    [FIELD_BODY] = FIELD("body", KIND_FLAG),
    [FIELD_WEBSOCKET] = FIELD("websocket", KIND_FLAG),
    [FIELD_MALFORMED] = FIELD("malformed", KIND_FLAG),
    [FIELD_FOREIGN] = FIELD("foreign", KIND_FLAG),
    [FIELD_REPLACES] = FIELD("replaces", KIND_FLAG),
    [FIELD_NOT_ENFORCED] = FIELD("enforced", KIND_FLAG),
    [FIELD_ARGV] = FIELD("argv", KIND_LIST),
    [FIELD_EXPOSED] = FIELD("exposed", KIND_LIST),
    [FIELD_WARNINGS] = FIELD("warnings", KIND_LIST),
    [FIELD_TOOL_CALLS] = FIELD("tool_calls", KIND_CALLS),
    [FIELD_LIMITS] = FIELD("limits", KIND_OBJECT),
    [FIELD_LABELS] = FIELD("labels", KIND_OBJECT),
    [FIELD_FILES] = FIELD("files", KIND_OBJECT),
};

#define OUTCOME (HAS(REASON) | HAS(DETAIL))
#define JUDGED (HAS(VERDICT) | OUTCOME)
#define MEASURED (HAS(BYTES_SENT) | HAS(BYTES_RECEIVED) | HAS(DURATION_US))
#define ROUTED (HAS(CONNECTION) | HAS(HOST) | HAS(PORT))

/* clang-format off */
static const struct {
    View name;
    Author least_author;
    FieldSet observed; /* the fields that the host saw or decided */
    FieldSet claimed;  /* the fields that the guest agent reported */
} TYPES[RECORD_TYPE_COUNT] = {
    [RECORD_SANDBOX_START] = {NAME("sandbox.start"), AUTHOR_SUPERVISOR,
        HAS(USER) | HAS(HOST) | HAS(ISOLATION) | HAS(VERSION) | HAS(WORKSPACE) | HAS(LIMITS) |
        HAS(LABELS) | HAS(PARENT) | HAS(PARENT_SEQ) | HAS(PARENT_HASH) | HAS(SNAPSHOT) |
        HAS(IMAGE) | HAS(EXPOSED) | HAS(WARNINGS), 0},
    [RECORD_SANDBOX_END] = {NAME("sandbox.end"), AUTHOR_SUPERVISOR,
        HAS(CAUSE) | HAS(DETAIL) | HAS(DURATION_US), 0},
    [RECORD_SANDBOX_PAUSE] = {NAME("sandbox.pause"), AUTHOR_SUPERVISOR, 0, 0},
    [RECORD_SANDBOX_RESUME] = {NAME("sandbox.resume"), AUTHOR_SUPERVISOR, 0, 0},
    [RECORD_SNAPSHOT] = {NAME("snapshot"), AUTHOR_SUPERVISOR,
        HAS(SNAPSHOT) | HAS(CAUSE) | HAS(DURATION_US), 0},
    [RECORD_COPY] = {NAME("copy"), AUTHOR_SUPERVISOR,
        HAS(DIRECTION) | HAS(ACTION) | HAS(PATH) | HAS(LENGTH) | HAS(SHA256) | OUTCOME, 0},
    [RECORD_PORT] = {NAME("port"), AUTHOR_SUPERVISOR,
        HAS(ACTION) | HAS(PORT) | HAS(HOST_PORT) | MEASURED | OUTCOME, 0},
    [RECORD_SEAL] = {NAME("seal"), AUTHOR_SUPERVISOR, 0, 0},
    [RECORD_POLICY] = {NAME("policy"), AUTHOR_SUPERVISOR, HAS(HASH) | HAS(TEXT), 0},
    [RECORD_COMMAND_START] = {NAME("command.start"), AUTHOR_SUPERVISOR,
        HAS(COMMAND) | HAS(ARGV) | HAS(CWD) | HAS(TRACE_ID) | HAS(SPAN_ID) |
        HAS(PARENT_SPAN_ID) | HAS(TOOL_CALL_ID), 0},
    [RECORD_COMMAND_OUTPUT] = {NAME("command.output"), AUTHOR_SUPERVISOR,
        HAS(COMMAND) | HAS(OMITTED), HAS(STREAM) | HAS(OUTPUT)},
    [RECORD_COMMAND_END] = {NAME("command.end"), AUTHOR_SUPERVISOR,
        HAS(COMMAND) | HAS(CAUSE) | HAS(DURATION_US), HAS(EXIT_CODE) | HAS(SIGNAL) | HAS(FILES)},
    [RECORD_PROCESS] = {NAME("process"), AUTHOR_SIDECAR,
        HAS(REASON) | HAS(OMITTED),
        HAS(PID) | HAS(PARENT_PID) | HAS(REPLACES) | HAS(ARGV) | HAS(PARTIAL) | HAS(COMMAND)},
    [RECORD_ATTRIBUTION] = {NAME("attribution"), AUTHOR_SIDECAR,
        HAS(CONNECTION) | HAS(REASON), HAS(PID) | HAS(COMMAND)},
    [RECORD_CREDENTIAL] = {NAME("credential"), AUTHOR_SUPERVISOR,
        HAS(CREDENTIAL) | HAS(CAUSE) | HAS(DETAIL), 0},
    [RECORD_TOKEN] = {NAME("token"), AUTHOR_SUPERVISOR,
        HAS(CREDENTIAL) | HAS(HOST) | HAS(PORT) | HAS(PATH), 0},
    [RECORD_DNS] = {NAME("dns"), AUTHOR_SIDECAR,
        JUDGED | HAS(RULE) | HAS(HOST) | HAS(QUERY_TYPE) | HAS(ADDRESS) | HAS(NOT_ENFORCED) |
        HAS(CONNECTION) | HAS(COUNT), 0},
    [RECORD_PACKET] = {NAME("packet"), AUTHOR_SIDECAR,
        JUDGED | ROUTED | HAS(PROTOCOL) | HAS(ADDRESS) | HAS(LENGTH) | HAS(COUNT), 0},
    [RECORD_CONNECT] = {NAME("connect"), AUTHOR_SIDECAR,
        JUDGED | ROUTED | HAS(RULE) | HAS(ADDRESS) | HAS(PROTOCOL) | HAS(SNI) | HAS(VIA) |
        HAS(INITIATOR) | HAS(NOT_ENFORCED), 0},
    [RECORD_CONNECT_END] = {NAME("connect.end"), AUTHOR_SIDECAR,
        JUDGED | HAS(RULE) | ROUTED | MEASURED, 0},
    [RECORD_REQUEST] = {NAME("request"), AUTHOR_SIDECAR,
        JUDGED | ROUTED | HAS(REQUEST) | HAS(RULE) | HAS(PROTOCOL) | HAS(SCHEME) |
        HAS(METHOD) | HAS(PATH) | HAS(QUERY_KEYS) | HAS(SNI) | HAS(DESTINATION) | HAS(CREDENTIAL) |
        HAS(PURL) | HAS(VIA) | HAS(FOLLOWS) | HAS(REPEATS) | HAS(INITIATOR) | HAS(BODY) |
        HAS(WEBSOCKET) | HAS(MALFORMED) | HAS(FOREIGN) | HAS(SERVICE) | HAS(REFS) | HAS(PUBLISHED) |
        HAS(NOT_ENFORCED), 0},
    [RECORD_RESPONSE] = {NAME("response"), AUTHOR_SIDECAR,
        JUDGED | MEASURED | HAS(REQUEST) | HAS(STATUS) | HAS(RULE) | HAS(HOST) | HAS(PORT) |
        HAS(SCRUBBED), 0},
    [RECORD_PACKAGE] = {NAME("package"), AUTHOR_SIDECAR,
        JUDGED | HAS(REQUEST) | HAS(RULE) | HAS(HOST) | HAS(PURL) | HAS(SHA256) | HAS(LENGTH) |
        HAS(PUBLISHED) | HAS(PARTIAL) | HAS(NOT_ENFORCED), 0},
    [RECORD_LLM] = {NAME("llm"), AUTHOR_SIDECAR,
        OUTCOME | HAS(REQUEST) | HAS(HOST) | HAS(PROVIDER) | HAS(OPERATION) | HAS(MODEL) |
        HAS(RESPONSE_ID) | HAS(FINISH_REASON) | HAS(INPUT_TOKENS) | HAS(OUTPUT_TOKENS) |
        HAS(CACHED_TOKENS) | HAS(TOOL_CALLS) | HAS(PROMPT) | HAS(REPLY), 0},
};
/* clang-format on */

View schema_type_name(RecordType type)
{
    return TYPES[type].name;
}

RecordType schema_type_named(View name)
{
    RecordType type = 0;
    while (type < RECORD_TYPE_COUNT && !view_equals(TYPES[type].name, name))
        type++;
    return type;
}

static bool is_one_line_object(View text)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error ignored;
    const JsonValue *root = json_read(&tree, text, &ignored);
    return root && root->kind == JSON_OBJECT && !view_contains(text, VIEW("\n"));
}

static const char *const CALL_PARTS[] = {"id", "name", "arguments"};

static bool are_whole_calls(View calls)
{
    Cursor cursor = {.rest = calls};
    size_t count = 0;
    for (; cursor.rest.length > 0 && !cursor.failed; count++)
        (void)cursor_text(&cursor);
    return !cursor.failed && count % COUNT(CALL_PARTS) == 0;
}

static bool take_field(Cursor *payload, Fields *fields, Error *error)
{
    uint8_t field = cursor_u8(payload);
    if (field >= FIELD_TOTAL)
        return fail(error, "unknown field %u", field);
    const char *name = FIELDS[field].name.data;
    FieldSet bit = (FieldSet)1 << field;
    if (!((TYPES[fields->type].observed | TYPES[fields->type].claimed) & bit))
        return fail(error, "%s is not one of its fields", name);
    if (fields->present & bit)
        return fail(error, "%s is given twice", name);
    fields->present |= bit;

    if (FIELDS[field].kind == KIND_NUMBER)
        fields->values[field].number = cursor_u64(payload);
    else if (FIELDS[field].kind != KIND_FLAG)
        fields->values[field].text = cursor_text(payload);
    if (payload->failed)
        return fail(error, "%s is cut short", name);
    if (FIELDS[field].kind == KIND_OBJECT && !is_one_line_object(fields->values[field].text))
        return fail(error, "%s is not a JSON object on one line", name);
    if (FIELDS[field].kind == KIND_CALLS && !are_whole_calls(fields->values[field].text))
        return fail(error, "%s is not a list of whole calls", name);
    return true;
}

static bool take_fields(Cursor *payload, Fields *fields, Error *error)
{
    while (payload->rest.length > 0)
        if (!take_field(payload, fields, error))
            return false;
    View verdict = fields_text(fields, FIELD_VERDICT);
    /* A response or a tunnel's end has a verdict only if it was denied after all. */
    bool judged = fields->type == RECORD_RESPONSE || fields->type == RECORD_CONNECT_END
                      ? fields_have(fields, FIELD_VERDICT)
                      : (TYPES[fields->type].observed & HAS(VERDICT)) != 0;
    if (judged && !view_equals(verdict, VIEW("allow")) && !view_equals(verdict, VIEW("deny")))
        return fail(error, "verdict is neither allow nor deny");
    return true;
}

bool schema_take(View *batch, Author author, Fields *fields, Error *error)
{
    Frame frame;
    if (wire_next(batch, UINT32_MAX, &frame) != FRAME_WHOLE)
        return fail(error, "a record is cut short");
    if (frame.type >= RECORD_TYPE_COUNT)
        return fail(error, "unknown record type %u", frame.type);
    const char *name = TYPES[frame.type].name.data;
    if (author == AUTHOR_SIDECAR && TYPES[frame.type].least_author != AUTHOR_SIDECAR)
        return fail(error, "a sidecar may not write a %s record", name);
    fields->type = frame.type;
    fields->present = 0;
    return take_fields(&frame.payload, fields, error) || fail_while(error, "bad %s record", name);
}

/* Removes the lowest field from a set that is not empty. */
static RecordField next_field(FieldSet *set)
{
    uint64_t low = (uint64_t)*set, high = (uint64_t)(*set >> 64);
    RecordField field = (RecordField)(low ? __builtin_ctzll(low) : 64 + __builtin_ctzll(high));
    *set &= *set - 1;
    return field;
}

/*
 * weir's own words, numbers and digests. A secret is in them only by chance, and covering it there
 * would show what it is and break what reads the log. Every other text is searched.
 */
#define NEVER_REDACTED                                                                       \
    (HAS(VERDICT) | HAS(REASON) | HAS(CAUSE) | HAS(STREAM) | HAS(PROTOCOL) | HAS(SCHEME) |   \
     HAS(ISOLATION) | HAS(VERSION) | HAS(PARENT) | HAS(TRACE_ID) | HAS(HASH) | HAS(SHA256) | \
     HAS(PUBLISHED) | HAS(LIMITS) | HAS(PROVIDER) | HAS(OPERATION))

/* Part by part, so that no length between two is ever covered. */
static bool redact_calls(View calls, const Redactor *redactor)
{
    bool found = false;
    for (Cursor cursor = {.rest = calls}; cursor.rest.length > 0;) {
        View part = cursor_text(&cursor);
        found |= redactor_cover(redactor, (char *)part.data, part.length);
    }
    return found;
}

bool schema_redact(const Fields *fields, const Redactor *redactor)
{
    bool found = false;
    for (FieldSet rest = fields->present & ~NEVER_REDACTED; rest;) {
        RecordField field = next_field(&rest);
        if (FIELDS[field].kind == KIND_NUMBER || FIELDS[field].kind == KIND_FLAG)
            continue;
        View text = fields->values[field].text;
        found |= FIELDS[field].kind == KIND_CALLS
                     ? redact_calls(text, redactor)
                     : redactor_cover(redactor, (char *)text.data, text.length);
    }
    return found;
}

/* Like json_add_quoted, for a list. */
static bool add_items(Buffer *out, View items)
{
    bool exact = true;
    buffer_add_byte(out, '[');
    for (View item; view_next(&items, '\0', &item);) {
        exact &= json_add_quoted(out, item);
        if (items.length > 0)
            buffer_add_byte(out, ',');
    }
    buffer_add_byte(out, ']');
    return exact;
}

static void add_calls(Buffer *out, View calls)
{
    Json json = json_onto(out);
    json_begin_array(&json);
    for (Cursor cursor = {.rest = calls}; cursor.rest.length > 0;) {
        json_begin_object(&json);
        for (size_t i = 0; i < COUNT(CALL_PARTS); i++)
            json_string(json_key(&json, CALL_PARTS[i]), cursor_text(&cursor));
        json_end_object(&json);
    }
    json_end_array(&json);
}

/* Beside text that is not UTF-8 go its exact bytes, so that the log loses nothing. */
static void add_exact_bytes(Buffer *out, View name, View bytes)
{
    buffer_add(out, VIEW(",\""));
    buffer_add(out, name);
    buffer_add(out, VIEW("_base64\":\""));
    base64_add(out, bytes);
    buffer_add_byte(out, '"');
}

static void add_member(Buffer *out, const Fields *fields, RecordField field)
{
    FieldKind kind = FIELDS[field].kind;
    buffer_add(out, FIELDS[field].key);
    if (kind == KIND_NUMBER) {
        buffer_add_number(out, fields->values[field].number);
        return;
    }
    if (kind == KIND_FLAG) {
        buffer_add(out, field == FIELD_NOT_ENFORCED ? VIEW("false") : VIEW("true"));
        return;
    }
    View text = fields->values[field].text;
    if (kind == KIND_OBJECT)
        buffer_add(out, text);
    else if (kind == KIND_CALLS)
        add_calls(out, text);
    else if (!(kind == KIND_LIST ? add_items(out, text) : json_add_quoted(out, text)))
        add_exact_bytes(out, FIELDS[field].name, text);
}

void schema_add_members(Buffer *out, const Fields *fields)
{
    for (FieldSet rest = fields->present; rest;)
        add_member(out, fields, next_field(&rest));

    FieldSet claimed = fields->present & TYPES[fields->type].claimed;
    if (!claimed)
        return;
    Json json = {.out = out, .after_value = true};
    json_begin_array(json_key(&json, "claimed"));
    while (claimed)
        json_string(&json, FIELDS[next_field(&claimed)].name);
    json_end_array(&json);
}
