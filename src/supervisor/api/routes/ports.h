/* A guest's ports, exposed on the host's 127.0.0.1. */
#pragma once

#include "supervisor/api/tenant.h"

extern const char *const PORT_MEMBERS[];

void serve_open_port(void *context, Call *call);
void serve_list_ports(void *tenant, Call *call);
void serve_close_port(void *context, Call *call);

/* As an array. */
void ports_describe(const Tenant *tenant, Json *json);
