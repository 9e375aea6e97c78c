#include "policy/packages/pattern.h"

#include <fnmatch.h>

#include "policy/packages/versions/version_set.h"
#include "policy/scan.h"

enum { LONGEST_PATTERN = 4096 };

/* What a key can be. One that no package can have would make a rule that never applies. */
typedef struct {
    const Ecosystem *ecosystem;
    const char *punctuation;
    size_t least_slashes, most_slashes;
    const char *form;
} NameForm;

static const NameForm FORMS[] = {
    {&NPM_PACKAGES, "*._-~!'()@/", 0, 1, "NAME, pkg:npm/@SCOPE/NAME or pkg:npm/@SCOPE/*"},
    {&PYPI_PACKAGES, "*-", 0, 0, "NAME, without extras"},
    {&CARGO_PACKAGES, "*-", 0, 0, "NAME"},
    {&GO_PACKAGES, "*._-~+/", 0, SIZE_MAX, "MODULE, with * for the modules below a path"},
    {&MAVEN_PACKAGES, "*._-+/", 1, 1, "GROUP/ARTIFACT, where either may be *"},
    {&GEM_PACKAGES, "*._-", 0, 0, "NAME"},
    {&DEB_PACKAGES, "*.+-", 0, 0, "NAME or pkg:deb/VENDOR/NAME"},
    {&CONDA_PACKAGES, "*._-+", 0, 0, "NAME, without a channel"},
    {&OCI_PACKAGES, "*._-:/", 0, SIZE_MAX, "HOST/PATH/NAME"},
    {&GIT_PACKAGES, "*._-~+:/", 1, SIZE_MAX, "HOST/OWNER/REPOSITORY"},
    {NULL, "*._-~+@/", 0, SIZE_MAX, "NAME"},
};

static bool begins_with_host(View key)
{
    View host, path;
    return view_cut(key, '/', &host, &path) &&
           (!is_made_of(host, "_-") || view_equals(host, VIEW("localhost")));
}

static bool has_form(const NameForm *form, View key)
{
    size_t slashes = count_bytes(key, '/');
    bool has_glob = view_contains(key, VIEW("*"));
    View first, path;
    view_cut(key, '/', &first, &path);
    if (!is_made_of(key, form->punctuation) || slashes > form->most_slashes ||
        (slashes < form->least_slashes && !has_glob) || view_contains(key, VIEW("//")) ||
        view_contains(key, VIEW("...")) || view_contains(slashes ? path : key, VIEW(":")))
        return false;
    if (form->ecosystem == &NPM_PACKAGES && first_byte(key) != '*')
        return first_byte(key) == '@' ? slashes == 1 || has_glob : slashes == 0;
    return form->ecosystem != &GIT_PACKAGES || slashes != 1 || begins_with_host(key);
}

static bool read_name(const Purl *purl, Arena *arena, PackagePattern *pattern, Error *error)
{
    const Ecosystem *ecosystem = pattern->ecosystem;
    const char *type = ecosystem ? ecosystem->type : "*";
    if (ecosystem && purl->name.length == 0)
        return fail(error, "it names no package: for all of them, write pkg:%s/*", type);

    AUTO_BUFFER Buffer name = {0}, key = {0};
    package_add_name(ecosystem, purl, &name);
    View written = purl->name.length > 0 ? view_trim(buffer_view(&name)) : VIEW("*");
    if (ecosystem)
        ecosystem->normalise(written, &key);
    else
        buffer_add(&key, written);

    const NameForm *form = FORMS;
    while (form->ecosystem != ecosystem)
        form++;
    View text = buffer_view(&key);
    if (!has_form(form, text))
        return fail(error, "no package has such a name: write pkg:%s/%s%s", type, form->form,
                    ecosystem && ecosystem != &GIT_PACKAGES ? ", and any version after an @" : "");

    pattern->key = arena_string(arena, text);
    pattern->lacks_origin = ecosystem == &OCI_PACKAGES && !begins_with_host(text);
    pattern->has_glob = !ecosystem || pattern->lacks_origin || view_contains(text, VIEW("*"));
    return true;
}

static bool check_qualifiers(const Purl *purl, const Ecosystem *ecosystem, Error *error)
{
    if (purl->subpath.length > 0)
        return fail(error, "a rule is about whole packages: leave out the # and what follows it");
    if (purl->has_qualifiers && ecosystem != &OCI_PACKAGES)
        return fail(error, "a rule is about every file of a version, and its only glob is *: "
                           "leave out the ? and what follows it");
    for (View rest = purl->qualifiers, pair; view_next(&rest, '&', &pair);) {
        if (!take_prefix(&pair, "repository_url=") && !take_prefix(&pair, "tag="))
            return fail(error, "leave out every qualifier but repository_url and tag");
    }
    return true;
}

static bool read_versions(const Purl *purl, Arena *arena, PackagePattern *pattern, Error *error)
{
    /* Beside a digest, a tag only says what the image was once called. */
    View written = purl->has_version ? purl->version : purl_qualifier(purl->qualifiers, "tag");
    if ((!purl->has_version && written.length == 0) || view_equals(view_trim(written), VIEW("*")))
        return true;
    if (!pattern->ecosystem)
        return fail(error, "each type has its own versions: name one, as in pkg:npm/NAME@1.2.3");
    if (pattern->ecosystem == &GIT_PACKAGES)
        return fail(error, "a fetch brings a commit's history with it, so a rule is about the "
                           "whole repository: leave out the @ and what follows it");
    AUTO_BUFFER Buffer text = {0};
    percent_decode(&text, written);
    pattern->versions = version_set_parse(pattern->ecosystem, buffer_view(&text), arena, error);
    return pattern->versions != NULL;
}

static bool ask_for_scheme(View text, Error *error)
{
    View rest = text, type = take_part(&rest, "/:");
    if (rest.length > 0 && ecosystem_find(type))
        return fail(error, "a pattern begins with pkg: so write pkg:%.*s/%.*s", VIEW_ARGS(type),
                    VIEW_ARGS(view_first(rest, 200)));
    return fail(error, "a pattern begins with pkg: and a type, as in pkg:npm/%.*s",
                VIEW_ARGS(text.length > 0 ? view_first(text, 200) : VIEW("NAME")));
}

bool pattern_parse(View text, Arena *arena, PackagePattern *pattern, Error *error)
{
    *pattern = (PackagePattern){0};
    if (text.length > LONGEST_PATTERN)
        return fail(error, "a pattern has at most %d bytes: write several", LONGEST_PATTERN);
    text = view_trim(text);
    pattern->text = arena_string(arena, text);

    Purl purl;
    if (!purl_split(text, &purl))
        return ask_for_scheme(text, error);
    if (!view_equals(purl.type, VIEW("*"))) {
        pattern->ecosystem = ecosystem_require(purl.type, error);
        if (!pattern->ecosystem)
            return false;
    }
    return check_qualifiers(&purl, pattern->ecosystem, error) &&
           read_name(&purl, arena, pattern, error) && read_versions(&purl, arena, pattern, error);
}

static bool is_all_stars(const char *key)
{
    return key[strspn(key, "*")] == '\0';
}

bool pattern_check_allowing(const PackagePattern *pattern, Error *error)
{
    if (pattern->ecosystem == &OCI_PACKAGES && pattern->lacks_origin && !is_all_stars(pattern->key))
        return fail(error,
                    "anyone can publish an image of that name: give its host too, as in "
                    "pkg:oci/docker.io/%s",
                    pattern->key);
    return true;
}

/* A key has been checked to hold no glob but `*`, which also crosses slashes. */
static bool glob_matches(const char *glob, const char *key)
{
    return fnmatch(glob, key, 0) == 0;
}

static bool matches_in_any_type(const char *glob, const Package *package)
{
    /* A deb's key drops all before a slash, which would leave a scope's glob matching every one. */
    if (package->ecosystem == &DEB_PACKAGES && strchr(glob, '/'))
        return false;
    AUTO_BUFFER Buffer own = {0};
    package->ecosystem->normalise(view_of(glob), &own);
    return glob_matches(buffer_string(&own), package->key);
}

static bool matches_image(const PackagePattern *pattern, const char *key)
{
    for (const char *slash = key; pattern->lacks_origin && (slash = strchr(slash, '/'));)
        if (glob_matches(pattern->key, ++slash))
            return true;
    View glob = view_of(pattern->key), official = view_of(key);
    return glob_matches(pattern->key, key) ||
           (take_prefix(&glob, "docker.io/") && take_prefix(&official, "docker.io/library/") &&
            glob_matches(glob.data, official.data));
}

static bool matches_name(const PackagePattern *pattern, const Package *package)
{
    if (!pattern->has_glob)
        return strcmp(pattern->key, package->key) == 0;
    if (!pattern->ecosystem)
        return matches_in_any_type(pattern->key, package);
    if (pattern->ecosystem == &OCI_PACKAGES)
        return matches_image(pattern, package->key);
    return glob_matches(pattern->key, package->key);
}

PatternMatch pattern_match(const PackagePattern *pattern, const Package *package)
{
    if ((pattern->ecosystem && pattern->ecosystem != package->ecosystem) ||
        !matches_name(pattern, package))
        return MATCH_NO;
    if (!pattern->versions)
        return MATCH_YES;
    return package->version[0] ? version_set_match(pattern->versions, package) : MATCH_MAYBE;
}

bool pattern_covers_ecosystem(const PackagePattern *pattern, const Ecosystem *ecosystem)
{
    return (!pattern->ecosystem || pattern->ecosystem == ecosystem) && !pattern->versions &&
           is_all_stars(pattern->key);
}
