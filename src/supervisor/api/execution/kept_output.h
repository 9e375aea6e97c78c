/* The latest of a command's output, in the order it came. Positions count its bytes from 0. */
#pragma once

#include "base/agent_protocol.h"

/* `(KeptOutput){0}` is empty. */
typedef struct {
    uint64_t start;
    Buffer bytes;
    Buffer outputs; /* each byte's Output, so that a guest's tiny writes cost no more than others */
} KeptOutput;

uint64_t kept_output_end(const KeptOutput *kept);
size_t kept_output_size(const KeptOutput *kept); /* in memory */

void kept_output_add(KeptOutput *kept, Output output, View bytes);

/* Up to a chunk of one output's bytes. `position` is one that is kept. */
View kept_output_at(const KeptOutput *kept, uint64_t position, Output *output);

void kept_output_forget_before(KeptOutput *kept, uint64_t position);

/* Gives back the room for more. */
void kept_output_shrink(KeptOutput *kept);
