#include "audit/sbom/sbom.h"

#include <stdlib.h>
#include <unistd.h>

#include "audit/query/query.h"
#include "audit/verify/verify.h"
#include "base/memory.h"
#include "base/table.h"
#include "base/text.h"
#include "trace/hash.h"
#include "trace/store.h"
#include "trace/traceparent.h"

/* The last record of a parent's log that its fork inherits from. */
typedef struct {
    uint64_t seq;
    Hash hash;
} Branch;

typedef struct {
    const char *const *folders;
    const Key *const *keys;
    Sbom *sbom;
    Table downloads; /* a set of "PURL SHA256" */
    Table in_part;   /* a set of purls */
    Table sources;   /* a set of the sandboxes whose records were used */
    bool is_of_trace, ledger_is_reported;

    /* Of the log that is being read. */
    const Branch *forked; /* where the subject's line left it, or NULL */
    bool has_that_record;
    char *parent;
    Branch origin; /* in its parent's log */
} Collector;

static void set_add(Table *set, View text)
{
    if (table_get(set, text))
        return;
    char *copy = string_copy(text);
    table_put(set, (View){copy, text.length}, copy);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

/* Ends in NULL. The texts stay the set's. */
static char **set_sorted(const Table *set)
{
    char **texts = allocate(set->count + 1, sizeof *texts);
    for (size_t i = 0, position = 0; i < set->count; i++)
        texts[i] = table_next(set, &position);
    qsort(texts, set->count, sizeof *texts, compare_texts);
    return texts;
}

static void replace(char **string, View text)
{
    free(*string);
    *string = string_copy(text);
}

static void remark(Sbom *sbom, const char *about, const char *what)
{
    text_add_printable(&sbom->remarks, view_of(about));
    buffer_add(&sbom->remarks, VIEW(": "));
    text_add_printable(&sbom->remarks, view_of(what));
    buffer_add_byte(&sbom->remarks, '\n');
}

static void take_package(Collector *collector, const Match *match)
{
    View purl = match_text(match, "purl");
    View sha256 = match_text(match, "sha256");
    if (match_is_refused(match) || purl.length == 0)
        return;
    if (json_member(match->record, "partial") || !is_lower_hex(sha256, 64)) {
        set_add(&collector->in_part, purl);
        return;
    }
    AUTO_FREE char *download = string_format("%.*s %.*s", VIEW_ARGS(purl), VIEW_ARGS(sha256));
    set_add(&collector->downloads, view_of(download));
}

/* Times sort as text. */
static bool is_later(View time, const char *other)
{
    return !other || strncmp(time.length ? time.data : "", other, time.length) > 0;
}

static void on_match(void *context, const Match *match)
{
    Collector *collector = context;
    View time = match_text(match, "time");
    set_add(&collector->sources, match_text(match, "sandbox"));
    if (match->type == RECORD_SANDBOX_START) {
        replace(&collector->parent, match_text(match, "parent"));
        View hash = match_text(match, "parent_hash");
        collector->origin = (Branch){.seq = match_number(match, "parent_seq")};
        if (hash.length == sizeof(Hash))
            memcpy(&collector->origin.hash, hash.data, hash.length);
    }
    const Branch *forked = collector->forked;
    uint64_t seq = match_number(match, "seq");
    if (forked && seq > forked->seq)
        return;
    if (forked && seq == forked->seq) {
        Hash hash = hash_of(match->line);
        collector->has_that_record = view_equals(hash_view(&hash), hash_view(&forked->hash));
    }
    if (is_later(time, collector->sbom->time))
        replace(&collector->sbom->time, time);
    if (match->type == RECORD_PACKAGE)
        take_package(collector, match);
}

/* Verification finds the same, and says more. */
static void on_trouble(UNUSED void *context, UNUSED bool torn, UNUSED const Error *trouble)
{
}

static const QueryHandler HANDLER = {.on_match = on_match, .on_trouble = on_trouble};

/* A command is recorded before it starts, so only damage can hide that a log had the subject. */
static bool matters(const Collector *collector, const Finding *finding)
{
    if (finding->kind == FINDING_DAMAGED)
        return finding->sandbox || !collector->ledger_is_reported;
    if (finding->kind == FINDING_PRUNED) /* of those, a trace cannot know which had a part in it */
        return !collector->is_of_trace;
    if (finding->kind == FINDING_INTACT || (finding->kind == FINDING_RUNNING && collector->forked))
        return false;
    return table_get(&collector->sources, view_of(finding->sandbox)) != NULL;
}

static void on_finding(void *context, const Finding *finding)
{
    Collector *collector = context;
    if (finding->pruned > 0 && table_get(&collector->sources, view_of(finding->sandbox)))
        remark(collector->sbom, finding->sandbox, "the start of its log was pruned");
    if (!matters(collector, finding))
        return;
    collector->ledger_is_reported |= !finding->sandbox;
    collector->sbom->is_damaged |= finding->kind != FINDING_RUNNING;
    AUTO_FREE char *name = finding->sandbox ? string_format("the log of %s", finding->sandbox)
                                            : string_copy(VIEW("the ledger"));
    remark(collector->sbom, name, finding->cause);
}

/* The first folder that has the sandbox's log, or else the first of all. */
static size_t folder_of(const Collector *collector, const char *sandbox)
{
    for (size_t i = 0; store_is_sandbox_id(view_of(sandbox)) && collector->folders[i]; i++) {
        AUTO_FREE char *path = store_log_path(collector->folders[i], sandbox);
        if (access(path, F_OK) == 0)
            return i;
    }
    return 0;
}

/* A log that is gone is the ledger's to report. */
static bool read_sandbox(Collector *collector, const char *sandbox, Error *error)
{
    collector->has_that_record = false;
    replace(&collector->parent, (View){0});
    set_add(&collector->sources, view_of(sandbox)); /* whatever id its records have, if any */
    Filter filter = {.sandbox = sandbox};
    size_t place = folder_of(collector, sandbox);
    const char *folder = collector->folders[place];
    UNUSED bool exists = query_run(ONE_FOLDER(folder), &filter, &HANDLER, collector, error);
    return verify_state(folder, collector->keys[place], sandbox, on_finding, collector, error);
}

static void read_ancestors(Collector *collector)
{
    while (collector->parent[0]) {
        AUTO_FREE char *parent = string_copy(view_of(collector->parent));
        Branch forked = collector->origin;
        collector->forked = &forked;
        bool is_known = !table_get(&collector->sources, view_of(parent)) &&
                        read_sandbox(collector, parent, &(Error){0});
        collector->forked = NULL;
        if (!is_known) {
            collector->sbom->is_damaged = true;
            remark(collector->sbom, parent, "this ancestor has no log of its own");
            return;
        }
        if (!collector->has_that_record) {
            collector->sbom->is_damaged = true;
            remark(collector->sbom, parent,
                   "this ancestor's log lacks the record that its fork names");
        }
    }
}

static bool read_lineage(Collector *collector, const char *sandbox, Error *error)
{
    AUTO_FREE char *latest = sandbox ? NULL : query_latest_sandbox(collector->folders, error);
    sandbox = sandbox ? sandbox : latest;
    if (!sandbox || !read_sandbox(collector, sandbox, error))
        return false;
    collector->sbom->subject = string_format("sandbox %s", sandbox);
    read_ancestors(collector);
    return true;
}

/* In a sandbox where the trace ran, a download of nobody's may be the trace's. */
static void on_any_package(void *context, const Match *match)
{
    Collector *collector = context;
    if (match->links.command || match_is_refused(match) ||
        !table_get(&collector->sources, match_text(match, "sandbox")))
        return;
    AUTO_FREE char *purl = string_copy(match_text(match, "purl"));
    remark(collector->sbom, purl, "its download is attributed to no command, so it is not listed");
}

static bool read_trace(Collector *collector, const char *trace_id, Error *error)
{
    static const QueryHandler PACKAGES = {.on_match = on_any_package, .on_trouble = on_trouble};
    const char *const *folders = collector->folders;
    collector->sbom->subject = string_format("trace %s", trace_id);
    if (!query_run(folders, &(Filter){.trace_id = trace_id}, &HANDLER, collector, error) ||
        !query_run(folders, &(Filter){.types = (const char *[]){"package", NULL}}, &PACKAGES,
                   collector, error))
        return false;
    for (size_t i = 0; folders[i]; i++)
        if (!verify_state(folders[i], collector->keys[i], NULL, on_finding, collector, error))
            return false;
    return collector->sources.count > 0 || collector->sbom->is_damaged ||
           fail(error, "%s holds no command of a trace %s", query_folders_name(folders), trace_id);
}

static void list_components(Collector *collector)
{
    Sbom *sbom = collector->sbom;
    AUTO_FREE char **downloads = set_sorted(&collector->downloads);
    Table whole = {0};
    for (char **download = downloads; *download; download++) {
        const char *space = strrchr(*download, ' ');
        View purl = {*download, (size_t)(space - *download)};
        *APPEND(sbom->components, sbom->count) =
            (Component){string_copy(purl), string_copy(view_of(space + 1))};
        table_put(&whole, purl, *download);
    }
    /* Ranges can add up to a whole file, so silence would be a way past the list. */
    AUTO_FREE char **in_part = set_sorted(&collector->in_part);
    for (char **purl = in_part; *purl; purl++)
        if (!table_get(&whole, view_of(*purl)))
            remark(sbom, *purl, "only parts of it were downloaded, so it is not listed");
    table_free(&whole);
}

bool sbom_collect(const char *const *folders, const Key *const *keys, SbomSubject subject,
                  Sbom *sbom, Error *error)
{
    Collector collector = {
        .folders = folders, .keys = keys, .sbom = sbom, .is_of_trace = subject.trace_id != NULL};
    bool is_found = subject.trace_id ? read_trace(&collector, subject.trace_id, error)
                                     : read_lineage(&collector, subject.sandbox, error);
    list_components(&collector);
    table_free_values(&collector.downloads);
    table_free_values(&collector.in_part);
    table_free_values(&collector.sources);
    free(collector.parent);

    return is_found;
}

void sbom_free(Sbom *sbom)
{
    for (size_t i = 0; i < sbom->count; i++) {
        free(sbom->components[i].purl);
        free(sbom->components[i].sha256);
    }
    free(sbom->components);
    free(sbom->subject);
    free(sbom->time);
    buffer_free(&sbom->remarks);
    *sbom = (Sbom){0};
}
