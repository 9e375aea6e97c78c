/* The members of an `attributes` array in OTLP/JSON, which the caller opens and closes. */
#pragma once

#include "audit/match.h"
#include "base/json.h"

/* An empty text is left out, and a long one is cut. */
void attribute_text(Json *json, const char *name, View text);
void attribute_number(Json *json, const char *name, uint64_t number);
void attribute_flag(Json *json, const char *name, bool is_set);

/* A list with one text in it. */
void attribute_list_of(Json *json, const char *name, View text);

/* A record's text, number, flag or list of texts, under another name. A table ends in {0}. */
typedef struct {
    const char *field, *attribute;
} Renaming;

void attributes_copy(Json *json, const JsonValue *record, const Renaming *table);

/* The command, process and tool call behind a record. */
void attributes_of_links(Json *json, const Links *links);

/* At most `limit` bytes, without half a character at the end. */
View otlp_shorten(View text, size_t limit);

void otlp_time(Json *json, Microseconds time);
