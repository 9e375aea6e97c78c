/*
 * What a trail knows of commands, processes, connections and requests. It sees each record twice,
 * in the log's order: to note it, and some way behind, to link it.
 *
 * All that it knows is kept by number and may be forgotten, so no link can dangle. A process is
 * known by the seq of its record, and its parent by an earlier one, so no claim can make a cycle.
 */
#pragma once

#include "audit/match.h"

typedef struct Linker Linker;

/* All that is needed of a record to link it later. */
typedef struct {
    RecordType type;
    uint64_t seq;
    uint64_t command, connection, request, request_record;
    bool is_process, is_traffic;
} Note;

Linker *linker_new(void) MUST_USE;
void linker_free(Linker *linker);

Note linker_note(Linker *linker, const JsonValue *record);

/* Records are missing here, and any of them may have given a pid to another process. */
void linker_note_gap(Linker *linker);

/* What, of the records not yet noted, could still add to one. */
typedef enum { AWAITS_NOTHING, AWAITS_RESPONSE, AWAITS_OWNER, AWAITS_MODEL } Awaited;
Awaited linker_awaits(Linker *linker, const Note *note);

/* The result lasts until the linker is next used. */
Links linker_link(Linker *linker, const Note *note);
