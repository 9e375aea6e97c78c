/* conda's channels. A registry is one channel: below it lie a folder for each platform (CEP 26). */
#include <stdio.h>

#include "base/json_stream.h"
#include "base/memory.h"
#include "policy/registries/conda_settings.h"
#include "policy/registries/kind.h"
#include "policy/scan.h"

#define SETTINGS "/etc/conda/condarc.d/"

enum { SHARD_DIGITS = 64, FILE_NAME_LIMIT = 211 };

static bool is_subdir(View folder)
{
    View system, machine;
    view_cut(folder, '-', &system, &machine);
    return is_one_of(folder, "noarch") ||
           (is_one_of(system, "linux osx win freebsd zos emscripten wasi") &&
            machine.length <= 12 && is_made_of(machine, ""));
}

static bool is_index(View file)
{
    return is_one_of(file, "repodata.json repodata.json.zst repodata.json.bz2 repodata.jlap "
                           "current_repodata.json current_repodata.json.zst "
                           "current_repodata.json.bz2 repodata_shards.msgpack.zst "
                           "run_exports.json run_exports.json.zst");
}

/* CEP 16: a part of the index, named by its hash. */
static bool is_shard(View file)
{
    return strip_suffix(&file, VIEW(".msgpack.zst")) && is_hex(file, SHARD_DIGITS);
}

static bool take_last(View *text, char separator, View *last)
{
    const char *found = text->data ? memrchr(text->data, separator, text->length) : NULL;
    if (!found)
        return false;
    *last = view_after(*text, (size_t)(found - text->data) + 1);
    text->length = (size_t)(found - text->data);
    return true;
}

/* The end of its URL by which users call it: "main", or "acme/label/dev". May be empty. */
static View channel_name(View url)
{
    View rest = view_after(url, strlen("https://")), name = {0}, label, owner;
    if (take_last(&rest, '/', &name) && take_last(&rest, '/', &label) &&
        is_one_of(label, "label") && take_last(&rest, '/', &owner))
        return view_after(url, (size_t)(owner.data - url.data));
    return name;
}

/* NAME-VERSION-BUILD.TYPE, where only the name may hold a hyphen. */
static bool read_file(View subdir, View file, Resource *resource)
{
    View type = view_ends_with(file, VIEW(".conda")) ? VIEW("conda") : VIEW("tar.bz2");
    if (!ends_in_one_of(file, ".conda .tar.bz2") || file.length > FILE_NAME_LIMIT)
        return false;
    View name = view_first(file, file.length - type.length - 1), version, build;
    Package *package = &resource->package;
    return take_last(&name, '-', &build) && take_last(&name, '-', &version) &&
           is_made_of(name, "-._") && is_made_of(version, "._+!") && is_made_of(build, "._+") &&
           package_init(package, &CONDA_PACKAGES, name, version) &&
           package_set_file(package, file) && package_qualify(package, "build", build) &&
           package_qualify(package, "channel", channel_name(view_of(resource->site->text))) &&
           package_qualify(package, "subdir", subdir) && package_qualify(package, "type", type);
}

static ResourceType type_of(const Segments *path, Resource *resource)
{
    const View *items = path->items;
    if (path->count == 1 && is_one_of(items[0], "channeldata.json notices.json terms.json"))
        return RESOURCE_INDEX;
    if (path->count < 2 || !is_subdir(items[0]))
        return RESOURCE_NONE;
    if (path->count == 3 && is_one_of(items[1], "shards") && is_shard(items[2]))
        return RESOURCE_INDEX;
    if (path->count != 2)
        return RESOURCE_NONE;
    if (is_index(items[1]) || is_shard(items[1]))
        return RESOURCE_INDEX;
    return read_file(items[0], items[1], resource) ? RESOURCE_FILE : RESOURCE_NONE;
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    resource->type = type_of(path, resource);
    if (resource->type != RESOURCE_NONE && path->count > 1)
        snprintf(resource->catalogue, sizeof resource->catalogue, "/%.*s/repodata.json",
                 VIEW_ARGS(path->items[0]));
}

typedef struct {
    JsonStream stream;
    const MetadataSpec *spec;
} Survey;

/* repodata.json has an object for each type of file, with the files' names as its keys. */
static JsonChoice on_value(JsonStream *stream, UNUSED JsonKind kind, UNUSED View text)
{
    const MetadataSpec *spec = CONTAINER_OF(stream, Survey, stream)->spec;
    View key = json_stream_key(stream, stream->depth);
    if (stream->depth == 1)
        return is_one_of(key, "packages packages.conda") ? JSON_KEEP : JSON_DROP;
    const char *name = spec->resource->package.key;
    if (!view_starts_with(key, view_of(name)))
        return JSON_DROP;
    Resource listed = {.site = spec->resource->site};
    if (read_file((View){0}, key, &listed) && strcmp(listed.package.key, name) == 0)
        spec->on_release(spec->context, &listed.package, 0);
    return JSON_DROP;
}

static BodyFilter *read_survey(const MetadataSpec *spec)
{
    static const JsonReader READER = {.is_silent = true, .on_value = on_value};
    Survey *survey = NEW(Survey);
    survey->spec = spec;
    return json_stream_open(&survey->stream, &READER);
}

/* Each file ends in the collection to which the next channel is added. JSON's strings are YAML. */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    View url = without_final_slash(view_of(registry->at.urls[SITE_URL]));
    Buffer *file = setup->file(setup, SETTINGS "weir-channels.yml");
    if (is_first)
        buffer_add(file, VIEW("ssl_verify: " GUEST_BUNDLE "\nchannels:\n"));
    buffer_add(file, VIEW("  - "));
    json_add_quoted(file, url);
    buffer_add_byte(file, '\n');

    /* So that `-c NAME`, and an environment.yml, lead here. Of two with one name, the first. */
    View name = channel_name(url);
    if (name.length == 0)
        return;
    AUTO_BUFFER Buffer key = {0};
    buffer_add(&key, VIEW("\n  "));
    json_add_quoted(&key, name);
    file = setup->file(setup, SETTINGS "weir-names.yml");
    if (view_contains(buffer_view(file), buffer_view(&key)))
        return;
    buffer_format(file,
                  "%s%s: ", buffer_length(file) ? "" : "custom_channels:", buffer_string(&key));
    json_add_quoted(file, view_first(url, url.length - name.length - 1));
}

/* conda prints a JSON body's `message` in place of its advice on passwords. */
static void word_for_conda(View sentence, Wording *wording)
{
    buffer_add(&wording->content_type, VIEW("application/json"));
    Json json = json_onto(&wording->body);
    json_begin_object(&json);
    json_string(json_key(&json, "message"), sentence);
    json_end_object(&json);
}

/*
 * mamba prints only a status and the last URL. So it is sent to the same file with the cause as a
 * fragment, and with a query, by which the second refusal is told from the first.
 */
static void word_for_mamba(View sentence, Wording *wording)
{
    wording->status = 307;
    buffer_add(&wording->content_type, VIEW("text/plain; charset=utf-8"));
    buffer_add(&wording->body, sentence);
    buffer_add(&wording->location, VIEW("?refused#"));
    for (size_t i = 0; i < sentence.length; i++) {
        char byte = sentence.data[i];
        if (byte == '@') /* it would mask what comes before, as a password */
            byte = '=';
        buffer_add_byte(&wording->location, byte > ' ' && byte <= '~' ? byte : '_');
    }
}

static bool word_refusal(const Resource *resource, const Request *request, View user_agent,
                         View sentence, Wording *wording)
{
    if (view_starts_with(user_agent, VIEW("conda/")))
        word_for_conda(sentence, wording);
    else if (view_contains(user_agent, VIEW("mamba/")) && resource->type == RESOURCE_FILE &&
             request->query.length == 0)
        word_for_mamba(sentence, wording);
    return buffer_length(&wording->body) > 0;
}

const RegistryKind CONDA_REGISTRY = {
    .name = "conda",
    .ecosystem = &CONDA_PACKAGES,
    .recognise = recognise,
    .find_urls = conda_find_channels,
    .set_up_client = set_up_client,
    .read_survey = read_survey,
    .word_refusal = word_refusal,
};
