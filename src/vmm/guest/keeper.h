/*
 * A command's keeper is its parent, and adopts every orphan below it. So all that the command
 * started stays in one tree, through any setsid or double fork, and without a control group. The
 * keeper ends when nothing of that tree is left.
 */
#pragma once

#include <sys/types.h>

#include "base/common.h"

typedef struct {
    pid_t pid;    /* 0 once it has gone */
    int line;     /* readable when there is news; -1 once it has gone */
    int tripwire; /* its listener, until witness_add takes it; or -1 */
} Keeper;

typedef struct {
    int status; /* the command's, as waitpid gives it */
    int leaves_processes;
} KeeperNews;

/* As fork, but the child is the keeper's. Sets errno. */
pid_t keeper_fork(Keeper *keeper);

/* True once, when the command's own process has ended. Also notices that the keeper has gone. */
bool keeper_hear(Keeper *keeper, KeeperNews *news) MUST_USE;
