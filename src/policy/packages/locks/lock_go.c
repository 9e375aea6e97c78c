/* go.sum: "MODULE VERSION h1:DIGEST" for a zip, and "MODULE VERSION/go.mod h1:DIGEST". */
#include "policy/packages/locks/lock_file.h"
#include "policy/scan.h"

static bool read_line(LockFile *file, View line, Error *error)
{
    View module = take_word(&line), version = take_word(&line), digest = take_word(&line);
    bool is_mod = strip_suffix(&version, VIEW("/go.mod"));
    Package package;
    if (line.length > 0 || !view_starts_with(digest, VIEW("h1:")) ||
        !package_init(&package, &GO_PACKAGES, module, version) ||
        !package_set_file(&package, view_of(is_mod ? "mod" : "zip")))
        return fail(error, "a line of go.sum is `MODULE VERSION h1:DIGEST`");
    AUTO_DIGESTS Digests digests = {0};
    return digests_add(&digests, view_of(is_mod ? "h1mod" : "h1zip"),
                       view_after(digest, strlen("h1:")), DIGEST_BASE64, error) &&
           inventory_add(file->inventory, &package, buffer_view(&digests.list), error);
}

bool read_go_sum(LockFile *file, Error *error)
{
    for (View rest = file->text, line; lock_file_next_line(file, &rest, &line);)
        if (view_trim(line).length > 0 && !read_line(file, line, error))
            return false;
    return true;
}
