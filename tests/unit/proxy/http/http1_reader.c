#include "proxy/http/http1_reader.h"

#include <stdlib.h>

#include "base/memory.h"
#include "unit.h"

#define GET "GET / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"
#define TEN "0123456789"
#define FORTY TEN TEN TEN TEN

static const Limits LIMITS = {.request_head = 100, .header_fields = 4, .path = 40};

/* A transcript is (head)body(trailers) for each message, and then the code of any fault. */

static void add_part(Buffer *out, const Head *head, Span span, const char *separator)
{
    View part = head_view(head, span);
    if (view_contains(part, VIEW("\r")) || view_contains(part, VIEW("\n")))
        ck_abort_msg("a line end got into \"%.*s\"", VIEW_ARGS(part));
    buffer_add(out, part);
    buffer_add(out, view_of(part.length ? separator : ""));
}

static void on_fields(void *out, const Head *head)
{
    buffer_add_byte(out, '(');
    if (head->status)
        buffer_format(out, "%d ", head->status);
    add_part(out, head, head->phrase, " ");
    add_part(out, head, head->method, " ");
    add_part(out, head, head->authority, " ");
    add_part(out, head, head->target, " ");
    for (size_t i = 0; i < head_count(head); i++) {
        add_part(out, head, head_at(head, i)->name, "=");
        add_part(out, head, head_at(head, i)->value, " ");
    }
    buffer_add_byte(out, ')');
}

static void on_head(void *out, Head *head)
{
    on_fields(out, head);
}

static void on_body(void *out, View bytes)
{
    buffer_add(out, bytes);
}

/* Reads `first` bytes, and the rest `step` at a time. The caller frees the transcript. */
static char *transcribe(llhttp_type_t type, View bytes, size_t first, size_t step)
{
    static const Http1Handler handler = {on_head, on_body, on_fields};
    AUTO_BUFFER Buffer out = {0}, input = {0};
    Http1Reader reader;
    http1_reader_init(&reader, type, &LIMITS, &handler, &out);
    for (size_t count = first; bytes.length > 0; count = step) {
        buffer_add(&input, view_first(bytes, count));
        bytes = view_after(bytes, count);
        while (buffer_length(&input) > 0 && http1_read(&reader, &input))
            continue;
    }
    http1_read_end(&reader);
    if (reader.fault.reason)
        buffer_add(&out, view_of(reader.fault.reason->code));
    http1_reader_free(&reader);
    return string_copy(buffer_view(&out));
}

typedef struct {
    const char *bytes, *transcript;
} Row;

static void assert_reads_however_split(llhttp_type_t type, Row row)
{
    View bytes = view_of(row.bytes);
    for (size_t first = bytes.length + 1; first-- > 0;) {
        AUTO_FREE char *transcript = transcribe(type, bytes, first, first ? SIZE_MAX : 1);
        ck_assert_msg(strcmp(transcript, row.transcript) == 0, "split at %zu: \"%s\", not \"%s\"",
                      first, transcript, row.transcript);
    }
}

static const Row REQUESTS[] = {
    {GET "Host: a\r\nX-Y: \t1 2 \r\nZ:\r\n\r\n", "(GET a / X-Y=1 2 Z=)()"},
    {"GET http://a/b?c HTTP/1.1\r\n\r\n", "(GET a /b?c )()"},
    {"GET /?\xc3\xa9 HTTP/1.1\r\nX: \xc3\xa9\r\n\r\n", "(GET /?%C3%A9 X=\xc3\xa9 )()"},
    {"PUT / HTTP/1.0\r\nContent-Length: 2\r\n\r\nhi\r\n" GET "\r\n", "(PUT / )hi()(GET / )()"},
    {GET CHUNKED "1;a=b\r\nh\r\nA\r\n" TEN "\r\n0\r\nX: 1\r\nHost: b\r\n\r\n",
     "(GET / )h" TEN "(X=1 )"},
    {GET "Connection: upgrade\r\nUpgrade: h2c\r\n\r\n" GET "\r\n", "(GET / )()(GET / )()"},
    {GET "Content-Length: 3\r\n\r\nhi", "(GET / )hi"},

    {GET "Content-Length: 1\r\nContent-Length: 1\r\n\r\nx", "malformed"},
    {GET "Content-Length: 1\r\n" CHUNKED, "malformed"},
    {GET "Content-Length: 0x1\r\n\r\n", "malformed"},
    {GET "Content-Length:\r\n\r\n", "malformed"},
    {GET "Content-Length: 1\r\n 2\r\n\r\n", "malformed"},
    {GET "Transfer-Encoding: identity\r\n\r\n", "malformed"},
    {GET "Transfer-Encoding: chunked\r\n" CHUNKED, "malformed"},
    {"GET / HTTP/1.0\r\n" CHUNKED, "malformed"},
    {GET "X: 1\nY: 2\r\n\r\n", "malformed"},
    {GET "X: 1\rY: 2\r\n\r\n", "malformed"},
    {GET "X : 1\r\n\r\n", "malformed"},
    {GET " X: 1\r\n\r\n", "malformed"},
    {GET ": 1\r\n\r\n", "malformed"},
    {"GET / HTTP/2.0\r\n\r\n", "malformed"},
    {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "malformed"},
    {GET CHUNKED "1\nx\r\n0\r\n\r\n", "(GET / )malformed"},
    {GET CHUNKED "1;a\nx\r\n0\r\n\r\n", "(GET / )malformed"},
    {GET CHUNKED "1\r\nxyz0\r\n\r\n", "(GET / )xmalformed"},
    {GET CHUNKED "10000000000000001\r\nx", "(GET / )malformed"},
};

TEST_ROWS(a_request_reads_the_same_however_it_is_split, COUNT(REQUESTS))
{
    assert_reads_however_split(HTTP_REQUEST, REQUESTS[row]);
}

static const Row RESPONSES[] = {
    {OK "Content-Length: 2\r\nA: 1\r\nA: 2\r\n\r\nhi", "(200 OK A=1 A=2 )hi()"},
    {OK CHUNKED "2\r\nhi\r\n0\r\nX: 1\r\n\r\n", "(200 OK )hi(X=1 )"},
    {"HTTP/1.0 200\r\n\r\nto the end", "(200 )to the end()"},
    {"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 204 \r\n\r\n", "(100 Go )()(204 )()"},
    {"HTTP/1.1 304 \r\nContent-Length: 5\r\n\r\n" OK "\r\n", "(304 )()(200 OK )()"},
    {OK "Content-Length: 3\r\n\r\nhi", "(200 OK )hi"},
    {OK CHUNKED "2\r\nhi\r\n", "(200 OK )hi"},
    {OK "Content-Length: 1\r\n" CHUNKED, "malformed"},
    {OK "Transfer-Encoding: chunked \r\n\r\n1\r\nx\r\n0\r\n\r\n", "(200 OK )x()"},
    {OK "Transfer-Encoding: chunked\t\r\n\r\n1\r\nx\r\n0\r\n\r\n", "malformed"},
    {"HTTP/1.1 099 Low\r\n\r\n", "malformed"},
    {"HTTP/1.1 1000 High\r\n\r\n", "malformed"},
};

TEST_ROWS(a_response_reads_the_same_however_it_is_split, COUNT(RESPONSES))
{
    assert_reads_however_split(HTTP_RESPONSE, RESPONSES[row]);
}

static const Row AT_LIMITS[] = {
    {GET "X: " FORTY TEN TEN TEN "1234567\r\n\r\n", "(GET / X=" FORTY TEN TEN TEN "1234567 )()"},
    {GET "X: " FORTY TEN TEN TEN "12345678\r\n\r\n", "head_limit"},
    {GET "A:\r\nB:\r\nC:\r\nD:\r\n\r\n", "(GET / A=B=C=D=)()"},
    {GET "A:\r\nB:\r\nC:\r\nD:\r\nE:\r\n\r\n", "field_limit"},
    {"GET /" TEN TEN TEN "123456789 HTTP/1.1\r\n\r\n", "(GET /" TEN TEN TEN "123456789 )()"},
    {"GET /" FORTY " HTTP/1.1\r\n\r\n", "path_limit"},
    {GET CHUNKED "0\r\nA:\r\nB:\r\nC:\r\nD:\r\nE:\r\n\r\n", "(GET / )field_limit"},
};

TEST_ROWS(a_limit_holds_however_the_head_is_split, COUNT(AT_LIMITS))
{
    assert_reads_however_split(HTTP_REQUEST, AT_LIMITS[row]);
}

static const struct {
    const char *start, *filler;
} ENDLESS[] = {{"", "\r\n"}, {GET "X:", " "}, {GET CHUNKED, "0"}, {GET CHUNKED "1;", "x"}};

TEST_ROWS(padding_cannot_go_on_for_ever, COUNT(ENDLESS))
{
    AUTO_BUFFER Buffer bytes = {0};
    buffer_add(&bytes, view_of(ENDLESS[row].start));
    while (buffer_length(&bytes) < 4 * LIMITS.request_head)
        buffer_add(&bytes, view_of(ENDLESS[row].filler));
    AUTO_FREE char *transcript = transcribe(HTTP_REQUEST, buffer_view(&bytes), 1, 1);
    assert_contains(transcript, "head_limit");
}

static void damage(char *bytes, size_t length, unsigned *seed)
{
    static const char awkward[] = "\r\n\r\n\t :;,0\x7f\xff";
    for (int i = rand_r(seed) % 3; i >= 0; i--)
        bytes[(size_t)rand_r(seed) % length] = awkward[(size_t)rand_r(seed) % sizeof awkward];
}

TEST_ROWS(damage_gets_no_line_end_into_a_head, COUNT(REQUESTS) + COUNT(RESPONSES))
{
    bool is_request = (size_t)row < COUNT(REQUESTS);
    View good =
        view_of(is_request ? REQUESTS[row].bytes : RESPONSES[(size_t)row - COUNT(REQUESTS)].bytes);
    ck_assert(good.length > 0);
    unsigned seed = (unsigned)row;
    for (int i = 0; i < 1000; i++) {
        AUTO_FREE char *bytes = string_copy(good);
        damage(bytes, good.length, &seed);
        size_t step = 1 + (size_t)rand_r(&seed) % good.length;
        free(transcribe(is_request ? HTTP_REQUEST : HTTP_RESPONSE, (View){bytes, good.length}, step,
                        step));
    }
}
