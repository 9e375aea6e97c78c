#include "support/script.h"

#include <nghttp2/nghttp2.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/file.h"
#include "support/witness.h"

/* Where an origin that is trusted with the secret sends this, it sends the secret. */
#define SECRET_MARK VIEW("<the secret stands here>")

enum { MOST_STEPS = 64, PEERS_OF_A_SIDE = 8, FLOOD_SIZE = 160 * KIB, MOST_REPEATS = 512 };

static bool guests_speak_http2;

static uint8_t take_number(View *step)
{
    return (uint8_t)(fuzz_choose(step, 256) ^ '0');
}

/* NULL if there is none, or it has closed. */
static Peer *take_peer(View *step)
{
    size_t choice = (fuzz_choose(step, 256) - 'g') % ((size_t)2 * PEERS_OF_A_SIDE);
    size_t age = choice % PEERS_OF_A_SIDE;
    for (size_t i = stage.peer_count; i-- > 0;)
        if (stage.peers[i].is_origin == (choice >= PEERS_OF_A_SIDE) && age-- == 0)
            return stage.peers[i].fd >= 0 ? &stage.peers[i] : NULL;
    return NULL;
}

static void send_bytes(Peer *peer, View bytes)
{
    AUTO_BUFFER Buffer copy = {0};
    buffer_add(&copy, bytes);
    char *mark = buffer_reserve(&copy, 0) - bytes.length, *end = mark + bytes.length;
    while (peer->is_origin && peer->place->gets_secret &&
           (mark = memmem(mark, (size_t)(end - mark), SECRET_MARK.data, SECRET_MARK.length))) {
        memcpy(mark, stage.secret, SECRET_LENGTH);
        stage.origin_has_told_secret = true;
    }
    buffer_add(&peer->said, buffer_view(&copy));
    stage_send(peer, buffer_view(&copy));
}

static void flood(Peer *peer, View bytes)
{
    AUTO_BUFFER Buffer many = {0};
    for (size_t i = 0; i < MOST_REPEATS && buffer_length(&many) < FLOOD_SIZE; i++)
        buffer_add(&many, bytes);
    send_bytes(peer, buffer_view(&many));
}

/* RFC 9113, section 4.1. `head` has the type, the flags and the stream. */
static void send_frame_of(Peer *peer, View head, View payload)
{
    AUTO_BUFFER Buffer frame = {0};
    wire_u32(&frame, (uint32_t)payload.length << 8 | take_number(&head));
    wire_u8(&frame, take_number(&head));
    wire_u32(&frame, take_number(&head));
    buffer_add(&frame, payload);
    send_bytes(peer, buffer_view(&frame));
}

static void send_frame(Peer *peer, View step)
{
    send_frame_of(peer, view_first(step, 3), view_after(step, 3));
}

/* RFC 7541, sections 5.1 and 5.2 */
static void add_literal(Buffer *block, View text)
{
    wire_u8(block, (uint8_t)MIN(text.length, 127));
    for (size_t rest = text.length - 127; text.length >= 127; rest /= 128) {
        wire_u8(block, (uint8_t)(rest % 128 + (rest >= 128 ? 128 : 0)));
        if (rest < 128)
            break;
    }
    buffer_add(block, text);
}

/* As send_frame, but the payload is made from lines of "name value". */
static void send_fields(Peer *peer, View step)
{
    AUTO_BUFFER Buffer block = {0};
    for (View rest = view_after(step, 3), line, name, value; view_next(&rest, '\n', &line);) {
        view_cut(line, ' ', &name, &value);
        wire_u8(&block, 0);
        add_literal(&block, name);
        add_literal(&block, value);
    }
    send_frame_of(peer, view_first(step, 3), buffer_view(&block));
}

static void end_sending(Peer *peer, UNUSED View step)
{
    shutdown(peer->fd, SHUT_WR);
}

static void hang_up(Peer *peer, UNUSED View step)
{
    fd_close(&peer->fd);
}

static void toggle_reading(Peer *peer, UNUSED View step)
{
    peer->is_deaf = !peer->is_deaf;
}

static void connect_guest(uint8_t place)
{
    Peer *guest = stage_connect(stage_place_at(place), guests_speak_http2);
    if (guest && guests_speak_http2)
        stage_send(guest, HTTP2_PREFACE);
}

static void set_mood(uint8_t bits)
{
    stage.supervisor_stalls = bits & 1;
    stage.dials_fail = bits & 2;
    stage.origins_prefer_http2 = guests_speak_http2 != !!(bits & 4);
}

static void set_piece_size(uint8_t size)
{
    stage.piece_size = size;
}

static void let_time_pass(uint8_t power)
{
    stage_wait(SECOND << power % 12);
}

static void stop_sandbox(UNUSED uint8_t number)
{
    loop_stop(&stage.sidecar.loop);
}

static const struct {
    void (*by_peer)(Peer *peer, View step);
    void (*with_number)(uint8_t number);
} STEPS[128] = {
    ['s'] = {.by_peer = send_bytes},
    ['*'] = {.by_peer = flood},
    ['f'] = {.by_peer = send_frame},
    ['h'] = {.by_peer = send_fields},
    ['e'] = {.by_peer = end_sending},
    ['x'] = {.by_peer = hang_up},
    ['r'] = {.by_peer = toggle_reading},
    ['c'] = {.with_number = connect_guest},
    ['m'] = {.with_number = set_mood},
    ['/'] = {.with_number = set_piece_size},
    ['t'] = {.with_number = let_time_pass},
    ['p'] = {.with_number = stage_set_policy},
    ['k'] = {.with_number = stage_set_secrets},
    ['q'] = {.with_number = stop_sandbox},
};

void script_play(View script, bool http2)
{
    stage_open(script);
    guests_speak_http2 = stage.origins_prefer_http2 = http2;
    for (size_t i = 0; i < MOST_STEPS && script.length > 0 && !stage.sidecar.loop.stopping; i++) {
        View step = fuzz_section(&script);
        size_t letter = fuzz_choose(&step, COUNT(STEPS));
        Peer *peer = STEPS[letter].by_peer ? take_peer(&step) : NULL;
        if (peer)
            STEPS[letter].by_peer(peer, step);
        else if (STEPS[letter].with_number)
            STEPS[letter].with_number(take_number(&step));
        else
            continue;
        stage_settle();
    }
    stage_close();
}

static void add_step(Buffer *script, View step)
{
    buffer_add(script, step);
    buffer_add(script, VIEW("\n~~\n"));
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/*
 * Faults of state need steps in another order, which changes of bytes seldom give. So half of the
 * mutations drop, copy or move a step, or put in one that is a single event.
 */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    static const char *const EVENTS[] = {
        "eg", "eo", "xg", "xo", "xp", "rg", "ro", "m0", "m1", "m2", "m4",        "/1",        "/9",
        "t1", "t6", "t;", "p0", "p1", "p2", "k0", "k1", "k2", "q0", "fg301abcd", "fo301abcd",
    };
    View steps[MOST_STEPS], rest = {(const char *)data, size};
    size_t count = 0;
    while (rest.length > 0 && count < MOST_STEPS)
        steps[count++] = fuzz_section(&rest);
    enum { DROP, MOVE, COPY, ADD, KINDS } kind = rand_r(&seed) % (2 * KINDS);
    if (kind >= KINDS || count == 0)
        return LLVMFuzzerMutate(data, size, room);

    size_t from = (size_t)rand_r(&seed) % count, to = (size_t)rand_r(&seed) % count;
    View added = kind == ADD ? view_of(EVENTS[rand_r(&seed) % COUNT(EVENTS)]) : steps[from];
    AUTO_BUFFER Buffer script = {0};
    for (size_t i = 0; i < count; i++) {
        if (i != from || kind >= COPY)
            add_step(&script, steps[i]);
        if (i == to && kind != DROP)
            add_step(&script, added);
    }
    size = MIN(buffer_length(&script), room);
    memcpy(data, buffer_string(&script), size);
    return size;
}
