/* The kinds of Cargo, Go, Maven and RubyGems. */
#include <openssl/sha.h>

#include "base/memory.h"
#include "fixture.h"
#include "policy/registries/release_lines.h"
#include "policy/registries/resource.h"

#define INDEX "https://index.crates.io"
#define CRATES "https://static.crates.io/crates"
#define GO "https://proxy.golang.org"
#define SUMS "https://sum.golang.org"
#define MAVEN "https://repo.maven.apache.org/maven2"
#define GEMS "https://rubygems.org"

static Resource find(const char *url)
{
    const Policy *policy = load("registries: [cargo, go, maven, rubygems]");
    AUTO_FREE char *line = string_format("GET %s", url);
    Resource resource;
    ck_assert(resource_find(policy, request_of(line), &resource));
    return resource;
}

static const char *const URLS[][2] = {
    {INDEX "/config.json", "index"},
    {INDEX "/1/a", "listing a"},
    {INDEX "/3/a/abc", "listing abc"},
    {INDEX "/do/wn/download", "listing download"},
    {INDEX "/Se/rd/Serde", "none"},
    {INDEX "/an/yt/serde", "none"},
    {INDEX "/serde", "none"},
    {CRATES "/Inflector/0.1.0/download", "file Inflector 0.1.0"},
    {CRATES "/a-1/a-1-2.0.0-rc.1%2Bb.crate", "file a-1 2.0.0-rc.1+b"},
    {INDEX "/api/v1/crates/crates/1.0.0/download", "file crates 1.0.0"},
    {CRATES "/a/b-1.0.0.crate", "none"},
    {CRATES "/a/1.0/download", "none"},
    {CRATES "/a/01.0.0/download", "none"},
    {CRATES "/a/v1.0.0/download", "none"},
    {CRATES "/secret/a/1.0.0/download", "none"},
    {INDEX "/api/v1/crates/new", "none"},

    {GO "/a.com/!b/v2/@v/list", "listing a.com/B/v2"},
    {GO "/a.com/%21b/@latest", "details a.com/B"},
    {GO "/a.com/b/@v/v2.0.0-!r!c1+incompatible.zip", "file a.com/b v2.0.0-RC1+incompatible"},
    {GO "/a.com/b/@v/v1.0.0.mod", "details a.com/b v1.0.0"},
    {GO "/a.com/b/@v/v1.0.0.info", "details a.com/b v1.0.0"},
    {GO "/a.com/b/@v/main.info", "details a.com/b"},
    {GO "/a.com/b/@v/main.zip", "none"},
    {GO "/a.com/b/@v/v1.0.zip", "none"},
    {GO "/a.com/b/@v/v1.0.0+x.mod", "none"},
    {GO "/a.com/B/@v/list", "none"},
    {GO "/a.com/b!/@v/list", "none"},
    {GO "/a.com/b@v1/@v/list", "none"},
    {GO "/nodot/@v/list", "none"},
    {GO "/sumdb/sum.golang.org/supported", "index"},
    {GO "/sumdb/sum.golang.org/lookup/a.com/!b@v1.0.0", "details a.com/B"},
    {GO "/sumdb/other.example/latest", "none"},
    {SUMS "/latest", "index"},
    {SUMS "/tile/8/0/x012/345", "index"},
    {SUMS "/tile/8/2/000.p/17", "index"},
    {SUMS "/tile/8/0.p/17", "none"},
    {SUMS "/tile/8/0/secret/345", "none"},
    {SUMS "/lookup/a.com@v1.0.0", "details a.com"},
    {SUMS "/lookup/a.com/b@secret", "none"},
    {SUMS "/a.com/b/@v/list", "none"},

    {MAVEN "/a/b/c/maven-metadata.xml.sha1", "listing a.b/c"},
    {MAVEN "/org/apache/maven/plugins/maven-metadata.xml", "index"},
    {MAVEN "/a/c/1-SNAPSHOT/maven-metadata.xml", "details a/c 1-SNAPSHOT"},
    {MAVEN "/a/c_2.13/1.0/c_2.13-1.0.jar", "file a/c_2.13 1.0"},
    {"https://repo1.maven.org/maven2/a/c/1/c-1.pom", "file a/c 1 type=pom"},
    {MAVEN "/a/c/1/c-1-jdk1.8.tar.gz", "file a/c 1 classifier=jdk1.8&type=tar.gz"},
    {MAVEN "/a/c/1-SNAPSHOT/c-1-20200102.030405-6-x.jar", "file a/c 1-SNAPSHOT classifier=x"},
    {MAVEN "/a/c/1/c-1.jar.asc.sha512", "details a/c 1"},
    {MAVEN "/a/c/1/c-1.1.jar", "none"},
    {MAVEN "/a/c/1/c-12.jar", "none"},
    {MAVEN "/a/c/1/d-1.jar", "none"},
    {MAVEN "/a/c/1/c-1", "none"},
    {MAVEN "/a/c/RELEASE/c-RELEASE.jar", "none"},
    {MAVEN "/a.b/c/1/c-1.jar", "none"},
    {MAVEN "/a/c/1/", "none"},

    {"https://index.rubygems.org/", "index"},
    {GEMS "/versions", "index"},
    {GEMS "/info/http_parser.rb", "listing http_parser.rb"},
    {GEMS "/gems/http-2-0.11.0.gem", "file http-2 0.11.0"},
    {GEMS "/gems/a-1.0.rc1-x86_64-linux-musl.gem", "file a 1.0.rc1 platform=x86_64-linux-musl"},
    {GEMS "/quick/Marshal.4.8/a-1-java.gemspec.rz", "details a 1 platform=java"},
    {GEMS "/gems/a-1.0-x86_64-darwin-19.gem", "none"},
    {GEMS "/gems/a-1.0-secret.gem", "none"},
    {GEMS "/gems/a.gem", "none"},
    {GEMS "/api/v1/gems", "none"},
};

TEST_ROWS(a_url_names_exactly_one_package, COUNT(URLS))
{
    static const char *const TYPES[] = {"none", "index", "listing", "details", "file"};
    Resource resource = find(URLS[row][0]);
    Package *package = &resource.package;
    AUTO_FREE char *found = resource.type == RESOURCE_NONE
                                ? string_copy(VIEW("none"))
                                : string_format("%s %s %s %s", TYPES[resource.type], package->name,
                                                package->version, package->qualifiers);
    assert_view_eq(view_trim(view_of(found)), URLS[row][1]);
}

static const char *const SURVEYS[][2] = {
    {CRATES "/Abc/1.0.0/download", "/3/a/abc"},
    {GO "/a.com/!b/@v/v1.0.0.zip", "/a.com/!b/@v/list"},
    {MAVEN "/a/b/c.d/1/c.d-1.jar", "/a/b/c.d/maven-metadata.xml"},
    {GEMS "/gems/a-b-1-java.gem", "/info/a-b"},
};

TEST_ROWS(a_survey_asks_for_the_package_s_listing, COUNT(SURVEYS))
{
    Resource resource = find(SURVEYS[row][0]);
    AUTO_BUFFER Buffer path = {0};
    SiteRole role;
    const char *accept;
    const RegistryKind *kind = resource.site->registry->kind;
    ck_assert(kind->plan_survey(&resource.package, 0, &role, &path, &accept));
    assert_view_eq(buffer_view(&path), SURVEYS[row][1]);
    ck_assert(!kind->plan_survey(&resource.package, 1, &role, &path, &accept));
}

TEST(a_mirror_of_central_has_one_path_for_both_of_its_names)
{
    const Policy *policy = load("registries: [{kind: maven, mirror: 'https://m.example/all/'}]");
    const Request *request = request_of("GET https://repo1.maven.org/maven2/a/c/1/c-1.jar");
    Resource resource;
    AUTO_BUFFER Buffer path = {0};
    ck_assert(resource_find(policy, request, &resource));
    site_add_mirrored_path(resource.site, request->path, &path);
    assert_view_eq(buffer_view(&path), "/all/a/c/1/c-1.jar");
}

static const char *refuse_nines(UNUSED void *context, const Package *release)
{
    return strchr(release->version, '9') ? "it's, too | new" : NULL;
}

static void note_release(void *out, const Package *release, Microseconds published)
{
    buffer_format(out, "%s@%lld ", release->version, (long long)(published / SECOND));
}

/* What the filter leaves, or the survey finds, of a document in two parts; or the error. */
static char *read_listing(const char *url, bool is_survey, View document, size_t split)
{
    Resource resource = find(url);
    const RegistryKind *kind = resource.site->registry->kind;
    AUTO_BUFFER Buffer out = {0};
    MetadataSpec spec = {&resource, "", "", 0, note_release, refuse_nines, &out};
    BodyFilter *filter = (is_survey ? kind->read_survey : kind->filter_listing)(&spec);
    Error error;
    bool is_read = true;
    View parts[] = {view_first(document, split), view_after(document, split)};
    for (size_t i = 0; i < COUNT(parts); i++)
        while (is_read && parts[i].length > 0)
            is_read = filter->take(filter, &parts[i], &out, &error);
    is_read = is_read && filter->finish(filter, &out, &error);
    filter->free(filter);
    return string_copy(is_read ? buffer_view(&out) : view_of(error.message));
}

#define METADATA                                                                              \
    "\xef\xbb\xbf<?xml version='1.0'?><metadata a='b'><groupId>a&amp;b</groupId><versioning>" \
    "<latest>9</latest><release>9</release><versions><version>2</version><!-- c -->\r\n"      \
    "<version>\r\n &#57;\r\n</version><version>3-SNAPSHOT</version><version>1</version>"      \
    "</versions></versioning></metadata>"
#define FILTERED_METADATA                                                                      \
    "<metadata>\n<groupId>a&#38;b</groupId>\n<versioning>\n<versions>\n<version>2</version>\n" \
    "<version>3-SNAPSHOT</version>\n<version>1</version>\n</versions>\n"                       \
    "<latest>3-SNAPSHOT</latest>\n<release>2</release>\n</versioning>\n</metadata>\n"

static const struct {
    const char *url, *document, *filtered, *surveyed;
} LISTINGS[] = {
    {INDEX "/1/a",
     "{\"vers\": \"1.0.0\", \"pubtime\": \"2001-09-09T01:46:40Z\"}\r\n\n"
     "{\"yanked\": false, \"deps\": [{\"a\": null, \"b\": true}], \"v\": 2, \"vers\": \"9.0.0\"}",
     "{\"vers\": \"1.0.0\", \"pubtime\": \"2001-09-09T01:46:40Z\"}\n"
     "{\"deps\":[{\"a\":null,\"b\":true}],\"v\":2,\"vers\":\"9.0.0\",\"yanked\":true}\n"
     "{\"deps\":[{\"a\":null,\"b\":true}],\"v\":2,\"vers\":"
     "\"9.0.0+Refused.by.weir.it.s.too.new.version.1.0.0.is.allowed\",\"yanked\":true}\n",
     "1.0.0@1000000000 9.0.0@0 "},
    {GO "/a.com/@v/list", "v9.0.0\nv1.0.0 2001-09-09T01:46:40Z\n", "v1.0.0 2001-09-09T01:46:40Z\n",
     "v9.0.0@0 v1.0.0@0 "},
    {GEMS "/info/a",
     "---\n1-java b:>= 1|checksum:c,created_at:2001-09-09T01:46:40Z\n9 |rubygems:> 1,checksum:d\n",
     "---\n1-java b:>= 1|checksum:c,created_at:2001-09-09T01:46:40Z\n"
     "9 |checksum:d,rubygems:= 0.Refused.by.weir.it.s.too.new.version.1.is.allowed\n",
     "1@1000000000 9@0 "},
    {MAVEN "/a/c/maven-metadata.xml", METADATA, FILTERED_METADATA, "2@0 9@0 3-SNAPSHOT@0 1@0 "},
};

TEST_ROWS(a_listing_reads_the_same_wherever_it_is_split, COUNT(LISTINGS))
{
    View document = view_of(LISTINGS[row].document);
    for (size_t split = 0; split <= document.length; split++) {
        AUTO_FREE char *filtered = read_listing(LISTINGS[row].url, false, document, split);
        AUTO_FREE char *surveyed = read_listing(LISTINGS[row].url, true, document, split);
        ck_assert_str_eq(filtered, LISTINGS[row].filtered);
        ck_assert_str_eq(surveyed, LISTINGS[row].surveyed);
    }
}

TEST(cargo_s_listing_can_be_read_again_once_it_is_filtered)
{
    AUTO_FREE char *document = string_format("{\"vers\": \"9.0.0-%0150d\"}", 1);
    AUTO_FREE char *filtered = read_listing(INDEX "/1/a", false, view_of(document), 0);
    AUTO_FREE char *surveyed = read_listing(INDEX "/1/a", true, view_of(filtered), 0);
    AUTO_FREE char *twins = string_format("9.0.0-%0150d@0 9.0.0-%0150d@0 ", 1, 1);
    ck_assert_str_eq(surveyed, twins);
}

TEST(maven_s_checksum_is_that_of_the_filtered_listing)
{
    unsigned char sum[SHA_DIGEST_LENGTH];
    AUTO_BUFFER Buffer expected = {0};
    SHA1((const unsigned char *)FILTERED_METADATA, strlen(FILTERED_METADATA), sum);
    for (size_t i = 0; i < sizeof sum; i++)
        buffer_format(&expected, "%02x", sum[i]);
    AUTO_FREE char *got =
        read_listing(MAVEN "/a/c/maven-metadata.xml.sha1", false, VIEW(METADATA), 9);
    ck_assert_str_eq(got, buffer_string(&expected));
}

static const char *const UNREADABLE[][3] = {
    {INDEX "/1/a", "{\"vers\": \"1.0.0\"}\n{\"name\": \"a\"}", "line 2: it names no version"},
    {GO "/a.com/@v/list", "<html>", "line 1: it is not a version"},
    {GEMS "/info/a", "<html>", "line 1: it does not start with a version"},
    {MAVEN "/a/c/maven-metadata.xml", "<html><p/></html>", "line 1: it is not Maven's metadata"},
    {MAVEN "/a/c/maven-metadata.xml", "<!DOCTYPE a [<!ENTITY b 'c'>]><a/>", "a document type"},
    {MAVEN "/a/c/maven-metadata.xml", "<metadata><versioning>", "no element found"},
};

TEST_ROWS(an_unreadable_listing_fails_and_says_why, COUNT(UNREADABLE))
{
    AUTO_FREE char *got = read_listing(UNREADABLE[row][0], false, view_of(UNREADABLE[row][1]), 0);
    assert_contains(got, UNREADABLE[row][2]);
}

TEST(a_listing_cannot_make_its_reader_hold_much)
{
    AUTO_BUFFER Buffer document = {0};
    buffer_add(&document, VIEW("<metadata><!--"));
    memset(buffer_reserve(&document, RELEASE_LINE_LIMIT), 'a', RELEASE_LINE_LIMIT);
    buffer_commit(&document, RELEASE_LINE_LIMIT);
    AUTO_FREE char *line = read_listing(INDEX "/1/a", false, buffer_view(&document), 0);
    AUTO_FREE char *xml =
        read_listing(MAVEN "/a/c/maven-metadata.xml", false, buffer_view(&document), 0);
    assert_contains(line, "line 1 is longer than 4 MiB");
    assert_contains(xml, "more than 64 KiB between two tags");
}

#define MIRROR(of, host) \
    "<mirror><url>\r\n https://" host "/m </url><mirrorOf>" of "</mirrorOf></mirror>"
#define MIRRORS(list) "<settings xmlns='x'><mirrors>" list "</mirrors></settings>"

static const struct {
    const char *kind, *name, *contents, *allowed, *refused;
} SETTINGS[] = {
    {"cargo", "/home/.cargo/config.toml",
     "[source.crates-io]\r\nreplace-with = 'c' # ours\r\n[registries.c]\r\n"
     "index = \"sparse+https://a.example/i/\"",
     "https://a.example/i/1/a", INDEX "/1/a"},
    {"cargo", "/home/.cargo/config",
     "[source.c]\nregistry=\"sparse+https://a.example/\"\n[source.crates-io]\nreplace-with=\"c\"",
     "https://a.example/1/a", INDEX "/1/a"},
    {"cargo", "/project/.cargo/config.toml",
     "[source.c]\nregistry=\"sparse+https://a.example/\"\n[source.crates-io]\nreplace-with=\"c\"",
     INDEX "/1/a", "https://a.example/1/a"},
    {"go", "GOPROXY", "https://b.example|a.example/go,direct,c.example",
     "https://a.example/go/a.com/@v/list", "https://c.example/a.com/@v/list"},
    {"go", "/home/.config/go/env", "GOPROXY=https://a.example,direct\n",
     "https://a.example/a.com/@v/list", GO "/a.com/@v/list"},
    {"maven", "/home/.m2/settings.xml",
     MIRRORS(MIRROR("*", "b.example") MIRROR("central", "a.example")),
     "https://a.example/m/a/c/1/c-1.jar", "https://b.example/m/a/c/1/c-1.jar"},
    {"maven", "/etc/maven/settings.xml",
     MIRRORS(MIRROR("external:http:*", "b.example") MIRROR("*,!central", "b.example")),
     MAVEN "/a/c/1/c-1.jar", "https://b.example/m/a/c/1/c-1.jar"},
    {"rubygems", "/home/.gemrc",
     "---\n:sources:\n# ours\n- https://b.example/\n- 'https://a.example/'\n:other:\n- "
     "https://c.example",
     "https://a.example/info/a", "https://c.example/info/a"},
    {"rubygems", "/etc/gemrc", ":sources: [\"https://a.example\"]", "https://a.example/info/a",
     GEMS "/info/a"},
    {"rubygems", "/home/.bundle/config",
     "BUNDLE_MIRROR__HTTPS://RUBYGEMS__ORG/: \"https://a.example\"", "https://a.example/info/a",
     GEMS "/info/a"},
};

TEST_ROWS(the_host_s_settings_name_the_registry, COUNT(SETTINGS))
{
    host_has("HOME", "/home");
    host_has(SETTINGS[row].name, SETTINGS[row].contents);
    AUTO_FREE char *text = string_format("registries: [%s]", SETTINGS[row].kind);
    AUTO_FREE char *allowed = string_format("GET %s", SETTINGS[row].allowed);
    AUTO_FREE char *refused = string_format("GET %s", SETTINGS[row].refused);
    const Policy *policy = load(text);
    assert_case(policy, (Case){allowed, "allow"});
    assert_case(policy, (Case){refused, "not_allowed"});
}
