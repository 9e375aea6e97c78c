#include "base/json_tokens.h"

#include <yajl/yajl_parse.h>

#include "base/memory.h"

static int pass_value(const JsonTokens *tokens, JsonKind kind, View text)
{
    return tokens->handler->on_value(tokens->context, kind, text);
}

static int on_null(void *tokens)
{
    return pass_value(tokens, JSON_NULL, VIEW("null"));
}

static int on_bool(void *tokens, int truth)
{
    return pass_value(tokens, JSON_BOOL, truth ? VIEW("true") : VIEW("false"));
}

static int on_number(void *tokens, const char *text, size_t length)
{
    return pass_value(tokens, JSON_NUMBER, (View){text, length});
}

static int on_string(void *tokens, const unsigned char *text, size_t length)
{
    return pass_value(tokens, JSON_STRING, (View){(const char *)text, length});
}

static int on_object(void *tokens)
{
    return pass_value(tokens, JSON_OBJECT, (View){0});
}

static int on_array(void *tokens)
{
    return pass_value(tokens, JSON_ARRAY, (View){0});
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    const JsonTokens *tokens = context;
    return tokens->handler->on_key(tokens->context, (View){(const char *)text, length});
}

static int on_object_end(void *context)
{
    const JsonTokens *tokens = context;
    return tokens->handler->on_end(tokens->context, JSON_OBJECT);
}

static int on_array_end(void *context)
{
    const JsonTokens *tokens = context;
    return tokens->handler->on_end(tokens->context, JSON_ARRAY);
}

void json_tokens_open(JsonTokens *tokens, bool requires_utf8)
{
    static const yajl_callbacks CALLBACKS = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_object_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_array_end,
    };
    tokens->yajl = allocated(yajl_alloc(&CALLBACKS, NULL, tokens));
    yajl_config(tokens->yajl, yajl_dont_validate_strings, !requires_utf8);
}

void json_tokens_close(JsonTokens *tokens)
{
    yajl_free(tokens->yajl);
}

static bool check(JsonTokens *tokens, yajl_status status, Error *error)
{
    tokens->is_malformed = status == yajl_status_error;
    if (!tokens->is_malformed)
        return status == yajl_status_ok;
    unsigned char *message = allocated(yajl_get_error(tokens->yajl, false, NULL, 0));
    fail(error, "%.*s", (int)strcspn((char *)message, ".\n"), message);
    yajl_free_error(tokens->yajl, message);
    return false;
}

bool json_tokens_take(JsonTokens *tokens, View piece, Error *error)
{
    const unsigned char *bytes = (const unsigned char *)piece.data;
    return check(tokens, yajl_parse(tokens->yajl, bytes, piece.length), error);
}

bool json_tokens_finish(JsonTokens *tokens, Error *error)
{
    return check(tokens, yajl_complete_parse(tokens->yajl), error);
}
