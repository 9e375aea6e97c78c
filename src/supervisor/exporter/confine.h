/* The exporter's confinement: that of log_readers.h, and what it needs to reach a collector. */
#pragma once

#include "supervisor/exporter/settings.h"

bool exporter_confine_keeper(const char *state, Error *error) MUST_USE;

/*
 * Afterwards it can read the logs, the resolver's settings and the destinations' certificates and
 * keys, write only bookmarks, and connect only over IP. It borrows `settings` for good.
 */
bool exporter_confine_worker(const char *state, const ExportSettings *settings, Error *error)
    MUST_USE;

/* A permit is for a file and not its name, and roots are read once, so a new worker is then due. */
bool exporter_files_have_changed(void);
