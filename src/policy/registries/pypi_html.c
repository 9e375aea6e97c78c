/* A project's files as HTML (PEP 503). Only anchors are read; the rest passes as it is. */
#include <stdlib.h>

#include "base/memory.h"
#include "policy/registries/pypi.h"
#include "policy/scan.h"

#define ANCHOR_LIMIT (64 * KIB) /* a longer one is dropped */
#define BLANKS " \t\n\f\r"

typedef struct {
    BodyFilter filter;
    IndexPage page;
    enum { IN_TEXT, IN_NAME, IN_TAG } place;
    Buffer tag;       /* from its '<', while it may be an anchor's start or end */
    char quote, last; /* within the tag: the open quote or NUL, and the last byte but blanks */
    bool in_dropped;  /* between the tags of an anchor that goes */
} Reading;

/* Takes bytes while they are, or are not, among `bytes`. */
static View take_run(View *rest, const char *bytes, bool are_among)
{
    size_t length = 0;
    while (length < rest->length && is_among(rest->data[length], bytes) == are_among)
        length++;
    View run = view_first(*rest, length);
    *rest = view_after(*rest, length);
    return run;
}

static View take_value(View *rest)
{
    take_run(rest, BLANKS, true);
    if (!view_starts_with(*rest, VIEW("=")))
        return (View){0};
    *rest = view_after(*rest, 1);
    take_run(rest, BLANKS, true);
    if (rest->length == 0 || !is_among(rest->data[0], "\"'"))
        return take_run(rest, BLANKS ">", false);
    View value;
    view_cut(view_after(*rest, 1), rest->data[0], &value, rest);
    return value;
}

/* Adds the attribute's value, with numbered references to ASCII, such as "&#43;", replaced. */
static void add_attribute(View tag, View wanted, Buffer *out)
{
    View value = {0};
    for (View rest = view_after(tag, strlen("<a")); rest.length > 0 && value.length == 0;) {
        take_run(&rest, BLANKS "/>", true);
        View name = take_run(&rest, BLANKS "/>=", false), found = take_value(&rest);
        if (view_equals_caseless(name, wanted))
            value = found;
    }
    while (value.length > 0) {
        View reference, after;
        unsigned long code = 0;
        if (view_starts_with(value, VIEW("&#")) &&
            view_cut(view_first(view_after(value, 2), 8), ';', &reference, &after)) {
            bool is_hex = ascii_lower(reference.data[0]) == 'x';
            code = strtoul(reference.data + is_hex, NULL, is_hex ? 16 : 10);
        }
        bool is_reference = code > 0 && code < 128;
        buffer_add_byte(out, (char)(is_reference ? (char)code : value.data[0]));
        value = view_after(value, is_reference ? reference.length + strlen("&#;") : 1);
    }
}

static void add_yanked(View reason, Buffer *out)
{
    buffer_add(out, VIEW(" data-yanked=\""));
    for (size_t i = 0; i < reason.length; i++) {
        if (is_among(reason.data[i], "\"&<>"))
            buffer_format(out, "&#%d;", reason.data[i]);
        else
            buffer_add_byte(out, reason.data[i]);
    }
    buffer_add_byte(out, '"');
}

static void add_note(IndexPage *page, View url, View reason, Buffer *out)
{
    AUTO_BUFFER Buffer file = {0}, requirement = {0};
    if (pypi_make_note(page, url, reason, &file, &requirement))
        buffer_format(out, "<a href=\"%s\" data-yanked=\"\" data-requires-python=\"%s\"></a>",
                      buffer_string(&file), buffer_string(&requirement));
}

static void pass(const Reading *reading, View bytes, Buffer *out)
{
    if (!reading->in_dropped && !reading->page.is_survey)
        buffer_add(out, bytes);
}

static void end_tag(Reading *reading, Buffer *out)
{
    View tag = buffer_view(&reading->tag);
    reading->place = IN_TEXT;
    if (view_starts_with(tag, VIEW("</"))) {
        pass(reading, tag.length < ANCHOR_LIMIT ? tag : VIEW("</a>"), out);
        reading->in_dropped = false;
        return;
    }
    AUTO_BUFFER Buffer url = {0}, date = {0}, yanked = {0};
    add_attribute(tag, VIEW("href"), &url);
    if (reading->page.is_survey)
        add_attribute(tag, VIEW("data-upload-time"), &date);
    reading->in_dropped =
        tag.length >= ANCHOR_LIMIT ||
        !pypi_pass_link(&reading->page, buffer_view(&url), buffer_view(&date), &yanked);
    bool is_yanked = !reading->in_dropped && buffer_length(&yanked) > 0;
    if (is_yanked)
        add_note(&reading->page, buffer_view(&url), buffer_view(&yanked), out);
    pass(reading, view_first(tag, strlen("<a")), out);
    if (is_yanked)
        add_yanked(buffer_view(&yanked), out);
    pass(reading, view_after(tag, strlen("<a")), out);
}

static void take_tag_byte(Reading *reading, char byte, Buffer *out)
{
    if (buffer_length(&reading->tag) < ANCHOR_LIMIT)
        buffer_add_byte(&reading->tag, byte);
    if (reading->quote)
        reading->quote = (char)(byte == reading->quote ? '\0' : reading->quote);
    else if (byte == '>')
        end_tag(reading, out);
    else if (reading->last == '=' && is_among(byte, "\"'"))
        reading->quote = byte;
    if (!is_among(byte, BLANKS))
        reading->last = byte;
}

/* After "<", "</", "<a" or "</a". False if the byte is to be read again, in the new place. */
static bool take_name_byte(Reading *reading, char byte, Buffer *out)
{
    View tag = buffer_view(&reading->tag);
    bool has_name = ends_in_one_of(tag, "a A");
    if (!has_name && (ascii_lower(byte) == 'a' || (byte == '/' && tag.length == 1))) {
        buffer_add_byte(&reading->tag, byte);
        return true;
    }
    reading->place = has_name && is_among(byte, BLANKS "/>") ? IN_TAG : IN_TEXT;
    if (reading->place == IN_TEXT) {
        /* If an anchor follows and is dropped, what is behind it must not complete a tag. */
        pass(reading, byte == '<' ? VIEW("&lt;") : VIEW("<"), out);
        pass(reading, view_after(tag, 1), out);
    }
    return false;
}

static void take_text(Reading *reading, View *input, Buffer *out)
{
    View text;
    if (view_cut(*input, '<', &text, input)) {
        buffer_truncate(&reading->tag, 0);
        buffer_add_byte(&reading->tag, '<');
        reading->place = IN_NAME;
    }
    pass(reading, text, out);
}

static bool take(BodyFilter *filter, View *input, Buffer *out, UNUSED Error *error)
{
    Reading *reading = CONTAINER_OF(filter, Reading, filter);
    size_t enough = buffer_length(out) + FILTER_STEP;
    while (input->length > 0 && buffer_length(out) < enough) {
        if (reading->place == IN_TEXT) {
            take_text(reading, input, out);
        } else if (reading->place == IN_NAME) {
            *input = view_after(*input, take_name_byte(reading, input->data[0], out));
        } else {
            take_tag_byte(reading, input->data[0], out);
            *input = view_after(*input, 1);
        }
    }
    return true;
}

static bool finish(BodyFilter *filter, UNUSED Buffer *out, Error *error)
{
    return CONTAINER_OF(filter, Reading, filter)->place == IN_TEXT ||
           fail(error, "it ends within an HTML tag");
}

static void free_reading(BodyFilter *filter)
{
    Reading *reading = CONTAINER_OF(filter, Reading, filter);
    buffer_free(&reading->tag);
    free(reading);
}

BodyFilter *pypi_read_html(IndexPage page)
{
    Reading *reading = NEW(Reading);
    *reading = (Reading){.filter = {take, finish, free_reading}, .page = page};
    return &reading->filter;
}
