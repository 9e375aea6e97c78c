/*
 * yajl gathers each token whole, however long, and reads it again for each piece that comes. So
 * strings are found here, and it is given those that are short and a stand-in for the others.
 */
#include "base/json_stream.h"

#include <stdlib.h>

#include "base/json_tokens.h"
#include "base/memory.h"
#include "base/text.h"

#define STAND_IN VIEW("\"...\"")

typedef struct JsonParser {
    JsonStream *stream;
    const JsonReader *reader;
    JsonTokens tokens;
    Error *error;

    Buffer string; /* as it was written, from its first quote */
    bool in_string, after_backslash, is_long;
    bool passes_rest; /* of a long string */
    size_t digits;    /* in a row */

    Buffer keys[JSON_DEPTH_LIMIT + 1], written_key;
    bool key_is_long;

    JsonChoice choice; /* for the value at `choice_depth` and all within it */
    size_t choice_depth;
    Json out, holder;
    Buffer held, discarded;
    JsonTree tree;
} Parser;

/* Where the current value is written, or NULL. */
static Json *destination(Parser *parser)
{
    if (parser->choice == JSON_HOLD)
        return &parser->holder;
    return parser->choice == JSON_KEEP && !parser->reader->is_silent ? &parser->out : NULL;
}

static void choose(Parser *parser, JsonKind kind, View text)
{
    parser->choice = parser->reader->on_value(parser->stream, kind, text);
    parser->choice_depth = parser->stream->depth;
    if (parser->choice == JSON_HOLD) {
        buffer_truncate(&parser->held, 0);
        buffer_truncate(&parser->written_key, 0);
        parser->holder = json_onto(&parser->held);
    }
}

/* Makes the choice and writes the key. Returns where the value goes, or NULL. */
static Json *begin_value(Parser *parser, JsonKind kind, View text)
{
    if (parser->choice == JSON_KEEP && parser->stream->depth > 0 && !parser->key_is_long)
        choose(parser, kind, text);
    else if (parser->choice == JSON_KEEP && parser->key_is_long) {
        parser->choice = JSON_DROP;
        parser->choice_depth = parser->stream->depth;
    }
    Json *json = destination(parser);
    if (json && buffer_length(&parser->written_key) > 0) {
        json_raw(json, buffer_view(&parser->written_key));
        buffer_add_byte(json->out, ':');
        json->after_value = false;
    }
    buffer_truncate(&parser->written_key, 0);
    parser->key_is_long = false;
    return json;
}

static bool end_value(Parser *parser)
{
    if (buffer_length(&parser->held) > JSON_HOLD_LIMIT)
        return fail(parser->error, "one of its entries is over %zu KiB", JSON_HOLD_LIMIT / KIB);
    if (parser->stream->depth != parser->choice_depth)
        return true;
    bool was_held = parser->choice == JSON_HOLD;
    parser->choice = JSON_KEEP;
    if (!was_held)
        return true;
    const JsonValue *value = json_read(&parser->tree, buffer_view(&parser->held), parser->error);
    if (value)
        parser->reader->on_held(parser->stream, value, &parser->out);
    return value != NULL;
}

static bool pass_scalar(Parser *parser, JsonKind kind, View text)
{
    View written = kind == JSON_STRING ? buffer_view(&parser->string) : text;
    Json *json = begin_value(parser, kind, text);
    bool is_unfinished =
        kind == JSON_STRING && parser->is_long && !parser->reader->shortens_strings;
    if (json)
        json_raw(json, is_unfinished && json == &parser->holder ? STAND_IN : written);
    if (is_unfinished && json == &parser->out)
        parser->passes_rest = true;
    return end_value(parser);
}

static bool begin_container(Parser *parser, JsonKind kind)
{
    if (parser->stream->depth == JSON_DEPTH_LIMIT)
        return fail(parser->error, "it is nested more than %d deep", JSON_DEPTH_LIMIT);
    Json *json = begin_value(parser, kind, (View){0});
    if (json)
        (kind == JSON_OBJECT ? json_begin_object : json_begin_array)(json);
    buffer_truncate(&parser->keys[++parser->stream->depth], 0);
    return true;
}

static bool on_value(void *context, JsonKind kind, View text)
{
    Parser *parser = context;
    if (parser->stream->depth == 0 && kind != JSON_OBJECT)
        return fail(parser->error, "it is not a JSON object");
    return kind == JSON_OBJECT || kind == JSON_ARRAY ? begin_container(parser, kind)
                                                     : pass_scalar(parser, kind, text);
}

static bool on_key(void *context, View text)
{
    Parser *parser = context;
    Buffer *key = &parser->keys[parser->stream->depth];
    buffer_truncate(key, 0);
    buffer_add(key, text);
    buffer_add(&parser->written_key, parser->is_long ? STAND_IN : buffer_view(&parser->string));
    parser->key_is_long = parser->is_long;
    return true;
}

static bool on_end(void *context, JsonKind kind)
{
    Parser *parser = context;
    if (--parser->stream->depth == 0 && parser->reader->on_end)
        parser->reader->on_end(parser->stream, &parser->out);
    Json *json = destination(parser);
    if (json)
        (kind == JSON_OBJECT ? json_end_object : json_end_array)(json);
    return end_value(parser);
}

static bool explain_failure(Parser *parser)
{
    return parser->tokens.is_malformed && fail_while(parser->error, "it is not JSON");
}

static bool parse(Parser *parser, View bytes)
{
    return json_tokens_take(&parser->tokens, bytes, parser->error) || explain_failure(parser);
}

static bool take_between_strings(Parser *parser, View *input)
{
    size_t length = 0;
    for (; length < input->length && input->data[length] != '"'; length++) {
        bool is_digit = input->data[length] >= '0' && input->data[length] <= '9';
        parser->digits = is_digit ? parser->digits + 1 : 0;
        if (parser->digits > JSON_STRING_LIMIT)
            return fail(parser->error, "it has a number of over %zu digits", JSON_STRING_LIMIT);
    }
    View between = view_first(*input, length);
    parser->in_string = length < input->length;
    *input = view_after(*input, length + 1);
    if (parser->in_string) {
        buffer_truncate(&parser->string, 0);
        buffer_add_byte(&parser->string, '"');
        parser->is_long = false;
        parser->passes_rest = false;
    }
    return parse(parser, between);
}

/* A space is in no escape and no other character, so a string may end after any. */
static View shorten(Buffer *string)
{
    View words = text_whole_words(view_first(buffer_view(string), JSON_STRING_LIMIT));
    buffer_truncate(string, MAX(words.length, 1));
    buffer_add(string, view_after(STAND_IN, 1));
    return buffer_view(string);
}

static bool take_string(Parser *parser, View *input)
{
    size_t length = 0;
    while (length < input->length && parser->in_string) {
        char byte = input->data[length++];
        parser->in_string = byte != '"' || parser->after_backslash;
        parser->after_backslash = byte == '\\' && !parser->after_backslash;
    }
    View piece = view_first(*input, length);
    *input = view_after(*input, length);
    if (parser->is_long) {
        if (parser->passes_rest)
            buffer_add(parser->out.out, piece);
        return true;
    }
    buffer_add(&parser->string, piece);
    parser->is_long = buffer_length(&parser->string) > JSON_STRING_LIMIT;
    if (parser->is_long)
        return parse(parser,
                     parser->reader->shortens_strings ? shorten(&parser->string) : STAND_IN);
    return parser->in_string || parse(parser, buffer_view(&parser->string));
}

static Parser *resume(BodyFilter *filter, Buffer *out, Error *error)
{
    Parser *parser = CONTAINER_OF(filter, JsonStream, filter)->parser;
    buffer_truncate(&parser->discarded, 0);
    parser->out.out = parser->reader->is_silent ? &parser->discarded : out;
    parser->error = error;
    return parser;
}

static bool take(BodyFilter *filter, View *input, Buffer *out, Error *error)
{
    Parser *parser = resume(filter, out, error);
    size_t enough = buffer_length(parser->out.out) + FILTER_STEP;
    while (input->length > 0 && buffer_length(parser->out.out) < enough)
        if (!(parser->in_string ? take_string : take_between_strings)(parser, input))
            return false;
    return true;
}

static bool finish(BodyFilter *filter, Buffer *out, Error *error)
{
    Parser *parser = resume(filter, out, error);
    if (parser->in_string)
        return fail(error, "it is not JSON: it ends within a string");
    return json_tokens_finish(&parser->tokens, error) || explain_failure(parser);
}

static void free_stream(BodyFilter *filter)
{
    JsonStream *stream = CONTAINER_OF(filter, JsonStream, filter);
    Parser *parser = stream->parser;
    if (parser->reader->on_free)
        parser->reader->on_free(stream);
    json_tokens_close(&parser->tokens);
    for (size_t i = 0; i < COUNT(parser->keys); i++)
        buffer_free(&parser->keys[i]);
    buffer_free(&parser->string);
    buffer_free(&parser->written_key);
    buffer_free(&parser->held);
    buffer_free(&parser->discarded);
    json_tree_free(&parser->tree);
    free(parser);
    free(stream);
}

BodyFilter *json_stream_open(JsonStream *stream, const JsonReader *reader)
{
    static const JsonTokenHandler HANDLER = {on_value, on_key, on_end};
    Parser *parser = NEW(Parser);
    parser->stream = stream;
    parser->reader = reader;
    parser->tokens = (JsonTokens){&HANDLER, .context = parser};
    /* Clients put up with a description that is not UTF-8. */
    json_tokens_open(&parser->tokens, false);
    *stream = (JsonStream){{take, finish, free_stream}, .parser = parser};
    return &stream->filter;
}

View json_stream_key(const JsonStream *stream, size_t depth)
{
    return depth <= stream->depth ? buffer_view(&stream->parser->keys[depth]) : (View){0};
}

bool json_stream_is_in(const JsonStream *stream, const char *member, size_t depth)
{
    return stream->depth == depth && view_equals(json_stream_key(stream, 1), view_of(member));
}

/* NOLINTNEXTLINE(misc-no-recursion): a tree's depth has a limit */
void json_copy(Json *json, const JsonValue *value)
{
    bool is_object = value->kind == JSON_OBJECT;
    if (!is_object && value->kind != JSON_ARRAY) {
        (value->kind == JSON_STRING ? json_string : json_raw)(json, value->text);
        return;
    }
    (is_object ? json_begin_object : json_begin_array)(json);
    for (const JsonValue *item = NULL; (item = json_next(value, item));)
        json_copy(is_object ? json_key_view(json, item->key) : json, item);
    (is_object ? json_end_object : json_end_array)(json);
}
