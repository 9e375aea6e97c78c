#include "policy/guard.h"
#include "policy/idn.h"
#include "policy/loading/values.h"
#include "policy/path.h"
#include "policy/registries/entries.h"

/* 10.1.2.3/8 may be a slip for one address or for all sixteen million. */
static bool check_aligned(Range range, Error *error)
{
    Range aligned = range_around(range.first, range.bits);
    if (address_equals(aligned.first, range.first))
        return true;
    AUTO_BUFFER Buffer whole = {0};
    range_format(aligned, &whole);
    return fail(error, "write %s for the whole range, or %s for the one address",
                buffer_string(&whole), address_text(range.first).text);
}

static bool parse_range(UNUSED Reader *reader, View text, void *field, Error *error)
{
    Range *range = field;
    if (!range_parse(text, range))
        return fail(error, "expected an address or a range, such as 10.1.2.3 or 10.1.2.0/24");
    if (!check_aligned(*range, error))
        return false;
    if (!address_equals(guard_unwrap(range->first), range->first))
        return fail(error, "a NAT64 address is judged by the IPv4 address inside it; write that");
    const Reason *refusal = guard_refusal(*range);
    return guard_can_open(refusal) || fail(error, "%s; remove it", refusal->explanation);
}

static void write_range(Json *json, const void *field)
{
    AUTO_BUFFER Buffer text = {0};
    range_format(*(const Range *)field, &text);
    json_string(json, buffer_view(&text));
}

const Type RANGE_TYPE = {.size = sizeof(Range), .parse = parse_range, .write = write_range};

static bool fail_host(View text, Error *error)
{
    Url url;
    Host host;
    uint16_t port;
    View before, after;
    if (url_parse(text, &url, error))
        return fail(error,
                    "this is a URL; write `host: %s`, and any port or path under `ports` "
                    "and `paths`",
                    url.host.text);
    if (view_contains(text, VIEW("://")) || view_contains(text, VIEW("@")))
        return fail(error, "this is a URL; write only its host, as in example.com");
    if (view_starts_with(text, VIEW("host:")))
        return fail(error, "put a space after the colon of `host:`");
    if (host_parse_authority(view_after(text, view_starts_with(text, VIEW("*.")) ? 2 : 0), &host,
                             &port) &&
        port != 0)
        return fail(error, "the port goes under its own key: `ports: [%u]`", port);
    if (view_cut(text, '/', &before, &after))
        return fail(error, "this is neither a host nor a range; a path goes under `paths`");
    if (view_contains(text, VIEW("*")) || view_starts_with(text, VIEW(".")))
        return fail(error, "a wildcard is a whole first label, as in \"*.example.com\"");
    if (view_contains(text, VIEW(",")) || view_contains(text, VIEW(" ")))
        return fail(error, "a rule names one host; write a rule for each");
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.data[i] >= 0x80)
            return fail(error, "this holds a character that no name can; use straight quotes");
    return fail(error, "\"%.*s\" is not a host name", VIEW_ARGS(view_first(text, 80)));
}

static bool keep_range(Reader *reader, Range range, HostPattern *pattern, Error *error)
{
    Range *kept = arena_allocate(reader->arena, sizeof *kept);
    *kept = range;
    pattern->range = kept;
    AUTO_BUFFER Buffer text = {0};
    range_format(range, &text);
    pattern->text = arena_string(reader->arena, buffer_view(&text));
    return check_aligned(range, error);
}

static bool parse_host(Reader *reader, View text, void *field, Error *error)
{
    HostPattern *pattern = field;
    Range range;
    AUTO_BUFFER Buffer ascii = {0};
    text = idn_to_ascii(text, &ascii);
    if (view_equals(text, VIEW("*")))
        return keep_text(reader, text, &pattern->text, error);
    if (range_parse(text, &range))
        return keep_range(reader, range, pattern, error);

    Host host;
    size_t wildcard = view_starts_with(text, VIEW("*.")) ? 2 : 0;
    if (!host_parse(view_after(text, wildcard), &host) || (wildcard && host.is_address))
        return fail_host(text, error);
    if (host.is_address && text.data[0] != '[')
        return fail(error, "this would be read as the address %s; if you mean that, write it so",
                    host.text);
    if (host.is_address)
        return keep_range(reader, (Range){host.address, 128}, pattern, error);

    char *normal = arena_string(reader->arena, text);
    memcpy(normal + wildcard, host.text, host.length + 1U);
    pattern->text = normal;
    return true;
}

static void write_host(Json *json, const void *field)
{
    json_string(json, view_of(((const HostPattern *)field)->text));
}

const Type HOST_TYPE = {.size = sizeof(HostPattern), .parse = parse_host, .write = write_host};

static bool parse_port(UNUSED Reader *reader, View text, void *field, Error *error)
{
    uint64_t number;
    if (!view_to_number(text, &number) || number == 0 || number > UINT16_MAX)
        return fail(error, "expected numbers from 1 to 65535, as in [443, 8443]");
    *(uint16_t *)field = (uint16_t)number;
    return true;
}

static void write_port(Json *json, const void *field)
{
    json_number(json, *(const uint16_t *)field);
}

const Type PORT_TYPE = {.size = sizeof(uint16_t),
                        .parse = parse_port,
                        .write = write_port,
                        .forms = NUMBER_FORMS(65535)};

static const char *const PROTOCOLS[] = {
    [PROTOCOL_HTTP] = "http", [PROTOCOL_TCP] = "tcp", [PROTOCOL_TLS] = "tls", NULL};

static bool parse_protocol(UNUSED Reader *reader, View text, void *field, Error *error)
{
    int index = choose_name(text, PROTOCOLS, error);
    if (index >= 0)
        *(Protocol *)field = (Protocol)index;
    return index >= 0;
}

static void write_protocol(Json *json, const void *field)
{
    json_string(json, view_of(PROTOCOLS[*(const Protocol *)field]));
}

const Type PROTOCOL_TYPE = {.size = sizeof(Protocol),
                            .parse = parse_protocol,
                            .write = write_protocol,
                            .choices = PROTOCOLS};

static bool parse_provider(UNUSED Reader *reader, View text, void *field, Error *error)
{
    int index = choose_name(text, &PROVIDER_NAMES[PROVIDER_ANTHROPIC], error);
    if (index >= 0)
        *(Provider *)field = (Provider)(PROVIDER_ANTHROPIC + index);
    return index >= 0;
}

static void write_provider(Json *json, const void *field)
{
    json_string(json, view_of(PROVIDER_NAMES[*(const Provider *)field]));
}

const Type PROVIDER_TYPE = {.size = sizeof(Provider),
                            .parse = parse_provider,
                            .write = write_provider,
                            .choices = &PROVIDER_NAMES[PROVIDER_ANTHROPIC]};

/* A closed list, because a misspelled method in a deny rule would deny nothing. */
static const char *const METHODS[] = {
    "GET",        "HEAD",     "POST",    "PUT",      "PATCH",     "DELETE", "OPTIONS",
    "QUERY",      "TRACE",    "CONNECT", "PROPFIND", "PROPPATCH", "MKCOL",  "COPY",
    "MOVE",       "LOCK",     "UNLOCK",  "REPORT",   "SEARCH",    "MERGE",  "MKACTIVITY",
    "MKCALENDAR", "CHECKOUT", "PURGE",   "LINK",     "UNLINK",    NULL};

static bool parse_method(UNUSED Reader *reader, View text, void *field, Error *error)
{
    if (!is_made_of(text, "-"))
        return fail(error, "write a list, as in [GET, POST], or leave it out for every method");
    return keep_choice(text, METHODS, field, error);
}

const Type METHOD_TYPE = {
    .size = sizeof(char *), .parse = parse_method, .write = write_text, .choices = METHODS};

static bool parse_path(Reader *reader, View text, void *field, Error *error)
{
    return path_check_pattern(text, error) && keep_text(reader, text, field, error);
}

const Type PATH_TYPE = STRING_TYPE(parse_path);

static bool parse_kind(UNUSED Reader *reader, View text, void *field, Error *error)
{
    const char *names[32] = {0};
    for (size_t i = 0; REGISTRY_KINDS[i]; i++)
        names[i] = REGISTRY_KINDS[i]->name;
    if (view_contains(text, VIEW("/")))
        return fail(error, "a URL goes under `url`, as in {kind: npm, url: \"https://...\"}");
    int index = choose_name(text, names, error);
    if (index >= 0)
        *(const RegistryKind **)field = REGISTRY_KINDS[index];
    return index >= 0;
}

static void write_kind(Json *json, const void *field)
{
    json_string(json, view_of((*(const RegistryKind *const *)field)->name));
}

const Type REGISTRY_KIND_TYPE = {.size = sizeof(void *), .parse = parse_kind, .write = write_kind};

static bool keep_url(Reader *reader, const Url *url, void *field, Error *error)
{
    AUTO_BUFFER Buffer normal = {0};
    url_format(url, &normal);
    return keep_text(reader, buffer_view(&normal), field, error);
}

static bool parse_registry_url(Reader *reader, View text, void *field, Error *error)
{
    Url url;
    if (!registry_parse_url(text, &url, error))
        return false;
    if (url.has_userinfo)
        return fail(error, "the log records the policy, so take the user and password out of the "
                           "URL, and add an entry under `credentials`");
    return keep_url(reader, &url, field, error);
}

const Type REGISTRY_URL_TYPE = STRING_TYPE(parse_registry_url);

static bool parse_proxy_url(Reader *reader, View text, void *field, Error *error)
{
    Url url;
    if (view_contains(text, VIEW("@")))
        return fail(error, "the log records the policy, so take user:password out of the URL, put "
                           "it in a variable, and add `auth: {env: NAME}`");
    if (!url_parse(text, &url, error) || url.secure || url.path.length > 1 || url.query.length > 0)
        return fail(error, "expected http://HOST:PORT; weir reaches a parent by plain CONNECT");
    url.path.length = 0;
    return keep_url(reader, &url, field, error);
}

const Type PROXY_URL_TYPE = STRING_TYPE(parse_proxy_url);
