#include "base/json_read.h"
#include "base/memory.h"
#include "generator.h"
#include "policy/loading/json_schema.h"

static const char INTRODUCTION[] =
    ".SH DESCRIPTION\n"
    "A policy is a file of YAML or JSON.\n"
    "What it does not allow is refused, and a deny beats an allow in any order.\n"
    "A lone value stands for a list of one.\n"
    "Below, a dot parts a key from the key that it is under.\n";

static const char ENDING[] =
    ".SH \"SEE ALSO\"\n"
    ".BR weir (1),\n"
    ".BR weir\\-policy (1)\n"
    ".PP\nThe manual's policy.md, in share/doc/weir of the installation.\n";

static const JsonValue *first_form(const JsonValue *schema)
{
    const JsonValue *forms = json_member(schema, "anyOf");
    return json_next(forms, NULL);
}

/* Of a key's forms, the first is the one that is written out in full. */
static const JsonValue *full_form(const JsonValue *schema)
{
    while (first_form(schema))
        schema = first_form(schema);
    return schema;
}

static bool takes_list(const JsonValue *schema)
{
    const JsonValue *forms = json_member(schema, "anyOf");
    for (const JsonValue *form = NULL; (form = json_next(forms, form));)
        if (json_member(form, "items"))
            return true;
    return false;
}

static void add_choices(Buffer *page, const JsonValue *choices)
{
    const JsonValue *first = json_next(choices, NULL);
    if (!first || first->kind != JSON_STRING)
        return;
    for (const JsonValue *choice = first; choice; choice = json_next(choices, choice)) {
        buffer_add(page, choice == first ? VIEW("Values: ") : VIEW(", "));
        roff_add_text(page, choice->text);
    }
    buffer_add(page, VIEW(".\n"));
}

static void add_keys(Buffer *page, const JsonValue *schema, const char *above)
{
    const JsonValue *keys = json_member(full_form(schema), "properties");
    for (const JsonValue *key = NULL; (key = json_next(keys, key));) {
        AUTO_FREE char *path =
            string_format("%s%s%.*s", above, above[0] ? "." : "", VIEW_ARGS(key->key));
        buffer_add(page, above[0] ? VIEW(".TP\n.B ") : VIEW(".SS "));
        roff_add_line(page, view_of(path));
        roff_add_line(page, json_member_text(key, "description"));
        if (takes_list(key))
            buffer_add(page, VIEW("A list.\n"));
        add_choices(page, json_member(full_form(key), "enum"));
        add_keys(page, key, path);
    }
}

bool add_policy_page(Buffer *page, Error *error)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON_TREE JsonTree tree = {0};
    policy_json_schema(false, &text);
    const JsonValue *schema = json_read(&tree, buffer_view(&text), error);
    if (!schema)
        return false;
    roff_begin_page(page, "weir policy", 5, "Says what a sandbox may reach.");
    buffer_add(page, view_of(INTRODUCTION));
    add_keys(page, schema, "");
    buffer_add(page, view_of(ENDING));
    return true;
}
