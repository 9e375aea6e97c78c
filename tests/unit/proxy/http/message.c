#include "proxy/http/message.h"

#include "proxy/http/hop.h"
#include "unit.h"

#define AUTO_HEAD __attribute__((cleanup(head_free)))

/* `fields` is "name:value|name:value". */
static Head request_of(const char *target, const char *fields)
{
    Head head = {0};
    head_extend(&head, &head.method, VIEW("GET"));
    head_extend(&head, &head.target, view_of(target));
    View rest = view_of(fields);
    for (View field, name, value; view_next(&rest, '|', &field);) {
        view_cut(field, ':', &name, &value);
        head_add(&head, name, value);
    }
    return head;
}

TEST(settling_leaves_only_the_fields_of_the_whole_way)
{
    AUTO_HEAD Head head = request_of(
        "HTTPS://api.test/a?b",
        "HOST: API.test |X-Hop:1|Connection:x-hop , Upgrade, Content-Length|Upgrade:h2c, WebSocket|"
        "Content-Length:5|TE:gzip, trailers|Keep-Alive:1|Proxy-Authorization:x|Accept: */* ");
    ck_assert_pstr_eq(head_settle(&head), NULL);
    assert_view_eq(head_view(&head, head.authority), "api.test");
    assert_view_eq(head_view(&head, head.target), "/a?b");
    ck_assert(head.length == 5 && head.websocket && head.takes_trailers && !head.chunked);
    ck_assert_uint_eq(head_count(&head), 1);
    assert_view_eq(head_get(&head, VIEW("accept")), "*/*");
}

TEST(an_upgrade_that_connection_does_not_name_is_none)
{
    AUTO_HEAD Head head = request_of("/", "Upgrade:websocket");
    ck_assert_pstr_eq(head_settle(&head), NULL);
    ck_assert(!head.websocket && head.length == LENGTH_UNKNOWN);
}

static const struct {
    const char *target, *fields, *problem;
} AMBIGUOUS[] = {
    {"/", "Host:a|host:a", "Host is given twice"},
    {"http://a/", "Host:b", "two hosts"},
    {"/", "Content-Length:1|Content-Length:1", "given twice"},
    {"/", "Content-Length:-1", "not a number"},
    {"/", "Content-Length:9223372036854775808", "not a number"},
    {"/", "Content-Length:18446744073709551615", "not a number"},
    {"/", "Transfer-Encoding:gzip, chunked", "other than one"},
    {"/", "Transfer-Encoding:chunked|Content-Length:0", "both"},
    {"/a b", "", "a space"},
    {"/a\r\n", "", "control"},
    {"/a#b", "", "fragment"},
    {"", "", "not a path"},
    {"a:443", "", "not a path"},
    {"ftp://a/", "", "not a path"},
};

TEST_ROWS(what_can_be_read_in_two_ways_is_refused, COUNT(AMBIGUOUS))
{
    AUTO_HEAD Head head = request_of(AMBIGUOUS[row].target, AMBIGUOUS[row].fields);
    const char *problem = head_settle(&head);
    assert_contains(problem ? problem : "", AMBIGUOUS[row].problem);
}

TEST(removing_a_field_removes_every_spelling_and_keeps_the_order)
{
    AUTO_HEAD Head head = request_of("/", "Key:1|Empty:|KEY:2|Last:3");
    head_remove(&head, VIEW("key"));
    ck_assert_ptr_null(head_get(&head, VIEW("key")).data);
    ck_assert_ptr_nonnull(head_get(&head, VIEW("empty")).data);
    ck_assert_uint_eq(head_count(&head), 2);
    assert_view_eq(head_view(&head, head_at(&head, 1)->name), "Last");
}
