/* The signatures are those of the worked examples in the S3 API Reference. */
#include "proxy/credentials/sigv4/sigv4.h"

#include "proxy/credentials/sigv4/canonical.h"
#include "proxy/credentials/sigv4/chunks.h"
#include "proxy/credentials/sigv4/error.h"
#include "proxy/http/hop.h"
#include "unit.h"

#define AUTO_HEAD __attribute__((cleanup(head_free)))
#define MAY_2013 (1369353600 * SECOND)
#define ZEROES "0000000000000000000000000000000000000000000000000000000000000000"
#define SIGNED_FOR(scope, headers)                                       \
    "Authorization:AWS4-HMAC-SHA256 Credential=stand_in/19990101/" scope \
    "/aws4_request, SignedHeaders=" headers ", Signature=0|X-Amz-Date:19990101T000000Z"
#define CHUNKED_FIELDS                                                           \
    "Host:s3.amazonaws.com|Content-Encoding:aws-chunked|Content-Length:66824|"   \
    "x-amz-storage-class:REDUCED_REDUNDANCY|x-amz-decoded-content-length:66560|" \
    "x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-PAYLOAD"

/* `fields` is "name:value|name:value". */
static Head request_of(const char *method, const char *target, const char *fields)
{
    Head head = {0};
    View rest = view_of(fields);
    for (View field, name, value; view_next(&rest, '|', &field);)
        if (view_cut(field, ':', &name, &value))
            head_add(&head, name, value);
    head_extend(&head, &head.target, view_of(target));
    head_extend(&head, &head.method, view_of(method));
    ck_assert_pstr_eq(head_settle(&head), NULL);
    head.has_body = head.length != LENGTH_UNKNOWN;
    return head;
}

static Signer sign_example(Head *head, const char *token)
{
    AwsKey key = {VIEW("EXAMPLE"), VIEW("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
                  view_of(token)};
    AwsClaim claim = aws_claim_of(head);
    Error error;
    ck_assert_msg(sigv4_examine(head, &claim, &error), "%s", error.message);
    Signer signer;
    sigv4_sign(&signer, head, &claim, key, VIEW(""), MAY_2013);
    return signer;
}

TEST(a_request_is_signed_as_of_now_and_gets_the_hash_that_s3_wants)
{
    AUTO_HEAD Head head =
        request_of("GET", "/test.txt",
                   "Host:examplebucket.s3.amazonaws.com|Range:bytes=0-9|Accept:*/*|"
                   "X-Amz-Security-Token:the guest's|" SIGNED_FOR("us-east-1/s3", "range;gone"));
    sign_example(&head, NULL);
    assert_view_eq(head_get(&head, VIEW("authorization")),
                   "AWS4-HMAC-SHA256 Credential=EXAMPLE/20130524/us-east-1/s3/aws4_request, "
                   "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, Signature="
                   "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    assert_view_eq(head_get(&head, VIEW("x-amz-date")), "20130524T000000Z");
    ck_assert_ptr_null(head_get(&head, VIEW("x-amz-security-token")).data);
}

TEST(a_url_keeps_its_own_parameters_and_none_of_the_guests_signature)
{
    AUTO_HEAD Head head = request_of(
        "GET",
        "/a?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=stand_in%2F19990101%2Feu%2Fs3%2Faws4_"
        "request&versionId=1&X-Amz-Expires=604800&x-amz-security-token=x&X-Amz-Signatur%65=0",
        "Host:h");
    Signer signer = sign_example(&head, "a/b=");
    AUTO_BUFFER Buffer expected = {0};
    buffer_format(
        &expected,
        "/a?versionId=1&X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=EXAMPLE%%2F"
        "20130524%%2Feu%%2Fs3%%2Faws4_request&X-Amz-Date=20130524T000000Z&X-Amz-Expires="
        "900&X-Amz-SignedHeaders=host&X-Amz-Security-Token=a%%2Fb%%3D&X-Amz-Signature=%.64s",
        signer.signature.digits);
    assert_view_eq(head_view(&head, head.target), buffer_string(&expected));
    ck_assert_uint_eq(head_count(&head), 0);
}

static const struct {
    void (*make)(View text, Buffer *out);
    const char *text, *canonical;
} SPELLINGS[] = {
    {canonical_s3_path, "/a//./b/../", "/a//./b/../"},
    {canonical_s3_path, "/a%20b+$%7e%c3%a9%2f%", "/a%20b%2B%24~%C3%A9%2F%25"},
    {canonical_path, "/", "/"},
    {canonical_path, "//a/./b/../c//", "/a/c/"},
    {canonical_path, "/a/../../..", "/"},
    {canonical_path, "/arn%3Aaws:f", "/arn%253Aaws%3Af"},
    {canonical_query, "", ""},
    {canonical_query, "uploads", "uploads="},
    {canonical_query, "b=2&&a-b=1&a=z&a=y&B=3", "B=3&a=y&a=z&a-b=1&b=2"},
    {canonical_query, "p=a+b%2b/%7E=%00", "p=a%20b%2B%2F~%3D%00"},
};

TEST_ROWS(paths_and_queries_have_one_spelling, COUNT(SPELLINGS))
{
    AUTO_BUFFER Buffer out = {0};
    SPELLINGS[row].make(view_of(SPELLINGS[row].text), &out);
    assert_view_eq(buffer_view(&out), SPELLINGS[row].canonical);
}

TEST(headers_are_sorted_joined_and_squeezed)
{
    AUTO_HEAD Head head = request_of(
        "PUT", "/", "X-AMZ-B:2|Host:h|Cookie:c|x-amz-a:|x-amz-b: 1 \t 1|Content-Length:3|Other:o");
    AUTO_BUFFER Buffer lines = {0}, names = {0};
    canonical_headers(&head, VIEW("cookie;content-length"), &lines, &names);
    assert_view_eq(buffer_view(&lines), "content-length:3\nhost:h\nx-amz-a:\nx-amz-b:2,1 1\n");
    assert_view_eq(buffer_view(&names), "content-length;host;x-amz-a;x-amz-b");
}

static const struct {
    const char *target, *fields, *complaint;
} UNSIGNABLE[] = {
    {"/", "Authorization:AWS stand_in:c2ln", "Signature V2"},
    {"/?Signature=x&AWSAccessKeyId=stand_in", "", "Signature V2"},
    {"/", "Authorization:AWS4-ECDSA-P256-SHA256 Credential=stand_in/1/s3/aws4_request", "V4A"},
    {"/", "Authorization:AWS4-HMAC-SHA256 Credential=stand_in", "KEY/DATE"},
    {"/?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=stand_in/1/a%0d%0ab/s3", "", "KEY/DATE"},
    {"/", SIGNED_FOR(ZEROES "/s3", ""), "KEY/DATE"},
    {"/", SIGNED_FOR("r/s", "") "|x-amz-content-sha256:STREAMING-AWS4-HMAC-SHA256-EVENTS", "event"},
};

TEST_ROWS(what_cannot_be_signed_is_told_why, COUNT(UNSIGNABLE))
{
    AUTO_HEAD Head head = request_of("GET", UNSIGNABLE[row].target, UNSIGNABLE[row].fields);
    AwsClaim claim = aws_claim_of(&head);
    Error error;
    ck_assert_str_eq(claim.key_id, "stand_in");
    ck_assert(!sigv4_examine(&head, &claim, &error));
    assert_contains(error.message, UNSIGNABLE[row].complaint);
}

/* In pieces of `step` bytes. */
static bool sign_body(const Signer *signer, View body, size_t step, Buffer *out, Error *error)
{
    BodyFilter *filter = sigv4_chunk_filter(signer);
    bool is_sound = true;
    for (; is_sound && body.length > 0; body = view_after(body, step)) {
        View piece = view_first(body, step);
        is_sound = filter->take(filter, &piece, out, error);
    }
    is_sound = is_sound && filter->finish(filter, out, error);
    filter->free(filter);
    return is_sound;
}

static void add_example_body(Buffer *out, const char *const signatures[4], const char *trailer)
{
    const size_t sizes[] = {64 * KIB, KIB, 0};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        buffer_format(out, "%zx;chunk-signature=%s\r\n", sizes[i], signatures[i]);
        memset(buffer_reserve(out, sizes[i]), 'a', sizes[i]);
        buffer_commit(out, sizes[i]);
        if (sizes[i] > 0)
            buffer_add(out, VIEW("\r\n"));
    }
    if (trailer)
        buffer_format(out, "%sx-amz-trailer-signature:%s\r\n", trailer, signatures[3]);
    buffer_add(out, VIEW("\r\n"));
}

static const char *const PLAIN_CHAIN[4] = {
    "ad80c730a21e5b8d04586a2213dd63b9a0e99e0e2307b0ade35a65485a288648",
    "0055627c9e194cb4542bae2aa5492e3c1575bbb81b612b7d234b86a503ef5497",
    "b6c6ea8a5354eaf15b3cb7646744f4275b71ea724fed81ceb9323e279d449df9",
};

static const char *const TRAILER_CHAIN[4] = {
    "b474d8862b1487a5145d686f57f013e54db672cee1c953b3010fb58501ef5aa2",
    "1c1344b170168f8e65b41376b44b20fe354e373826ccbbe2c1d40a8cae51e5c7",
    "2ca2aba2005185cf7159c6277faf83795951dd77a3a99e6e65d5c9f85863f992",
    "d81f82fc3505edab99d459891051a732e8730629a2e4a59689829ca17fe2e435",
};

static const char *const TRAILERS[] = {NULL, "x-amz-checksum-crc32c:sOO8/Q==\r\n",
                                       "X-Amz-Checksum-Crc32c: sOO8/Q==\n\r\n"};

TEST_ROWS(chunks_are_signed_however_they_arrive, COUNT(TRAILERS))
{
    const char *trailer = TRAILERS[row];
    AUTO_HEAD Head head = request_of(
        "PUT", "/examplebucket/chunkObject.txt",
        trailer ? CHUNKED_FIELDS "-TRAILER|x-amz-trailer:x-amz-checksum-crc32c|" SIGNED_FOR(
                      "us-east-1/s3", "content-encoding")
                : CHUNKED_FIELDS "|" SIGNED_FOR("us-east-1/s3", "content-encoding;content-length"));
    Signer signer = sign_example(&head, NULL);
    ck_assert(sigv4_has_signed_chunks(&head));
    AUTO_BUFFER Buffer body = {0}, expected = {0};
    add_example_body(&body, (const char *const[]){ZEROES, ZEROES, ZEROES, ZEROES}, trailer);
    add_example_body(&expected, trailer ? TRAILER_CHAIN : PLAIN_CHAIN, trailer);
    for (size_t step = 1; step < MIB; step *= 3) {
        AUTO_BUFFER Buffer out = {0};
        Error error;
        ck_assert(sign_body(&signer, buffer_view(&body), step, &out, &error));
        ck_assert(view_equals(buffer_view(&out), buffer_view(&expected)));
    }
}

#define LINE(size) size ";chunk-signature=" ZEROES "\r\n"

static const struct {
    const char *body, *complaint;
} BROKEN[] = {
    {"1\r\na\r\n", "does not begin"},
    {LINE(""), "does not begin"},
    {LINE("-1"), "does not begin"},
    {"1;chunk-signature=00\r\n", "does not begin"},
    {ZEROES ZEROES ZEROES, "does not begin"},
    {LINE("1000001"), "larger than 16 MiB"},
    {LINE("10000000000000001"), "larger than 16 MiB"},
    {LINE("1") "ab\r\n", "not as long"},
    {LINE("1") "a\r\n", "before its last chunk"},
    {LINE("0") "x-amz-trailer-signature:0\r\n\r\n", "64 digits"},
};

TEST_ROWS(broken_chunks_are_told_why, COUNT(BROKEN))
{
    for (size_t step = 1; step < 1000; step *= 7) {
        AUTO_BUFFER Buffer out = {0};
        Error error;
        ck_assert(!sign_body(&(Signer){0}, view_of(BROKEN[row].body), step, &out, &error));
        assert_contains(error.message, BROKEN[row].complaint);
    }
}

TEST(an_error_is_worded_only_for_a_signed_request_and_its_text_stays_text)
{
    AUTO_HEAD Head plain = request_of("GET", "/", "Authorization:Bearer x");
    AUTO_HEAD Head s3 = request_of("GET", "/", SIGNED_FOR("r/s3", ""));
    AUTO_BUFFER Buffer body = {0};
    ck_assert_ptr_null(aws_word_error(&plain, "no", VIEW("</a>&"), &body));
    ck_assert_str_eq(aws_word_error(&s3, "no", VIEW("</a>&"), &body), "application/xml");
    assert_view_eq(buffer_view(&body),
                   "<Error><Code>no</Code><Message>&#60;/a&#62;&#38;</Message></Error>\n");
}
