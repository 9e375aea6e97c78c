/* Starting a sidecar: this program again, freshly executed, which then enters the gateway. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "tap/gateway.h"

/* The descriptors are our ends of its sockets, for the caller to take. */
typedef struct {
    pid_t pid; /* 0 when there is none */
    int channel, agent, commands;
    int complaints; /* its standard error */
} SidecarProcess;

#define NO_SIDECAR_PROCESS ((SidecarProcess){0, -1, -1, -1, -1})

/* `capture` is open for --pcap and stays the caller's, or is -1. */
bool sidecar_process_start(SidecarProcess *process, int capture, Error *error) MUST_USE;

/* Before anything else goes on `channel`. A failure shows there, as the sidecar's end. */
void sidecar_process_send_gateway(const SidecarProcess *process, const Gateway *gateway);

/* The new process. It loads what it needs while the supervisor is making the gateway. */
void sidecar_process_main(void);

/* Adds what it has written to standard error so far, made fit for a terminal. */
void sidecar_process_complaints(const SidecarProcess *process, Buffer *out);

void sidecar_process_kill(SidecarProcess *process);

/* Kills it, and closes what is left. */
void sidecar_process_free(SidecarProcess *process);
