#include "proxy/http/http1_writer.h"

#include "unit.h"

#define AUTO_HEAD __attribute__((cleanup(head_free)))

static const struct {
    Head head;
    Http1Framing framing;
    const char *text;
} RESPONSES[] = {
    {{.status = 200, .length = 5}, {0}, "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n"},
    {{.status = 404, .length = LENGTH_UNKNOWN},
     {.chunked = true},
     "HTTP/1.1 404 Not Found\r\nTransfer-Encoding: chunked\r\n\r\n"},
    {{.status = 999, .length = LENGTH_UNKNOWN},
     {.connection = "close"},
     "HTTP/1.1 999 \r\nConnection: close\r\n\r\n"},
    {{.status = 101, .length = LENGTH_UNKNOWN, .websocket = true},
     {0},
     "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n"},
};

TEST_ROWS(a_response_gets_one_framing, COUNT(RESPONSES))
{
    AUTO_BUFFER Buffer out = {0};
    http1_write_head(&out, &RESPONSES[row].head, RESPONSES[row].framing);
    assert_view_eq(buffer_view(&out), RESPONSES[row].text);
}

static const char *const REQUESTS[] = {
    [false] = "GET /a%2fb HTTP/1.1\r\nHost: api.test\r\ncookie: a=1\r\nx-api-key: k\r\n"
              "cookie: b=2\r\n\r\n",
    [true] = "GET /a%2fb HTTP/1.1\r\nHost: api.test\r\nX-Api-Key: k\r\nCookie: a=1; b=2\r\n\r\n",
};

TEST_ROWS(only_fields_from_http2_are_capitalised_and_their_cookies_joined, COUNT(REQUESTS))
{
    AUTO_HEAD Head head = {.length = LENGTH_UNKNOWN, .from_http2 = row};
    head_extend(&head, &head.method, VIEW("GET"));
    head_extend(&head, &head.target, VIEW("/a%2fb"));
    head_extend(&head, &head.authority, VIEW("api.test"));
    head_add(&head, VIEW("cookie"), VIEW("a=1"));
    head_add(&head, VIEW("x-api-key"), VIEW("k"));
    head_add(&head, VIEW("cookie"), VIEW("b=2"));
    AUTO_BUFFER Buffer out = {0};
    http1_write_head(&out, &head, (Http1Framing){0});
    assert_view_eq(buffer_view(&out), REQUESTS[row]);
}

TEST(the_last_chunk_carries_the_trailers)
{
    AUTO_HEAD Head trailers = {0};
    head_add(&trailers, VIEW("X-Sum"), VIEW("1"));
    AUTO_BUFFER Buffer out = {0};
    http1_write_last_chunk(&out, NULL);
    http1_write_last_chunk(&out, &trailers);
    assert_view_eq(buffer_view(&out), "0\r\n\r\n0\r\nX-Sum: 1\r\n\r\n");
}
