/*
 * One connection to an exposed port. Its bytes travel on the agent's line, so it opens no route in
 * or out of the guest's network. A connection that fails is reset, and every one is recorded.
 */
#pragma once

#include <sys/queue.h>

#include "supervisor/api/tenant.h"
#include "trace/record.h"

/* An exposed port, as its connections know it. */
typedef struct {
    Tenant *tenant;
    uint16_t port, host_port;
    LIST_HEAD(, Visit) visits;
    size_t visit_count;
} Door;

/* Takes `socket`, which does not block. */
void visit_start(Door *door, int socket, bool has_room);

void door_end_visits(Door *door);

/* Begins a record about the port. */
Record door_record(const Door *door, const char *action, Buffer *batch) MUST_USE;
