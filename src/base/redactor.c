/*
 * Each secret gives a few patterns: itself, its hex, and the parts of its base64 that do not depend
 * on its neighbours. The search has three sieves, each slower than the one before.
 *
 * 1. Four bytes in each stretch as long as the shortest pattern. Unless all belong in a word, no
 *    secret spans them. Little of a binary or compressed file gets further.
 * 2. Each pair of bytes, in a table of those that can begin a spelling.
 * 3. A walk down the sorted patterns that undoes escapes, and never goes back.
 *
 * A byte is walked over once for each beginning of a secret that is under way at it. So time is
 * linear in the text, whoever writes that, and more only for a secret that repeats its own start.
 */
#include <ctype.h>
#include <stdlib.h>

#include "base/encoding.h"
#include "base/escapes.h"
#include "base/memory.h"
#include "base/redactor_search.h"

enum { SAMPLE = 4, BLOCK = 8 };
enum { IN_WORD = 1, STARTS_SPELLING = 2, STARTS_PATTERN = 4 }; /* of a pair of bytes */

typedef struct {
    uint8_t *bytes;
    size_t length;
} Pattern;

struct Redactor {
    Pattern *patterns; /* sorted */
    size_t count;
    size_t shortest, longest;
    bool in_word[1 << 8];
    uint8_t pairs[1 << 16];
};

Redactor *redactor_new(void)
{
    return NEW(Redactor);
}

void redactor_free(Redactor *redactor)
{
    if (!redactor)
        return;
    for (size_t i = 0; i < redactor->count; i++) {
        explicit_bzero(redactor->patterns[i].bytes, redactor->patterns[i].length);
        free(redactor->patterns[i].bytes);
    }
    free(redactor->patterns);
    explicit_bzero(redactor, sizeof *redactor);
    free(redactor);
}

static uint16_t pair_at(const void *bytes)
{
    uint16_t pair;
    memcpy(&pair, bytes, sizeof pair);
    return pair;
}

static uint16_t pair_of(int first, int second)
{
    return pair_at((uint8_t[]){(uint8_t)first, (uint8_t)second});
}

static void note_pair(Redactor *redactor, int first, int second)
{
    redactor->pairs[pair_of(first, second)] |= STARTS_SPELLING;
}

static void note_in_word(Redactor *redactor, int byte)
{
    if (redactor->in_word[byte])
        return;
    redactor->in_word[byte] = true;
    for (int other = 0; other <= UINT8_MAX; other++)
        if (redactor->in_word[other]) {
            redactor->pairs[pair_of(byte, other)] |= IN_WORD;
            redactor->pairs[pair_of(other, byte)] |= IN_WORD;
        }
}

static void note_beginning(Redactor *redactor, const uint8_t *pattern)
{
    int first = pattern[0], second = pattern[1];
    redactor->pairs[pair_of(first, second)] |= STARTS_PATTERN;
    const int seconds[] = {second, second == ' ' ? '+' : second, '%', '\\', '&'};
    for (size_t i = 0; i < COUNT(seconds); i++) {
        note_pair(redactor, first, seconds[i]);
        note_pair(redactor, first == ' ' ? '+' : first, seconds[i]);
    }
    note_pair(redactor, '%', "0123456789abcdef"[first >> 4]);
    note_pair(redactor, '%', "0123456789ABCDEF"[first >> 4]);
    note_pair(redactor, '\\', 'u');
    note_pair(redactor, '\\', first);
    for (const char *entity = "#algq"; *entity; entity++)
        note_pair(redactor, '&', *entity);
}

static int compare(const Pattern *pattern, View text)
{
    int order = memcmp(pattern->bytes, text.data, MIN(pattern->length, text.length));
    return order ? order : (pattern->length > text.length) - (pattern->length < text.length);
}

static void add_pattern(Redactor *redactor, View text)
{
    size_t place = 0;
    for (size_t end = redactor->count; place < end;) {
        size_t middle = place + (end - place) / 2;
        if (compare(&redactor->patterns[middle], text) < 0)
            place = middle + 1;
        else
            end = middle;
    }
    if (place < redactor->count && compare(&redactor->patterns[place], text) == 0)
        return;
    Pattern *last = APPEND(redactor->patterns, redactor->count);
    Pattern *pattern = &redactor->patterns[place];
    memmove(pattern + 1, pattern, (size_t)(last - pattern) * sizeof *pattern);
    *pattern = (Pattern){memcpy(allocate(text.length, 1), text.data, text.length), text.length};

    redactor->shortest = redactor->count > 1 ? MIN(redactor->shortest, text.length) : text.length;
    redactor->longest = MAX(redactor->longest, text.length);
    note_beginning(redactor, pattern->bytes);
    for (size_t i = 0; i < text.length; i++)
        note_in_word(redactor, pattern->bytes[i]);
}

static void add_hex(Redactor *redactor, View secret, const char *digits)
{
    AUTO_WIPE Buffer scratch = {0};
    char *hex = buffer_reserve(&scratch, 2 * secret.length);
    for (size_t i = 0; i < secret.length; i++) {
        hex[2 * i] = digits[(uint8_t)secret.data[i] >> 4];
        hex[2 * i + 1] = digits[secret.data[i] & 15];
    }
    add_pattern(redactor, (View){hex, 2 * secret.length});
}

/* RFC 4648, sections 4 and 5, for a secret that comes after `shift` other bytes. */
static void add_base64(Redactor *redactor, View secret, size_t shift)
{
    AUTO_WIPE Buffer plain = {0}, scratch = {0};
    buffer_add(&plain, (View){"..", shift});
    buffer_add(&plain, secret);
    size_t length = buffer_length(&plain), start = (8 * shift + 5) / 6, end = 8 * length / 6;
    base64_add(&scratch, buffer_view(&plain));
    char *text = allocated(buffer_data(&scratch));
    add_pattern(redactor, (View){text + start, end - start});
    for (size_t i = start; i < end; i++)
        text[i] = (char)(text[i] == '+' ? '-' : text[i] == '/' ? '_' : text[i]);
    add_pattern(redactor, (View){text + start, end - start});
}

void redactor_add(Redactor *redactor, View secret)
{
    if (secret.length < SHORTEST_REDACTED)
        return;
    for (int byte = 1; byte < 128; byte++)
        if (isalnum(byte) || strchr("+/=-_.~%\\&#;", byte))
            note_in_word(redactor, byte);
    add_pattern(redactor, secret);
    add_hex(redactor, secret, "0123456789abcdef");
    add_hex(redactor, secret, "0123456789ABCDEF");
    for (size_t shift = 0; shift < 3; shift++)
        add_base64(redactor, secret, shift);
}

bool redactor_is_empty(const Redactor *redactor)
{
    return redactor->count == 0;
}

/* The patterns that begin with the `depth` bytes read so far. */
typedef struct {
    const Pattern *first, *end;
    size_t depth;
} Walk;

static int next_of(const Pattern *pattern, size_t depth)
{
    return depth < pattern->length ? pattern->bytes[depth] : -1;
}

static const Pattern *first_from(Walk walk, int byte)
{
    while (walk.first < walk.end) {
        const Pattern *middle = walk.first + (walk.end - walk.first) / 2;
        if (next_of(middle, walk.depth) < byte)
            walk.first = middle + 1;
        else
            walk.end = middle;
    }
    return walk.first;
}

static bool advance(Walk *walk, uint8_t byte)
{
    int lowest = next_of(walk->first, walk->depth), highest = next_of(walk->end - 1, walk->depth);
    if (byte < lowest || byte > highest)
        return false;
    if (byte > lowest)
        walk->first = first_from(*walk, byte);
    if (byte < highest)
        walk->end = first_from(*walk, byte + 1);
    walk->depth++;
    return walk->first < walk->end;
}

/* The length of the longest secret at the start, with `kinds` undone. Adds those that it `*met`. */
static size_t match_as(const Redactor *redactor, View text, unsigned kinds, unsigned *met)
{
    Walk walk = {redactor->patterns, redactor->patterns + redactor->count, 0};
    size_t matched = 0;
    for (size_t at = 0; at < text.length;) {
        unsigned kind = escape_kind(text.data[at]) & kinds;
        Escape read = kind ? escape_read(view_after(text, at)) : (Escape){0};
        if (read.length > 0)
            *met |= kind;
        else
            read = (Escape){1, 1, {(uint8_t)text.data[at]}};
        at += read.length;
        for (size_t i = 0; i < read.count; i++)
            if (!advance(&walk, read.bytes[i]))
                return matched;
        if (walk.first->length == walk.depth)
            matched = at;
    }
    return matched;
}

static bool starts_pattern(const Redactor *redactor, uint8_t first, uint8_t second)
{
    return redactor->pairs[pair_of(first, second)] & STARTS_PATTERN;
}

static Escape escape_at(View text)
{
    return escape_kind(text.data[0]) ? escape_read(text) : (Escape){0};
}

static bool may_follow(const Redactor *redactor, uint8_t first, View rest)
{
    if (rest.length == 0)
        return false;
    Escape second = escape_at(rest);
    return starts_pattern(redactor, first, (uint8_t)rest.data[0]) ||
           (second.length > 0 && starts_pattern(redactor, first, second.bytes[0]));
}

/* The second sieve again, with escapes undone: some texts are made of little else. */
static bool may_begin(const Redactor *redactor, View text)
{
    if (may_follow(redactor, (uint8_t)text.data[0], view_after(text, 1)))
        return true;
    Escape first = escape_at(text);
    if (first.count > 1)
        return starts_pattern(redactor, first.bytes[0], first.bytes[1]);
    return first.count == 1 && may_follow(redactor, first.bytes[0], view_after(text, first.length));
}

/* What looks like an escape may be the secret's own bytes, so each kind is also tried as that. */
static size_t match(const Redactor *redactor, View text)
{
    unsigned met = 0;
    size_t longest = 0;
    for (unsigned literal = 0; literal <= met; literal++)
        if ((literal & met) == literal) {
            size_t length = match_as(redactor, text, ESCAPE_ANY & ~literal, &met);
            longest = MAX(longest, length);
        }
    return longest;
}

/* The first place from `at` where a secret is not ruled out by a sample, or one past `limit`. */
static size_t skip_stretches(const Redactor *redactor, const uint8_t *bytes, size_t at,
                             size_t limit)
{
    const uint8_t *pairs = redactor->pairs;
    size_t lead = redactor->shortest - SAMPLE;
    for (; at < limit; at += lead + 1) {
        const uint8_t *sample = bytes + at + lead;
        if (pairs[pair_at(sample)] & pairs[pair_at(sample + 2)] & IN_WORD)
            break;
    }
    return at;
}

static size_t skip_pairs(const Redactor *redactor, const uint8_t *bytes, size_t at, size_t limit)
{
    for (; at + BLOCK <= limit; at += BLOCK) {
        uint8_t any = 0;
#pragma GCC unroll 8
        for (size_t i = 0; i < BLOCK; i++)
            any |= redactor->pairs[pair_at(bytes + at + i)];
        if (any & STARTS_SPELLING)
            break;
    }
    while (at < limit && !(redactor->pairs[pair_at(bytes + at)] & STARTS_SPELLING))
        at++;
    return at;
}

size_t redactor_find(const Redactor *redactor, View text, size_t limit, size_t *at)
{
    enum { RUN = 64 }; /* going from one sieve to the other more often costs more than it saves */
    if (redactor->count == 0 || text.length < redactor->shortest)
        return 0;
    const uint8_t *bytes = (const uint8_t *)text.data;
    limit = MIN(limit, text.length - redactor->shortest + 1);
    for (size_t i = *at; (i = skip_stretches(redactor, bytes, i, limit)) < limit;) {
        size_t stop = MIN(i + RUN, limit);
        for (; (i = skip_pairs(redactor, bytes, i, stop)) < stop; i++) {
            View rest = view_after(text, i);
            size_t length = may_begin(redactor, rest) ? match(redactor, rest) : 0;
            if (length > 0) {
                *at = i;
                return i + length;
            }
        }
    }
    return 0;
}

bool redactor_cover(const Redactor *redactor, char *bytes, size_t length)
{
    /* Secrets may overlap, so each is covered only as far as the search has come. */
    size_t start = 0, end = 0;
    for (size_t at = 0, next; (next = redactor_find(redactor, (View){bytes, length}, length, &at));
         at++) {
        memset(bytes + start, '*', MIN(end, at) - start);
        start = at;
        end = MAX(end, next);
    }
    if (end > 0)
        memset(bytes + start, '*', end - start);
    return end > 0;
}

size_t redactor_reach(const Redactor *redactor)
{
    return ESCAPE_GROWTH * redactor->longest;
}

size_t redactor_first_word(const Redactor *redactor, View text)
{
    size_t length = 0, most = MIN(text.length, redactor_reach(redactor));
    while (length < most && redactor->in_word[(uint8_t)text.data[length]])
        length++;
    return length;
}

size_t redactor_last_word(const Redactor *redactor, View text)
{
    size_t length = 0, most = MIN(text.length, redactor_reach(redactor));
    while (length < most && redactor->in_word[(uint8_t)text.data[text.length - 1 - length]])
        length++;
    return length;
}
