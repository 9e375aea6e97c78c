/* The guest's end of exchanges over HTTP/1.1: one at a time, in the order that they were sent. */
#pragma once

#include "proxy/guest.h"

/* Takes `guest`. */
void http1_serve_guest(Guest *guest);
