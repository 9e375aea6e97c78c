#include <stdlib.h>

#include "audit/query/scan.h"
#include "base/memory.h"
#include "trace/reader.h"
#include "trace/timestamp.h"

static bool has_label(const JsonValue *labels, View wanted)
{
    View key, value;
    view_cut(wanted, '=', &key, &value);
    for (const JsonValue *label = NULL; (label = json_next(labels, label));)
        if (view_equals(label->key, key) && view_equals(label->text, value))
            return true;
    return false;
}

/* A log that cannot be read stays wanted, so that scanning it says what is wrong. */
static void read_start(Source *source, const Filter *filter)
{
    AUTO_READER Reader reader;
    AUTO_JSON_TREE JsonTree tree = {0};
    Error ignored;
    View line;
    const JsonValue *first = NULL;
    if (reader_open(&reader, source->path, &ignored) &&
        reader_next(&reader, &line, &ignored) == READ_LINE)
        first = json_read(&tree, line, &ignored);
    source->start = timestamp_read(&(Timestamp){0}, json_member_text(first, "time"));
    source->is_wanted = true;
    for (const char *const *label = filter->labels; first && label && *label; label++)
        source->is_wanted &= has_label(json_member(first, "labels"), view_of(*label));
}

static bool add_folder(const char *folder, const Filter *filter, const Table *known,
                       Sources *sources, Error *error)
{
    AUTO_SANDBOXES Sandboxes logs = {0};
    if (!store_list(folder, &logs, error))
        return false;
    for (size_t i = 0; i < logs.count; i++) {
        if (filter->sandbox && strcmp(filter->sandbox, logs.ids[i]) != 0)
            continue;
        char *path = store_log_path(folder, logs.ids[i]);
        if (known && table_get(known, view_of(path))) {
            free(path);
            continue;
        }
        Source *source = APPEND(sources->items, sources->count);
        *source = (Source){.path = path, .sandbox = string_copy(view_of(logs.ids[i]))};
        read_start(source, filter);
    }
    return true;
}

static int compare_sources(const void *left, const void *right)
{
    const Source *a = left, *b = right;
    return a->start == b->start ? strcmp(a->path, b->path) : a->start < b->start ? -1 : 1;
}

bool log_sources_find(const char *const *folders, const Filter *filter, const Table *known,
                      Sources *sources, Error *error)
{
    for (const char *const *folder = folders; *folder; folder++)
        if (!add_folder(*folder, filter, known, sources, error))
            return false;
    if (sources->count > 0)
        qsort(sources->items, sources->count, sizeof(Source), compare_sources);
    /* A folder that is named twice counts once. */
    for (size_t i = 1; i < sources->count; i++)
        sources->items[i].is_wanted &=
            compare_sources(&sources->items[i - 1], &sources->items[i]) != 0;
    if (!filter->sandbox || sources->count > 0 || (known && known->count > 0))
        return true;
    return fail(error, "%s holds no log of a sandbox %s", query_folders_name(folders),
                filter->sandbox);
}

void log_sources_free(Sources *sources)
{
    for (size_t i = 0; i < sources->count; i++) {
        free(sources->items[i].path);
        free(sources->items[i].sandbox);
    }
    free(sources->items);
    *sources = (Sources){0};
}

const char *query_folders_name(const char *const *folders)
{
    return folders[1] ? "the set of folders" : folders[0];
}

char *query_latest_sandbox(const char *const *folders, Error *error)
{
    AUTO_SOURCES Sources sources = {0};
    if (!log_sources_find(folders, &(Filter){0}, NULL, &sources, error))
        return NULL;
    if (sources.count == 0)
        fail(error, "%s holds no logs", query_folders_name(folders));
    else if (sources.items[0].start == 0)
        fail(error, "%s does not say when it began, so name the sandbox", sources.items[0].path);
    else
        return string_copy(view_of(sources.items[sources.count - 1].sandbox));
    return NULL;
}
