/*
 * The process that serves Prometheus metrics. It shares nothing with sandboxes but the logs that it
 * reads, so neither the counting nor a scraper can hold up a request.
 */
#pragma once

#include "base/address.h"
#include "base/error.h"

#define METRICS_NAME "weir-metrics"

typedef struct {
    Address address;
    uint16_t port; /* 0 if no metrics are served */
} MetricsAddress;

/* PORT, which is on 127.0.0.1; ADDRESS:PORT; or [ADDRESS]:PORT for IPv6. */
bool metrics_address_parse(View text, MetricsAddress *address, Error *error) MUST_USE;

/* Listens, and starts the process. It ends when `*link` is closed, or with the caller. */
bool metrics_start(MetricsAddress address, const char *state, int *link, Error *error) MUST_USE;

/* That process, which is weir executed under METRICS_NAME. */
_Noreturn void metrics_main(const char *state);
