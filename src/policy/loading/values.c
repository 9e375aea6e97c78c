#include "policy/loading/values.h"

#include <inttypes.h>

#include "base/units.h"
#include "policy/model.h"

bool keep_text(Reader *reader, View text, void *field, UNUSED Error *error)
{
    *(const char **)field = arena_string(reader->arena, text);
    return true;
}

bool keep_choice(View text, const char *const *choices, void *field, Error *error)
{
    int index = choose_name(text, choices, error);
    if (index >= 0)
        *(const char **)field = choices[index];
    return index >= 0;
}

void write_text(Json *json, const void *field)
{
    json_string(json, view_of(*(const char *const *)field));
}

const Type TEXT_TYPE = STRING_TYPE(keep_text);
const Type LINES_TYPE = {
    .size = sizeof(char *), .parse = keep_text, .write = write_text, .spans_lines = true};

static bool parse_switch(UNUSED Reader *reader, View text, void *field, Error *error)
{
    static const char *const NAMES[] = {"false", "true", "no", "yes", "off", "on", NULL};
    int index = choose_name(text, NAMES, error);
    *(bool *)field = index % 2 == 1;
    return index >= 0 || fail(error, "expected true or false");
}

static void write_switch(Json *json, const void *field)
{
    json_bool(json, *(const bool *)field);
}

#define SWITCH_FORMS \
    "[{\"type\":\"boolean\"}," TEXT_FORM("^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)$") "]"

const Type SWITCH_TYPE = {
    .size = sizeof(bool), .parse = parse_switch, .write = write_switch, .forms = SWITCH_FORMS};

static bool parse_resolve(Reader *reader, View text, void *field, Error *error)
{
    bool resolves;
    bool parsed = parse_switch(reader, text, &resolves, error);
    *(Resolve *)field = resolves ? RESOLVE_YES : RESOLVE_NO;
    return parsed;
}

static void write_resolve(Json *json, const void *field)
{
    json_bool(json, *(const Resolve *)field != RESOLVE_NO);
}

const Type RESOLVE_TYPE = {
    .size = sizeof(Resolve), .parse = parse_resolve, .write = write_resolve, .forms = SWITCH_FORMS};

static void write_number(Json *json, const void *field)
{
    json_number(json, *(const uint64_t *)field);
}

static bool parse_version(UNUSED Reader *reader, View text, void *field, Error *error)
{
    *(uint64_t *)field = 1;
    return is_one_of(text, "1 1.0") || fail(error, "this weir reads only `version: 1`");
}

const Type VERSION_TYPE = {.size = sizeof(uint64_t),
                           .parse = parse_version,
                           .write = write_number,
                           .forms = "[{\"enum\":[1,\"1\",\"1.0\"]}]"};

static bool parse_count(UNUSED Reader *reader, View text, void *field, Error *error)
{
    uint64_t *count = field;
    return (view_to_number(text, count) && *count > 0 && *count <= INT32_MAX) ||
           fail(error, "expected a number from 1 to %d, in digits alone", INT32_MAX);
}

const Type COUNT_TYPE = {.size = sizeof(uint64_t),
                         .parse = parse_count,
                         .write = write_number,
                         .forms = NUMBER_FORMS(2147483647)};

/* Some would mean "none" by it, and others "no limit". */
static bool fail_zero(Error *error)
{
    return fail(error, "a limit cannot be zero; leave it out for the default");
}

static bool parse_size_limit(UNUSED Reader *reader, View text, void *field, Error *error)
{
    uint64_t *size = field;
    return parse_size(text, size, error) && (*size > 0 || fail_zero(error));
}

const Type SIZE_TYPE = {.size = sizeof(uint64_t), .parse = parse_size_limit, .write = write_number};

static bool parse_memory(Reader *reader, View text, void *field, Error *error)
{
    return parse_size_limit(reader, text, field, error) &&
           (*(uint64_t *)field >= MIB ||
            fail(error, "nothing runs in so little; give it a unit, as in 512M"));
}

const Type MEMORY_TYPE = {.size = sizeof(uint64_t), .parse = parse_memory, .write = write_number};

static bool parse_time_limit(UNUSED Reader *reader, View text, void *field, Error *error)
{
    Microseconds *duration = field;
    return parse_duration(text, duration, error) && (*duration > 0 || fail_zero(error));
}

static void write_duration(Json *json, const void *field)
{
    Microseconds duration = *(const Microseconds *)field;
    AUTO_BUFFER Buffer text = {0};
    if (duration % SECOND == 0)
        buffer_format(&text, "%" PRId64 "s", duration / SECOND);
    else
        buffer_format(&text, "%" PRId64 "us", duration);
    json_string(json, buffer_view(&text));
}

const Type DURATION_TYPE = {.size = sizeof(Microseconds),
                            .parse = parse_time_limit,
                            .write = write_duration,
                            .forms = "[" TEXT_FORM("^[0-9.].*[A-Za-z]$") "]"};

static const char *const ISOLATIONS[] = {"microvm", "gvisor", "namespace", NULL};

static bool parse_isolation(UNUSED Reader *reader, View text, void *field, Error *error)
{
    return keep_choice(text, ISOLATIONS, field, error);
}

const Type ISOLATION_TYPE = {
    .size = sizeof(char *), .parse = parse_isolation, .write = write_text, .choices = ISOLATIONS};

static const char *const MODES[] = {"enforce", "observe", NULL};

static bool parse_mode(UNUSED Reader *reader, View text, void *field, Error *error)
{
    int index = choose_name(text, MODES, error);
    *(Mode *)field = (Mode)(MODE_ENFORCE + index);
    return index >= 0;
}

static void write_mode(Json *json, const void *field)
{
    json_string(json, view_of(MODES[*(const Mode *)field - MODE_ENFORCE]));
}

const Type MODE_TYPE = {
    .size = sizeof(Mode), .parse = parse_mode, .write = write_mode, .choices = MODES};
