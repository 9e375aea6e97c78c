/* `weir log prune`. */
#include "audit/prune/prune.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/units.h"
#include "cli/log/subcommands.h"
#include "supervisor/snapshots.h"
#include "supervisor/string_list.h"
#include "trace/store.h"

typedef struct {
    const PruneSpec *spec;
    uint64_t logs, starts, bytes, spared;
    bool is_refused;
} Tally;

static const char *verb(const PruneSpec *spec)
{
    return spec->dry_run ? "would remove" : "removed";
}

static void on_pruning(void *context, const Pruning *pruning)
{
    Tally *tally = context;
    UnitText size = size_text(pruning->bytes);
    if (pruning->is_whole)
        printf("%s %s: the whole log%s (%s)\n", verb(tally->spec), pruning->sandbox,
               pruning->has_fault ? ", though it does not verify" : "", size.text);
    else if (pruning->through)
        printf("%s %s: records up to seq %" PRIu64 " (%s)\n", verb(tally->spec), pruning->sandbox,
               pruning->through, size.text);
    if (pruning->spared)
        printf("spared %s: %s\n", pruning->sandbox, pruning->spared);
    tally->logs += pruning->is_whole;
    tally->starts += pruning->through > 0;
    tally->bytes += pruning->bytes;
    tally->spared += pruning->spared != NULL;
    tally->is_refused |= pruning->spared && (pruning->has_fault || tally->spec->sandbox);
}

static void print_tally(const Tally *tally, uint64_t remaining)
{
    printf("%s %" PRIu64 " log%s", verb(tally->spec), tally->logs, tally->logs == 1 ? "" : "s");
    if (tally->starts)
        printf(" and the start of %" PRIu64, tally->starts);
    printf(" (%s), leaving %s", size_text(tally->bytes).text, size_text(remaining).text);
    if (tally->spared)
        printf("; spared %" PRIu64 "%s", tally->spared,
               tally->spec->force ? "" : " (--force spares only what is being written)");
    putchar('\n');
}

static bool read_rules(const Arguments *arguments, PruneSpec *spec, Error *error)
{
    const char *age = argument(arguments, "older-than"), *size = argument(arguments, "max-size");
    spec->by_age = age != NULL;
    spec->by_size = size != NULL;
    if (age && !parse_duration(view_of(age), &spec->older_than, error))
        return fail_while(error, "--older-than");
    if (size && !parse_size(view_of(size), &spec->max_size, error))
        return fail_while(error, "--max-size");
    return age || size || spec->sandbox ||
           fail(error, "say what to prune, with --older-than, --max-size or --sandbox");
}

static bool add_snapshot_parents(const char *state, StringList *parents, Error *error)
{
    AUTO_BUFFER Buffer text = {0};
    AUTO_JSON_TREE JsonTree tree = {0};
    Json json = json_onto(&text);
    const JsonValue *all = snapshots_describe(state, &json, error)
                               ? json_read(&tree, buffer_view(&text), error)
                               : NULL;
    for (const JsonValue *each = NULL; (each = json_next(all, each));) {
        AUTO_FREE char *parent = string_copy(json_member_text(each, "sandbox"));
        string_list_add(parents, parent);
    }
    return all != NULL;
}

/* It has no key yet, and a scheduled prune should not fail for that. */
static bool is_unused(const char *state)
{
    AUTO_FREE char *ledger = store_ledger_path(state);
    AUTO_FREE char *logs = store_logs_path(state);
    return access(ledger, F_OK) != 0 && access(logs, F_OK) != 0 && errno == ENOENT;
}

static bool prune_with_key(PruneSpec *spec, Tally *tally, uint64_t *remaining, Error *error)
{
    Key *key = key_of_host_so_far(spec->state, error);
    if (!key)
        return fail_while(error, "pruning needs the private key that signed the logs");
    spec->key = key;
    bool pruned = prune(spec, on_pruning, tally, remaining, error);
    key_free(key);
    return pruned;
}

static int run_prune(const Arguments *arguments)
{
    PruneSpec spec = {
        .state = argument_state(arguments),
        .sandbox = argument(arguments, "sandbox"),
        .force = argument(arguments, "force") != NULL,
        .dry_run = argument(arguments, "dry-run") != NULL,
    };
    Error error;
    AUTO_STRING_LIST StringList parents = {0};
    if (!read_rules(arguments, &spec, &error) ||
        !add_snapshot_parents(spec.state, &parents, &error))
        return complain(EXIT_MISUSE, &error);
    spec.snapshot_parents = (const char *const *)parents.items;

    Tally tally = {.spec = &spec};
    uint64_t remaining = 0;
    if ((spec.sandbox || !is_unused(spec.state)) &&
        !prune_with_key(&spec, &tally, &remaining, &error))
        return complain(EXIT_MISUSE, &error);
    print_tally(&tally, remaining);
    return after_printing(tally.is_refused ? EXIT_NO : EXIT_YES);
}

const Subcommand LOG_PRUNE = {
    .name = "prune",
    .summary = "Removes old logs and old parts of logs, so that the rest still verifies.",
    .options =
        (const Option[]){
            {"older-than", "DURATION", "what was last written longer ago than this", false},
            {"max-size", "SIZE", "the oldest, until the logs take no more than this", false},
            {"sandbox", "ID", "only this sandbox's log; with no other rule, all of it", false},
            {"force", NULL, "even what is cut, damaged, owed to a collector or needed by a fork",
             false},
            {"dry-run", NULL, "say what would go, and change nothing", false},
            {0},
        },
    .example = "weir log prune --older-than 30d --max-size 20G",
    .run = run_prune,
};
