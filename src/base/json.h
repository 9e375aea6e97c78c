/*
 * Writing compact JSON onto a Buffer. The writer places the commas; the caller pairs the brackets.
 *
 *     Json json = json_onto(&buffer);
 *     json_begin_object(&json);
 *     json_string(json_key(&json, "host"), host);
 *     json_end_object(&json);
 */
#pragma once

#include "base/buffer.h"

typedef struct {
    Buffer *out;
    bool after_value;
} Json;

static inline Json json_onto(Buffer *out)
{
    return (Json){.out = out};
}

void json_begin_object(Json *json);
void json_end_object(Json *json);
void json_begin_array(Json *json);
void json_end_array(Json *json);

/* Each returns `json`, for the call that writes the value. */
Json *json_key(Json *json, const char *name);
Json *json_key_view(Json *json, View name);

void json_string(Json *json, View text);
void json_number(Json *json, uint64_t number);
void json_bool(Json *json, bool truth);

/* A value that is JSON already. */
void json_raw(Json *json, View value);

/* A whole member, which is left out if `text` is empty. */
void json_text_if_any(Json *json, const char *key, View text);

/*
 * Any bytes as a quoted string of valid UTF-8, with every control (see text.h) escaped. Returns
 * false if that lost something: each byte that is not UTF-8 becomes U+FFFD.
 */
bool json_add_quoted(Buffer *out, View text);
