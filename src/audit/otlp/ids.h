/*
 * Where a record stands in a trace. A command has its ids in the log. All others derive from the
 * sandbox's id and a record's seq, so that every export gives the same ones.
 */
#pragma once

#include "audit/match.h"

typedef struct {
    char digits[32];
} OtlpTrace;

/* All zero bytes for none. */
typedef struct {
    char digits[16];
} SpanId;

#define DIGITS_OF(id) ((View){(id).digits, sizeof(id).digits})

/* The command's trace. What belongs to no command is in one that is the sandbox's own. */
OtlpTrace trace_of(const char *sandbox, const Links *links);

SpanId span_of_sandbox(const char *sandbox);
SpanId span_of_record(const char *sandbox, uint64_t seq);
SpanId span_of_connection(const char *sandbox, uint64_t connection);
SpanId span_of_call(const char *sandbox, const ToolCall *call);

/* The sandbox's span, if the links name no command. */
SpanId span_of_command(const char *sandbox, const Links *links);

/* The process's span, or else the command's. */
SpanId span_of_owner(const char *sandbox, const Links *links);

/* None unless `text` is an id. */
SpanId span_named(View text);
