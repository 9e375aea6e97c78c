#include "supervisor/secrets/steps.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/paths.h"

/* Ends a loop of links. */
enum { MOST_STEPS = 512 };

/* For each name, the kernel says which folder it lies in. A link adds its target's names. */
static bool add_steps(Steps *steps, const char *path)
{
    for (View rest = view_of(path), name; view_next(&rest, '/', &name);) {
        if (name.length == 0)
            continue;
        AUTO_FREE char *before = string_copy((View){path, (size_t)(name.data - path)});
        char *folder = steps->count < MOST_STEPS ? realpath(before, NULL) : NULL;
        if (!folder)
            return false;
        Step step = *APPEND(steps->items, steps->count) = (Step){folder, string_copy(name)};
        AUTO_FREE char *place = path_from(step.folder, step.name);
        char target[PATH_MAX + 1] = {0};
        if (readlink(place, target, PATH_MAX) < 0) {
            if (errno == EINVAL)
                continue;
            return false;
        }
        AUTO_FREE char *next = path_from(step.folder, target);
        if (!add_steps(steps, next))
            return false;
    }
    return true;
}

Steps steps_of(const char *path)
{
    Steps steps = {0};
    add_steps(&steps, path);
    return steps;
}

void steps_free(Steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        free(steps->items[i].folder);
        free(steps->items[i].name);
    }
    free(steps->items);
    *steps = (Steps){0};
}
