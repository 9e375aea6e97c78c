/* npm's registry, which pnpm, yarn and corepack use too. */
#include "policy/registries/npm.h"

#include "base/memory.h"
#include "policy/registries/settings.h"
#include "policy/scan.h"

enum { NAME_LIMIT = 214, VERSION_LIMIT = 128, TAG_LIMIT = 64 };

static bool is_name(View name)
{
    return name.length <= NAME_LIMIT && is_made_of(name, "-._~") && name.data[0] != '.' &&
           !view_equals(name, VIEW("-"));
}

static bool is_scope(View scope)
{
    return view_starts_with(scope, VIEW("@")) && is_name(view_after(scope, 1));
}

/* Wider than semver, for the likes of 3.0.0rc5. A leading "v" or "=" is never part of one. */
static bool is_version(View version)
{
    return version.length <= VERSION_LIMIT && is_made_of(version, "-.+") &&
           is_digit(version.data[0]);
}

static bool is_tag(View tag)
{
    return tag.length <= TAG_LIMIT && is_made_of(tag, "-._") && !ends_in_one_of(tag, ".tgz");
}

bool npm_release(const MetadataSpec *spec, View version, Package *release)
{
    return is_version(version) &&
           package_init(release, &NPM_PACKAGES, view_of(spec->resource->package.name), version);
}

static bool parse_tarball(View file, View name, View *version)
{
    if (!strip_prefix(&file, name) || !strip_prefix(&file, VIEW("-")) ||
        !strip_suffix(&file, VIEW(".tgz")))
        return false;
    *version = file;
    return is_version(*version);
}

/* What follows the name: nothing, VERSION, TAG or -/NAME-VERSION.tgz. */
static ResourceType parse_rest(const View *part, size_t count, View scope, View name, View *version)
{
    if (count == 0)
        return RESOURCE_LISTING;
    if (count == 1 && is_version(part[0]) && NPM_PACKAGES.order->is_valid(part[0])) {
        *version = part[0];
        return ends_in_one_of(part[0], ".tgz") ? RESOURCE_NONE : RESOURCE_DETAILS;
    }
    if (count == 1)
        return is_tag(part[0]) ? RESOURCE_DETAILS : RESOURCE_NONE;
    /* Some mirrors repeat the scope before the file's name. */
    bool is_tarball = (count == 2 || (count == 3 && view_equals(part[1], scope))) &&
                      is_one_of(part[0], "-") && parse_tarball(part[count - 1], name, version);
    return is_tarball ? RESOURCE_FILE : RESOURCE_NONE;
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    const View *part = path->items;
    if (path->count == 4 && is_one_of(part[0], "-") && is_one_of(part[1], "npm") &&
        is_one_of(part[2], "v1") && is_one_of(part[3], "keys"))
        resource->type = RESOURCE_INDEX; /* the keys that sign packages */

    View scope = path->count > 0 && is_scope(part[0]) ? part[0] : (View){0}, version = {0};
    size_t used = scope.length > 0 ? 2 : 1;
    if (path->count < used || !is_name(part[used - 1]))
        return;
    View name = part[used - 1];
    ResourceType type = parse_rest(part + used, path->count - used, scope, name, &version);
    char whole[sizeof "@/" + 2 * NAME_LIMIT], *end = whole;
    if (scope.length > 0)
        end = stpcpy(mempcpy(end, scope.data, scope.length), "/");
    end = mempcpy(end, name.data, name.length);
    if (package_init(&resource->package, &NPM_PACKAGES, (View){whole, (size_t)(end - whole)},
                     version)) {
        resource->type = type;
        resource->has_links = type != RESOURCE_FILE;
    }
}

/* The abbreviated packument has no dates. */
static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    if (attempt > 0)
        return false;
    View scope, name;
    if (view_cut(view_of(package->name), '/', &scope, &name))
        buffer_format(path, "/%.*s%%2f%.*s", VIEW_ARGS(scope), VIEW_ARGS(name));
    else
        buffer_format(path, "/%s", package->name);
    *role = SITE_URL;
    *accept = "application/json";
    return true;
}

/* Adds the value with each ${NAME} replaced, as npm does. */
static void add_expanded(const Surroundings *surroundings, View value, Buffer *out)
{
    for (View name; value.length > 0;) {
        if (view_starts_with(value, VIEW("${"))) {
            view_cut(view_after(value, 2), '}', &name, &value);
            AUTO_FREE char *variable = string_copy(name);
            buffer_add(out, view_of(surroundings->variable(variable)));
        } else {
            buffer_add_byte(out, value.data[0]);
            value = view_after(value, 1);
        }
    }
}

static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    /* Under `npm run`, the variables in lower case carry the project's own settings. */
    const char *url = surroundings->variable("npm_execpath")
                          ? NULL
                          : surroundings->variable("npm_config_registry");
    buffer_add(urls, view_of(url ? url : surroundings->variable("NPM_CONFIG_REGISTRY")));

    static const SettingsPlace FILES[] = {
        {"NPM_CONFIG_USERCONFIG", ""},  {"HOME", "/.npmrc"},      {"NPM_CONFIG_GLOBALCONFIG", ""},
        {NULL, "/usr/local/etc/npmrc"}, {NULL, "/usr/etc/npmrc"}, {NULL, "/etc/npmrc"},
    };
    AUTO_SETTINGS Buffer storage = {0};
    for (size_t i = 0; i < COUNT(FILES) && buffer_length(urls) == 0; i++) {
        View text = settings_read_at(surroundings, FILES[i], &storage);
        add_expanded(surroundings, settings_value(text, "", "registry"), urls);
    }

    static const char *const ASK[] = {
        "npm", "config", "get", "registry", "--global", "--logs-max=0", "--no-update-notifier",
        NULL};
    if (buffer_length(urls) == 0 && !surroundings->ask_client(ASK, urls))
        buffer_truncate(urls, 0);
}

/* pnpm and yarn 1 read npm's file. As a user's settings, these give way to a project's. */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    const char *url = registry->at.urls[SITE_URL];
    Buffer *settings = setup->file(setup, GUEST_HOME "/.npmrc");
    if (!is_first) /* Which scopes another registry is for, the project says. */
        return;
    /* The audit would post the whole tree of dependencies, and be refused at every install. */
    buffer_format(settings, "registry=%s\naudit=false\n", url);
    buffer_format(setup->file(setup, GUEST_HOME "/.yarnrc.yml"), "npmRegistryServer: \"%s\"\n",
                  url);
    AUTO_FREE char *bare = string_copy(without_final_slash(view_of(url)));
    setup->variable(setup, "COREPACK_NPM_REGISTRY", bare);
}

const RegistryKind NPM_REGISTRY = {
    .name = "npm",
    .ecosystem = &NPM_PACKAGES,
    .recognise = recognise,
    .set_up_client = set_up_client,
    .find_urls = find_urls,
    .audit_path = "/-/npm/v1/security/",
    .filter_listing = npm_filter_listing,
    .plan_survey = plan_survey,
    .read_survey = npm_read_survey,
    .has_dates = true,
};
