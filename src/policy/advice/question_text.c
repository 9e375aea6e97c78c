#include "policy/advice/question_text.h"

#include <ctype.h>

#include "base/text.h"
#include "base/units.h"
#include "policy/idn.h"

#define TUNNEL_SCHEME VIEW("tcp://")

static bool fail_form(Error *error)
{
    return fail(error, "expected a method and then a URL, as in GET https://example.com/; or "
                       "tcp://db.example.com:5432; or pkg:npm/left-pad@1.3.0");
}

static bool read_request(const QuestionText *text, View method, View target, TypedQuestion *typed,
                         Error *error)
{
    if (method.length >= sizeof typed->method || !is_made_of(method, "-"))
        return fail_form(error);
    for (size_t i = 0; i < method.length; i++)
        typed->method[i] = (char)toupper(method.data[i]);
    Url *url = &typed->url;
    if (!url_parse(target, url, error))
        return false;
    if (view_contains(target, VIEW(" ")))
        return fail(error, "the URL holds a space; write it as %%20");
    if (url->path.length == 0)
        url->path = VIEW("/");
    typed->question.request = (Request){.host = &url->host,
                                        .port = url->port,
                                        .secure = url->secure,
                                        .method = view_of(typed->method),
                                        .path = url->path,
                                        .query = url->query,
                                        .has_body = text->body,
                                        .websocket = text->websocket};
    return true;
}

static bool read_tunnel(View authority, TypedQuestion *typed, Error *error)
{
    Url *url = &typed->url;
    AUTO_BUFFER Buffer ascii = {0};
    authority = without_final_slash(authority);
    if (!host_parse_authority(idn_to_ascii(authority, &ascii), &url->host, &url->port) ||
        url->port == 0)
        return fail(error, "a tunnel has a host and a port, as in tcp://db.example.com:5432");
    typed->question.request = (Request){.host = &url->host, .port = url->port};
    typed->question.needs_tunnel = true;
    return true;
}

static bool read_subject(const QuestionText *text, TypedQuestion *typed, Error *error)
{
    View method, url;
    if (view_cut(text->subject, ' ', &method, &url))
        return read_request(text, method, view_trim(url), typed, error);
    if (text->websocket || text->body)
        return fail(error, "only a request with a method and a URL has a body or a WebSocket");
    if (view_equals_caseless(view_first(text->subject, TUNNEL_SCHEME.length), TUNNEL_SCHEME))
        return read_tunnel(view_after(text->subject, TUNNEL_SCHEME.length), typed, error);
    Purl purl;
    typed->question.package = &typed->package;
    return purl_split(text->subject, &purl)
               ? package_parse_purl(text->subject, &typed->package, error)
               : fail_form(error);
}

static bool read_address(View text, TypedQuestion *typed, Error *error)
{
    const Host *named = typed->question.request.host;
    Host host;
    if (!named || named->is_address)
        return fail(error, "there is no host name here to resolve; leave out its address");
    if (!host_parse(text, &host) || !host.is_address)
        return fail(error, "what a host resolves to takes an IP address, such as 10.1.2.3");
    typed->address = host.address;
    typed->question.address = &typed->address;
    return true;
}

static bool read_age(View text, PackageFacts *facts, Error *error)
{
    Microseconds age;
    if (!parse_duration(text, &age, error))
        return fail_while(error, "age");
    /* Only the difference counts, and a date of 0 would be none. */
    *facts = (PackageFacts){.published = -1, .now = age - 1};
    return true;
}

bool question_read(const QuestionText *text, TypedQuestion *typed, Error *error)
{
    *typed = (TypedQuestion){.question.facts.ignores_age = true};
    return read_subject(text, typed, error) &&
           (!text->resolves_to || read_address(view_of(text->resolves_to), typed, error)) &&
           (!text->age || read_age(view_of(text->age), &typed->question.facts, error));
}

void question_describe(const TypedQuestion *typed, Buffer *out)
{
    const Url *url = &typed->url;
    AUTO_BUFFER Buffer text = {0};
    if (typed->question.package) {
        package_add_purl(&typed->package, &text);
    } else if (typed->question.needs_tunnel) {
        buffer_format(&text, strchr(url->host.text, ':') ? "tcp://[%s]:%u" : "tcp://%s:%u",
                      url->host.text, url->port);
    } else {
        buffer_format(&text, "%s ", typed->method);
        url_format(url, &text);
    }
    text_add_printable(out, buffer_view(&text));
}
