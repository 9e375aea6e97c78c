/* A command's variables, each "NAME=VALUE", and each name once. `(Environment){0}` is empty. */
#pragma once

#include "base/json.h"

typedef struct {
    char **items; /* ends in NULL, which `count` leaves out */
    size_t count;
} Environment;

/* These copy what they are given, and replace a variable of the same name. */
void environment_set(Environment *environment, const char *name, const char *value);
void environment_set_all(Environment *environment, const char *const *assignments);

/* Ends in NULL, and lasts until the next change. */
const char *const *environment_list(const Environment *environment);

void environment_free(Environment *environment);

/* Writes any "NAME=VALUE"s as an object. `items` ends in NULL, or is NULL. */
void json_map(Json *json, const char *const *items);
