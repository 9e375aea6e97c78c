/*
 * A hostile guest agent, as the sidecar's relay and claims hear it, with a real supervisor behind
 * them. It may end its own sandbox, but never by making the sidecar or the log fail.
 *
 * An input is a script (support/rehearsal.h). The cue 'A' sends bytes as the agent. 'T' and 'U' are
 * a connection and a datagram of the guest's, from the port that follows. At 'Z' much time passes.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "proxy/agent/claims.h"
#include "proxy/protocol.h"
#include "support/rehearsal.h"

static Sidecar sidecar;
static Claims *claims;
static Channel *supervisor;
static int agent;

__typeof__(listener_catch_up) __wrap_listener_catch_up;

void __wrap_listener_catch_up(UNUSED Listener *listener)
{
}

static void answer(ToSupervisor type)
{
    journal_flush(&sidecar.journal);
    channel_begin(supervisor, type);
    channel_send(supervisor);
}

static bool on_frame(UNUSED void *context, Frame *frame, UNUSED Error *error)
{
    if (frame->type == TO_SIDECAR_RECORDED) {
        journal_written(&sidecar.journal, cursor_u64(&frame->payload));
    } else if (frame->type == TO_SIDECAR_FLUSH) {
        answer(TO_SUPERVISOR_FLUSHED);
    } else if (frame->type == TO_SIDECAR_POLICY) {
        answer(TO_SUPERVISOR_SWAPPED);
    } else if (frame->type == TO_SIDECAR_STOP) {
        claims_finish(claims);
        answer(TO_SUPERVISOR_STOPPED);
    }
    return true;
}

static void on_close(UNUSED void *context, const Error *error)
{
    REQUIRE(!error);
}

static void enter(Wings wings)
{
    static const ChannelHandler HANDLER = {on_frame, on_close, .frame_limit = MIB};
    static const Limits LIMITS = {.log = 16 * KIB}; /* so that a script can use up its share */
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    agent = pair[0];
    sidecar = (Sidecar){.loop.base = wings.base, .limits = &LIMITS};
    supervisor = channel_new(wings.base, wings.channel, &HANDLER, NULL);
    journal_init(&sidecar.journal, &sidecar.loop, supervisor);
    owners_init(&sidecar.owners, &sidecar.loop, &sidecar.journal, &sidecar.last_connection);
    claims = claims_new(&sidecar, NULL, pair[1], wings.commands);
}

static bool act(char cue, View bytes)
{
    journal_end_turn(&sidecar.journal);
    Cursor cursor = cursor_over(bytes);
    Flow flow = {cue == 'T' ? IPPROTO_TCP : IPPROTO_UDP, 1, cursor_u16(&cursor), 443};
    if (cue == 'A')
        rehearsal_send(agent, bytes);
    else if (cue == 'T')
        owners_connection(&sidecar.owners, flow, ++sidecar.last_connection);
    else if (cue == 'U')
        REQUIRE(owners_datagram(&sidecar.owners, flow) <= sidecar.last_connection);
    else if (cue == 'Z')
        owners_expire(&sidecar.owners, INT64_MAX);
    else
        return false;
    return true;
}

/* This sidecar answers all that it is asked. */
static void hang_up(void)
{
}

static void leave(const char *cause)
{
    REQUIRE(!cause || strcmp(cause, "machine_failed") == 0);
    owners_expire(&sidecar.owners, INT64_MAX);
    claims_free(claims);
    event_free(sidecar.owners.expiry);
    event_free(sidecar.journal.deadline);
    buffer_free(&sidecar.journal.batch);
    channel_free(supervisor);
    close(agent);
}

void fuzz(View input)
{
    static const Player GUEST = {enter, act, hang_up, leave};
    rehearsal_play(&GUEST, input);
}
