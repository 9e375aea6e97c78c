#include "proxy/http/message.h"

#include "base/table.h"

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

void head_remove_if(Head *head, bool (*is_unwanted)(View name))
{
    size_t kept = 0;
    for (size_t i = 0; i < head_count(head); i++)
        if (!is_unwanted(head_view(head, head_at(head, i)->name)))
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

static Span span_of(const Head *head, View part)
{
    return part.length ? (Span){(uint32_t)(part.data - head->text.storage), (uint32_t)part.length}
                       : (Span){0};
}

static bool lists(View list, View token)
{
    for (View item; view_next(&list, ',', &item);)
        if (view_equals_caseless(view_trim(item), token))
            return true;
    return false;
}

/* What the fields of one hop said. Each reader below returns what is wrong, or NULL. */
typedef struct {
    Head *head;
    Buffer named; /* the names that Connection lists */
    bool has_host, upgrade_to_websocket;
} Hop;

static const char *read_authority(Hop *hop, View value)
{
    Head *head = hop->head;
    if (head->authority.length > 0 &&
        !view_equals_caseless(head_view(head, head->authority), value))
        return "it names two hosts";
    head->authority = span_of(head, value);
    return NULL;
}

static const char *read_host(Hop *hop, View value)
{
    if (hop->head->status)
        return NULL;
    if (hop->has_host)
        return "Host is given twice";
    hop->has_host = true;
    return read_authority(hop, value);
}

static const char *read_length(Hop *hop, View value)
{
    if (hop->head->length != LENGTH_UNKNOWN)
        return "Content-Length is given twice";
    if (!view_to_number(value, &hop->head->length) || hop->head->length > INT64_MAX)
        return "Content-Length is not a number";
    return NULL;
}

static const char *read_encoding(Hop *hop, View value)
{
    if (hop->head->chunked || !view_equals_caseless(value, VIEW("chunked")))
        return "Transfer-Encoding is other than one \"chunked\"";
    hop->head->chunked = true;
    return NULL;
}

static const char *read_connection(Hop *hop, View value)
{
    if (view_equals_caseless(value, VIEW("keep-alive")) ||
        view_equals_caseless(value, VIEW("close")))
        return NULL;
    buffer_add(&hop->named, value);
    buffer_add_byte(&hop->named, ',');
    return NULL;
}

static const char *read_upgrade(Hop *hop, View value)
{
    hop->upgrade_to_websocket |= lists(value, VIEW("websocket"));
    return NULL;
}

static const char *read_te(Hop *hop, View value)
{
    hop->head->takes_trailers |= lists(value, VIEW("trailers"));
    return NULL;
}

typedef struct {
    View name;
    const char *(*read)(Hop *hop, View value); /* NULL if it is just dropped */
} HopField;

#define NAME(literal)                \
    {                                \
        literal, sizeof(literal) - 1 \
    }

/* RFC 9110, section 7.6.1. Alt-Svc goes too, since it would send clients off to try QUIC. */
static const HopField HOP_FIELDS[] = {
    {NAME("host"), read_host},
    {NAME("content-length"), read_length},
    {NAME("transfer-encoding"), read_encoding},
    {NAME("connection"), read_connection},
    {NAME("upgrade"), read_upgrade},
    {NAME("te"), read_te},
    {NAME("keep-alive"), NULL},
    {NAME("proxy-connection"), NULL},
    {NAME("proxy-authorization"), NULL},
    {NAME("http2-settings"), NULL},
    {NAME("alt-svc"), NULL},
};

static const HopField *find_hop_field(View name)
{
    for (size_t i = 0; i < COUNT(HOP_FIELDS); i++)
        if (view_equals_caseless(name, HOP_FIELDS[i].name))
            return &HOP_FIELDS[i];
    return NULL;
}

static const char *take_hop_fields(Hop *hop)
{
    Head *head = hop->head;
    const char *problem = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < head_count(head); i++) {
        Header header = *head_at(head, i);
        View value = view_trim(head_view(head, header.value));
        const HopField *field = find_hop_field(head_view(head, header.name));
        if (!field)
            *head_at(head, kept++) = (Header){.name = header.name, .value = span_of(head, value)};
        else if (field->read && !problem)
            problem = field->read(hop, value);
    }
    buffer_truncate(&head->headers, kept * sizeof(Header));
    return problem;
}

/* RFC 9112, section 3.2. The absolute form becomes an authority and a path. */
static const char *settle_target(Hop *hop)
{
    Head *head = hop->head;
    View target = head_view(head, head->target);
    for (size_t i = 0; i < target.length; i++)
        if ((uint8_t)target.data[i] <= ' ' || target.data[i] == '#' || target.data[i] == 0x7f)
            return "the target holds a space, a control character or a fragment";
    if (view_equals(head_view(head, head->method), VIEW("CONNECT")))
        return "weir is no explicit proxy, and opens no tunnel for CONNECT; unset the proxy "
               "variables";
    if (view_starts_with(target, VIEW("/")))
        return NULL;

    View scheme, rest, authority, path;
    view_cut(target, ':', &scheme, &rest);
    if (!(view_equals_caseless(scheme, VIEW("http")) ||
          view_equals_caseless(scheme, VIEW("https"))) ||
        !view_starts_with(rest, VIEW("//")) ||
        !view_cut(view_after(rest, 2), '/', &authority, &path))
        return "the target is not a path";
    head->target = span_of(head, view_after(rest, 2 + authority.length));
    return read_authority(hop, authority);
}

static View in_lower_case(View text, Buffer *storage)
{
    buffer_truncate(storage, 0);
    for (size_t i = 0; i < text.length; i++)
        buffer_add_byte(storage, ascii_lower(text.data[i]));
    return buffer_view(storage);
}

/* By a table, since a peer chooses both how many names there are and how many fields. */
static void remove_named(Head *head, View list)
{
    AUTO_BUFFER Buffer lower_list = {0}, lower_name = {0};
    __attribute__((cleanup(table_free))) Table names = {0};
    for (View rest = in_lower_case(list, &lower_list), name; view_next(&rest, ',', &name);)
        table_put(&names, view_trim(name), &names);
    size_t kept = 0;
    for (size_t i = 0; i < head_count(head); i++)
        if (!table_get(&names, in_lower_case(head_view(head, head_at(head, i)->name), &lower_name)))
            *head_at(head, kept++) = *head_at(head, i);
    buffer_truncate(&head->headers, kept * sizeof(Header));
}

const char *head_settle(Head *head)
{
    head->length = LENGTH_UNKNOWN;
    Hop hop = {.head = head};
    const char *problem = take_hop_fields(&hop);

    View named = buffer_view(&hop.named);
    head->websocket = hop.upgrade_to_websocket && lists(named, VIEW("upgrade"));
    if (named.length > 0)
        remove_named(head, named);
    buffer_free(&hop.named);

    if (!problem && head->chunked && head->length != LENGTH_UNKNOWN)
        problem = "it has both Content-Length and Transfer-Encoding";
    return problem || head->status ? problem : settle_target(&hop);
}

void trailers_settle(Head *trailers)
{
    for (size_t i = 0; i < COUNT(HOP_FIELDS); i++)
        head_remove(trailers, HOP_FIELDS[i].name);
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
