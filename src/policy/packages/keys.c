/* The keys of `packages`. */
#include "policy/loading/values.h"
#include "policy/packages/rules.h"

static bool parse_pattern(Reader *reader, View text, void *field, Error *error)
{
    return pattern_parse(text, reader->arena, field, error);
}

static void write_pattern(Json *json, const void *field)
{
    json_string(json, view_of(((const PackagePattern *)field)->text));
}

static const Type PATTERN_TYPE = {
    .size = sizeof(PackagePattern), .parse = parse_pattern, .write = write_pattern};

static const Key RULE_KEYS[] = {
    FIELD(PackageRule, purl, PATTERN_TYPE, KEY_REQUIRED),
    {"reason", &TEXT_TYPE, offsetof(PackageRule, note), 0},
    PLACE(PackageRule),
    {0},
};

static const Type RULE_TYPE = {
    .size = sizeof(PackageRule),
    .keys = RULE_KEYS,
    .abbreviates = true,
    .example = "\"pkg:npm/left-pad\" or {purl: \"pkg:npm/left-pad@<2\", reason: Use padStart.}",
};

static bool finish_allowing(UNUSED Reader *reader, void *object, Error *error)
{
    return pattern_check_allowing(&((const PackageRule *)object)->purl, error);
}

static const Type ALLOWING_TYPE = {
    .size = sizeof(PackageRule),
    .keys = RULE_KEYS,
    .abbreviates = true,
    .finish = finish_allowing,
    .example = "\"pkg:npm/@acme/*\"",
};

/* clang-format off */
#define SET(owner, member, flags) {#member, &ALLOWING_TYPE, offsetof(owner, member), KEY_LIST | (flags)}
/* clang-format on */
_Static_assert(offsetof(PackageSet, list) == 0, "a set is read as its list");

static const Key AGE_KEYS[] = {
    FIELD(struct AgeRule, age, DURATION_TYPE, KEY_REQUIRED),
    SET(struct AgeRule, except, KEY_MAY_BE_EMPTY),
    PLACE(struct AgeRule),
    {0},
};

static const Type AGE_TYPE = {
    .size = sizeof(struct AgeRule),
    .keys = AGE_KEYS,
    .abbreviates = true,
    .example = "3d or {age: 3d, except: [\"pkg:npm/@acme/*\"]}",
};

static const char *const SEVERITIES[] = {"none",     "low",      "medium", "high",
                                         "critical", "moderate", NULL};

static bool parse_severity(UNUSED Reader *reader, View text, void *field, Error *error)
{
    bool is_githubs_word = view_equals_caseless(text, VIEW("moderate"));
    int index = choose_name(text, SEVERITIES, error);
    *(Severity *)field = is_githubs_word ? SEVERITY_MEDIUM : (Severity)MAX(index, 0);
    return index >= 0;
}

static void write_severity(Json *json, const void *field)
{
    json_string(json, view_of(SEVERITIES[*(const Severity *)field]));
}

static const Type SEVERITY_TYPE = {.size = sizeof(Severity),
                                   .parse = parse_severity,
                                   .write = write_severity,
                                   .choices = SEVERITIES};

static const Key ADVISORY_KEYS[] = {
    FIELD(struct AdvisorySettings, from, FILE_TYPE, KEY_REQUIRED | KEY_LIST),
    FIELD(struct AdvisorySettings, severity, SEVERITY_TYPE, 0),
    FIELD(struct AdvisorySettings, ignore, TEXT_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY),
    SET(struct AdvisorySettings, except, KEY_MAY_BE_EMPTY),
    PLACE(struct AdvisorySettings),
    {0},
};

static bool finish_advisories(Reader *reader, void *object, UNUSED Error *error)
{
    struct AdvisorySettings *settings = object;
    for (size_t i = 0; i < settings->from->count; i++)
        reader_note_file(reader, settings->from->items[i]);
    settings->rule = (AdvisoryRule){
        .paths = settings->from->items,
        .path_count = settings->from->count,
        .least = settings->severity,
        .ignored = settings->ignore ? settings->ignore->items : NULL,
        .ignored_count = LENGTH(settings->ignore),
    };
    return true;
}

static const Type ADVISORIES_TYPE = {
    .size = sizeof(struct AdvisorySettings),
    .keys = ADVISORY_KEYS,
    .abbreviates = true,
    .finish = finish_advisories,
    .example = "[osv/] or {from: [osv/], severity: high}",
};

static const Key ONLY_KEYS[] = {
    FIELD(struct OnlyRule, files, FILE_TYPE, KEY_REQUIRED | KEY_LIST),
    SET(struct OnlyRule, except, KEY_MAY_BE_EMPTY),
    FIELD(struct OnlyRule, listed, LINES_TYPE, KEY_RESOLVED),
    PLACE(struct OnlyRule),
    {0},
};

/* Called for each of the policy's files that has `only`, to read the lock files that it adds. */
static bool finish_only(Reader *reader, void *object, Error *error)
{
    struct OnlyRule *only = object;
    if (!only->inventory)
        only->inventory = inventory_new();
    if (!reader->surroundings)
        return inventory_import(only->inventory, view_of(only->listed), error);
    while (only->files_read < only->files->count)
        if (!inventory_read(only->inventory, only->files->items[only->files_read++],
                            reader->surroundings, error))
            return fail_while(error, "only");
    for (const char *file; (file = inventory_files(only->inventory)[only->files_noted]);
         only->files_noted++)
        reader_note_file(reader, arena_string(reader->arena, view_of(file)));
    return true;
}

void packages_export_inventory(Packages *packages, Arena *arena)
{
    AUTO_BUFFER Buffer listed = {0};
    if (packages->only.files_read > 0)
        inventory_export(packages->only.inventory, &listed);
    if (buffer_length(&listed) > 0)
        packages->only.listed = arena_string(arena, buffer_view(&listed));
}

static const Type ONLY_TYPE = {
    .size = sizeof(struct OnlyRule),
    .keys = ONLY_KEYS,
    .abbreviates = true,
    .finish = finish_only,
    .example = "[package-lock.json] or {files: [package-lock.json], except: [\"pkg:deb/*\"]}",
};

static const Key PACKAGES_KEYS[] = {
    SET(Packages, allow, 0),
    FIELD(Packages, deny, RULE_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY),
    FIELD(Packages, min_age, AGE_TYPE, 0),
    FIELD(Packages, advisories, ADVISORIES_TYPE, 0),
    FIELD(Packages, only, ONLY_TYPE, KEY_NOT_IN_FLOOR),
    {0},
};

const Type PACKAGES_TYPE = {
    .size = sizeof(Packages),
    .keys = PACKAGES_KEYS,
    .example = "packages: {min_age: 3d, deny: [\"pkg:npm/event-stream@3.3.6\"]}",
};
