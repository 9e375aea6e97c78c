/*
 * conda's VersionOrder: [epoch!]release[+local]. Release and local are components between dots or
 * underscores, and each of those is runs of digits and runs of letters.
 */
#include "policy/packages/versions/version.h"

typedef struct {
    char text[LONGEST_VERSION]; /* in lower case, and with a dot for every separator */
    View epoch, release, local;
} Version;

static bool parse(View written, Version *version)
{
    version->epoch = version->release = version->local = (View){0};
    if (written.length > sizeof version->text)
        return false;
    for (size_t i = 0; i < written.length; i++) {
        char byte = ascii_lower(written.data[i]);
        version->text[i] = (char)(is_among(byte, "-_") ? '.' : byte);
    }
    View text = {version->text, written.length};
    bool has_local = view_cut(text, '+', &text, &version->local);

    /* A final underscore is a letter, so that 1.1_ comes before openssl's 1.1a. */
    if (text.length > 0 && is_among(written.data[text.length - 1], "-_"))
        version->text[text.length - 1] = '_';

    View epoch;
    if (!view_cut(text, '!', &epoch, &version->release))
        version->release = text;
    else if (epoch.length > 0 && is_number(epoch))
        version->epoch = epoch;
    else
        return false;
    return is_parted_by(version->release, ".", "_") &&
           (!has_local || is_parted_by(version->local, ".", ""));
}

static bool is_valid(View text)
{
    Version version;
    return parse(text, &version) &&
           !(view_contains(text, VIEW("-")) && view_contains(text, VIEW("_")));
}

static View take_label(View *rest)
{
    View start = *rest;
    take_letters(rest);
    take_prefix(rest, "_");
    return view_first(start, start.length - rest->length);
}

typedef enum { RANK_DEV, RANK_WORD, RANK_NUMBER, RANK_POST } Rank;

/* An absent word counts as the number 0. */
static Rank rank_of(View word)
{
    if (word.length == 0)
        return RANK_NUMBER;
    if (view_equals(word, VIEW("post")))
        return RANK_POST;
    return view_equals(word, VIEW("dev")) ? RANK_DEV : RANK_WORD;
}

static int compare_components(View a, View b)
{
    int order = 0;
    while (!order && (a.length > 0 || b.length > 0)) {
        order = compare_numbers(take_digits(&a), take_digits(&b));
        View ours = take_label(&a), theirs = take_label(&b);
        if (!order)
            order = (int)rank_of(ours) - (int)rank_of(theirs);
        if (!order)
            order = compare_bytes(ours, theirs);
    }
    return order;
}

static int compare_parts(View a, View b)
{
    int order = 0;
    while (!order && (a.length > 0 || b.length > 0))
        order = compare_components(take_part(&a, "."), take_part(&b, "."));
    return order;
}

static int compare(View left, View right)
{
    Version a, b;
    if (!parse(left, &a) || !parse(right, &b))
        return compare_bytes(left, right);
    int order = compare_numbers(a.epoch, b.epoch);
    if (!order)
        order = compare_parts(a.release, b.release);
    return order ? order : compare_parts(a.local, b.local);
}

/* conda has no such notion. A final letter is common in releases, as in tzdata's 2024a. */
static bool is_prerelease(View text)
{
    static const char *const WORDS[] = {"dev", "alpha", "beta", "pre", "rc"};
    for (text = take_part(&text, "+"); text.length > 0; text = view_after(text, 1)) {
        View word = take_letters(&text);
        if (word.length == 1 && is_among(word.data[0], "ab") && is_digit(first_byte(text)))
            return true;
        for (size_t i = 0; i < COUNT(WORDS); i++)
            if (view_equals_caseless(word, view_of(WORDS[i])))
                return true;
    }
    return false;
}

const VersionOrder CONDA_ORDER = {is_valid, compare, is_prerelease};
