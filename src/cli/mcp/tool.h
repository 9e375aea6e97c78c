/*
 * The tools. Each use of one is one call of the API, on a path below the sandbox's that the tool
 * fixes, so no argument can lead to the policy or to another sandbox. Nothing here blocks.
 */
#pragma once

#include "base/json.h"
#include "cli/client.h"

typedef struct {
    const char *service; /* the folder of its socket */
    const char *sandbox;
    const char *traceparent; /* for a use that brings none; may be NULL */
} Target;

typedef enum { TAKES_TEXT, TAKES_COUNT, TAKES_ENCODING } ParameterKind;

typedef struct {
    const char *name;
    ParameterKind kind;
    bool is_required;
    const char *description;
} Parameter;

typedef struct Tool Tool;

/* It must not move. */
typedef struct {
    const Tool *tool;
    const Target *target;
    Client client;
    void *state; /* the tool's own, zeroed at the start */

    Buffer result;
    Json json; /* inside the object in `result` */
    bool is_done, has_failed;
} ToolUse;

struct Tool {
    const char *name, *title, *description;
    const Parameter *parameters; /* ends in {0} */
    const char *output_schema;
    bool only_reads, reaches_out;

    size_t state_size;
    /* The arguments fit `parameters`. They and `meta` may be NULL, and last only for the call. */
    bool (*start)(ToolUse *use, const JsonValue *arguments, const JsonValue *meta, Error *error);
    /* Whenever more has come of an answer that is no refusal, until it sets `is_done`. */
    bool (*advance)(ToolUse *use, Error *error);
    void (*release)(void *state); /* may be NULL */
};

extern const Tool RUN_COMMAND_TOOL, READ_FILE_TOOL, WRITE_FILE_TOOL, LIST_REFUSALS_TOOL;

/* NULL if there is none. */
const Tool *tool_find(View name);

/* An array, for tools/list. */
void tools_describe(Json *json);

/* Their errors are for the model to read. Call the second when `client.fd` is readable. */
bool tool_start(ToolUse *use, const JsonValue *arguments, const JsonValue *meta, Error *error)
    MUST_USE;
bool tool_advance(ToolUse *use, Error *error) MUST_USE;

/* Hangs up, which kills a command that is still running. */
void tool_release(ToolUse *use);

/* For the tools: starts the call. `rest` and `file` are as for client_sandbox_path. */
bool tool_send(ToolUse *use, const char *method, const char *rest, const char *file, View body,
               Error *error) MUST_USE;

/* The members `refused`, with the last of `refusals`, and `more_refused`. */
void tool_add_refusals(Json *json, const JsonValue *refusals, bool is_truncated);

#define REFUSALS_SCHEMA                                                       \
    "\"refused\":{\"type\":\"array\",\"items\":{"                             \
    "\"type\":\"object\",\"required\":[\"type\",\"reason\"],\"properties\":{" \
    "\"type\":{\"type\":\"string\"},\"host\":{\"type\":\"string\"},"          \
    "\"reason\":{\"type\":\"string\"},\"why\":{\"type\":\"string\"}}}},"      \
    "\"more_refused\":{\"type\":\"boolean\"}"
