/* Clearing up after killed supervisors. Both tell `say` what they did, or could not do. */
#pragma once

#include "base/common.h"

/* Before a service starts: every such log, and what else was left in the state folder. */
void recover_state(const char *state, void (*say)(const char *message));

/* One sandbox's log, if it has one. False if it is left unfinished. */
bool recover_log(const char *state, const char *sandbox, void (*say)(const char *message));
