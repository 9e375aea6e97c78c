/*
 * Two spellings of a name share a key if the registry would serve one package for both. Then
 * neither slips past a deny, and an allow opens nothing else.
 */
#include "policy/packages/ecosystem.h"

#include "policy/packages/versions/version.h"

/* npm and RubyGems have old packages whose names differ only in case. */
static void keep_name(View name, Buffer *out)
{
    buffer_add(out, name);
}

static void lower_name(View name, Buffer *out)
{
    add_lowered(out, name);
}

/* PEP 503. */
static void normalise_pypi(View name, Buffer *out)
{
    for (size_t i = 0; i < name.length; i++) {
        if (!is_among(name.data[i], "-_."))
            buffer_add_byte(out, ascii_lower(name.data[i]));
        else if (i == 0 || !is_among(name.data[i - 1], "-_."))
            buffer_add_byte(out, '-');
    }
}

static void normalise_cargo(View name, Buffer *out)
{
    for (size_t i = 0; i < name.length; i++)
        buffer_add_byte(out, (char)(name.data[i] == '_' ? '-' : ascii_lower(name.data[i])));
}

/* Build files and advisories write "group:artifact". */
static void normalise_maven(View name, Buffer *out)
{
    for (size_t i = 0; i < name.length; i++)
        buffer_add_byte(out, (char)(name.data[i] == ':' ? '/' : name.data[i]));
}

/* Without the vendor, which can only be guessed from an archive's URL. */
static void normalise_deb(View name, Buffer *out)
{
    View vendor, own;
    lower_name(view_cut(name, '/', &vendor, &own) ? own : name, out);
}

/* Docker Hub has several hosts, and keeps an image without an owner under "library". */
static void normalise_oci(View name, Buffer *out)
{
    static const char *const HUB[] = {"docker.io/", "index.docker.io/", "registry-1.docker.io/",
                                      "registry.hub.docker.com/"};
    for (size_t i = 0; i < COUNT(HUB); i++) {
        if (take_prefix(&name, HUB[i])) {
            buffer_add(out, view_of(HUB[0]));
            if (is_made_of(name, "._-"))
                buffer_add(out, VIEW("library/"));
            break;
        }
    }
    lower_name(name, out);
}

static void normalise_git(View name, Buffer *out)
{
    View suffix = VIEW(".git");
    if (name.length > suffix.length &&
        view_equals_caseless(view_after(name, name.length - suffix.length), suffix))
        name.length -= suffix.length;
    lower_name(name, out);
}

const Ecosystem NPM_PACKAGES = {"npm", "npm", keep_name, &SEMVER_ORDER, false};
const Ecosystem PYPI_PACKAGES = {"pypi", "PyPI", normalise_pypi, &PYPI_ORDER, true};
const Ecosystem CARGO_PACKAGES = {"cargo", "crates.io", normalise_cargo, &SEMVER_ORDER, false};
/* Go tells cases apart, but the code hosts behind its proxy do not, and many SBOMs lower them. */
const Ecosystem GO_PACKAGES = {"golang", "Go", lower_name, &SEMVER_ORDER, false};
const Ecosystem MAVEN_PACKAGES = {"maven", "Maven", normalise_maven, &MAVEN_ORDER, true};
const Ecosystem GEM_PACKAGES = {"gem", "RubyGems", keep_name, &GEM_ORDER, false};
const Ecosystem DEB_PACKAGES = {"deb", NULL, normalise_deb, &DEB_ORDER, false};
const Ecosystem CONDA_PACKAGES = {"conda", NULL, lower_name, &CONDA_ORDER, false};
const Ecosystem OCI_PACKAGES = {"oci", NULL, normalise_oci, NULL, true};
const Ecosystem GIT_PACKAGES = {"git", NULL, normalise_git, NULL, false};

const Ecosystem *const ECOSYSTEMS[] = {
    &NPM_PACKAGES, &PYPI_PACKAGES, &CARGO_PACKAGES, &GO_PACKAGES,  &MAVEN_PACKAGES,
    &GEM_PACKAGES, &DEB_PACKAGES,  &CONDA_PACKAGES, &OCI_PACKAGES, &GIT_PACKAGES,
    NULL,
};

const Ecosystem *ecosystem_find(View type)
{
    for (const Ecosystem *const *each = ECOSYSTEMS; *each; each++)
        if (view_equals_caseless(type, view_of((*each)->type)))
            return *each;
    return NULL;
}

const Ecosystem *ecosystem_require(View type, Error *error)
{
    static const struct {
        const char *written, *type;
    } MISTAKES[] = {
        {"pip", "pypi"},
        {"python", "pypi"},
        {"crates", "cargo"},
        {"crate", "cargo"},
        {"go", "golang"},
        {"mvn", "maven"},
        {"rubygems", "gem"},
        {"apt", "deb"},
        {"debian", "deb"},
        {"docker", "oci"},
        {"github", "git/github.com"},
        {"gitlab", "git/gitlab.com"},
        {"bitbucket", "git/bitbucket.org"},
    };
    const Ecosystem *ecosystem = ecosystem_find(type);
    if (ecosystem)
        return ecosystem;
    for (size_t i = 0; i < COUNT(MISTAKES); i++) {
        if (view_equals_caseless(type, view_of(MISTAKES[i].written))) {
            fail(error, "write pkg:%s/ in place of pkg:%s/", MISTAKES[i].type, MISTAKES[i].written);
            return NULL;
        }
    }
    AUTO_BUFFER Buffer types = {0};
    for (const Ecosystem *const *each = ECOSYSTEMS; *each; each++)
        buffer_format(&types, "%s%s", each == ECOSYSTEMS ? "" : ", ", (*each)->type);
    fail(error, "the type after pkg: is one of %s", buffer_string(&types));
    return NULL;
}
