/*
 * A hostile sidecar, as its supervisor hears it: records, dials, doubts about secrets, answers to
 * flushes and changes of policy, and reports that are said to be the agent's.
 *
 * An input is a script (support/rehearsal.h). The cue 'S' sends bytes on the sidecar's own channel,
 * and 'A' on the line that it relays for the agent. At 'T' the timer whose number follows runs out.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "support/rehearsal.h"

static Wings lines;

static void enter(Wings wings)
{
    lines = wings;
}

typedef struct {
    size_t to_skip;
    struct event *found;
} TimerSearch;

static int find_timer(UNUSED const struct event_base *base, const struct event *event,
                      void *context)
{
    TimerSearch *search = context;
    if (event_get_fd(event) < 0 && search->to_skip-- == 0)
        search->found = (struct event *)event;
    return search->found != NULL;
}

static void hasten_timer(size_t number)
{
    TimerSearch search = {.to_skip = number};
    if (event_base_foreach_event(lines.base, find_timer, &search))
        event_active(search.found, EV_TIMEOUT, 0);
}

static bool act(char cue, View bytes)
{
    if (cue == 'S' || cue == 'A')
        rehearsal_send(cue == 'S' ? lines.channel : lines.commands, bytes);
    else if (cue == 'T')
        hasten_timer(fuzz_choose(&bytes, 8));
    else
        return false;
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
