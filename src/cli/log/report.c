/* `weir log report`. */
#include "audit/report/report.h"

#include <stdio.h>
#include <unistd.h>

#include "audit/verify/verify.h"
#include "base/file.h"
#include "cli/log/selection.h"
#include "cli/log/subcommands.h"

static void add_filter(Buffer *out, const Option *option, const char *value)
{
    buffer_format(out, "%s--%s%s%s", buffer_length(out) ? " " : "", option->name,
                  option->value ? " " : "", value);
}

/* So that the page can say what it leaves out. */
static void add_filters(Buffer *out, const Arguments *arguments)
{
    static const Option FILTERS[] = {FILTER_OPTIONS};
    for (const Option *option = FILTERS; option < FILTERS + COUNT(FILTERS); option++)
        for (const char *const *value = argument_list(arguments, option->name); *value; value++)
            add_filter(out, option, *value);
}

static void add_key_ids(Buffer *out, const Key *keys)
{
    for (; keys; keys = key_next(keys))
        if (!view_contains(buffer_view(out), key_id(keys)))
            buffer_format(out, "%s%.*s", buffer_length(out) ? ", " : "", VIEW_ARGS(key_id(keys)));
}

static bool verify(const Arguments *arguments, Report *report, Buffer *key_ids, Error *error)
{
    Key *given = NULL;
    bool ran = keys_read_given(arguments, &given, error);
    for (const char *const *folder = argument_folders(arguments); ran && *folder; folder++) {
        Key *own = given ? NULL : key_of_folder(*folder, error);
        const Key *keys = given ?: own;
        ran = keys && verify_state(*folder, keys, argument(arguments, "sandbox"),
                                   report_add_finding, report, error);
        add_key_ids(key_ids, keys);
        key_free(own);
    }
    key_free(given);
    return ran;
}

static int write_report(const Arguments *arguments, Report *report)
{
    Error error;
    AUTO_BUFFER Buffer filters = {0};
    AUTO_BUFFER Buffer keys = {0};
    if (!verify(arguments, report, &keys, &error))
        return complain(EXIT_MISUSE, &error);
    add_filters(&filters, arguments);
    View page = report_finish(report, (ReportOrigin){buffer_view(&filters), buffer_view(&keys),
                                                     argument(arguments, "key") != NULL});

    const char *output = argument(arguments, "output");
    if (!output)
        fwrite(page.data, 1, page.length, stdout);
    else if (!file_write(output, page, 0600, &error))
        return complain(EXIT_MISUSE, &error);
    if (report_is_sound(report))
        return after_printing(EXIT_YES);
    say("the logs do not verify; the top of the page says why");
    return after_printing(EXIT_NO);
}

static int run_report(const Arguments *arguments)
{
    if (!argument(arguments, "output") && isatty(STDOUT_FILENO))
        return complain(EXIT_MISUSE, &(Error){"the report is a web page: give --output FILE"});
    Error error;
    AUTO_SELECTION Selection selection = {0};
    if (!selection_read(arguments, &selection, &error))
        return complain(EXIT_MISUSE, &error);
    Report *report = report_new(argument_folders(arguments), &selection.filter, &error);
    int status = report ? write_report(arguments, report) : complain(EXIT_MISUSE, &error);
    report_free(report);
    return status;
}

const Subcommand LOG_REPORT = {
    .name = "report",
    .summary = "Verifies the logs, and writes them as one HTML page for an auditor.",
    TAKES_FOLDERS,
    .options =
        (const Option[]){
            {"output", "FILE", "where to write the page (default: standard output)", false},
            KEY_OPTION,
            FILTER_OPTIONS,
            {0},
        },
    .example = "weir log report --key host.pem --output report.html",
    .run = run_report,
};
