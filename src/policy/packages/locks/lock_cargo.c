/*
 * Cargo.lock, in the part of TOML that Cargo writes: a `key = "text"` to a line. Checksums are in
 * each [[package]], but for version 1, which has them under [metadata].
 */
#include "policy/packages/locks/lock_file.h"
#include "policy/scan.h"

typedef struct {
    View header;
    size_t line;
    View name, version, source, checksum;
} Section;

static bool add_crate(LockFile *file, const Section *crate, Error *error)
{
    if (crate->name.length == 0 || crate->version.length == 0)
        return fail(error, "this package lacks a name or a version");
    if (!view_starts_with(crate->source, VIEW("registry+")) &&
        !view_starts_with(crate->source, VIEW("sparse+")))
        return true;
    AUTO_DIGESTS Digests digests = {0};
    bool has_checksum = crate->checksum.data && !view_equals(crate->checksum, VIEW("<none>"));
    return (!has_checksum ||
            digests_add(&digests, VIEW("sha256"), crate->checksum, DIGEST_HEX, error)) &&
           lock_file_add(file, &CARGO_PACKAGES, crate->name, crate->version, &digests, error);
}

static bool end_section(LockFile *file, const Section *section, Error *error)
{
    if (!view_equals(section->header, VIEW("[[package]]")) || add_crate(file, section, error))
        return true;
    file->line = section->line;
    return false;
}

static bool unquote(View *text, Error *error)
{
    View quote = view_first(*text, 1), after;
    return ((view_equals(quote, VIEW("\"")) || view_equals(quote, VIEW("'"))) &&
            view_cut(view_after(*text, 1), quote.data[0], text, &after)) ||
           fail(error, "Cargo writes text in quotes here");
}

/* "checksum NAME VERSION (SOURCE)" = "DIGEST" */
static bool read_old_checksum(LockFile *file, View line, Error *error)
{
    View key = line;
    if (!unquote(&key, error))
        return false;
    View equals = view_after(line, key.length + 2);
    Section crate = {0};
    view_cut(equals, '=', &equals, &crate.checksum);
    crate.checksum = view_trim(crate.checksum);
    take_word(&key);
    crate.name = take_word(&key);
    crate.version = take_word(&key);
    crate.source = view_after(key, 1);
    return unquote(&crate.checksum, error) && add_crate(file, &crate, error);
}

static bool read_pair(Section *section, View line, Error *error)
{
    View key, value;
    if (!view_cut(line, '=', &key, &value))
        return fail(error, "this is neither `key = value` nor a [header]");
    key = view_trim(key);
    value = view_trim(value);
    View *field = view_equals(key, VIEW("name"))       ? &section->name
                  : view_equals(key, VIEW("version"))  ? &section->version
                  : view_equals(key, VIEW("source"))   ? &section->source
                  : view_equals(key, VIEW("checksum")) ? &section->checksum
                                                       : NULL;
    if (!field || section->header.length == 0)
        return true;
    if (field->data)
        return fail(error, "this key is here twice; is a [[package]] missing above it?");
    *field = value;
    return unquote(field, error);
}

static bool read_line(LockFile *file, Section *section, View line, Error *error)
{
    if (view_starts_with(line, VIEW("["))) {
        if (!end_section(file, section, error))
            return false;
        View comment;
        *section = (Section){.line = file->line};
        view_cut(line, '#', &line, &comment);
        section->header = view_trim(line);
        return view_ends_with(section->header, VIEW("]")) ||
               fail(error, "this header is cut short");
    }
    if (view_starts_with(line, VIEW("\"checksum ")))
        return read_old_checksum(file, line, error);
    /* Besides comments, these are the items and the end of a list of dependencies. */
    return line.length == 0 || strchr("#\"']", line.data[0]) || read_pair(section, line, error);
}

bool read_cargo_lock(LockFile *file, Error *error)
{
    Section section = {0};
    for (View rest = file->text, line; lock_file_next_line(file, &rest, &line);)
        if (!read_line(file, &section, view_trim(line), error))
            return false;
    if (section.header.length == 0) {
        file->line = 0;
        return fail(error, "it has no [[package]]; run `cargo generate-lockfile`");
    }
    return end_section(file, &section, error);
}
