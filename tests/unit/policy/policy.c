#include <openssl/pem.h>

#include "base/memory.h"
#include "fixture.h"

#define V "version: 1\n"
#define CREDENTIAL(rest) V "credentials:\n  - {name: a, scope: [a.example], " rest "}"
#define TUNNEL "{host: '*.a.example', protocol: tls}"

static const struct {
    const char *text;
    unsigned line;
    const char *advice;
} MISTAKES[] = {
    {"", 1, "`version: 1`"},
    {"allow: []", 1, "`version` is missing"},
    {"version: 2", 1, "only `version: 1`"},
    {"```yaml\n" V, 1, "Markdown fence"},
    {"version:\u00a01\nallow: []", 2, "no-break spaces"},
    {"{\n// ours\n\"version\": 1}", 3, "starts with #"},
    {V "deny: [{host: a, reason: \"\\ud83d\\ude00\"}]", 2, "the character itself"},
    {V "alow: []", 2, "did you mean `allow`?"},
    {V "allow:\n  - host: a.example\n    Method: [GET]", 4, "did you mean `methods`?"},
    {V "allow: [{domain: a.example}]", 2, "expected host, ports,"},
    {V "allow: [{host: a.example, place: x}]", 2, "unknown key `place`"},
    {V "deny: []\n\ndeny: []", 4, "already given on line 2"},
    {V "mode: obsrve", 2, "did you mean `observe`?"},
    {V "registries: [{kind: npm, mirror: x}]", 2, "policy.yaml:2:34: url: the URL must start with"},
    {V "---\ndeny: [a.example]", 2, "second document"},
    {V "allow:\n\t- a.example", 3, "spaces, not tabs"},
    {V "allow:\n  - host: *.a.example", 3, "in quotes"},
    {V "allow:\n  - {host: a.example\n  - b.example", 5, "starts on line 3"},
    {V "allow: [{host:a.example}]", 2, "space after the colon"},
    {V "allow:\n  - host:a.example", 3, "space after the colon"},
    {V "allow: [{<<: a.example}]", 2, "expected keys and values"},
    {V "allow: &a [*a]", 2, "no anchor"},
    {V "allow: [!x a.example]", 2, "tags"},
    {V "\n# caf\xe9\n", 3, "UTF-8"},
    {V "allow: ['https://u:hunter2@a.example/v1']", 2, "write `host: a.example`"},
    {V "allow: ['a.example:8443']", 2, "`ports: [8443]`"},
    {V "allow: [a.example/v1]", 2, "under `paths`"},
    {V "allow: ['*a.example']", 2, "whole first label"},
    {V "allow: [\u201ca.example\u201d]", 2, "straight quotes"},
    {V "deny: [\"a.example\\0\"]", 2, "U+0000"},
    {V "deny: [\"a.example\\u200b\"]", 2, "U+200B"},
    {V "allow: [010.0.0.1]", 2, "the address 8.0.0.1"},
    {V "allow: [169.254.169.254]", 2, "no policy can open"},
    {V "allow: [{host: [a.example]}]", 2, "one value"},
    {V "allow: [{host: a.example, paths: []}]", 2, "`paths` is empty"},
    {V "allow: [{host: a.example, ports: [65536]}]", 2, "1 to 65535"},
    {V "deny: [{host: a.example, methods: [DELTE]}]", 2, "did you mean `DELETE`?"},
    {V "deny:\n  - host: a.example\n    methods: GET, PUT", 4, "[GET, POST]"},
    {V "deny: [{host: a.example, paths: [admin]}]", 2, "starts with /"},
    {V "deny: [{host: a.example, paths: ['/a?b']}]", 2, "query"},
    {V "deny: [{host: a.example, paths: [/a**]}]", 2, "whole segment"},
    {V "deny: [{host: a.example, paths: [/a/../b]}]", 2, "no request could match"},
    {V "deny: [{host: a.example, paths: ['/users/{id}']}]", 2, "write *"},
    {V "deny: [{host: a.example, paths: ['/users/:id']}]", 2, "write *"},
    {V "guard: {allow_ranges: [10.1.2.3/8]}", 2, "10.0.0.0/8 for the whole range"},
    {V "guard: {allow_ranges: [169.254.0.0/16]}", 2, "no policy can open"},
    {V "guard: {allow_ranges: ['64:ff9b::/96']}", 2, "IPv4 address inside"},
    {V "limits: {timeout: 30}", 2, "like 30s"},
    {V "limits: {body: 0}", 2, "cannot be zero"},
    {V "limits:\n  timeout: 1m\n  memory: 512", 4, "as in 512M"},
    {V "limits: {isolation: microvn}", 2, "did you mean `microvm`?"},
    {V "registries: [pip]", 2, "expected npm, pypi, "},
    {V "registries:\n  - npm", 3, "url: "},
    {V "registries:\n  - {kind: pypi, addresses: 10.0.0.1}\n  - {kind: pypi, storage: a.example}",
     4, "already listed"},
    {V "registries: [{kind: npm, url: 'https://u:hunter2@a.example'}]", 2, "`credentials`"},
    {CREDENTIAL("header: 'A: {}', from: hunter2"), 3, "never goes in a policy"},
    {CREDENTIAL("header: 'A: {}', from: {hunter2hunter2hunter2}"), 3, "has no key"},
    {CREDENTIAL("header: 'A: {}', from: {env: A, file: a}"), 3, "one source"},
    {CREDENTIAL("header: 'A: {}', from: {env: $A}"), 3, "no $"},
    {CREDENTIAL("header: 'A: Bearer hunter2', from: {env: A}"), 3, "one {}"},
    {CREDENTIAL("header: \"A: {}\\r\\nB: c\", from: {env: A}"), 3, "U+000D"},
    {CREDENTIAL("header: 'Host: {}', from: {env: A}"), 3, "cannot carry a secret"},
    {V "credentials:\n  - header: Authorization: Bearer {}", 3, "in quotes"},
    {V "credentials: [{name: a, from: {env: A}, header: 'A: {}'}]", 2, "`scope` is missing"},
    {V "credentials: [{scope: ['*']}]", 2, "any host"},
    {V "credentials: [&a {name: a, from: {env: A}, header: 'A: {}', scope: b}, *a]", 2,
     "already has"},
    {V "allow: [{host: a.example, protocol: tcp}]", 2, "needs its ports"},
    {V "allow: [{host: a.example, protocol: tls, paths: /a}]", 2, "inside a tunnel"},
    {V "allow: [" TUNNEL "]\ndeny: [{host: b.a.example, paths: /a}]", 2, "rule at policy.yaml:3"},
    {V "allow: [" TUNNEL "]\ndeny: [{host: '*.example', methods: PUT}]", 2,
     "rule at policy.yaml:3"},
    {V "allow: [" TUNNEL ", {host: '*', paths: /a}]", 2, "overlaps"},
    {V "allow: [" TUNNEL ", '*.a.example']", 2, "another protocol"},
    {V "allow: [" TUNNEL "]\nregistries: {kind: npm, url: 'https://n.a.example'}", 2,
     "the registry"},
    {V "allow: [{host: 10.0.0.0/8, protocol: tls}, {host: 10.1.1.1, paths: /a}]", 2, "overlaps"},
    {CREDENTIAL("header: 'A: {}', from: {env: A}") "\nallow: {host: '*', protocol: tls}", 4,
     "credential"},
    {V "upstream: {proxy: 'http://u:hunter2@p.example'}", 2, "`auth: {env: NAME}`"},
    {V "upstream: {proxy: 'p.example:3128'}", 2, "http://HOST:PORT"},
    {V "upstream: {resolve: false}", 2, "add `proxy`"},
    {V "upstream: {ca: corp.pem}", 2, "cannot open /project/corp.pem"},
};

static void assert_refused(View text, unsigned line, const char *advice)
{
    Error error;
    ck_assert_msg(!try_load(text, &error), "loaded: %.*s", VIEW_ARGS(view_first(text, 200)));
    AUTO_FREE char *place = string_format("policy.yaml:%u:", line);
    assert_contains(error.message, place);
    assert_contains(error.message, advice);
    ck_assert_ptr_null(strstr(error.message, "hunter2"));
}

TEST_ROWS(a_mistake_is_named_with_its_line_and_its_fix, COUNT(MISTAKES))
{
    assert_refused(view_of(MISTAKES[row].text), MISTAKES[row].line, MISTAKES[row].advice);
}

static const char *const SPELLINGS[] = {
    V "allow: [{host: a.example, methods: [GET]}]",
    "\xef\xbb\xbfversion: 1\r\nallow:\r\n- host: A.example.\r\n  methods: get\r\n",
    "---\n" V "mode: enforce\nallow:\n  - host: >\n      a.example\n    methods: [' GET ']\n---\n",
    "{\n\t\"version\": 1,\n\t\"allow\": [{\"host\":\"a.example\",\"methods\":[\"GET\"]}]\n}",
    V "allow: [{host: b.example, methods: &read [GET]}, {host: a.example, methods: *read}]",
    V "x-read: &read {host: b.example, methods: GET}\nallow: {<<: *read, host: a.example}",
    V "x-all: &all [{host: a.example, methods: GET}]\nallow: [*all, b.example]",
};

TEST_ROWS(however_a_policy_is_saved_it_means_the_same, COUNT(SPELLINGS))
{
    Error error;
    Policy *policy = try_load(view_of(SPELLINGS[row]), &error);
    ck_assert_msg(policy, "%s", error.message);
    assert_case(policy, (Case){"GET https://a.example/", "allow"});
    assert_case(policy, (Case){"PUT https://a.example/", "method_not_allowed"});
    policy_free(policy);
}

TEST(nesting_through_aliases_counts_towards_the_limit)
{
    AUTO_BUFFER Buffer chain = {0};
    buffer_add(&chain, VIEW(V "x-0: &a0 {}\n"));
    for (int i = 1; i < 63; i++)
        buffer_format(&chain, "x-%d: &a%d {<<: *a%d, x: y}\n", i, i, i - 1);
    Error error;
    Policy *policy = try_load(buffer_view(&chain), &error);
    ck_assert_msg(policy, "%s", error.message);
    policy_free(policy);
    buffer_add(&chain, VIEW("x-63: [*a62]\n"));
    assert_refused(buffer_view(&chain), 65, "limit of 64");
}

TEST(nesting_aliases_and_size_are_bounded)
{
    AUTO_BUFFER Buffer deep = {0}, bomb = {0}, large = {0};
    for (int i = 0; i < 64; i++)
        buffer_add_byte(&deep, '[');
    assert_refused(buffer_view(&deep), 2, "did not find");
    buffer_add_byte(&deep, '[');
    assert_refused(buffer_view(&deep), 1, "limit of 64");

    buffer_add(&bomb, VIEW("[&a0 []"));
    for (int i = 0; i < 60; i++)
        buffer_format(&bomb, ", &a%d [*a%d, *a%d]", i + 1, i, i);
    assert_refused(buffer_view(&bomb), 1, "limit of 16 MiB");

    memset(buffer_reserve(&large, POLICY_SIZE_LIMIT + 1), '#', POLICY_SIZE_LIMIT + 1);
    buffer_commit(&large, POLICY_SIZE_LIMIT + 1);
    Error error;
    ck_assert_ptr_null(try_load(buffer_view(&large), &error));
    assert_contains(error.message, "limit of 16 MiB");
}

TEST(each_of_many_hosts_keeps_its_own_line)
{
    AUTO_BUFFER Buffer text = {0};
    buffer_add(&text, VIEW("allow:\n"));
    for (int i = 0; i < 10000; i++)
        buffer_format(&text, "- h%d.example\n", i);
    const Policy *policy = load(buffer_string(&text));
    ck_assert_str_eq(judge_request(policy, request_of("GET https://h9999.example/")).rule,
                     "policy.yaml:10002");
    assert_case(policy, (Case){"GET https://h10000.example/", "not_allowed"});
}

TEST(limits_keep_their_defaults_unless_given)
{
    const Limits *limits =
        policy_limits(load("limits: {timeout: 1.5s, memory: 4G, isolation: gvisor}"));
    ck_assert_int_eq(limits->timeout, 1500 * MILLISECOND);
    ck_assert_uint_eq(limits->memory, 4 * GIB);
    ck_assert_str_eq(limits->isolation, "gvisor");
    ck_assert_int_eq(limits->idle, 15 * MINUTE);
    ck_assert_uint_eq(limits->body, 0);
}

TEST(a_credential_s_file_is_relative_to_the_policy_and_is_not_read)
{
    host_has("HOME", "/home/u");
    size_t count;
    const Credential *credentials = policy_credentials(
        load("credentials:\n"
             "- {name: a, from: {file: keys/a}, env: A, header: 'X-Key: k=\"{}\"', scope: "
             "a.example}\n"
             "- {name: b, from: {file: ~/b}, header: 'X-Key: {}', scope: a.example}"),
        &count);
    ck_assert_uint_eq(count, 2);
    ck_assert_int_eq(credentials[0].from.kind, SECRET_FROM_FILE);
    ck_assert_str_eq(credentials[0].from.name, "/project/keys/a");
    ck_assert_str_eq(credentials[0].header->items[0].name, "X-Key");
    ck_assert_str_eq(credentials[0].header->items[0].value.before, "k=\"");
    ck_assert_str_eq(credentials[0].header->items[0].value.after, "\"");
    ck_assert_str_eq(credentials[1].from.name, "/home/u/b");
    ck_assert_str_eq(credentials[1].place, "policy.yaml:4");
    ck_assert_ptr_null(credentials[1].env);
}

TEST(a_parent_proxy_serves_all_but_its_exceptions)
{
    ck_assert_ptr_null(policy_parent_proxy(load(""), NULL));
    ck_assert(policy_parent_proxy(load("upstream: {proxy: 'http://p.example'}"), NULL)->resolve);

    const Policy *policy = load("upstream: {proxy: 'http://P.example:3128/', auth: {env: LOGIN},\n"
                                "  except: ['*.corp.example', 10.0.0.0/8], resolve: false}");
    Host outside = host_of("a.example"), name = host_of("a.corp.example"),
         address = host_of("10.1.1.1");
    const ParentProxy *parent = policy_parent_proxy(policy, &outside);
    ck_assert_str_eq(parent->host.text, "p.example");
    ck_assert_uint_eq(parent->port, 3128);
    ck_assert_str_eq(parent->auth->name, "LOGIN");
    ck_assert(!parent->resolve);
    ck_assert_ptr_null(policy_parent_proxy(policy, &name));
    ck_assert_ptr_null(policy_parent_proxy(policy, &address));
}

static char *make_certificate(void)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    X509_gmtime_adj(X509_getm_notBefore(certificate), 0);
    X509_gmtime_adj(X509_getm_notAfter(certificate), 60);
    BIO *out = BIO_new(BIO_s_mem());
    ck_assert(X509_set_pubkey(certificate, key) && X509_sign(certificate, key, NULL) &&
              PEM_write_bio_X509(out, certificate));
    char *bytes;
    size_t length = (size_t)BIO_get_mem_data(out, &bytes);
    char *text = string_copy((View){bytes, length});
    BIO_free(out);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return text;
}

TEST(only_certificates_are_taken_from_an_authority_s_file)
{
    AUTO_FREE char *certificate = make_certificate();
    AUTO_FREE char *commented = string_format("# hunter2\n%s\n", certificate);
    host_has("/project/ca.pem", commented);
    const Policy *policy = load("upstream: {ca: ca.pem}");
    assert_view_eq(policy_upstream_authorities(policy), certificate);
    ck_assert_str_eq(policy_files(policy)[0], "/project/policy.yaml");
    ck_assert_str_eq(policy_files(policy)[1], "/project/ca.pem");
    ck_assert_ptr_null(policy_files(policy)[2]);

    AUTO_FREE char *keyed = string_format("%s-----BEGIN EC PRIVATE KEY-----\n", certificate);
    host_has("/project/ca.pem", keyed);
    assert_refused(VIEW(V "upstream: {ca: ca.pem}"), 2, "private key");
    AUTO_FREE char *cut = string_format("%s%.60s", certificate, certificate);
    host_has("/project/ca.pem", cut);
    assert_refused(VIEW(V "upstream: {ca: ca.pem}"), 2, "whole certificates");
}

TEST_ROWS(a_scope_of_every_address_is_refused, 2)
{
    AUTO_BUFFER Buffer text = {0};
    buffer_format(&text,
                  "{version: 1, credentials: {name: a, from: {env: A}, header: 'X-Key: {}', "
                  "scope: '%s'}}",
                  row ? "::/0" : "0.0.0.0/0");
    Error error;
    ck_assert_ptr_null(try_load(buffer_view(&text), &error));
    assert_contains(error.message, "would hand the secret to any host");
}
