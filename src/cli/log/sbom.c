/* `weir log sbom`. */
#include "audit/sbom/sbom.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "cli/log/selection.h"
#include "cli/log/subcommands.h"

static int print_sbom(const Sbom *sbom)
{
    AUTO_BUFFER Buffer document = {0};
    sbom_add_cyclonedx(sbom, &document);
    print_buffer(&document);
    int status = after_printing(sbom->is_damaged ? EXIT_NO : EXIT_YES);
    for (View rest = buffer_view(&sbom->remarks), line; view_next(&rest, '\n', &line);)
        fprintf(stderr, "weir: the SBOM may be incomplete: %.*s\n", VIEW_ARGS(line));
    return status;
}

typedef struct {
    Key *given;
    Key **items; /* for each folder: the given ones, or else its own */
    size_t count;
} Keys;

static void keys_free(Keys *keys)
{
    for (size_t i = 0; i < keys->count && !keys->given; i++)
        key_free(keys->items[i]);
    key_free(keys->given);
    free(keys->items);
}

static bool read_keys(const Arguments *arguments, Keys *keys, Error *error)
{
    if (!keys_read_given(arguments, &keys->given, error))
        return false;
    for (const char *const *folder = argument_folders(arguments); *folder; folder++) {
        Key *key = keys->given ?: key_of_folder(*folder, error);
        if (!key)
            return false;
        *APPEND(keys->items, keys->count) = key;
    }
    return true;
}

static int run_sbom(const Arguments *arguments)
{
    Error error;
    TraceId trace;
    SbomSubject subject = {.sandbox = argument(arguments, "sandbox")};
    if (!selection_read_trace(arguments, &trace, &subject.trace_id, &error))
        return complain(EXIT_MISUSE, &error);
    if (subject.sandbox && subject.trace_id)
        return complain(EXIT_MISUSE, &(Error){"give --sandbox or --trace, not both"});

    __attribute__((cleanup(keys_free))) Keys keys = {0};
    __attribute__((cleanup(sbom_free))) Sbom sbom = {0};
    bool is_found = read_keys(arguments, &keys, &error) &&
                    sbom_collect(argument_folders(arguments), (const Key *const *)keys.items,
                                 subject, &sbom, &error);
    return is_found ? print_sbom(&sbom) : complain(EXIT_MISUSE, &error);
}

const Subcommand LOG_SBOM = {
    .name = "sbom",
    .summary = "Prints the packages that a sandbox or a trace downloaded, as CycloneDX 1.6.",
    TAKES_FOLDERS,
    .options =
        (const Option[]){
            {"sandbox", "ID", "this sandbox, with what it inherited (default: the latest)", false},
            {"trace", "ID", "this trace's commands, in every sandbox", false},
            KEY_OPTION,
            {0},
        },
    .example = "weir log sbom > sbom.cdx.json",
    .run = run_sbom,
};
