/*
 * Connecting to whichever of a host's addresses answers first (RFC 8305). The next is tried when
 * one fails, or has not answered in a quarter of a second. This file holds weir's only connect
 * upstream, and asks the guard just before it.
 */
#pragma once

#include "supervisor/network/lookup.h"

typedef struct Race Race;

typedef struct {
    /* Whether to connect there. */
    bool (*admit)(void *context, Address address);
    /* Once; it may free the race. With -1, `problem` is an errno, or 0 if none was admitted. */
    void (*done)(void *context, int fd, int problem);
} RaceHandler;

/* Calls the handler only from the event loop. */
Race *race_start(struct event_base *base, const Answer *answer, uint16_t port,
                 const RaceHandler *handler, void *context);
void race_free(Race *race);
