/* What is known of a model's reply so far, in the same terms for every API, and within limits. */
#pragma once

#include "base/json_read.h"
#include "trace/record.h"

enum { MOST_CALLS = 128, NAME_LIMIT = 256 };
#define ARGUMENTS_LIMIT (32 * KIB)
#define ALL_ARGUMENTS_LIMIT (256 * KIB)
#define REPLY_TEXT_LIMIT (64 * KIB)

/* The start of a text. One that was cut ends in "...". */
typedef struct {
    Buffer bytes;
    bool is_cut;
} Excerpt;

typedef struct {
    uint64_t place; /* by which a stream's later pieces name it */
    Excerpt id, name, arguments;
    bool is_whole;     /* its arguments came at once; pieces that follow replace them */
    bool is_free_text; /* its arguments are not JSON */
} ToolCall;

typedef struct {
    uint64_t count;
    bool is_known;
} Tokens;

typedef enum {
    TROUBLE_NONE,
    TROUBLE_MODEL_ERROR,
    TROUBLE_UNREADABLE,
    TROUBLE_OVERSIZED,
    TROUBLE_INCOMPLETE,
} Trouble;

/* `(Reply){0}` is empty. */
typedef struct {
    bool keeps_text;
    bool is_recognised, is_complete;
    Excerpt model, id, finish_reason, text;
    Tokens input, output, cached;
    Tokens cache_written;
    bool counts_cache_apart; /* `input` includes neither of those two */
    ToolCall *calls;
    size_t call_count;
    Trouble trouble;
    Excerpt detail;
} Reply;

/* Each leaves what it has if there is nothing new. */
void excerpt_set(Excerpt *excerpt, View name);
void tokens_set(Tokens *tokens, const JsonValue *usage, const char *key);

void reply_add_text(Reply *reply, View text);

/* The latest call at `place`, or a new one if there is none or its id is another. May be NULL. */
ToolCall *reply_call(Reply *reply, uint64_t place, View id);

/* Only one that has begun, or NULL. */
ToolCall *reply_find_call(const Reply *reply, uint64_t place);

/* `call` may be NULL. A string is taken as it is, and any other value as JSON. */
void reply_set_arguments(Reply *reply, ToolCall *call, const JsonValue *value);
void reply_add_arguments(Reply *reply, ToolCall *call, View piece);
void reply_drop_calls(Reply *reply);

/* The first trouble stands. */
void reply_note(Reply *reply, Trouble trouble, View detail);

/* Notes a vendor's error object, if it is one, without its message, which may quote the prompt. */
void reply_note_error(Reply *reply, const JsonValue *error);

void reply_describe(const Reply *reply, Record *record);
void reply_free(Reply *reply);
