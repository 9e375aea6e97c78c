/* Sending logs to collectors: when to send, when to try again, and what to tell the operator. */
#pragma once

#include "supervisor/exporter/loader.h"

typedef struct {
    const char *state;
    const ExportSettings *settings;
    const char *sandbox; /* as in a LoaderSpec */
    /*
     * It goes on until this is readable, and then for SHIPPING_GRACE at most. With -1, it sends
     * what there is, and gives up after a few failures.
     */
    int stop;
    bool tells_outages; /* as they begin and end, and not only what is unsent at the end */
    void (*say)(const char *message);
    void (*before_sending)(void); /* or NULL */
} ShippingSpec;

#define SHIPPING_GRACE (2 * SECOND)

/* Whether everything was sent and taken. If not, it has said why. */
bool shipping_run(const ShippingSpec *spec);

/* Owes the sandbox's log to each destination; if `again`, also what was sent of it. */
bool shipping_enter(const ExportSettings *settings, const char *state, const char *sandbox,
                    bool again, Error *error) MUST_USE;
