/*
 * Semantic Versioning 2.0.0, for npm, Cargo and Go. It also takes what those tools read loosely, as
 * old releases and advisories have it: a leading `v`, leading zeros, "1.2" and npm's "1.0.0beta".
 * Go's pseudo-versions are prereleases, and its "+incompatible" is build metadata, which no
 * comparison heeds.
 */
#include "policy/packages/versions/version.h"

typedef struct {
    View numbers[3];
    View prerelease;
} Semver;

/* Takes it apart. Whether the labels are well formed is left to is_valid, which runs less often. */
static bool split(View text, Semver *version)
{
    *version = (Semver){0};
    take_prefix(&text, "v");
    for (size_t i = 0; i < COUNT(version->numbers); i++) {
        if (i > 0 && !take_prefix(&text, "."))
            return text.length == 0;
        version->numbers[i] = take_digits(&text);
        if (version->numbers[i].length == 0)
            return false;
    }
    View build;
    view_cut(text, '+', &version->prerelease, &build);
    return !take_prefix(&version->prerelease, "-") || version->prerelease.length > 0;
}

static bool is_valid(View text)
{
    Semver version;
    View before, build;
    return split(text, &version) &&
           (version.prerelease.length == 0 || is_parted_by(version.prerelease, ".", "-")) &&
           (!view_cut(text, '+', &before, &build) || is_parted_by(build, ".", "-"));
}

bool is_full_semver(View version)
{
    View rest = version;
    for (int i = 0; i < 3; i++) {
        if (i > 0 && !strip_prefix(&rest, VIEW(".")))
            return false;
        bool starts_with_zero = view_starts_with(rest, VIEW("0"));
        size_t digits = take_digits(&rest).length;
        if (digits == 0 || (digits > 1 && starts_with_zero))
            return false;
    }
    return (rest.length == 0 || rest.data[0] == '-' || rest.data[0] == '+') && is_valid(version);
}

static int compare_identifiers(View a, View b)
{
    if (is_number(a) != is_number(b))
        return is_number(a) ? -1 : 1;
    return is_number(a) ? compare_numbers(a, b) : compare_bytes(a, b);
}

static int compare_prereleases(View a, View b)
{
    if (a.length == 0 || b.length == 0)
        return (a.length == 0) - (b.length == 0);
    while (a.length > 0 && b.length > 0) {
        View left, right;
        view_cut(a, '.', &left, &a);
        view_cut(b, '.', &right, &b);
        int order = compare_identifiers(left, right);
        if (order)
            return order;
    }
    return (a.length > 0) - (b.length > 0);
}

static int compare(View a, View b)
{
    Semver left, right;
    split(a, &left);
    split(b, &right);
    for (size_t i = 0; i < COUNT(left.numbers); i++) {
        int order = compare_numbers(left.numbers[i], right.numbers[i]);
        if (order)
            return order;
    }
    return compare_prereleases(left.prerelease, right.prerelease);
}

static bool is_prerelease(View text)
{
    Semver version;
    return split(text, &version) && version.prerelease.length > 0;
}

const VersionOrder SEMVER_ORDER = {is_valid, compare, is_prerelease};
