/*
 * Taking names, versions and lines apart. Letters and digits are ASCII's, and each result is a view
 * into the text that was given.
 */
#pragma once

#include "base/buffer.h"
#include "policy/words.h"

static inline bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(char byte)
{
    return ascii_lower(byte) >= 'a' && ascii_lower(byte) <= 'z';
}

static inline bool is_among(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte) != NULL;
}

/* NUL at the end. */
static inline char first_byte(View text)
{
    return (char)(text.length > 0 ? text.data[0] : '\0');
}

/* Each leaves `text` as it is, unless it has that part. */
static inline bool strip_prefix(View *text, View prefix)
{
    bool has_it = view_starts_with(*text, prefix);
    *text = view_after(*text, has_it ? prefix.length : 0);
    return has_it;
}

static inline bool strip_suffix(View *text, View suffix)
{
    bool has_it = view_ends_with(*text, suffix);
    text->length -= has_it ? suffix.length : 0;
    return has_it;
}

static inline bool strip_one_of(View *text, const char *suffixes)
{
    for (View rest = view_of(suffixes), suffix; view_next(&rest, ' ', &suffix);)
        if (strip_suffix(text, suffix))
            return true;
    return false;
}

/* As strip_prefix, but in either letter case. */
bool take_prefix(View *rest, const char *prefix);

/* Each takes from the front of `rest`, perhaps nothing. */
View take_digits(View *rest);
View take_letters(View *rest);

/* Takes all before the first of `separators`, and drops that. */
View take_part(View *rest, const char *separators);

/* Takes the next run of bytes that are not spaces or tabs. It is empty at the end. */
View take_word(View *rest);

/* Whether it is parts between `separators`, each made of letters, digits and `punctuation`. */
bool is_parted_by(View text, const char *separators, const char *punctuation);

/* Digits, however many, even none. */
bool is_number(View text);

/* Not empty. */
bool is_written_in(View text, const char *alphabet);

/* In lower case, as digests and objects' ids are written. */
bool is_hex(View text, size_t length);

size_t count_bytes(View text, char byte);
int compare_bytes(View a, View b);
int compare_caseless(View a, View b);

View without_byte_order_mark(View text);
void add_lowered(Buffer *out, View text);
