/*
 * `weir serve`: it takes the API's calls, forks a supervisor for each sandbox, and passes each call
 * to the process that is to serve it. It reads no body, so it holds no secret, and it never blocks.
 */
#pragma once

#include "supervisor/exporter/exporter.h"
#include "supervisor/metrics/metrics.h"

typedef struct {
    const char *state;
    size_t sandbox_limit;
    void (*say)(const char *message);
    Exporter *exporter; /* not yet started; or NULL */
    MetricsAddress metrics;
    void (*on_ready)(void); /* called once it takes calls; or NULL */
} ServiceSpec;

/* Serves until SIGTERM, SIGINT or SIGHUP, and returns when every sandbox has ended. */
bool service_run(const ServiceSpec *spec, Error *error) MUST_USE;

/*
 * The same for one caller, on its `listener`, which this takes. Any number can run beside `weir
 * serve`, so it recovers only its own sandboxes' logs. `state` is a real path.
 */
bool service_run_on(const ServiceSpec *spec, int listener, Error *error) MUST_USE;
