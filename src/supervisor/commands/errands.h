/*
 * An errand (see base/agent_protocol.h) runs as a Command does, with the same windows, but has no
 * time-out and leaves no command records: its caller records it.
 *
 * StringList are the guest's, and are resolved there. All output is the guest's claim. If an errand
 * closes its standard output and goes on, that comes as an empty piece. on_modes is never called,
 * and the end's `status` is an ErrandStatus unless the errand was killed.
 */
#pragma once

#include "supervisor/commands.h"

/* `arguments` ends in NULL. The guest must be ready. Borrows `handler`. */
Command *errand_start(Commands *commands, Errand errand, const char *const *arguments,
                      const CommandHandler *handler, void *context, Error *error);

/* Ends it, and its handler hears no more. Not for an errand whose on_end has been called. */
void errand_cancel(Command *errand);
