#include "policy/registries/sites.h"

#include <stdlib.h>

#include "base/memory.h"

typedef struct {
    Sites *sites;
    const Registry *registry;
    Arena *arena;
} Builder;

/* `more` continues the URL's path. */
static Site *add_site(const Builder *builder, SiteRole role, Url url, View more)
{
    AUTO_BUFFER Buffer text = {0};
    url.path = without_final_slash(url.path);
    url_format(&url, &text);
    buffer_add(&text, without_final_slash(more));
    size_t path_length = url.path.length + without_final_slash(more).length;

    Site *site = arena_allocate(builder->arena, sizeof *site);
    *site = (Site){.registry = builder->registry,
                   .role = role,
                   .url = url,
                   .text = arena_string(builder->arena, buffer_view(&text))};
    site->url.path = view_after(view_of(site->text), buffer_length(&text) - path_length);
    *APPEND(builder->sites->items, builder->sites->count) = site;
    return site;
}

static void add_mirror(const Builder *builder, Site *site, Url url, View more)
{
    Site *mirror = add_site(builder, site->role, url, more);
    mirror->is_mirror = true;
    site->mirror = mirror;
}

/* Turns a registry's own URL into that of the role on the same host. */
static bool move_beside(const RegistryKind *kind, SiteRole role, Url *url)
{
    url->path = without_final_slash(url->path);
    return kind->find_beside && kind->find_beside(role, &url->path);
}

static bool add_role(const Builder *builder, SiteRole role, Url home, const Url *mirror_home,
                     Error *error)
{
    const Registry *registry = builder->registry;
    const char *given = registry->at.urls[role], *given_mirror = registry->mirror.urls[role];
    Url url, mirror_url, near_mirror = mirror_home ? *mirror_home : (Url){0};
    if ((given && !url_parse(view_of(given), &url, error)) ||
        (given_mirror && !url_parse(view_of(given_mirror), &mirror_url, error)))
        return false;
    bool is_near_mirror = mirror_home && move_beside(registry->kind, role, &near_mirror);

    if (move_beside(registry->kind, role, &home)) {
        Site *site = add_site(builder, role, home, (View){0});
        if (given_mirror && !given)
            add_mirror(builder, site, mirror_url, (View){0});
        else if (is_near_mirror)
            add_mirror(builder, site, near_mirror, (View){0});
    }
    if (given) {
        Site *site = add_site(builder, role, url, (View){0});
        if (given_mirror)
            add_mirror(builder, site, mirror_url, (View){0});
        else if (is_near_mirror) /* A mirror has on one host what a public registry has on two. */
            add_mirror(builder, site, near_mirror, url.path);
    }
    return true;
}

static bool add_registry(const Builder *builder, Error *error)
{
    const Registry *registry = builder->registry;
    const char *mirror = registry->mirror.urls[SITE_URL];
    Url home, mirror_home;
    if (!url_parse(view_of(registry->at.urls[SITE_URL]), &home, error) ||
        (mirror && !url_parse(view_of(mirror), &mirror_home, error)))
        return false;
    Site *site = add_site(builder, SITE_URL, home, (View){0});
    if (mirror)
        add_mirror(builder, site, mirror_home, (View){0});
    for (SiteRole role = SITE_URL + 1; role < SITE_ROLES; role++)
        if (registry->kind->roles >> role & 1 &&
            !add_role(builder, role, home, mirror ? &mirror_home : NULL, error))
            return false;
    return true;
}

void sites_add(Sites *sites, const Registries *registries, Arena *arena, Remarks *remarks)
{
    Error error;
    for (size_t i = 0; i < LENGTH(registries); i++)
        if (!add_registry(&(Builder){sites, &registries->items[i], arena}, &error))
            mistake_in(remarks, registries->items[i].place, "%s", error.message);
}

static Rule rule_for(const Site *site, Arena *arena)
{
    const Url *url = &site->url;
    Ports *ports = arena_allocate(arena, sizeof *ports + 2 * sizeof(uint16_t));
    ports->items[ports->count++] = url->port;
    if (!url->secure && url->port == 80) /* it may redirect to https */
        ports->items[ports->count++] = 443;

    Rule rule = {.host.text = url->host.text,
                 .ports = ports,
                 .addresses = site->registry->addresses,
                 .place = site->registry->place,
                 .site = site};
    if (url->host.is_address) {
        Range *range = arena_allocate(arena, sizeof *range);
        *range = (Range){url->host.address, 128};
        rule.host.range = range;
    }
    return rule;
}

static void add_rule(Buffer *rules, Rule rule)
{
    buffer_add(rules, (View){(const char *)&rule, sizeof rule});
}

/* These let the supervisor dial the storage. Only judge_redirected lets a request go there. */
static void add_storage(const Registry *registry, Arena *arena, Buffer *rules)
{
    static const Ports TLS_ONLY = {1, {443}};
    Site *storage = arena_allocate(arena, sizeof *storage);
    *storage = (Site){.registry = registry, .role = SITE_STORAGE};
    for (View rest = view_of(registry->kind->storage), host; view_next(&rest, ' ', &host);)
        add_rule(rules, (Rule){.host.text = arena_string(arena, host),
                               .ports = &TLS_ONLY,
                               .place = registry->place,
                               .site = storage});
    for (size_t i = 0; i < LENGTH(registry->storage); i++) {
        Rule rule = registry->storage->items[i];
        rule.place = registry->place;
        rule.site = storage;
        add_rule(rules, rule);
    }
}

void sites_finish(Sites *sites, Arena *arena)
{
    AUTO_BUFFER Buffer open = {0}, known = {0};
    for (size_t i = 0; i < sites->count; i++) {
        const Site *site = sites->items[i];
        Rule rule = rule_for(site, arena);
        add_rule(&known, rule);
        if (site->registry->is_watched)
            continue;
        add_rule(&open, rule);
        if (site->role == SITE_URL && !site->is_mirror)
            add_storage(site->registry, arena, &open);
    }
    sites->open = list_from(arena, buffer_view(&open), sizeof(Rule));
    sites->known = list_from(arena, buffer_view(&known), sizeof(Rule));
    index_add(&sites->index, sites->known);
}

bool site_serves_port(const Site *site, uint16_t port)
{
    return site->url.port == port ||
           ((site->url.port == 80 || site->url.port == 443) && (port == 80 || port == 443));
}

void sites_free(Sites *sites)
{
    index_free(&sites->index);
    free(sites->items);
}
