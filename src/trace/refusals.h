/* A sandbox's latest refusals, one by one. The summary decides which records are refusals. */
#pragma once

#include "base/json.h"
#include "trace/schema.h"

enum { REFUSALS_KEPT = 1000 };

/* A number for each of the latest few thousand connections or requests. */
typedef struct {
    struct LookbackSlot *slots;
    size_t count;
} Lookback;

/* Which refusals are wanted. With no command, it is all of them. */
typedef struct {
    uint64_t after; /* a seq */
    uint32_t command;
    bool ran_alone; /* so those that are nobody's are its, too */
    size_t most;
} RefusalsWanted;

/* `(Refusals){0}` is empty. */
typedef struct {
    struct Refusal *items; /* in the log's order */
    size_t count;
    uint64_t last_forgotten; /* its seq */
    Lookback commands;       /* by connection */
    Lookback connections;    /* by request */
} Refusals;

/*
 * It takes the place of an earlier lookup of its name. If it `repeats` what another type of record
 * has told of its connection, only the one that says more stays.
 */
void refusals_add(Refusals *refusals, uint64_t seq, View time, const Fields *record, bool repeats);

/* Any record, for what it says about whose a refusal is. */
void refusals_learn(Refusals *refusals, const Fields *record);

/* Takes a refused package's name to the refusal of its request. */
void refusals_name_package(Refusals *refusals, const Fields *package);

/* An array of the first `most`. False if that is not all there were. */
bool refusals_json(const Refusals *refusals, RefusalsWanted wanted, Json *json);

void refusals_free(Refusals *refusals);
