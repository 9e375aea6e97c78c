#include "policy/packages/locks/selection.h"

#include "policy/packages/purl.h"
#include "policy/words.h"

/* What tells the files of a version apart. */
static const struct Trait {
    const Ecosystem *ecosystem;
    const char *key;
    const char *usual;      /* what its absence means, and so the file that a bare digest is of */
    const char *companions; /* values that come with any listed file, parted by spaces */
    bool is_file;           /* a request has it as Package.file */
} TRAITS[] = {
    {&PYPI_PACKAGES, "file_name", NULL, "", true},
    {&GO_PACKAGES, "file", "zip", "mod info", true},
    {&MAVEN_PACKAGES, "type", "jar", "pom module", false},
    {&MAVEN_PACKAGES, "classifier", "", "", false},
    {&GEM_PACKAGES, "platform", "ruby", "", false},
    {&DEB_PACKAGES, "arch", NULL, "", false},
    {&CONDA_PACKAGES, "build", NULL, "", false},
    {&CONDA_PACKAGES, "subdir", NULL, "", false},
    {&CONDA_PACKAGES, "type", NULL, "", false},
};

/* Maven's types that are kept in a file that ends in .jar. */
static const char JAR_TYPES[] = "bundle ejb java-source javadoc maven-plugin test-jar";

/* Percent-encoded, and empty where the package does not say. */
static View value_of(const struct Trait *trait, const Package *package, Buffer *storage)
{
    if (trait->is_file && package->file[0]) {
        purl_encode(view_of(package->file), "", storage);
        return buffer_view(storage);
    }
    View value = purl_qualifier(view_of(package->qualifiers), trait->key);
    return trait->ecosystem == &MAVEN_PACKAGES && view_equals(view_of(trait->key), VIEW("type")) &&
                   is_one_of(value, JAR_TYPES)
               ? VIEW("jar")
               : value;
}

void selection_add(const Package *listed, bool has_digests, Buffer *out)
{
    size_t start = buffer_length(out);
    for (const struct Trait *trait = TRAITS; trait < TRAITS + COUNT(TRAITS); trait++) {
        if (trait->ecosystem != listed->ecosystem)
            continue;
        AUTO_BUFFER Buffer storage = {0};
        View value = value_of(trait, listed, &storage);
        if (value.length == 0 && has_digests)
            value = view_of(trait->usual);
        if (value.length > 0)
            buffer_format(out, "%c%s=%.*s", buffer_length(out) == start ? '?' : '&', trait->key,
                          VIEW_ARGS(value));
    }
}

Selects selection_match(View selection, const Package *wanted)
{
    bool differs = false, is_companion = false;
    for (const struct Trait *trait = TRAITS; trait < TRAITS + COUNT(TRAITS); trait++) {
        if (trait->ecosystem != wanted->ecosystem || selection.length == 0)
            continue;
        AUTO_BUFFER Buffer storage = {0};
        View listed = purl_qualifier(selection, trait->key);
        View value = value_of(trait, wanted, &storage);
        /* With no file, the version as a whole is meant. */
        if (value.length == 0 && !wanted->file[0])
            continue;
        if (trait->usual) {
            listed = listed.length > 0 ? listed : view_of(trait->usual);
            value = value.length > 0 ? value : view_of(trait->usual);
        } else if (listed.length == 0 || value.length == 0) {
            continue;
        }
        differs |= !view_equals(listed, value);
        is_companion |= is_one_of(value, trait->companions);
    }
    return !differs ? SELECTS_FILE : is_companion ? SELECTS_COMPANION : SELECTS_OTHER;
}
