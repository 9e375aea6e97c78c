/*
 * A command that was started through the API, from its start until it is forgotten: its input, its
 * kept output, and the calls that watch it.
 *
 * The call that started it, unless in the background, is its owner. The command waits for a slow
 * owner, and is killed if that goes. It waits for no other watcher: one that falls behind the kept
 * output is told how much it has missed. A watcher holds the sandbox; a command alone does not.
 */
#pragma once

#include "supervisor/api/tenant.h"
#include "supervisor/commands.h"

typedef struct Execution Execution;

typedef struct {
    CommandSpec command;
    View input; /* the first, or all */
    bool input_is_open, is_background;
    const char *warning; /* for the caller, or NULL */
} ExecutionSpec;

/* Ends or attends `call`. */
void execution_start(Tenant *tenant, const ExecutionSpec *spec, Call *call);

/* NULL if there is none, or none any more. It lasts until the event loop turns. */
Execution *execution_find(const Tenant *tenant, uint64_t id);

/* NULL once it has ended. */
Command *execution_command(const Execution *execution);

void execution_describe(const Execution *execution, Json *json);
void executions_describe(const Tenant *tenant, Json *json); /* an array */

/* Each ends or attends `call`. execution_feed passes on its body, and perhaps the input's end. */
void execution_watch(Execution *execution, Call *call);
void execution_feed(Execution *execution, Call *call, bool is_last);
