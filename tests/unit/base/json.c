#include <stdlib.h>

#include "base/json.h"
#include "base/json_read.h"
#include "base/text.h"
#include "unit.h"

TEST(the_writer_places_commas)
{
    AUTO_BUFFER Buffer out = {0};
    Json json = json_onto(&out);
    json_begin_object(&json);
    json_begin_array(json_key(&json, "a"));
    json_number(&json, UINT64_MAX);
    json_begin_object(&json);
    json_end_object(&json);
    json_raw(&json, VIEW("null"));
    json_text_if_any(&json, "absent", VIEW(""));
    json_end_array(&json);
    json_bool(json_key(&json, "b"), false);
    json_end_object(&json);
    assert_view_eq(buffer_view(&out), "{\"a\":[18446744073709551615,{},null],\"b\":false}");
}

TEST(controls_are_escaped_and_malformed_bytes_replaced)
{
    AUTO_BUFFER Buffer out = {0};
    ck_assert(!json_add_quoted(&out, VIEW("é\"\\\n\0\xc2\x9b\xf3\xa0\x81\x81\xff")));
    assert_view_eq(buffer_view(&out), "\"é\\\"\\\\\\n\\u0000\\u009b\\udb40\\udc41\\ufffd\"");
}

TEST(any_bytes_make_valid_json_and_text_comes_back_unchanged)
{
    static const char ALPHABET[] = "a\"\\\n\0\x1b\x80\x9b\xa0\xae\xc2\xe2\xed\xf0\xff";
    unsigned seed = 1;
    AUTO_JSON_TREE JsonTree tree = {0};
    for (int round = 0; round < 5000; round++) {
        char bytes[4];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = ALPHABET[(size_t)rand_r(&seed) % (sizeof ALPHABET - 1)];
        View text = {bytes, sizeof bytes};
        AUTO_BUFFER Buffer out = {0};
        bool exact = json_add_quoted(&out, text);
        Error error;
        const JsonValue *value = json_read(&tree, buffer_view(&out), &error);
        ck_assert(value && text_is_utf8(buffer_view(&out)) && exact == text_is_utf8(text) &&
                  exact == view_equals(value->text, text));
    }
}

TEST(members_are_found_at_their_own_depth_and_the_last_duplicate_wins)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error error;
    const JsonValue *root =
        json_read(&tree, VIEW("{\"n\":1,\"n\":2,\"in\":{\"n\":3,\"s\":\"x\"},\"m\":-1}"), &error);
    ck_assert_uint_eq(json_member_number(root, "n"), 2);
    ck_assert_uint_eq(json_member_number(root, "m"), 0);
    ck_assert_ptr_null(json_member(root, "s"));
    assert_view_eq(json_member_text(json_member(root, "in"), "s"), "x");
}

TEST(the_shortcut_for_flat_objects_reads_every_mutation_as_yajl_does)
{
    static const char SOUND[] =
        " {\"a\":10,\"b\":\"xy\",\"\":true,\"c\":0,\"l\":[\"x\",\"\"],\"d\":false}";
    AUTO_JSON_TREE JsonTree quick = {0}, slow = {0};
    for (size_t trial = 0; trial < (sizeof SOUND - 2) * 256; trial++) {
        char text[sizeof SOUND];
        memcpy(text, SOUND, sizeof text);
        text[1 + trial / 256] = (char)(trial % 256);
        View padded = {text, sizeof text - 1}; /* the blank rules the shortcut out */
        const JsonValue *a = json_read(&quick, view_after(padded, 1), &(Error){0});
        const JsonValue *b = json_read(&slow, padded, &(Error){0});
        bool agree = !a == !b;
        for (size_t i = 0; agree && a && i < b->extent; i++)
            agree = a[i].kind == b[i].kind && a[i].extent == b[i].extent &&
                    view_equals(a[i].key, b[i].key) && view_equals(a[i].text, b[i].text);
        ck_assert_msg(agree, "%s", text);
    }
}

static const char *const MALFORMED[] = {"", "{", "{} x", "[1,]", "/**/1", "\"\xff\""};

TEST_ROWS(malformed_json_is_refused, COUNT(MALFORMED))
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error error;
    ck_assert_ptr_null(json_read(&tree, view_of(MALFORMED[row]), &error));
    assert_contains(error.message, "error");
}

TEST_ROWS(nesting_is_read_up_to_the_limit_and_no_further, 2)
{
    size_t depth = JSON_DEPTH_LIMIT + (size_t)row;
    AUTO_BUFFER Buffer document = {0};
    for (size_t i = 0; i < 2 * depth; i++)
        buffer_add_byte(&document, i < depth ? '[' : ']');
    AUTO_JSON_TREE JsonTree tree = {0};
    Error error;
    ck_assert_int_eq(json_read(&tree, buffer_view(&document), &error) != NULL, row == 0);
}
