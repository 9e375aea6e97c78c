#include "support/host.h"

#include <fnmatch.h>

#include "base/memory.h"
#include "support/fuzz.h"

#define FLOOR "/floor.yaml"

static struct {
    Buffer name, contents;
} things[8];

static Buffer *find(const char *name)
{
    for (size_t i = 0; i < COUNT(things); i++)
        if (*name && view_equals(buffer_view(&things[i].name), view_of(name)))
            return &things[i].contents;
    return NULL;
}

static const char *variable(const char *name)
{
    Buffer *value = find(name);
    return value && *buffer_string(value) ? buffer_string(value) : NULL;
}

static bool read_file(const char *path, Buffer *out, Error *error)
{
    const Buffer *contents = find(path);
    if (!contents)
        return fail(error, "cannot open %s", path);
    buffer_add(out, buffer_view(contents));
    return true;
}

static void find_files(const char *pattern, Buffer *out)
{
    for (size_t i = 0; i < COUNT(things); i++)
        if (fnmatch(pattern, buffer_string(&things[i].name), FNM_PATHNAME) == 0)
            buffer_format(out, "%s\n", buffer_string(&things[i].name));
}

static bool ask_client(const char *const *argv, Buffer *out)
{
    AUTO_FREE char *name = string_format("run %s", argv[0]);
    return read_file(name, out, &(Error){0});
}

const Surroundings *fuzz_host(View sections)
{
    static Surroundings host = {.variable = variable,
                                .read_file = read_file,
                                .find_files = find_files,
                                .ask_client = ask_client};
    for (size_t i = 0; i < COUNT(things); i++) {
        View name, contents;
        view_cut(fuzz_section(&sections), '\n', &name, &contents);
        buffer_truncate(&things[i].name, 0);
        buffer_truncate(&things[i].contents, 0);
        buffer_add(&things[i].name, name);
        buffer_add(&things[i].contents, contents);
    }
    host.floor = find(FLOOR) ? FLOOR : NULL;
    return &host;
}

Policy *fuzz_load(View text, View sections, Remarks *remarks)
{
    PolicyFile file = {"policy.yaml", "/p/policy.yaml", text};
    return policy_load(file, fuzz_host(sections), remarks);
}
