#include "policy/loading/remarks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"

typedef struct {
    const void *address;
    Position at;
} Subject;

void remarks_free(Remarks *remarks)
{
    free(remarks->items);
    table_free(&remarks->positions);
    arena_free(&remarks->arena);
    *remarks = (Remarks){0};
}

static View key_of(const void *const *address)
{
    return (View){(const char *)address, sizeof *address};
}

void remarks_note_subject(Remarks *remarks, const void *subject, Position at)
{
    Subject *entry = arena_allocate(&remarks->arena, sizeof *entry);
    *entry = (Subject){subject, at};
    table_put(&remarks->positions, key_of(&entry->address), entry);
}

Position remarks_locate(const Remarks *remarks, const void *subject)
{
    const Subject *entry = table_get(&remarks->positions, key_of(&subject));
    return entry ? entry->at : (Position){0};
}

static int compare(Position a, Position b)
{
    int by_file = strcmp(a.file, b.file);
    if (by_file != 0)
        return by_file;
    return a.line != b.line ? (a.line > b.line) - (a.line < b.line)
                            : (a.column > b.column) - (a.column < b.column);
}

/* An anchor's mistake is met again at each alias, and is still one mistake. */
static void add(Remarks *remarks, Remark remark)
{
    remark.at.file = remark.at.file ? remark.at.file : UNNAMED_FILE;
    size_t index = 0;
    for (; index < remarks->count && compare(remarks->items[index].at, remark.at) <= 0; index++)
        if (compare(remarks->items[index].at, remark.at) == 0 &&
            (remarks->items[index].is_syntax ||
             strcmp(remarks->items[index].message, remark.message) == 0))
            return;
    if (++*(remark.warning ? &remarks->warnings : &remarks->mistakes) > REMARK_LIMIT)
        return;
    remark.message = arena_string(&remarks->arena, view_of(remark.message));
    APPEND(remarks->items, remarks->count)->message = NULL;
    memmove(&remarks->items[index + 1], &remarks->items[index],
            (remarks->count - 1 - index) * sizeof remark);
    remarks->items[index] = remark;
}

void syntax_mistake_at(Remarks *remarks, Position at, const char *message)
{
    add(remarks, (Remark){.at = at, .message = message, .is_syntax = true});
}

bool mistake_at(Remarks *remarks, Position at, const char *message)
{
    add(remarks, (Remark){.at = at, .message = message});
    return false;
}

bool mistake_in(Remarks *remarks, const void *subject, const char *format, ...)
{
    Error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    return mistake_at(remarks, remarks_locate(remarks, subject), text.message);
}

void warn_of(Remarks *remarks, const void *subject, const char *code, const char *format, ...)
{
    for (const char *const *ignored = remarks->ignored; ignored && *ignored; ignored++)
        if (strcmp(*ignored, code) == 0)
            return;
    Error text;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    add(remarks, (Remark){remarks_locate(remarks, subject), code, text.message, false});
}

void remark_describe(const Remark *remark, Buffer *out)
{
    text_add_printable(out, view_of(remark->at.file));
    if (remark->at.line)
        buffer_format(out, ":%u:%u", remark->at.line, remark->at.column);
    buffer_add(out, view_of(remark->warning ? ": warning: " : ": "));
    text_add_printable(out, view_of(remark->message));
    if (remark->warning)
        buffer_format(out, " [%s]", remark->warning);
}
