#include "supervisor/api/clerk.h"

#include <stdlib.h>

#include "base/memory.h"
#include "supervisor/api/calls.h"
#include "supervisor/api/offspring.h"
#include "supervisor/api/routes.h"

static void on_call(void *state, Call *call)
{
    call_route(call, STORE_ROUTES, state);
}

static _Noreturn void become_clerk(const char *state, int connection, View head)
{
    struct event_base *base = allocated(event_base_new());
    Calls *calls = calls_new(base, on_call, (void *)state);
    calls_take(calls, connection, head);
    calls_finish(calls);
    event_base_free(base);
    exit(EXIT_SUCCESS);
}

void clerk_serve(const char *state, Call *call)
{
    Error error;
    int connection = call_connection(call);
    pid_t pid = offspring_fork(&connection, &error);
    if (pid == 0)
        become_clerk(state, connection, call_raw_head(call));
    if (pid < 0)
        call_refuse(call, 500, "failed", &error);
    else
        call_let_go(call);
}
