#include "proxy/http/message.h"

const Limits RESPONSE_LIMITS = {.request_head = 256 * KIB, .header_fields = 1024};

size_t head_size(const Head *head)
{
    size_t size = (size_t)head->method.length + head->target.length + head->authority.length;
    for (size_t i = 0; i < head_count(head); i++)
        size += (size_t)head_at(head, i)->name.length + head_at(head, i)->value.length;
    return size;
}

void head_extend(Head *head, Span *span, View text)
{
    if (span->length == 0)
        span->start = (uint32_t)buffer_length(&head->text);
    span->length += (uint32_t)text.length;
    buffer_add(&head->text, text);
}

void head_extend_authority(Head *head, Span *span, const Url *url)
{
    AUTO_BUFFER Buffer origin = {0};
    url_format(&(Url){.secure = url->secure, .host = url->host, .port = url->port}, &origin);
    head_extend(head, span,
                view_after(buffer_view(&origin), strlen(url->secure ? "https://" : "http://")));
}

Header *head_add(Head *head, View name, View value)
{
    Header header = {0};
    head_extend(head, &header.name, name);
    head_extend(head, &header.value, value);
    buffer_add(&head->headers, (View){(const char *)&header, sizeof header});
    return head_at(head, head_count(head) - 1);
}

void head_add_all(Head *head, const Head *other)
{
    for (size_t i = 0; other && i < head_count(other); i++) {
        const Header *header = head_at(other, i);
        head_add(head, head_view(other, header->name), head_view(other, header->value));
    }
}

static bool is_named(const Head *head, const Header *header, View name)
{
    return view_equals_caseless(head_view(head, header->name), name);
}

View head_get(const Head *head, View name)
{
    for (size_t i = 0; i < head_count(head); i++) {
        const Header *header = head_at(head, i);
        if (is_named(head, header, name))
            return (View){head->text.storage + header->value.start, header->value.length};
    }
    return (View){0};
}

void head_remove(Head *head, View name)
{
    size_t kept = 0;
    for (size_t i = 0; i < head_count(head); i++)
        if (!is_named(head, head_at(head, i), name))
            *head_at(head, kept++) = *head_at(head, i);
    buffer_truncate(&head->headers, kept * sizeof(Header));
}

void head_remove_if(Head *head, bool (*is_unwanted)(View name, void *context), void *context)
{
    size_t kept = 0;
    for (size_t i = 0; i < head_count(head); i++)
        if (!is_unwanted(head_view(head, head_at(head, i)->name), context))
            *head_at(head, kept++) = *head_at(head, i);
    buffer_truncate(&head->headers, kept * sizeof(Header));
}

Header *head_set(Head *head, View name, View value)
{
    head_remove(head, name);
    return head_add(head, name, value);
}

Coding head_coding(const Head *head)
{
    Coding coding = CODING_NONE;
    for (size_t i = 0; i < head_count(head); i++) {
        View value = head_view(head, head_at(head, i)->value);
        if (!is_named(head, head_at(head, i), VIEW("content-encoding")) || value.length == 0 ||
            view_equals_caseless(value, VIEW("identity")))
            continue;
        if (coding != CODING_NONE)
            return CODING_OTHER;
        if (view_equals_caseless(value, VIEW("gzip")) ||
            view_equals_caseless(value, VIEW("x-gzip")))
            coding = CODING_GZIP;
        else
            coding = view_equals_caseless(value, VIEW("deflate")) ? CODING_DEFLATE : CODING_OTHER;
    }
    return coding;
}

const Reason *head_exceeds(const Head *head, const Limits *limits, size_t more)
{
    if (head->target.length > limits->path)
        return &REASON_PATH_LIMIT;
    if (head_count(head) > limits->header_fields)
        return &REASON_FIELD_LIMIT;
    return buffer_length(&head->text) + more > limits->request_head ? &REASON_HEAD_LIMIT : NULL;
}

Head head_copy(const Head *head)
{
    Head copy = *head;
    copy.text = copy.headers = (Buffer){0};
    buffer_add(&copy.text, buffer_view(&head->text));
    buffer_add(&copy.headers, buffer_view(&head->headers));
    return copy;
}

Head head_take(Head *head)
{
    Head taken = *head;
    *head = (Head){0};
    return taken;
}

void head_free(Head *head)
{
    buffer_free(&head->text);
    buffer_free(&head->headers);
    *head = (Head){0};
}
