#include "policy/url.h"

#include "policy/idn.h"

static uint16_t usual_port(const Url *url)
{
    return url->secure ? 443 : 80;
}

bool url_parse(View text, Url *url, Error *error)
{
    *url = (Url){0};
    View scheme, rest, ignored, authority;
    view_cut(text, ':', &scheme, &rest);
    url->secure = view_equals_caseless(scheme, VIEW("https"));
    if ((!url->secure && !view_equals_caseless(scheme, VIEW("http"))) ||
        !view_starts_with(rest, VIEW("//")))
        return fail(error, "the URL must start with https:// or http://");

    view_cut(view_after(rest, 2), '#', &rest, &ignored);
    view_cut(rest, '?', &rest, &url->query);
    view_cut(rest, '/', &authority, &ignored);
    url->path = view_after(rest, authority.length);
    if (view_contains(authority, VIEW("\\")))
        return fail(error, "the URL has a backslash before its path");
    while (view_contains(authority, VIEW("@")))
        url->has_userinfo = view_cut(authority, '@', &ignored, &authority);

    AUTO_BUFFER Buffer ascii = {0};
    if (!host_parse_authority(idn_to_ascii(authority, &ascii), &url->host, &url->port))
        return fail(error, "the URL has no valid host and port");
    if (url->port == 0)
        url->port = usual_port(url);
    return true;
}

void url_format(const Url *url, Buffer *out)
{
    bool bracketed = strchr(url->host.text, ':') != NULL;
    buffer_format(out, "%s://%s%s%s", url->secure ? "https" : "http", bracketed ? "[" : "",
                  url->host.text, bracketed ? "]" : "");
    if (url->port != usual_port(url))
        buffer_format(out, ":%u", url->port);
    buffer_add(out, url->path);
}

View without_final_slash(View text)
{
    return view_first(text, text.length - view_ends_with(text, VIEW("/")));
}
