/* Subcommands and their options, as tables for parsing, --help, manual pages and completions. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Exit statuses. `run` has only the last two for itself; the rest are its command's. */
enum { EXIT_YES = 0, EXIT_NO = 1, EXIT_MISUSE = 2, EXIT_TIMED_OUT = 124, EXIT_WEIR_FAILED = 125 };

typedef struct {
    const char *name;  /* without the dashes */
    const char *value; /* what --help calls its value, or NULL for a switch */
    const char *help;
    bool repeats;
} Option;

/* What every subcommand takes. Ends in {0}. */
extern const Option COMMON_OPTIONS[];

typedef struct Arguments Arguments;

typedef struct Subcommand {
    const char *name;
    const char *summary;

    /* Ends in NULL. A group has these, and of the rest only `example`. */
    const struct Subcommand *const *children;

    const char *operands; /* as --help shows them */
    size_t least_operands, most_operands;
    bool takes_folders;    /* its operands are state folders, and --state may be repeated */
    const Option *options; /* ends in {0}; --state and --help are implied */
    const char *example;
    int misuse_status; /* if not EXIT_MISUSE */
    int (*run)(const Arguments *arguments);
} Subcommand;

/* Finds the subcommand under `root` that `argv` names, and runs it. Returns the exit status. */
int subcommand_dispatch(const Subcommand *root, char **argv);

/* The option's value, "" for a switch that is set, or NULL. */
const char *argument(const Arguments *arguments, const char *option);

/* Every value of a repeating option, and the operands. Both end in NULL. */
const char *const *argument_list(const Arguments *arguments, const char *option);
const char *const *argument_operands(const Arguments *arguments);

/* --state, or its default. The folder need not exist. */
const char *argument_state(const Arguments *arguments);

/* Every --state and every operand, or else the default state folder. Ends in NULL. */
const char *const *argument_folders(const Arguments *arguments);

/* Prints "weir: " and a line on standard error. complain returns `status`. */
void say(const char *message);
int complain(int status, const Error *error);

/* Writes to standard output. Returns `status`, or EXIT_NO if any of it was lost. */
int print_result(const Buffer *text, int status);
