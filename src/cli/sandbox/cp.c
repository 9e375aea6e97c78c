/* `weir sandbox cp`. */
#include <libgen.h>
#include <signal.h>

#include "base/memory.h"
#include "base/units.h"
#include "cli/sandbox/copy.h"
#include "cli/sandbox/subcommands.h"

#define USUAL_SIZE_LIMIT "4G"

char *copy_name_of(const char *path)
{
    AUTO_FREE char *scratch = string_copy(view_of(path));
    const char *name = basename(scratch);
    bool has_none = strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || strcmp(name, "/") == 0;
    return has_none ? NULL : string_copy(view_of(name));
}

char *copy_parent_of(const char *path)
{
    AUTO_FREE char *scratch = string_copy(view_of(path));
    return string_copy(view_of(dirname(scratch)));
}

/* 0 for a path of the host's, which "./" makes of any. */
static size_t id_length(const char *operand)
{
    size_t length = strcspn(operand, ":/");
    return operand[length] == ':' && operand[0] != '.' ? length : 0;
}

static int cp(const Arguments *arguments)
{
    const char *source = argument_operands(arguments)[0], *target = argument_operands(arguments)[1];
    bool is_out = id_length(source) > 0;
    if (is_out == (id_length(target) > 0) || !source[0] || !target[0])
        return complain(EXIT_MISUSE, &(Error){"one side must be ID:PATH, and the other a path of "
                                              "the host's; write ./a:b for one with a colon"});
    const char *inside = is_out ? source : target, *path = inside + id_length(inside) + 1;
    AUTO_FREE char *id = string_copy((View){inside, id_length(inside)});
    Copy copy = {argument_state(arguments), id, path[0] ? path : ".", is_out ? target : source, 0};
    const char *limit = argument(arguments, "max-size") ?: USUAL_SIZE_LIMIT;
    Error error;
    if (!parse_size(view_of(limit), &copy.limit, &error)) {
        fail_while(&error, "--max-size");
        return complain(EXIT_MISUSE, &error);
    }
    signal(SIGPIPE, SIG_IGN);
    return (is_out ? copy_out : copy_in)(&copy, &error) ? EXIT_YES : complain(EXIT_NO, &error);
}

static const Option OPTIONS[] = {
    {"max-size", "SIZE", "refuse a larger copy out of the sandbox (default: " USUAL_SIZE_LIMIT ")",
     false},
    {0},
};

const Subcommand SANDBOX_CP = {
    .name = "cp",
    .summary = "Copies a file or a folder to or from ID:PATH, as `docker cp` does; - is a tar.",
    .operands = "SOURCE DESTINATION",
    .least_operands = 2,
    .most_operands = 2,
    .options = OPTIONS,
    .example = "weir sandbox cp src $id:/workspace && weir sandbox cp $id:dist/. out",
    .run = cp,
};
