/* Maven's repository layout, which Gradle and sbt read too. */
#include "base/json.h"
#include "policy/registries/maven_xml.h"
#include "policy/registries/settings.h"
#include "policy/scan.h"

#define CENTRAL "https://repo.maven.apache.org/maven2"
#define METADATA "maven-metadata.xml"

enum { VERSION_LIMIT = 100, CLASSIFIER_LIMIT = 64, TYPE_LIMIT = 16 };

static const char *const CHECKSUMS[] = {".md5", ".sha1", ".sha256", ".sha512"};

static const char *strip_checksum(View *file)
{
    for (size_t i = 0; i < COUNT(CHECKSUMS); i++)
        if (strip_suffix(file, view_of(CHECKSUMS[i])))
            return CHECKSUMS[i];
    return NULL;
}

/* Some servers take the two words for whichever version is the newest. */
static bool is_version(View version)
{
    return version.length <= VERSION_LIMIT && is_made_of(version, "-._+~") &&
           !view_equals_caseless(version, VIEW("LATEST")) &&
           !view_equals_caseless(version, VIEW("RELEASE"));
}

/* The group has a folder for each of its words, and the artifact is the last. */
static bool name_artifact(const View *folders, size_t count, View version, Package *package)
{
    if (count < 2 || !is_made_of(folders[count - 1], "-._+"))
        return false;
    AUTO_BUFFER Buffer name = {0};
    for (size_t i = 0; i + 1 < count; i++) {
        if (!is_made_of(folders[i], "-_"))
            return false;
        buffer_format(&name, "%.*s%c", VIEW_ARGS(folders[i]), i + 2 < count ? '.' : '/');
    }
    buffer_add(&name, folders[count - 1]);
    return package_init(package, &MAVEN_PACKAGES, buffer_view(&name), version);
}

/* A snapshot's builds, an artifact's versions, or the plugins of a group that Maven searches. */
static void recognise_metadata(const View *folders, size_t count, const char *checksum,
                               Resource *resource)
{
    View last = folders[count - 1];
    if (view_ends_with(last, VIEW("-SNAPSHOT"))) {
        if (is_version(last) && name_artifact(folders, count - 1, last, &resource->package))
            resource->type = RESOURCE_DETAILS;
    } else if (name_artifact(folders, count, (View){0}, &resource->package)) {
        if (is_one_of(view_of(resource->package.name),
                      "org.apache.maven/plugins org.codehaus/mojo")) {
            resource->package = (Package){0};
            resource->type = RESOURCE_INDEX;
            return;
        }
        resource->type = RESOURCE_LISTING;
        resource->digest_suffix = checksum;
    }
}

/* In a file's name, a snapshot's build may have its date, time and number in place of the word. */
static bool strip_version(View *file, View version)
{
    if (strip_prefix(file, version))
        return true;
    if (!strip_suffix(&version, VIEW("SNAPSHOT")) || !strip_prefix(file, version) ||
        take_digits(file).length != 8 || !strip_prefix(file, VIEW(".")) ||
        take_digits(file).length != 6 || !strip_prefix(file, VIEW("-")))
        return false;
    size_t digits = take_digits(file).length;
    return digits > 0 && digits <= 6;
}

/* [-CLASSIFIER].TYPE. A classifier may hold dots, and so does the type of a compressed tar. */
static bool qualify(View ending, Package *package)
{
    size_t dot = ending.length;
    while (dot > 0 && ending.data[--dot] != '.')
        continue;
    if (view_ends_with(view_first(ending, dot), VIEW(".tar")))
        dot -= strlen(".tar");
    View classifier = view_first(ending, dot), type = view_after(ending, dot);
    if (classifier.length > 0 &&
        (!strip_prefix(&classifier, VIEW("-")) || classifier.length > CLASSIFIER_LIMIT ||
         !is_made_of(classifier, "-._+")))
        return false;
    return strip_prefix(&type, VIEW(".")) && type.length <= TYPE_LIMIT && is_made_of(type, "-.") &&
           package_qualify(package, "classifier", classifier) &&
           (is_one_of(type, "jar") || package_qualify(package, "type", type));
}

/* GROUP/ARTIFACT/VERSION/ARTIFACT-VERSION[-CLASSIFIER].TYPE, or a signature or checksum of it. */
static void recognise_file(const View *folders, size_t count, View file, Resource *resource)
{
    View rest = file, version = folders[count - 1];
    strip_checksum(&rest);
    if (!strip_suffix(&rest, VIEW(".asc")))
        strip_suffix(&rest, VIEW(".sigstore.json"));
    bool is_artifact = rest.length == file.length;
    Package *package = &resource->package;
    if (is_version(version) && name_artifact(folders, count - 1, version, package) &&
        strip_prefix(&rest, folders[count - 2]) && strip_prefix(&rest, VIEW("-")) &&
        strip_version(&rest, version) && qualify(rest, package) && package_set_file(package, file))
        resource->type = is_artifact ? RESOURCE_FILE : RESOURCE_DETAILS;
}

static void recognise(const Segments *path, UNUSED const Request *request, Resource *resource)
{
    if (path->count == 0)
        return;
    size_t folders = path->count - 1;
    View file = path->items[folders], bare = file;
    const char *checksum = strip_checksum(&bare);
    if ((folders == 0 && is_one_of(bare, "archetype-catalog.xml")) ||
        (folders == 1 && is_one_of(path->items[0], ".meta") && is_one_of(bare, "prefixes.txt")))
        resource->type = RESOURCE_INDEX;
    else if (folders > 1 && is_one_of(bare, METADATA))
        recognise_metadata(path->items, folders, checksum, resource);
    else if (folders > 2)
        recognise_file(path->items, folders, file, resource);
}

/* Central has a second name, which sbt uses. A mirror stands for both, with one path. */
static void relocate(const Site *site, View path, Buffer *out)
{
    const SiteUrls *mirror = &site->registry->mirror;
    const char *text = mirror->urls[site->role] ? mirror->urls[site->role] : mirror->urls[SITE_URL];
    Url url;
    Error ignored; /* the policy has been loaded */
    if (!url_parse(view_of(text), &url, &ignored))
        return;
    buffer_add(out, without_final_slash(url.path));
    buffer_add(out, view_after(path, site->url.path.length));
}

static void find_urls(const Surroundings *surroundings, Buffer *urls)
{
    static const SettingsPlace FILES[] = {
        {"HOME", "/.m2/settings.xml"},
        {"MAVEN_HOME", "/conf/settings.xml"},
        {NULL, "/etc/maven/settings.xml"},
    };
    AUTO_SETTINGS Buffer storage = {0};
    for (size_t i = 0; i < COUNT(FILES) && buffer_length(urls) == 0; i++)
        maven_settings_add_mirror(settings_read_at(surroundings, FILES[i], &storage), urls);
}

/* Any further repository is one that a project names. A registry's URL needs no escapes in XML. */
static void set_up_client(const Registry *registry, bool is_first, ClientSetup *setup)
{
    View url = without_final_slash(view_of(registry->at.urls[SITE_URL]));
    if (is_first && !is_one_of(url, CENTRAL))
        buffer_format(setup->file(setup, GUEST_HOME "/.m2/settings.xml"),
                      "<settings><mirrors><mirror>\n"
                      "  <id>weir</id><mirrorOf>central</mirrorOf><url>%.*s</url>\n"
                      "</mirror></mirrors></settings>\n",
                      VIEW_ARGS(url));
}

/* Maven checks a listing against its checksum file, so that has to be of what the filter leaves. */
static BodyFilter *filter_listing(const MetadataSpec *spec)
{
    const Resource *resource = spec->resource;
    return maven_metadata_filter(spec,
                                 resource->digest_suffix ? resource->digest_suffix + 1 : NULL);
}

static bool plan_survey(const Package *package, unsigned attempt, SiteRole *role, Buffer *path,
                        const char **accept)
{
    *role = SITE_URL;
    *accept = "*/*";
    View group, artifact;
    view_cut(view_of(package->name), '/', &group, &artifact);
    for (View word; view_next(&group, '.', &word);)
        buffer_format(path, "/%.*s", VIEW_ARGS(word));
    buffer_format(path, "/%.*s/" METADATA, VIEW_ARGS(artifact));
    return attempt == 0;
}

/*
 * Maven reads the POM of every version that something asks for, before it chooses one. It goes on
 * without a POM that is not found, and is then refused the jar only if it does choose that version.
 * Maven shows a status line or, in newer releases, a body in the form of RFC 9457.
 */
static bool word_refusal(const Resource *resource, UNUSED const Request *request, View user_agent,
                         View sentence, Wording *wording)
{
    if (!view_starts_with(user_agent, VIEW("Apache-Maven/")))
        return false;
    if (wording->spares_other_versions &&
        view_ends_with(view_of(resource->package.file), VIEW(".pom")))
        wording->status = 404;
    buffer_add(&wording->content_type, VIEW("application/problem+json"));
    Json json = json_onto(&wording->body);
    json_begin_object(&json);
    json_number(json_key(&json, "status"), (uint64_t)wording->status);
    json_string(json_key(&json, "title"), VIEW("Refused by weir"));
    json_string(json_key(&json, "detail"), sentence);
    json_end_object(&json);
    return true;
}

const RegistryKind MAVEN_REGISTRY = {
    .name = "maven",
    .ecosystem = &MAVEN_PACKAGES,
    .recognise = recognise,
    .roles = 1 << SITE_FILES,
    .find_urls = find_urls,
    .public = {{[SITE_URL] = CENTRAL, [SITE_FILES] = "https://repo1.maven.org/maven2"}},
    .find_beside = find_at_same_path,
    .relocate = relocate,
    .set_up_client = set_up_client,
    .filter_listing = filter_listing,
    .plan_survey = plan_survey,
    .read_survey = maven_metadata_survey,
    .word_refusal = word_refusal,
};
