#include "proxy/http/http1_reader.h"

#include <stdio.h>

#include "proxy/http/hop.h"

enum { STOP = -1, SKIP_BODY = 1 };

static int refuse(Http1Reader *reader, const Reason *reason, const char *detail)
{
    if (!reader->fault.reason)
        reader->fault = (Failure){reason, .detail = detail};
    return STOP;
}

static int collect(Http1Reader *reader, Span *span, const char *at, size_t length)
{
    const Reason *limit = head_exceeds(&reader->head, reader->limits, length);
    if (limit)
        return refuse(reader, span == &reader->head.target ? &REASON_PATH_LIMIT : limit, NULL);
    head_extend(&reader->head, span, (View){at, length});
    limit = head_exceeds(&reader->head, reader->limits, 0);
    return limit ? refuse(reader, limit, NULL) : 0;
}

static int on_message_begin(llhttp_t *parser)
{
    Http1Reader *reader = parser->data;
    reader->begun = true;
    return 0;
}

static int on_method(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    return collect(reader, &reader->head.method, at, length);
}

static int on_url(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    return collect(reader, &reader->head.target, at, length);
}

static int on_status(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    return collect(reader, &reader->head.phrase, at, length);
}

static Header *last_header(Http1Reader *reader)
{
    return head_at(&reader->head, head_count(&reader->head) - 1);
}

static int on_header_field(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    if (!reader->in_name)
        head_add(&reader->head, (View){0}, (View){0});
    reader->in_name = true;
    return collect(reader, &last_header(reader)->name, at, length);
}

static int on_header_field_complete(llhttp_t *parser)
{
    Http1Reader *reader = parser->data;
    bool named = reader->in_name && last_header(reader)->name.length > 0;
    reader->in_name = false;
    return named ? 0 : refuse(reader, &REASON_MALFORMED, "a field has no name");
}

static int on_header_value(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    return collect(reader, &last_header(reader)->value, at, length);
}

/* RFC 9112, section 6.3 */
static bool has_body(const Http1Reader *reader, const Head *head)
{
    if (!head->status)
        return head->chunked || (head->length != LENGTH_UNKNOWN && head->length > 0);
    return head->length != 0 && head->status >= 200 && head->status != 204 && head->status != 304 &&
           !reader->answers_head;
}

static int on_headers_complete(llhttp_t *parser)
{
    Http1Reader *reader = parser->data;
    Head *head = &reader->head;
    if (parser->http_major != 1)
        return refuse(reader, &REASON_MALFORMED, "the version is not HTTP/1");
    if (parser->type == HTTP_RESPONSE && parser->status_code < 100)
        return refuse(reader, &REASON_MALFORMED, "the status is below 100");
    head->status = parser->type == HTTP_RESPONSE ? parser->status_code : 0;
    reader->is_http10 = parser->http_minor == 0;
    const char *problem = head_settle(head);
    if (!problem && head->chunked != ((parser->flags & F_CHUNKED) != 0))
        problem = "Transfer-Encoding can be read in two ways";
    if (!problem && head->chunked && reader->is_http10)
        problem = "HTTP/1.0 has no chunks";
    if (problem)
        return refuse(reader, &REASON_MALFORMED, problem);

    /* Only a 101 that the caller accepts ends parsing, never a request's wish to upgrade. */
    parser->upgrade = 0;
    bool body = head->has_body = has_body(reader, head);
    if (!body)
        parser->flags |= F_SKIPBODY;
    reader->keep_alive = llhttp_should_keep_alive(parser);
    reader->past_head = true;
    reader->overhead = 0;
    reader->handler->on_head(reader->context, head);
    head_free(head);
    return body ? 0 : SKIP_BODY;
}

static int on_body(llhttp_t *parser, const char *at, size_t length)
{
    Http1Reader *reader = parser->data;
    reader->overhead = 0;
    if (length > 0)
        reader->handler->on_body(reader->context, (View){at, length});
    return 0;
}

static int on_message_complete(llhttp_t *parser)
{
    Http1Reader *reader = parser->data;
    if (head_count(&reader->head) > 0)
        trailers_settle(&reader->head);
    reader->handler->on_end(reader->context, &reader->head);
    head_free(&reader->head);
    reader->begun = reader->past_first_line = reader->past_head = false;
    reader->overhead = 0;
    return HPE_PAUSED;
}

static const llhttp_settings_t SETTINGS = {
    .on_message_begin = on_message_begin,
    .on_method = on_method,
    .on_url = on_url,
    .on_status = on_status,
    .on_header_field = on_header_field,
    .on_header_field_complete = on_header_field_complete,
    .on_header_value = on_header_value,
    .on_headers_complete = on_headers_complete,
    .on_body = on_body,
    .on_message_complete = on_message_complete,
};

void http1_reader_init(Http1Reader *reader, llhttp_type_t type, const Limits *limits,
                       const Http1Handler *handler, void *context)
{
    *reader = (Http1Reader){.limits = limits, .handler = handler, .context = context};
    llhttp_init(&reader->parser, type, &SETTINGS);
    reader->parser.data = reader;
}

void http1_reader_free(Http1Reader *reader)
{
    head_free(&reader->head);
}

/*
 * Returns how many bytes were used. Blank lines, padding and chunk extensions reach no callback, so
 * all that is not body is counted here, and llhttp is given no more than the limit leaves.
 */
static size_t parse(Http1Reader *reader, View bytes)
{
    size_t limit = reader->limits->request_head;
    if (!reader->past_head)
        bytes = view_first(bytes, limit - reader->overhead);
    reader->overhead += bytes.length;
    llhttp_errno_t result = llhttp_execute(&reader->parser, bytes.data, bytes.length);
    if (result == HPE_PAUSED)
        return (size_t)(llhttp_get_error_pos(&reader->parser) - bytes.data);
    if (result != HPE_OK)
        refuse(reader, &REASON_MALFORMED, llhttp_get_error_reason(&reader->parser));
    else if (reader->overhead >= limit)
        refuse(reader, &REASON_HEAD_LIMIT, NULL);
    return bytes.length;
}

/*
 * curl and others send a query's UTF-8 as it is. Strict llhttp refuses that, so it is
 * percent-encoded here, as a browser would have sent it.
 */
static size_t parse_request(Http1Reader *reader, View bytes)
{
    for (size_t i = 0; !reader->past_first_line && i < bytes.length; i++) {
        uint8_t byte = (uint8_t)bytes.data[i];
        reader->past_first_line = byte == '\n' && (reader->begun || i > 1);
        if (byte < 0x80)
            continue;
        if (i > 0)
            return parse(reader, view_first(bytes, i));
        char escape[sizeof "%FF"];
        snprintf(escape, sizeof escape, "%%%02X", byte);
        parse(reader, view_of(escape));
        return 1;
    }
    return parse(reader, bytes);
}

bool http1_read(Http1Reader *reader, Buffer *input)
{
    llhttp_t *parser = &reader->parser;
    while (buffer_length(input) > 0 && !reader->fault.reason) {
        View bytes = buffer_view(input);
        buffer_consume(input, parser->type == HTTP_REQUEST ? parse_request(reader, bytes)
                                                           : parse(reader, bytes));
        if (llhttp_get_errno(parser) == HPE_PAUSED) {
            llhttp_reset(parser);
            break;
        }
    }
    return !reader->fault.reason;
}

bool http1_read_end(Http1Reader *reader)
{
    if (!reader->past_head || reader->fault.reason || !llhttp_message_needs_eof(&reader->parser))
        return false;
    on_message_complete(&reader->parser);
    return true;
}
