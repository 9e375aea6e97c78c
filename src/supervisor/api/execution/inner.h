/* What execution.c, which keeps a command from start to end, shares with watchers.c and input.c. */
#pragma once

#include <sys/queue.h>

#include "supervisor/api/execution.h"
#include "supervisor/api/execution/kept_output.h"

#define WATCHER_BACKLOG (128 * KIB)

typedef struct Watcher Watcher;

struct Execution {
    TAILQ_ENTRY(Execution) link, ended_link;
    Tenant *tenant;
    Command *command;
    uint32_t id;
    bool is_background;
    bool has_ended; /* a moment after the command, when its refusals are all known */
    Microseconds started;
    RefusalsWanted refusals;
    Buffer argv;   /* JSON */
    Buffer ending; /* JSON members */
    char *warning; /* or NULL */
    unsigned modes;

    KeptOutput output;
    LIST_HEAD(, Watcher) watchers;
    Watcher *owner;

    Buffer input; /* for which the command has no room yet */
    enum { INPUT_OPEN, INPUT_ENDING, INPUT_ENDED } input_state;
    Call *feeder;
    bool feeder_is_last, feeder_is_done;
};

typedef struct Executions {
    TAILQ_HEAD(, Execution) all;            /* in the order of their starts */
    TAILQ_HEAD(EndedList, Execution) ended; /* in that of their ends */
    size_t watcher_count;
} Executions;

/* The member `warnings`, if it has any. */
void execution_add_warnings(const Execution *execution, Json *json);

/* With false, it has refused the call. */
bool watchers_check_room(const Executions *executions, Call *call) MUST_USE;
Watcher *watchers_add(Execution *execution, Call *call);
/* Sends each what is new, until `backlog` bytes wait to leave. Ends those that have heard all. */
void watchers_tell(Execution *execution, size_t backlog);

/* Gives the running command what it has room for. */
void execution_pass_input(Execution *execution);
