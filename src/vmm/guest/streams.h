/*
 * A job's input, outputs and terminal, relayed between its process and the host under the flow
 * control of base/agent_protocol.h. Nothing here blocks.
 */
#pragma once

#include <poll.h>

#include "vmm/guest/launch.h"

enum { STREAM_WATCHES = OUTPUT_COUNT + 1 };

typedef struct {
    uint32_t id;
    Buffer *reports;  /* borrowed */
    Process *process; /* likewise, but a stream that has ended is closed in it */
    bool is_errand, has_exited;
    bool is_unheard; /* output is read and dropped, and nothing is reported */

    Buffer input;
    bool input_ended;
    uint64_t input_written;

    size_t in_flight[OUTPUT_COUNT];
    /* After the exit: what may still be the command's own. Its children can write for ever. */
    size_t remainder[OUTPUT_COUNT];
    bool reports_modes;
    unsigned known_modes;
} Streams;

/* It needs streams_silence before it goes. */
Streams streams_new(uint32_t id, Buffer *reports, Process *process, const Launch *launch);

/* ORDER_INPUT, ORDER_INPUT_END, ORDER_CREDIT or ORDER_CLOSE. False for anything else. */
bool streams_obey(Streams *streams, OrderType type, Cursor *order) MUST_USE;

/* As if the process had written it. */
void streams_report(Streams *streams, Output output, View bytes);

/* From now on, only as much is reported as the pipes and the terminal can be holding. */
void streams_notice_exit(Streams *streams);

/* What they are waiting for. False if poll cannot tell all of it, and must return regularly. */
bool streams_watch(const Streams *streams, struct pollfd watches[STREAM_WATCHES]) MUST_USE;

/* Moves what bytes it can. After the exit, true once all of the command's own are reported. */
bool streams_advance(Streams *streams) MUST_USE;

/* How much of its input the process has read. */
uint64_t streams_input_taken(const Streams *streams);

/* Makes them unheard, and frees the input that waits. */
void streams_silence(Streams *streams);

/* The same, and closes the input and the terminal. */
void streams_hang_up(Streams *streams);
