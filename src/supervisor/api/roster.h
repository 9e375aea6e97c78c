/*
 * The service's sandboxes: a supervisor for each that runs, and the last word of those that have
 * ended. Nothing here waits for a supervisor.
 */
#pragma once

#include <sys/types.h>

#include "supervisor/api/calls.h"
#include "supervisor/exporter/exporter.h"

typedef struct Roster Roster;

typedef struct {
    struct event_base *base;
    Calls *calls; /* gets the calls that supervisors hand back */
    const char *state;
    size_t limit; /* of sandboxes that have not ended */
    void (*say)(const char *message);
    const Exporter *exporter; /* or NULL */
} RosterSpec;

Roster *roster_new(const RosterSpec *spec);
void roster_free(Roster *roster);

/* Each takes the call. The third is for every path under /v1/sandboxes/ID. */
void roster_create(Roster *roster, Call *call);
void roster_list(Roster *roster, Call *call);
void roster_serve(Roster *roster, View id, Call *call);

/* For each child of the service that has been reaped. */
void roster_bury(Roster *roster, pid_t pid, int status);

void roster_end_all(Roster *roster, const char *cause);

/* How many have not ended. */
size_t roster_living(const Roster *roster);
