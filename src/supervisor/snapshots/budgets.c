#include "supervisor/snapshots/budgets.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "supervisor/snapshots/tree.h"

char *budgets_link(const char *state, const char *sandbox, const char *inherited, Error *error)
{
    AUTO_FREE char *folder = string_format("%s/budgets", state);
    char *path = string_format("%s/%s", folder, sandbox);
    if (folder_make(folder, 0700, error) && (!inherited || link(inherited, path) == 0 ||
                                             fail_errno(error, "cannot link to %s", inherited)))
        return path;
    free(path);
    return NULL;
}

void budgets_clear_links(const char *state)
{
    AUTO_FREE char *folder = string_format("%s/budgets", state);
    tree_remove(folder, &(Error){0});
}
