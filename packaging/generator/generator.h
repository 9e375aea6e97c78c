/* Runs during the build, and turns weir's own tables into manual pages and shell completions. */
#pragma once

#include "base/buffer.h"
#include "cli/subcommand.h"

/* `title` is the words that lead to the subcommand, as in "weir log show". */
void add_command_page(Buffer *page, const Subcommand *subcommand, const char *title);

/* weir-policy(5), from the JSON Schema. */
bool add_policy_page(Buffer *page, Error *error) MUST_USE;

/*
 * One row for each thing that may follow `title`, quoted so that bash, zsh and fish read it alike:
 *
 *     'TITLE|WORD|KIND|DESCRIPTION' \
 *
 * WORD is a subcommand, an option, or empty for the operands. KIND is `subcommand`, `switch`, or
 * what the value is: `file`, `folder` or `text`.
 */
void add_completion_rows(Buffer *rows, const Subcommand *subcommand, const char *title);

/* Adds text to a page, so that none of it is taken for a request or an escape. */
void roff_add_text(Buffer *page, View text);

/* The same, and then the end of the line. */
void roff_add_line(Buffer *page, View text);

/* The page's heading, and its section NAME. */
void roff_begin_page(Buffer *page, const char *title, int section, const char *summary);

/* "weir log show" has the page weir-log-show. The caller frees the name. */
char *page_name(const char *title) MUST_USE;
