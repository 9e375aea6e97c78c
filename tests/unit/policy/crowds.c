/* What the shortcuts for large policies must not change. */
#include "base/memory.h"
#include "fixture.h"

#define CREDENTIAL(name, scope) \
    "- {name: " name ", from: {env: K}, header: 'K: {}', scope: [" scope "]}\n"

/* clang-format off */
static const char NEIGHBOURS[] = "credentials:\n"
    CREDENTIAL("a", "{host: x.test, paths: /a}, {host: '*.test', paths: /wide}, {host: x.test, paths: /b}")
    CREDENTIAL("b", "{host: x.test, paths: /b}, {host: x.test, paths: /c}, 93.184.216.0/24")
    CREDENTIAL("c", "{host: '*.test', paths: /c}, {host: x.test, paths: /d}, 93.184.216.0/24");
/* clang-format on */

static const struct {
    const char *request, *covering, *reaching;
} COVERED[] = {
    {"GET https://x.test/a", "a", "abc"},  {"GET https://x.test/b", "ab", "abc"},
    {"GET https://x.test/c", "bc", "abc"}, {"GET https://x.test/d", "c", "abc"},
    {"GET https://x.test/e", "", "abc"},   {"GET https://x.test/wide", "a", "abc"},
    {"GET https://y.test/c", "c", "ac"},   {"GET https://93.184.216.7/", "bc", "bc"},
    {"GET https://x.example/a", "", ""},
};

TEST_ROWS(credentials_for_one_host_each_keep_their_own_scope, COUNT(COVERED))
{
    const Policy *policy = load(NEIGHBOURS);
    const Request *request = request_of(COVERED[row].request);
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = credentials[i].name;
        ck_assert(credential_covers(policy, &credentials[i], request) ==
                  (strstr(COVERED[row].covering, name) != NULL));
        ck_assert(credential_reaches(policy, &credentials[i], request->host) ==
                  (strstr(COVERED[row].reaching, name) != NULL));
    }
}

#define TUNNELS(host)                                                                            \
    "{host: '" host "', protocol: tcp, ports: 1}, {host: '" host "', protocol: tcp, ports: [2, " \
    "3]}"

static const struct {
    const char *text, *mistake; /* NULL where it loads */
} OVERLAPS[] = {
    {"allow: [" TUNNELS("a.test") ", {host: a.test, ports: 4, paths: /a}]", NULL},
    {"allow: [" TUNNELS("a.test") ", {host: a.test, ports: [4, 3]}]", "another protocol"},
    {"allow: [" TUNNELS("a.test") ", {host: a.test, ports: 3, protocol: tls}]", "another protocol"},
    {"allow: [" TUNNELS("a.test") ", {host: a.test, ports: 3, protocol: tcp}]", NULL},
    {"allow: [" TUNNELS("*.test") ", {host: a.test, ports: 3, paths: /a}]", "overlaps"},
    {"allow: [" TUNNELS("a.test") ", {host: '*.test', ports: 3}]", NULL},
    {"allow: [" TUNNELS(
         "a.test") ", {host: '*.test', ports: 3}, {host: '*.test', ports: 3, paths: /a}]",
     "overlaps"},
    {"allow: [" TUNNELS("*.test") "]\ndeny: {host: a.test, paths: /a}", "overlaps"},
    {"allow: [" TUNNELS("a.test") "]\ndeny: [{host: '*', ports: 2}, {host: '*', paths: /a}]",
     "overlaps"},
    {"allow: [" TUNNELS("a.test") "]\ndeny: [{host: '*', ports: 4, paths: /a}, b.test]", NULL},
    {"allow: [" TUNNELS("a.test") "]\ncredentials:\n" CREDENTIAL("a", "{host: '*.test', ports: 2}"),
     "overlaps"},
};

TEST_ROWS(an_overlap_with_a_tunnel_is_found_behind_other_rules, COUNT(OVERLAPS))
{
    AUTO_FREE char *text = string_format("version: 1\n%s", OVERLAPS[row].text);
    Error error;
    Policy *policy = try_load(view_of(text), &error);
    ck_assert_msg(!policy == (OVERLAPS[row].mistake != NULL), "%s", policy ? text : error.message);
    if (!policy)
        assert_contains(error.message, OVERLAPS[row].mistake);
    policy_free(policy);
}

TEST(the_lists_of_many_includes_are_joined_in_order)
{
    host_has("/project/a.yaml", "{allow: [a1.test], packages: {only: a.txt}}");
    host_has("/project/b.yaml", "{allow: [b1.test, b2.test], packages: {only: b.txt}}");
    host_has("/project/c.yaml", "allow: [c1.test]");
    host_has("/project/d.yaml", "allow: [d1.test, d2.test, d3.test]");
    host_has("/project/a.txt", "alpha==1.0\n");
    host_has("/project/b.txt", "beta==2.0\n");
    const char *text =
        policy_resolved_text(load("include: [a.yaml, b.yaml, c.yaml, d.yaml]\nallow: e1.test"))
            .data;
    assert_contains(text, "pypi alpha 1.0\\npypi beta 2.0\\n\"");
    static const char *const HOSTS[] = {"a1.", "b1.", "b2.", "c1.", "d1.", "d2.", "d3.", "e1."};
    for (size_t i = 0; i < COUNT(HOSTS); i++)
        ck_assert_ptr_nonnull(text = strstr(text, HOSTS[i]));
}
