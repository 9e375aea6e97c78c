/* `weir serve`: the sandbox service. */
#include "base/view.h"
#include "cli/console.h"
#include "cli/subcommands.h"
#include "cli/systemd.h"
#include "supervisor/api/service.h"

enum { USUAL_SANDBOX_LIMIT = 1000 };

static int serve(const Arguments *arguments)
{
    const char *given = argument(arguments, "max-sandboxes");
    uint64_t limit = USUAL_SANDBOX_LIMIT;
    if (given && (!view_to_number(view_of(given), &limit) || limit == 0))
        return complain(EXIT_MISUSE, &(Error){"--max-sandboxes must be a number above zero"});
    Error error;
    ServiceSpec spec = {argument_state(arguments), limit, .say = say,
                        .on_ready = systemd_notify_ready};
    const char *metrics = argument(arguments, "metrics");
    if (metrics && !metrics_address_parse(view_of(metrics), &spec.metrics, &error))
        return complain(EXIT_MISUSE, &error);
    if (!exporter_new(argument(arguments, "otlp"), say, &spec.exporter, &error))
        return complain(EXIT_MISUSE, &error);
    bool served = console_reserve(&error) && service_run(&spec, &error);
    exporter_free(spec.exporter);
    return served ? EXIT_YES : complain(EXIT_NO, &error);
}

static const Option OPTIONS[] = {
    {"max-sandboxes", "COUNT", "refuse to run more at once (default: 1000)", false},
    {"metrics", "ADDRESS", "serve Prometheus metrics at [ADDRESS:]PORT, by default on loopback",
     false},
    OTLP_OPTION,
    {0},
};

const Subcommand SERVE_SUBCOMMAND = {
    .name = "serve",
    .summary = "Serves long-lived sandboxes, through an API on a socket in the state folder.",
    .options = OPTIONS,
    .example = "weir serve --max-sandboxes 100",
    .run = serve,
};
