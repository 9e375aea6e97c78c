#include "policy/loading/schema.h"

#include "base/text.h"

enum { MOST_KEYS = 32, LONGEST_KEY = 14 };

typedef LIST_OF(char) AnyList;

void *list_from(Arena *arena, View items, size_t size)
{
    AnyList *list = arena_allocate(arena, sizeof *list + items.length);
    list->count = items.length / size;
    if (items.length > 0)
        memcpy(list->items, items.data, items.length);
    return list;
}

void *list_join(Arena *arena, const void *first, const void *second, size_t size)
{
    const AnyList *a = first, *b = second;
    if (!a || !b)
        return (void *)(a ? a : b);
    AnyList *list = arena_allocate(arena, sizeof *list + (a->count + b->count) * size);
    list->count = a->count + b->count;
    memcpy(mempcpy(list->items, a->items, a->count * size), b->items, b->count * size);
    return list;
}

Position reader_position(const Reader *reader, const Node *node)
{
    return (Position){reader->name, node->line, node->column};
}

void reader_note_file(const Reader *reader, const char *path)
{
    if (reader->files)
        buffer_add(reader->files, (View){(const char *)&path, sizeof path});
}

static bool mistake(const Reader *reader, const Node *node, const Error *error)
{
    return mistake_at(reader->remarks, reader_position(reader, node), error->message);
}

/* Where a line has been patched away, what is lacking may have stood on it. */
static bool lack(const Reader *reader, const Node *node, const Error *error)
{
    return !reader->is_partial && mistake(reader, node, error);
}

/* What cannot be seen cannot be reviewed, and would act on a terminal or split a header. */
static bool check_visible(View text, Error *error)
{
    while (text.length > 0) {
        uint32_t character = (uint8_t)text.data[0];
        bool is_ascii = character >= ' ' && character <= '~';
        size_t length = is_ascii ? 1 : text_decode(text, &character);
        if (character == '\n')
            return fail(error, "this must be one line; fold a long text with >");
        if (!is_ascii && (length == 0 || text_is_control(character) || (character | 1) == 0xffff))
            return fail(error, "this holds the invisible character U+%04X; remove it", character);
        text = view_after(text, length);
    }
    return true;
}

bool key_is_usable(const Reader *reader, const Key *key)
{
    if (!reader->surroundings)
        return !(key->flags & KEY_UNRESOLVED);
    return !(key->flags & (KEY_RESOLVED | (reader->is_floor ? KEY_NOT_IN_FLOOR : KEY_OF_FLOOR)));
}

static bool fail_unknown_key(const Reader *reader, const Type *type, const Node *pair, Error *error)
{
    View name = node_text(&pair[0]), before, after;
    if (!check_visible(name, error))
        return false;
    if (view_cut(name, ':', &before, &after))
        return fail(error, "put a space after the colon of `%.*s:`",
                    VIEW_ARGS(view_first(before, LONGEST_WORD)));

    if (pair[1].kind == NODE_NULL && name.length > LONGEST_KEY) /* perhaps a pasted secret */
        return fail(error, "some text here has no key; put a value that holds commas in quotes");

    const char *names[MOST_KEYS + 1] = {0};
    size_t count = 0;
    for (const Key *key = type->keys; key->name; key++)
        if (key_is_usable(reader, key))
            names[count++] = key->name;
    fail(error, "unknown key `%.*s`", VIEW_ARGS(view_first(name, LONGEST_WORD)));
    return suggest(name, names, error);
}

static const Key *find_key(const Reader *reader, const Type *type, const Node *pair, Error *error)
{
    const Node *name = &pair[0];
    if (name->kind != NODE_SCALAR) {
        fail(error, "expected the name of a key, as in %s", type->example);
        return NULL;
    }
    const Key *key = type->keys;
    while (key->name && !view_equals(node_text(name), view_of(key->name)))
        key++;
    if (key->name && key_is_usable(reader, key))
        return key;
    if (key->flags & KEY_NOT_IN_FLOOR)
        fail(error, "a floor only restricts, so it has no `%s`; move that to a policy", key->name);
    else if (key->flags & KEY_OF_FLOOR)
        fail(error, "`%s` belongs in the organisation's floor; remove it", key->name);
    else
        fail_unknown_key(reader, type, pair, error);
    return NULL;
}

static bool read_scalar(Reader *reader, const Key *key, const Node *node, void *field, Error *error)
{
    if (node->kind == NODE_LIST)
        return fail(error, "`%s` takes one value here, not a list", key->name);
    if (node->kind == NODE_MAPPING)
        return fail(error, "`%s` takes text; put it in quotes if it holds \": \" or braces",
                    key->name);

    View text = node_text(node);
    if (!key->type->spans_lines) {
        /* A block scalar ends in a line feed that its author did not mean. */
        text = view_trim(view_first(text, text.length - view_ends_with(text, VIEW("\n"))));
        if (reader->surroundings && !check_visible(text, error))
            return fail_while(error, "%s", key->name);
    }
    if (text.length == 0)
        return fail(error, "`%s` lacks a value", key->name);
    return key->type->parse(reader, text, field, error) || fail_while(error, "%s", key->name);
}

static bool read_value(Reader *reader, const Key *key, const Node *node, void *field)
{
    if (key->type->keys)
        return schema_read(reader, key->type, node, field);
    Error error;
    return read_scalar(reader, key, node, field, &error) || mistake(reader, node, &error);
}

/* A list inside a list, as an alias gives, counts as its items. */
static size_t count_items(const Node *node)
{
    size_t count = node->kind != NODE_LIST;
    for (size_t i = 0; node->kind == NODE_LIST && i < node->count; i++)
        count += count_items(&node->children[i]);
    return count;
}

/* A faulty item is left out, so that the others can still be checked against each other. */
static bool read_items(Reader *reader, const Key *key, const Node *node, AnyList *list)
{
    bool is_sound = true;
    if (node->kind == NODE_LIST) {
        for (size_t i = 0; i < node->count; i++)
            is_sound &= read_items(reader, key, &node->children[i], list);
        return is_sound;
    }
    char *item = list->items + list->count * key->type->size;
    is_sound = read_value(reader, key, node, item);
    list->count += is_sound;
    if (!is_sound)
        memset(item, 0, key->type->size);
    return is_sound;
}

/* A key's list has room for a power of two of items, so that few includes make it move. */
static size_t room_for(size_t count)
{
    size_t room = 1;
    while (room < count)
        room *= 2;
    return room;
}

static AnyList *new_list(Arena *arena, size_t count, size_t size)
{
    return arena_allocate(arena, sizeof(AnyList) + room_for(count) * size);
}

static AnyList *extend(Arena *arena, AnyList *list, const AnyList *more, size_t size)
{
    size_t count = list->count + more->count;
    if (count > room_for(list->count))
        list = memcpy(new_list(arena, count, size), list, sizeof *list + list->count * size);
    memcpy(list->items + list->count * size, more->items, more->count * size);
    list->count = count;
    return list;
}

/* What an included file has put in the field is added to, if it is a list, or else replaced. */
static bool read_key(Reader *reader, const Key *key, const Node *node, void *object)
{
    void *field = (char *)object + key->offset;
    size_t count = node->kind == NODE_NULL ? 0 : count_items(node);
    bool keeps_empty = (key->flags & KEY_EMPTY_IS_NONE) && node->kind == NODE_LIST;
    if (count == 0 && !keeps_empty) {
        Error error;
        fail(&error, "`%s` is empty; give it a value%s", key->name,
             key->flags & KEY_REQUIRED ? "" : ", or leave it out");
        return (key->flags & KEY_MAY_BE_EMPTY) || lack(reader, node, &error);
    }
    if (key->flags & KEY_REPLACED_WHOLE)
        memset(field, 0, key->type->size);
    if (!(key->flags & KEY_LIST))
        return read_value(reader, key, node, field);

    AnyList *list = new_list(reader->arena, count, key->type->size);
    bool is_sound = read_items(reader, key, node, list);
    void *joined;
    memcpy(&joined, field, sizeof joined);
    joined = joined ? extend(reader->arena, joined, list, key->type->size) : list;
    memcpy(field, &joined, sizeof joined);
    return is_sound;
}

/* A mapping's values, by the position of their keys in the table. */
typedef struct {
    const Node *values[MOST_KEYS];
    bool has_stray_key; /* so one that seems to be missing may be misspelt */
} Given;

static bool gather(const Reader *reader, const Type *type, const Node *node, Given *given);

/* YAML's merge key, "<<". What is already given stays. */
static bool gather_merged(const Reader *reader, const Type *type, const Node *node, Given *given)
{
    if (node->kind != NODE_LIST)
        return gather(reader, type, node, given);
    bool is_sound = true;
    for (size_t i = 0; i < node->count; i++)
        is_sound &= gather(reader, type, &node->children[i], given);
    return is_sound;
}

static bool is_merge_key(const Node *name)
{
    return view_equals(node_text(name), VIEW("<<"));
}

static bool is_anchors_key(const Type *type, const Node *name)
{
    return type->has_room_for_anchors && view_starts_with(node_text(name), VIEW("x-"));
}

static bool gather(const Reader *reader, const Type *type, const Node *node, Given *given)
{
    Error error;
    if (node->kind != NODE_MAPPING) {
        given->has_stray_key = true;
        fail(&error, "expected keys and values, as in %s", type->example);
        return lack(reader, node, &error);
    }
    uint32_t lines[MOST_KEYS] = {0};
    bool is_sound = true;
    for (const Node *pair = node->children; pair < node->children + node->count; pair += 2) {
        if (is_merge_key(pair) || is_anchors_key(type, pair))
            continue;
        const Key *key = find_key(reader, type, pair, &error);
        size_t index = key ? (size_t)(key - type->keys) : 0;
        given->has_stray_key |= !key;
        if (key && lines[index])
            fail(&error, "`%s` was already given on line %u; join the two", key->name,
                 lines[index]);
        if (!key || lines[index]) {
            is_sound = mistake(reader, pair, &error);
            continue;
        }
        lines[index] = pair->line;
        given->values[index] = given->values[index] ? given->values[index] : &pair[1];
    }
    for (const Node *pair = node->children; pair < node->children + node->count; pair += 2)
        if (is_merge_key(pair))
            is_sound &= gather_merged(reader, type, &pair[1], given);
    return is_sound;
}

static void fill_place(Reader *reader, const Node *node, const char **field)
{
    AUTO_BUFFER Buffer place = {0};
    buffer_add(&place, view_of(reader->file));
    buffer_add_byte(&place, ':');
    buffer_add_number(&place, node->line);
    *field = arena_string(reader->arena, buffer_view(&place));
    if (reader->surroundings)
        remarks_note_subject(reader->remarks, *field, reader_position(reader, node));
}

bool key_is_required(const Reader *reader, const Key *key)
{
    return key->flags & KEY_REQUIRED &&
           !(key->flags & KEY_INHERITED && (reader->is_included || reader->is_floor));
}

bool schema_read(Reader *reader, const Type *type, const Node *node, void *object)
{
    Error error;
    Given given = {0};
    bool is_sound = true;
    if (type->abbreviates &&
        (node->kind == NODE_SCALAR || (node->kind == NODE_LIST && type->keys->flags & KEY_LIST)))
        given.values[0] = node;
    else
        is_sound = gather(reader, type, node, &given);

    for (const Key *key = type->keys; key->name; key++) {
        const Node *value = given.values[key - type->keys];
        if (value && type->holds_settings && reader->surroundings)
            remarks_note_subject(reader->remarks, (char *)object + key->offset,
                                 reader_position(reader, value));
        if (value) {
            is_sound &= read_key(reader, key, value, object);
        } else if (key_is_required(reader, key) && !given.has_stray_key) {
            fail(&error, "`%s` is missing, as in %s", key->name, type->example);
            is_sound = lack(reader, node, &error);
        }
    }
    if (!is_sound)
        return false;
    for (const Key *key = type->keys; key->name; key++)
        if (key->flags & KEY_PLACE && !given.values[key - type->keys])
            fill_place(reader, node, (const char **)(void *)((char *)object + key->offset));
    return !type->finish || type->finish(reader, object, &error) || lack(reader, node, &error);
}

static bool is_zero(const char *bytes, size_t count)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

static void write_list(Json *json, const Type *type, const void *field)
{
    const AnyList *list;
    memcpy(&list, field, sizeof(void *));
    json_begin_array(json);
    for (size_t i = 0; i < list->count; i++)
        schema_write(json, type, list->items + i * type->size);
    json_end_array(json);
}

void schema_write(Json *json, const Type *type, const void *object)
{
    if (type->write) {
        type->write(json, object);
        return;
    }
    json_begin_object(json);
    for (const Key *key = type->keys; key->name; key++) {
        const char *field = (const char *)object + key->offset;
        bool is_list = key->flags & KEY_LIST;
        if ((key->flags & KEY_UNRESOLVED) ||
            is_zero(field, is_list ? sizeof(void *) : key->type->size))
            continue;
        (is_list ? write_list : schema_write)(json_key(json, key->name), key->type, field);
    }
    json_end_object(json);
}
