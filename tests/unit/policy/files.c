#include "base/memory.h"
#include "fixture.h"
#include "policy/packages/judge.h"
#include "policy/registries/resource.h"

#define V "version: 1\n"

static const char *remarks_on(const char *text)
{
    static Error error;
    policy_free(try_load(view_of(text), &error));
    return error.message;
}

static size_t count_lines(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

TEST(every_mistake_is_reported_in_one_go_with_its_column)
{
    const char *said = remarks_on(V "allow:\n"
                                    "  - host: https://a.example/x\n"
                                    "  - host: *.b.example\n"
                                    "\t- host: c.example\n"
                                    "  - {host: d.example, host: e.example}\n"
                                    "  - {hots: f.example}\n"
                                    "limits: {timeout: 30}\n");
    assert_contains(said, "policy.yaml:3:11: host: this is a URL; write `host: a.example`");
    assert_contains(said, "policy.yaml:4:11: YAML takes this for an alias; put");
    assert_contains(said, "policy.yaml:5:1: ");
    assert_contains(said, "indent with spaces");
    assert_contains(said, "policy.yaml:6:23: `host` was already given");
    assert_contains(said, "policy.yaml:7:6: unknown key `hots`; did you mean `host`?");
    assert_contains(said, "policy.yaml:8:19: timeout: ");
    ck_assert_uint_eq(count_lines(said), 6);
}

TEST(rules_are_checked_against_each_other_despite_a_faulty_one)
{
    const char *said = remarks_on(V "allow: [a b, {host: a.example, protocol: tls}]\n"
                                    "deny: {host: a.example, methods: POST}\n");
    assert_contains(said, "policy.yaml:2:9: host: ");
    assert_contains(said, "policy.yaml:2:14: this tunnel overlaps");
}

TEST(an_anchor_s_mistake_counts_once)
{
    ck_assert_uint_eq(count_lines(remarks_on(V "allow: [&a {host: a, ports: x}, *a, *a]")), 1);
}

TEST(an_international_name_is_its_ascii_form)
{
    const Policy *policy = load("allow: ['B\u00fccher.example.', '*.stra\u00dfe.example']");
    assert_case(policy, (Case){"GET https://xn--bcher-kva.example/", "allow"});
    assert_case(policy, (Case){"GET https://b\u00fccher.example:443/", "allow"});
    assert_case(policy, (Case){"GET https://a.xn--strae-oqa.example/", "allow"});
    assert_case(policy, (Case){"GET https://a.strasse.example/", "not_allowed"});
}

TEST(included_lists_are_joined_and_the_including_file_s_values_win)
{
    host_has("/project/team/base.yaml", "include: more.yaml\nregistries: pypi\nallow: a.example\n"
                                        "limits: {timeout: 1m, memory: 1G}");
    host_has("/project/team/more.yaml", "deny: {host: b.example, methods: POST}");
    const Policy *policy = load("limits: {timeout: 2m}\nallow: b.example\nregistries: pypi\n"
                                "include: [team/base.yaml, team/more.yaml]");
    assert_case(policy, (Case){"GET https://a.example/", "allow"});
    assert_case(policy, (Case){"GET https://b.example/", "allow"});
    ck_assert_str_eq(judge_request(policy, request_of("POST https://b.example/")).rule,
                     "team/more.yaml:1");
    ck_assert_int_eq(policy_limits(policy)->timeout, 2 * MINUTE);
    ck_assert_uint_eq(policy_limits(policy)->memory, GIB);
    size_t count;
    policy_registries(policy, &count);
    ck_assert_uint_eq(count, 1);
    ck_assert_str_eq(policy_files(policy)[2], "/project/team/more.yaml");
    ck_assert_ptr_null(policy_files(policy)[3]);
}

TEST(the_including_file_s_login_for_the_parent_proxy_wins)
{
    host_has("/project/base.yaml",
             "upstream: {proxy: 'http://proxy.example:3128', auth: {command: [login, team]}}");
    const Policy *policy = load("include: base.yaml\nupstream: {auth: {env: MINE}}");
    ck_assert(source_is_variable(policy_parent_proxy(policy, NULL)->auth, "MINE"));
}

TEST(a_comment_above_a_policy_in_json_is_named_as_the_cause)
{
    assert_contains(remarks_on("// exported\n{\n \"version\": 1\n}"), "a comment starts with #");
}

TEST(a_key_that_only_starts_like_a_merge_is_unknown)
{
    assert_contains(remarks_on(V "<<deny: {allow: a.example}\n"), "unknown key `<<deny`");
}

TEST(an_include_s_troubles_are_named_where_they_lie)
{
    host_has("/project/a.yaml", "allow: [a.example, 'a b']\ninclude: policy.yaml");
    const char *said = remarks_on(V "include: [a.yaml, gone.yaml]");
    assert_contains(said, "a.yaml:1:20: host: ");
    assert_contains(said, "a.yaml:2:10: include: this makes a cycle (policy.yaml includes a.yaml "
                          "includes policy.yaml)");
    assert_contains(said, "policy.yaml:2:19: include: cannot open /project/gone.yaml");
}

TEST(a_remark_is_one_line_whatever_a_path_holds)
{
    host_has("HOME", "/a\n\xff");
    assert_contains(remarks_on(V "include: ~/gone.yaml"), "cannot open /a\\n\\xff/gone.yaml");
}

TEST(no_policy_loosens_the_floor_s_settings)
{
    host_has(FLOOR, "mode: enforce\ndeny: '*.a.example'\n"
                    "limits: {timeout: 5m, memory: 8G, body: 1M, isolation: gvisor, "
                    "budget: {sent: 1K}}");
    const char *loose = "mode: observe\nallow: '*'\nlimits: {timeout: 1h, isolation: namespace}";
    const Policy *policy = load(loose);
    ck_assert(!policy_observes(policy));
    ck_assert_str_eq(judge_request(policy, request_of("GET https://x.a.example/")).rule,
                     FLOOR ":2");
    assert_case(policy, (Case){"GET https://b.example/", "allow"});
    const Limits *limits = policy_limits(policy);
    ck_assert_int_eq(limits->timeout, 5 * MINUTE);
    ck_assert_uint_eq(limits->memory, 2 * (uint64_t)GIB);
    ck_assert_uint_eq(limits->body, MIB);
    ck_assert_uint_eq(limits->budget.sent, KIB);
    ck_assert_str_eq(limits->isolation, "gvisor");

    AUTO_FREE char *text = string_format(V "%s", loose);
    assert_contains(remarks_on(text),
                    "policy.yaml:2:7: warning: the floor overrules this `mode`, at " FLOOR ":1");
    ck_assert_uint_eq(count_lines(remarks_on(text)), 3);

    limits = policy_limits(load("limits: {timeout: 1m, isolation: microvm}"));
    ck_assert_int_eq(limits->timeout, MINUTE);
    ck_assert_str_eq(limits->isolation, "microvm");
}

TEST(the_floor_caps_the_limits_that_are_none_by_default)
{
    host_has(FLOOR, "limits: {cpus: 2, disk: 1G, idle_timeout: 1h}");
    const char *const loose[] = {"allow: []", "limits: {cpus: 3, disk: 2G, idle_timeout: 2h}"};
    for (size_t i = 0; i < COUNT(loose); i++) {
        const Limits *limits = policy_limits(load(loose[i]));
        ck_assert(limits->cpus == 2 && limits->disk == GIB && limits->idle_timeout == HOUR);
    }
    const Limits *limits = policy_limits(load("limits: {cpus: 1, disk: 9M, idle_timeout: 1m}"));
    ck_assert(limits->cpus == 1 && limits->disk == 9 * MIB && limits->idle_timeout == MINUTE);

    const char *const wrong[] = {V "limits: {cpus: 0}", V "limits: {cpus: 1.5}",
                                 V "limits: {disk: 0}", V "limits: {idle_timeout: 0s}",
                                 V "limits: {idle_timeout: 5}"};
    for (size_t i = 0; i < COUNT(wrong); i++)
        ck_assert_msg(!try_load(view_of(wrong[i]), &(Error){0}), "%s", wrong[i]);
}

static bool read_later_floor(UNUSED const char *path, Buffer *out, UNUSED Error *error)
{
    buffer_add(out, VIEW("deny: b.example\nlimits: {timeout: 1m}"));
    return true;
}

TEST(a_revived_policy_is_under_the_floor_of_today_too)
{
    host_has(FLOOR, "deny: a.example");
    Error error;
    Policy *policy =
        policy_revive(policy_resolved_text(load("allow: '*'")),
                      &(Surroundings){.read_file = read_later_floor, .floor = FLOOR}, &error);
    ck_assert_msg(policy, "%s", error.message);
    assert_case(policy, (Case){"GET https://a.example/", "denied"});
    assert_case(policy, (Case){"GET https://b.example/", "denied"});
    assert_case(policy, (Case){"GET https://c.example/", "allow"});
    ck_assert_int_eq(policy_limits(policy)->timeout, MINUTE);
    policy_free(policy);
}

static const char *guard_on(const Policy *policy, const char *name, const char *address)
{
    Host host = host_of(name);
    return outcome(judge_address(policy, &host, 443, address_of(address), (OwnAddresses){0}));
}

TEST(a_floor_s_guard_bounds_what_a_policy_opens)
{
    const char *text = "guard: {allow_ranges: 172.16.0.0/12}\n"
                       "allow: [{host: a.example, addresses: 10.0.0.0/8}, 192.168.0.1]";
    host_has(FLOOR, "deny: []");
    ck_assert_str_eq(guard_on(load(text), "a.example", "10.9.0.1"), "allow");

    host_has(FLOOR, "guard: {allow_ranges: 198.51.100.0/24, may_open: 10.1.0.0/16}");
    const Policy *policy = load(text);
    ck_assert_str_eq(guard_on(policy, "a.example", "10.1.0.1"), "allow");
    ck_assert_str_eq(guard_on(policy, "a.example", "198.51.100.1"), "allow");
    ck_assert_str_eq(guard_on(policy, "b.example", "10.1.0.1"), "internal_address");
    ck_assert_str_eq(guard_on(policy, "a.example", "10.9.0.1"), "internal_address");
    ck_assert_str_eq(guard_on(policy, "a.example", "172.16.0.1"), "internal_address");
    assert_case(policy, (Case){"GET https://192.168.0.1/", "internal_address"});

    host_has(FLOOR, "guard: {allow_ranges: []}");
    ck_assert_str_eq(guard_on(load(text), "a.example", "10.1.0.1"), "internal_address");
    assert_contains(remarks_on(V "upstream: {proxy: 'http://10.1.0.1:3128'}"), "cannot hold");
}

TEST(no_exception_of_a_policy_lifts_the_floor_s_least_age)
{
    host_has(FLOOR, "packages: {min_age: {age: 3d, except: 'pkg:npm/ours'}}");
    const Policy *policy = load("registries: {kind: npm, url: 'https://npm.example'}\n"
                                "packages: {min_age: {age: 1s, except: 'pkg:npm/*'}}");
    PackageFacts facts = {.now = 10 * DAY, .published = 9 * DAY};
    Resource resource;
    ck_assert(
        resource_find(policy, request_of("GET https://npm.example/a/-/a-1.0.0.tgz"), &resource));
    ck_assert(package_needs_date(policy, &resource.package));
    ck_assert_ptr_eq(judge_package(policy, &resource.package, &facts).refusal,
                     &REASON_PACKAGE_TOO_NEW);
    ck_assert(resource_find(policy, request_of("GET https://npm.example/ours/-/ours-1.0.0.tgz"),
                            &resource));
    ck_assert_ptr_null(judge_package(policy, &resource.package, &facts).refusal);
}

TEST(a_floor_only_restricts_and_a_faulty_one_stops_every_policy)
{
    host_has(FLOOR, "allow: a.example");
    assert_contains(remarks_on(V), FLOOR ":1:1: a floor only restricts");
    Error error;
    ck_assert_ptr_null(try_load(VIEW(V), &error));
    assert_contains(remarks_on(V "guard: {may_open: 10.0.0.0/8}"), "belongs in the organisation's");
}

#define OAUTH(keys)                                                       \
    V "credentials: {name: k, from: {env: K}, scope: a.example, oauth2: " \
      "{client_id: c, " keys "}}\n"

TEST(a_token_service_is_held_to_the_floor)
{
    host_has(FLOOR, "deny: '*.bad.example'\nguard: {may_open: 10.1.0.0/16}");
    ck_assert_str_eq(
        remarks_on(OAUTH("token_url: 'https://t.example/', addresses: 10.1.0.1") "deny: t.example"),
        "");
    assert_contains(remarks_on(OAUTH("token_url: 'https://t.example/', addresses: 0.0.0.0/0")),
                    "policy.yaml:2:14: oauth2: the floor does not let the range at 0.0.0.0 be");
    assert_contains(remarks_on(OAUTH("token_url: 'https://t.bad.example/'") "deny: t.bad.example"),
                    "the floor denies this `token_url`, at " FLOOR ":1");
}

TEST(a_floor_takes_no_file_from_the_user_s_home)
{
    host_has("HOME", "/home/a");
    host_has("/home/a/more.yaml", V);
    ck_assert_str_eq(remarks_on(V "include: ~/more.yaml"), "");
    host_has(FLOOR, "include: ~/more.yaml");
    assert_contains(remarks_on(V), "each user chooses what ~ holds");
}

TEST(an_overruled_budget_is_warned_of)
{
    host_has(FLOOR, "limits: {budget: {sent: 1K}}");
    assert_contains(remarks_on(V "limits: {budget: {sent: 1M}}"), "overrules this `budget`");
    ck_assert_str_eq(remarks_on(V "limits: {budget: {requests: 5}}"), "");
}

TEST(a_mistake_is_named_by_its_cause_alone)
{
    ck_assert_uint_eq(count_lines(remarks_on(V "deny: {host: a.example, methods: *}")), 1);
    assert_contains(remarks_on("version:\u00a01\n# ours\nallow: a.example\n"), "no-break spaces");
    assert_contains(remarks_on("# nothing yet\n"), "this file is empty");
}
