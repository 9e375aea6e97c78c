#include "base/json_read.h"

#include <endian.h>

#include "base/json_tokens.h"

enum { SKIM_LIMIT = 4 * KIB };

typedef struct {
    JsonTree *tree;
    View key;
    size_t open[JSON_DEPTH_LIMIT]; /* the indexes of the containers that have not ended */
    size_t depth, count;
} Builder;

static JsonValue *values_of(const JsonTree *tree)
{
    return (JsonValue *)(void *)buffer_data(&tree->values);
}

static View keep(Builder *builder, View text)
{
    Buffer *texts = &builder->tree->texts;
    size_t start = buffer_length(texts);
    buffer_add(texts, text);
    return view_after(buffer_view(texts), start);
}

static inline uint64_t bit_of(View key)
{
    return UINT64_C(1) << (key.length > 0 ? (uint8_t)*key.data * 5U + key.length * 3 : 0) % 64;
}

static inline void add(Builder *builder, JsonKind kind, View text)
{
    if (builder->depth > 0)
        values_of(builder->tree)[builder->open[builder->depth - 1]].keys |= bit_of(builder->key);
    Buffer *values = &builder->tree->values;
    *(JsonValue *)(void *)buffer_reserve(values, sizeof(JsonValue)) =
        (JsonValue){.kind = kind, .key = builder->key, .text = text, .extent = 1};
    buffer_commit(values, sizeof(JsonValue));
    builder->key = (View){0};
    builder->count++;
}

static bool begin(Builder *builder, JsonKind kind)
{
    if (builder->depth == JSON_DEPTH_LIMIT)
        return false;
    add(builder, kind, (View){0});
    builder->open[builder->depth++] = builder->count - 1;
    return true;
}

static bool on_end(void *context, UNUSED JsonKind kind)
{
    Builder *builder = context;
    size_t index = builder->open[--builder->depth];
    values_of(builder->tree)[index].extent = builder->count - index;
    return true;
}

static bool on_value(void *builder, JsonKind kind, View text)
{
    if (kind == JSON_OBJECT || kind == JSON_ARRAY)
        return begin(builder, kind);
    add(builder, kind, keep(builder, text));
    return true;
}

static bool on_key(void *context, View key)
{
    Builder *builder = context;
    builder->key = keep(builder, key);
    return true;
}

/*
 * A shortcut for what nearly every line of a log is: an object without blanks, whose members are
 * plain ASCII strings, lists of those, whole numbers and booleans. It takes nothing that yajl would
 * read otherwise. Eight NULs end the text, and each function returns where it stopped, or NULL.
 */

/* Eight bytes at a time. A byte's top bit is set if it is a control, not ASCII, '"' or '\\'. */
static const char *skip_plain(const char *at)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (;; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word);
        uint64_t stops = word | (word - ones * ' ') | ((word ^ ones * '"') - ones) |
                         ((word ^ ones * '\\') - ones);
        if ((stops &= ones * 0x80))
            return at + __builtin_ctzll(stops) / 8;
    }
}

static inline const char *skim_string(const char *at, View *text)
{
    if (*at++ != '"')
        return NULL;
    const char *end = skip_plain(at);
    *text = (View){at, (size_t)(end - at)};
    return *end == '"' ? end + 1 : NULL;
}

static const char *skim_value(const char *at, JsonValue *value)
{
    if (*at == '"')
        return skim_string(at, &value->text);
    size_t length = *at == '0';
    while (*at != '0' && at[length] >= '0' && at[length] <= '9')
        length++;
    value->kind = length > 0 ? JSON_NUMBER : JSON_BOOL;
    if (length == 0)
        length = strncmp(at, "true", 4) == 0 ? 4 : strncmp(at, "false", 5) == 0 ? 5 : 0;
    value->text = (View){at, length};
    return length > 0 ? at + length : NULL;
}

static const char *skim_list(const char *at, Builder *builder)
{
    values_of(builder->tree)->is_flat = false;
    begin(builder, JSON_ARRAY);
    do {
        View text;
        if (!(at = skim_string(at + 1, &text)))
            return NULL;
        add(builder, JSON_STRING, text);
    } while (*at == ',');
    return *at == ']' && on_end(builder, JSON_ARRAY) ? at + 1 : NULL;
}

static const char *skim_member(const char *at, Builder *builder)
{
    at = skim_string(at, &builder->key);
    if (!at || *at++ != ':')
        return NULL;
    if (*at == '[')
        return skim_list(at, builder);
    JsonValue value = {.kind = JSON_STRING};
    at = skim_value(at, &value);
    add(builder, value.kind, value.text);
    return at;
}

static bool skim(JsonTree *tree, View document)
{
    if (!view_starts_with(document, VIEW("{\"")) || document.length > SKIM_LIMIT)
        return false;
    buffer_add(&tree->texts, document);
    buffer_add(&tree->texts, VIEW("\0\0\0\0\0\0\0\0"));
    const char *start = buffer_data(&tree->texts), *at = start;
    Builder builder = {.tree = tree};
    begin(&builder, JSON_OBJECT);
    values_of(tree)->is_flat = true;
    do {
        if (!(at = skim_member(at + 1, &builder)))
            return false;
    } while (*at == ',');
    return *at == '}' && at + 1 == start + document.length && on_end(&builder, JSON_OBJECT);
}

static void clear(JsonTree *tree)
{
    buffer_truncate(&tree->values, 0);
    buffer_truncate(&tree->texts, 0);
}

const JsonValue *json_read(JsonTree *tree, View document, Error *error)
{
    clear(tree);
    if (skim(tree, document))
        return values_of(tree);
    clear(tree);
    /* Decoding never lengthens text, so the texts will not move under their views. */
    buffer_reserve(&tree->texts, document.length);

    static const JsonTokenHandler HANDLER = {on_value, on_key, on_end};
    JsonTokens tokens = {&HANDLER, .context = &(Builder){.tree = tree}};
    json_tokens_open(&tokens, true);
    bool is_read = json_tokens_take(&tokens, document, error) && json_tokens_finish(&tokens, error);
    if (!is_read && !tokens.is_malformed)
        fail(error, "nested more than %d deep", JSON_DEPTH_LIMIT);
    json_tokens_close(&tokens);
    return is_read ? values_of(tree) : NULL;
}

void json_tree_free(JsonTree *tree)
{
    buffer_free(&tree->values);
    buffer_free(&tree->texts);
}

const JsonValue *json_next(const JsonValue *parent, const JsonValue *previous)
{
    if (!parent)
        return NULL;
    const JsonValue *next = previous ? previous + previous->extent : parent + 1;
    return next < parent + parent->extent ? next : NULL;
}

static inline bool has_key(const JsonValue *member, View key)
{
    return member->key.length == key.length &&
           (key.length == 0 || (*member->key.data == *key.data && view_equals(member->key, key)));
}

const JsonValue *json_find(const JsonValue *object, View key)
{
    if (!object || object->kind != JSON_OBJECT || !(object->keys & bit_of(key)))
        return NULL;
    const JsonValue *found = NULL;
    if (object->is_flat) {
        for (found = object + object->extent - 1; found > object; found--)
            if (has_key(found, key))
                return found;
        return NULL;
    }
    for (const JsonValue *member = NULL; (member = json_next(object, member));)
        if (has_key(member, key))
            found = member;
    return found;
}
