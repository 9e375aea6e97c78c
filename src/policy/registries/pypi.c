/* Python's simple repository API (PEP 503), whose pages link to files that lie elsewhere. */
#include "policy/registries/pypi.h"

#include "base/json.h"
#include "policy/registries/settings.h"
#include "policy/scan.h"

#define FILE_ENDINGS ".whl .egg .metadata " SOURCE_ENDINGS

enum { NAME_LIMIT = 214, FOLDER_LIMIT = 8, FOLDER_BYTES_LIMIT = 200 };

/* An index may serve files too, and none of those may pass for a project's page. */
static bool is_project(View name)
{
    return name.length <= NAME_LIMIT && is_made_of(name, "-._") &&
           !ends_in_one_of(name, FILE_ENDINGS);
}

static void recognise_project(View name, View version, Resource *resource)
{
    if (!is_project(name) || !package_init(&resource->package, &PYPI_PACKAGES, name, version))
        return;
    resource->type = version.length > 0 ? RESOURCE_DETAILS : RESOURCE_LISTING;
    resource->has_links = true;
}

/*
 * Some servers pass over what follows a file's name, or look inside the file after a '!'. And the
 * host may serve npm or Go too, whose archives lie in "-" and "@...", and are named much as these.
 */
static bool has_plain_folders(const Segments *path)
{
    size_t folders = path->count - 1, bytes = 0;
    for (size_t i = 0; i < folders; i++) {
        AUTO_BUFFER Buffer lower = {0};
        add_lowered(&lower, path->items[i]);
        View folder = buffer_view(&lower);
        bytes += folder.length;
        if (view_contains(folder, VIEW("@")) || ends_in_one_of(folder, "! " FILE_ENDINGS) ||
            (i + 1 == folders && is_one_of(folder, "-")))
            return false;
    }
    return folders <= FOLDER_LIMIT && bytes <= FOLDER_BYTES_LIMIT;
}

/* A distribution or its metadata (PEP 658), in folders that each index lays out in its own way. */
static void recognise_file(const Segments *path, Resource *resource)
{
    View file = path->items[path->count - 1];
    bool is_metadata = strip_suffix(&file, VIEW(".metadata"));
    if (has_plain_folders(path) && pypi_parse_file(file, &resource->package))
        resource->type = is_metadata ? RESOURCE_DETAILS : RESOURCE_FILE;
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    const View *part = path->items;
    size_t count = path->count;
    if (resource->site->role == SITE_URL) {
        if (count == 0)
            *resource = (Resource){resource->site, RESOURCE_INDEX, .has_links = true};
        else if (count == 1)
            recognise_project(part[0], (View){0}, resource);
    } else if ((count == 3 || count == 4) && is_one_of(part[0], "pypi") &&
               is_one_of(part[count - 1], "json")) {
        recognise_project(part[1], count == 4 ? part[2] : (View){0}, resource);
    } else if (count > 0) {
        recognise_file(path, resource);
    }
}

static BodyFilter *read_page(IndexPage page)
{
    bool is_html = view_contains(view_of(page.spec->content_type), VIEW("html"));
    return is_html ? pypi_read_html(page) : pypi_read_json(page);
}

static BodyFilter *filter_listing(const MetadataSpec *spec)
{
    return read_page((IndexPage){spec, .is_survey = false});
}

static BodyFilter *read_survey(const MetadataSpec *spec)
{
    return read_page((IndexPage){spec, .is_survey = true});
}

/* Many mirrors have only HTML, which seldom has dates, and pass the older JSON API on. */
static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    if (attempt > 1)
        return false;
    *role = attempt == 0 ? SITE_URL : SITE_FILES;
    *accept =
        attempt == 0 ? "application/vnd.pypi.simple.v1+json, text/html;q=0.1" : "application/json";
    buffer_format(path, attempt == 0 ? "/%s/" : "/pypi/%s/json", package->key);
    return true;
}

/* pip and uv take a 403 for a project that does not exist, but quote a type they cannot read. */
static void word_as_content_type(View sentence, Wording *wording)
{
    wording->status = 200;
    for (size_t i = 0; i < sentence.length; i++) { /* uv stops at a semicolon */
        char byte = sentence.data[i];
        bool is_plain = byte >= ' ' && byte <= '~';
        buffer_add_byte(&wording->content_type, (char)(byte == ';' ? ',' : is_plain ? byte : '?'));
    }
    buffer_format(&wording->body, "%.*s\n", VIEW_ARGS(sentence));
}

/* RFC 9457, the only kind of error whose text uv shows. */
static void word_as_problem(View sentence, Wording *wording)
{
    buffer_add(&wording->content_type, VIEW("application/problem+json"));
    Json json = json_onto(&wording->body);
    json_begin_object(&json);
    json_string(json_key(&json, "detail"), sentence);
    json_end_object(&json);
}

static bool word_refusal(const Resource *resource, UNUSED const Request *request, View user_agent,
                         View sentence, Wording *wording)
{
    View product, version;
    view_cut(user_agent, '/', &product, &version);
    if (resource->type == RESOURCE_LISTING && wording->status == 403 &&
        is_one_of(product, "pip uv"))
        word_as_content_type(sentence, wording);
    else if (is_one_of(product, "uv"))
        word_as_problem(sentence, wording);
    return buffer_length(&wording->body) > 0;
}

/* Mirrors keep their files beside the index: /simple and /packages, or devpi's /+simple and /+f. */
static bool find_beside(UNUSED SiteRole role, View *path)
{
    if (ends_in_one_of(*path, "/simple /+simple"))
        while (path->data[path->length - 1] != '/')
            path->length--;
    return true;
}

static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    static const SettingsPlace FILES[] = {
        {"PIP_CONFIG_FILE", ""},           {"XDG_CONFIG_HOME", "/pip/pip.conf"},
        {"HOME", "/.config/pip/pip.conf"}, {"HOME", "/.pip/pip.conf"},
        {NULL, "/etc/pip.conf"},           {NULL, "/etc/xdg/pip/pip.conf"},
    };
    static const char *const SECTIONS[] = {"install", "global"};

    buffer_add(urls, view_of(surroundings->variable("PIP_INDEX_URL")));
    AUTO_SETTINGS Buffer storage = {0};
    for (size_t section = 0; section < COUNT(SECTIONS); section++) {
        for (size_t i = 0; i < COUNT(FILES) && buffer_length(urls) == 0; i++) {
            View text = settings_read_at(surroundings, FILES[i], &storage);
            View url = settings_value(text, SECTIONS[section], "index-url");
            buffer_add(urls,
                       url.length ? url : settings_value(text, SECTIONS[section], "index_url"));
        }
    }
}

/*
 * Only the first: with several indexes, pip takes the highest version in any, and so a stranger's
 * package for a private one. It refuses plain HTTP unless the host is trusted by name.
 */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    const char *url = registry->at.urls[SITE_URL];
    Buffer *settings = setup->file(setup, "/etc/pip.conf");
    if (!is_first)
        return;
    buffer_format(settings, "[global]\nindex-url = %s\n", url);
    View authority, path;
    view_cut(view_after(view_of(url), strlen("http://")), '/', &authority, &path);
    if (view_starts_with(view_of(url), VIEW("http://")))
        buffer_format(settings, "trusted-host = %.*s\n", VIEW_ARGS(authority));
    buffer_format(setup->file(setup, "/etc/uv/uv.toml"),
                  "[[index]]\nurl = \"%s\"\ndefault = true\n", url);
}

const RegistryKind PYPI_REGISTRY = {
    .name = "pypi",
    .ecosystem = &PYPI_PACKAGES,
    .recognise = recognise,
    .roles = 1 << SITE_FILES,
    .find_urls = find_urls,
    .public.urls = {"https://pypi.org/simple", "https://files.pythonhosted.org/packages"},
    .find_beside = find_beside,
    .set_up_client = set_up_client,
    .filter_listing = filter_listing,
    .plan_survey = plan_survey,
    .read_survey = read_survey,
    .has_dates = true,
    .word_refusal = word_refusal,
};
