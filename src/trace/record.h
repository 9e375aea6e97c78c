/*
 * Records on their way to the log. A batch is a Buffer of them in a binary form that only the log
 * turns into JSON, so a sidecar can forge neither a line, nor a type or field that is not its own.
 *
 *     Record record = record_begin(&batch, RECORD_DNS);
 *     record_text(&record, FIELD_HOST, name);
 *     record_end(&record);
 */
#pragma once

#include "base/buffer.h"

typedef enum {
    RECORD_SANDBOX_START,
    RECORD_SANDBOX_END,
    RECORD_SANDBOX_PAUSE,
    RECORD_SANDBOX_RESUME,
    RECORD_SNAPSHOT,
    RECORD_COPY,
    RECORD_PORT,
    RECORD_SEAL,
    RECORD_POLICY,
    RECORD_COMMAND_START,
    RECORD_COMMAND_OUTPUT,
    RECORD_COMMAND_END,
    RECORD_PROCESS,
    RECORD_ATTRIBUTION,
    RECORD_CREDENTIAL,
    RECORD_TOKEN,
    RECORD_DNS,
    RECORD_PACKET,
    RECORD_CONNECT,
    RECORD_CONNECT_END,
    RECORD_REQUEST,
    RECORD_RESPONSE,
    RECORD_PACKAGE,
    RECORD_LLM,
    RECORD_TYPE_COUNT,
} RecordType;

typedef enum {
    /* text */
    FIELD_USER,
    FIELD_HOST,
    FIELD_ISOLATION,
    FIELD_VERSION,
    FIELD_WORKSPACE,
    FIELD_CAUSE,
    FIELD_HASH,
    FIELD_TEXT,
    FIELD_CWD,
    FIELD_STREAM,
    FIELD_OUTPUT,
    FIELD_VERDICT,
    FIELD_REASON,
    FIELD_DETAIL,
    FIELD_RULE,
    FIELD_QUERY_TYPE,
    FIELD_ADDRESS,
    FIELD_PROTOCOL,
    FIELD_SCHEME,
    FIELD_METHOD,
    FIELD_PATH,
    FIELD_QUERY_KEYS,
    FIELD_SNI,
    FIELD_DESTINATION,
    FIELD_CREDENTIAL,
    FIELD_VIA,
    FIELD_INITIATOR,
    FIELD_PURL,
    FIELD_SHA256,
    FIELD_PUBLISHED,
    FIELD_TRACE_ID,
    FIELD_PARENT,
    FIELD_SERVICE,
    FIELD_REFS,
    FIELD_IMAGE,
    FIELD_SNAPSHOT,
    FIELD_PARENT_HASH,
    FIELD_DIRECTION,
    FIELD_ACTION,
    FIELD_TOOL_CALL_ID,
    FIELD_SPAN_ID,
    FIELD_PARENT_SPAN_ID,
    FIELD_PROVIDER,
    FIELD_OPERATION,
    FIELD_MODEL,
    FIELD_RESPONSE_ID,
    FIELD_FINISH_REASON,
    FIELD_PROMPT,
    FIELD_REPLY,
    /* numbers */
    FIELD_COMMAND,
    FIELD_EXIT_CODE,
    FIELD_SIGNAL,
    FIELD_DURATION_US,
    FIELD_OMITTED,
    FIELD_PORT,
    FIELD_LENGTH,
    FIELD_COUNT, /* of the packets or lookups that one record stands for */
    FIELD_CONNECTION,
    FIELD_REQUEST,
    FIELD_STATUS,
    FIELD_BYTES_SENT,
    FIELD_BYTES_RECEIVED,
    FIELD_FOLLOWS,
    FIELD_REPEATS,
    FIELD_PARENT_SEQ,
    FIELD_HOST_PORT,
    FIELD_PID,
    FIELD_INPUT_TOKENS,
    FIELD_OUTPUT_TOKENS,
    FIELD_CACHED_TOKENS,
    FIELD_PARENT_PID, /* written as "parent" */
    /* flags, which are true or absent */
    FIELD_PARTIAL,
    FIELD_SCRUBBED,
    FIELD_BODY,
    FIELD_WEBSOCKET,
    FIELD_MALFORMED,
    FIELD_FOREIGN,
    FIELD_REPLACES,
    FIELD_NOT_ENFORCED, /* written as "enforced":false */
    /* lists of text */
    FIELD_ARGV,
    FIELD_EXPOSED,
    FIELD_WARNINGS,
    /* a list of tool calls */
    FIELD_TOOL_CALLS,
    /* JSON objects, which only the supervisor may write */
    FIELD_LIMITS,
    FIELD_LABELS,
    FIELD_FILES,
    FIELD_TOTAL, /* no field: how many there are */
} RecordField;

typedef enum { AUTHOR_SUPERVISOR, AUTHOR_SIDECAR } Author;

typedef struct {
    Buffer *batch;
    size_t mark;
} Record;

Record record_begin(Buffer *batch, RecordType type) MUST_USE;

/* Any bytes. An empty text is left out. */
void record_text(Record *record, RecordField field, View text);
void record_number(Record *record, RecordField field, uint64_t number);
void record_flag(Record *record, RecordField field, bool is_set);

/* `items` ends in NULL. */
void record_list(Record *record, RecordField field, const char *const *items);
void record_json(Record *record, RecordField field, View object);

/* Written as {"id", "name", "arguments"}, each a string. An empty list is left out. */
typedef struct {
    View id, name, arguments;
} RecordedCall;
void record_calls(Record *record, RecordField field, const RecordedCall *calls, size_t count);

void record_end(Record *record);
