#include "fixture.h"

static const char RULES[] =
    "deny:\n"
    "  - {host: api.example, paths: [/v1/admin/**], reason: Ask the platform team.}\n"
    "  - {host: open.example, methods: [delete]}\n"
    "  - secret.docs.example\n"
    "  - {host: '*.old.example', ports: 80}\n"
    "allow:\n"
    "  - {host: API.example., methods: [GET, POST], paths: [/v1/**]}\n"
    "  - {host: api.example, ports: [8443]}\n"
    "  - {host: '*.docs.example', websocket: true}\n"
    "  - open.example\n"
    "  - {host: all.example, paths: [/**]}\n"
    "  - a.old.example\n"
    "  - {host: db.example, ports: [5432], protocol: tcp}\n"
    "  - {host: pinned.docs.example, protocol: tls}\n"
    "  - {host: 10.1.2.0/24, paths: [/a]}\n"
    "  - 0.0.0.0/0\n"
    "  - '[fd12::1]'\n"
    "  - {host: tls.example, tls_only: true}\n";

static const Case CASES[] = {
    {"GET https://api.example/v1/users", "allow"},
    {"GET http://Api.Example./v1/users", "allow"},
    {"PUT https://api.example/v1/users", "method_not_allowed"},
    {"get https://api.example/v1/users", "method_not_allowed"},
    {"GET https://api.example/v2", "path_not_allowed"},
    {"GET https://api.example:444/v1/users", "port_not_allowed"},
    {"GET https://api.example/v1/users websocket", "websocket_not_allowed"},
    {"GET https://api.example/v1/admin", "denied"},
    {"GET https://api.example/v1/%41dmin/keys", "denied"},
    {"GET https://api.example/v1/admin%2fkeys", "denied"},
    {"GET https://api.example:8443/v1/admin", "denied"},
    {"GET https://api.example:8443/x/../v1/admin", "ambiguous_path"},
    {"GET https://api.example/v1/../v2", "ambiguous_path"},
    {"GET https://api.example/v1/admin;x", "ambiguous_path"},
    {"GET https://api.example/v1//admin", "ambiguous_path"},
    {"GET https://x.api.example/v1/users", "not_allowed"},
    {"GET https://open.example//odd/../path;x%", "allow"},
    {"GET https://all.example//odd/../path;x%", "allow"},
    {"Delete https://open.example/", "denied"},
    {"GET https://a.b.docs.example/ websocket", "allow"},
    {"GET https://docs.example/", "not_allowed"},
    {"GET https://evildocs.example/", "not_allowed"},
    {"GET https://a.docs.example.evil.example/", "not_allowed"},
    {"GET https://SECRET.docs.example./", "denied"},
    {"GET http://a.old.example/", "denied"},
    {"GET https://a.old.example/", "allow"},
    {"GET https://tls.example/", "allow"},
    {"GET http://tls.example/", "tls_required"},
    {"GET http://tls.example:443/", "tls_required"},
    {"GET https://tls.example:80/", "port_not_allowed"},
    {"GET http://db.example:5432/", "tunnel_only"},
    {"GET http://db.example/", "port_not_allowed"},
    {"GET https://pinned.docs.example/", "tunnel_only"},
    {"GET http://pinned.docs.example/", "allow"},
    {"GET http://10.1.2.3/a", "allow"},
    {"GET http://0xa.1.515/a", "allow"},
    {"GET http://10.1.2.3/b", "path_not_allowed"},
    {"GET http://10.1.3.3/a", "internal_address"},
    {"GET http://8.8.8.8/", "allow"},
    {"GET http://2130706433/", "own_address"},
    {"GET http://[::ffff:a9fe:a9fe]/", "metadata_address"},
    {"GET http://[fd12::1]/", "allow"},
    {"GET http://[2600::1]/", "not_allowed"},
};

TEST_ROWS(a_request_gets_the_reason_that_fits, COUNT(CASES))
{
    assert_case(load(RULES), CASES[row]);
}

TEST(an_empty_policy_allows_nothing)
{
    static const char *const EMPTY[] = {"", "allow: []", "allow:\nregistries:\ndeny:"};
    for (size_t i = 0; i < COUNT(EMPTY); i++)
        assert_case(load(EMPTY[i]), (Case){"GET https://a.example/", "not_allowed"});
}

TEST(a_verdict_names_its_rule)
{
    const Policy *policy = load(RULES);
    Verdict denied = judge_request(policy, request_of("GET https://api.example/v1/admin"));
    ck_assert_str_eq(denied.rule, "policy.yaml:3");
    ck_assert_str_eq(denied.note, "Ask the platform team.");
    Verdict near = judge_request(policy, request_of("GET https://api.example/v2"));
    ck_assert_str_eq(near.rule, "policy.yaml:8");
    ck_assert_ptr_null(near.note);
    ck_assert_ptr_eq(reason_find(VIEW("path_not_allowed")), near.refusal);
}

static const struct {
    const char *host;
    uint16_t port;
    Protocol protocol;
    const char *outcome;
} DESTINATIONS[] = {
    {"api.example", 443, PROTOCOL_HTTP, "allow"},
    {"api.example", 22, PROTOCOL_HTTP, "port_not_allowed"},
    {"other.example", 0, PROTOCOL_HTTP, "not_allowed"},
    {"secret.docs.example", 0, PROTOCOL_HTTP, "denied"},
    {"a.old.example", 0, PROTOCOL_HTTP, "allow"},
    {"a.old.example", 80, PROTOCOL_HTTP, "denied"},
    {"db.example", 5432, PROTOCOL_TCP, "allow"},
    {"pinned.docs.example", 443, PROTOCOL_TLS, "allow"},
    {"192.168.0.1", 80, PROTOCOL_HTTP, "internal_address"},
};

TEST_ROWS(a_destination_is_judged_without_a_request, COUNT(DESTINATIONS))
{
    const Policy *policy = load(RULES);
    Host host = host_of(DESTINATIONS[row].host);
    uint16_t port = DESTINATIONS[row].port;
    ck_assert_str_eq(outcome(judge_destination(policy, &host, port)), DESTINATIONS[row].outcome);
    ck_assert_int_eq(judge_protocol(policy, &host, port), DESTINATIONS[row].protocol);
}

TEST(a_lone_star_is_every_public_host)
{
    const Policy *policy = load("allow: ['*']\ndeny: ['*.bad.example']");
    assert_case(policy, (Case){"GET https://any.example/", "allow"});
    assert_case(policy, (Case){"GET https://a.bad.example/", "denied"});
    assert_case(policy, (Case){"GET https://10.0.0.1/", "internal_address"});
}

static const char CREDENTIALS[] =
    "credentials:\n"
    "  - {name: a, from: {env: A}, header: 'X-Key: {}', scope: {host: a.example, paths: /v1/**}}\n"
    "  - {name: b, from: {env: B}, header: 'X-Key: {}', scope: [b.example]}\n";

static const struct {
    const char *request;
    bool covered;
} SCOPES[] = {
    {"POST https://a.example/v1/charges", true},
    {"POST http://a.example/v1/charges", false},
    {"POST http://a.example:443/v1/charges", false},
    {"POST https://a.example:8443/v1/charges", false},
    {"POST https://a.example/v1/../echo", false},
    {"POST https://a.example/v1%2fcharges", false},
    {"TRACE https://a.example/v1/charges", false},
    {"POST https://b.example/v1/charges", false},
};

TEST_ROWS(a_credential_covers_only_its_scope_and_allows_nothing, COUNT(SCOPES))
{
    const Policy *policy = load(CREDENTIALS);
    size_t count;
    const Credential *first = policy_credentials(policy, &count);
    ck_assert(credential_covers(policy, first, request_of(SCOPES[row].request)) ==
              SCOPES[row].covered);
    assert_case(policy, (Case){SCOPES[row].request, "not_allowed"});
}

TEST(a_deny_of_some_requests_to_an_address_holds_for_its_nat64_spelling)
{
    const Policy *policy = load("allow: '*'\ndeny: {host: 93.184.216.0/24, paths: /admin/**}");
    assert_case(policy, (Case){"GET https://[64:ff9b::93.184.216.34]/admin/users", "denied"});
    assert_case(policy, (Case){"GET https://[64:ff9b::93.184.216.34]/users", "allow"});
}
