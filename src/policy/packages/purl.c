#include "policy/packages/purl.h"

#include "policy/scan.h"

static View without_outer_slashes(View path)
{
    while (first_byte(path) == '/')
        path = view_after(path, 1);
    while (view_ends_with(path, VIEW("/")))
        path.length--;
    return path;
}

bool purl_split(View text, Purl *purl)
{
    *purl = (Purl){0};
    if (!take_prefix(&text, "pkg:"))
        return false;
    view_cut(text, '#', &text, &purl->subpath);
    purl->has_qualifiers = view_cut(text, '?', &text, &purl->qualifiers);
    view_cut(without_outer_slashes(text), '/', &purl->type, &text);
    text = without_outer_slashes(text);

    /* An `@` in front is an npm scope's, which people seldom encode. */
    View name;
    purl->has_version = view_cut(view_after(text, 1), '@', &name, &purl->version);
    purl->name = without_outer_slashes(view_first(text, name.length + 1));
    return true;
}

View purl_qualifier(View qualifiers, const char *key)
{
    View pair, name, value;
    while (view_next(&qualifiers, '&', &pair))
        if (view_cut(pair, '=', &name, &value) && view_equals_caseless(name, view_of(key)))
            return value;
    return (View){0};
}

void purl_encode(View text, const char *kept, Buffer *out)
{
    for (size_t i = 0; i < text.length; i++) {
        char byte = text.data[i];
        if (is_letter(byte) || is_digit(byte) || is_among(byte, ".-_~:") || is_among(byte, kept))
            buffer_add_byte(out, byte);
        else
            buffer_format(out, "%%%02X", (unsigned char)byte);
    }
}
