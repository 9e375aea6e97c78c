/* weir policy check */
#include "base/json.h"
#include "base/text.h"
#include "cli/policy/subcommands.h"
#include "policy/advice/lint.h"
#include "policy/credentials/credential.h"
#include "policy/registries/kind.h"

static void describe(const char *path, const Policy *policy, size_t warnings, Buffer *text)
{
    text_add_printable(text, view_of(path));
    buffer_add(text, VIEW(" is valid"));
    if (warnings > 0)
        buffer_format(text, ", with %zu warning%s", warnings, warnings == 1 ? "" : "s");
    buffer_add_byte(text, '\n');
    size_t count;
    const Registry *registries = policy_registries(policy, &count);
    for (size_t i = 0; i < count; i++)
        buffer_format(text, "  %-5s %s\n", registries[i].kind->name,
                      registries[i].at.urls[SITE_URL]);
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++)
        if (credentials[i].oauth2.token_url)
            buffer_format(text, "  token %s, for %s\n", credentials[i].oauth2.token_url,
                          credentials[i].name);
}

static void write_remark(Json *json, const Remark *remark, const char *path)
{
    const char *file = strcmp(remark->at.file, UNNAMED_FILE) == 0 ? path : remark->at.file;
    json_begin_object(json);
    json_string(json_key(json, "file"), view_of(file));
    json_number(json_key(json, "line"), remark->at.line);
    json_number(json_key(json, "column"), remark->at.column);
    json_string(json_key(json, "severity"), remark->warning ? VIEW("warning") : VIEW("error"));
    json_string(json_key(json, "code"), view_of(remark->warning ? remark->warning : "invalid"));
    json_string(json_key(json, "message"), view_of(remark->message));
    json_end_object(json);
}

static void write_result(Json *json, const char *path, const Remarks *remarks)
{
    json_begin_object(json);
    json_string(json_key(json, "policy"), view_of(path));
    json_bool(json_key(json, "valid"), remarks->mistakes == 0);
    json_number(json_key(json, "errors"), remarks->mistakes);
    json_number(json_key(json, "warnings"), remarks->warnings);
    json_begin_array(json_key(json, "remarks"));
    for (size_t i = 0; i < remarks->count; i++)
        write_remark(json, &remarks->items[i], path);
    json_end_array(json);
    json_end_object(json);
}

/* `json` is NULL for a reader. */
static bool check_file(const Arguments *arguments, const char *path, Json *json, Buffer *text)
{
    AUTO_REMARKS Remarks remarks = {.ignored = argument_list(arguments, "ignore")};
    Policy *policy = policy_from_file(path, argument(arguments, "floor"), &remarks);
    if (policy)
        policy_lint(policy, &remarks);
    Advisories *advisories = NULL;
    Error error;
    if (policy && !policy_advisories(arguments, policy, &advisories, &error))
        mistake_at(&remarks, (Position){0}, error.message);
    advisories_close(advisories);

    if (json)
        write_result(json, path, &remarks);
    else
        say_remarks(&remarks);
    if (!json && remarks.mistakes == 0)
        describe(path, policy, remarks.warnings, text);
    policy_free(policy);
    return remarks.mistakes == 0 && (remarks.warnings == 0 || !argument(arguments, "strict"));
}

static int run_check(const Arguments *arguments)
{
    AUTO_BUFFER Buffer text = {0};
    Json writer = json_onto(&text), *json = argument(arguments, "json") ? &writer : NULL;
    if (json)
        json_begin_array(json);
    bool passes = true;
    for (const char *const *path = argument_operands(arguments); *path; path++)
        passes &= check_file(arguments, *path, json, &text);
    if (json) {
        json_end_array(json);
        buffer_add_byte(&text, '\n');
    }
    return print_result(&text, passes ? EXIT_YES : EXIT_NO);
}

const Subcommand POLICY_CHECK = {
    .name = "check",
    .summary = "Says whether a policy is valid, and warns of rules that are idle or risky.",
    .operands = "FILE...",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .options =
        (const Option[]){
            {"strict", NULL, "fail on warnings too", false},
            {"ignore", "CODE", "leave out the warnings with this code", true},
            {"json", NULL, "print the errors and warnings as JSON", false},
            FLOOR_OPTION,
            {0},
        },
    .example = "weir policy check --strict policy.yaml",
    .run = run_check,
};
