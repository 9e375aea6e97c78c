/* Every framing but HTTP's. The first byte chooses one, and the second the size of the pieces. */
#include "base/cursor.h"
#include "base/encoding.h"
#include "base/filters.h"
#include "base/memory.h"
#include "policy/registries/git_wire.h"
#include "proxy/credentials/scrub_filters.h"
#include "proxy/credentials/sigv4/chunks.h"
#include "support/fuzz.h"
#include "tap/packet.h"

#define SECRET VIEW("top/secret+1")
#define MOST_OUTPUT MIB

static Redactor *redactor;

typedef struct {
    BodyFilter *filter;
    Buffer *out;
} Run;

static bool take_piece(void *context, View piece)
{
    Run *run = context;
    Error error;
    while (piece.length > 0)
        if (buffer_length(run->out) > MOST_OUTPUT ||
            !run->filter->take(run->filter, &piece, run->out, &error))
            return false;
    return true;
}

/* Frees `filter`. */
static bool pass(BodyFilter *filter, View bytes, size_t size, Buffer *out)
{
    Error error;
    bool is_sound = fuzz_in_pieces(bytes, size, take_piece, &(Run){filter, out}) &&
                    filter->finish(filter, out, &error);
    filter->free(filter);
    return is_sound && buffer_length(out) <= MOST_OUTPUT;
}

/* Where the bytes are cut must make no difference. */
static bool pass_both_ways(BodyFilter *(*make)(void), View bytes, size_t size, Buffer *out)
{
    AUTO_BUFFER Buffer whole = {0};
    bool is_sound = pass(make(), bytes, size, out);
    REQUIRE(is_sound == pass(make(), bytes, 0, &whole));
    REQUIRE(!is_sound || view_equals(buffer_view(out), buffer_view(&whole)));
    return is_sound;
}

static void ethernet(View bytes, UNUSED size_t size)
{
    Packet packet = packet_describe(bytes);
    REQUIRE(packet.protocol[0] &&
            strnlen(packet.protocol, sizeof packet.protocol) < sizeof packet.protocol);
    REQUIRE(packet.has_address || (!packet.port && !packet.forged_source));
}

/*
 * RFC 6455, sections 5.2 and 5.4. Adds the payloads, with a line feed after each message. False if
 * a message begins within another, which ends the connection.
 */
static bool read_messages(View frames, Buffer *out)
{
    AUTO_BUFFER Buffer message = {0};
    bool is_within = false;
    for (Cursor cursor = cursor_over(frames); cursor.rest.length > 0;) {
        uint8_t flags = cursor_u8(&cursor), opcode = flags & 0x0f;
        uint64_t length = cursor_u8(&cursor);
        if (length >= 126)
            length = cursor_number(&cursor, length == 126 ? 2 : 8);
        bool is_final = flags & 0x80, is_control = opcode >= 8;
        if (is_control ? !is_final : is_within != (opcode == 0))
            return false;
        buffer_add(is_control ? out : &message, cursor_bytes(&cursor, length));
        REQUIRE(!cursor.failed);
        is_within = is_control ? is_within : !is_final;
        if (!is_within) {
            buffer_add(out, buffer_view(&message));
            buffer_free(&message);
        }
        if (is_final)
            buffer_add_byte(out, '\n');
    }
    return true;
}

static void require_covered(View before, View after)
{
    REQUIRE(before.length == after.length && !view_contains(after, SECRET));
    for (size_t i = 0; i < before.length; i++)
        REQUIRE(after.data[i] == before.data[i] || after.data[i] == '*');
}

static void websocket(View bytes, size_t size)
{
    AUTO_BUFFER Buffer out = {0}, before = {0}, after = {0};
    if (!pass(filter_scrub_frames(&FRAMING_WEBSOCKET, redactor, NULL), bytes, size, &out) ||
        !read_messages(bytes, &before))
        return;
    REQUIRE(read_messages(buffer_view(&out), &after));
    require_covered(buffer_view(&before), buffer_view(&after));
}

/* Both have a length of 32 bits, after `flag_size` bytes, which counts `own_size` of the header. */
static void messages(const Framing *framing, size_t flag_size, size_t own_size, View bytes,
                     size_t size)
{
    AUTO_BUFFER Buffer out = {0};
    if (!pass(filter_scrub_frames(framing, redactor, NULL), bytes, size, &out))
        return;
    Cursor before = cursor_over(bytes), after = cursor_over(buffer_view(&out));
    while (before.rest.length > 0) {
        REQUIRE(cursor_number(&before, flag_size) == cursor_number(&after, flag_size));
        View message = cursor_bytes(&before, cursor_u32(&before) - own_size);
        require_covered(message, cursor_bytes(&after, cursor_u32(&after) - own_size));
    }
    REQUIRE(cursor_finished(&before) && cursor_finished(&after));
}

static void grpc(View bytes, size_t size)
{
    messages(&FRAMING_GRPC, 1, 0, bytes, size);
}

static void aws_events(View bytes, size_t size)
{
    messages(&FRAMING_AWS_EVENTS, 0, sizeof(uint32_t), bytes, size);
}

static void plain_text(View bytes, size_t size)
{
    AUTO_BUFFER Buffer out = {0}, whole = {0};
    REQUIRE(pass(redactor_filter(redactor, NULL), bytes, size, &out));
    require_covered(bytes, buffer_view(&out));
    buffer_add(&whole, bytes);
    redactor_cover(redactor, buffer_data(&whole), buffer_length(&whole));
    REQUIRE(view_equals(buffer_view(&out), buffer_view(&whole)));
}

static void compressed(View bytes, size_t size)
{
    AUTO_BUFFER Buffer inflated = {0}, nothing = {0};
    if (!pass_both_ways(filter_inflate, bytes, size, &inflated))
        return;
    bool is_clean = pass(filter_search_compressed(redactor), bytes, size, &nothing);
    REQUIRE(is_clean != redactor_cover(redactor, buffer_data(&inflated), buffer_length(&inflated)));
}

static BodyFilter *chunk_signer(void)
{
    return sigv4_chunk_filter(&(Signer){.time = "20270101T000000Z", .scope = "scope"});
}

static void aws_chunks(View bytes, size_t size)
{
    AUTO_BUFFER Buffer out = {0};
    if (pass_both_ways(chunk_signer, bytes, size, &out))
        REQUIRE(buffer_length(&out) == bytes.length);
}

/* What is decided from the start of a push holds for all of it. */
static void git_packets(View bytes, size_t size)
{
    AUTO_FREE Strings *patterns = allocate(1, sizeof *patterns + sizeof(char *));
    patterns->items[patterns->count++] = "refs/heads/agent/*";
    AUTO_BUFFER Buffer detail = {0}, refs = {0};
    BodyCheck early = git_check_push(view_first(bytes, size), false, patterns, &detail);
    BodyCheck check = git_check_push(bytes, true, patterns, &detail);
    REQUIRE(early == BODY_UNDECIDED || early == check);
    git_list_refs(bytes, &refs);
    for (View rest = buffer_view(&refs), ref; check == BODY_ALLOWED && view_next(&rest, ' ', &ref);)
        REQUIRE(view_starts_with(ref, VIEW("refs/heads/agent/")) &&
                !view_contains(ref, VIEW("..")));
    GitFetch fetch;
    if (git_read_fetch(bytes, &fetch))
        REQUIRE(view_contains(bytes, fetch.wanted));
}

static void require_round_trip(void (*encode)(Buffer *, View), void (*decode)(Buffer *, View),
                               View bytes)
{
    AUTO_BUFFER Buffer hostile = {0}, encoded = {0}, decoded = {0};
    decode(&hostile, bytes);
    REQUIRE(buffer_length(&hostile) <= bytes.length);
    encode(&encoded, bytes);
    decode(&decoded, buffer_view(&encoded));
    REQUIRE(view_equals(buffer_view(&decoded), bytes));
}

static void encodings(View bytes, UNUSED size_t size)
{
    require_round_trip(base64_add, base64_decode, bytes);
    require_round_trip(percent_encode, percent_decode, bytes);
}

void fuzz(View input)
{
    static void (*const FRAMINGS[])(View bytes, size_t size) = {
        ethernet,   websocket,  grpc,        aws_events, plain_text,
        compressed, aws_chunks, git_packets, encodings,
    };
    if (!redactor) {
        redactor = redactor_new();
        redactor_add(redactor, SECRET);
    }
    size_t choice = fuzz_choose(&input, COUNT(FRAMINGS)), size = fuzz_choose(&input, 256);
    FRAMINGS[choice](input, size);
}
