/*
 * What libraries do when the host runs out of memory or descriptors: as weir's own code, they end
 * the process with a message and status 125. For memory, linking this is enough.
 */
#pragma once

/* libevent exits by itself when it gets no descriptors, with a status that a command could have. */
void exhaustion_adopt_libevent(void);
