/*
 * Where a sandbox of the service gets its secrets: the `secrets` and `host_env` of its calls. They
 * become the variables of its supervisor, which so finds them just as `weir run` does.
 */
#pragma once

#include "base/json.h"
#include "base/json_read.h"
#include "policy/policy.h"
#include "supervisor/environment.h"

typedef struct Sources Sources;

/* The body's `secrets` add to those of `earlier`, which may be NULL; its `host_env` replaces. */
Sources *sources_read(const JsonValue *body, const Sources *earlier, Error *error);

/* Makes them this process's variables, until others are or they are freed. */
void sources_apply(const Sources *sources);

/* Whether they hold every variable from which the policy reads a secret. */
bool sources_check(const Sources *sources, const Policy *policy, Error *error) MUST_USE;

/* As members of an object. */
void sources_write(const Sources *sources, Json *json);

void sources_free(Sources *sources); /* takes NULL */
