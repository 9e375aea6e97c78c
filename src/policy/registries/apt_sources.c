#include "policy/registries/apt_sources.h"

#include <ctype.h>

#include "policy/registries/settings.h"
#include "policy/words.h"

static const struct {
    const char *name, *option;
} FIELDS[APT_FIELD_COUNT] = {
    [APT_TYPES] = {"Types", NULL},
    [APT_URIS] = {"URIs", NULL},
    [APT_SUITES] = {"Suites", NULL},
    [APT_COMPONENTS] = {"Components", NULL},
    [APT_SIGNED_BY] = {"Signed-By", "signed-by"},
    [APT_TRUSTED] = {"Trusted", "trusted"},
    [APT_ARCHITECTURES] = {"Architectures", "arch"},
    [APT_CHECK_VALID_UNTIL] = {"Check-Valid-Until", "check-valid-until"},
};

const char *apt_field_name(AptField field)
{
    return FIELDS[field].name;
}

bool apt_next_word(View *field, View *word)
{
    while (field->length > 0 && isspace((unsigned char)field->data[0]))
        *field = view_after(*field, 1);
    size_t length = 0;
    while (length < field->length && !isspace((unsigned char)field->data[length]))
        length++;
    *word = view_first(*field, length);
    *field = view_after(*field, length);
    return length > 0;
}

static void read_options(View options, AptSource *source)
{
    for (View option, name, value; apt_next_word(&options, &option);)
        if (view_cut(option, '=', &name, &value))
            for (AptField field = 0; field < APT_FIELD_COUNT; field++)
                if (FIELDS[field].option && view_equals(name, view_of(FIELDS[field].option)))
                    source->fields[field] = value;
}

/* TYPE [OPTIONS] URI SUITE COMPONENT... */
static bool take_line(View *text, AptSource *source)
{
    View line = {0}, comment, options;
    settings_next_line(text, &line);
    view_cut(line, '#', &line, &comment);
    apt_next_word(&line, &source->fields[APT_TYPES]);
    line = view_trim(line);
    if (view_starts_with(line, VIEW("[")) && view_cut(view_after(line, 1), ']', &options, &line))
        read_options(options, source);
    apt_next_word(&line, &source->fields[APT_URIS]);
    apt_next_word(&line, &source->fields[APT_SUITES]);
    source->fields[APT_COMPONENTS] = view_trim(line);
    return is_one_of(source->fields[APT_TYPES], "deb deb-src");
}

static View *field_called(View name, AptSource *source, View *other)
{
    for (AptField field = 0; field < APT_FIELD_COUNT; field++)
        if (view_equals_caseless(name, view_of(FIELDS[field].name)))
            return &source->fields[field];
    return other;
}

static bool take_stanza(View *text, AptSource *source)
{
    View line, name, rest, other = {0}, *value = &other;
    bool enabled = true;
    while (settings_next_line(text, &line) && line.length > 0) {
        if (line.data[0] == ' ' || line.data[0] == '\t') {
            const char *start = value->length > 0 ? value->data : line.data;
            *value = (View){start, (size_t)(line.data + line.length - start)};
        } else if (line.data[0] != '#' && view_cut(line, ':', &name, &rest)) {
            value = field_called(name, source, &other);
            *value = view_trim(rest);
            if (view_equals_caseless(name, VIEW("Enabled")))
                enabled = !is_one_of(*value, "no No NO false False off disable 0");
        }
    }
    return enabled;
}

bool apt_next_source(View path, View *text, AptSource *source)
{
    bool one_line = view_ends_with(path, VIEW(".list"));
    while (text->length > 0 && (one_line || view_ends_with(path, VIEW(".sources")))) {
        *source = (AptSource){0};
        bool enabled = one_line ? take_line(text, source) : take_stanza(text, source);
        if (enabled && source->fields[APT_URIS].length > 0)
            return true;
    }
    return false;
}
