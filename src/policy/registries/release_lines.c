#include "policy/registries/release_lines.h"

#include <stdlib.h>

#include "base/memory.h"

enum { NOTE_LIMIT = 400 };

typedef struct {
    BodyFilter filter;
    const LineFormat *format;
    const MetadataSpec *spec;
    bool is_survey;
    Buffer line;
    size_t number;
    Buffer allowed; /* the latest version to pass */
} Lines;

void add_words_as_version(View words, Buffer *out)
{
    words = view_first(words, NOTE_LIMIT);
    bool is_in_word = false, is_first = true;
    for (size_t i = 0; i < words.length; i++) {
        bool is_kept = is_made_of((View){words.data + i, 1}, "");
        if (is_kept && !is_in_word && !is_first)
            buffer_add_byte(out, '.');
        if (is_kept)
            buffer_add_byte(out, words.data[i]);
        is_in_word = is_kept;
        is_first &= !is_kept;
    }
}

static void pass_on(Lines *lines, View line, const Package *release, Buffer *out)
{
    const MetadataSpec *spec = lines->spec;
    const char *why = *release->name ? spec->refusal(spec->context, release) : NULL;
    if (!why) {
        buffer_truncate(&lines->allowed, 0);
        buffer_add(&lines->allowed, view_of(release->version));
        buffer_add(out, line);
        buffer_add_byte(out, '\n');
    } else if (lines->format->refuse) {
        AUTO_BUFFER Buffer note = {0};
        buffer_format(&note, "Refused by weir: %s", why);
        if (buffer_length(&lines->allowed) > 0)
            buffer_format(&note, "; version %s is allowed", buffer_string(&lines->allowed));
        lines->format->refuse(line, buffer_view(&note), out);
        buffer_add_byte(out, '\n');
    }
}

static bool end_line(Lines *lines, Buffer *out, Error *error)
{
    const MetadataSpec *spec = lines->spec;
    View line = buffer_view(&lines->line);
    line.length -= view_ends_with(line, VIEW("\r"));
    lines->number++;
    if (view_trim(line).length > 0) {
        Release release = {0};
        if (!lines->format->read(&spec->resource->package, line, &release, error))
            return fail_while(error, "line %zu", lines->number);
        if (!lines->is_survey)
            pass_on(lines, line, &release.package, out);
        else if (*release.package.name)
            spec->on_release(spec->context, &release.package, release.published);
    }
    buffer_truncate(&lines->line, 0);
    return true;
}

static bool take(BodyFilter *filter, View *input, Buffer *out, Error *error)
{
    Lines *lines = (Lines *)filter;
    for (size_t start = buffer_length(out);
         input->length > 0 && buffer_length(out) - start < FILTER_STEP;) {
        View part;
        bool is_whole = view_cut(*input, '\n', &part, input);
        if (buffer_length(&lines->line) + part.length > RELEASE_LINE_LIMIT)
            return fail(error, "line %zu is longer than %zu MiB", lines->number + 1,
                        RELEASE_LINE_LIMIT / MIB);
        buffer_add(&lines->line, part);
        if (is_whole && !end_line(lines, out, error))
            return false;
    }
    return true;
}

static bool finish(BodyFilter *filter, Buffer *out, Error *error)
{
    return end_line((Lines *)filter, out, error);
}

static void free_lines(BodyFilter *filter)
{
    buffer_free(&((Lines *)filter)->line);
    buffer_free(&((Lines *)filter)->allowed);
    free(filter);
}

static BodyFilter *new_lines(const MetadataSpec *spec, bool is_survey)
{
    Lines *lines = NEW(Lines);
    *lines = (Lines){.filter = {take, finish, free_lines},
                     .format = spec->resource->site->registry->kind->lines,
                     .spec = spec,
                     .is_survey = is_survey};
    return &lines->filter;
}

BodyFilter *release_lines_filter(const MetadataSpec *spec)
{
    return new_lines(spec, false);
}

BodyFilter *release_lines_survey(const MetadataSpec *spec)
{
    return new_lines(spec, true);
}
