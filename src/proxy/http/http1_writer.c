#include "proxy/http/http1_writer.h"

#include <stdio.h>

#define CRLF VIEW("\r\n")

static void write_field(Buffer *out, View name, View value)
{
    buffer_add(out, name);
    buffer_add(out, VIEW(": "));
    buffer_add(out, value);
    buffer_add(out, CRLF);
}

/* HTTP/2 has names in lower case only, and scripts that speak HTTP/1.1 look for "Content-Type". */
static void capitalise(char *name, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if ((i == 0 || name[i - 1] == '-') && name[i] >= 'a' && name[i] <= 'z')
            name[i] = (char)(name[i] - 'a' + 'A');
}

/* RFC 9113, section 8.2.3 */
static void write_joined_cookies(Buffer *out, const Head *head)
{
    View separator = VIEW("Cookie: ");
    for (size_t i = 0; i < head_count(head); i++) {
        if (!view_equals(head_view(head, head_at(head, i)->name), VIEW("cookie")))
            continue;
        buffer_add(out, separator);
        buffer_add(out, head_view(head, head_at(head, i)->value));
        separator = VIEW("; ");
    }
    buffer_add(out, CRLF);
}

static void write_fields(Buffer *out, const Head *head)
{
    bool has_split_cookies = false;
    for (size_t i = 0; i < head_count(head); i++) {
        View name = head_view(head, head_at(head, i)->name);
        if (head->from_http2 && view_equals(name, VIEW("cookie"))) {
            has_split_cookies = true;
            continue;
        }
        size_t start = buffer_length(out);
        write_field(out, name, head_view(head, head_at(head, i)->value));
        if (head->from_http2)
            capitalise(buffer_data(out) + start, name.length);
    }
    if (has_split_cookies)
        write_joined_cookies(out, head);
}

static View usual_phrase(int status)
{
    static const char *const phrases[] = {
        [100] = "Continue",
        [101] = "Switching Protocols",
        [103] = "Early Hints",
        [200] = "OK",
        [201] = "Created",
        [202] = "Accepted",
        [204] = "No Content",
        [206] = "Partial Content",
        [301] = "Moved Permanently",
        [302] = "Found",
        [303] = "See Other",
        [304] = "Not Modified",
        [307] = "Temporary Redirect",
        [308] = "Permanent Redirect",
        [400] = "Bad Request",
        [401] = "Unauthorized",
        [403] = "Forbidden",
        [404] = "Not Found",
        [405] = "Method Not Allowed",
        [409] = "Conflict",
        [410] = "Gone",
        [413] = "Content Too Large",
        [416] = "Range Not Satisfiable",
        [422] = "Unprocessable Content",
        [429] = "Too Many Requests",
        [500] = "Internal Server Error",
        [502] = "Bad Gateway",
        [503] = "Service Unavailable",
        [504] = "Gateway Timeout",
    };
    return view_of((size_t)status < COUNT(phrases) ? phrases[status] : NULL);
}

static void write_first_line(Buffer *out, const Head *head)
{
    if (head->status) {
        buffer_add(out, VIEW("HTTP/1.1 "));
        buffer_add_number(out, (uint64_t)head->status);
        buffer_add_byte(out, ' ');
        buffer_add(out, head->phrase.length ? head_view(head, head->phrase)
                                            : usual_phrase(head->status));
        buffer_add(out, CRLF);
        return;
    }
    buffer_add(out, head_view(head, head->method));
    buffer_add_byte(out, ' ');
    buffer_add(out, head_view(head, head->target));
    buffer_add(out, VIEW(" HTTP/1.1\r\n"));
    write_field(out, VIEW("Host"), head_view(head, head->authority));
}

void http1_write_head(Buffer *out, const Head *head, Http1Framing framing)
{
    write_first_line(out, head);
    write_fields(out, head);
    if (framing.chunked) {
        buffer_add(out, VIEW("Transfer-Encoding: chunked\r\n"));
    } else if (head->length != LENGTH_UNKNOWN) {
        buffer_add(out, VIEW("Content-Length: "));
        buffer_add_number(out, head->length);
        buffer_add(out, CRLF);
    }
    if (head->websocket)
        buffer_add(out, VIEW("Upgrade: websocket\r\nConnection: Upgrade\r\n"));
    else if (head->takes_trailers && !head->status)
        buffer_add(out, VIEW("TE: trailers\r\nConnection: TE\r\n"));
    else if (framing.connection)
        write_field(out, VIEW("Connection"), view_of(framing.connection));
    buffer_add(out, CRLF);
}

void http1_write_body(Stream *stream, View bytes, bool chunked)
{
    if (chunked) {
        char size[sizeof "ffffffffffffffff\r\n"];
        snprintf(size, sizeof size, "%zx\r\n", bytes.length);
        stream_write(stream, view_of(size));
    }
    stream_write(stream, bytes);
    if (chunked)
        stream_write(stream, CRLF);
}

void http1_write_last_chunk(Buffer *out, const Head *trailers)
{
    buffer_add(out, VIEW("0\r\n"));
    if (trailers)
        write_fields(out, trailers);
    buffer_add(out, CRLF);
}
