/*
 * YAML, and so JSON, as a tree whose nodes know their lines. Nesting and the expansion of aliases
 * are bounded, so whatever walks the tree may recurse. Messages never quote the text, in case a
 * secret was pasted into it.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "policy/arena.h"

enum { DOCUMENT_DEPTH_LIMIT = 64 };

typedef enum { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAPPING } NodeKind;

typedef struct Node {
    NodeKind kind;
    uint32_t line, column; /* from 1; the column in characters */
    bool is_bare;          /* a scalar with no quotes, which may be more than text */
    size_t count;          /* of bytes or of children */
    union {
        const char *text;
        const struct Node *children; /* in a mapping: key, value, key, value... */
    };
} Node;

/*
 * The tree lives in `arena`, and written out without aliases would fit in about `size_limit` bytes.
 * After a failure, the line and column of `root` are where it lies.
 */
bool document_parse(View text, size_t size_limit, Arena *arena, Node *root, Error *error) MUST_USE;

typedef enum {
    PATCH_EXACT,   /* the cause is known, and all else is as it was meant */
    PATCH_DROPPED, /* the cause is known, and its line is now a comment */
    PATCH_GUESSED, /* the line is now a comment, and the cause may lie elsewhere */
} Patch;

/* After a failure at `at`, changes the text so that parsing can get further. */
Patch document_patch(Buffer *text, const Node *at);

/* Empty unless it is a scalar. Here and below, the node may be NULL. */
static inline View node_text(const Node *node)
{
    return node && node->kind == NODE_SCALAR ? (View){node->text, node->count} : (View){0};
}

/* NULL unless it is a mapping with that key, which is not empty. */
const Node *node_member(const Node *mapping, View key);
