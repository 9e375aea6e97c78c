/* What tenant.c shares with the files of this folder, and keeps from the routes. */
#pragma once

#include "policy/arena.h"
#include "supervisor/api/calls.h"
#include "supervisor/api/tenant.h"
#include "supervisor/api/tenant/sources.h"
#include "supervisor/exporter/exporter.h"
#include "supervisor/options.h"
#include "supervisor/string_list.h"

typedef void Farewell(Tenant *tenant);

typedef struct {
    Call *call;
    void (*work)(Tenant *tenant, Call *call);
} Chore;

typedef struct TenantLife {
    const char *id;
    void (*say)(const char *message);
    const Exporter *exporter; /* or NULL */
    Channel *link;            /* NULL once the service has gone */
    int link_fd;
    Calls *calls;
    bool has_had_call;
    Call *create; /* until it is answered */
    bool exists;  /* the create has succeeded */

    Policy *policy;
    Sources *sources, *next_sources; /* the second, while a new policy is tried */
    Arena given;                     /* what `options` borrows */
    Options options;
    struct Snapshot *snapshot; /* that it goes on from, until it is ready */
    const char *snapshot_id, *parent;
    Microseconds created;
    StringList warnings;

    Buffer chores; /* a queue of Chore */
    Farewell **farewells;
    size_t farewell_count;
    size_t holds;
    struct event *idle_timer;

    Error detail; /* of the end; may be empty */
    bool is_dismissed, has_ended;
} TenantLife;

/* Settles that the sandbox ends, unless that is settled already. `detail` may be NULL. */
void tenant_conclude(Tenant *tenant, const char *cause, const Error *detail);

/* Adds to the sandbox's warnings. */
void tenant_warn(const char *message);

/* The sandbox as JSON; and without its summary, for the service's list. */
void tenant_describe(const Tenant *tenant, Json *json);
void tenant_describe_briefly(const Tenant *tenant, Json *json);

/* As tenant_load_policy, but a call that names no policy gets `inherited`, or else the default. */
Policy *tenant_find_policy(Tenant *tenant, Call *call, View inherited);

/* POST /v1/sandboxes */
extern const Route CREATE_ROUTES[];

/* After the end: answers a create that still waits, and lets go of what it held. */
void create_conclude(Tenant *tenant);
