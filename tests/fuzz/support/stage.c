#include "support/stage.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "proxy/credentials/handouts.h"
#include "proxy/guest.h"
#include "proxy/packages/packages.h"
#include "proxy/swap.h"
#include "proxy/tls/guest_tls.h"
#include "proxy/tls/origin_tls.h"
#include "support/host.h"
#include "support/stage_places.h"
#include "support/witness.h"

enum { MOST_TURNS = 100000, MOST_PIECES = 64, MOST_HEARD = MIB, SOCKET_ROOM = 32 * KIB };

/* Enough that the loop never pauses for work to gather, and too little for anything to expire. */
#define TURN_TIME (2 * MILLISECOND)

Stage stage;
static Sidecar *const sidecar = &stage.sidecar;

/* What takes too long to make for each input. */
static struct {
    Edition *editions[COUNT(POLICIES)];
    Loop loop;
    GuestTls *guest_tls;
    OriginTls *origin_tls;
    size_t buffer_capacity;
} lasting;

static Edition *load(const char *text)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy = fuzz_load(view_of(text), (View){0}, &remarks);
    for (size_t i = 0; !policy && i < remarks.count; i++)
        fprintf(stderr, "%s\n", remarks.items[i].message);
    REQUIRE(policy);
    Error error;
    Edition *edition = allocated(edition_new(policy_resolved_text(policy), &error));
    policy_free(policy);
    return edition;
}

static void make_lasting(void)
{
    for (size_t i = 0; i < COUNT(POLICIES); i++)
        lasting.editions[i] = load(POLICIES[i]);
    Authority authority;
    Error error;
    REQUIRE(authority_create(&authority, "fuzz", clock_wall(), &error));
    AUTO_BUFFER Buffer exported = {0};
    authority_export(&authority, &exported);
    authority_free(&authority);
    lasting.guest_tls = guest_tls_create(buffer_view(&exported));
    SSL_free(guest_tls_new(lasting.guest_tls, NULL));
    lasting.origin_tls = origin_tls_create((View){0}, (View){0});
    loop_init(&sidecar->loop);
    lasting.loop = sidecar->loop;
}

const Place *stage_place(const char *host, uint16_t port)
{
    for (size_t i = 0; i < COUNT(PLACES); i++)
        if (strcmp(PLACES[i].host, host) == 0 && PLACES[i].port == port)
            return &PLACES[i];
    return NULL;
}

const Place *stage_place_at(size_t number)
{
    return &PLACES[number % COUNT(PLACES)];
}

static Peer *add_peer(const Place *place, bool is_origin, bool http2)
{
    if (stage.peer_count == MOST_PEERS)
        return NULL;
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    setsockopt(pair[1], SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_ROOM}, sizeof(int));
    Peer *peer = &stage.peers[stage.peer_count++];
    *peer = (Peer){place, pair[0], pair[1], is_origin, .agrees_on_http2 = http2};
    return peer;
}

Peer *stage_connect(const Place *place, bool http2)
{
    Peer *peer = add_peer(place, false, http2);
    if (!peer)
        return NULL;
    guest_accept(sidecar, peer->sidecar_fd, (uint16_t)stage.peer_count);
    if (place->port == PORT_PRETENDING)
        stage_send(peer, PRETENDED_HANDSHAKE);
    return peer;
}

static void send_secret(uint32_t position, uint8_t state)
{
    AUTO_BUFFER Buffer message = {0}, value = {0};
    buffer_format(&value, "%s%zu", stage.secret, stage.rotations % 3);
    wire_u32(&message, position);
    wire_u8(&message, state);
    if (state == SECRET_READY) {
        wire_text(&message, view_of(stage.secret));
        wire_text(&message, buffer_view(&value));
        wire_text(&message, buffer_view(&value));
    } else if (state == SECRET_FAILED) {
        wire_text(&message, VIEW("its source is gone"));
    }
    Cursor payload = cursor_over(buffer_view(&message));
    REQUIRE(position >= sidecar->keyring->count || keyring_update(sidecar->keyring, &payload));
}

void stage_set_secrets(uint8_t state)
{
    for (uint32_t i = 0; i < sidecar->keyring->count; i++)
        send_secret(i, state % (SECRET_FAILED + 1));
}

static void put_in_force(Edition *edition)
{
    sidecar->edition = edition;
    sidecar->policy = edition->policy;
    stage.has_observed |= policy_observes(edition->policy);
    stage.limits = *policy_limits(edition->policy);
    sidecar->loop.buffer_limit = stage.limits.buffers;
    AUTO_BUFFER Buffer placeholders = {0};
    wire_text(&placeholders, VIEW("placeholder_of_key"));
    wire_text(&placeholders, VIEW("placeholder_of_aws"));
    Cursor cursor = cursor_over(buffer_view(&placeholders));
    keyring_follow(sidecar->keyring, edition->policy, &cursor);
}

void stage_set_policy(uint8_t number)
{
    const Policy *old = sidecar->policy;
    put_in_force(lasting.editions[number % COUNT(POLICIES)]);
    swap_reach_all(sidecar, old);
    stage_set_secrets(SECRET_READY);
}

static void answer_dial(Cursor *payload)
{
    AUTO_BUFFER Buffer message = {0};
    wire_u64(&message, cursor_u64(payload));
    cursor_u64(payload);
    uint16_t port = cursor_u16(payload);
    AUTO_FREE char *host = string_copy(cursor_text(payload));
    const Place *place = stage_place(host, port);
    REQUIRE(place && place->kind != PLACE_DENIED && place->kind != PLACE_RESOLVER);
    REQUIRE(place->kind != PLACE_UNLISTED || stage.has_observed);

    Peer *origin = stage.dials_fail ? NULL : add_peer(place, true, stage.origins_prefer_http2);
    if (!origin) {
        wire_u16(&message, (uint16_t)REASON_UNREACHABLE.status);
        wire_text(&message, view_of(REASON_UNREACHABLE.code));
    }
    Cursor answer = cursor_over(buffer_view(&message));
    if (origin)
        dialler_on_socket(&sidecar->dialler, &answer, origin->sidecar_fd);
    else
        dialler_on_failure(&sidecar->dialler, &answer);
}

static void take_records(Cursor *payload)
{
    bool is_awaited = cursor_u8(payload);
    witness_records(payload->rest);
    if (!is_awaited)
        return;
    buffer_add(&stage.permits, buffer_view(&stage.unanswered));
    buffer_free(&stage.unanswered);
    journal_written(&sidecar->journal, 1);
}

static bool supervise(void)
{
    if (stage.supervisor_stalls)
        return false;
    AUTO_BUFFER Buffer messages = stage.messages;
    stage.messages = (Buffer){0};
    Frame frame;
    for (View rest = buffer_view(&messages); wire_next(&rest, GIB, &frame) == FRAME_WHOLE;) {
        if (frame.type == TO_SUPERVISOR_RECORDS) {
            take_records(&frame.payload);
        } else if (frame.type == TO_SUPERVISOR_DIAL) {
            answer_dial(&frame.payload);
        } else {
            REQUIRE(frame.type == TO_SUPERVISOR_DOUBT);
            stage.rotations++;
            send_secret(cursor_u32(&frame.payload), SECRET_READY);
        }
    }
    return buffer_length(&messages) > 0;
}

/* A peer that is sent a compression bomb hangs up. */
static void hear(Peer *peer)
{
    static char bytes[4 * SOCKET_ROOM];
    ssize_t count = recv(peer->fd, bytes, sizeof bytes, 0);
    peer->has_heard_end = count <= 0;
    if (count <= 0)
        return;
    witness_hear(peer, (View){bytes, (size_t)count});
    if (buffer_length(&peer->heard) > MOST_HEARD)
        fd_close(&peer->fd);
}

static bool hear_all(void)
{
    struct pollfd sockets[MOST_PEERS];
    for (size_t i = 0; i < stage.peer_count; i++) {
        const Peer *peer = &stage.peers[i];
        sockets[i] =
            (struct pollfd){peer->is_deaf || peer->has_heard_end ? -1 : peer->fd, POLLIN, 0};
    }
    if (poll(sockets, stage.peer_count, 0) <= 0)
        return false;
    for (size_t i = 0; i < stage.peer_count; i++)
        if (sockets[i].revents)
            hear(&stage.peers[i]);
    return true;
}

/* Origins are heard before the supervisor answers, so what did not wait for its receipt shows. */
void stage_settle(void)
{
    Loop *loop = &sidecar->loop;
    bool has_moved = true;
    for (size_t turn = 0; has_moved; turn++) {
        REQUIRE(turn < MOST_TURNS);
        stage.now += TURN_TIME;
        loop_turn(loop, false);
        journal_flush(&sidecar->journal);
        has_moved = hear_all();
        has_moved |= supervise();
        has_moved |= loop->received > 0 || !TAILQ_EMPTY(&loop->deferred);
    }
}

void stage_wait(Microseconds span)
{
    stage.now += span;
    event_active(sidecar->loop.sweep, EV_TIMEOUT, 0);
    stage_settle();
}

void stage_send(Peer *peer, View bytes)
{
    for (size_t count = 1; bytes.length > 0 && peer->fd >= 0; count++) {
        bool is_cut = stage.piece_size > 0 && count < MOST_PIECES;
        View piece = is_cut ? view_first(bytes, stage.piece_size) : bytes;
        ssize_t sent = send(peer->fd, piece.data, piece.length, MSG_NOSIGNAL);
        if (sent < 0)
            return;
        bytes = view_after(bytes, (size_t)sent);
        stage_settle();
    }
}

void stage_open(View input)
{
    if (!lasting.guest_tls) {
        make_lasting();
        lasting.buffer_capacity = buffer_total_capacity();
    }
    stage = (Stage){.sidecar = {.loop = lasting.loop,
                                .limits = &stage.limits,
                                .guest_tls = lasting.guest_tls,
                                .origin_tls = lasting.origin_tls}};
    snprintf(stage.secret, sizeof stage.secret, "topsecret%015lu",
             crc32_z(0, (const uint8_t *)input.data, input.length));
    journal_init(&sidecar->journal, &sidecar->loop, NULL);
    sidecar->dialler = (Dialler){.loop = &sidecar->loop, .journal = &sidecar->journal};
    sidecar->keyring = keyring_new(&sidecar->loop, NULL, &sidecar->tallies, 0);
    put_in_force(lasting.editions[0]);
    stage_set_secrets(SECRET_READY);
}

static void let_all_end(void)
{
    stage.supervisor_stalls = false;
    stage.dials_fail = true;
    for (size_t i = 0; i < stage.peer_count; i++)
        stage.peers[i].is_deaf = false;
    stage_settle();
    for (size_t i = 0; i < stage.peer_count; i++)
        fd_close(&stage.peers[i].fd);
    stage_settle();
    for (int hours = 0; !LIST_EMPTY(&sidecar->loop.timeouts); hours++) {
        REQUIRE(hours < 5);
        stage_wait(HOUR);
    }
}

static void free_sidecar(void)
{
    handouts_free(sidecar->handouts);
    packages_forget(sidecar);
    keyring_free(sidecar->keyring);
    table_free_values(&sidecar->accounts);
    tallies_free(&sidecar->tallies);
    names_free(&sidecar->names);
    table_free(&sidecar->pools);
    table_free(&sidecar->dialler.waiting);
    event_free(sidecar->journal.deadline);
    buffer_free(&sidecar->journal.batch);
    while (sidecar->loop.spare_count > 0)
        buffer_free(&sidecar->loop.spares[--sidecar->loop.spare_count]);
    lasting.loop.scratch = sidecar->loop.scratch;
}

void stage_close(void)
{
    let_all_end();
    REQUIRE(sidecar->guest_stream_count == 0 && dialler_load(&sidecar->dialler) == 0);
    REQUIRE(LIST_EMPTY(&sidecar->exchanges) && LIST_EMPTY(&sidecar->tunnels));
    REQUIRE(sidecar->pools.count == 0 && TAILQ_EMPTY(&sidecar->journal.receipts));
    REQUIRE(sidecar->loop.request_count == 0 && sidecar->granted_windows == 0);
    REQUIRE(stage.recorded[RECORD_RESPONSE] <= stage.recorded[RECORD_REQUEST]);
    for (Peer *peer = stage.peers; peer < stage.peers + stage.peer_count; peer++) {
        REQUIRE(fcntl(peer->sidecar_fd, F_GETFD) < 0 && errno == EBADF);
        witness_finish(peer);
        buffer_free(&peer->said);
        buffer_free(&peer->heard);
    }
    free_sidecar();
    buffer_free(&stage.unanswered);
    buffer_free(&stage.permits);
    REQUIRE(buffer_total_capacity() == lasting.buffer_capacity);
    for (size_t i = 0; i < COUNT(POLICIES); i++)
        REQUIRE(lasting.editions[i]->holders == 1);
}
