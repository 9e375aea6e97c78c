/*
 * An errand is work that the agent does itself, in place of a command: a copy, or a connection to a
 * port (base/agent_protocol.h). Each has a process of its own, with the job's pipes for its
 * standard descriptors, so it may block, and fails by exiting. It is ended by SIGTERM.
 */
#pragma once

#include <sys/stat.h>

#include "base/agent_protocol.h"

_Noreturn void errand_run(Errand errand, char *const *arguments);

/* Says why, and exits. errand_fail takes both the status and the reason from errno. */
_Noreturn void errand_quit(ErrandStatus status, const char *subject, const char *reason);
_Noreturn void errand_fail(const char *subject);

/* Opens a regular file, and nothing else: a FIFO or a device might never end. */
int errand_open(const char *path, struct stat *status) MUST_USE;

/*
 * A draft is a new file beside `path`, whose folders are made. It takes the place of what is there
 * once it is whole, and is removed if the errand ends first. There is one at a time.
 */
int draft_open(const char *path) MUST_USE;
void draft_finish(int draft, const char *path, mode_t mode);
void errand_make_parents(const char *path);

/* In errand_tar.c and errand_connect.c. */
void errand_pack(char *const *arguments);
void errand_unpack(char *const *arguments);
void errand_connect(char *const *arguments);
