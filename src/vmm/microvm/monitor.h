/*
 * The monitor is a small process beside each microVM, and not QEMU's monitor (qmp.h). It reads the
 * console, so that the guest never waits for it, and tells the guest the time once it has booted.
 * It also holds the guest's memory, which is slow to free, so that nobody waits for that either. It
 * ends when its descriptor closes. It is an attendant (attendant.h) with no privilege, and can open
 * nothing.
 */
#pragma once

#include "base/error.h"
#include "vmm/microvm/console.h"

/* The monitor gets copies of these. */
typedef struct {
    int console;  /* a stream socket */
    int deadline; /* a timerfd, which it disarms when the guest has booted */
    int memory;
} MonitorSpec;

/* Returns the descriptor that leads to it. */
int monitor_start(const MonitorSpec *spec, Error *error) MUST_USE;

/* The console, with all that was written before the call. Empty if the monitor is gone. */
ConsoleLog monitor_ask(int monitor);

/* The whole life of a process that is started under this name. */
#define MONITOR_NAME "weir-monitor"
void monitor_main(void);
