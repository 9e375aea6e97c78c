/* Writes the reports of execs and connects, whichever way the agent has learnt of them. */
#pragma once

#include <sys/socket.h>
#include <sys/types.h>

#include "base/agent_protocol.h"

/* While this much is unsent, the agent takes in nothing new, and programs wait to start. */
#define TESTIMONY_BACKLOG MIB

typedef struct {
    pid_t pid, parent;
    bool replaces; /* the same process has been reported before, with another program */
} Descent;

/* Each of `argv` ends in NUL, but for a last one that is cut short. */
void testify_process(Buffer *reports, uint32_t command, Descent descent, View argv);
void testify_owner(Buffer *reports, uint32_t command, pid_t pid, Flow flow);
void testify_unwatched(Buffer *reports, uint32_t command);

/* Sets the address and port from a struct sockaddr. False unless they are outside the guest. */
bool flow_aim(Flow *flow, View address) MUST_USE;
