#include "policy/packages/advisories/osv.h"

#include "policy/packages/advisories/osv_grade.h"
#include "policy/packages/advisories/osv_ranges.h"
#include "policy/scan.h"

bool osv_list(const JsonValue *object, const char *key, JsonKind kind, const JsonValue **list,
              Error *error)
{
    const JsonValue *member = json_member(object, key);
    *list = member && member->kind != JSON_NULL ? member : NULL;
    bool is_right = !*list || member->kind == JSON_ARRAY;
    for (const JsonValue *item = NULL; (item = json_next(*list, item));)
        is_right &= item->kind == kind;
    return is_right || fail(error, "`%s` is not a list of %s", key,
                            kind == JSON_STRING ? "strings" : "objects");
}

/* After a colon may come a release or a repository. */
static const Ecosystem *find_ecosystem(View name)
{
    View suffix;
    view_cut(name, ':', &name, &suffix);
    for (const Ecosystem *const *each = ECOSYSTEMS; *each; each++)
        if ((*each)->osv && view_equals_caseless(name, view_of((*each)->osv)))
            return *each;
    return NULL;
}

static bool read_affected(OsvReader *reader, AdvisoryRecord *record, const JsonValue *affected,
                          Error *error)
{
    const JsonValue *named = json_member(affected, "package");
    if (!named || named->kind == JSON_NULL)
        return true; /* it is about commits */
    View family = view_trim(json_member_text(named, "ecosystem"));
    View name = view_trim(json_member_text(named, "name"));
    if (family.length == 0)
        return fail(error, "a `package` has no `ecosystem`");
    const Ecosystem *ecosystem = find_ecosystem(family);
    if (ecosystem && name.length == 0)
        return fail(error, "a `package` has no `name`");
    Package package;
    /* What is too long for a package's name cannot be downloaded either. */
    if (!ecosystem || !package_init(&package, ecosystem, name, (View){0}))
        return true;

    AUTO_BUFFER Buffer spans = {0};
    AdvisoryEntry entry = {.package = &package};
    if (!osv_read_spans(affected, ecosystem, &spans, &entry.is_guessed, error))
        return false;
    if (record->grade != GRADE_MALWARE)
        entry.grade = osv_grade_affected(affected, record->grade);
    bool is_malware = record->grade == GRADE_MALWARE || entry.grade == GRADE_MALWARE;
    if (buffer_length(&spans) == 0 && is_malware)
        span_write(&spans, (Span){.kind = SPAN_ONWARD});
    entry.spans = buffer_view(&spans);
    return entry.spans.length == 0 || advisory_index_add(&reader->index, record, entry, error);
}

static bool read_record(OsvReader *reader, const JsonValue *json, Error *error)
{
    AdvisoryRecord record = {.summary = json_member_text(json, "summary"),
                             .names = {view_trim(json_member_text(json, "id"))},
                             .name_count = 1};
    reader->record_count++;
    if (json_member_text(json, "withdrawn").length > 0)
        return true;
    record.grade = osv_grade_record(json);
    /* The malicious-packages database holds reports that it has not numbered yet. */
    if (record.names[0].length == 0 && record.grade == GRADE_MALWARE)
        record.names[0] = VIEW("MAL-0000");
    if (record.names[0].length == 0)
        return fail(error, "it is not an OSV record: it has no `id`");

    const JsonValue *aliases, *affected;
    if (!osv_list(json, "aliases", JSON_STRING, &aliases, error) ||
        !osv_list(json, "affected", JSON_OBJECT, &affected, error))
        return false;
    for (const JsonValue *alias = NULL; (alias = json_next(aliases, alias));)
        if (record.name_count < COUNT(record.names) && alias->text.length > 0)
            record.names[record.name_count++] = alias->text;
    advisory_index_rate(&reader->index, &record);
    for (const JsonValue *each = NULL; (each = json_next(affected, each));)
        if (!read_affected(reader, &record, each, error))
            return false;
    return true;
}

bool osv_read(OsvReader *reader, View document, Error *error)
{
    const JsonValue *root = json_read(&reader->tree, without_byte_order_mark(document), error);
    if (!root)
        return fail_while(error, "it is not JSON in UTF-8");
    if (root->kind != JSON_ARRAY)
        return read_record(reader, root, error);
    size_t number = 1;
    for (const JsonValue *each = NULL; (each = json_next(root, each)); number++)
        if (!read_record(reader, each, error))
            return fail_while(error, "record %zu", number);
    return true;
}

void osv_reader_free(OsvReader *reader)
{
    advisory_index_free(&reader->index);
    json_tree_free(&reader->tree);
}
