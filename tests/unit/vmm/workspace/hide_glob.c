#include "vmm/workspace/hide_glob.h"
#include "unit.h"

static const Share SHARE = {"/srv/project", "/workspace", SHARE_WRITABLE};

static const struct {
    const char *glob, *path;
    bool matches;
} CASES[] = {
    {".env", ".env", true},
    {".env", "a/b/.env", true},
    {".env", "a.env", false},
    {"*.pem", "keys/.hidden.pem", true},
    {"keys/", "a/keys", true},
    {"keys/*.pem", "keys/a.pem", true},
    {"keys/*.pem", "a/keys/a.pem", false},
    {"keys/*.pem", "keys/deep/a.pem", false},
    {"./keys", "keys", true},
    {"/keys", "keys", true},
    {"/keys", "a/keys", false},
    {"**/keys/*", "keys/a", true},
    {"**/keys/*", "keys/keys/a", true},
    {"a/**/z", "a/b/z/c/z", true},
    {"a/**/z", "a/b/z/c", false},
    {"a/**", "a/b/c", true},
    {"/srv/project/a/*", "a/b", true},
    {"/workspace/a/*", "a/b", true},
    {"/srv/other/a/*", "a/b", false},
};

TEST_ROWS(globs_match_as_in_gitignore, COUNT(CASES))
{
    ck_assert_msg(hide_glob_matches(CASES[row].glob, &SHARE, CASES[row].path) == CASES[row].matches,
                  "%s against %s", CASES[row].glob, CASES[row].path);
}
