#include "audit/show/tree.h"

#include <inttypes.h>
#include <stdlib.h>

#include "audit/show/describe.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "policy/arena.h"

enum {
    TREE_BUDGET = 8 * MIB,
    MOST_DEPTH = 40, /* what lies deeper is shown at this depth */
};

/* How a node is found again: a command by its number, the rest by a record's seq. */
typedef enum { NODE_LEAF, NODE_COMMAND, NODE_RECORD, NODE_FIRST_CALL } NodeKind;

typedef struct {
    uint64_t kind, id;
} NodeKey;

typedef struct Node {
    NodeKey key;
    char *text;
    unsigned depth;
    bool is_shown;
    struct Node *parent, *earlier;
    struct Node *first_child, *sibling; /* set for printing */
} Node;

struct Tree {
    FILE *out;
    bool thorough, begun;
    Buffer heading, text;
    Node root, *latest;
    Table nodes;
    Arena arena;
    size_t size;
};

Tree *tree_new(FILE *out, bool thorough)
{
    Tree *tree = NEW(Tree);
    tree->out = out;
    tree->thorough = thorough;
    return tree;
}

void tree_free(Tree *tree)
{
    tree_end_log(tree);
    buffer_free(&tree->heading);
    buffer_free(&tree->text);
    free(tree);
}

static View key_view(const NodeKey *key)
{
    return (View){(const char *)key, sizeof *key};
}

static Node *find(const Tree *tree, uint64_t kind, uint64_t id)
{
    return table_get(&tree->nodes, key_view(&(NodeKey){kind, id}));
}

/* Gives the node what has been written to `tree->text`. */
static void take_text(Tree *tree, Node *node)
{
    node->text = arena_string(&tree->arena, buffer_view(&tree->text));
    tree->size += buffer_length(&tree->text);
    buffer_truncate(&tree->text, 0);
}

static Node *add_node(Tree *tree, Node *parent, uint64_t kind, uint64_t id)
{
    Node *node = arena_allocate(&tree->arena, sizeof *node);
    *node = (Node){.key = {kind, id}, .earlier = tree->latest};
    tree->latest = node;
    node->parent = parent->depth < MOST_DEPTH ? parent : parent->parent;
    node->depth = node->parent->depth + 1;
    take_text(tree, node);
    if (kind != NODE_LEAF)
        table_put(&tree->nodes, key_view(&node->key), node);
    tree->size += sizeof *node + 2 * sizeof(TableSlot);
    return node;
}

/* These three make a node from the links alone where its own record has not been seen. */

static Node *command_node(Tree *tree, const Links *links)
{
    Node *node = links->command ? find(tree, NODE_COMMAND, links->command) : &tree->root;
    if (node)
        return node;
    Node *parent = &tree->root;
    if (links->command_call_id.length > 0) {
        buffer_add(&tree->text, VIEW("tool call "));
        text_add_printable(&tree->text, links->command_call_id);
        parent = add_node(tree, parent, NODE_LEAF, 0);
    }
    buffer_format(&tree->text, "command #%" PRIu64, links->command);
    return add_node(tree, parent, NODE_COMMAND, links->command);
}

static Node *call_node(Tree *tree, const ToolCall *call, Node *command)
{
    Node *node = find(tree, NODE_FIRST_CALL + call->index, call->record);
    if (node)
        return node;
    Node *parent = find(tree, NODE_RECORD, call->asker);
    if (!parent)
        parent = call->outer ? call_node(tree, call->outer, command) : command;
    buffer_add(&tree->text, VIEW("tool call "));
    describe_call(call, &tree->text);
    return add_node(tree, parent, NODE_FIRST_CALL + call->index, call->record);
}

static Node *owner_node(Tree *tree, const Links *links)
{
    Node *node = links->process ? find(tree, NODE_RECORD, links->process) : NULL;
    Node *command = command_node(tree, links);
    if (node || !links->process)
        return node ? node : command;
    Node *parent = find(tree, NODE_RECORD, links->parent_process);
    if (links->call && (!parent || (links->begins_call && !links->ambiguous)))
        parent = call_node(tree, links->call, command);
    buffer_format(&tree->text, "process %" PRIu64 ": ", links->pid);
    text_add_printable(&tree->text, links->program);
    return add_node(tree, parent ? parent : command, NODE_RECORD, links->process);
}

static void show(Node *node)
{
    for (; node && !node->is_shown; node = node->parent)
        node->is_shown = true;
}

static void add_words(Tree *tree, const Match *match)
{
    buffer_add(&tree->text, describe_label(match));
    buffer_add_byte(&tree->text, ' ');
    if (match->links.unattributed && !match->links.request_record)
        buffer_add(&tree->text, VIEW("(unattributed) "));
    if (match->type == RECORD_COMMAND_OUTPUT)
        text_add_printable(&tree->text, match_text(match, "output"));
    else
        describe_content(match, &tree->text);
}

static void add_files(Tree *tree, const Match *match, Node *end)
{
    const JsonValue *paths = json_member(json_member(match->record, "files"), "paths");
    for (const JsonValue *change = NULL; (change = json_next(paths, change));) {
        for (const JsonValue *path = NULL; (path = json_next(change, path));) {
            text_add_printable(&tree->text, change->key);
            buffer_add_byte(&tree->text, ' ');
            text_add_printable(&tree->text, path->text);
            show(add_node(tree, end, NODE_LEAF, 0));
        }
    }
}

/* Also those that no process is linked to. */
static void add_calls(Tree *tree, const Match *match, Node *owner)
{
    const JsonValue *calls = json_member(match->record, "tool_calls");
    ToolCall call = {.record = match->seq, .asker = match->links.process};
    for (const JsonValue *item = NULL; (item = json_next(calls, item)); call.index++) {
        tool_call_read(item, &call);
        show(call_node(tree, &call, owner));
    }
}

static bool join_response(Tree *tree, const Match *match, Node *request)
{
    if (!request || match->type != RECORD_RESPONSE || match_is_denied(match))
        return false;
    buffer_add(&tree->text, view_of(request->text));
    describe_response(match, &tree->text);
    take_text(tree, request);
    return true;
}

static void add_record(Tree *tree, const Match *match)
{
    Node *owner = owner_node(tree, &match->links), *node = owner;
    Node *request = find(tree, NODE_RECORD, match->links.request_record);
    if (join_response(tree, match, request))
        return;
    add_words(tree, match);
    bool is_owner = match->type == RECORD_COMMAND_START
                        ? owner->key.kind == NODE_COMMAND
                        : match->type == RECORD_PROCESS && match->links.process;
    if (is_owner)
        take_text(tree, owner);
    else
        node = add_node(tree, request ? request : owner,
                        match->type == RECORD_REQUEST ? NODE_RECORD : NODE_LEAF, match->seq);
    if (match->matches)
        show(node);
    if (match->type == RECORD_COMMAND_END)
        add_files(tree, match, node);
    else if (match->type == RECORD_LLM)
        add_calls(tree, match, owner);
}

void tree_add(Tree *tree, const Match *match)
{
    if (match->type == RECORD_TYPE_COUNT ||
        (!tree->thorough && (describe_is_routine(match) || match->type == RECORD_COMMAND_OUTPUT)))
        return;
    if (buffer_length(&tree->heading) == 0)
        describe_heading(match, &tree->heading);
    add_record(tree, match);
    if (tree->size > TREE_BUDGET)
        tree_end_log(tree);
}

static void print_children(Tree *tree, const Node *parent)
{
    size_t indent = buffer_length(&tree->text);
    for (const Node *node = parent->first_child; node; node = node->sibling) {
        buffer_add(&tree->text, view_of(node->sibling ? "├─ " : "└─ "));
        buffer_add(&tree->text, view_of(node->text));
        buffer_add_byte(&tree->text, '\n');
        fwrite(buffer_data(&tree->text), 1, buffer_length(&tree->text), tree->out);
        buffer_truncate(&tree->text, indent);
        buffer_add(&tree->text, view_of(node->sibling ? "│  " : "   "));
        print_children(tree, node);
        buffer_truncate(&tree->text, indent);
    }
}

void tree_end_log(Tree *tree)
{
    for (Node *node = tree->latest; node; node = node->earlier) {
        if (node->is_shown) {
            node->sibling = node->parent->first_child;
            node->parent->first_child = node;
        }
    }
    if (tree->root.is_shown) {
        fprintf(tree->out, "%s%s\n", tree->begun ? "\n" : "", buffer_string(&tree->heading));
        print_children(tree, &tree->root);
        tree->begun = true;
    }
    table_free(&tree->nodes);
    arena_free(&tree->arena);
    tree->latest = NULL;
    tree->root = (Node){0};
    tree->size = 0;
    buffer_truncate(&tree->heading, 0);
}
