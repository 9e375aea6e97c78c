/* An Sbom as CycloneDX 1.6 (ECMA-424). */
#include "audit/sbom/sbom.h"

#include "base/json.h"
#include "policy/packages/package.h"
#include "trace/hash.h"

static void add_identity(Json *json, View purl)
{
    Package package;
    bool is_known = package_parse_purl(purl, &package, &(Error){0});
    bool is_image = is_known && package.ecosystem == &OCI_PACKAGES;
    json_text_if_any(json, "type", view_of(is_image ? "container" : "library"));
    if (!is_known) { /* as from a later weir */
        json_text_if_any(json, "name", purl);
        return;
    }
    const char *slash = strrchr(package.name, '/');
    if (slash)
        json_text_if_any(json, "group", (View){package.name, (size_t)(slash - package.name)});
    json_text_if_any(json, "name", view_of(slash ? slash + 1 : package.name));
    json_text_if_any(json, "version", view_of(package.version));
}

static void add_component(Json *json, const Component *component, bool repeats_purl)
{
    AUTO_BUFFER Buffer reference = {0};
    buffer_add(&reference, view_of(component->purl));
    if (repeats_purl)
        buffer_format(&reference, "|%s", component->sha256);

    json_begin_object(json);
    json_text_if_any(json, "bom-ref", buffer_view(&reference));
    add_identity(json, view_of(component->purl));
    json_text_if_any(json, "purl", view_of(component->purl));
    json_begin_array(json_key(json, "hashes"));
    json_begin_object(json);
    json_text_if_any(json, "alg", VIEW("SHA-256"));
    json_text_if_any(json, "content", view_of(component->sha256));
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void add_application(Json *json, const char *name, const char *version)
{
    json_begin_object(json);
    json_text_if_any(json, "type", VIEW("application"));
    json_text_if_any(json, "name", view_of(name));
    json_text_if_any(json, "version", view_of(version));
    json_end_object(json);
}

static void add_metadata(Json *json, const Sbom *sbom)
{
    json_begin_object(json_key(json, "metadata"));
    json_text_if_any(json, "timestamp", view_of(sbom->time));
    json_begin_object(json_key(json, "tools"));
    json_begin_array(json_key(json, "components"));
    add_application(json, "weir", WEIR_VERSION);
    json_end_array(json);
    json_end_object(json);
    add_application(json_key(json, "component"), sbom->subject, NULL);

    json_begin_array(json_key(json, "properties"));
    for (View rest = buffer_view(&sbom->remarks), line; view_next(&rest, '\n', &line);) {
        json_begin_object(json);
        json_text_if_any(json, "name", VIEW("weir:incomplete"));
        json_text_if_any(json, "value", line);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

/* A UUID of version 8 (RFC 9562, section 5.8), from the hash of all that comes before it. */
static void add_serial_number(Json *json, View document)
{
    Hash hash = hash_of(document);
    const char *digits = hash.digits;
    AUTO_BUFFER Buffer urn = {0};
    buffer_format(&urn, "urn:uuid:%.8s-%.4s-8%.3s-8%.3s-%.12s", digits, digits + 8, digits + 12,
                  digits + 15, digits + 18);
    json_text_if_any(json, "serialNumber", buffer_view(&urn));
}

void sbom_add_cyclonedx(const Sbom *sbom, Buffer *out)
{
    size_t start = buffer_length(out);
    Json json = json_onto(out);
    json_begin_object(&json);
    json_text_if_any(&json, "bomFormat", VIEW("CycloneDX"));
    json_text_if_any(&json, "specVersion", VIEW("1.6"));
    json_number(json_key(&json, "version"), 1);
    add_metadata(&json, sbom);

    const Component *all = sbom->components;
    json_begin_array(json_key(&json, "components"));
    for (size_t i = 0; i < sbom->count; i++)
        add_component(&json, &all[i], i > 0 && strcmp(all[i].purl, all[i - 1].purl) == 0);
    json_end_array(&json);

    if (buffer_length(&sbom->remarks) > 0)
        json_raw(json_key(&json, "compositions"), VIEW("[{\"aggregate\":\"incomplete\"}]"));
    add_serial_number(&json, view_after(buffer_view(out), start));
    json_end_object(&json);
    buffer_add_byte(out, '\n');
}
