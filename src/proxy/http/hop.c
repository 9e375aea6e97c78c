#include "proxy/http/hop.h"

#include "base/table.h"
#include "policy/scan.h"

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
    Buffer named; /* the names that Connection lists, in lower case */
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
    add_lowered(&hop->named, value);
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

static bool is_in_table(View name, void *lower_names)
{
    AUTO_BUFFER Buffer lower = {0};
    add_lowered(&lower, name);
    return table_get(lower_names, buffer_view(&lower));
}

/* By a table, since a peer chooses both how many names there are and how many fields. */
static void remove_named(Head *head, View list)
{
    __attribute__((cleanup(table_free))) Table names = {0};
    for (View name; view_next(&list, ',', &name);)
        table_put(&names, view_trim(name), &names);
    head_remove_if(head, is_in_table, &names);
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
