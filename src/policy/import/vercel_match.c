#include "policy/import/vercel_match.h"

#include "policy/import/source.h"
#include "policy/loading/values.h"
#include "policy/path.h"
#include "policy/words.h"

static void give_up(Draft *draft, Value part, Match *match)
{
    note(draft, part.place, "weir cannot express this condition");
    match->is_exact = false;
    match->is_unknown = true;
}

/* Vercel may or may not take "get" for GET. */
static void read_methods(Draft *draft, Value list, Match *match)
{
    size_t count = item_count(list), sure = 0, possible = 0;
    const char **surely = arena_allocate(&draft->import->arena, (count + 1) * sizeof(char *));
    const char **possibly = arena_allocate(&draft->import->arena, (count + 1) * sizeof(char *));
    for (size_t i = 0; i < count; i++) {
        Value item = item_at(draft, list, i);
        const char *method;
        Error ignored;
        if (!expect_kind(draft, item, NODE_SCALAR) ||
            !METHOD_TYPE.parse(NULL, text_of(item), (void *)&method, &ignored))
            continue;
        possibly[possible++] = method;
        if (view_equals(node_text(item.node), view_of(method)))
            surely[sure++] = method;
    }
    match->surely = (Selection){.methods = surely, .method_count = sure};
    if (possible == count)
        match->possibly = (Selection){.methods = possibly, .method_count = count};
    if (sure > 0 && sure == count)
        return;
    note(draft, list.place, "only the usual methods, in capitals, are sure to match");
    match->is_exact = false;
    match->is_unknown |= sure == 0;
}

static void read_path(Draft *draft, Value path, Match *match)
{
    bool is_known = expect_keys(draft, path, "exact startsWith regex", "");
    Value prefix = member(draft, path, "startsWith");
    Value literal = either(draft, member(draft, path, "exact"), prefix);
    Error ignored;
    if (!is_known || member(draft, path, "regex").node ||
        !expect_kind(draft, literal, NODE_SCALAR) ||
        !is_made_of(node_text(literal.node), "/-._~@:+=") ||
        !path_check_pattern(node_text(literal.node), &ignored)) {
        give_up(draft, path, match);
        return;
    }
    /* The rest of the prefix's segment, then any others. A bare ** would take in /v1 for /v1/. */
    match->surely.path = match->possibly.path =
        draft_format(draft, "%s%s", literal.node->text, prefix.node ? "*/**" : "");
}

Match vercel_read_match(Draft *draft, Value value)
{
    Match match = EVERY_REQUEST;
    if (!expect_keys(draft, value, "method path headers queryString", ""))
        give_up(draft, value, &match);
    Value methods = member(draft, value, "method"), path = member(draft, value, "path");
    if (methods.node)
        read_methods(draft, methods, &match);
    if (path.node)
        read_path(draft, path, &match);

    Value others[] = {member(draft, value, "headers"), member(draft, value, "queryString")};
    for (size_t i = 0; i < COUNT(others); i++)
        if (item_count(others[i]) > 0)
            give_up(draft, others[i], &match);
    return match;
}
