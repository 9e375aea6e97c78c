/* `weir sandbox rm`, `pause`, `resume`, `snapshot` and `fork`. */
#include "base/memory.h"
#include "cli/sandbox/print.h"
#include "cli/sandbox/request.h"
#include "cli/sandbox/subcommands.h"

static int call_each(const Arguments *arguments, const char *method, const char *rest)
{
    int status = EXIT_YES;
    for (const char *const *id = argument_operands(arguments); *id; id++) {
        AUTO_FREE char *path = client_sandbox_path(*id, rest, NULL);
        AUTO_CLIENT Client client = {0};
        if (!request_plain(arguments, &client, method, path) ||
            (argument(arguments, "json") && print_result(&client.body, EXIT_YES) != EXIT_YES))
            status = EXIT_NO;
    }
    return status;
}

static int remove_each(const Arguments *arguments)
{
    return call_each(arguments, "DELETE", "");
}

static int pause_each(const Arguments *arguments)
{
    return call_each(arguments, "POST", "/pause");
}

static int resume_each(const Arguments *arguments)
{
    return call_each(arguments, "POST", "/resume");
}

static int make_from_sandbox(const Arguments *arguments, const char *rest)
{
    AUTO_REQUEST Request request;
    request_begin(&request, arguments);
    request_labels(&request);
    request_text(&request, "lifetime", argument(arguments, "lifetime"));
    AUTO_FREE char *path = operand_path(arguments, rest);
    AUTO_CLIENT Client client = {0};
    return request_send(&request, &client, "POST", path) ? print_member(&client, "id") : EXIT_NO;
}

static int make_snapshot(const Arguments *arguments)
{
    return make_from_sandbox(arguments, "/snapshots");
}

static int make_fork(const Arguments *arguments)
{
    return make_from_sandbox(arguments, "/forks");
}

const Subcommand SANDBOX_RM = {
    .name = "rm",
    .summary = "Ends sandboxes and seals their logs. The logs and snapshots stay.",
    .operands = "ID...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options =
        (const Option[]){
            {"json", NULL, "print each one's summary, with its log's last hash", false}, {0}},
    .example = "weir sandbox rm $id",
    .run = remove_each,
};

const Subcommand SANDBOX_PAUSE = {
    .name = "pause",
    .summary = "Freezes sandboxes. Their commands' time-outs stand still.",
    .operands = "ID...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .example = "weir sandbox pause $id",
    .run = pause_each,
};

const Subcommand SANDBOX_RESUME = {
    .name = "resume",
    .summary = "Lets paused sandboxes go on.",
    .operands = "ID...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .example = "weir sandbox resume $id",
    .run = resume_each,
};

const Subcommand SANDBOX_SNAPSHOT = {
    .name = "snapshot",
    .summary = "Saves a sandbox as it is now, and prints the snapshot's id.",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){{"label", "KEY=VALUE", "keep a label with the snapshot", true}, {0}},
    .example = "weir sandbox create --snapshot $(weir sandbox snapshot $id)",
    .run = make_snapshot,
};

const Subcommand SANDBOX_FORK = {
    .name = "fork",
    .summary = "Starts a copy of a sandbox, with its own files and log, and prints its id.",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .options = (const Option[]){{"label", "KEY=VALUE", "record a label with the fork", true},
                                {"lifetime", "DURATION", "end it after this long, as in 1h", false},
                                {0}},
    .example = "attempt=$(weir sandbox fork $id --label fix=1)",
    .run = make_fork,
};
