/* Picking records out of many logs, as a stream: oldest sandbox first, in log order. */
#pragma once

#include "audit/trail.h"
#include "policy/host.h"
#include "policy/packages/pattern.h"

/* A record must meet all that is set. Lists end in NULL. */
typedef struct {
    const char *sandbox;
    const char *const *labels; /* its sandbox has each "KEY=VALUE" */
    const char *const *types;  /* any of these */
    bool denied;
    Microseconds since, until; /* `until` itself is left out */

    /* What follows from a request goes with it. */
    const Host *host;
    const PackagePattern *packages;
    const char *credential;

    uint64_t command;
    const char *trace_id;
    const char *tool_call_id; /* the llm record that asks for it, and all that ran under it */

    bool with_owners; /* the records of commands and processes are passed along in any case */
} Filter;

/* What each is given lasts until it returns. */
typedef struct {
    void (*on_match)(void *context, const Match *match);
    /* When following, also whenever a log has no more for now. May be NULL. */
    void (*on_log_end)(void *context);
    /* A log was read in part. `torn` if it lacks only pruned parts, or its last line's end. */
    void (*on_trouble)(void *context, bool torn, const Error *trouble);
    /* After any trouble with that log. May be NULL. */
    void (*after_log)(void *context, const char *path, bool is_live);
} QueryHandler;

#define ONE_FOLDER(state) ((const char *const[]){state, NULL})

/* `folders` ends in NULL. Each is a state folder, or a folder of copied logs. */
bool query_run(const char *const *folders, const Filter *filter, const QueryHandler *handler,
               void *context, Error *error) MUST_USE;

/*
 * The same, and then what is written later, to new logs too. It returns only on failure, or once
 * the filter's `sandbox` has ended.
 */
bool query_follow(const char *const *folders, const Filter *filter, const QueryHandler *handler,
                  void *context, Error *error) MUST_USE;

/* For a message. */
const char *query_folders_name(const char *const *folders);

/* The id of the sandbox that started last, which the caller frees. */
char *query_latest_sandbox(const char *const *folders, Error *error) MUST_USE;
