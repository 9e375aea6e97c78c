/*
 * Registries: a request by its kind's grammar, and then its body or its metadata.
 *
 * An input is a byte for the kind, a byte for the size of pieces, and four sections: "METHOD
 * TARGET", the client's User-Agent, the metadata's Content-Type, and the body. After the kinds come
 * two more choices, for what names a package: versions and purls.
 */
#include "base/memory.h"
#include "policy/packages/pattern.h"
#include "policy/registries/git_wire.h"
#include "policy/registries/resource.h"
#include "support/fuzz.h"
#include "support/host.h"

static const char POLICY[] =
    "version: 1\n"
    "packages: {deny: ['pkg:*/evil*']}\n"
    "registries:\n"
    "- {kind: npm, url: 'https://npm.example', mirror: 'https://mirror.example/npm'}\n"
    "- {kind: pypi, url: 'https://pypi.example/simple', mirror: 'https://mirror.example/simple'}\n"
    "- {kind: cargo, url: 'https://cargo.example/index'}\n"
    "- {kind: go, url: 'https://go.example'}\n"
    "- {kind: maven, url: 'https://maven.example', mirror: 'https://mirror.example/maven'}\n"
    "- {kind: rubygems, url: 'https://rubygems.example'}\n"
    "- {kind: oci, url: 'https://oci.example/acme', tokens: 'https://oci.example/token',\n"
    "   mirror: 'https://mirror.example/images'}\n"
    "- {kind: git, url: 'https://git.example/acme', push: ['refs/heads/agent/*']}\n"
    "- {kind: apt, url: 'https://apt.example'}\n"
    "- {kind: conda, url: 'https://conda.example/main'}\n";

#define OPENING "allow: [{host: '*.example'}]\n"

/* With `is_open`, a rule also allows all else on the registries' hosts. */
static const Policy *the_policy(bool is_open)
{
    static const Policy *policies[2];
    if (!policies[is_open]) {
        AUTO_REMARKS Remarks remarks = {0};
        AUTO_FREE char *text = string_format("%s%s", POLICY, is_open ? OPENING : "");
        policies[is_open] = fuzz_load(view_of(text), (View){0}, &remarks);
    }
    REQUIRE(policies[is_open]);
    return policies[is_open];
}

/* What the log says of a package must lead back to it, or a rule made from the log would miss. */
static void check_purl(const Package *package)
{
    AUTO_BUFFER Buffer purl = {0};
    package_add_purl(package, &purl);
    Package parsed;
    REQUIRE(package_parse_purl(buffer_view(&purl), &parsed, &(Error){0}));
    REQUIRE(parsed.ecosystem == package->ecosystem);
    REQUIRE(strcmp(parsed.key, package->key) == 0);
    REQUIRE(strcmp(parsed.version, package->version) == 0);
}

/* One pass of a document through a kind's filter or survey. */
typedef struct {
    BodyFilter *filter;
    Buffer out; /* a survey's is its releases, a line for each */
    bool is_sound, has_refused;
} Reading;

static void reading_free(Reading *reading)
{
    buffer_free(&reading->out);
}
#define AUTO_READING __attribute__((cleanup(reading_free)))

static const char *refuse_nines(UNUSED void *context, const Package *release)
{
    return strchr(release->version, '9') ? "it's <too> \"new\", | by\\far\n" : NULL;
}

static void note_release(void *context, const Package *release, Microseconds published)
{
    Reading *reading = context;
    reading->has_refused |= refuse_nines(NULL, release) != NULL;
    package_add_purl(release, &reading->out);
    buffer_format(&reading->out, " %lld\n", (long long)published);
}

static bool take_piece(void *context, View piece)
{
    Reading *reading = context;
    while (piece.length > 0) {
        size_t offered = piece.length, before = buffer_length(&reading->out);
        if (!reading->filter->take(reading->filter, &piece, &reading->out, &(Error){0}))
            return false;
        REQUIRE(piece.length < offered || buffer_length(&reading->out) > before);
    }
    return true;
}

typedef BodyFilter *Opener(const MetadataSpec *spec);

static Reading read_document(Opener *open, MetadataSpec spec, View document, size_t size)
{
    Reading reading = {0};
    spec.context = &reading;
    reading.filter = open(&spec);
    if (reading.filter) {
        reading.is_sound = fuzz_in_pieces(document, size, take_piece, &reading) &&
                           reading.filter->finish(reading.filter, &reading.out, &(Error){0});
        reading.filter->free(reading.filter);
    }
    return reading;
}

static Reading read_whole_and_split(Opener *open, MetadataSpec spec, View document, size_t size)
{
    Reading whole = read_document(open, spec, document, 0);
    AUTO_READING Reading split = read_document(open, spec, document, size);
    REQUIRE(whole.is_sound == split.is_sound);
    REQUIRE(!whole.is_sound || view_equals(buffer_view(&whole.out), buffer_view(&split.out)));
    return whole;
}

/* The others mark a refused release as one not to choose. */
static bool removes_releases(const RegistryKind *kind, const MetadataSpec *spec)
{
    return is_one_of(view_of(kind->name), "npm pypi go maven") && spec->user_agent[0] == '\0';
}

static void check_metadata(const RegistryKind *kind, MetadataSpec spec, View document, size_t size)
{
    if (kind->read_survey) {
        Reading survey = read_whole_and_split(kind->read_survey, spec, document, size);
        reading_free(&survey);
    }
    if (!kind->filter_listing || spec.resource->type != RESOURCE_LISTING)
        return;
    AUTO_READING Reading listing = read_whole_and_split(kind->filter_listing, spec, document, size);
    if (!listing.is_sound || !kind->read_survey || spec.resource->digest_suffix)
        return;
    AUTO_READING Reading left =
        read_document(kind->read_survey, spec, buffer_view(&listing.out), 0);
    REQUIRE(left.is_sound);
    REQUIRE(!left.has_refused || !removes_releases(kind, &spec));
}

static BodyCheck judge_body(const RegistryKind *kind, Resource resource, View body, bool is_whole)
{
    const Reason *reason = NULL;
    AUTO_BUFFER Buffer detail = {0};
    return kind->check_body(&resource, body, is_whole, &reason, &detail);
}

static void check_body(const RegistryKind *kind, const Resource *resource, View body, size_t cut)
{
    BodyCheck whole = judge_body(kind, *resource, body, true);
    BodyCheck early = judge_body(kind, *resource, view_first(body, cut), false);
    REQUIRE(whole != BODY_UNDECIDED);
    REQUIRE(early == BODY_UNDECIDED || early == whole);
    AUTO_BUFFER Buffer refs = {0};
    git_list_refs(body, &refs);
    for (View rest = buffer_view(&refs), ref; whole == BODY_ALLOWED && view_next(&rest, ' ', &ref);)
        REQUIRE(view_starts_with(ref, VIEW("refs/heads/agent/")));
}

static bool fits_in_a_field(const Buffer *text)
{
    for (size_t i = 0; i < buffer_length(text); i++)
        if (buffer_data(text)[i] < ' ' || buffer_data(text)[i] > '~')
            return false;
    return true;
}

static void check_wording(const Resource *resource, const Request *request, View user_agent,
                          View sentence)
{
    const RegistryKind *kind = resource->site->registry->kind;
    Wording wording = {.status = 403, .reason = &REASON_PACKAGE_NOT_ALLOWED};
    if (kind->word_refusal && kind->word_refusal(resource, request, user_agent, sentence, &wording))
        REQUIRE(fits_in_a_field(&wording.content_type) && fits_in_a_field(&wording.location));
    buffer_free(&wording.content_type);
    buffer_free(&wording.body);
    buffer_free(&wording.location);
}

/* The paths that weir makes from a guest's, for requests of its own. */
static void check_own_paths(const Resource *resource, const Request *request)
{
    const RegistryKind *kind = resource->site->registry->kind;
    AUTO_BUFFER Buffer paths = {0};
    if (resource->site->mirror)
        site_add_mirrored_path(resource->site, request->path, &paths);
    SiteRole role;
    const char *accept;
    for (unsigned attempt = 0;
         names_package(resource) && kind->plan_survey &&
         kind->plan_survey(&resource->package, attempt, &role, &paths, &accept);)
        attempt++;
    REQUIRE(fits_in_a_field(&paths) && !view_contains(buffer_view(&paths), VIEW("/../")));
}

static void fuzz_registry(const Registry *registry, View input)
{
    size_t size = fuzz_choose(&input, 256);
    const Site *site = registry_next_site(the_policy(false), registry, NULL);
    Request request = {.host = &site->url.host, .port = site->url.port, .secure = true};
    view_cut(fuzz_section(&input), ' ', &request.method, &request.path);
    view_cut(request.path, '?', &request.path, &request.query);
    request.has_body = view_equals(request.method, VIEW("POST"));
    AUTO_FREE char *user_agent = string_copy(fuzz_section(&input));
    AUTO_FREE char *content_type = string_copy(fuzz_section(&input));

    Resource resource;
    bool is_allowed = !judge_request(the_policy(false), &request).refusal;
    bool is_found = resource_find(the_policy(false), &request, &resource);
    REQUIRE(!is_allowed || (is_found && resource.type != RESOURCE_NONE));
    REQUIRE(!judge_request(the_policy(true), &request).refusal || !is_allowed);
    if (is_found)
        check_wording(&resource, &request, view_of(user_agent), view_first(input, 64));
    if (!is_allowed)
        return;
    check_own_paths(&resource, &request);
    if (resource.body_is_checked)
        check_body(registry->kind, &resource, input, 2 * size);
    if (!names_package(&resource))
        return;
    check_purl(&resource.package);
    MetadataSpec spec = {&resource, content_type, user_agent, 0, note_release, refuse_nines, NULL};
    check_metadata(registry->kind, spec, input, size);
}

static int sign(int number)
{
    return (number > 0) - (number < 0);
}

static void fuzz_versions(View input)
{
    View a = fuzz_section(&input), b = fuzz_section(&input), c = input;
    for (const Ecosystem *const *ecosystem = ECOSYSTEMS; *ecosystem; ecosystem++) {
        const VersionOrder *order = (*ecosystem)->order;
        REQUIRE(versions_equal(*ecosystem, a, b) == versions_equal(*ecosystem, b, a));
        if (!order || !order->is_valid(a) || !order->is_valid(b))
            continue;
        order->is_prerelease(a);
        REQUIRE(order->compare(a, a) == 0);
        REQUIRE(sign(order->compare(a, b)) == -sign(order->compare(b, a)));
        /* Maven's rules themselves go round in a circle: 1-0rc, 1, 1-r, 1-0rc. */
        if (*ecosystem != &MAVEN_PACKAGES && order->is_valid(c) && order->compare(a, b) <= 0 &&
            order->compare(b, c) <= 0)
            REQUIRE(order->compare(a, c) <= 0);
    }
}

/* A package, and a pattern to hold it to. */
static void fuzz_purls(View input)
{
    Package package;
    PackagePattern pattern;
    __attribute__((cleanup(arena_free))) Arena arena = {0};
    Error error;
    if (!package_parse_purl(fuzz_section(&input), &package, &error))
        return;
    AUTO_BUFFER Buffer purl = {0};
    package_add_purl(&package, &purl);
    if (pattern_parse(input, &arena, &pattern, &error) && pattern_match(&pattern, &package))
        REQUIRE(!pattern.ecosystem || pattern.ecosystem == package.ecosystem);
}

void fuzz(View input)
{
    size_t count;
    const Registry *registries = policy_registries(the_policy(false), &count);
    REQUIRE(!REGISTRY_KINDS[count]); /* a new kind needs a line in POLICY */
    size_t choice = fuzz_choose(&input, count + 2);
    if (choice < count)
        fuzz_registry(&registries[choice], input);
    else
        (choice == count ? fuzz_versions : fuzz_purls)(input);
}
