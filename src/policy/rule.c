#include "policy/rule.h"

#include "policy/guard.h"
#include "policy/words.h"

const Ports *rule_ports(const Rule *rule)
{
    static const Ports WEB_PORTS = {2, {80, 443}};
    return rule->ports ? rule->ports : &WEB_PORTS;
}

bool ports_contain(const Ports *ports, uint16_t port)
{
    for (size_t i = 0; i < ports->count; i++)
        if (ports->items[i] == port)
            return true;
    return false;
}

bool is_any_host(HostPattern pattern)
{
    return is_one_of(view_of(pattern.text), "* 0.0.0.0/0 ::/0");
}

bool ranges_contain(const Ranges *ranges, Address address)
{
    return ranges && range_lies_in((Range){address, 128}, ranges->items, ranges->count);
}

Range range_around(Address address, unsigned bits)
{
    for (unsigned i = bits / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= (uint8_t)(i == bits / 8 ? 0xff00 >> bits % 8 : 0);
    return (Range){address, bits};
}

void range_format(Range range, Buffer *out)
{
    buffer_add(out, view_of(address_text(range.first).text));
    if (range.bits < 128)
        buffer_format(out, "/%u", range.bits - (address_is_v4(range.first) ? 96 : 0));
}

static View range_key(const Range *range)
{
    _Static_assert(sizeof *range == sizeof range->first + sizeof range->bits, "has no padding");
    return (View){(const char *)range, sizeof *range};
}

static void put_first(RuleTable *rules, View key, size_t length, Rule *rule)
{
    rules->has_length[length] = true;
    rule->next = table_get(&rules->table, key);
    table_put(&rules->table, key, rule);
}

void index_add(RuleIndex *index, Rules *rules)
{
    for (size_t i = LENGTH(rules); i-- > 0;) {
        Rule *rule = &rules->items[i];
        View text = view_of(rule->host.text);
        if (rule->host.range) {
            put_first(&index->ranges, range_key(rule->host.range), rule->host.range->bits, rule);
        } else if (view_equals(text, VIEW("*"))) {
            rule->next = index->everything;
            index->everything = rule;
        } else if (view_starts_with(text, VIEW("*."))) {
            put_first(&index->suffixes, view_after(text, 2), text.length - 2, rule);
        } else {
            put_first(&index->names, text, text.length, rule);
        }
    }
}

void index_free(RuleIndex *index)
{
    table_free(&index->names.table);
    table_free(&index->suffixes.table);
    table_free(&index->ranges.table);
}

static void add_chain(Matches *matches, const Rule *first)
{
    if (first)
        matches->chains[matches->count++] = first;
}

static void find_name(const RuleTable *rules, View name, Matches *matches)
{
    if (name.length <= HOST_LIMIT && rules->has_length[name.length])
        add_chain(matches, table_get(&rules->table, name));
}

static void find_ranges(const RuleIndex *index, Range range, Matches *matches)
{
    /* IPv4 is held inside IPv6, but is no part of an IPv6 range. */
    unsigned shortest = address_is_v4(range.first) ? 96 : 0;
    for (unsigned bits = range.bits + 1; index->ranges.table.count > 0 && bits-- > shortest;) {
        if (!index->ranges.has_length[bits])
            continue;
        Range wider = range_around(range.first, bits);
        add_chain(matches, table_get(&index->ranges.table, range_key(&wider)));
    }
}

static void find(const RuleIndex *index, View name, const Range *range, Matches *matches)
{
    matches->count = matches->position = 0;
    if (range) {
        find_ranges(index, *range, matches);
    } else {
        find_name(&index->names, name, matches);
        for (View label; index->suffixes.table.count > 0 && view_cut(name, '.', &label, &name);)
            find_name(&index->suffixes, name, matches);
    }
    add_chain(matches, index->everything);
}

void index_find(const RuleIndex *index, const Host *host, Matches *matches)
{
    find(index, host_view(host), host->is_address ? &(Range){host->address, 128} : NULL, matches);
}

void index_find_pattern(const RuleIndex *index, HostPattern pattern, Matches *matches)
{
    find(index, view_of(pattern.text), pattern.range, matches);
}

bool any_matches(const Strings *patterns, View text, bool (*matches)(View, View))
{
    for (size_t i = 0; i < LENGTH(patterns); i++)
        if (matches(view_of(patterns->items[i]), text))
            return true;
    return !patterns;
}

void strings_spell(const Strings *strings, Buffer *out)
{
    for (size_t i = 0; i < LENGTH(strings); i++)
        buffer_format(out, "%s\t", strings->items[i]);
    buffer_add_byte(out, '\n');
}

void rule_spell(const Rule *rule, Buffer *out)
{
    const Ports *ports = rule_ports(rule);
    buffer_add(out, view_of(rule->host.text));
    for (size_t i = 0; i < ports->count; i++)
        buffer_format(out, " %u", ports->items[i]);
    buffer_add_byte(out, '\n');
    strings_spell(rule->methods, out);
    strings_spell(rule->paths, out);
}
