/* Cargo's sparse index (The Cargo Book, "Registry Index"), and the crates that it points to. */
#include "base/json.h"
#include "base/json_read.h"
#include "base/json_stream.h"
#include "base/memory.h"
#include "policy/packages/versions/version.h"
#include "policy/registries/release_lines.h"
#include "policy/registries/settings.h"
#include "policy/registries/timestamp.h"

#define PUBLIC_INDEX "https://index.crates.io"

enum { NAME_LIMIT = 64, VERSION_LIMIT = 128 };

static bool is_name(View name)
{
    return name.length <= NAME_LIMIT && is_made_of(name, "-_");
}

/* Only as a release spells it, since a registry may read "1.0" or "v1.0.0" as some other. */
static bool is_version(View version)
{
    return version.length <= VERSION_LIMIT && is_full_semver(version);
}

/* 1/a, 2/ab, 3/a/abc or ab/cd/abcd, all in lower case. */
static void add_index_path(View name, Buffer *out)
{
    size_t start = buffer_length(out);
    if (name.length > 3)
        buffer_format(out, "/%.2s/%.2s", name.data, name.data + 2);
    else
        buffer_format(out, "/%zu", name.length);
    if (name.length == 3)
        buffer_format(out, "/%c", name.data[0]);
    buffer_format(out, "/%.*s", VIEW_ARGS(name));
    for (size_t i = start; i < buffer_length(out); i++)
        buffer_data(out)[i] = ascii_lower(buffer_data(out)[i]);
}

static void join(const Segments *path, size_t count, Buffer *out)
{
    for (size_t i = 0; i < count; i++)
        buffer_format(out, "/%.*s", VIEW_ARGS(path->items[i]));
}

static void recognise_index(const Segments *path, Resource *resource)
{
    View name = path->items[path->count - 1];
    if (path->count == 1 && is_one_of(name, "config.json")) {
        resource->type = RESOURCE_INDEX;
        resource->has_links = true;
    } else if (is_name(name)) {
        AUTO_BUFFER Buffer asked = {0}, expected = {0};
        join(path, path->count, &asked);
        add_index_path(name, &expected);
        if (view_equals(buffer_view(&asked), buffer_view(&expected)) &&
            package_init(&resource->package, &CARGO_PACKAGES, name, (View){0}))
            resource->type = RESOURCE_LISTING;
    }
}

/* NAME/VERSION/download or NAME/NAME-VERSION.crate, in a folder that registries have in `dl`. */
static void recognise_crate(const Segments *path, Resource *resource)
{
    View version = path->items[path->count - 1];
    bool is_endpoint = is_one_of(version, "download");
    size_t own = is_endpoint ? 3 : 2;
    if (path->count < own)
        return;
    View name = path->items[path->count - own];
    if (is_endpoint)
        version = path->items[path->count - 2];
    else if (!strip_prefix(&version, name) || !strip_prefix(&version, VIEW("-")) ||
             !strip_suffix(&version, VIEW(".crate")))
        return;

    AUTO_BUFFER Buffer folder = {0};
    join(path, path->count - own, &folder);
    if ((path->count == own ||
         is_one_of(buffer_view(&folder), "/crates /v1/crates /api/v1/crates /dl")) &&
        is_name(name) && is_version(version) &&
        package_init(&resource->package, &CARGO_PACKAGES, name, version))
        resource->type = RESOURCE_FILE;
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    if (path->count > 0)
        (resource->site->role == SITE_URL ? recognise_index : recognise_crate)(path, resource);
}

/* Crates lie below the index, or beside one that is called so. */
static bool find_beside(UNUSED SiteRole role, View *path)
{
    strip_suffix(path, VIEW("/index"));
    return true;
}

static View value_in(View settings, const char *table, View name, const char *key)
{
    AUTO_FREE char *section = string_format("%s.%.*s", table, VIEW_ARGS(name));
    return settings_value(settings, section, key);
}

/* What the user has put in the place of crates.io. Cargo prefers the file without an extension. */
static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    bool is_moved = surroundings->variable("CARGO_HOME") != NULL;
    const char *home = is_moved ? "CARGO_HOME" : "HOME";
    AUTO_SETTINGS Buffer storage = {0};
    View text = settings_read(surroundings, home, view_of(is_moved ? "/config" : "/.cargo/config"),
                              &storage);
    if (text.length == 0)
        text = settings_read(surroundings, home,
                             view_of(is_moved ? "/config.toml" : "/.cargo/config.toml"), &storage);

    View name = value_in(text, "source", VIEW("crates-io"), "replace-with");
    View url = value_in(text, "source", name, "registry");
    if (url.length == 0)
        url = value_in(text, "registries", name, "index");
    if (strip_prefix(&url, VIEW("sparse+")))
        buffer_format(urls, "%.*s\n", VIEW_ARGS(url));
}

/* Any further registry has the name that a project gives it. */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    View url = without_final_slash(view_of(registry->at.urls[SITE_URL]));
    if (!is_first)
        return;
    if (is_one_of(url, PUBLIC_INDEX)) /* before 1.70, cargo would clone the index */
        setup->variable(setup, "CARGO_REGISTRIES_CRATES_IO_PROTOCOL", "sparse");
    else
        buffer_format(setup->file(setup, GUEST_HOME "/.cargo/config.toml"),
                      "[source.crates-io]\nreplace-with = \"weir\"\n\n"
                      "[source.weir]\nregistry = \"sparse+%.*s/\"\n",
                      VIEW_ARGS(url));
}

/* A mirror may lie behind another weir, whose twins (see mark_yanked) have overlong versions. */
static View without_note(View version)
{
    View mark = VIEW("Refused.by.weir");
    const char *note = memmem(version.data ?: "", version.length, mark.data, mark.length);
    return note && note > version.data ? view_first(version, (size_t)(note - version.data) - 1)
                                       : version;
}

static bool read_line(const Package *listed, View line, Release *release, Error *error)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *entry = json_read(&tree, line, error);
    if (!entry)
        return false;
    View version = without_note(json_member_text(entry, "vers"));
    release->published = parse_timestamp(json_member_text(entry, "pubtime"));
    return (version.length > 0 &&
            package_init(&release->package, &CARGO_PACKAGES, view_of(listed->name), version)) ||
           fail(error, "it names no version");
}

static void add_yanked(const JsonValue *entry, View version, Buffer *out)
{
    Json json = json_onto(out);
    json_begin_object(&json);
    for (const JsonValue *member = NULL; (member = json_next(entry, member));)
        if (!is_one_of(member->key, "vers yanked"))
            json_copy(json_key_view(&json, member->key), member);
    json_string(json_key(&json, "vers"), version);
    json_bool(json_key(&json, "yanked"), true);
    json_end_object(&json);
}

/*
 * Cargo passes over a yanked release, unless a lock file names it. Then it asks for the crate, and
 * learns why it is refused. If only yanked releases fit a requirement, it lists their versions, so
 * a twin has the note as its build metadata.
 */
static void mark_yanked(View line, View note, Buffer *out)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error ignored; /* read_line has read it */
    const JsonValue *entry = json_read(&tree, line, &ignored);
    View version = json_member_text(entry, "vers");
    AUTO_BUFFER Buffer noted = {0};
    buffer_format(&noted, "%.*s%c", VIEW_ARGS(version),
                  view_contains(version, VIEW("+")) ? '.' : '+');
    add_words_as_version(note, &noted);

    add_yanked(entry, version, out);
    buffer_add_byte(out, '\n');
    add_yanked(entry, buffer_view(&noted), out);
}

static const LineFormat INDEX_FILE = {read_line, mark_yanked};

static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    *role = SITE_URL;
    *accept = "text/plain";
    add_index_path(view_of(package->name), path);
    return attempt == 0;
}

/* From the web API, as for `cargo publish`, cargo shows this form. Otherwise it shows any body. */
static bool word_refusal(const Resource *resource, const Request *request, UNUSED View user_agent,
                         View sentence, Wording *wording)
{
    if (resource->type != RESOURCE_NONE || !view_contains(request->path, VIEW("/api/v1/crates")))
        return false;
    buffer_add(&wording->content_type, VIEW("application/json"));
    buffer_add(&wording->body, VIEW("{\"errors\":[{\"detail\":"));
    json_add_quoted(&wording->body, sentence);
    buffer_add(&wording->body, VIEW("}]}"));
    return true;
}

const RegistryKind CARGO_REGISTRY = {
    .name = "cargo",
    .ecosystem = &CARGO_PACKAGES,
    .recognise = recognise,
    .roles = 1 << SITE_FILES,
    .find_urls = find_urls,
    .public = {{[SITE_URL] = PUBLIC_INDEX, [SITE_FILES] = "https://static.crates.io/crates"}},
    .find_beside = find_beside,
    .set_up_client = set_up_client,
    .lines = &INDEX_FILE,
    .filter_listing = release_lines_filter,
    .plan_survey = plan_survey,
    .read_survey = release_lines_survey,
    .has_dates = true,
    .word_refusal = word_refusal,
};
