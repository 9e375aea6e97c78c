/* Serving STORE_ROUTES, which wait for the disk, in a child that lives for one call. */
#pragma once

#include "supervisor/api/call.h"

/* Takes the call. */
void clerk_serve(const char *state, Call *call);
