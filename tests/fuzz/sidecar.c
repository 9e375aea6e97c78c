/*
 * A hostile sidecar, as its supervisor hears it: records, dials, doubts about secrets, answers to
 * flushes and changes of policy, and reports that are said to be the agent's.
 *
 * An input is a script (support/rehearsal.h). The cue 'S' sends bytes on the sidecar's own channel,
 * and 'A' on the line that it relays for the agent.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "support/rehearsal.h"

static Wings lines;

static void enter(Wings wings)
{
    lines = wings;
}

static bool act(char cue, View bytes)
{
    if (cue != 'S' && cue != 'A')
        return false;
    rehearsal_send(cue == 'S' ? lines.channel : lines.commands, bytes);
    return true;
}

static void hang_up(void)
{
    shutdown(lines.channel, SHUT_WR);
}

static void leave(UNUSED const char *cause)
{
    close(lines.channel);
    close(lines.commands);
}

void fuzz(View input)
{
    static const Player SIDECAR = {enter, act, hang_up, leave};
    rehearsal_play(&SIDECAR, input);
}
