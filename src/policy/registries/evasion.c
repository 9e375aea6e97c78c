#include "policy/registries/evasion.h"

#include "policy/model.h"
#include "policy/registries/hosting.h"
#include "policy/registries/resource.h"

/* In any of the ways in which a server may read the path. */
static bool may_hold(const Site *site, View path)
{
    AUTO_BUFFER Buffer pattern = {0}, decoded = {0};
    View rest;
    for (rest = path; rest.length > 0;)
        buffer_add_byte(&decoded, ascii_lower(path_take_byte(&rest)));
    buffer_format(&pattern, "%.*s/**", VIEW_ARGS(site->url.path));
    return path_is_ambiguous(path) || path_may_match(buffer_view(&pattern), path) ||
           site_holds(site, path, &rest) || site_holds(site, buffer_view(&decoded), &rest);
}

/*
 * Whether it is a request about a package, but for what many servers pass over: a query, a body,
 * the spelling of the site's path, or the method. PUT and DELETE publish and withdraw a file.
 */
static bool is_disguised(const Policy *policy, const Site *site, const Request *request)
{
    if (is_one_of(request->method, "PUT DELETE"))
        return false;
    if (path_is_ambiguous(request->path))
        return true;
    Request plain = *request;
    AUTO_BUFFER Buffer path = {0};
    if (take_path_start(&plain.path, site->url.path))
        buffer_add(&path, site->url.path);
    buffer_add(&path, plain.path);
    plain.path = buffer_view(&path);
    plain.query = (View){0};
    plain.has_body = false;
    Resource resource;
    if (resource_find(policy, &plain, &resource) && resource.type >= RESOURCE_LISTING)
        return true;
    plain.method = VIEW("GET");
    return resource_find(policy, &plain, &resource) && resource.type == RESOURCE_FILE;
}

static bool is_blind(const Policy *policy, const Site *site, const Request *request, bool is_meant)
{
    Resource resource;
    bool is_known = resource_find(policy, request, &resource) && resource.type != RESOURCE_NONE;
    return !is_known && (!is_meant || is_disguised(policy, site, request));
}

const Rule *sites_find_blind_spot(const Policy *policy, const Request *request, bool is_meant)
{
    Matches matches;
    index_find(&policy->sites.index, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));) {
        if (!site_serves_port(rule->site, request->port) || !rule->site->registry->is_judged ||
            !may_hold(rule->site, request->path))
            continue;
        return is_blind(policy, rule->site, request, is_meant) ? rule : NULL;
    }
    return NULL;
}

const Rule *sites_find_hiding_place(const Policy *policy, const Request *request)
{
    Matches matches;
    index_find(&policy->sites.index, request->host, &matches);
    bool is_at_site = matches.count > 0;
    for (const Rule *rule; (rule = matches_next(&matches));) {
        const Site *site = rule->site;
        bool is_meant =
            !is_one_of(request->method, "GET HEAD") && site_serves_port(site, request->port);
        if (site->registry->is_guarded && may_hold(site, request->path) &&
            is_blind(policy, site, request, is_meant))
            return rule;
    }
    if (is_at_site || is_one_of(request->method, "PUT DELETE"))
        return NULL;
    index_find(&policy->allowed, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));)
        if (rule->site && rule->site->registry->is_guarded)
            return rule;
    return NULL;
}
