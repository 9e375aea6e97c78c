#include "policy/registries/git_wire.h"

#include <fnmatch.h>

#include "base/cursor.h"
#include "base/memory.h"
#include "base/text.h"
#include "policy/scan.h"

enum { REF_LIMIT = 255, VALUE_LIMIT = 128, CAPABILITIES_LIMIT = 512, PACKET_LIMIT = 65520 };

typedef enum { PACKET_LINE, PACKET_FLUSH, PACKET_DELIMITER, PACKET_CUT, PACKET_BAD } PacketType;

/* A reader that stands on one packet (gitprotocol-common(5)). */
typedef struct {
    Cursor cursor;
    PacketType type;
    View line; /* without its line feed; empty for other types */
    bool has_feed;
} Packets;

static void advance(Packets *packets)
{
    static const char DIGITS[16] = "0123456789abcdef";
    *packets = (Packets){packets->cursor, .type = PACKET_BAD};
    View prefix = cursor_bytes(&packets->cursor, 4);
    size_t length = 0;
    for (size_t i = 0; i < prefix.length; i++) {
        const char *digit = memchr(DIGITS, prefix.data[i], sizeof DIGITS);
        if (!digit)
            return;
        length = length * 16 + (size_t)(digit - DIGITS);
    }
    if (length > 4 && length <= PACKET_LIMIT) {
        View line = cursor_bytes(&packets->cursor, length - 4);
        packets->type = PACKET_LINE;
        packets->has_feed = view_ends_with(line, VIEW("\n"));
        packets->line = view_first(line, line.length - packets->has_feed);
    } else if (length <= 1) {
        packets->type = length == 0 ? PACKET_FLUSH : PACKET_DELIMITER;
    }
    if (packets->cursor.failed)
        packets->type = PACKET_CUT;
}

static Packets packets_of(View body)
{
    Packets packets = {.cursor = cursor_over(body)};
    advance(&packets);
    return packets;
}

static bool is_id(View text)
{
    return is_hex(text, 40) || is_hex(text, 64);
}

static bool is_count(View text)
{
    uint64_t number;
    return text.length <= 20 && view_to_number(text, &number);
}

static bool is_label(View text)
{
    return text.length <= VALUE_LIMIT && is_made_of(text, "-._~+/:=%(),@");
}

/* Any part of a ref's name, perhaps with stars. */
static bool is_ref_text(View text)
{
    for (size_t i = 0; i < text.length; i++)
        if ((uint8_t)text.data[i] <= ' ' || strchr("~^:?[\\\x7f", text.data[i]))
            return false;
    return text.length <= REF_LIMIT && text_is_utf8(text) && !view_contains(text, VIEW("..")) &&
           !view_contains(text, VIEW("@{"));
}

bool git_is_ref_pattern(View pattern)
{
    return view_starts_with(pattern, VIEW("refs/")) && is_ref_text(pattern) &&
           !view_contains(pattern, VIEW("//")) && !view_contains(pattern, VIEW("/.")) &&
           !view_contains(pattern, VIEW(".lock/")) && !ends_in_one_of(pattern, "/ . .lock");
}

static bool is_capability(View word, const char *plain_ones)
{
    if (strip_prefix(&word, VIEW("agent=")) || strip_prefix(&word, VIEW("session-id=")) ||
        strip_prefix(&word, VIEW("promisor-remote=")))
        return is_label(word);
    return is_one_of(word, "object-format=sha1 object-format=sha256") ||
           is_one_of(word, plain_ones);
}

static bool are_capabilities(View words, const char *plain_ones)
{
    if (words.length > CAPABILITIES_LIMIT)
        return false;
    for (View word; view_next(&words, ' ', &word);)
        if (word.length > 0 && !is_capability(word, plain_ones))
            return false;
    return true;
}

/* A line of a fetch: a keyword, and a value if it has a test for one. Tables end in {0}. */
typedef struct {
    const char *keywords;
    bool (*is_value)(View value);
} Argument;

static const Argument FETCH_ARGUMENTS[] = {
    {"have want shallow", is_id},
    {"deepen deepen-since", is_count},
    {"deepen-not want-ref", is_ref_text},
    {"filter packfile-uris", is_label},
    {"done thin-pack no-progress include-tag ofs-delta deepen-relative sideband-all wait-for-done",
     NULL},
    {0},
};
static const Argument LISTING_ARGUMENTS[] = {
    {"ref-prefix", is_ref_text}, {"peel symrefs unborn", NULL}, {0}};
static const Argument NO_ARGUMENTS[] = {{0}};

static bool read_argument(View line, const Argument *arguments, GitFetch *fetch)
{
    View keyword, value;
    bool has_value = view_cut(line, ' ', &keyword, &value);
    while (arguments->keywords && !is_one_of(keyword, arguments->keywords))
        arguments++;
    if (!fetch->wanted.length && is_one_of(keyword, "want"))
        fetch->wanted = value;
    fetch->brings_pack |= is_one_of(keyword, "have done");
    return arguments->keywords &&
           (arguments->is_value ? has_value && arguments->is_value(value) : !has_value);
}

/* Versions 0 and 1: the first want has the capabilities, and flushes part the rounds. */
static bool read_old_fetch(Packets *packets, GitFetch *fetch)
{
    static const char CAPABILITIES[] =
        "multi_ack multi_ack_detailed no-done thin-pack side-band side-band-64k ofs-delta shallow "
        "deepen-since deepen-not deepen-relative no-progress include-tag filter "
        "allow-tip-sha1-in-want allow-reachable-sha1-in-want";
    View line = packets->line, capabilities;
    if (!strip_prefix(&line, VIEW("want ")))
        return false;
    view_cut(line, ' ', &fetch->wanted, &capabilities);
    if (!is_id(fetch->wanted) || !are_capabilities(capabilities, CAPABILITIES))
        return false;
    while (packets->cursor.rest.length > 0) {
        advance(packets);
        if (packets->type != PACKET_FLUSH && !read_argument(packets->line, FETCH_ARGUMENTS, fetch))
            return false;
    }
    return packets->type == PACKET_FLUSH || is_one_of(packets->line, "done");
}

static bool read_command(Packets *packets, const Argument *arguments, GitFetch *fetch)
{
    size_t length = 0;
    for (advance(packets); packets->type == PACKET_LINE; advance(packets))
        if ((length += packets->line.length) > CAPABILITIES_LIMIT ||
            !is_capability(packets->line, ""))
            return false;
    if (packets->type == PACKET_DELIMITER)
        for (advance(packets); packets->type == PACKET_LINE; advance(packets))
            if (!read_argument(packets->line, arguments, fetch))
                return false;
    return packets->type == PACKET_FLUSH && cursor_finished(&packets->cursor);
}

bool git_read_fetch(View body, GitFetch *fetch)
{
    *fetch = (GitFetch){0};
    Packets packets = packets_of(body);
    if (packets.type == PACKET_FLUSH) /* the probe before a chunked request */
        return cursor_finished(&packets.cursor);
    if (is_one_of(packets.line, "command=fetch"))
        return read_command(&packets, FETCH_ARGUMENTS, fetch);
    if (is_one_of(packets.line, "command=ls-refs"))
        return read_command(&packets, LISTING_ARGUMENTS, fetch);
    if (is_one_of(packets.line, "command=bundle-uri"))
        return read_command(&packets, NO_ARGUMENTS, fetch);
    return read_old_fetch(&packets, fetch);
}

/* "OLD NEW REF". Making, moving and deleting a ref are all alike. */
static bool read_update(View line, View *ref)
{
    View old, new;
    return view_cut(line, ' ', &old, &line) && view_cut(line, ' ', &new, ref) && is_id(old) &&
           is_hex(new, old.length) && git_is_ref_pattern(*ref) && !view_contains(*ref, VIEW("*"));
}

bool git_ref_is_allowed(View ref, const Strings *patterns)
{
    AUTO_BUFFER Buffer name = {0};
    buffer_add(&name, ref);
    for (size_t i = 0; i < LENGTH(patterns); i++)
        if (fnmatch(patterns->items[i], buffer_string(&name), 0) == 0)
            return true;
    return false;
}

static bool check_update(View line, const Strings *patterns, Buffer *detail)
{
    View ref;
    if (!read_update(line, &ref))
        return false;
    if (git_ref_is_allowed(ref, patterns))
        return true;
    buffer_format(detail, "%.*s is not among the allowed refs, which are", VIEW_ARGS(ref));
    for (size_t i = 0; i < patterns->count; i++)
        buffer_format(detail, "%s %s", i ? "," : "", patterns->items[i]);
    return false;
}

/* Servers join a certificate's packets before they split it into lines, so each must be one. */
static bool is_certificate_line(const Packets *packets)
{
    return packets->has_feed && !view_contains(packets->line, VIEW("\n")) &&
           !view_contains(packets->line, VIEW("\0"));
}

static bool starts_with_one_of(View line, const char *keywords)
{
    View keyword, rest;
    view_cut(line, ' ', &keyword, &rest);
    return is_one_of(keyword, keywords);
}

/* Fields, an empty line, updates, and a signature, none of whose lines can pass for an update. */
static bool check_certificate(Packets *packets, const Strings *patterns, Buffer *detail)
{
    do
        advance(packets);
    while (is_certificate_line(packets) &&
           starts_with_one_of(packets->line, "certificate pusher pushee nonce"));
    if (!is_certificate_line(packets) || packets->line.length > 0)
        return false;
    for (advance(packets); !starts_with_one_of(packets->line, "-----BEGIN"); advance(packets))
        if (!is_certificate_line(packets) || !check_update(packets->line, patterns, detail))
            return false;
    for (; is_certificate_line(packets); advance(packets)) {
        if (is_one_of(packets->line, "push-cert-end")) {
            advance(packets);
            return true;
        }
        if (view_contains(packets->line, VIEW(" ")) &&
            !starts_with_one_of(packets->line, "-----BEGIN -----END Version: Comment:"))
            return false;
    }
    return false;
}

static bool check_updates(Packets *packets, const Strings *patterns, Buffer *detail)
{
    for (View id = packets->line; strip_prefix(&id, VIEW("shallow ")) && is_id(id);
         id = packets->line)
        advance(packets);
    View first, capabilities;
    view_cut(packets->line, '\0', &first, &capabilities);
    /* With them, hosts merge into other branches or make a repository public. */
    if (view_contains(capabilities, VIEW("push-options"))) {
        buffer_add(detail, VIEW("push options can act beyond the allowed refs; leave them out"));
        return false;
    }
    if (!are_capabilities(capabilities, "report-status report-status-v2 side-band side-band-64k "
                                        "delete-refs ofs-delta quiet atomic"))
        return false;
    if (is_one_of(first, "push-cert"))
        return check_certificate(packets, patterns, detail);
    for (packets->line = first; packets->type == PACKET_LINE; advance(packets))
        if (!check_update(packets->line, patterns, detail))
            return false;
    return first.length > 0;
}

BodyCheck git_check_push(View body, bool is_whole, const Strings *patterns, Buffer *detail)
{
    static const View PACK = {"PACK", 4};
    Packets packets = packets_of(body);
    while (packets.type == PACKET_LINE)
        advance(&packets);
    View rest = packets.cursor.rest;
    if (!is_whole &&
        (packets.type == PACKET_CUT || (packets.type == PACKET_FLUSH && rest.length < PACK.length)))
        return BODY_UNDECIDED;
    if (view_equals(body, VIEW("0000"))) /* the probe before a chunked request */
        return BODY_ALLOWED;

    packets = packets_of(body);
    if (check_updates(&packets, patterns, detail) && packets.type == PACKET_FLUSH &&
        (rest.length == 0 || view_starts_with(rest, PACK)))
        return BODY_ALLOWED;
    if (buffer_length(detail) == 0)
        buffer_add(detail, VIEW("the request is not a well-formed push"));
    return BODY_REFUSED;
}

void git_list_refs(View body, Buffer *refs)
{
    AUTO_BUFFER Buffer ignored = {0};
    AUTO_FREE Strings *any = allocate(1, sizeof *any + sizeof *any->items);
    any->items[any->count++] = "*";
    if (git_check_push(body, true, any, &ignored) != BODY_ALLOWED)
        return;
    for (Packets packets = packets_of(body); packets.type == PACKET_LINE; advance(&packets)) {
        View line, capabilities, ref;
        view_cut(packets.line, '\0', &line, &capabilities);
        if (!read_update(line, &ref))
            continue;
        if (buffer_length(refs) + ref.length >= 16 * KIB) {
            buffer_truncate(refs, 0);
            buffer_add_byte(refs, '*');
            return;
        }
        if (buffer_length(refs) > 0)
            buffer_add_byte(refs, ' ');
        buffer_add(refs, ref);
    }
}
