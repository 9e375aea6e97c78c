#include "base/json.h"

#include "base/text.h"

enum { REPLACEMENT_CHARACTER = 0xfffd };

static void separate(Json *json)
{
    if (json->after_value)
        buffer_add_byte(json->out, ',');
    json->after_value = true;
}

static void begin(Json *json, char bracket)
{
    separate(json);
    buffer_add_byte(json->out, bracket);
    json->after_value = false;
}

static void end(Json *json, char bracket)
{
    buffer_add_byte(json->out, bracket);
    json->after_value = true;
}

void json_begin_object(Json *json)
{
    begin(json, '{');
}

void json_end_object(Json *json)
{
    end(json, '}');
}

void json_begin_array(Json *json)
{
    begin(json, '[');
}

void json_end_array(Json *json)
{
    end(json, ']');
}

Json *json_key(Json *json, const char *name)
{
    return json_key_view(json, view_of(name));
}

Json *json_key_view(Json *json, View name)
{
    json_string(json, name);
    buffer_add_byte(json->out, ':');
    json->after_value = false;
    return json;
}

void json_string(Json *json, View text)
{
    separate(json);
    json_add_quoted(json->out, text);
}

void json_number(Json *json, uint64_t number)
{
    separate(json);
    buffer_add_number(json->out, number);
}

void json_bool(Json *json, bool truth)
{
    json_raw(json, truth ? VIEW("true") : VIEW("false"));
}

void json_raw(Json *json, View value)
{
    separate(json);
    buffer_add(json->out, value);
}

void json_text_if_any(Json *json, const char *key, View text)
{
    if (text.length > 0)
        json_string(json_key(json, key), text);
}

static bool is_plain(uint8_t byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

static void escape_unit(Buffer *out, uint32_t unit)
{
    buffer_add(out, VIEW("\\u"));
    for (int shift = 12; shift >= 0; shift -= 4)
        buffer_add_byte(out, "0123456789abcdef"[unit >> shift & 0xf]);
}

/* RFC 8259, section 7. */
static void escape(Buffer *out, uint32_t character)
{
    static const char SHORT[] = {
        ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    if (character < sizeof SHORT && SHORT[character]) {
        buffer_add_byte(out, '\\');
        buffer_add_byte(out, SHORT[character]);
    } else if (character > 0xffff) {
        escape_unit(out, 0xd800 + ((character - 0x10000) >> 10));
        escape_unit(out, 0xdc00 + (character & 0x3ff));
    } else {
        escape_unit(out, character);
    }
}

bool json_add_quoted(Buffer *out, View text)
{
    bool exact = true;
    buffer_add_byte(out, '"');
    for (;;) {
        size_t plain = 0;
        while (plain < text.length && is_plain((uint8_t)text.data[plain]))
            plain++;
        buffer_add(out, view_first(text, plain));
        text = view_after(text, plain);
        if (text.length == 0)
            break;

        uint32_t character;
        size_t length = text_decode(text, &character);
        if (length > 1 && !text_is_control(character))
            buffer_add(out, view_first(text, length));
        else
            escape(out, length > 0 ? character : REPLACEMENT_CHARACTER);
        exact = exact && length > 0;
        text = view_after(text, MAX(length, 1));
    }
    buffer_add_byte(out, '"');
    return exact;
}
