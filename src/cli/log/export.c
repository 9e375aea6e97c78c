/* `weir log export`. */
#include "audit/show/csv.h"
#include "cli/log/export_otlp.h"
#include "cli/log/selection.h"
#include "cli/log/subcommands.h"

static void add_row(void *context, const Match *match)
{
    Buffer *row = context;
    if (match->matches)
        csv_add_row(match, row);
    print_buffer(row);
    buffer_truncate(row, 0);
}

static int export_csv(const Arguments *arguments, const Filter *filter)
{
    AUTO_BUFFER Buffer text = {0};
    csv_add_heading(&text);
    int status = selection_run(arguments, filter, (Viewer){.add = add_row, .context = &text});
    if (status == EXIT_MISUSE)
        return status;
    print_buffer(&text);
    return after_printing(status);
}

static const struct {
    const char *name;
    int (*export)(const Arguments *arguments, const Filter *filter);
} FORMATS[] = {
    {"csv", export_csv},
    {"otlp", export_otlp_lines},
};

static int run_export(const Arguments *arguments)
{
    Error error;
    AUTO_SELECTION Selection selection = {0};
    if (!selection_read(arguments, &selection, &error))
        return complain(EXIT_MISUSE, &error);
    if (argument(arguments, "otlp"))
        return export_to_collector(arguments, &selection.filter);
    if (argument(arguments, "again"))
        return complain(EXIT_MISUSE, &(Error){"--again goes with --otlp"});
    const char *format = argument(arguments, "format");
    for (size_t i = 0; i < COUNT(FORMATS); i++)
        if (!format || strcmp(format, FORMATS[i].name) == 0)
            return FORMATS[i].export(arguments, &selection.filter);
    fail(&error, "unknown format \"%s\"; see `weir log export --help`", format);
    return complain(EXIT_MISUSE, &error);
}

const Subcommand LOG_EXPORT = {
    .name = "export",
    .summary = "Prints records, with their links, for another program.",
    TAKES_FOLDERS,
    .options =
        (const Option[]){
            {"format", "FORMAT", "csv (the default), or otlp: lines of OTLP/JSON", false},
            {"otlp", "URL", "send this collector what it lacks, and print nothing", false},
            {"again", NULL, "with --otlp: also what it was sent before", false},
            FILTER_OPTIONS,
            {0},
        },
    .example = "weir log export --since 7d --type request > requests.csv",
    .run = run_export,
};
