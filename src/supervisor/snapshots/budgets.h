/*
 * The file in which a sandbox and its forks count together (proxy/tallies.h). Each of them has a
 * hard link to it in STATE/budgets, and each snapshot has one, so it goes with the last of them.
 */
#pragma once

#include "base/error.h"

/*
 * The path of the sandbox's link, which the caller frees. It is made from `inherited`; with NULL,
 * the file is left for the caller to create.
 */
char *budgets_link(const char *state, const char *sandbox, const char *inherited, Error *error);

/* Removes every sandbox's link, when none is running. */
void budgets_clear_links(const char *state);
