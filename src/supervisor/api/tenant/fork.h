/*
 * Making a fork. Its parent's supervisor asks for it through the API, as any client would. The
 * service passes a create on with its body unread, so the secrets go straight to the new
 * supervisor.
 */
#pragma once

#include "supervisor/api/tenant.h"

/* The create's members that a fork inherits, with the limits that are now in force. */
void fork_write_options(const Tenant *parent, Buffer *object);

/*
 * The call's members are added to the create's. Runs the event loop until the answer has come, and
 * returns its status, with its JSON in `answer`. It returns 0 if there is none, or if the parent
 * ends or the caller leaves first.
 */
unsigned fork_create(const Tenant *parent, const char *snapshot, const Call *call, Buffer *answer,
                     Error *error) MUST_USE;
