/*
 * Attendants are the processes that work beside a sandbox: wardens, a microVM's monitor, the holder
 * and the unpacker. A fork of the supervisor would keep its secrets and environment within a
 * guest's reach, so an attendant is weir executed afresh, and knows only what it is told.
 */
#pragma once

#include <spawn.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/view.h"

typedef struct {
    const char *name;
    View order;     /* what it is to do, which it gets as a file on its standard input */
    const int *fds; /* stay open in it, under the same numbers; negative ones are skipped */
    size_t fd_count;
} AttendantSpec;

/*
 * Starts a child in a session of its own, with every signal blocked. Of the environment it gets
 * only the names of the user's folders. Returns -1 on failure.
 */
pid_t attendant_start(const AttendantSpec *spec, Error *error) MUST_USE;

/* What an attendant does first. Returns its order. */
View attendant_enter(const char *name);

/*
 * A report is zeroed memory in which an attendant answers its caller. The caller makes it, and
 * owns the mapping and, even on failure, `*file`. The attendant is passed that file, and maps it.
 */
void *attendant_report_make(int *file, size_t size, Error *error) MUST_USE;
void *attendant_report_map(int file, size_t size) MUST_USE;

/*
 * How an attendant or a sidecar is executed: under `name`, in a session of its own, which keeps the
 * terminal's signals away. Returns an error number.
 */
int spawn_weir(const char *name, const posix_spawn_file_actions_t *actions, bool blocks_signals,
               char *const *environment, pid_t *child) MUST_USE;
