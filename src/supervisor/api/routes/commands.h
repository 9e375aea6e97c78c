/* The routes under /v1/sandboxes/ID/commands, and /refusals. Each `context` is the Tenant. */
#pragma once

#include "supervisor/api/execution/command_request.h"

extern const char *const SIGNAL_MEMBERS[], *const RESIZE_MEMBERS[], *const CLOSE_MEMBERS[];

void serve_command_start(void *context, Call *call);
void serve_command_list(void *context, Call *call);
void serve_command_show(void *context, Call *call);
void serve_command_events(void *context, Call *call);
void serve_command_input(void *context, Call *call);
void serve_command_signal(void *context, Call *call);
void serve_command_resize(void *context, Call *call);
void serve_command_close(void *context, Call *call);
void serve_refusals(void *context, Call *call);
