/* The sidecar's start and end, and its conversation with the supervisor. */
#include "proxy/sidecar.h"

#include <malloc.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "proxy/agent/claims.h"
#include "proxy/confine.h"
#include "proxy/credentials/keyring.h"
#include "proxy/listener.h"
#include "proxy/packages/packages.h"
#include "proxy/protocol.h"
#include "proxy/swap.h"
#include "proxy/tls/guest_tls.h"
#include "proxy/tls/origin_tls.h"

typedef struct {
    Sidecar sidecar;
    Channel *supervisor;
    Listener *listener;
    Claims *claims;
    View roots;
    Limits limits;
    Buffer flushes;   /* that are asked for: a byte for each, which says whether names are wanted */
    Microseconds age; /* of the family, when this sandbox joined it */
    enum { RUNNING, STOPPING, ABANDONED } state;
} Process;

/* Empty if the host has no bundle; then only the policy's roots are trusted. */
static View map_roots(void)
{
    AUTO_CLOSE int fd = SIDECAR_FD_ROOTS;
    View roots;
    return fd_map(fd, &roots) ? roots : (View){0};
}

static bool listen_and_confine(Process *process, Cursor *payload, Error *error)
{
    process->roots = map_roots();
    process->listener = listener_open(&process->sidecar, cursor_u64(payload), error);
    return process->listener && confine_sidecar(error);
}

static bool inherit(Process *process, Cursor *payload, Error *error)
{
    Microseconds age = clock_wall() - (Microseconds)cursor_u64(payload);
    process->age = MAX(age, 0);
    return names_import(&process->sidecar.names, cursor_text(payload), error);
}

static void put_in_force(Process *process, Edition *edition, Cursor *placeholders)
{
    Sidecar *sidecar = &process->sidecar;
    sidecar->edition = edition;
    sidecar->policy = edition->policy;
    process->limits = *policy_limits(edition->policy);
    sidecar->loop.buffer_limit = process->limits.buffers;
    keyring_follow(sidecar->keyring, edition->policy, placeholders);
}

static bool configure(Process *process, Cursor *payload, Error *error)
{
    Sidecar *sidecar = &process->sidecar;
    if (!process->listener)
        return fail(error, "it was not confined first");
    Edition *edition = edition_new(cursor_text(payload), error);
    if (!edition)
        return false;
    sidecar->limits = &process->limits;
    sidecar->guest_tls = guest_tls_create(cursor_text(payload));
    sidecar->origin_tls =
        origin_tls_create(process->roots, policy_upstream_authorities(edition->policy));
    sidecar->keyring =
        keyring_new(&sidecar->loop, process->supervisor, &sidecar->tallies, process->age);
    put_in_force(process, edition, payload);
    if (!cursor_finished(payload))
        return fail(error, "its configuration is malformed");
    listener_start(process->listener);
    process->claims = claims_new(sidecar, process->listener, SIDECAR_FD_AGENT, SIDECAR_FD_COMMANDS);
    channel_begin(process->supervisor, TO_SUPERVISOR_READY);
    channel_send(process->supervisor);
    return true;
}

static bool add_advisories(Process *process, Edition *edition, size_t length, Error *error)
{
    AUTO_CLOSE int fd = channel_take_fd(process->supervisor);
    return edition_add_advisories(edition, fd, length, error);
}

static bool take_advisories(Process *process, Cursor *payload, Error *error)
{
    if (!add_advisories(process, process->sidecar.edition, cursor_u64(payload), error))
        return false;
    packages_on_advisories(&process->sidecar);
    return true;
}

/* After a failure the process ends, so the guest never goes on under a policy that was replaced. */
static bool change_policy(Process *process, Cursor *payload, Error *error)
{
    Sidecar *sidecar = &process->sidecar;
    Edition *old = sidecar->edition, *edition = edition_new(cursor_text(payload), error);
    size_t length = cursor_u64(payload);
    if (!edition || (length > 0 && !add_advisories(process, edition, length, error)))
        return false;
    journal_flush(&sidecar->journal);
    channel_begin(process->supervisor, TO_SUPERVISOR_SWAPPED);
    channel_send(process->supervisor);
    put_in_force(process, edition, payload);
    swap_reach_all(sidecar, old->policy);
    edition_release(old);
    return cursor_finished(payload) || fail(error, "its new policy is malformed");
}

static bool share_tallies(Process *process, Error *error)
{
    AUTO_CLOSE int fd = channel_take_fd(process->supervisor);
    return tallies_share(&process->sidecar.tallies, fd, error);
}

/* At the end of the turn, so that the records of all that the turn has seen come first. */
static void answer_flushes(Process *process)
{
    journal_flush(&process->sidecar.journal);
    Buffer *wishes = &process->flushes;
    for (size_t i = 0; i < buffer_length(wishes); i++) {
        Buffer *frame = channel_begin(process->supervisor, TO_SUPERVISOR_FLUSHED);
        if (buffer_data(wishes)[i])
            names_export(&process->sidecar.names, frame);
        channel_send(process->supervisor);
    }
    buffer_free(wishes);
}

static bool on_frame(void *context, Frame *frame, Error *error)
{
    Process *process = context;
    Sidecar *sidecar = &process->sidecar;
    sidecar->loop.now = clock_steady();
    switch ((ToSidecar)frame->type) {
    case TO_SIDECAR_CONFIGURE:
        return configure(process, &frame->payload, error);
    case TO_SIDECAR_LISTEN:
        return listen_and_confine(process, &frame->payload, error);
    case TO_SIDECAR_RECORDED:
        journal_written(&sidecar->journal, cursor_u64(&frame->payload));
        return true;
    case TO_SIDECAR_DIALLED:
        dialler_on_socket(&sidecar->dialler, &frame->payload, channel_take_fd(process->supervisor));
        return true;
    case TO_SIDECAR_FAILED:
        dialler_on_failure(&sidecar->dialler, &frame->payload);
        return true;
    case TO_SIDECAR_ADVISORIES:
        return take_advisories(process, &frame->payload, error);
    case TO_SIDECAR_SECRET:
        return keyring_update(sidecar->keyring, &frame->payload) ||
               fail(error, "a secret is malformed");
    case TO_SIDECAR_POLICY:
        return change_policy(process, &frame->payload, error);
    case TO_SIDECAR_FLUSH:
        buffer_add_byte(&process->flushes, (char)cursor_u8(&frame->payload));
        return true;
    case TO_SIDECAR_TALLIES:
        return share_tallies(process, error);
    case TO_SIDECAR_INHERIT:
        return inherit(process, &frame->payload, error);
    case TO_SIDECAR_STOP:
        process->state = STOPPING;
        return true;
    }
    return fail(error, "an unknown message came");
}

static void on_close(void *context, const Error *error)
{
    Process *process = context;
    if (error)
        fprintf(stderr, "%s\n", error->message);
    process->state = ABANDONED;
}

static const ChannelHandler HANDLER = {on_frame, on_close, .frame_limit = GIB, .accepts_fds = true};

static void stop(Process *process)
{
    Sidecar *sidecar = &process->sidecar;
    Error error;
    if (process->claims && !listener_stop(process->listener, &error))
        fprintf(stderr, "%s\n", error.message);
    loop_stop(&sidecar->loop);
    if (process->claims)
        claims_finish(process->claims);
    journal_flush(&sidecar->journal);
    channel_begin(process->supervisor, TO_SUPERVISOR_STOPPED);
    channel_send(process->supervisor);
    channel_drain(process->supervisor);
}

static void keep_pace(Sidecar *sidecar)
{
    Microseconds wait = pace_settle(&sidecar->pace, sidecar->loop.now);
    if (wait == 0)
        return;
    journal_flush(&sidecar->journal);
    poll(NULL, 0, (int)(wait / MILLISECOND));
}

static void prepare_process(void)
{
    prctl(PR_SET_NAME, SIDECAR_NAME, 0, 0, 0);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    descriptors_raise_limit();
    /* Buffers come and go all the time, and each trip to the kernel for them costs page faults. */
    mallopt(M_MMAP_THRESHOLD, 2 * MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * MIB);
    OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL);
}

void sidecar_main(void)
{
    static Process process;
    Sidecar *sidecar = &process.sidecar;
    prepare_process();
    loop_init(&sidecar->loop);
    process.supervisor = channel_new(sidecar->loop.base, SIDECAR_FD_SUPERVISOR, &HANDLER, &process);
    journal_init(&sidecar->journal, &sidecar->loop, process.supervisor);
    owners_init(&sidecar->owners, &sidecar->loop, &sidecar->journal, &sidecar->last_connection);
    sidecar->dialler = (Dialler){.loop = &sidecar->loop, .journal = &sidecar->journal};

    while (process.state == RUNNING) {
        loop_turn(&sidecar->loop, true);
        journal_end_turn(&sidecar->journal);
        if (buffer_length(&process.flushes) > 0)
            answer_flushes(&process);
        keep_pace(sidecar);
    }
    if (process.state == STOPPING)
        stop(&process);
    /* Exit handlers would only try what seccomp forbids. */
    _exit(process.state == STOPPING ? EXIT_SUCCESS : EXIT_FAILURE);
}
