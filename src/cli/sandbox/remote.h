/* A command in one of the service's sandboxes, as a console runs it. */
#pragma once

#include "cli/runner.h"
#include "cli/sandbox/request.h"

typedef struct Remote Remote;

/* Its `place` is a Remote. Of the CommandEnd it fills in only `input_read`: see remote_end. */
extern const Runner REMOTE_RUNNER;

/* For one command, in the sandbox that the first operand names. Borrows `arguments`. */
Remote *remote_new(struct event_base *base, const Arguments *arguments);
void remote_free(Remote *remote);

/* After on_end: the event "end", or NULL and why there was none. */
const JsonValue *remote_end(const Remote *remote, Error *error);

/* The members that describe `spec`, with --timeout, --traceparent and --tool-call-id. */
void request_command(Request *request, const CommandSpec *spec);
