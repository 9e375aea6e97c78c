#include "audit/query/sieve.h"

#include "base/memory.h"
#include "trace/schema.h"

/* Requests are numbered in order, so a bit for each keeps a set of them small. */
enum { BLOCK_BITS = 512 };

typedef struct {
    uint64_t index;
    uint8_t bits[BLOCK_BITS / 8];
} Block;

static View as_key(const uint64_t *id)
{
    return (View){(const char *)id, sizeof *id};
}

static void choose_request(Sieve *sieve, uint64_t request)
{
    uint64_t index = request / BLOCK_BITS;
    Block *block = table_get(&sieve->chosen, as_key(&index));
    if (!block) {
        block = NEW(Block);
        block->index = index;
        table_put(&sieve->chosen, as_key(&block->index), block);
    }
    block->bits[request % BLOCK_BITS / 8] |= (uint8_t)(1 << request % 8);
}

static bool follows_chosen(const Sieve *sieve, const Match *match)
{
    uint64_t request = match->request, index = request / BLOCK_BITS;
    const Block *block = request ? table_get(&sieve->chosen, as_key(&index)) : NULL;
    return block && block->bits[request % BLOCK_BITS / 8] >> request % 8 & 1;
}

void sieve_free(Sieve *sieve)
{
    table_free_values(&sieve->chosen);
}

static bool same_host(View recorded, const Host *wanted)
{
    Host host;
    return host_parse(recorded, &host) && view_equals(host_view(&host), host_view(wanted));
}

static bool has_wanted_host(const Filter *filter, const Match *match)
{
    if (!filter->host)
        return true;
    /* The `host` of sandbox.start is the machine that weir ran on. */
    return match->type != RECORD_SANDBOX_START &&
           (same_host(match_text(match, "host"), filter->host) ||
            same_host(match_text(match, "address"), filter->host));
}

static bool has_wanted_package(const Filter *filter, const Match *match)
{
    Package package;
    return !filter->packages ||
           (package_parse_purl(match_text(match, "purl"), &package, &(Error){0}) &&
            pattern_match(filter->packages, &package) == MATCH_YES);
}

static bool has_wanted_credential(const Filter *filter, const Match *match)
{
    if (!filter->credential)
        return true;
    View names = match_text(match, "credential");
    for (View name; view_next(&names, ',', &name);)
        if (view_equals(name, view_of(filter->credential)))
            return true;
    return false;
}

static bool looks_at_content(const Filter *filter)
{
    return filter->host || filter->packages || filter->credential;
}

/* Hosts are recorded in their normal form, which JSON need not escape. */
static bool may_have_wanted_content(const Filter *filter, View line)
{
    return (!filter->host || view_contains(line, host_view(filter->host))) &&
           (!filter->packages || view_contains(line, VIEW("\"purl\""))) &&
           (!filter->credential || view_contains(line, VIEW("\"credential\"")));
}

static bool has_wanted_content(Sieve *sieve, const Match *match)
{
    const Filter *filter = sieve->filter;
    if (!looks_at_content(filter) || follows_chosen(sieve, match))
        return true;
    bool wanted = has_wanted_host(filter, match) && has_wanted_package(filter, match) &&
                  has_wanted_credential(filter, match);
    if (wanted && match->type == RECORD_REQUEST)
        choose_request(sieve, match->request);
    return wanted;
}

static bool is_wanted_type(const Filter *filter, RecordType type)
{
    if (!filter->types || !filter->types[0])
        return true;
    for (const char *const *wanted = filter->types; type < RECORD_TYPE_COUNT && *wanted; wanted++)
        if (view_equals(schema_type_name(type), view_of(*wanted)))
            return true;
    return false;
}

static bool runs_under(const Links *links, View id)
{
    for (const ToolCall *call = links->call; call; call = call->outer)
        if (view_equals(call->id, id))
            return true;
    return view_equals(links->command_call_id, id);
}

/* Until it is parsed, any llm record may. */
static bool asks_for(const Match *match, View id)
{
    if (match->type != RECORD_LLM || !match->record)
        return match->type == RECORD_LLM;
    const JsonValue *calls = json_member(match->record, "tool_calls");
    for (const JsonValue *call = NULL; (call = json_next(calls, call));)
        if (view_equals(json_member_text(call, "id"), id))
            return true;
    return false;
}

static bool has_wanted_links(const Filter *filter, const Match *match)
{
    const Links *links = &match->links;
    View call = view_of(filter->tool_call_id);
    return (!filter->command || links->command == filter->command) &&
           (!filter->trace_id || view_equals(links->trace_id, view_of(filter->trace_id))) &&
           (!filter->tool_call_id || runs_under(links, call) || asks_for(match, call));
}

/* All that is known of a record without parsing it. A response completes its request's line. */
static bool is_in_scope(const Filter *filter, const Match *match)
{
    return match->time >= filter->since && (!filter->until || match->time < filter->until) &&
           (is_wanted_type(filter, match->type) ||
            (match->type == RECORD_RESPONSE && is_wanted_type(filter, RECORD_REQUEST))) &&
           has_wanted_links(filter, match);
}

static bool is_passed_along(const Filter *filter, const Match *match)
{
    return filter->with_owners &&
           (match->type == RECORD_COMMAND_START || match->type == RECORD_PROCESS);
}

bool sieve_may_pass(const Sieve *sieve, const Match *match)
{
    const Filter *filter = sieve->filter;
    if (is_passed_along(filter, match))
        return true;
    if (match->type == RECORD_REQUEST && looks_at_content(filter))
        return may_have_wanted_content(filter, match->line);
    return is_in_scope(filter, match) &&
           (!filter->denied || view_contains(match->line, VIEW("\"deny\""))) &&
           (follows_chosen(sieve, match) || may_have_wanted_content(filter, match->line));
}

bool sieve_passes(Sieve *sieve, Match *match)
{
    const Filter *filter = sieve->filter;
    bool is_wanted = has_wanted_content(sieve, match) && is_in_scope(filter, match) &&
                     (!filter->denied || match_is_denied(match));
    match->matches = is_wanted && is_wanted_type(filter, match->type);
    return is_wanted || is_passed_along(filter, match);
}
