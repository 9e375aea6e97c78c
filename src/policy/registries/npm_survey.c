/* A packument's releases. Dates lie apart from them, and include those of unpublished versions. */
#include "base/json_stream.h"
#include "base/memory.h"
#include "base/table.h"
#include "policy/registries/npm.h"
#include "policy/registries/timestamp.h"

/* Of more versions than this, each that has a date is taken to be listed. */
enum { PAIRING_LIMIT = 16000 };

typedef struct {
    Microseconds published;
    bool is_listed;
    char version[];
} Entry;

typedef struct {
    JsonStream stream;
    const MetadataSpec *spec;
    Table entries;
} Survey;

static Entry *entry_of(Survey *survey, View version)
{
    Entry *entry = table_get(&survey->entries, version);
    if (entry || survey->entries.count == PAIRING_LIMIT)
        return entry;
    entry = allocate(1, sizeof *entry + version.length + 1);
    memcpy(entry->version, version.data, version.length);
    table_put(&survey->entries, view_of(entry->version), entry);
    return entry;
}

static JsonChoice on_value(JsonStream *stream, UNUSED JsonKind kind, View text)
{
    Survey *survey = CONTAINER_OF(stream, Survey, stream);
    const MetadataSpec *spec = survey->spec;
    if (stream->depth == 1)
        return is_one_of(json_stream_key(stream, 1), "versions time") ? JSON_KEEP : JSON_DROP;

    Package release;
    if (!npm_release(spec, json_stream_key(stream, 2), &release))
        return JSON_DROP;
    Entry *entry = entry_of(survey, view_of(release.version));
    bool is_date = json_stream_is_in(stream, "time", 2);
    if (entry && is_date)
        entry->published = parse_timestamp(text);
    else if (entry)
        entry->is_listed = true;
    else if (is_date)
        spec->on_release(spec->context, &release, parse_timestamp(text));
    return JSON_DROP;
}

static void on_end(JsonStream *stream, UNUSED Json *out)
{
    const Survey *survey = CONTAINER_OF(stream, Survey, stream);
    size_t position = 0;
    for (const Entry *entry; (entry = table_next(&survey->entries, &position));) {
        Package release;
        bool is_listed = entry->is_listed || survey->entries.count == PAIRING_LIMIT;
        if (is_listed && npm_release(survey->spec, view_of(entry->version), &release))
            survey->spec->on_release(survey->spec->context, &release, entry->published);
    }
}

static void on_free(JsonStream *stream)
{
    table_free_values(&CONTAINER_OF(stream, Survey, stream)->entries);
}

BodyFilter *npm_read_survey(const MetadataSpec *spec)
{
    static const JsonReader READER = {
        .is_silent = true, .on_value = on_value, .on_end = on_end, .on_free = on_free};
    Survey *survey = NEW(Survey);
    survey->spec = spec;
    return json_stream_open(&survey->stream, &READER);
}
