#include <stdarg.h>

#include "audit/learn/lesson.h"
#include "state_fixture.h"

#define assert_lacks(text, part) \
    ck_assert_msg(strstr((text), (part)) == NULL, "\"%s\" holds \"%s\"", (text), (part))
#define assert_allows(request) ck_assert_msg(allows(request), "%s is refused by\n%s", request, text)
#define assert_refuses(request) \
    ck_assert_msg(!allows(request), "%s is allowed by\n%s", request, text)

static Log *current;
static uint64_t last_request;
static const char *text;
static Policy *learned;

static bool read_nothing(UNUSED const char *path, UNUSED Buffer *out, UNUSED Error *failure)
{
    return false;
}

static const char *no_variable(UNUSED const char *name)
{
    return NULL;
}

static void find_nothing(UNUSED const char *pattern, UNUSED Buffer *out)
{
}

static bool no_client(UNUSED const char *const *argv, UNUSED Buffer *out)
{
    return false;
}

static Policy *load(const char *yaml)
{
    static const Surroundings BARE = {no_variable, read_nothing, find_nothing,
                                      .ask_client = no_client};
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy = policy_load((PolicyFile){"p", "/p", view_of(yaml)}, &BARE, &remarks);
    ck_assert_msg(policy, "%s in\n%s", policy ? "" : remarks.items[0].message, yaml);
    return policy;
}

static void begin(const char *keys)
{
    enter_scratch_folder();
    AUTO_FREE char *yaml = string_format("version: 1\n%s", keys);
    Policy *policy = load(yaml);
    current = start_log("one");
    WRITE(current, POLICY, TEXT(TEXT, policy_resolved_text(policy).data));
    policy_free(policy);
}

static Request parse(const char *line, Url *url)
{
    View method, rest;
    ck_assert(view_cut(view_of(line), ' ', &method, &rest));
    assert_ok(url_parse(rest, url, &error));
    return (Request){&url->host, url->port, url->secure, method, url->path, .query = url->query};
}

/* `field` has `value`, unless that is NULL. */
static void exchange(const char *line, uint64_t status, RecordField field, const char *value)
{
    Url url;
    Request request = parse(line, &url);
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_REQUEST);
    record_number(&record, FIELD_REQUEST, ++last_request);
    record_text(&record, FIELD_VERDICT, field == FIELD_REASON ? VIEW("deny") : VIEW("allow"));
    record_text(&record, FIELD_METHOD, request.method);
    record_text(&record, FIELD_SCHEME, url.secure ? VIEW("https") : VIEW("http"));
    record_text(&record, FIELD_HOST, host_view(&url.host));
    record_number(&record, FIELD_PORT, url.port);
    record_text(&record, FIELD_PATH, url.path);
    record_text(&record, field, view_of(value));
    record_flag(&record, FIELD_WEBSOCKET, status == 101);
    record_end(&record);
    assert_ok(log_append(current, buffer_view(&batch), AUTHOR_SIDECAR, &error));
    if (status)
        WRITE(current, RESPONSE, NUMBER(REQUEST, last_request), NUMBER(STATUS, status));
}

static void PRINTF_LIKE(1) saw(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    exchange(line, 200, FIELD_DETAIL, NULL);
}

static void learn_into(Buffer *out)
{
    __attribute__((cleanup(lesson_free))) Lesson lesson = {0};
    assert_ok(lesson_learn(&lesson, (Runs){STATE, (const char *const[]){NULL}}, &error));
    lesson_write(&lesson, out);
}

/* Twice, since each hash table has a new random key. */
static void learn(void)
{
    static Buffer first, second;
    finish_log(current);
    learn_into(&first);
    learn_into(&second);
    text = buffer_string(&first);
    ck_assert(view_equals(buffer_view(&first), buffer_view(&second)));
    learned = load(text);
}

static bool allows(const char *line)
{
    Url url;
    Request request = parse(line, &url);
    return !judge_request(learned, &request).refusal;
}

TEST(ids_in_a_read_become_stars_and_a_write_stays_as_it_was)
{
    begin("");
    saw("GET https://a.test/v1/issues/12");
    saw("GET https://a.test/v1/issues/13");
    saw("GET https://a.test/jobs/123e4567-e89b-12d3-a456-426614174000/log");
    saw("GET https://a.test/blobs/0123456789abcdef0123.json");
    saw("POST https://a.test/v1/issues/12/comments");
    saw("GET https://both.test/");
    saw("GET http://both.test:443/");
    saw("GET https://both.test:8443/");
    learn();
    assert_contains(text, "\"/v1/issues/*\"  # 2 times");
    assert_allows("GET https://a.test/jobs/other/log");
    assert_allows("GET https://a.test/blobs/other.json");
    assert_allows("POST https://a.test/v1/issues/12/comments");
    assert_refuses("POST https://a.test/v1/issues/13/comments");
    assert_refuses("POST https://a.test/v1/issues/12");
    assert_refuses("GET https://a.test/v1/issues/12/comments");
    assert_refuses("GET https://a.test/v2/issues/12");
    assert_refuses("GET https://a.test/blobs/other.exe");
    assert_refuses("GET http://a.test/v1/issues/12");
    assert_refuses("GET http://a.test:443/v1/issues/12");
    assert_allows("GET http://both.test:443/");
    assert_allows("GET https://both.test:8443/");
    assert_refuses("GET http://both.test:8443/");
}

TEST_ROWS(only_many_siblings_of_a_read_become_a_star, 2)
{
    begin("");
    for (int i = 0; i < MANY_SIBLINGS - 1 + row; i++) {
        saw("GET https://a.test/docs/page%c/text", 'a' + i);
        saw("PUT https://a.test/docs/page%c/text", 'a' + i);
        saw("GET https://storage.googleapis.com/bucket%c/file", 'a' + i);
        saw("GET https://host%c.a.test/", 'a' + i);
    }
    learn();
    ck_assert(allows("GET https://a.test/docs/new/text") == row);
    assert_allows("PUT https://a.test/docs/pagea/text");
    assert_refuses("PUT https://a.test/docs/new/text");
    assert_refuses("GET https://storage.googleapis.com/new/file");
    assert_refuses("GET https://new.a.test/");
}

TEST(a_guest_s_odd_path_stays_literal_or_is_left_out)
{
    static const char *const LITERAL[] = {"/*",         "/a/**",      "/{x}/:y,/z",
                                          "/\"]'",      "/p/a%2fb/7", "/\xe2\x80\xae\xe2\x80\xac",
                                          "/@s%2fname", "/"};
    begin("");
    for (size_t i = 0; i < COUNT(LITERAL); i++)
        saw("GET https://a.test%s", LITERAL[i]);
    exchange("GET https://a.test/", 200, FIELD_DETAIL, NULL);
    WRITE(current, REQUEST, NUMBER(REQUEST, 99), ALLOWED, TEXT(METHOD, "GET"), TEXT(HOST, "a.test"),
          NUMBER(PORT, 80), TEXT(PATH, "/\x1b[2J\nmode: observe\n\xc2\x85mode: observe"));
    saw("GET https://a.test/x/../secret");
    saw("get https://a.test/lower");
    learn();
    for (size_t i = 0; i < COUNT(LITERAL); i++) {
        AUTO_FREE char *request = string_format("GET https://a.test%s", LITERAL[i]);
        assert_allows(request);
    }
    assert_refuses("GET https://a.test/secret");
    assert_refuses("GET https://a.test/a/b");
    assert_refuses("GET https://a.test/lower");
    ck_assert(!policy_observes(learned));
    assert_lacks(text, "\x1b");
    assert_lacks(text, "\xe2\x80\xae\xe2\x80\xac");
    assert_contains(text, "/x/../secret (the path is ambiguous");
}

TEST(random_reads_and_writes_all_pass_afterwards)
{
    static const char *const PARTS[] = {"a", "b", "c", "d",   "e",     "f",  "g",     "h",
                                        "i", "7", "*", "%2A", "x%2Fy", "@s", "1.png", "k.png"};
    static char lines[400][80];
    unsigned seed = 6;
    begin("");
    for (size_t i = 0; i < COUNT(lines); i++) {
        int length = sprintf(lines[i], "%s https://a.test", i % 2 ? "GET" : "PUT");
        for (int depth = rand_r(&seed) % 3; depth >= 0; depth--)
            length += sprintf(lines[i] + length, "/%s", PARTS[rand_r(&seed) % COUNT(PARTS)]);
        saw("%s", lines[i]);
    }
    learn();
    for (size_t i = 0; i < COUNT(lines); i++)
        assert_allows(lines[i]);
    assert_refuses("PUT https://a.test/new");
}

TEST(what_was_refused_is_only_a_comment)
{
    begin("");
    exchange("GET https://a.test/no", 0, FIELD_REASON, "not_allowed");
    exchange("GET https://b.test/late", 0, FIELD_DETAIL, NULL);
    WRITE(current, RESPONSE, NUMBER(REQUEST, last_request), DENIED("internal_address"));
    WRITE(current, CONNECT, DENIED("not_http"), TEXT(HOST, "db.test"), NUMBER(PORT, 5432));
    learn();
    assert_lacks(text, "allow:");
    assert_contains(text, "GET https://a.test/no (not_allowed), once");
    assert_contains(text, "GET https://b.test/late (internal_address), once");
    assert_contains(text, "- {host: db.test, ports: [5432], protocol: tcp}");
}

static const struct {
    const char *entry, *listing, *file;
} REGISTRIES[] = {
    {"npm, url: \"https://r.test/n", "/n/@s%2fa", "/n/@s/a/-/a-1.0.0.tgz"},
    {"pypi, url: \"https://r.test/p/simple", "/p/simple/a/", "/p/packages/a-1.0-py3-none-any.whl"},
    {"cargo, url: \"https://r.test/c/index", "/c/index/config.json",
     "/c/api/v1/crates/serde/1.0.0/download"},
    {"go, url: \"https://r.test/g", "/g/a.test/m/@v/list", "/g/a.test/m/@v/v1.0.0.zip"},
    {"maven, url: \"https://r.test/maven2", "/maven2/org/a/maven-metadata.xml",
     "/maven2/org/a/1.0/a-1.0.jar"},
    {"rubygems, url: \"https://r.test/r", "/r/info/a", "/r/gems/a-1.0.0.gem"},
    {"apt, url: \"https://r.test/d", "/d/dists/stable/InRelease", "/d/pool/main/a/a/a_1.0_all.deb"},
    {"conda, url: \"https://r.test/ch", "/ch/noarch/repodata.json", "/ch/noarch/a-1.0-0.conda"},
    {"oci, url: \"https://r.test", "/v2/a/manifests/latest",
     "/v2/a/blobs/sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"},
};

TEST_ROWS(a_registry_is_recognised_only_with_enough_evidence, 2 * COUNT(REGISTRIES))
{
    begin("");
    saw("GET https://r.test%s", REGISTRIES[row / 2].listing);
    if (row % 2)
        saw("GET https://r.test%s", REGISTRIES[row / 2].file);
    learn();
    assert_lacks(text, row % 2 ? "allow:" : "registries:");
    assert_contains(text, row % 2 ? REGISTRIES[row / 2].entry : "allow:");
}

TEST(a_registry_gets_its_storage_and_never_a_publish)
{
    begin("");
    saw("GET https://r.test/a");
    exchange("GET https://r.test/a/-/a-1.0.0.tgz", 302, FIELD_DETAIL, NULL);
    saw("GET https://blobs.test/3f/a.tgz");
    exchange("GET https://r.test/b", 301, FIELD_DETAIL, NULL);
    saw("GET https://r.test/b/");
    saw("GET https://api.test/status");
    saw("PUT https://r.test/a");
    learn();
    assert_contains(text, "storage: [{host: blobs.test, ports: [443]}]");
    assert_contains(text, "PUT https://r.test/a (a publish)");
    assert_allows("GET https://r.test/b/-/b-2.0.0.tgz");
    assert_allows("GET https://api.test/status");
    assert_refuses("GET https://blobs.test/3f/a.tgz");
    assert_refuses("PUT https://r.test/a");
}

TEST(a_registry_takes_over_the_budget_of_the_rule_that_it_replaces)
{
    begin("allow: [{host: r.test, budget: {requests: 9}}]");
    saw("GET https://r.test/a");
    saw("GET https://r.test/a/-/a-1.0.0.tgz");
    learn();
    assert_lacks(text, "allow:");
    assert_contains(text, "budget: {requests: 9}");
}

TEST(the_registry_that_clients_use_by_default_stays_first)
{
    begin(
        "registries: [{kind: npm, url: \"https://z.test\"}, {kind: npm, url: \"https://a.test\"}]");
    saw("GET https://a.test/@acme%%2fa");
    saw("GET https://z.test/a");
    learn();
    size_t count;
    ck_assert_str_eq(policy_registries(learned, &count)->at.urls[SITE_URL], "https://z.test");
    ck_assert_uint_eq(count, 2);
}

TEST(a_push_opens_its_repository_and_no_other_of_the_owner)
{
    begin("registries: [{kind: git, url: \"https://g.test/acme\"}]");
    exchange("GET https://g.test/acme/lib/info/refs", 200, FIELD_SERVICE, "git-upload-pack");
    exchange("GET https://g.test/acme/app/info/refs", 200, FIELD_SERVICE, "git-receive-pack");
    exchange("POST https://g.test/acme/app/git-receive-pack", 200, FIELD_REFS,
             "refs/heads/fix refs/heads/*");
    learn();
    assert_contains(text, "url: \"https://g.test/acme/app\", push: [");
    assert_contains(text, "refs/heads/fix");
    assert_lacks(text, "refs/heads/*");
    assert_allows("POST https://g.test/acme/app/git-receive-pack");
    assert_allows("POST https://g.test/acme/lib/git-upload-pack");
    assert_refuses("POST https://g.test/acme/lib/git-receive-pack");
}

TEST(what_the_work_needs_of_its_policy_is_carried_over)
{
    begin(
        "registries: [{kind: npm, url: \"https://unused.test\"}]\n"
        "allow:\n"
        "  - {host: db.test, ports: [5432], protocol: tcp, addresses: [10.1.0.0/16, 10.9.0.0/16]}\n"
        "  - {host: a.test, websocket: true, budget: {requests: 9}}\n"
        "deny: [{host: a.test, paths: [/admin/**], reason: \"Ask: us\"}]\n"
        "packages: {min_age: 3d, deny: [pkg:npm/evil]}\n"
        "credentials:\n"
        "  - {name: used, from: {env: A}, header: \"X-Key: {}\", scope: [a.test], ttl: 5m}\n"
        "  - {name: idle, from: {env: B}, header: \"X-Other: {}\", scope: [b.test]}\n"
        "guard: {allow_ranges: [198.51.100.0/24]}\n"
        "upstream: {proxy: \"http://proxy.test:3128\"}\n"
        "limits: {timeout: 2h}\n");
    WRITE(current, CONNECT, ALLOWED, TEXT(HOST, "db.test"), NUMBER(PORT, 5432),
          TEXT(PROTOCOL, "tcp"), TEXT(ADDRESS, "10.1.2.3"));
    exchange("GET https://a.test/live", 101, FIELD_CREDENTIAL, "used");
    learn();
    static const char *const KEPT[] = {"protocol: tcp", "10.1.0.0/16", "websocket: true",
                                       "requests: 9",   "Ask: us",     "pkg:npm/evil",
                                       "name: used",    "proxy.test",  "198.51.100.0/24"};
    for (size_t i = 0; i < COUNT(KEPT); i++)
        assert_contains(text, KEPT[i]);
    ck_assert(policy_limits(learned)->timeout == 120 * MINUTE);
    assert_lacks(text, "10.9.0.0");
    assert_lacks(text, "idle");
    assert_lacks(text, "unused.test");
}

static const struct {
    const char *request;
    Risks risks;
} RISKY[] = {
    {"GET https://api.test/v3/getUserAccountSettingsForOrganisation/0a1b2c3d4e5f6a7b8c9d0e1f", 0},
    {"DELETE https://a.test/x", RISK(WRITE)},
    {"GET http://198.41.0.4/", RISK(PLAIN_HTTP) | RISK(ADDRESS)},
    {"GET https://mine.s3.amazonaws.com/x", RISK(SHARED_STORAGE)},
    {"GET https://x.ngrok-free.app/", RISK(DROP_SITE)},
    {"GET https://notpastebin.com/", 0},
    {"GET https://4157535f5345435245545f4b45593d6162.a.test/", RISK(ENCODED_NAME)},
    {"GET https://a.test/QVdTX1NFQ1JFVF9LRVk9YWJjZGVm", RISK(ENCODED_PATH)},
};

TEST_ROWS(what_looks_risky_is_marked, COUNT(RISKY))
{
    begin("");
    saw("%s", RISKY[row].request);
    learn();
    for (Risk risk = 0; risk < RISK_KINDS; risk++)
        ck_assert_msg(!!strstr(text, risk_text(risk)) == (RISKY[row].risks >> risk & 1), "%s",
                      text);
}

TEST(a_flood_of_hosts_and_paths_is_cut_off_and_said_to_be)
{
    begin("");
    for (int i = 0; i < 2 * PATH_SET_LIMIT; i++) {
        saw("PUT https://a.test/file%d", i);
        saw("GET https://a.test/file%d", i);
    }
    for (int i = 0; i < DESTINATION_LIMIT; i++)
        saw("GET https://host%d.test/", i);
    learn();
    assert_allows("GET https://a.test/file511");
    assert_allows("PUT https://a.test/file255");
    assert_refuses("PUT https://a.test/file256");
    assert_allows("GET https://host998.test/");
    assert_refuses("GET https://host999.test/");
    ck_assert(strstr(text, "(too many paths)") && strstr(text, "and 207 more"));
}

TEST(the_length_and_the_number_of_learnt_paths_have_limits)
{
    enum { EACH = 250 };
    begin("");
    saw("PUT https://a.test/z%0*d", LEARNED_PATH_LIMIT - 2, 0);
    saw("PUT https://b.test/z%0*d", LEARNED_PATH_LIMIT - 1, 0);
    for (int i = 1; i <= PATTERN_LIMIT; i++)
        saw("PUT https://host%d.test/file%d", i / EACH, i);
    learn();
    AUTO_FREE char *longest = string_format("PUT https://a.test/z%0*d", LEARNED_PATH_LIMIT - 2, 0);
    AUTO_FREE char *longer = string_format("PUT https://b.test/z%0*d", LEARNED_PATH_LIMIT - 1, 0);
    assert_allows(longest);
    assert_refuses(longer);
    assert_allows("PUT https://host31.test/file7999");
    assert_refuses("PUT https://host32.test/file8000");
}
