/* `weir log verify`. */
#include "audit/verify/verify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/log/subcommands.h"
#include "trace/store.h"

typedef struct {
    bool is_of_one_log;
    uint64_t logs[FINDING_KINDS];
    uint64_t records, pruned;
    bool ledger_fault;
} Totals;

static void print_finding(const Finding *finding)
{
    uint64_t part = MAX(finding->part, 1);
    AUTO_FREE char *path = store_part_path(finding->path, part);
    printf("%-8s %s", finding_label(finding), path);
    if (finding->line)
        printf(":%" PRIu64, finding->line - part + 1);
    if (finding->line && finding->sandbox && finding->kind == FINDING_DAMAGED)
        printf(": seq %" PRIu64, finding->line);
    printf(": %s\n", finding->cause);
}

static void on_finding(void *context, const Finding *finding)
{
    Totals *totals = context;
    if (finding->sandbox)
        totals->logs[finding->kind]++;
    else
        totals->ledger_fault = true;
    totals->records += finding->records;
    if (finding->kind != FINDING_PRUNED)
        totals->pruned += finding->pruned;
    if (finding->kind == FINDING_PRUNED ? finding->had_fault || totals->is_of_one_log
                                        : finding->cause[0] != 0)
        print_finding(finding);
}

static int print_totals(const Totals *totals, const Key *keys, const char *folder)
{
    static const char *const STATES[FINDING_KINDS] = {[FINDING_RUNNING] = "still running",
                                                      [FINDING_CUT] = "cut",
                                                      [FINDING_DAMAGED] = "damaged",
                                                      [FINDING_PRUNED] = "pruned"};
    const uint64_t *logs = totals->logs;
    bool valid = !totals->ledger_fault && !logs[FINDING_CUT] && !logs[FINDING_DAMAGED];
    printf("%s: ", valid ? "ok" : "FAILED");
    if (folder)
        printf("%s: ", folder);
    printf("%" PRIu64 " log%s intact (%" PRIu64 " records)", logs[FINDING_INTACT],
           logs[FINDING_INTACT] == 1 ? "" : "s", totals->records);
    for (FindingKind kind = FINDING_RUNNING; kind < FINDING_KINDS; kind++)
        if (logs[kind])
            printf(", %" PRIu64 " %s", logs[kind], STATES[kind]);
    if (totals->pruned)
        printf("; %" PRIu64 " earlier records were pruned", totals->pruned);
    printf("; the ledger is %sintact; key", totals->ledger_fault ? "not " : "");
    for (const Key *key = keys; key; key = key_next(key))
        printf("%s %.*s", key == keys ? "" : " or", VIEW_ARGS(key_id(key)));
    putchar('\n');
    return valid ? EXIT_YES : EXIT_NO;
}

Key *key_of_folder(const char *state, Error *error)
{
    if (access(state, F_OK) != 0 && errno == ENOENT) {
        fail(error, "%s holds no logs", state);
        return NULL;
    }
    Key *key = key_of_host_so_far(state, error);
    if (!key)
        fail(error, "%s; if the logs come from another host, give its public key with --key",
             error->message);
    return key;
}

bool keys_read_given(const Arguments *arguments, Key **keys, Error *error)
{
    for (const char *const *path = argument_list(arguments, "key"); *path; path++) {
        Key *more = key_read(*path, error);
        if (!more) {
            key_free(*keys);
            *keys = NULL;
            return false;
        }
        *keys = key_join(*keys, more);
    }
    return true;
}

/* Among many, a folder that cannot be verified has failed, and the rest still get verdicts. */
static int verify_folder(const char *state, const Key *given, const char *sandbox, bool is_alone)
{
    Error error;
    Key *own = given ? NULL : key_of_folder(state, &error);
    const Key *keys = given ?: own;
    Totals totals = {.is_of_one_log = sandbox != NULL};
    int status = EXIT_NO;
    if (keys && verify_state(state, keys, sandbox, on_finding, &totals, &error))
        status = print_totals(&totals, keys, is_alone ? NULL : state);
    else if (is_alone)
        status = complain(EXIT_MISUSE, &error);
    else
        printf("FAILED: %s: %s\n", state, error.message);
    key_free(own);
    return status;
}

static int verify_folders(const char *const *folders, const Key *given)
{
    size_t count = 0, failed = 0;
    for (; folders[count]; count++)
        failed += verify_folder(folders[count], given, NULL, false) != EXIT_YES;
    printf("%s: %zu of %zu folders verify\n", failed ? "FAILED" : "ok", count - failed, count);
    return failed ? EXIT_NO : EXIT_YES;
}

static int run_verify(const Arguments *arguments)
{
    const char *const *folders = argument_folders(arguments);
    const char *sandbox = argument(arguments, "sandbox");
    if (sandbox && folders[1])
        return complain(EXIT_MISUSE, &(Error){"--sandbox takes the one folder that has its log"});
    Error error;
    Key *given = NULL;
    if (!keys_read_given(arguments, &given, &error))
        return complain(EXIT_MISUSE, &error);
    int status = folders[1] ? verify_folders(folders, given)
                            : verify_folder(folders[0], given, sandbox, true);
    key_free(given);
    return after_printing(status);
}

const Subcommand LOG_VERIFY = {
    .name = "verify",
    .summary = "Checks that no record or log was changed, added or lost.",
    TAKES_FOLDERS,
    .options =
        (const Option[]){
            KEY_OPTION,
            {"sandbox", "ID", "only the ledger and this sandbox's log", false},
            {0},
        },
    .example = "weir log verify --key ci.pem runs/*",
    .run = run_verify,
};
