/*
 * Tables that map a document onto structs, and the structs back onto JSON. This is the machinery;
 * the policy's own tables start at keys.c.
 */
#pragma once

#include "base/json.h"
#include "policy/loading/document.h"
#include "policy/loading/remarks.h"
#include "policy/loading/suggest.h"
#include "policy/surroundings.h"

/* The field of a KEY_LIST key points to one of these, or is NULL where the key is absent. */
#define LIST_OF(type) \
    struct {          \
        size_t count; \
        type items[]; \
    }
#define LENGTH(list) ((list) ? (list)->count : 0)

typedef LIST_OF(const char *) Strings;

/* A list of the items, each of `size` bytes, that lie in `items`. */
void *list_from(Arena *arena, View items, size_t size) MUST_USE;

/* The items of two lists, in one. Either may be NULL, and the result is if both are. */
void *list_join(Arena *arena, const void *first, const void *second, size_t size) MUST_USE;

/* The reading of one document. */
typedef struct {
    Arena *arena;                     /* for all that is read */
    const Surroundings *surroundings; /* NULL while reading a resolved text */
    Remarks *remarks;
    Buffer *files; /* of pointers to paths: see reader_note_file */
    const struct Inclusion *inclusion;
    View folder;             /* absolute, with its final slash */
    const char *file, *name; /* as places show it; as messages do */
    bool is_floor, is_included;
    bool is_partial; /* lines that do not parse have been left out */
} Reader;

Position reader_position(const Reader *reader, const Node *node);

/* For a file that decides what the policy means, so that no guest may change it. */
void reader_note_file(const Reader *reader, const char *path);

typedef struct Key Key;

/* A scalar has `parse` and `write`. A mapping has `keys`, and may have the rest. */
typedef struct {
    size_t size;
    bool (*parse)(Reader *reader, View text, void *field, Error *error);
    void (*write)(Json *json, const void *field);
    bool spans_lines;           /* the scalar may hold line ends */
    const char *const *choices; /* for editors: all that it can be, ending in NULL; */
    const char *forms;          /* or a JSON array of schemas, one of which it fits */

    const Key *keys;           /* ends in {0}. They are read in this order */
    bool abbreviates;          /* the value of the first key can stand for the mapping */
    bool holds_settings;       /* it is in no list, so its fields can be the subjects of remarks */
    bool has_room_for_anchors; /* under keys that start with "x-", which mean nothing */
    bool (*finish)(Reader *reader, void *object, Error *error);
    const char *example;
} Type;

enum {
    KEY_REQUIRED = 1 << 0,
    KEY_LIST = 1 << 1,          /* of the type; a lone value is a list of one */
    KEY_MAY_BE_EMPTY = 1 << 2,  /* otherwise an empty value could mean "all" or "none" */
    KEY_RESOLVED = 1 << 3,      /* only in a resolved text */
    KEY_PLACE = 1 << 4,         /* filled in with the mapping's file and line */
    KEY_UNRESOLVED = 1 << 5,    /* never in a resolved text */
    KEY_EMPTY_IS_NONE = 1 << 6, /* so `[]` is kept */
    KEY_INHERITED = 1 << 7,     /* required only of a policy's first file */
    KEY_OF_FLOOR = 1 << 8,      /* only a floor may give it */
    KEY_NOT_IN_FLOOR = 1 << 9,
    KEY_REPLACED_WHOLE = 1 << 10, /* a mapping that keeps nothing of an included file's */
};

struct Key {
    const char *name;
    const Type *type;
    size_t offset;
    unsigned flags;
};

/* clang-format off */
#define FIELD(owner, member, type, flags) {#member, &(type), offsetof(owner, member), (flags)}
#define PLACE(owner) FIELD(owner, place, TEXT_TYPE, KEY_RESOLVED | KEY_PLACE)
/* clang-format on */

/* In the file that the reader is at. */
bool key_is_usable(const Reader *reader, const Key *key);
bool key_is_required(const Reader *reader, const Key *key);

/* False after mistakes, which the reader's remarks get. */
bool schema_read(Reader *reader, const Type *type, const Node *node, void *object);

/* Fields that are all zero are left out. */
void schema_write(Json *json, const Type *type, const void *object);
