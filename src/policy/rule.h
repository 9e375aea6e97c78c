/* Rules, and the index that finds those for a host with one hash lookup per label. */
#pragma once

#include "base/table.h"
#include "policy/llm.h"
#include "policy/loading/schema.h"

typedef LIST_OF(uint16_t) Ports;
typedef LIST_OF(Range) Ranges;

typedef struct {
    const char *text;   /* "example.com", "*.example.com", "*", an address or a range */
    const Range *range; /* for the last two */
} HostPattern;

/* An entry of `allow`, `deny`, a `scope` or `except`, or a part of a registry. */
typedef struct Rule {
    HostPattern host;
    const Ports *ports; /* NULL is every port for a deny rule, and 80 and 443 for others */
    const Strings *methods, *paths;
    const Ranges *addresses;
    const char *place;
    union {
        const struct Site *site;      /* allow: to whose downloads the rule is limited, or NULL */
        const char *note;             /* deny */
        const Credential *credential; /* scope */
    };
    const struct Rule *next; /* in its index, with the same host pattern */
    Budget budget;
    Protocol protocol;
    Provider llm;
    bool tls_only, websocket, foreign_credentials, record_prompts;
} Rule;

typedef struct Rules {
    size_t count;
    Rule items[];
} Rules;

/* The ports of a rule that is not a deny rule. */
const Ports *rule_ports(const Rule *rule);
bool ports_contain(const Ports *ports, uint16_t port);

/* Whether it stands for every name, or for every address of a family. */
bool is_any_host(HostPattern pattern);

/* For a rule's methods or paths, where no list stands for all. */
bool any_matches(const Strings *patterns, View text, bool (*matches)(View pattern, View text));

/* Each adds a text that is the same for equal lists, or for rules that cover the same requests. */
void strings_spell(const Strings *strings, Buffer *out);
void rule_spell(const Rule *rule, Buffer *out);

/* `ranges` may be NULL. An IPv6 range holds no IPv4 address. */
bool ranges_contain(const Ranges *ranges, Address address);

typedef struct {
    Table table;
    bool has_length[HOST_LIMIT + 1]; /* of a name or a prefix: no other is worth looking up */
} RuleTable;

/* `(RuleIndex){0}` is empty. It borrows its rules, and each can be in one index only. */
typedef struct {
    RuleTable names, suffixes, ranges;
    const Rule *everything;
} RuleIndex;

/* Among rules with one host pattern, these will come first, in their order. */
void index_add(RuleIndex *index, Rules *rules);
void index_free(RuleIndex *index);

typedef struct {
    const Rule *chains[130]; /* one per label or prefix length, and "*" */
    size_t count, position;
} Matches;

/* Finds the rules that cover all of the host or the pattern. */
void index_find(const RuleIndex *index, const Host *host, Matches *matches);
void index_find_pattern(const RuleIndex *index, HostPattern pattern, Matches *matches);

/* From the narrowest host pattern to the widest, and then NULL. */
static inline const Rule *matches_next(Matches *matches)
{
    if (matches->position == matches->count)
        return NULL;
    const Rule *rule = matches->chains[matches->position];
    matches->chains[matches->position] = rule->next;
    matches->position += rule->next == NULL;
    return rule;
}

/* The range of that length in which the address lies. */
Range range_around(Address address, unsigned bits);

/* "10.0.0.0/8", or a lone address. */
void range_format(Range range, Buffer *out);
