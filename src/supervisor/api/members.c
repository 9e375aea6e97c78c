#include "supervisor/api/members.h"

#include "base/units.h"

#define LABELS_LIMIT (64 * KIB)
enum { MOST_ITEMS = 4096 }; /* of a list or a map */

const JsonValue *member_of(const JsonValue *body, const char *name)
{
    const JsonValue *member = json_member(body, name);
    return member && member->kind != JSON_NULL ? member : NULL;
}

static bool holds(View text, char byte)
{
    return text.length > 0 && memchr(text.data, byte, text.length);
}

static bool is_text(const JsonValue *value)
{
    return value->kind == JSON_STRING && !holds(value->text, '\0');
}

/* By no other storage than the arena's, since the value may be a secret. */
static const char *keep(Arena *arena, View name, View value)
{
    char *text = arena_allocate(arena, name.length + value.length + sizeof "=");
    char *rest = name.length > 0 ? mempcpy(text, name.data, name.length) : text;
    if (name.length > 0)
        *rest++ = '=';
    if (value.length > 0)
        memcpy(rest, value.data, value.length);
    return text;
}

bool member_text(const JsonValue *body, const char *name, Arena *arena, const char **text,
                 Error *error)
{
    const JsonValue *member = member_of(body, name);
    if (member && !is_text(member))
        return fail(error, "%s must be a string, without a NUL", name);
    if (member)
        *text = keep(arena, (View){0}, member->text);
    return true;
}

bool member_amount(const JsonValue *body, const char *name, Arena *arena, const char **text,
                   Error *error)
{
    const JsonValue *member = member_of(body, name);
    if (member && !is_text(member) && member->kind != JSON_NUMBER)
        return fail(error, "%s must be a string or a number", name);
    if (member)
        *text = keep(arena, (View){0}, member->text);
    return true;
}

static bool check_items(const JsonValue *member, const char *name, JsonKind kind, Error *error)
{
    const char *shape = kind == JSON_ARRAY ? "an array" : "an object";
    if (member->kind != kind)
        return fail(error, "%s must be %s of strings", name, shape);
    for (const JsonValue *item = NULL; (item = json_next(member, item));) {
        if (!is_text(item))
            return fail(error, "%s must be %s of strings, without NULs", name, shape);
        if (kind == JSON_OBJECT &&
            (item->key.length == 0 || holds(item->key, '=') || holds(item->key, '\0')))
            return fail(error, "%s: a name may not be empty, nor hold = or a NUL", name);
    }
    return member->extent <= MOST_ITEMS + 1 ||
           fail(error, "%s has more than %d items", name, MOST_ITEMS);
}

static bool read_items(const JsonValue *body, const char *name, JsonKind kind, Arena *arena,
                       const char *const **items, Error *error)
{
    const JsonValue *member = member_of(body, name);
    if (!member)
        return true;
    if (!check_items(member, name, kind, error))
        return false;
    const char **next = arena_allocate(arena, member->extent * sizeof *next);
    *items = next;
    for (const JsonValue *item = NULL; (item = json_next(member, item));)
        *next++ = keep(arena, item->key, item->text);
    return true;
}

bool member_list(const JsonValue *body, const char *name, Arena *arena, const char *const **items,
                 Error *error)
{
    return read_items(body, name, JSON_ARRAY, arena, items, error);
}

bool member_map(const JsonValue *body, const char *name, Arena *arena, const char *const **items,
                Error *error)
{
    return read_items(body, name, JSON_OBJECT, arena, items, error);
}

bool member_labels(const JsonValue *body, Arena *arena, const char *const **items, Error *error)
{
    const JsonValue *labels = member_of(body, "labels");
    size_t size = 0;
    for (const JsonValue *label = NULL; (label = json_next(labels, label));)
        size += label->key.length + label->text.length;
    if (size > LABELS_LIMIT)
        return fail(error, "labels may have %s in all", size_text(LABELS_LIMIT).text);
    return member_map(body, "labels", arena, items, error);
}
