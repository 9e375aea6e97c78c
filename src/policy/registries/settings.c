#include "policy/registries/settings.h"

#include "policy/scan.h"

View settings_read(const Surroundings *surroundings, const char *variable, View rest,
                   Buffer *storage)
{
    AUTO_BUFFER Buffer path = {0};
    const char *start = variable ? surroundings->variable(variable) : "";
    buffer_wipe(storage);
    buffer_add(&path, view_of(start));
    buffer_add(&path, rest);
    /* A relative path would lead into the project. */
    Error ignored;
    if (!start || buffer_string(&path)[0] != '/' ||
        !surroundings->read_file(buffer_string(&path), storage, &ignored))
        return (View){0};
    return without_byte_order_mark(buffer_view(storage));
}

bool settings_next_line(View *rest, View *line)
{
    if (!view_next(rest, '\n', line))
        return false;
    while (line->length > 0 && strchr(" \t\r", line->data[line->length - 1]))
        line->length--;
    return true;
}

/* A URL has no blanks, so what follows one is a comment. */
static View bare_value(View value)
{
    View rest;
    view_cut(view_trim(value), ' ', &value, &rest);
    if (value.length >= 2 && strchr("\"'", value.data[0]) &&
        value.data[0] == value.data[value.length - 1])
        return view_after(view_first(value, value.length - 1), 1);
    return value;
}

View settings_value(View text, const char *section, const char *key)
{
    View value = {0}, current = {0}, line, name = view_of(key);
    while (settings_next_line(&text, &line)) {
        line = view_trim(line);
        View rest = view_trim(view_after(line, name.length));
        if (view_starts_with(line, VIEW("[")))
            view_cut(view_after(line, 1), ']', &current, &rest);
        else if (view_equals(current, view_of(section)) && view_starts_with(line, name) &&
                 (view_starts_with(rest, VIEW("=")) || view_starts_with(rest, VIEW(":"))))
            value = bare_value(view_after(rest, 1));
    }
    return value;
}
