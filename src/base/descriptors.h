/* Descriptors: a pair for talking to a child, and how many this process may have. */
#pragma once

#include "base/error.h"

/* Connected Unix stream sockets that block, and close on exec. A failure changes neither. */
bool socket_pair(int *ours, int *theirs, Error *error) MUST_USE;

/* To the hard limit: the usual 1,024 is for programs that use select. Children inherit it. */
void descriptors_raise_limit(void);
