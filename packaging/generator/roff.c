#include <ctype.h>

#include "base/memory.h"
#include "generator.h"

/* What roff would obey, or would print as another character than a shell needs. */
static const char *const ESCAPES[128] = {
    ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
    ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti",
};

void roff_add_text(Buffer *page, View text)
{
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte == '.' && view_ends_with(buffer_view(page), VIEW("\n")))
            buffer_add(page, VIEW("\\&"));
        if (byte < COUNT(ESCAPES) && ESCAPES[byte])
            buffer_add(page, view_of(ESCAPES[byte]));
        else
            buffer_add_byte(page, (char)byte);
    }
}

void roff_add_line(Buffer *page, View text)
{
    roff_add_text(page, text);
    buffer_add_byte(page, '\n');
}

char *page_name(const char *title)
{
    char *name = string_copy(view_of(title));
    for (char *space = name; (space = strchr(space, ' '));)
        *space = '-';
    return name;
}

void roff_begin_page(Buffer *page, const char *title, int section, const char *summary)
{
    AUTO_FREE char *name = page_name(title);
    buffer_add(page, VIEW(".TH "));
    for (const char *letter = name; *letter; letter++)
        buffer_add_byte(page, (char)toupper((uint8_t)*letter));
    buffer_format(page, " %d " PAGE_DATE " \"weir " WEIR_VERSION "\"\n", section);
    buffer_add(page, VIEW(".nh\n.ad l\n.SH NAME\n"));
    AUTO_FREE char *line = string_format("%s - %s", name, summary);
    roff_add_line(page, view_of(line));
}
