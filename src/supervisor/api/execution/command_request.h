/* Reading what a call asks of a command. Each failure names the member and the cause. */
#pragma once

#include "policy/arena.h"
#include "supervisor/api/execution.h"

/* `(CommandRequest){0}` is empty. */
typedef struct {
    ExecutionSpec spec;

    Arena arena;
    Environment environment;
    Buffer folder, input;
    Error warning;
    struct termios modes;
} CommandRequest;

extern const char *const COMMAND_MEMBERS[];

bool command_request_read(const Tenant *tenant, const JsonValue *body, CommandRequest *request,
                          Error *error) MUST_USE;
void command_request_free(CommandRequest *request);

/* The members `rows` and `columns`, which default to 24 and 80. */
bool size_request_read(const JsonValue *body, struct winsize *size, Error *error) MUST_USE;

/* The members `signal` and `group`. */
bool signal_request_read(const JsonValue *body, int *signal, bool *to_group, Error *error) MUST_USE;
