/*
 * The confinement of the exporter and the metrics' process, which parse logs and talk to the
 * network. Each is a keeper that reads nothing, and its worker (base/worker.h).
 */
#pragma once

#include "base/permits.h"

/*
 * For the keeper. Root's becomes nobody, and keeps CAP_DAC_READ_SEARCH to reach the logs. `calls`
 * are what the worker needs besides reading files and using the sockets that it has.
 */
bool log_reader_confine_keeper(const char *state, const CallPermit *calls, Error *error) MUST_USE;

/* For the worker, which can then start no process, and open only the logs and `files`. */
bool log_reader_confine_worker(const char *state, const CallPermit *calls, const FilePermit *files,
                               size_t count, Error *error) MUST_USE;
