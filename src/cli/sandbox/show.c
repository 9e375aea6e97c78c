/* `weir sandbox list`, `show` and `snapshots`. */
#include "base/encoding.h"
#include "base/memory.h"
#include "cli/sandbox/print.h"
#include "cli/sandbox/request.h"
#include "cli/sandbox/subcommands.h"

static int list(const Arguments *arguments)
{
    static const char *const COLUMNS[] = {"id",    "state",  "isolation", "created",
                                          "cause", "parent", "labels",    NULL};
    AUTO_CLIENT Client client = {0};
    return request_plain(arguments, &client, "GET", "/v1/sandboxes")
               ? print_table(arguments, &client, "sandboxes", COLUMNS)
               : EXIT_NO;
}

static void add_line(Buffer *out, const char *name, const JsonValue *value)
{
    AUTO_BUFFER Buffer text = {0};
    add_value(&text, value);
    if (buffer_length(&text) > 0)
        buffer_format(out, "%-12s %s\n", name, buffer_string(&text));
}

static void add_lines(Buffer *out, const char *name, const JsonValue *items)
{
    for (const JsonValue *item = NULL; (item = json_next(items, item));)
        add_line(out, name, item);
}

static int show(const Arguments *arguments)
{
    static const char *const MEMBERS[] = {
        "id",    "state",  "cause",    "detail", "isolation", "created",     "expires",
        "image", "parent", "snapshot", "labels", "limits",    "policy_hash", "log"};
    AUTO_FREE char *path = operand_path(arguments, "");
    AUTO_CLIENT Client client = {0};
    if (!request_plain(arguments, &client, "GET", path))
        return EXIT_NO;
    if (argument(arguments, "json"))
        return print_result(&client.body, EXIT_YES);
    AUTO_BUFFER Buffer text = {0};
    for (size_t i = 0; i < COUNT(MEMBERS); i++)
        add_line(&text, MEMBERS[i], json_member(client.json, MEMBERS[i]));
    add_lines(&text, "warning", json_member(client.json, "warnings"));
    add_lines(&text, "port", json_member(client.json, "ports"));
    const JsonValue *summary = json_member(client.json, "summary");
    add_line(&text, "allowed", json_member(summary, "allowed"));
    add_line(&text, "refused", json_member(summary, "refused"));
    add_lines(&text, "refusal", json_member(summary, "refusals"));
    return print_result(&text, EXIT_YES);
}

static int remove_snapshots(const Arguments *arguments, const char *const *ids)
{
    int status = EXIT_YES;
    for (; *ids; ids++) {
        AUTO_BUFFER Buffer path = {0};
        buffer_add(&path, VIEW("/v1/snapshots/"));
        percent_encode(&path, view_of(*ids));
        AUTO_CLIENT Client client = {0};
        if (!request_plain(arguments, &client, "DELETE", buffer_string(&path)))
            status = EXIT_NO;
    }
    return status;
}

static int snapshots(const Arguments *arguments)
{
    static const char *const COLUMNS[] = {"id",     "sandbox", "isolation", "created",
                                          "memory", "size",    "labels",    NULL};
    if (argument(arguments, "remove"))
        return remove_snapshots(arguments, argument_list(arguments, "remove"));
    AUTO_CLIENT Client client = {0};
    return request_plain(arguments, &client, "GET", "/v1/snapshots")
               ? print_table(arguments, &client, "snapshots", COLUMNS)
               : EXIT_NO;
}

const Subcommand SANDBOX_LIST = {
    .name = "list",
    .summary = "Lists the sandboxes, with those that have ended and are not yet removed.",
    .options = JSON_OPTION,
    .example = "weir sandbox list --json | jq -r '.sandboxes[].id'",
    .run = list,
};

const Subcommand SANDBOX_SHOW = {
    .name = "show",
    .summary = "Shows a sandbox's state, limits and ports, and what it was refused.",
    .operands = "ID",
    .least_operands = 1,
    .most_operands = 1,
    .options = JSON_OPTION,
    .example = "weir sandbox show $id",
    .run = show,
};

const Subcommand SANDBOX_SNAPSHOTS = {
    .name = "snapshots",
    .summary = "Lists the snapshots, or removes some.",
    .options = (const Option[]){{"json", NULL, "print the API's answer", false},
                                {"remove", "SNAPSHOT", "delete this snapshot", true},
                                {0}},
    .example = "weir sandbox snapshots --remove $snapshot",
    .run = snapshots,
};
