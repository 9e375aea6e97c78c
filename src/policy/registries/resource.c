#include "policy/registries/resource.h"

#include "policy/model.h"
#include "policy/path.h"

enum { DOWNLOAD_PATH_LIMIT = 512 };

static bool split(View path, Segments *segments)
{
    segments->count = 0;
    for (View segment; view_next(&path, '/', &segment);) {
        if (view_equals(segment, VIEW("."))) /* apt sends "./" for a flat repository */
            continue;
        if (segments->count == COUNT(segments->items) || !is_made_of(segment, "-._~+@!:") ||
            segment.data[segment.length - 1] == '.')
            return false;
        segments->items[segments->count++] = segment;
    }
    return true;
}

bool site_holds(const Site *site, View path, View *rest)
{
    if (site->registry->kind->locate)
        return site->registry->kind->locate(site, path, rest);
    *rest = view_after(path, site->url.path.length);
    return view_starts_with(path, site->url.path) && view_starts_with(*rest, VIEW("/"));
}

void site_add_mirrored_path(const Site *site, View path, Buffer *out)
{
    if (site->registry->kind->relocate) {
        site->registry->kind->relocate(site, path, out);
        return;
    }
    buffer_add(out, site->mirror->url.path);
    buffer_add(out, view_after(path, site->url.path.length));
}

static bool only_reads(const Request *request)
{
    return view_equals(request->method, VIEW("GET")) || view_equals(request->method, VIEW("HEAD"));
}

/* `storage` is at least as long as the path, and most paths have no need of it. */
static View decode(View path, char *storage)
{
    if (!view_contains(path, VIEW("%")))
        return path;
    size_t length = 0;
    while (path.length > 0)
        storage[length++] = path_take_byte(&path);
    return (View){storage, length};
}

static bool recognise(const Site *site, View rest, const Request *request, Resource *resource)
{
    const RegistryKind *kind = site->registry->kind;
    *resource = (Resource){.site = site};
    if (rest.length > DOWNLOAD_PATH_LIMIT || !(kind->reads_requests || only_reads(request)))
        return false;
    char storage[DOWNLOAD_PATH_LIMIT];
    Segments segments;
    if (split(decode(view_after(rest, 1), storage), &segments))
        kind->recognise(&segments, request, resource);
    return resource->type != RESOURCE_NONE;
}

const Reason *site_refusal_given(const Site *site, const Request *request, const Site *recogniser)
{
    if (site->role == SITE_STORAGE)
        return &REASON_NOT_REDIRECTED;
    const RegistryKind *kind = site->registry->kind;
    View rest;
    /* Where a site is one owner's part of a host, what lies beside it is as much a download. */
    if (!site_holds(site, request->path, &rest))
        return kind->locate ? &REASON_PATH_NOT_ALLOWED : &REASON_NOT_A_DOWNLOAD;
    if (request->websocket)
        return &REASON_NOT_A_DOWNLOAD;
    if (!only_reads(request) && kind->audit_path &&
        view_starts_with(rest, view_of(kind->audit_path)))
        return &REASON_AUDIT_NOT_ALLOWED;
    if (!kind->reads_requests && (request->has_body || request->query.length > 0))
        return &REASON_NOT_A_DOWNLOAD;
    Resource resource;
    if (site == recogniser || recognise(site, rest, request, &resource))
        return NULL;
    return resource.refusal ? resource.refusal : &REASON_NOT_A_DOWNLOAD;
}

/* Of sites within each other, a listed one counts before a watched one, and then the deepest. */
static bool is_better(const Resource *one, const Resource *other)
{
    if ((one->type == RESOURCE_NONE) != (other->type == RESOURCE_NONE))
        return other->type == RESOURCE_NONE;
    if (one->site->registry->is_watched != other->site->registry->is_watched)
        return other->site->registry->is_watched;
    return one->site->url.path.length > other->site->url.path.length;
}

bool resource_find(const Policy *policy, const Request *request, Resource *resource)
{
    bool found = false;
    Matches matches;
    index_find(&policy->sites.index, request->host, &matches);
    for (const Rule *rule; (rule = matches_next(&matches));) {
        View rest;
        Resource candidate;
        if (!site_serves_port(rule->site, request->port) ||
            !site_holds(rule->site, request->path, &rest))
            continue;
        recognise(rule->site, rest, request, found ? &candidate : resource);
        if (found && is_better(&candidate, resource))
            *resource = candidate;
        found = true;
    }
    return found;
}

bool policy_has_site(const Policy *policy, const Host *host)
{
    Matches matches;
    index_find(&policy->sites.index, host, &matches);
    return matches.count > 0;
}

const Site *registry_next_site(const Policy *policy, const Registry *registry, const Site *previous)
{
    for (size_t i = 0; i < policy->sites.count; i++) {
        const Site *site = policy->sites.items[i];
        if (!previous && site->registry == registry && !site->is_mirror)
            return site;
        if (site == previous)
            previous = NULL;
    }
    return NULL;
}

const Site *site_counterpart(const Policy *policy, const Site *site)
{
    const Site *found = NULL;
    for (size_t i = 0; i < policy->sites.count; i++) {
        const Site *other = policy->sites.items[i];
        if (other == site)
            return site;
        if (!found && other->registry->kind == site->registry->kind && other->role == site->role &&
            other->is_mirror == site->is_mirror &&
            view_equals(view_of(other->text), view_of(site->text)))
            found = other;
    }
    return found;
}
