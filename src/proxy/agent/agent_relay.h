/* Carries messages between the guest agent and the supervisor, and passes on only sound ones. */
#pragma once

#include <event2/event.h>

#include "base/agent_protocol.h"

typedef struct AgentRelay AgentRelay;

typedef enum {
    RELAY_PASS,
    RELAY_TAKEN,
    RELAY_HOLD, /* it and all behind it wait, and it is heard again after agent_relay_resume */
} Relaying;

typedef Relaying RelayHearer(void *context, const AgentReport *report);

/* Takes both descriptors. When one side ends or breaks the protocol, the other is closed. */
AgentRelay *agent_relay_new(struct event_base *base, int agent, int supervisor, RelayHearer *hear,
                            void *context);
void agent_relay_free(AgentRelay *relay);
void agent_relay_resume(AgentRelay *relay);
