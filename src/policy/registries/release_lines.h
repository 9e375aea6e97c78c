/* Metadata that has a line for each release: the filter and the survey of it, from one reader. */
#pragma once

#include "policy/registries/kind.h"

#define RELEASE_LINE_LIMIT (4 * MIB)

typedef struct {
    Package package;        /* its name is empty for a line that is about no release */
    Microseconds published; /* or 0 */
} Release;

typedef struct LineFormat {
    /* `release` comes zeroed. `line` is not blank, and has no line end. */
    bool (*read)(const Package *listed, View line, Release *release, Error *error);
    /* Adds what stands in for a refused release's line. NULL leaves such lines out. */
    void (*refuse)(View line, View note, Buffer *out);
} LineFormat;

/* The `filter_listing` and `read_survey` of a kind that has `lines`. */
BodyFilter *release_lines_filter(const MetadataSpec *spec);
BodyFilter *release_lines_survey(const MetadataSpec *spec);

/* Joined by dots. A version is the only text of an index that cargo, gem and Bundler show. */
void add_words_as_version(View words, Buffer *out);
