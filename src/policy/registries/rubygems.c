/* RubyGems' compact index (RubyGems Guides, "Compact Index API"), its older indexes, and gems. */
#include "policy/registries/release_lines.h"
#include "policy/registries/settings.h"
#include "policy/registries/timestamp.h"
#include "policy/scan.h"

#define PUBLIC_SOURCE "https://rubygems.org"
#define BUNDLER_MIRROR "BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/"

enum { NAME_LIMIT = 128, FULL_NAME_LIMIT = 192 };

static bool is_name(View name)
{
    return name.length <= NAME_LIMIT && is_made_of(name, "-._") && name.data[0] != '.';
}

static bool is_version(View version)
{
    return is_made_of(version, ".") && is_digit(version.data[0]) &&
           GEM_PACKAGES.order->is_valid(version);
}

/* By its first word. */
static bool is_platform(View platform)
{
    View word, rest;
    view_cut(platform, '-', &word, &rest);
    return is_made_of(platform, "-._") &&
           (view_starts_with(word, VIEW("arm")) ||
            is_one_of(word, "aarch64 amd64 dalvik dotnet i386 i486 i586 i686 java jruby "
                            "loongarch64 mingw32 mips64el mswin32 mswin64 powerpc powerpc64 "
                            "powerpc64le ppc64le riscv64 s390x sparc universal wasm32 x64 x86 "
                            "x86_64"));
}

/* With its file, which has its own date: a platform can be added to an old version at any time. */
static bool name_release(Package *package, View name, View version, View platform)
{
    AUTO_BUFFER Buffer file = {0};
    buffer_format(&file, "%.*s-%.*s%s%.*s.gem", VIEW_ARGS(name), VIEW_ARGS(version),
                  platform.length > 0 ? "-" : "", VIEW_ARGS(platform));
    return package_init(package, &GEM_PACKAGES, name, version) &&
           package_set_file(package, buffer_view(&file)) &&
           package_qualify(package, "platform", platform);
}

/*
 * NAME-VERSION[-PLATFORM]. Names and platforms hold dashes and digits too, so a file can have two
 * readings: "a-1-x86-darwin-9" may be version 9 of a stranger's gem. Such a one is refused.
 */
static bool read_full_name(View full, Package *package)
{
    unsigned readings = 0;
    for (size_t i = 1; i < full.length; i++) {
        View name = view_first(full, i), version, platform;
        if (full.data[i] != '-')
            continue;
        bool has_platform = view_cut(view_after(full, i + 1), '-', &version, &platform);
        if (!is_version(version) || (has_platform && !is_platform(platform)))
            continue;
        if (++readings > 1 || !is_name(name) || !name_release(package, name, version, platform))
            return false;
    }
    return readings == 1;
}

static bool is_release(View file, const char *extension, Package *package)
{
    return strip_suffix(&file, view_of(extension)) && file.length <= FULL_NAME_LIMIT &&
           read_full_name(file, package);
}

/* `gem` asks for the root, to learn whether there is a compact index. */
static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    const View *part = path->items;
    Package *package = &resource->package;
    if (path->count == 0 ||
        (path->count == 1 && is_one_of(part[0], "versions names specs.4.8.gz latest_specs.4.8.gz "
                                                "prerelease_specs.4.8.gz")))
        resource->type = RESOURCE_INDEX;
    else if (path->count == 2 && is_one_of(part[0], "info") && is_name(part[1]) &&
             package_init(package, &GEM_PACKAGES, part[1], (View){0}))
        resource->type = RESOURCE_LISTING;
    else if (path->count == 2 && is_one_of(part[0], "gems") && is_release(part[1], ".gem", package))
        resource->type = RESOURCE_FILE;
    else if (path->count == 3 && is_one_of(part[0], "quick") && is_one_of(part[1], "Marshal.4.8") &&
             is_release(part[2], ".gemspec.rz", package))
        resource->type = RESOURCE_DETAILS;
}

static void add_url(View url, Buffer *urls)
{
    View comment;
    view_cut(view_trim(url), ' ', &url, &comment);
    if (strip_prefix(&url, VIEW("\"")) || strip_prefix(&url, VIEW("'")))
        url = view_first(url, url.length - 1);
    if (url.length > 0)
        buffer_format(urls, "%.*s\n", VIEW_ARGS(url));
}

/* The list as `gem sources` writes it, or in brackets. */
static void add_sources(View gemrc, Buffer *urls)
{
    bool is_inside = false;
    for (View line, url; settings_next_line(&gemrc, &line);) {
        line = view_trim(line);
        if (strip_prefix(&line, VIEW(":sources:")) || strip_prefix(&line, VIEW("sources:"))) {
            is_inside = true;
            if (view_cut(line, '[', &url, &line) && view_cut(line, ']', &line, &url))
                while (view_next(&line, ',', &url))
                    add_url(url, urls);
        } else if (is_inside && strip_prefix(&line, VIEW("- "))) {
            add_url(line, urls);
        } else if (line.length > 0 && line.data[0] != '#') {
            is_inside = false;
        }
    }
}

static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    static const SettingsPlace FILES[] = {
        {"GEMRC", ""},
        {"HOME", "/.gemrc"},
        {"XDG_CONFIG_HOME", "/gem/gemrc"},
        {"HOME", "/.config/gem/gemrc"},
        {NULL, "/etc/gemrc"},
    };
    AUTO_SETTINGS Buffer storage = {0};
    View text = settings_read(surroundings, "HOME", VIEW("/.bundle/config"), &storage);
    for (View line; settings_next_line(&text, &line);)
        if (strip_prefix(&line, VIEW(BUNDLER_MIRROR ":")) ||
            strip_prefix(&line, VIEW("BUNDLE_MIRROR__ALL:")))
            add_url(line, urls);

    size_t before = buffer_length(urls);
    for (size_t i = 0; i < COUNT(FILES) && buffer_length(urls) == before; i++)
        add_sources(settings_read_at(surroundings, FILES[i], &storage), urls);
}

static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    View url = without_final_slash(view_of(registry->at.urls[SITE_URL]));
    buffer_format(setup->file(setup, GUEST_HOME "/.gemrc"), "%s- %.*s/\n",
                  is_first ? "---\n:sources:\n" : "", VIEW_ARGS(url));
    if (is_first && !is_one_of(url, PUBLIC_SOURCE))
        buffer_format(setup->file(setup, GUEST_HOME "/.bundle/config"),
                      "---\n" BUNDLER_MIRROR ": \"%.*s/\"\n", VIEW_ARGS(url));
}

/* VERSION[-PLATFORM] DEPENDENCY,...|KEY:VALUE,... */
static bool read_line(const Package *listed, View line, Release *release, Error *error)
{
    if (is_one_of(line, "---"))
        return true;
    View version, platform, dependencies, facts;
    view_cut(line, ' ', &version, &line);
    view_cut(version, '-', &version, &platform);
    view_cut(line, '|', &dependencies, &facts);
    for (View fact; view_next(&facts, ',', &fact);)
        if (strip_prefix(&fact, VIEW("created_at:")))
            release->published = parse_timestamp(fact);
    return (is_version(version) &&
            name_release(&release->package, view_of(listed->name), version, platform)) ||
           fail(error, "it does not start with a version");
}

/*
 * The release stays, but needs a RubyGems that does not exist. So a resolver passes over it, and
 * shows the reason if nothing else will do.
 */
static void make_unfit(View line, View note, Buffer *out)
{
    View start, facts;
    view_cut(line, '|', &start, &facts);
    buffer_format(out, "%.*s%s|", VIEW_ARGS(start), view_contains(start, VIEW(" ")) ? "" : " ");
    for (View fact; view_next(&facts, ',', &fact);)
        if (!view_starts_with(fact, VIEW("rubygems:")))
            buffer_format(out, "%.*s,", VIEW_ARGS(fact));
    buffer_add(out, VIEW("rubygems:= 0."));
    add_words_as_version(note, out);
}

static const LineFormat INFO_FILE = {read_line, make_unfit};

static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    *role = SITE_URL;
    *accept = "text/plain";
    buffer_format(path, "/info/%s", package->name);
    return attempt == 0;
}

/*
 * Bundler reads the listing of whatever any version has ever depended on, and at an error quietly
 * turns to the old index. So a refused listing has one release instead, which cannot be installed.
 */
static bool word_refusal(const Resource *resource, const Request *request, View user_agent,
                         View sentence, Wording *wording)
{
    if (!view_contains(user_agent, VIEW("RubyGems/")) &&
        !view_starts_with(user_agent, VIEW("bundler/")))
        return false;
    if (resource->type == RESOURCE_LISTING) {
        AUTO_BUFFER Buffer note = {0};
        buffer_add(&note, VIEW("0."));
        add_words_as_version(sentence, &note);
        wording->status = 200;
        buffer_format(&wording->body, "---\n%s |rubygems:= %s\n0 |rubygems:= %s\n",
                      buffer_string(&note), buffer_string(&note), buffer_string(&note));
    } else if (view_ends_with(request->path, VIEW("/api/v1/dependencies"))) {
        wording->status = 404; /* as at the public registry, which has retired it */
        buffer_format(&wording->body, "%.*s\n", VIEW_ARGS(sentence));
    } else {
        return false;
    }
    buffer_add(&wording->content_type, VIEW("text/plain; charset=utf-8"));
    return true;
}

const RegistryKind RUBYGEMS_REGISTRY = {
    .name = "rubygems",
    .ecosystem = &GEM_PACKAGES,
    .recognise = recognise,
    .roles = 1 << SITE_FILES,
    .find_urls = find_urls,
    .public = {{[SITE_URL] = PUBLIC_SOURCE, [SITE_FILES] = "https://index.rubygems.org"}},
    .find_beside = find_at_same_path, /* so a mirror stands for both public hosts */
    .set_up_client = set_up_client,
    .lines = &INFO_FILE,
    .filter_listing = release_lines_filter,
    .plan_survey = plan_survey,
    .read_survey = release_lines_survey,
    .has_dates = true,
    .word_refusal = word_refusal,
};
