#include "policy/registries/entries.h"

#include "policy/path.h"

bool registry_parse_url(View text, Url *url, Error *error)
{
    if (!url_parse(text, url, error))
        return false;
    /* An unescaped '/' in a password makes the user look like a host, and the rest like a path. */
    bool is_plain_host = strchr(url->host.text, '.') && (url->port == 80 || url->port == 443);
    if (view_contains(text, VIEW("?")) || view_contains(text, VIEW("#")) ||
        (url->path.length > 0 &&
         (path_is_ambiguous(url->path) ||
          !is_made_of(url->path, is_plain_host ? "/-._~+%:=,@" : "/-._~+%:=,"))))
        return fail(error, "a registry's URL has a plain path, and no query");
    return true;
}

static bool lists_url(View urls, View url)
{
    for (View listed; view_next(&urls, '\n', &listed);)
        if (view_equals(without_final_slash(listed), without_final_slash(url)))
            return true;
    return false;
}

void registry_find_urls(const RegistryKind *kind, const Surroundings *surroundings, Buffer *urls)
{
    AUTO_WIPE Buffer found = {0};
    if (kind->find_urls)
        kind->find_urls(surroundings, &found);
    if (buffer_length(&found) == 0)
        buffer_add(&found, view_of(kind->public.urls[SITE_URL]));
    for (View rest = buffer_view(&found), line; view_next(&rest, '\n', &line);) {
        Url url;
        Error ignored; /* such as apt's file: and cdrom: sources, which need no network */
        if (!registry_parse_url(line, &url, &ignored))
            continue;
        AUTO_BUFFER Buffer normal = {0};
        url_format(&url, &normal);
        if (!lists_url(buffer_view(urls), view_of(buffer_string(&normal))))
            buffer_format(urls, "%s\n", buffer_string(&normal));
    }
}

/* Adds an entry for each URL. A public registry's other sites are known. */
static void add_entries(Arena *arena, const Registry *pattern, View urls, Buffer *entries)
{
    const SiteUrls *public = &pattern->kind->public;
    for (View url; view_next(&urls, '\n', &url);) {
        Registry entry = *pattern;
        entry.at.urls[SITE_URL] = arena_string(arena, url);
        if (view_equals(without_final_slash(url),
                        without_final_slash(view_of(public->urls[SITE_URL]))))
            for (SiteRole role = 0; role < SITE_ROLES; role++)
                if (!entry.at.urls[role])
                    entry.at.urls[role] = public->urls[role];
        buffer_add(entries, (View){(const char *)&entry, sizeof entry});
    }
}

static void resolve(Reader *reader, const Registry *entry, Buffer *entries)
{
    AUTO_BUFFER Buffer urls = {0};
    const RegistryKind *kind = entry->kind;
    if (entry->at.urls[SITE_URL])
        buffer_add(&urls, view_of(entry->at.urls[SITE_URL]));
    else if (entry->mirror.urls[SITE_URL] && kind->public.urls[SITE_URL])
        buffer_add(&urls, view_of(kind->public.urls[SITE_URL])); /* the host may name the mirror */
    else if (reader->surroundings)
        registry_find_urls(kind, reader->surroundings, &urls);
    if (buffer_length(&urls) == 0)
        mistake_in(reader->remarks, entry->place,
                   "this host's settings name no usable %s registry; give its URL, as in "
                   "{kind: %s, url: \"https://mirror.example.com/\"}",
                   kind->name, kind->name);
    size_t before = buffer_length(entries);
    add_entries(reader->arena, entry, buffer_view(&urls), entries);
    if (entry->mirror.urls[SITE_URL] && buffer_length(entries) - before > sizeof *entry)
        mistake_in(reader->remarks, entry->place,
                   "this host has several %s registries; say with `url` which one the mirror "
                   "stands for",
                   kind->name);
}

static bool says_only_kind(const Registry *entry)
{
    Registry bare;
    memset(&bare, 0, sizeof bare);
    bare.kind = entry->kind;
    bare.place = entry->place;
    return memcmp((const char *)&bare, (const char *)entry, sizeof bare) == 0;
}

/* Several files may list a kind. The first entry that says more than that stands for them all. */
static const Registry *find_without_url(const Registries *registries, const RegistryKind *kind)
{
    const Registry *found = NULL;
    for (const Registry *entry = registries->items; entry < registries->items + registries->count;
         entry++)
        if (entry->kind == kind && !entry->at.urls[SITE_URL] &&
            (!found || (says_only_kind(found) && !says_only_kind(entry))))
            found = entry;
    return found;
}

void registries_resolve(Reader *reader, Registries **registries)
{
    if (!*registries)
        return;
    AUTO_BUFFER Buffer entries = {0};
    for (size_t i = 0; i < (*registries)->count; i++) {
        const Registry *entry = &(*registries)->items[i];
        const Registry *chosen =
            entry->at.urls[SITE_URL] ? entry : find_without_url(*registries, entry->kind);
        if (chosen == entry)
            resolve(reader, entry, &entries);
        else if (!says_only_kind(entry))
            mistake_in(reader->remarks, entry->place,
                       "%s is already listed at %s; remove one, or give it a `url`",
                       entry->kind->name, chosen->place);
    }
    *registries = list_from(reader->arena, buffer_view(&entries), sizeof(Registry));
}

static bool lists_kind(const Registries *registries, const RegistryKind *kind)
{
    for (size_t i = 0; i < LENGTH(registries); i++)
        if (registries->items[i].kind == kind)
            return true;
    return false;
}

static Registry watched(const RegistryKind *kind)
{
    return (Registry){.kind = kind, .place = "packages", .is_watched = true};
}

void registries_of_host(Reader *reader, const RegistryKind *kind, const Registries *listed,
                        Buffer *entries)
{
    AUTO_BUFFER Buffer urls = {0};
    if (!lists_kind(listed, kind))
        registry_find_urls(kind, reader->surroundings, &urls);
    Registry entry = watched(kind);
    add_entries(reader->arena, &entry, buffer_view(&urls), entries);
}

Registries *registries_in_public(Arena *arena)
{
    AUTO_BUFFER Buffer entries = {0};
    for (const RegistryKind *const *kind = REGISTRY_KINDS; *kind; kind++) {
        Registry entry = watched(*kind);
        add_entries(arena, &entry, view_of((*kind)->public.urls[SITE_URL]), &entries);
    }
    return list_from(arena, buffer_view(&entries), sizeof(Registry));
}
