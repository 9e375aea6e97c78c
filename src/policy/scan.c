#include "policy/scan.h"

static View take_while(View *rest, bool (*belongs)(char))
{
    size_t length = 0;
    while (length < rest->length && belongs(rest->data[length]))
        length++;
    View taken = view_first(*rest, length);
    *rest = view_after(*rest, length);
    return taken;
}

View take_digits(View *rest)
{
    return take_while(rest, is_digit);
}

View take_letters(View *rest)
{
    return take_while(rest, is_letter);
}

View take_part(View *rest, const char *separators)
{
    size_t length = 0;
    while (length < rest->length && !is_among(rest->data[length], separators))
        length++;
    View part = view_first(*rest, length);
    *rest = view_after(*rest, length + 1);
    return part;
}

bool take_prefix(View *rest, const char *prefix)
{
    View wanted = view_of(prefix);
    if (!view_equals_caseless(view_first(*rest, wanted.length), wanted))
        return false;
    *rest = view_after(*rest, wanted.length);
    return true;
}

bool is_parted_by(View text, const char *separators, const char *punctuation)
{
    if (text.length == 0 || is_among(text.data[text.length - 1], separators))
        return false;
    while (text.length > 0) {
        View part = take_part(&text, separators);
        if (!is_made_of(part, punctuation))
            return false;
    }
    return true;
}

bool is_number(View text)
{
    take_digits(&text);
    return text.length == 0;
}

View take_word(View *rest)
{
    *rest = view_trim(*rest);
    size_t length = 0;
    while (length < rest->length && rest->data[length] != ' ' && rest->data[length] != '\t')
        length++;
    View word = view_first(*rest, length);
    *rest = view_trim(view_after(*rest, length));
    return word;
}

bool is_written_in(View text, const char *alphabet)
{
    for (size_t i = 0; i < text.length; i++)
        if (!is_among(text.data[i], alphabet))
            return false;
    return text.length > 0;
}

bool is_hex(View text, size_t length)
{
    return text.length == length && is_written_in(text, "0123456789abcdef");
}

void add_lowered(Buffer *out, View text)
{
    for (size_t i = 0; i < text.length; i++)
        buffer_add_byte(out, ascii_lower(text.data[i]));
}

int compare_bytes(View a, View b)
{
    size_t common = MIN(a.length, b.length);
    int order = common > 0 ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

int compare_caseless(View a, View b)
{
    for (size_t i = 0; i < MIN(a.length, b.length); i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return ascii_lower(a.data[i]) - ascii_lower(b.data[i]);
    return (a.length > b.length) - (a.length < b.length);
}

size_t count_bytes(View text, char byte)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.data[i] == byte;
    return count;
}

View without_byte_order_mark(View text)
{
    strip_prefix(&text, VIEW("\ufeff"));
    return text;
}
