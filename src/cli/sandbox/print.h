/* The API's answers, made harmless to a terminal. Functions that print return an exit status. */
#pragma once

#include "cli/client.h"
#include "cli/subcommand.h"

/* The options of a subcommand that has only --json. */
extern const Option JSON_OPTION[];

/* On one line: a list's items and an object's "KEY=VALUE"s have spaces between. Takes NULL. */
void add_value(Buffer *out, const JsonValue *value);

/* One member of the answer on a line, after its `warnings` on standard error. */
int print_member(const Client *answer, const char *name);
void say_warnings(const Client *answer);

/* The answer's list `name`, with a column for each of `members`; or with --json, the answer. */
int print_table(const Arguments *arguments, const Client *answer, const char *name,
                const char *const *members);

/* Says how a command ended, given its last event, and what was refused. Returns its status. */
int report_end(const Arguments *arguments, const JsonValue *end, bool is_mid_line);
