/* JSON as a row of tokens, over yajl: what json_read.c and json_stream.c both stand on. */
#pragma once

#include "base/json_read.h"

/* Texts last until the call returns. Each returns false to stop, and `error` is then left alone. */
typedef struct {
    /* A scalar, decoded; or, with no text, the start of an array or an object. */
    bool (*on_value)(void *context, JsonKind kind, View text);
    bool (*on_key)(void *context, View key);
    bool (*on_end)(void *context, JsonKind kind);
} JsonTokenHandler;

/* Set the first two, and call json_tokens_open. It must not move until it is closed. */
typedef struct {
    const JsonTokenHandler *handler;
    void *context;
    struct yajl_handle_t *yajl;
    bool is_malformed; /* the failure was the text's, and not the handler's */
} JsonTokens;

void json_tokens_open(JsonTokens *tokens, bool requires_utf8);
void json_tokens_close(JsonTokens *tokens);

/* A document may come in any number of pieces. Nothing here limits a token's length, or depth. */
bool json_tokens_take(JsonTokens *tokens, View piece, Error *error) MUST_USE;
bool json_tokens_finish(JsonTokens *tokens, Error *error) MUST_USE;
