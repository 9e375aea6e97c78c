#include "supervisor/environment.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

/* A variable may hold a secret. */
static void wipe(char *assignment)
{
    explicit_bzero(assignment, strlen(assignment));
    free(assignment);
}

static void assign(Environment *environment, char *assignment)
{
    size_t name_length = strcspn(assignment, "=");
    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], assignment, name_length + 1) == 0) {
            wipe(environment->items[i]);
            environment->items[i] = assignment;
            return;
        }
    }
    environment->items = reallocate(environment->items, environment->count + 2, sizeof(char *));
    environment->items[environment->count++] = assignment;
    environment->items[environment->count] = NULL;
}

void environment_set(Environment *environment, const char *name, const char *value)
{
    size_t size = strlen(name) + strlen(value) + sizeof "=";
    char *assignment = allocate(size, 1);
    snprintf(assignment, size, "%s=%s", name, value);
    assign(environment, assignment);
}

void environment_set_all(Environment *environment, const char *const *assignments)
{
    for (size_t i = 0; assignments && assignments[i]; i++)
        assign(environment, string_copy(view_of(assignments[i])));
}

const char *const *environment_list(const Environment *environment)
{
    static const char *const NOTHING[] = {NULL};
    return environment->items ? (const char *const *)environment->items : NOTHING;
}

void environment_free(Environment *environment)
{
    for (size_t i = 0; i < environment->count; i++)
        wipe(environment->items[i]);
    free(environment->items);
    *environment = (Environment){0};
}

void json_map(Json *json, const char *const *items)
{
    json_begin_object(json);
    for (; items && *items; items++) {
        View name, value;
        view_cut(view_of(*items), '=', &name, &value);
        json_string(json_key_view(json, name), value);
    }
    json_end_object(json);
}
