#include "policy/packages/versions/version.h"

View take_dotted_numbers(View *rest)
{
    View start = *rest;
    while (take_digits(rest).length > 0 && first_byte(*rest) == '.' &&
           is_digit(first_byte(view_after(*rest, 1))))
        *rest = view_after(*rest, 1);
    return view_first(start, start.length - rest->length);
}

static View without_leading_zeros(View digits)
{
    while (first_byte(digits) == '0')
        digits = view_after(digits, 1);
    return digits;
}

int compare_numbers(View a, View b)
{
    a = without_leading_zeros(a);
    b = without_leading_zeros(b);
    if (a.length != b.length)
        return a.length < b.length ? -1 : 1;
    return compare_bytes(a, b);
}

bool is_zero(View digits)
{
    return without_leading_zeros(digits).length == 0;
}

int compare_leading_numbers(View version, View numbers)
{
    take_prefix(&version, "v");
    View after = version, epoch = take_digits(&after);
    if (take_prefix(&after, "!")) {
        if (!is_zero(epoch))
            return 1;
        version = after;
    }
    version = take_dotted_numbers(&version);
    int order = 0;
    while (!order && numbers.length > 0)
        order = compare_numbers(take_part(&version, "."), take_part(&numbers, "."));
    return order;
}
