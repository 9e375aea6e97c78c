#include "supervisor/commands/file_changes.h"

#include "base/json.h"

static const char *const NAMES[CHANGE_COUNT] = {
    [CHANGE_ADDED] = "added",
    [CHANGE_CHANGED] = "changed",
    [CHANGE_REMOVED] = "removed",
};

/* Secrets are covered first, as JSON may spell them differently. Returns how many it has listed. */
static uint32_t json_paths(Json *json, ChangedFiles files, const Redactor *redactor)
{
    AUTO_BUFFER Buffer paths = {0};
    buffer_add(&paths, files.paths);
    if (redactor && buffer_length(&paths) > 0)
        redactor_cover(redactor, buffer_data(&paths), buffer_length(&paths));
    uint32_t count = 0;
    View rest = buffer_view(&paths), path;
    json_begin_array(json);
    for (; count < MIN(files.count, AGENT_MOST_PATHS) && view_next(&rest, '\0', &path); count++)
        json_string(json, path);
    json_end_array(json);
    return count;
}

static void json_flag(Json *json, const char *name, bool is_set)
{
    if (is_set)
        json_bool(json_key(json, name), true);
}

void file_changes_json(const AgentReport *report, bool is_shared, const Redactor *redactor,
                       Buffer *out)
{
    Json json = json_onto(out);
    json_begin_object(&json);
    for (FileChange change = 0; change < CHANGE_COUNT; change++)
        json_number(json_key(&json, NAMES[change]), report->files[change].count);
    bool is_truncated = false;
    json_begin_object(json_key(&json, "paths"));
    for (FileChange change = 0; change < CHANGE_COUNT; change++) {
        ChangedFiles files = report->files[change];
        is_truncated |= json_paths(json_key(&json, NAMES[change]), files, redactor) < files.count;
    }
    json_end_object(&json);
    json_flag(&json, "truncated", is_truncated);
    json_flag(&json, "shared", is_shared);
    json_flag(&json, "incomplete", report->is_partial);
    json_end_object(&json);
}
