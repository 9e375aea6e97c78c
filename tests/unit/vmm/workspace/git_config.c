#include "vmm/workspace/git_config.h"
#include "unit.h"

static const struct {
    const char *text, *settings;
} FILES[] = {
    {"[core]\n\thooksPath = .githooks\n", "core.hookspath=.githooks|"},
    {"\xef\xbb\xbf[Core]\r\nHOOKSPATH=a b  \r\nbare\r\n", "core.hookspath=a b|core.bare=|"},
    {"[core] hooksPath = a # why", "core.hookspath=a|"},
    {"[core]\nhooksPath = \" a;\\\"b \"c\\\nd\n", "core.hookspath= a;\"b cd|"},
    {"[includeIf \"gitdir:a]\\\"b\"]\npath = c\n", "includeif.path=c|"},
    {"# [core]\n; hooksPath = a\n[x]\ny = 1", "x.y=1|"},
    {"[core", ""},
};

TEST_ROWS(settings_are_read_as_git_reads_them, COUNT(FILES))
{
    GitConfig config = {.rest = view_of(FILES[row].text)};
    AUTO_BUFFER Buffer found = {0};
    while (git_config_next(&config))
        buffer_format(&found, "%s=%s|", buffer_string(&config.key), buffer_string(&config.value));
    git_config_free(&config);
    ck_assert_str_eq(buffer_string(&found), FILES[row].settings);
}
