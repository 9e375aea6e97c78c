/*
 * The caller's descriptors, on the event loop. They are shared with other processes, so they must
 * stay blocking, and may be files, which cannot be polled. A thread therefore copies between each
 * one and a socket of weir's own.
 */
#pragma once

#include <event2/event.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/view.h"

typedef struct Inlet Inlet;

/* Borrows `fd`. Returns a socket that yields its bytes and then its end, or -1. */
int inlet_open(int fd, Inlet **inlet, Error *error) MUST_USE;

/* Closes the socket. If the descriptor can seek, it is left just behind the `used` bytes. */
void inlet_close(Inlet *inlet, uint64_t used);

typedef struct Outlet Outlet;

typedef struct {
    void (*on_taken)(void *context, size_t count);
    void (*on_closed)(void *context); /* nothing more can be written */
} OutletHandler;

/* Borrows `fd` and `handler`. */
Outlet *outlet_open(struct event_base *base, int fd, const OutletHandler *handler, void *context,
                    Error *error);

/* Queues all of `bytes`. May call on_taken. */
void outlet_write(Outlet *outlet, View bytes);

/* Ends the calls to the handler. What is queued goes on being written, without the event loop. */
void outlet_finish(Outlet *outlet);

/* Whether the last byte has gone within `patience`, of which 0 is endless. After outlet_finish. */
bool outlet_wait(Outlet *outlet, Microseconds patience);

/* After outlet_wait. Returns a failed write's errno, or 0. A reader that left is no failure. */
int outlet_free(Outlet *outlet);
