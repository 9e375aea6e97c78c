/* What the exporter gives up: see log_readers.h. */
#pragma once

#include "supervisor/exporter/settings.h"

bool exporter_confine_keeper(const char *state, Error *error) MUST_USE;

/*
 * Afterwards it can read the logs, the resolver's settings and the destinations' certificates and
 * keys, write only bookmarks, and connect only over IP. It borrows `settings` for good.
 */
bool exporter_confine_worker(const char *state, const ExportSettings *settings, Error *error)
    MUST_USE;

/* A permit is for a file and not its name, so only a new worker can read a renewed certificate. */
bool exporter_files_were_replaced(void);
