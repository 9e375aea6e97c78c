#include "cli/log/selection.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/units.h"
#include "trace/schema.h"

static bool check_types(const char *const *types, Error *error)
{
    while (*types && schema_type_named(view_of(*types)) != RECORD_TYPE_COUNT)
        types++;
    if (!*types)
        return true;
    AUTO_BUFFER Buffer known = {0};
    for (RecordType type = 0; type < RECORD_TYPE_COUNT; type++)
        buffer_format(&known, "%s%.*s", type ? ", " : "", VIEW_ARGS(schema_type_name(type)));
    return fail(error, "unknown record type \"%s\"; there are %s", *types, buffer_string(&known));
}

static bool read_host(const Arguments *arguments, Host *host, Filter *filter, Error *error)
{
    const char *given = argument(arguments, "host");
    filter->host = given ? host : NULL;
    return !given || host_parse(view_of(given), host) ||
           fail(error, "--host takes one name or address, with no scheme, port, path or wildcard");
}

bool selection_read_trace(const Arguments *arguments, TraceId *id, const char **text, Error *error)
{
    const char *given = argument(arguments, "trace");
    *text = given ? id->text : NULL;
    return !given || trace_id_parse(view_of(given), id) ||
           fail(error, "--trace takes a trace's 32 hexadecimal digits, or a whole traceparent");
}

static bool read_purl(const Arguments *arguments, Arena *arena, PackagePattern *pattern,
                      Filter *filter, Error *error)
{
    const char *given = argument(arguments, "purl");
    filter->packages = given ? pattern : NULL;
    return !given || pattern_parse(view_of(given), arena, pattern, error) ||
           fail_while(error, "--purl");
}

static bool check_labels(const char *const *labels, Error *error)
{
    for (; *labels; labels++)
        if (!strchr(*labels, '='))
            return fail(error, "--label takes KEY=VALUE");
    return true;
}

static bool read_command(const Arguments *arguments, uint64_t *command, Error *error)
{
    const char *given = argument(arguments, "command");
    return !given || (view_to_number(view_of(given), command) && *command > 0) ||
           fail(error, "--command takes a command's number in its sandbox, from 1");
}

/* Takes ".123" off `*rest`, if it is there. */
static Microseconds take_fraction(const char **rest)
{
    Microseconds fraction = 0, unit = SECOND;
    if (**rest == '.')
        for (++*rest; **rest >= '0' && **rest <= '9'; ++*rest)
            fraction += (**rest - '0') * (unit /= 10);
    return fraction;
}

/* A date, or a date and a time; in UTC, as records are, unless it names an offset. */
static bool parse_time(const char *text, Microseconds *time)
{
    static const char *const FORMS[] = {"%FT%T", "%F %T", "%FT%R", "%F %R", "%F"};
    for (size_t i = 0; i < COUNT(FORMS); i++) {
        struct tm parts = {0};
        const char *rest = strptime(text, FORMS[i], &parts);
        Microseconds fraction = rest ? take_fraction(&rest) : 0;
        if (rest && *rest)
            rest = strptime(rest, "%z", &parts);
        if (!rest || *rest)
            continue;
        long offset = parts.tm_gmtoff; /* which timegm clears */
        *time = (timegm(&parts) - offset) * SECOND + fraction;
        return true;
    }
    return false;
}

static bool read_time(const Arguments *arguments, const char *option, Microseconds *time,
                      Error *error)
{
    const char *given = argument(arguments, option);
    if (!given)
        return true;
    Microseconds ago;
    if (parse_duration(view_of(given), &ago, error))
        *time = clock_wall() - ago;
    else if (!parse_time(given, time))
        return fail(error,
                    "--%s takes a time, as in 2026-03-01 or 2026-03-01T09:30:00Z, or how "
                    "long ago, as in 90m",
                    option);
    *time = MAX(*time, 1); /* 0 would be no limit */
    return true;
}

bool selection_read(const Arguments *arguments, Selection *selection, Error *error)
{
    Filter *filter = &selection->filter;
    *filter = (Filter){
        .sandbox = argument(arguments, "sandbox"),
        .types = argument_list(arguments, "type"),
        .labels = argument_list(arguments, "label"),
        .credential = argument(arguments, "credential"),
        .tool_call_id = argument(arguments, "tool-call"),
        .denied = argument(arguments, "denied") != NULL,
    };
    return check_types(filter->types, error) && check_labels(filter->labels, error) &&
           read_command(arguments, &filter->command, error) &&
           read_time(arguments, "since", &filter->since, error) &&
           read_time(arguments, "until", &filter->until, error) &&
           read_host(arguments, &selection->host, filter, error) &&
           selection_read_trace(arguments, &selection->trace, &filter->trace_id, error) &&
           read_purl(arguments, &selection->arena, &selection->packages, filter, error);
}

void selection_free(Selection *selection)
{
    arena_free(&selection->arena);
}

typedef struct {
    Viewer viewer;
    bool follows, any, is_damaged;
} Viewing;

static void on_match(void *context, const Match *match)
{
    Viewing *viewing = context;
    viewing->any |= match->matches;
    viewing->viewer.add(viewing->viewer.context, match);
}

static void on_log_end(void *context)
{
    Viewing *viewing = context;
    if (viewing->viewer.end)
        viewing->viewer.end(viewing->viewer.context);
    if (viewing->follows)
        fflush(stdout);
}

static void on_trouble(void *context, bool torn, const Error *trouble)
{
    Viewing *viewing = context;
    viewing->is_damaged |= !torn;
    fflush(stdout);
    say(trouble->message);
}

/* A state folder may not exist yet, but a mistyped name among many must not read as no match. */
static bool check_folders(const Arguments *arguments, Error *error)
{
    const char *const *folders = argument_folders(arguments);
    if (!folders[1] && !argument_operands(arguments)[0])
        return true;
    for (struct stat status; *folders; folders++)
        if (stat(*folders, &status) != 0 || !S_ISDIR(status.st_mode))
            return fail(error, "%s is not a folder", *folders);
    return true;
}

int selection_run(const Arguments *arguments, const Filter *filter, Viewer viewer)
{
    static const QueryHandler HANDLER = {on_match, on_log_end, on_trouble, NULL};
    const char *const *folders = argument_folders(arguments);
    Viewing viewing = {.viewer = viewer, .follows = argument(arguments, "follow") != NULL};
    Error error;
    if (!check_folders(arguments, &error) ||
        !(viewing.follows ? query_follow : query_run)(folders, filter, &HANDLER, &viewing, &error))
        return complain(EXIT_MISUSE, &error);
    if (!viewing.any && viewer.is_for_people)
        fprintf(stderr, "weir: no matching records in %s\n", query_folders_name(folders));
    return viewing.is_damaged ? EXIT_NO : EXIT_YES;
}
