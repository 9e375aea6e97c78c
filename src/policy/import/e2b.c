/*
 * E2B: the options of Sandbox.create, or just their `network`. All is allowed by default, and an
 * allow beats a deny. Of the header rules, only those of the narrowest matching host apply.
 */
#include "base/address.h"
#include "policy/import/source.h"

#define NETWORK_KEYS "allowInternetAccess allowOut denyOut rules egressProxy"
#define UNRELATED_KEYS                                                                        \
    "allowPublicTraffic maskRequestHost httpsPorts template templateID timeout timeoutMs "    \
    "metadata envs envVars secure apiKey domain debug requestTimeoutMs autoPause autoResume " \
    "lifecycle mcp iam volumeMounts"

static void allow_entry(Draft *draft, Value entry)
{
    Range range;
    if (range_parse(text_of(entry), &range))
        allow_range(draft, entry);
    else
        allow_name(draft, entry);
}

static void read_rules(Draft *draft, Value name, Value rules)
{
    if (claim_requests(draft, name, name.place, EVERY_REQUEST).is_unknown) {
        note(draft, name.place, "dropped with its headers: this is not a host name");
        return;
    }
    for (size_t i = 0; i < item_count(rules); i++) {
        Value rule = item_at(draft, rules, i), transform = member(draft, rule, "transform");
        bool is_known = expect_keys(draft, rule, "transform", "");
        if (expect_keys(draft, transform, "headers", "") && is_known)
            set_headers(draft, member(draft, transform, "headers"));
        else
            note(draft, rule.place, "dropped: its unknown key may limit where the headers went");
    }
}

static bool denies_all(const Draft *draft)
{
    for (size_t i = 0; i < draft->deny_count; i++)
        if (strcmp(draft->deny[i].host, "0.0.0.0/0") == 0)
            return true;
    return false;
}

static Value setting(Draft *draft, Value root, Value network, const char *name)
{
    return either(draft, member(draft, root, name), member(draft, network, name));
}

static void read_e2b(Draft *draft, Value root)
{
    Value network = member(draft, root, "network");
    expect_keys(draft, root, "network " NETWORK_KEYS, UNRELATED_KEYS);
    expect_keys(draft, network, NETWORK_KEYS, UNRELATED_KEYS);
    Value allowed = setting(draft, root, network, "allowOut");
    Value denied = setting(draft, root, network, "denyOut");
    Value rules = setting(draft, root, network, "rules");
    Value proxy = setting(draft, root, network, "egressProxy");
    bool is_open = read_switch(draft, setting(draft, root, network, "allowInternetAccess"), true);

    each_text(draft, allowed, allow_entry);
    each_text(draft, denied, deny_range);
    for (size_t i = 0, count = pair_count(draft, rules); i < count; i++)
        read_rules(draft, pair_key(draft, rules, i), pair_value(draft, rules, i));

    is_open = is_open && !denies_all(draft);
    if (is_open && allowed.node)
        note(draft, allowed.place,
             "read as all that is allowed, though without a `denyOut` of 0.0.0.0/0 e2b may have "
             "allowed other hosts too");
    if (is_open && !allowed.node) {
        allow_everything(draft, "e2b's default");
    } else if (draft->deny_count > 0) {
        draft->deny_count = 0;
        note(draft, denied.place,
             "needs no rule: weir denies what is not allowed, and in e2b an allow beats a deny");
    }
    if (proxy.node) {
        withhold_all(draft);
        note(draft, proxy.place,
             "dropped, and every allow rule is commented out: all traffic passed this SOCKS proxy, "
             "which may have refused some; `upstream.proxy` takes an HTTP one");
    }
}

const Product E2B = {.name = "e2b", .read = read_e2b};
