#include "policy/path.h"

#include "base/text.h"

/* One way in which a server may read a path. */
typedef struct {
    bool splits_encoded; /* %2f separates segments */
    bool lax;            /* ignores letter case, and dots and spaces at the end of a segment */
} Reading;

static int hex_value(char digit)
{
    digit = ascii_lower(digit);
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* Most of every path, and the same to every server. */
static inline bool is_plain(char byte)
{
    return (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
}

static inline bool starts_with_hex_pair(View text)
{
    return text.length >= 2 && hex_value(text.data[0]) >= 0 && hex_value(text.data[1]) >= 0;
}

static inline char take_byte(View *rest)
{
    char byte = *rest->data++;
    rest->length--;
    if (byte == '%' && starts_with_hex_pair(*rest)) {
        byte = (char)(hex_value(rest->data[0]) * 16 + hex_value(rest->data[1]));
        *rest = view_after(*rest, 2);
    }
    return byte;
}

char path_take_byte(View *rest)
{
    return take_byte(rest);
}

/* Takes the rest of a character. Overlong forms have been read as dots and slashes. */
static bool take_utf8(char first, View *rest)
{
    char bytes[4] = {first};
    size_t count = 1;
    uint32_t character;
    while (count < sizeof bytes && rest->length > 0) {
        bytes[count++] = take_byte(rest);
        if (text_decode((View){bytes, count}, &character) > 0)
            return true;
    }
    return false;
}

/* A '%' is in doubt unless it was escaped and a second decoding would leave it alone. */
static bool is_doubtful_percent(bool escaped, View rest)
{
    char next = rest.length > 0 ? ascii_lower(take_byte(&rest)) : '\0';
    char after = rest.length > 0 ? take_byte(&rest) : '\0';
    return !escaped || ((hex_value(next) >= 0 || next == 'u') && hex_value(after) >= 0);
}

static bool is_doubtful(char byte, bool escaped, View *rest)
{
    switch (byte) {
    case ';':
    case '\\':
    case '?':
    case '#':
    case 0x7f:
        return true;
    case ' ':
        return !escaped;
    case '%':
        return is_doubtful_percent(escaped, *rest);
    default:
        return (uint8_t)byte < ' ' || ((uint8_t)byte >= 0x80 && !take_utf8(byte, rest));
    }
}

bool path_is_ambiguous(View path)
{
    if (path.length == 0 || path.data[0] != '/')
        return true;
    bool is_empty = true, has_name = false; /* the segment so far; a name is not just dots */
    for (View rest = view_after(path, 1); rest.length > 0;) {
        if (is_plain(rest.data[0])) {
            rest = view_after(rest, 1);
            is_empty = false;
            has_name = true;
            continue;
        }
        size_t before = rest.length;
        char byte = take_byte(&rest);
        if (byte == '/' ? !has_name : is_doubtful(byte, before - rest.length > 1, &rest))
            return true;
        is_empty = byte == '/';
        has_name = !is_empty && (has_name || (byte != '.' && byte != ' '));
    }
    return !is_empty && !has_name;
}

static View trim_segment(View segment)
{
    size_t kept = 0;
    for (View rest = segment; rest.length > 0;) {
        char byte = take_byte(&rest);
        if (byte != '.' && byte != ' ')
            kept = segment.length - rest.length;
    }
    return view_first(segment, kept);
}

/* `rest` starts with a separator. Takes that and the segment behind it. */
static View take_segment(View *rest, Reading reading)
{
    take_byte(rest);
    size_t length = 0;
    for (; length < rest->length && rest->data[length] != '/'; length++)
        if (rest->data[length] == '%' && reading.splits_encoded &&
            view_equals_caseless(view_first(view_after(*rest, length), 3), VIEW("%2f")))
            break;
    View segment = view_first(*rest, length);
    *rest = view_after(*rest, length);
    return reading.lax ? trim_segment(segment) : segment;
}

static bool take_same_byte(View *pattern, View *text, Reading reading)
{
    char expected = take_byte(pattern), actual = take_byte(text);
    return reading.lax ? ascii_lower(expected) == ascii_lower(actual) : expected == actual;
}

/* Here and below, a mismatch goes back only to the last star, which keeps the cost polynomial. */
static bool segment_matches(View pattern, View text, Reading reading)
{
    View after_star = {0}, resume = {0};
    while (text.length > 0) {
        if (pattern.length > 0 && pattern.data[0] == '*') {
            after_star = pattern = view_after(pattern, 1);
            resume = text;
        } else if (pattern.length == 0 || !take_same_byte(&pattern, &text, reading)) {
            if (resume.length == 0)
                return false;
            take_byte(&resume);
            pattern = after_star;
            text = resume;
        }
    }
    return pattern.length == 0 || view_equals(pattern, VIEW("*"));
}

/* A quick answer for most patterns that do not match: they part from the path in plain letters. */
static bool parts_early(View pattern, View path)
{
    for (size_t i = 0; i < MIN(pattern.length, path.length); i++) {
        char expected = pattern.data[i], actual = path.data[i];
        if (expected != actual || !(is_plain(expected) || expected == '/'))
            return is_plain(expected) && is_plain(actual);
    }
    return false;
}

static bool matches(View pattern, View path, Reading reading)
{
    if (parts_early(pattern, path))
        return false;
    View after_stars = {0}, resume = {0};
    while (path.length > 0) {
        bool has_more = pattern.length > 0;
        View wanted = has_more ? take_segment(&pattern, reading) : pattern;
        if (view_equals(wanted, VIEW("**"))) {
            if (pattern.length == 0)
                return true;
            after_stars = pattern;
            resume = path;
        } else if (!has_more || !segment_matches(wanted, take_segment(&path, reading), reading)) {
            if (resume.length == 0)
                return false;
            take_segment(&resume, reading);
            pattern = after_stars;
            path = resume;
        }
    }
    while (pattern.length > 0)
        if (!view_equals(take_segment(&pattern, reading), VIEW("**")))
            return false;
    return true;
}

/* Whether it has an encoded slash, other than npm's "/@scope%2fname", which always separates. */
static bool has_two_readings(View path)
{
    if (!memchr(path.data, '%', path.length))
        return false;
    bool after_scope = false;
    while (path.length > 0) {
        bool encoded = path.data[0] != '/';
        if (encoded && !after_scope)
            return true;
        View segment = take_segment(&path, (Reading){.splits_encoded = true});
        after_scope = !encoded && segment.length > 0 && take_byte(&segment) == '@';
    }
    return false;
}

bool path_surely_matches(View pattern, View path)
{
    return matches(pattern, path, (Reading){.splits_encoded = true}) &&
           (!has_two_readings(path) || matches(pattern, path, (Reading){0}));
}

static View without_final_separator(View path)
{
    if (view_equals_caseless(view_after(path, path.length - MIN(path.length, 3)), VIEW("%2f")))
        return view_first(path, path.length - 3);
    return view_first(path, path.length - (path.length > 0 && path.data[path.length - 1] == '/'));
}

static bool matches_laxly(View pattern, View path)
{
    return matches(pattern, path, (Reading){.splits_encoded = true, .lax = true}) ||
           (path.length > 0 && memchr(path.data, '%', path.length) &&
            matches(pattern, path, (Reading){.lax = true}));
}

bool path_may_match(View pattern, View path)
{
    pattern = without_final_separator(pattern);
    View bare = without_final_separator(path);
    return matches_laxly(pattern, path) ||
           (bare.length < path.length && matches_laxly(pattern, bare));
}

bool path_check_pattern(View pattern, Error *error)
{
    if (!view_starts_with(pattern, VIEW("/")))
        return fail(error, "a path starts with /, as in \"/v1/**\"");
    if (view_contains(pattern, VIEW("?")) || view_contains(pattern, VIEW("#")))
        return fail(error, "rules do not look at the query; end the path before the ? or #");
    if (view_contains(pattern, VIEW(" ")) || view_contains(pattern, VIEW(",/")))
        return fail(error, "write several paths as a list, [\"/a\", \"/b\"], and a space as %%20");
    if (view_contains(pattern, VIEW("{")) || view_contains(pattern, VIEW("/:")))
        return fail(error, "write * for a part that varies, as in \"/users/*/keys\"");
    if (path_is_ambiguous(pattern))
        return fail(error, "no request could match: a path with a dot segment, //, ;, \\ or a "
                           "stray %% is refused as ambiguous");
    while (pattern.length > 0) {
        View segment = take_segment(&pattern, (Reading){.splits_encoded = true});
        if (segment.length > 2 && view_contains(segment, VIEW("**")))
            return fail(error, "** must be a whole segment, as in \"/v1/**\"; within one, use *");
    }
    return true;
}
