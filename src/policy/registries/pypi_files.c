/* The names of Python's distributions, and links to them. */
#include "base/encoding.h"
#include "policy/registries/pypi.h"
#include "policy/registries/timestamp.h"
#include "policy/scan.h"

enum { NOTE_LIMIT = 12 }; /* pip prints them all on one line */

/* Wheels and eggs write a dash in the name or the version as an underscore. */
static bool split_built(View stem, size_t least_dashes, size_t most_dashes, View *name,
                        View *version)
{
    size_t dashes = count_bytes(stem, '-');
    View tags;
    view_cut(stem, '-', name, version);
    view_cut(*version, '-', version, &tags);
    return dashes >= least_dashes && dashes <= most_dashes && is_digit(first_byte(*version));
}

/*
 * An older source archive may have dashes on both sides. "a-1-2" is 1-2 of a or 2 of a-1, and a
 * guess could miss a rule about the other.
 */
static bool split_source(View stem, View *name, View *version)
{
    if (count_bytes(stem, '-') == 1)
        return view_cut(stem, '-', name, version);
    size_t readings = 0;
    for (size_t i = 0; i < stem.length; i++) {
        if (stem.data[i] == '-' && PYPI_PACKAGES.order->is_valid(view_after(stem, i + 1))) {
            *name = view_first(stem, i);
            *version = view_after(stem, i + 1);
            readings++;
        }
    }
    return readings == 1;
}

static bool split_file(View file, View *name, View *version)
{
    if (strip_one_of(&file, ".whl"))
        return split_built(file, 4, 5, name, version);
    if (strip_one_of(&file, ".egg"))
        return split_built(file, 1, 7, name, version);
    return strip_one_of(&file, SOURCE_ENDINGS) && split_source(file, name, version);
}

bool pypi_parse_file(View file, Package *package)
{
    View name, version;
    return is_made_of(file, "-._+!") && split_file(file, &name, &version) &&
           is_made_of(name, "-._") && version.length > 0 &&
           package_init(package, &PYPI_PACKAGES, name, version) &&
           package_set_file(package, file) && package_qualify(package, "file_name", file);
}

/* By the URL, since that is what its download will be judged by. */
static bool parse_link(View url, Package *package)
{
    View after;
    view_cut(url, '#', &url, &after);
    view_cut(url, '?', &url, &after);
    while (view_cut(url, '/', &url, &after))
        url = after;
    AUTO_BUFFER Buffer file = {0};
    percent_decode(&file, url);
    return pypi_parse_file(buffer_view(&file), package);
}

/* These take a yanked file only when it is pinned, and then meet the refusal of its download. */
static bool honours_yanking(View user_agent)
{
    View product, major, rest;
    uint64_t number;
    view_cut(user_agent, '/', &product, &rest);
    view_cut(rest, '.', &major, &rest);
    return is_one_of(product, "uv") ||
           (is_one_of(product, "pip") && view_to_number(major, &number) && number >= 22);
}

bool pypi_pass_link(const IndexPage *page, View url, View date, Buffer *yanked)
{
    const MetadataSpec *spec = page->spec;
    Package release;
    if (!parse_link(url, &release) || strcmp(release.key, spec->resource->package.key) != 0)
        return false;
    if (page->is_survey) {
        spec->on_release(spec->context, &release, parse_timestamp(date));
        return false;
    }
    const char *refusal = spec->refusal(spec->context, &release);
    if (refusal)
        buffer_format(yanked, "Refused by weir: %s", refusal);
    return !refusal || honours_yanking(view_of(spec->user_agent));
}

/* PEP 440: words, each after one separator. pip 24 crashes on freer text, even after "===". */
static void add_as_local_version(View text, Buffer *out)
{
    for (char separator = '+'; text.length > 0; text = view_after(text, 1)) {
        char byte = text.data[0];
        if (is_made_of(view_first(text, 1), "")) {
            buffer_add(out, (View){&separator, separator != '\0'});
            buffer_add_byte(out, byte);
            separator = '\0';
        } else if (!separator) {
            separator = (char)(byte == '.' || byte == '-' ? byte : '_');
        }
    }
}

bool pypi_make_note(IndexPage *page, View url, View reason, Buffer *file, Buffer *requirement)
{
    Package release;
    if (page->note_count == NOTE_LIMIT ||
        !view_starts_with(view_of(page->spec->user_agent), VIEW("pip/")) ||
        !parse_link(url, &release) || strcmp(release.version, page->noted) == 0)
        return false;
    page->note_count++;
    memcpy(page->noted, release.version, sizeof page->noted);
    buffer_format(file, "%s-%s.tar.gz", release.key, release.version);
    buffer_add(requirement, VIEW("==0"));
    add_as_local_version(reason, requirement);
    return true;
}
