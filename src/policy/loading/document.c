#include "policy/loading/document.h"

#include <yaml.h>

#include "base/table.h"

typedef struct {
    Node node;
    size_t size, depth; /* with the aliases inside it expanded */
} Anchor;

typedef struct {
    yaml_parser_t yaml;
    yaml_event_t event;
    View text;
    Arena *arena;
    Buffer siblings; /* the nodes read so far of every collection that is still open */
    Table anchors;
    size_t size, size_limit;
    size_t deepest; /* the most collections around anything in the node that is being read */
    uint32_t line, column;
} Parser;

#define QUOTE_WILDCARD "put a value that starts with * in quotes, as in \"*.example.com\""

/* The usual causes, by libyaml's words for the symptom. */
static const struct {
    const char *symptom, *fix;
} FIXES[] = {
    {"mapping values are not allowed",
     "check the indentation, and put a value that holds \": \" in quotes"},
    {"tab character", "indent with spaces, not tabs"},
    {"Unicode character escape", "write the character itself, since YAML has no surrogate pairs"},
    {"quoted scalar", "check that each quote is closed, and that \\ is doubled inside \"...\""},
    {"flow mapping", "check the commas and the closing }, and quote values that hold { } [ or ]"},
    {"flow sequence", "check the commas and the closing ], and quote values that hold { } [ or ]"},
    {"block mapping", "check the indentation"},
    {"block collection", "check the indentation"},
    {"simple key", "write each line as `key: value`, with a space after the colon"},
    {"UTF-8", "save the file as UTF-8"},
    {"control characters", "save the file as plain UTF-8 text"},
};

/* Likelier causes still, by what the line holds. */
static const struct {
    const char *start, *fix;
} STRAY_LINES[] = {
    {"```", "remove the Markdown fence"},
    {"//", "a comment starts with #"},
    {"/*", "a comment starts with #"},
};

static View line_of(View text, size_t number)
{
    View line = {0};
    while (number-- > 0 && view_next(&text, '\n', &line)) {
    }
    return line;
}

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static void move_to_offset(Parser *parser, size_t offset)
{
    parser->line = parser->column = 1;
    for (size_t i = 0; i < MIN(offset, parser->text.length); i++) {
        char byte = parser->text.data[i];
        parser->line += byte == '\n';
        parser->column = byte == '\n' ? 1 : parser->column + starts_character(byte);
    }
}

static void move_to_mark(Parser *parser, yaml_mark_t mark)
{
    parser->line = (uint32_t)mark.line + 1;
    parser->column = (uint32_t)mark.column + 1;
}

static const char *likely_fix(const Parser *parser, const char *symptom)
{
    /* libyaml often notices only on the line after, and a stray first line later still. */
    const size_t suspects[] = {parser->line - 1, parser->line, 1};
    for (size_t suspect = 0; suspect < COUNT(suspects); suspect++) {
        View line = view_trim(line_of(parser->text, suspects[suspect]));
        if (suspects[suspect] + 1 >= parser->line && view_contains(line, VIEW("\u00a0")))
            return "replace the no-break spaces on this line or the one above";
        for (size_t i = 0; i < COUNT(STRAY_LINES); i++)
            if (view_starts_with(line, view_of(STRAY_LINES[i].start)))
                return STRAY_LINES[i].fix;
    }
    if (view_contains(parser->text, VIEW(":\u00a0")))
        return "replace the no-break spaces that follow a colon in this file";
    for (size_t i = 0; i < COUNT(FIXES); i++)
        if (strstr(symptom, FIXES[i].symptom))
            return FIXES[i].fix;
    if (view_contains(line_of(parser->text, parser->line), VIEW("\t")))
        return "indent with spaces, not tabs";
    return "put a value that starts with punctuation in quotes";
}

static bool fail_syntax(Parser *parser, Error *error)
{
    const yaml_parser_t *yaml = &parser->yaml;
    bool is_alias = yaml->context && strstr(yaml->context, "an alias");
    if (yaml->error == YAML_READER_ERROR)
        move_to_offset(parser, yaml->problem_offset);
    else
        move_to_mark(parser, is_alias ? yaml->context_mark : yaml->problem_mark);
    if (is_alias)
        return fail(error, "YAML takes this for an alias; " QUOTE_WILDCARD);
    fail(error, "%s", yaml->problem ? yaml->problem : "out of memory");
    if (yaml->context)
        fail(error, "%s %s", error->message, yaml->context);
    if (yaml->context && yaml->context_mark.line != yaml->problem_mark.line)
        fail(error, "%s that starts on line %zu", error->message, yaml->context_mark.line + 1);
    return fail(error, "%s; %s", error->message, likely_fix(parser, error->message));
}

static bool advance(Parser *parser, Error *error)
{
    yaml_event_delete(&parser->event);
    if (!yaml_parser_parse(&parser->yaml, &parser->event))
        return fail_syntax(parser, error);
    move_to_mark(parser, parser->event.start_mark);
    return true;
}

static bool count_size(Parser *parser, size_t size, Error *error)
{
    parser->size += size;
    return parser->size <= parser->size_limit ||
           fail(error, "with its aliases written out, this passes the limit of %zu MiB",
                parser->size_limit / MIB);
}

static bool count_depth(Parser *parser, size_t depth, Error *error)
{
    parser->deepest = MAX(parser->deepest, depth);
    return depth <= DOCUMENT_DEPTH_LIMIT ||
           fail(error, "this is nested deeper than the limit of %d", DOCUMENT_DEPTH_LIMIT);
}

static bool take_alias(Parser *parser, unsigned depth, Node *node, Error *error)
{
    View name = view_of((const char *)parser->event.data.alias.anchor);
    const Anchor *anchor = table_get(&parser->anchors, name);
    if (!anchor)
        return fail(error, "no anchor above has this alias's name; " QUOTE_WILDCARD);
    *node = anchor->node;
    node->line = parser->line;
    node->column = parser->column;
    return count_size(parser, anchor->size, error) &&
           count_depth(parser, depth + anchor->depth, error);
}

static bool take_scalar(Parser *parser, Node *node, Error *error)
{
    View text = {(const char *)parser->event.data.scalar.value, parser->event.data.scalar.length};
    node->is_bare = parser->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    bool is_null = node->is_bare && (text.length == 0 || view_equals(text, VIEW("~")) ||
                                     view_equals_caseless(text, VIEW("null")));
    node->kind = is_null ? NODE_NULL : NODE_SCALAR;
    node->count = is_null ? 0 : text.length;
    node->text = arena_string(parser->arena, text);
    return count_size(parser, text.length + 1, error);
}

static bool take_node(Parser *parser, unsigned depth, Node *node, Error *error);

static bool take_children(Parser *parser, unsigned depth, Node *node, Error *error)
{
    if (!count_depth(parser, depth + 1, error))
        return false;
    node->kind = parser->event.type == YAML_MAPPING_START_EVENT ? NODE_MAPPING : NODE_LIST;
    size_t start = buffer_length(&parser->siblings);
    for (;;) {
        if (!advance(parser, error))
            return false;
        if (parser->event.type == YAML_MAPPING_END_EVENT ||
            parser->event.type == YAML_SEQUENCE_END_EVENT)
            break;
        Node child;
        if (!take_node(parser, depth + 1, &child, error))
            return false;
        buffer_add(&parser->siblings, (View){(const char *)&child, sizeof child});
    }
    View children = view_after(buffer_view(&parser->siblings), start);
    node->children = (const void *)arena_string(parser->arena, children);
    node->count = children.length / sizeof(Node);
    buffer_truncate(&parser->siblings, start);
    return count_size(parser, 1, error);
}

/* Reads the node that the current event starts. */
static bool take_node(Parser *parser, unsigned depth, Node *node, Error *error)
{
    const yaml_event_t *event = &parser->event;
    *node = (Node){.line = parser->line, .column = parser->column};
    if (event->type == YAML_ALIAS_EVENT)
        return take_alias(parser, depth, node, error);

    /* The events that start a scalar, a list and a mapping all begin with these two members. */
    if (event->data.scalar.tag)
        return fail(error, "YAML tags are not supported; put a value that starts with ! in quotes");
    const char *name = (const char *)event->data.scalar.anchor;
    name = name ? arena_string(parser->arena, view_of(name)) : NULL;

    size_t size_before = parser->size, deepest_before = parser->deepest;
    parser->deepest = depth;
    if (event->type == YAML_SCALAR_EVENT ? !take_scalar(parser, node, error)
                                         : !take_children(parser, depth, node, error))
        return false;
    if (name) {
        Anchor *anchor = arena_allocate(parser->arena, sizeof *anchor);
        *anchor = (Anchor){*node, parser->size - size_before, parser->deepest - depth};
        table_put(&parser->anchors, view_of(name), anchor);
    }
    parser->deepest = MAX(parser->deepest, deepest_before);
    return true;
}

/* Empty documents, such as a stray "---" leaves, do not count. */
static bool take_stream(Parser *parser, Node *root, Error *error)
{
    *root = (Node){.line = 1, .column = 1};
    while (advance(parser, error)) {
        if (parser->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (parser->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        yaml_mark_t start = parser->event.start_mark;
        Node node;
        if (!advance(parser, error) || !take_node(parser, 0, &node, error))
            return false;
        if (node.kind != NODE_NULL && root->kind != NODE_NULL) {
            move_to_mark(parser, start);
            return fail(error, "a second document starts here; join the two into one");
        }
        if (node.kind != NODE_NULL)
            *root = node;
    }
    return false;
}

bool document_parse(View text, size_t size_limit, Arena *arena, Node *root, Error *error)
{
    Parser parser = {.text = text, .arena = arena, .size_limit = size_limit};
    if (!yaml_parser_initialize(&parser.yaml))
        return fail(error, "out of memory");
    yaml_parser_set_input_string(&parser.yaml, (const unsigned char *)(text.data ? text.data : ""),
                                 text.length);
    bool parsed = take_stream(&parser, root, error);
    if (!parsed)
        *root = (Node){.line = parser.line, .column = parser.column};
    yaml_event_delete(&parser.event);
    yaml_parser_delete(&parser.yaml);
    buffer_free(&parser.siblings);
    table_free(&parser.anchors);
    return parsed;
}

Patch document_patch(Buffer *text, const Node *at)
{
    View line = line_of(buffer_view(text), at->line);
    if (line.length == 0)
        return PATCH_GUESSED;
    char *bytes = buffer_data(text) + (line.data - buffer_data(text));
    size_t offset = 0;
    for (uint32_t column = 0; offset < line.length; offset++)
        if (starts_character(bytes[offset]) && ++column == at->column)
            break;
    if (offset < line.length && bytes[offset] == '*') {
        bytes[offset] = 'x';
        return PATCH_EXACT;
    }
    bool is_tab = offset < line.length && bytes[offset] == '\t';
    memset(bytes, '#', line.length);
    return is_tab ? PATCH_DROPPED : PATCH_GUESSED;
}

const Node *node_member(const Node *mapping, View key)
{
    for (size_t i = 0; mapping && mapping->kind == NODE_MAPPING && i < mapping->count; i += 2)
        if (view_equals(node_text(&mapping->children[i]), key))
            return &mapping->children[i + 1];
    return NULL;
}
