/* The tool calls that models have asked for in one sandbox, and which of them a process runs. */
#pragma once

#include "audit/match.h"

typedef struct ToolCalls ToolCalls;

ToolCalls *tool_calls_new(void) MUST_USE;
void tool_calls_free(ToolCalls *calls);

/* A request to a model. */
typedef struct {
    uint64_t request_record;
    uint64_t asker; /* the seq of the record of the process that made it */
} Question;

void tool_calls_note_reply(ToolCalls *calls, Question question, const JsonValue *llm);

/* A process, as a candidate. They must be put to tool_calls_choose in the log's order. */
typedef struct {
    uint64_t seq;
    View argv;                 /* a NUL ends each word */
    const uint64_t *ancestors; /* those whose calls it may be running; ends in 0 */
    uint64_t outer;            /* the call that it runs under anyway */
} Runner;

/* Whether any call is waiting for a process. */
bool tool_calls_are_open(const ToolCalls *calls);

/*
 * The call's number, or 0 if none fits. Several that fit equally well, or too much to compare, give
 * 0 and `is_ambiguous`.
 */
uint64_t tool_calls_choose(ToolCalls *calls, const Runner *runner, bool *is_ambiguous);

/* With its `outer` calls. NULL once it is forgotten. Lasts until `calls` is next used. */
const ToolCall *tool_calls_get(ToolCalls *calls, uint64_t number);
