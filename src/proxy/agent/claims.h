/*
 * What the agent says of the guest's processes, as records. They go by the journal while an exit
 * goes by the relay, so an exit is held until what came before it is in the log.
 */
#pragma once

#include "proxy/agent/agent_relay.h"
#include "proxy/listener.h"

typedef struct Claims Claims;

/* Takes the relay's two descriptors, and borrows the rest. */
Claims *claims_new(Sidecar *sidecar, Listener *listener, int agent, int supervisor);
void claims_free(Claims *claims);

/* Records what is still open: connections without an owner, and counts of omitted programs. */
void claims_finish(Claims *claims);
