/*
 * runsc sends the messages of its runtime monitoring to a socket that it connects to itself, and a
 * container cannot be given that. The courier is a process beside runsc, in its jail, which passes
 * them on unread to the guest agent (guest/bulletin.h), each in a frame of wire.h.
 */
#pragma once

#include "base/error.h"

#define GVISOR_MONITORING "/monitoring.json" /* for runsc's --pod-init-config */

/* In runsc's root. Writes that file, and starts the courier, which writes to `agent`. */
bool gvisor_courier_start(int agent, Error *error) MUST_USE;
