/*
 * The members of a call's JSON, by type. Each reader leaves its result alone if the member is
 * absent or null, and fails with a message that names the member and quotes no value.
 */
#pragma once

#include "base/json_stream.h"
#include "policy/arena.h"

/* NULL if it is absent or null. */
const JsonValue *member_of(const JsonValue *body, const char *name);

/* A string without a NUL. */
bool member_text(const JsonValue *body, const char *name, Arena *arena, const char **text,
                 Error *error) MUST_USE;

/* The same, or a number as it was written. */
bool member_amount(const JsonValue *body, const char *name, Arena *arena, const char **text,
                   Error *error) MUST_USE;

/* An array of strings. The result ends in NULL. */
bool member_list(const JsonValue *body, const char *name, Arena *arena, const char *const **items,
                 Error *error) MUST_USE;

/* An object of strings, as "NAME=VALUE"s. The result ends in NULL. */
bool member_map(const JsonValue *body, const char *name, Arena *arena, const char *const **items,
                Error *error) MUST_USE;

/* The same for `labels`, whose size has a limit, since the service keeps every sandbox's. */
bool member_labels(const JsonValue *body, Arena *arena, const char *const **items, Error *error)
    MUST_USE;
