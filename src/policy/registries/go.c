/* Go's module proxy and checksum database (Go Modules Reference, "GOPROXY protocol"). */
#include "policy/packages/versions/version.h"
#include "policy/registries/release_lines.h"
#include "policy/registries/settings.h"

enum { VERSION_LIMIT = 128, QUERY_LIMIT = 64 };

static bool is_capital(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

/* In a URL a capital is written as '!' and the small letter, and in no other way. */
static bool add_unescaped(View text, Buffer *out)
{
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (is_capital(byte))
            return false;
        if (byte == '!') {
            if (++i == text.length || text.data[i] < 'a' || text.data[i] > 'z')
                return false;
            byte = (char)(text.data[i] - 'a' + 'A');
        }
        buffer_add_byte(out, byte);
    }
    return true;
}

/* The one spelling under which a proxy has a version's files. */
static bool is_canonical(View version)
{
    strip_suffix(&version, VIEW("+incompatible"));
    return version.length <= VERSION_LIMIT && strip_prefix(&version, VIEW("v")) &&
           !view_contains(version, VIEW("+")) && is_full_semver(version);
}

static bool name_module(const View *parts, size_t count, View version, Resource *resource)
{
    AUTO_BUFFER Buffer name = {0};
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            buffer_add_byte(&name, '/');
        if (!is_made_of(parts[i], i == 0 ? "-." : "-._~!") || parts[i].data[0] == '.' ||
            !add_unescaped(parts[i], &name))
            return false;
    }
    return count > 0 && view_contains(parts[0], VIEW(".")) &&
           package_init(&resource->package, &GO_PACKAGES, buffer_view(&name), version);
}

/*
 * VERSION.zip, VERSION.mod or VERSION.info, or QUERY.info for a branch or a commit. To choose
 * versions, go reads the go.mod of many that it then does not use.
 */
static void recognise_version(const View *module, size_t count, View file, Resource *resource)
{
    const char *form = strip_suffix(&file, VIEW(".zip"))    ? "zip"
                       : strip_suffix(&file, VIEW(".mod"))  ? "mod"
                       : strip_suffix(&file, VIEW(".info")) ? "info"
                                                            : NULL;
    AUTO_BUFFER Buffer unescaped = {0};
    if (!form || !add_unescaped(file, &unescaped))
        return;
    View version = buffer_view(&unescaped);
    if (!is_canonical(version)) {
        if (strcmp(form, "info") != 0 || version.length > QUERY_LIMIT ||
            !is_made_of(version, "-._+"))
            return;
        version = (View){0};
    }
    if (!name_module(module, count, version, resource) ||
        !package_set_file(&resource->package, view_of(form)))
        return;
    resource->type = strcmp(form, "zip") == 0 ? RESOURCE_FILE : RESOURCE_DETAILS;
    resource->is_judged_by_name = strcmp(form, "mod") == 0;
}

/* MODULE@VERSION, which go looks up for each go.mod too. */
static void recognise_lookup(const View *parts, size_t count, Resource *resource)
{
    Segments module;
    View escaped;
    AUTO_BUFFER Buffer version = {0};
    memcpy(module.items, parts, count * sizeof *parts);
    if (view_cut(parts[count - 1], '@', &module.items[count - 1], &escaped) &&
        add_unescaped(escaped, &version) && is_canonical(buffer_view(&version)) &&
        name_module(module.items, count, (View){0}, resource))
        resource->type = RESOURCE_DETAILS;
}

static bool is_number_of(View text, size_t least_digits, size_t most_digits)
{
    uint64_t number;
    return text.length >= least_digits && text.length <= most_digits &&
           view_to_number(text, &number);
}

/* 8/LEVEL/[xNNN/]...NNN, and then ".p/WIDTH" for a tile that is not full. */
static bool is_tile(const View *parts, size_t count)
{
    if (count < 3 || !is_one_of(parts[0], "8") || !is_number_of(parts[1], 1, 1))
        return false;
    View last = parts[count - 2];
    if (strip_suffix(&last, VIEW(".p")) && is_number_of(parts[count - 1], 1, 3))
        count--;
    else
        last = parts[count - 1];
    for (size_t i = 2; i + 1 < count; i++) {
        View group = parts[i];
        if (!strip_prefix(&group, VIEW("x")) || !is_number_of(group, 3, 3))
            return false;
    }
    return count <= 5 && is_number_of(last, 3, 3);
}

static void recognise_checksums(const View *parts, size_t count, Resource *resource)
{
    if ((count == 1 && is_one_of(parts[0], "latest supported")) ||
        (count > 1 && is_one_of(parts[0], "tile") && is_tile(parts + 1, count - 1)))
        resource->type = RESOURCE_INDEX;
    else if (count > 1 && is_one_of(parts[0], "lookup"))
        recognise_lookup(parts + 1, count - 1, resource);
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    const View *parts = path->items;
    size_t count = path->count;
    if (resource->site->role == SITE_CHECKSUMS) {
        recognise_checksums(parts, count, resource);
    } else if (count > 2 && is_one_of(parts[0], "sumdb")) {
        if (is_one_of(parts[1], "sum.golang.org sum.golang.google.cn"))
            recognise_checksums(parts + 2, count - 2, resource);
    } else if (count > 1 && is_one_of(parts[count - 1], "@latest")) {
        /* Asked only when the list has nothing. If what it names is refused, go is told why. */
        if (name_module(parts, count - 1, (View){0}, resource))
            resource->type = RESOURCE_DETAILS;
    } else if (count > 2 && is_one_of(parts[count - 2], "@v")) {
        if (!is_one_of(parts[count - 1], "list"))
            recognise_version(parts, count - 2, parts[count - 1], resource);
        else if (name_module(parts, count - 2, (View){0}, resource))
            resource->type = RESOURCE_LISTING;
    }
}

/* From the variable, the file that `go env -w` writes, or the installation's defaults. */
static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    static const SettingsPlace FILES[] = {
        {"GOENV", ""},
        {"XDG_CONFIG_HOME", "/go/env"},
        {"HOME", "/.config/go/env"},
        {"GOROOT", "/go.env"},
    };
    AUTO_SETTINGS Buffer storage = {0};
    View list = view_of(surroundings->variable("GOPROXY"));
    for (size_t i = 0; i < COUNT(FILES) && list.length == 0; i++)
        list = settings_value(settings_read_at(surroundings, FILES[i], &storage), "", "GOPROXY");

    for (View group, url; view_next(&list, ',', &group);) {
        while (view_next(&group, '|', &url)) {
            url = view_trim(url);
            if (is_one_of(url, "direct off"))
                return;
            if (url.length > 0)
                buffer_format(urls, "%s%.*s\n", view_contains(url, VIEW(":/")) ? "" : "https://",
                              VIEW_ARGS(url));
        }
    }
}

/* Without the usual "direct", by which go would take from a code host what a proxy refuses. */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    Buffer *settings = setup->file(setup, GUEST_HOME "/.config/go/env");
    if (!is_first)
        buffer_truncate(settings, buffer_length(settings) - 1);
    buffer_format(settings, "%s%s\n", is_first ? "GOPROXY=" : ",", registry->at.urls[SITE_URL]);
}

/* A version, and perhaps the time of its commit, which its author chose. */
static bool read_line(const Package *listed, View line, Release *release, Error *error)
{
    View version, rest;
    view_cut(view_trim(line), ' ', &version, &rest);
    return (is_made_of(version, "-.+") &&
            package_init(&release->package, &GO_PACKAGES, view_of(listed->name), version)) ||
           fail(error, "it is not a version");
}

static const LineFormat VERSION_LIST = {.read = read_line};

static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    *role = SITE_URL;
    *accept = "text/plain";
    buffer_add_byte(path, '/');
    for (const char *byte = package->name; *byte; byte++) {
        if (is_capital(*byte))
            buffer_add_byte(path, '!');
        buffer_add_byte(path, ascii_lower(*byte));
    }
    buffer_add(path, VIEW("/@v/list"));
    return attempt == 0;
}

/*
 * To find a package's module, go asks for each prefix of its path, and gives up at anything but
 * "not found". So that is the status for a module that is merely not listed. It shows the body.
 */
static bool word_refusal(const Resource *resource, UNUSED const Request *request, View user_agent,
                         View sentence, Wording *wording)
{
    const Package *package = &resource->package;
    bool may_be_guess = resource->type == RESOURCE_LISTING ||
                        (resource->type == RESOURCE_DETAILS && strcmp(package->file, "info") == 0);
    bool is_unlisted = wording->reason == &REASON_PACKAGE_NOT_ALLOWED ||
                       wording->reason == &REASON_PACKAGE_NOT_LISTED;
    if (!may_be_guess || !is_unlisted || !view_starts_with(user_agent, VIEW("Go-http-client/")))
        return false;
    wording->status = 404;
    buffer_add(&wording->content_type, VIEW("text/plain; charset=utf-8"));
    buffer_format(&wording->body, "%.*s\n", VIEW_ARGS(sentence));
    return true;
}

const RegistryKind GO_REGISTRY = {
    .name = "go",
    .ecosystem = &GO_PACKAGES,
    .recognise = recognise,
    .roles = 1 << SITE_CHECKSUMS,
    .find_urls = find_urls,
    .public =
        {{[SITE_URL] = "https://proxy.golang.org", [SITE_CHECKSUMS] = "https://sum.golang.org"}},
    .storage = "storage.googleapis.com",
    .set_up_client = set_up_client,
    .lines = &VERSION_LIST,
    .filter_listing = release_lines_filter,
    .plan_survey = plan_survey,
    .read_survey = release_lines_survey,
    .word_refusal = word_refusal,
};
