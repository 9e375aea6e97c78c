/* A record as it is read back, with its links. All that it points to is borrowed from a trail. */
#pragma once

#include "base/clock.h"
#include "base/json_read.h"
#include "trace/record.h"

/* A call that a model asked for, in an llm record. It may be met before that record. */
typedef struct ToolCall {
    View id, name, arguments;
    uint64_t record;              /* the seq of the llm record */
    uint64_t asker;               /* the seq of the record of the process that asked the model */
    size_t index;                 /* in its `tool_calls` */
    const struct ToolCall *outer; /* the call under which the model was asked, or NULL */
} ToolCall;

/* Sets its three texts from an element of `tool_calls`. */
void tool_call_read(const JsonValue *element, ToolCall *call);

/*
 * What is not known is 0, empty or NULL. A response, a package and an llm record have the links of
 * their request, and whatever names a connection has those of its owner.
 */
typedef struct {
    uint64_t command;
    View trace_id, span_id, parent_span_id; /* the command's */
    View command_call_id;                   /* the command's --tool-call-id */

    uint64_t pid;
    uint64_t process;        /* the seq of its process record */
    uint64_t parent_process; /* that of the program that started it, or that it replaced */
    View program;            /* its argv, shortened, with a space between the words */

    const ToolCall *call; /* the innermost that the process, or an ancestor, is inferred to run */
    View tool_call_id;    /* that call's id, or else `command_call_id` */
    bool ambiguous;       /* several calls fit the process, or an ancestor, equally well */
    bool begins_call;     /* those three are the process's own, and not an ancestor's */

    uint64_t request_record; /* for what follows from a request: that record's seq */
    bool unattributed;       /* it is traffic on a connection whose owner is not known */
} Links;

typedef struct {
    View line;
    const JsonValue *record;
    RecordType type; /* RECORD_TYPE_COUNT for one that this weir does not know */
    uint64_t seq, request;
    Microseconds time;
    Links links;
    /* Set by a query. False for what is only passed along, as a matching request's response is. */
    bool matches;
} Match;

/* Empty, or 0, where the record has no such field. */
static inline View match_text(const Match *match, const char *field)
{
    return json_member_text(match->record, field);
}

static inline uint64_t match_number(const Match *match, const char *field)
{
    return json_member_number(match->record, field);
}

bool match_is_denied(const Match *match);

/* Denied, and not let through by observe mode. */
bool match_is_refused(const Match *match);

/* The record as a line of JSON, with those of its links that it does not have as fields. */
void match_add_json(const Match *match, Buffer *out);

/* Adds "https://example.com/a", with no query; for a record with no scheme, "example.com:22". */
void match_add_url(const Match *match, Buffer *out);
