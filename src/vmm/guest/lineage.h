/*
 * The processes whose exec has been reported, and so have a record in the log. Any other, such as a
 * subshell, counts as its nearest ancestor among them.
 */
#pragma once

#include "base/buffer.h"
#include "vmm/guest/census.h"
#include "vmm/guest/testimony.h"

/* `(Lineage){0}` is empty. */
typedef struct {
    struct Program *programs; /* the oldest first */
    size_t count, count_when_pruned;
} Lineage;

/* The process itself if it has a record, else its nearest ancestor that has; or 0. */
pid_t lineage_find(const Lineage *lineage, const Resident *process);

/* `former` is the process as it was before its exec. */
Descent lineage_add(Lineage *lineage, const Resident *former);

/* Reports each that still runs, for a log that has none of them. */
void lineage_retell(const Lineage *lineage, Buffer *reports);
