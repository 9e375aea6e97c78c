/* The subcommands of `weir log`, and what they share. */
#pragma once

#include "base/buffer.h"
#include "cli/subcommand.h"
#include "trace/key.h"

extern const Subcommand LOG_SHOW, LOG_EXPORT, LOG_VERIFY, LOG_REPORT, LOG_SBOM, LOG_KEY, LOG_PRUNE;

/* In a Subcommand that reads argument_folders. */
#define TAKES_FOLDERS .operands = "[FOLDER...]", .most_operands = SIZE_MAX, .takes_folders = true

void print_buffer(const Buffer *text);

/* `status`, unless some of the output was lost. */
int after_printing(int status);

/* clang-format off */
#define KEY_OPTION \
    {"key", "FILE", "a public key to trust; may be repeated (default: each folder's own)", true}
/* clang-format on */

/* Joins every --key onto `*keys`, which is NULL, and stays so without one or after a failure. */
bool keys_read_given(const Arguments *arguments, Key **keys, Error *error) MUST_USE;

/* The shared key, else the folder's own. It makes none: that could only call every log forged. */
Key *key_of_folder(const char *state, Error *error) MUST_USE;
