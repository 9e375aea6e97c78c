/* Giving up privileges for good. Afterwards, executing a program gains none. */
#pragma once

#include "base/error.h"

#define CAPABILITY(name) (1ULL << CAP_##name)

/* Keeps the process's ids, and of its capabilities no more than these. */
bool privileges_keep(uint64_t capabilities, Error *error) MUST_USE;

/* Becomes nobody where it may, keeps no capability, and shuts out its user's other processes. */
bool privileges_drop(Error *error) MUST_USE;

/* The same, but it keeps those of these capabilities that it has. */
bool privileges_drop_but(uint64_t capabilities, Error *error) MUST_USE;

/* Gives a file to the user that this process would become. It follows no link at the end. */
bool privileges_hand_down(const char *path, Error *error) MUST_USE;
