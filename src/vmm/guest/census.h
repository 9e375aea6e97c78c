/*
 * A census is one reading of the guest's /proc. It sorts processes by the child of the agent that
 * each descends from: its root. Since every command has a keeper (keeper.h), that tells which
 * command started it.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

typedef struct {
    pid_t pid, parent, group, root;
    uint64_t tasks, started, stack;
} Resident;

/* One of its files in /proc, or -1. */
int census_open(pid_t pid, const char *name) MUST_USE;

/* All but its root. False if it has gone. */
bool census_read_one(pid_t pid, Resident *resident) MUST_USE;

/* `(Census){0}` is one that has not been taken yet. Each question takes it if need be. */
typedef struct {
    Resident *residents; /* in the order of their pids */
    size_t count;
    bool is_taken, has_stopped_all;
} Census;

void census_free(Census *census);
#define AUTO_CENSUS __attribute__((cleanup(census_free)))

/* Threads count, as they do against the limit. */
uint64_t census_all_tasks(Census *census);
uint64_t census_tasks(Census *census, pid_t root);

/* To any descriptor, and by the dead too. */
uint64_t census_bytes_written(Census *census, pid_t root);

/* Spares the root itself. A process that was born meanwhile may need another census. */
void census_kill(Census *census, pid_t root);
