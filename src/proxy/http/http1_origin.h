/* The origin's end of exchanges over HTTP/1.1: one at a time, and back to the pool after each. */
#pragma once

#include "proxy/pool.h"

/* Takes `stream`, which is connected. */
Member *http1_join_pool(Sidecar *sidecar, Stream *stream);
