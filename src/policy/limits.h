/* The policy's `limits`, with the defaults filled in. */
#pragma once

#include "base/clock.h"

/* What may leave. 0 is no limit. */
typedef struct {
    uint64_t requests, sent; /* count, bytes */
} Budget;

static inline bool budget_is_set(const Budget *budget)
{
    return budget->requests > 0 || budget->sent > 0;
}

typedef struct {
    uint64_t request_head, header_fields, path; /* bytes, count, bytes */
    uint64_t connections, streams;              /* per sandbox; per HTTP/2 connection */
    uint64_t body;                              /* of a request; 0 is unlimited */
    uint64_t buffers, log;                      /* bytes per sandbox */
    uint64_t log_part; /* bytes after which the log goes on in a new file */
    uint64_t output;   /* bytes recorded per command */
    Budget budget;     /* of the sandbox */
    uint64_t memory, processes;
    uint64_t cpus; /* processors' worth of time. Here and in `disk`, 0 leaves it to the isolation */
    uint64_t disk; /* bytes of files */
    Microseconds connect, idle;
    Microseconds timeout, lifetime; /* of a command; of the sandbox */
    Microseconds idle_timeout;      /* of a sandbox that nobody uses; 0 is never */
    const char *isolation;          /* the weakest that will do, or NULL */
} Limits;
