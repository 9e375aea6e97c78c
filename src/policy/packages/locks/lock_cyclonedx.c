/* CycloneDX as JSON (ECMA-424): every component, however nested, with a purl of a known type. */
#include <stdio.h>

#include "policy/packages/locks/lock_file.h"
#include "policy/packages/purl.h"
#include "policy/words.h"

typedef struct {
    Digests digests;
    bool has_unknown;
    bool are_of_go_files; /* cyclonedx-gomod gives go.sum's digest as the SHA-256 */
} Hashes;

static bool add_hashes(const JsonValue *owner, Hashes *hashes, Error *error)
{
    const JsonValue *list = json_member(owner, "hashes");
    if (list && list->kind != JSON_ARRAY && list->kind != JSON_NULL)
        return fail(error, "`hashes` is not a list");
    for (const JsonValue *hash = NULL; (hash = json_next(list, hash));) {
        View algorithm = json_member_text(hash, "alg");
        if (hashes->are_of_go_files && view_equals(algorithm, VIEW("SHA-256")))
            algorithm = VIEW("h1zip");
        if (!digest_is_known(algorithm))
            hashes->has_unknown = true;
        else if (!digests_add(&hashes->digests, algorithm, json_member_text(hash, "content"),
                              DIGEST_HEX, error))
            return false;
    }
    return true;
}

/* Some tools give the digest with the place that the file came from. */
static bool gather_hashes(const JsonValue *component, Hashes *hashes, Error *error)
{
    const JsonValue *references = json_member(component, "externalReferences");
    for (const JsonValue *reference = NULL; (reference = json_next(references, reference));)
        if (view_equals(json_member_text(reference, "type"), VIEW("distribution")) &&
            !add_hashes(reference, hashes, error))
            return false;
    return add_hashes(component, hashes, error) &&
           (!hashes->has_unknown || buffer_length(&hashes->digests.list) > 0 ||
            fail(error, "weir cannot check any of this component's hashes; add a SHA-256"));
}

/* An image's tag is listed too, for as long as it stands for the manifest with that digest. */
static bool add_tag(LockFile *file, const Package *image, Error *error)
{
    AUTO_BUFFER Buffer tag = {0};
    percent_decode(&tag, purl_qualifier(view_of(image->qualifiers), "tag"));
    View algorithm, digest;
    Package tagged;
    if (image->ecosystem != &OCI_PACKAGES || !is_made_of(buffer_view(&tag), "-._") ||
        !view_cut(view_of(image->version), ':', &algorithm, &digest) ||
        !package_init(&tagged, image->ecosystem, view_of(image->name), buffer_view(&tag)))
        return true;
    AUTO_DIGESTS Digests digests = {0};
    return digests_add(&digests, algorithm, digest, DIGEST_HEX, error) &&
           inventory_add(file->inventory, &tagged, buffer_view(&digests.list), error);
}

static bool add_component(LockFile *file, const JsonValue *component, Error *error)
{
    View text = view_trim(json_member_text(component, "purl"));
    Purl purl;
    if (text.length == 0 || (purl_split(text, &purl) && !ecosystem_find(purl.type)))
        return true;
    Package package;
    if (!package_parse_purl(text, &package, error))
        return fail_while(error, "this component's purl");

    View version = json_member_text(component, "version");
    if (!package.version[0] && version.length < sizeof package.version && version.length > 0)
        snprintf(package.version, sizeof package.version, "%.*s", VIEW_ARGS(version));
    /* Scanners find things on disks that stand for no download, such as one without a version. */
    if (!inventory_can_hold(&package))
        return true;

    Hashes hashes = {.are_of_go_files =
                         package.ecosystem == &GO_PACKAGES &&
                         view_equals(purl_qualifier(purl.qualifiers, "type"), VIEW("module"))};
    bool is_added =
        gather_hashes(component, &hashes, error) &&
        inventory_add(file->inventory, &package, buffer_view(&hashes.digests.list), error) &&
        add_tag(file, &package, error);
    digests_free(&hashes.digests);
    return is_added;
}

static bool read_components(LockFile *file, const JsonValue *root, const JsonValue *parent,
                            Error *error)
{
    const JsonValue *list = json_member(parent, "components");
    if (list && list->kind != JSON_ARRAY && list->kind != JSON_NULL) {
        fail(error, "`components` is not a list");
        return lock_file_blame(file, root, list);
    }
    for (const JsonValue *component = NULL; (component = json_next(list, component));) {
        if (!add_component(file, component, error))
            return lock_file_blame(file, root, component);
        if (!read_components(file, root, component, error))
            return false;
    }
    return true;
}

bool read_cyclonedx(LockFile *file, Error *error)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *root = lock_file_read_json(file, &tree, error);
    if (!root)
        return false;
    if (!view_equals(json_member_text(root, "bomFormat"), VIEW("CycloneDX")))
        return fail(error, "its bomFormat is not CycloneDX");
    return read_components(file, root, root, error);
}
