#include "base/json_read.h"
#include "state_fixture.h"

#define TO(host) TEXT(HOST, host), NUMBER(PORT, 443)

static const char *rendered(const Log *log, void (*render)(const Summary *, Buffer *))
{
    static Buffer out;
    buffer_truncate(&out, 0);
    render(log_summary(log), &out);
    return buffer_string(&out);
}

TEST(each_refusal_counts_once)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    for (int twice = 0; twice < 2; twice++) {
        WRITE(log, DNS, DENIED("not_allowed"), TEXT(HOST, "tried.test"));
        WRITE(log, DNS, DENIED("not_allowed"), TEXT(HOST, "asked\x1b.test"));
        WRITE(log, CONNECT, DENIED("internal"), TO("inside.test"), NUMBER(CONNECTION, 2));
        WRITE(log, REQUEST, DENIED("internal"), TO("inside.test"), NUMBER(CONNECTION, 2));
    }
    WRITE(log, REQUEST, DENIED("not_allowed"), TO("tried.test"), NUMBER(CONNECTION, 1));
    WRITE(log, PACKET, DENIED("udp"), TEXT(ADDRESS, "2001:db8::1"), NUMBER(PORT, 9),
          NUMBER(COUNT, 3));
    WRITE(log, REQUEST, ALLOWED, TO("good.test"));
    WRITE(log, RESPONSE, TEXT(REASON, "upstream_cut"));
    ck_assert_str_eq(rendered(log, summary_print),
                     "weir: 1 request allowed (1 failed), 7 refused; "
                     "see `weir log show --sandbox a`\n"
                     "weir:   allowed    1  good.test:443\n"
                     "weir:   refused    2  inside.test:443  internal\n"
                     "weir:   refused    1  tried.test:443  not_allowed\n"
                     "weir:   refused    3  [2001:db8::1]:9  udp\n"
                     "weir:   refused    1  lookup of asked\\x1b.test  not_allowed\n");
    finish_log(log);
}

TEST(a_flood_of_hosts_is_counted_in_bounded_memory)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    size_t halfway = 0;
    for (uint64_t i = 1; i <= 2000; i++) {
        WRITE(log, CONNECT, DENIED("not_allowed"), TEXT(HOST, "x.test"), NUMBER(PORT, i));
        halfway = i == 1000 ? buffer_total_capacity() : halfway;
    }
    ck_assert_uint_eq(buffer_total_capacity(), halfway);
    assert_contains(rendered(log, summary_print), "refused 1995  elsewhere\n");
    assert_contains(rendered(log, summary_json), "\"refused\":2000,");
    assert_contains(rendered(log, summary_json), "\"truncated\":true");
    finish_log(log);
}

TEST(the_last_hash_is_the_one_in_the_ledger)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    assert_ok(log_finish(log, BATCH(SANDBOX_END, TEXT(CAUSE, "exit")), &error));
    const char *hash = strstr(rendered(log, summary_json), "\"last_hash\":");
    AUTO_FREE char *entry =
        string_format("\"records\":3,\"hash\":%.66s", hash + strlen("\"last_hash\":"));
    assert_contains(contents_of(LEDGER), entry);
    log_free(log);
}

TEST(a_tunnel_counts_as_allowed_with_its_bytes)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, CONNECT, ALLOWED, TO("db.test"));
    WRITE(log, CONNECT_END, TO("db.test"), NUMBER(BYTES_SENT, 5));
    assert_contains(rendered(log, summary_json),
                    "\"allowed\":1,\"refused\":0,\"failed\":0,\"bytes_sent\":5,");
    finish_log(log);
}

TEST(what_left_before_a_body_was_refused_is_counted)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, REQUEST, ALLOWED, TO("api.test"));
    WRITE(log, RESPONSE, DENIED("body_limit"), TO("api.test"), NUMBER(BYTES_SENT, 5));
    assert_contains(rendered(log, summary_json),
                    "\"allowed\":1,\"refused\":1,\"failed\":0,\"bytes_sent\":5,");
    finish_log(log);
}

static const JsonValue *listed(JsonTree *tree, const Log *log, uint64_t after, bool whole)
{
    AUTO_BUFFER Buffer text = {0};
    Json json = json_onto(&text);
    ck_assert(refusals_json(summary_refusals(log_summary(log)),
                            (RefusalsWanted){after, .most = SIZE_MAX}, &json) == whole);
    return json_read(tree, buffer_view(&text), &(Error){0});
}

TEST(a_refusal_is_listed_as_the_record_that_says_most)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, DNS, DENIED("not_allowed"), TEXT(HOST, "tried.test"));
    WRITE(log, REQUEST, DENIED("not_allowed"), TO("tried.test"), TEXT(PATH, "/one"));
    WRITE(log, CONNECT, DENIED("internal"), TO("inside.test"), NUMBER(CONNECTION, 2));
    WRITE(log, REQUEST, DENIED("internal"), TO("inside.test"), NUMBER(CONNECTION, 2),
          TEXT(PATH, "/two"));
    WRITE(log, RESPONSE, DENIED("digest"), TO("registry.test"), NUMBER(REQUEST, 7));
    WRITE(log, PACKAGE, DENIED("digest"), TEXT(PURL, "pkg:npm/a@1"), NUMBER(REQUEST, 7));

    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *all = listed(&tree, log, 0, true), *one = json_next(all, NULL);
    ck_assert(view_equals(json_member_text(one, "path"), VIEW("/one")));
    one = json_next(all, one);
    ck_assert(view_equals(json_member_text(one, "path"), VIEW("/two")));
    one = json_next(all, one);
    ck_assert(view_equals(json_member_text(one, "purl"), VIEW("pkg:npm/a@1")));
    ck_assert_ptr_null(json_next(all, one));
    log_free(log);
}

TEST(lookups_with_no_name_all_count_and_repeat_nothing)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, DNS, DENIED("query_limit"), NUMBER(COUNT, 40));
    WRITE(log, DNS, DENIED("query_limit"), NUMBER(COUNT, 2));
    WRITE(log, PACKET, DENIED("not_tcp"), NUMBER(COUNT, 100));
    assert_contains(rendered(log, summary_json), "\"refused\":142,");
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *all = listed(&tree, log, 0, true), *first = json_next(all, NULL);
    ck_assert_uint_eq(json_member_number(first, "count"), 40);
    ck_assert_uint_eq(json_member_number(json_next(all, first), "count"), 2);
    log_free(log);
}

TEST(a_list_of_refusals_says_when_it_has_forgotten_some)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    uint64_t first = log_next_seq(log);
    for (int i = 0; i <= REFUSALS_KEPT; i++)
        WRITE(log, REQUEST, DENIED("not_allowed"), TO("tried.test"));
    AUTO_JSON_TREE JsonTree tree = {0};
    ck_assert_uint_eq(json_member_number(json_next(listed(&tree, log, 0, false), NULL), "seq"),
                      first + 1);
    ck_assert_ptr_nonnull(listed(&tree, log, first, true));
    log_free(log);
}
