/* Which records a `log` subcommand works on: the filters that they all take. */
#pragma once

#include "audit/query/query.h"
#include "cli/subcommand.h"
#include "trace/traceparent.h"

/* clang-format off */
#define FILTER_OPTIONS                                                                    \
    {"denied", NULL, "only refusals", false},                                             \
    {"sandbox", "ID", "only this sandbox", false},                                        \
    {"type", "TYPE", "only records of this type; may be repeated", true},                 \
    {"host", "HOST", "only traffic to this name or address", false},                      \
    {"trace", "ID", "only this trace's commands and their traffic", false},               \
    {"purl", "PURL", "only these packages, as in pkg:npm/@acme/*", false},           \
    {"credential", "NAME", "only uses of this credential", false},                        \
    {"tool-call", "ID", "only what followed from this tool call", false},                 \
    {"command", "NUMBER", "only what the command of this number did", false},             \
    {"label", "KEY=VALUE", "only sandboxes with this label; may be repeated", true},      \
    {"since", "TIME", "only from then on: 2026-03-01, 2026-03-01T09:30Z, or 2h for ago", false}, \
    {"until", "TIME", "only before then", false}
/* clang-format on */

/* `filter` points into the rest, so a selection is not to be copied. `(Selection){0}` is empty. */
typedef struct {
    Filter filter;
    Host host;
    TraceId trace;
    PackagePattern packages;
    Arena arena;
} Selection;

bool selection_read(const Arguments *arguments, Selection *selection, Error *error) MUST_USE;
void selection_free(Selection *selection);
#define AUTO_SELECTION __attribute__((cleanup(selection_free)))

/* --trace alone. `text` points into `id`, or is NULL if the option was not given. */
bool selection_read_trace(const Arguments *arguments, TraceId *id, const char **text, Error *error)
    MUST_USE;

typedef struct {
    void (*add)(void *context, const Match *match);
    void (*end)(void *context); /* as on_log_end; may be NULL */
    void *context;
    bool is_for_people; /* who are told if nothing matched */
} Viewer;

/* Runs the query over the folders, or follows it with --follow. Returns the exit status. */
int selection_run(const Arguments *arguments, const Filter *filter, Viewer viewer);
