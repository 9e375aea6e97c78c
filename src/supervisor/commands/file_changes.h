/* The `files` of a command.end record. */
#pragma once

#include "base/agent_protocol.h"
#include "base/redactor.h"

/* Adds a JSON object for REPORT_FILES. `is_shared` says that another command ran meanwhile. */
void file_changes_json(const AgentReport *report, bool is_shared, const Redactor *redactor,
                       Buffer *out);
