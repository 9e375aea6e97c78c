/* Files and archives into and out of a sandbox. The host resolves no path, and unpacks nothing. */
#pragma once

#include "supervisor/api/call.h"

void serve_get_file(void *tenant, Call *call);
void serve_put_file(void *tenant, Call *call);
void serve_get_archive(void *tenant, Call *call);
void serve_put_archive(void *tenant, Call *call);
