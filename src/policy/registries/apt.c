/*
 * Debian-style repositories, and the sources that name them (sources.list(5)). Indexes are signed,
 * so they pass unchanged, and a file is judged by its name.
 */
#include <stdio.h>

#include "policy/registries/apt_sources.h"
#include "policy/registries/kind.h"
#include "policy/registries/release_lines.h"
#include "policy/registries/settings.h"
#include "policy/scan.h"

enum { FOLDER_DEPTH_LIMIT = 8, FOLDER_BYTES_LIMIT = 192, INDEX_NAME_LIMIT = 64 };

#define BINARY_ENDINGS ".deb .udeb .ddeb"
#define COMPRESSIONS ".gz .xz .bz2 .zst .lzma .lz4"

static const Reason REASON_UNNAMED = {
    "not_a_download",
    "the file is not called NAME_VERSION_ARCH.deb, so the package rules cannot be applied to it",
    403};

/* "Packages.xz", "Translation-pt_BR", "icons-64x64@2.tar.gz". None can be a package's file. */
static bool is_index(View file)
{
    if (is_one_of(file, "InRelease Release Release.gpg Release.key"))
        return true;
    strip_one_of(&file, COMPRESSIONS);
    View word, variant;
    if (!view_cut(file, '-', &word, &variant))
        return is_one_of(word, "Packages Sources");
    if (file.length > INDEX_NAME_LIMIT)
        return false;
    if (is_one_of(word, "Translation Contents Commands"))
        return is_made_of(variant, "-_@");
    return is_one_of(word, "Components CID icons") && strip_one_of(&variant, ".yml .json .tar") &&
           is_made_of(variant, "-@");
}

static bool is_digest(View algorithm, View digits)
{
    static const struct {
        const char *name;
        size_t digits;
    } ALGORITHMS[] = {{"MD5Sum", 32}, {"SHA1", 40}, {"SHA256", 64}, {"SHA512", 128}};
    for (size_t i = 0; i < COUNT(ALGORITHMS); i++)
        if (is_one_of(algorithm, ALGORITHMS[i].name))
            return is_hex(digits, ALGORITHMS[i].digits);
    return false;
}

/* Patches are named by dates: "T-2024-01-02-0304.05-F-2024-01-01-0204.12.gz". */
static bool is_patch(View file)
{
    return is_one_of(file, "Index") ||
           (file.length <= INDEX_NAME_LIMIT && strip_one_of(&file, ".gz") &&
            is_written_in(file, "0123456789-.TF"));
}

static bool asks_for_index(const Segments *path)
{
    const View *last = &path->items[path->count - 1];
    if (path->count >= 3 && is_one_of(last[-2], "by-hash"))
        return is_digest(last[-1], *last);
    View folder = path->count >= 2 ? last[-1] : (View){0};
    return strip_one_of(&folder, ".diff") ? is_index(folder) && is_patch(*last) : is_index(*last);
}

/* Some servers pass over what follows a file's name in a path, so no folder may look like one. */
static bool has_plain_folders(const Segments *path)
{
    size_t bytes = 0;
    for (size_t i = 0; i + 1 < path->count; i++) {
        AUTO_BUFFER Buffer folder = {0};
        add_lowered(&folder, path->items[i]);
        bytes += buffer_length(&folder);
        if (!is_made_of(buffer_view(&folder), "-._~+:") ||
            ends_in_one_of(buffer_view(&folder), BINARY_ENDINGS " .dsc " COMPRESSIONS))
            return false;
    }
    return path->count <= FOLDER_DEPTH_LIMIT + 1 && bytes <= FOLDER_BYTES_LIMIT;
}

/* A list of binary packages, in a form that weir can read and the archive is likely to have. */
static void name_catalogue(const Segments *path, Resource *resource)
{
    size_t folders = path->count - 1;
    View file = path->items[folders];
    bool is_compressed = strip_one_of(&file, COMPRESSIONS);
    if (folders >= 3 && is_one_of(path->items[folders - 2], "by-hash") &&
        view_starts_with(path->items[folders - 3], VIEW("binary-"))) {
        folders -= 2;
        is_compressed = true;
    } else if (!is_one_of(file, "Packages")) {
        return;
    }
    AUTO_BUFFER Buffer folder = {0};
    for (size_t i = 0; i < folders; i++)
        buffer_format(&folder, "/%.*s", VIEW_ARGS(path->items[i]));
    snprintf(resource->catalogue, sizeof resource->catalogue, "%s/Packages%s",
             buffer_string(&folder), is_compressed ? ".gz" : "");
}

/* A purl needs a vendor, which only the signed indexes know. No rule depends on this guess. */
static bool init_package(Resource *resource, View name, View version)
{
    AUTO_BUFFER Buffer whole = {0};
    buffer_add(&whole, view_of(strstr(resource->site->text, "ubuntu") ? "ubuntu/" : "debian/"));
    add_lowered(&whole, name);
    return package_init(&resource->package, &DEB_PACKAGES, buffer_view(&whole), version);
}

/* Archives leave the epoch out of a file's name. Where one does not, its files are judged alike. */
static bool name_package(Resource *resource, View name, View version, View architecture)
{
    View epoch, rest;
    if (view_cut(version, ':', &epoch, &rest) && is_written_in(epoch, "0123456789"))
        version = rest;
    return is_made_of(name, "-+.") && is_made_of(version, "-+.~") &&
           init_package(resource, name, version) &&
           package_qualify(&resource->package, "arch", architecture);
}

/* NAME_VERSION_ARCH (dpkg-name(1)). */
static bool read_binary(View stem, Resource *resource)
{
    View name, version, architecture;
    return view_cut(stem, '_', &name, &stem) && view_cut(stem, '_', &version, &architecture) &&
           architecture.length <= 24 && is_made_of(architecture, "-") &&
           name_package(resource, name, version, architecture);
}

/* The endings of dpkg-source(1). An "orig" tarball has only the upstream part of the version. */
static bool drop_source_ending(View *file)
{
    if (strip_one_of(file, ".dsc .diff.gz"))
        return true;
    strip_one_of(file, ".asc");
    if (!strip_one_of(file, COMPRESSIONS) || !strip_one_of(file, ".tar"))
        return false;
    const char *dot = memrchr(file->data, '.', file->length);
    View part = dot ? view_after(*file, (size_t)(dot - file->data)) : (View){0};
    if (is_one_of(part, ".debian .orig") || view_starts_with(part, VIEW(".orig-")))
        file->length -= part.length;
    return true;
}

static bool read_source(View file, Resource *resource)
{
    View name, version;
    return drop_source_ending(&file) && view_cut(file, '_', &name, &version) &&
           name_package(resource, name, version, VIEW("source"));
}

/* Only the index says which package such a file holds, so its name would be a way round a rule. */
static bool read_freely_named(View stem, Resource *resource)
{
    if (resource->site->registry->is_judged) {
        resource->refusal = &REASON_UNNAMED;
        return false;
    }
    return init_package(resource, stem, (View){0});
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    if (path->count == 0 || !has_plain_folders(path))
        return;
    if (asks_for_index(path)) {
        resource->type = RESOURCE_INDEX;
        name_catalogue(path, resource);
        return;
    }
    View file = path->items[path->count - 1], stem = file;
    bool is_known = strip_one_of(&stem, BINARY_ENDINGS)
                        ? read_binary(stem, resource) || read_freely_named(stem, resource)
                        : read_source(file, resource);
    if (is_known && package_set_file(&resource->package, file))
        resource->type = RESOURCE_FILE;
}

/* A release is known by its file's name, as it will be when it is judged. */
static bool read_catalogue_line(const Package *listed, View line, Release *release, Error *error)
{
    if (!strip_prefix(&line, VIEW("Filename:")))
        return true;
    View file = view_trim(line), name, version;
    for (View rest = file; view_cut(file, '/', &name, &rest);)
        file = rest;
    if (!view_cut(file, '_', &name, &file) || !view_cut(file, '_', &version, &file) ||
        !view_equals_caseless(name, view_of(listed->key)))
        return true;
    return package_init(&release->package, &DEB_PACKAGES, view_of(listed->name), version) ||
           fail(error, "a version is too long");
}

static const LineFormat CATALOGUE = {.read = read_catalogue_line};

/* A "mirror+file:" source stands for the mirrors that the file lists, one to a line. */
static void add_source(const Surroundings *surroundings, View uri, Buffer *urls)
{
    View scheme = VIEW("mirror+file:"), line;
    if (!view_starts_with(uri, scheme)) {
        buffer_format(urls, "%.*s\n", VIEW_ARGS(uri));
        return;
    }
    AUTO_SETTINGS Buffer storage = {0};
    View list = settings_read(surroundings, NULL, view_after(uri, scheme.length), &storage);
    while (settings_next_line(&list, &line))
        if (apt_next_word(&line, &uri))
            buffer_format(urls, "%.*s\n", VIEW_ARGS(uri));
}

static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    AUTO_BUFFER Buffer paths = {0};
    AUTO_SETTINGS Buffer storage = {0};
    buffer_add(&paths, VIEW("/etc/apt/sources.list\n"));
    surroundings->find_files("/etc/apt/sources.list.d/*", &paths);
    for (View rest = buffer_view(&paths), path; view_next(&rest, '\n', &path);) {
        if (!ends_in_one_of(path, ".list .sources"))
            continue;
        View text = settings_read(surroundings, NULL, path, &storage);
        for (AptSource source; apt_next_source(path, &text, &source);)
            for (View uri; apt_next_word(&source.fields[APT_URIS], &uri);)
                add_source(surroundings, uri, urls);
    }
}

const RegistryKind APT_REGISTRY = {
    .name = "apt",
    .ecosystem = &DEB_PACKAGES,
    .recognise = recognise,
    .find_urls = find_urls,
    .lines = &CATALOGUE,
    .read_survey = release_lines_survey,
};
