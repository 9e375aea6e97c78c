/* A request for a registry with a mirror goes there, and the guest sees only the public URLs. */
#include "proxy/credentials/handouts.h"
#include "proxy/packages/fetch.h"

static void take_detour(Exchange *exchange, const Site *site)
{
    Head *head = &exchange->request;
    const Url *mirror = &site->mirror->url;
    AUTO_BUFFER Buffer target = {0};
    Request request = exchange_request(exchange);
    site_add_mirrored_path(site, request.path, &target);
    buffer_add(&target, view_after(head_view(head, head->target), request.path.length));

    exchange->detour.url = mirror;
    head_extend_authority(head, &exchange->detour.authority, mirror);
    head_extend(head, &exchange->detour.target, buffer_view(&target));
}

static bool is_at_mirror(const Exchange *exchange)
{
    const Referral *referral = exchange->fetch->referral;
    const Site *mirror = referral ? referral->resource.site->mirror : NULL;
    Request request = exchange_upstream(exchange);
    return exchange->detour.url ||
           (mirror && request.port == mirror->url.port &&
            view_equals(host_view(request.host), host_view(&mirror->url.host)));
}

StepResult step_mirror(Exchange *exchange)
{
    if (!fetch_is_recognised(exchange->fetch))
        return STEP_DONE;
    const Site *site = exchange->fetch->site;
    if (site && site->mirror) {
        take_detour(exchange, site);
        Request asked = exchange_request(exchange), sent = exchange_upstream(exchange);
        Verdict verdict = judge_mirrored(exchange->edition->policy, site,
                                         exchange->fetch->referral ? NULL : &asked, &sent);
        if (verdict.refusal)
            exchange_note_denial(exchange, failure_of(verdict), verdict.is_observed);
    }
    if (is_at_mirror(exchange)) {
        if (!token_is_for_upstream(exchange))
            head_remove(&exchange->request, VIEW("authorization"));
        head_remove(&exchange->request, VIEW("cookie"));
        exchange->needs_no_placeholder = true;
    }
    return STEP_DONE;
}

/* So that the mirror at /npm is not found in /npm-private. */
static bool continues_segment(char byte)
{
    return is_made_of((View){&byte, 1}, "-._~%:@+");
}

static void add_escaped(Buffer *out, View text)
{
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '/')
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, text.data[i]);
    }
}

static void map_url(BodyFilter *filter, View from, View to)
{
    AUTO_BUFFER Buffer json_from = {0}, json_to = {0};
    add_escaped(&json_from, from);
    add_escaped(&json_to, to);
    filter_replace_add(filter, from, to, continues_segment);
    filter_replace_add(filter, buffer_view(&json_from), buffer_view(&json_to), continues_segment);
}

/* A link without a host, after the text that marks it as one. */
static void map_path(BodyFilter *filter, const char *mark, const Site *site)
{
    AUTO_BUFFER Buffer from = {0}, to = {0};
    buffer_format(&from, "%s%.*s/", mark, VIEW_ARGS(site->mirror->url.path));
    buffer_format(&to, "%s%s/", mark, site->text);
    filter_replace_add(filter, buffer_view(&from), buffer_view(&to), NULL);
}

static void map_site(BodyFilter *filter, const char *mark, const Site *site)
{
    if (!site->mirror)
        return;
    const Url *url = &site->mirror->url;
    map_url(filter, view_of(site->mirror->text), view_of(site->text));
    /* Some repository managers write out the scheme's own port. */
    AUTO_BUFFER Buffer with_port = {0};
    buffer_format(&with_port, "%s://%s:%u%.*s", url->secure ? "https" : "http", url->host.text,
                  url->port, VIEW_ARGS(url->path));
    map_url(filter, buffer_view(&with_port), view_of(site->text));
    if (url->path.length > 0)
        map_path(filter, mark, site);
}

static BodyFilter *link_filter(const Exchange *exchange, const char *mark)
{
    const Site *own = exchange->fetch->resource.site;
    BodyFilter *filter = filter_replace();
    map_site(filter, mark, own);
    for (const Site *site = NULL;
         (site = registry_next_site(exchange->edition->policy, own->registry, site));)
        if (site != own)
            map_site(filter, mark, site);
    return filter;
}

BodyFilter *mirror_link_filter(const Exchange *exchange)
{
    return link_filter(exchange, "href=\"");
}

static bool holds_links(View name)
{
    return any_word(name, "location content-location link www-authenticate", view_equals_caseless);
}

void respond_mirror(Exchange *exchange, Head *response)
{
    if (!is_at_mirror(exchange))
        return;
    head_remove(response, VIEW("set-cookie"));
    AUTO_BUFFER Buffer text = {0};
    Request request = exchange_upstream(exchange);
    if (redirect_location(&request, response, &text))
        head_set(response, VIEW("Location"), buffer_view(&text));

    for (size_t i = 0; i < head_count(response); i++) {
        Header *header = head_at(response, i);
        Error error;
        buffer_truncate(&text, 0);
        if (holds_links(head_view(response, header->name)) &&
            filter_whole(link_filter(exchange, "<"), head_view(response, header->value), &text,
                         &error)) {
            header->value = (Span){0};
            head_extend(response, &header->value, buffer_view(&text));
        }
    }
}
