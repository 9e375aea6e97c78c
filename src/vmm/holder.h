/*
 * The holder is an attendant (attendant.h) that keeps a network namespace open under a path, for
 * `weir attach`, without mounting anything. The supervisor cannot, since it shows other processes
 * nothing of itself.
 */
#pragma once

#include <sys/types.h>

#include "tap/gateway.h"

#define HOLDER_NAME "weir-holder"

/* `(Holder){.leash = -1}` is one that has not started. */
typedef struct {
    pid_t pid;
    int leash;                      /* the holder ends when this closes */
    char *network_path, *user_path; /* the second is NULL for root, who needs no user namespace */
} Holder;

/* Holds the gateway's namespace, or else a new and empty one. Needs holder_stop either way. */
bool holder_start(Holder *holder, const Gateway *gateway, bool makes_new, Error *error) MUST_USE;
void holder_stop(Holder *holder);

/* The whole life of a process that is started under HOLDER_NAME. */
void holder_main(void);
