/*
 * What a guest has been told about the world, and so what a sandbox hands down to its forks: their
 * files and memory hold it already. It has the CA's private key, and none of the policy's secrets.
 */
#pragma once

#include "base/clock.h"
#include "base/json.h"
#include "base/json_read.h"

/* `(Identity){0}` is empty. */
typedef struct {
    Buffer authority;   /* from authority_export */
    Buffer certificate; /* the CA's, as PEM */
    Buffer seed;        /* that placeholders follow from */
    Buffer names;       /* that have synthetic addresses, from names_export */
    Microseconds began; /* the wall time from which credentials' lifetimes count */
} Identity;

bool identity_create(Identity *identity, const char *sandbox, View seed, Error *error) MUST_USE;

/* `names` may be hostile. */
bool identity_set_names(Identity *identity, View names, Error *error) MUST_USE;

/* As a JSON object, which docs/reference/sandboxes.md describes. */
void identity_write(const Identity *identity, Json *json);
bool identity_read(Identity *identity, const JsonValue *object, Error *error) MUST_USE;

void identity_free(Identity *identity);
