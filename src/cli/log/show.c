/* `weir log show`. */
#include <stdio.h>

#include "audit/show/timeline.h"
#include "audit/show/tree.h"
#include "cli/log/selection.h"
#include "cli/log/subcommands.h"

static void add_json(void *line, const Match *match)
{
    if (!match->matches)
        return;
    buffer_truncate(line, 0);
    match_add_json(match, line);
    print_buffer(line);
}

static int show_json(const Arguments *arguments, const Filter *filter)
{
    AUTO_BUFFER Buffer line = {0};
    return selection_run(arguments, filter, (Viewer){.add = add_json, .context = &line});
}

static void add_to_timeline(void *timeline, const Match *match)
{
    timeline_add(timeline, match);
}

static void end_timeline(void *timeline)
{
    timeline_end_log(timeline);
}

static void pause_timeline(void *timeline)
{
    timeline_pause(timeline);
}

static int show_timeline(const Arguments *arguments, const Filter *filter)
{
    Timeline *timeline = timeline_new(stdout, filter->types[0] != NULL);
    Viewer viewer = {add_to_timeline, argument(arguments, "follow") ? pause_timeline : end_timeline,
                     timeline, .is_for_people = true};
    int status = selection_run(arguments, filter, viewer);
    timeline_free(timeline);
    return status;
}

static void add_to_tree(void *tree, const Match *match)
{
    tree_add(tree, match);
}

static void end_tree(void *tree)
{
    tree_end_log(tree);
}

static int show_tree(const Arguments *arguments, Filter *filter)
{
    if (argument(arguments, "json") || argument(arguments, "follow"))
        return complain(EXIT_MISUSE, &(Error){"--tree goes with neither --json nor --follow"});
    filter->with_owners = true;
    Tree *tree = tree_new(stdout, filter->types[0] != NULL);
    int status = selection_run(arguments, filter,
                               (Viewer){add_to_tree, end_tree, tree, .is_for_people = true});
    tree_free(tree);
    return status;
}

static int run_show(const Arguments *arguments)
{
    Error error;
    AUTO_SELECTION Selection selection = {0};
    if (!selection_read(arguments, &selection, &error))
        return complain(EXIT_MISUSE, &error);
    if (argument(arguments, "tree"))
        return after_printing(show_tree(arguments, &selection.filter));
    if (argument(arguments, "json"))
        return after_printing(show_json(arguments, &selection.filter));
    return after_printing(show_timeline(arguments, &selection.filter));
}

const Subcommand LOG_SHOW = {
    .name = "show",
    .summary = "Prints what sandboxes ran and where they connected, oldest first.",
    TAKES_FOLDERS,
    .options =
        (const Option[]){
            {"json", NULL, "print one record per line, as JSON", false},
            {"tree", NULL, "print each record under its tool call, command and process", false},
            {"follow", NULL, "go on with what is written from now on, in new sandboxes too", false},
            FILTER_OPTIONS,
            {0},
        },
    .example = "weir log show --denied --since 1h",
    .run = run_show,
};
