#include "policy/packages/package.h"

#include "policy/packages/purl.h"
#include "policy/packages/versions/version.h"

/* A NUL inside would make the text stand for another. */
static bool store(char *field, size_t size, View text)
{
    if (text.length >= size || (text.length > 0 && memchr(text.data, '\0', text.length)))
        return false;
    if (text.length > 0)
        memmove(field, text.data, text.length);
    field[text.length] = '\0';
    return true;
}

#define STORE(field, text) store((field), sizeof(field), (text))

bool package_init(Package *package, const Ecosystem *ecosystem, View name, View version)
{
    AUTO_BUFFER Buffer key = {0};
    ecosystem->normalise(name, &key);
    package->ecosystem = ecosystem;
    bool fits = name.length > 0 && STORE(package->name, name) &&
                STORE(package->key, buffer_view(&key)) && STORE(package->version, version);
    if (!fits)
        package->name[0] = package->key[0] = package->version[0] = '\0';
    package->file[0] = package->qualifiers[0] = '\0';
    return fits;
}

Package package_as_a_whole(const Package *package)
{
    Package whole = *package;
    whole.version[0] = whole.file[0] = whole.qualifiers[0] = '\0';
    return whole;
}

bool package_set_file(Package *package, View file)
{
    return STORE(package->file, file);
}

static void add_pair(Buffer *out, View key, View value)
{
    buffer_format(out, "%s%.*s=", buffer_length(out) > 0 ? "&" : "", VIEW_ARGS(key));
    buffer_add(out, value);
}

/* Adds `qualifiers` to an empty buffer, with this one in its place. */
static void merge_qualifier(View qualifiers, View key, View value, Buffer *out)
{
    AUTO_BUFFER Buffer encoded = {0};
    purl_encode(value, "", &encoded);
    bool is_placed = value.length == 0;
    View pair, other, other_value;
    while (view_next(&qualifiers, '&', &pair) && view_cut(pair, '=', &other, &other_value)) {
        int order = compare_bytes(key, other);
        if (order <= 0 && !is_placed) {
            add_pair(out, key, buffer_view(&encoded));
            is_placed = true;
        }
        if (order != 0)
            add_pair(out, other, other_value);
    }
    if (!is_placed)
        add_pair(out, key, buffer_view(&encoded));
}

bool package_qualify(Package *package, const char *key, View value)
{
    AUTO_BUFFER Buffer merged = {0};
    merge_qualifier(view_of(package->qualifiers), view_of(key), value, &merged);
    return STORE(package->qualifiers, buffer_view(&merged));
}

bool versions_equal(const Ecosystem *ecosystem, View a, View b)
{
    const VersionOrder *order = ecosystem->order;
    if (order == &DEB_ORDER) {
        a = deb_without_epoch(a);
        b = deb_without_epoch(b);
    }
    return view_equals(a, b) ||
           (order && order->is_valid(a) && order->is_valid(b) && order->compare(a, b) == 0);
}

/* An image's purl has only the last part of its name, and the whole as a qualifier. */
static View purl_name(const Package *package)
{
    const char *name = package->ecosystem->purl_is_normalised ? package->key : package->name;
    const char *slash = package->ecosystem == &OCI_PACKAGES ? strrchr(name, '/') : NULL;
    return view_of(slash ? slash + 1 : name);
}

void package_add_purl(const Package *package, Buffer *out)
{
    buffer_format(out, "pkg:%s/", package->ecosystem->type);
    purl_encode(purl_name(package), "/", out);
    if (package->version[0]) {
        buffer_add_byte(out, '@');
        purl_encode(view_of(package->version), "", out);
    }

    AUTO_BUFFER Buffer qualifiers = {0};
    if (package->ecosystem == &OCI_PACKAGES && strchr(package->key, '/'))
        merge_qualifier(view_of(package->qualifiers), VIEW("repository_url"), view_of(package->key),
                        &qualifiers);
    else
        buffer_add(&qualifiers, view_of(package->qualifiers));
    if (buffer_length(&qualifiers) > 0)
        buffer_add_byte(out, '?');
    buffer_add(out, buffer_view(&qualifiers));
}

void package_add_name(const Ecosystem *ecosystem, const Purl *purl, Buffer *out)
{
    AUTO_BUFFER Buffer url = {0}, name = {0};
    percent_decode(&name, purl->name);
    if (ecosystem == &OCI_PACKAGES)
        percent_decode(&url, purl_qualifier(purl->qualifiers, "repository_url"));

    /* Tools differ on whether the URL has a scheme, and on whether it ends in the image's name. */
    View repository = buffer_view(&url), last = {0};
    if (!take_prefix(&repository, "https://"))
        take_prefix(&repository, "http://");
    for (View segment; view_next(&repository, '/', &segment) && segment.length > 0;) {
        if (last.length > 0)
            buffer_format(out, "%.*s/", VIEW_ARGS(last));
        last = segment;
    }
    if (last.length > 0 && !view_equals_caseless(last, buffer_view(&name)))
        buffer_format(out, "%.*s/", VIEW_ARGS(last));
    buffer_add(out, buffer_view(&name));
}

static bool read_qualifiers(View qualifiers, Package *package, Error *error)
{
    View pair, key, value;
    while (view_next(&qualifiers, '&', &pair)) {
        if (pair.length == 0)
            continue;
        if (!view_cut(pair, '=', &key, &value) || !is_made_of(key, ".-_"))
            return fail(error, "a qualifier is written key=value");
        AUTO_BUFFER Buffer lower = {0}, decoded = {0};
        add_lowered(&lower, key);
        percent_decode(&decoded, value);
        if (!package_qualify(package, buffer_string(&lower), buffer_view(&decoded)))
            return fail(error, "its qualifiers are longer than %zu bytes",
                        sizeof package->qualifiers - 1);
    }
    return true;
}

bool package_parse_purl(View text, Package *package, Error *error)
{
    Purl purl;
    if (!purl_split(view_trim(text), &purl))
        return fail(error, "a package URL begins with pkg:, as in pkg:npm/left-pad@1.3.0");
    const Ecosystem *ecosystem = ecosystem_require(purl.type, error);
    if (!ecosystem)
        return false;
    if (purl.name.length == 0)
        return fail(error, "it names no package: write pkg:%s/NAME", ecosystem->type);

    AUTO_BUFFER Buffer name = {0}, version = {0};
    package_add_name(ecosystem, &purl, &name);
    percent_decode(&version, purl.version);
    if (!package_init(package, ecosystem, buffer_view(&name), buffer_view(&version)))
        return fail(error, "a name has at most %zu bytes and a version %zu, none of them NUL",
                    sizeof package->name - 1, sizeof package->version - 1);
    return read_qualifiers(purl.qualifiers, package, error);
}
