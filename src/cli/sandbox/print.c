#include "cli/sandbox/print.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

enum { REFUSALS_SHOWN = 10 };

const Option JSON_OPTION[] = {{"json", NULL, "print the API's answer", false}, {0}};

void add_value(Buffer *out, const JsonValue *value)
{
    if (!value)
        return;
    if (value->kind != JSON_ARRAY && value->kind != JSON_OBJECT)
        text_add_printable(out, value->text);
    for (const JsonValue *item = NULL; (item = json_next(value, item));) {
        if (item != json_next(value, NULL))
            buffer_add_byte(out, ' ');
        if (value->kind == JSON_OBJECT) {
            text_add_printable(out, item->key);
            buffer_add_byte(out, '=');
        }
        add_value(out, item);
    }
}

void say_warnings(const Client *answer)
{
    const JsonValue *warnings = json_member(answer->json, "warnings");
    for (const JsonValue *warning = NULL; (warning = json_next(warnings, warning));) {
        AUTO_FREE char *text = string_copy(warning->text);
        say(text);
    }
}

int print_member(const Client *answer, const char *name)
{
    say_warnings(answer);
    AUTO_BUFFER Buffer line = {0};
    add_value(&line, json_member(answer->json, name));
    buffer_add_byte(&line, '\n');
    return print_result(&line, EXIT_YES);
}

/* The heading if `row` is NULL. Times lose their fractions. */
static void add_cell(Buffer *out, const JsonValue *row, const char *member)
{
    const JsonValue *value = json_member(row, member);
    View whole, fraction;
    bool is_time = strcmp(member, "created") == 0 || strcmp(member, "started") == 0;
    size_t start = buffer_length(out);
    if (!row)
        for (const char *letter = member; *letter; letter++)
            buffer_add_byte(out, (char)toupper(*letter));
    else if (is_time && view_cut(json_member_text(row, member), '.', &whole, &fraction))
        buffer_format(out, "%.*sZ", VIEW_ARGS(whole));
    else
        add_value(out, value);
    if (buffer_length(out) == start)
        buffer_add_byte(out, '-');
}

static size_t column_width(const JsonValue *rows, const char *member)
{
    size_t width = 0;
    const JsonValue *row = NULL;
    do {
        AUTO_BUFFER Buffer cell = {0};
        add_cell(&cell, row, member);
        width = MAX(width, buffer_length(&cell));
    } while ((row = json_next(rows, row)));
    return width;
}

int print_table(const Arguments *arguments, const Client *answer, const char *name,
                const char *const *members)
{
    if (argument(arguments, "json"))
        return print_result(&answer->body, EXIT_YES);
    const JsonValue *rows = json_member(answer->json, name), *row = NULL;
    AUTO_FREE size_t *widths = NULL;
    size_t count = 0;
    while (members[count]) {
        size_t width = column_width(rows, members[count]);
        *APPEND(widths, count) = width;
    }
    AUTO_BUFFER Buffer table = {0};
    do {
        for (size_t i = 0; i < count; i++) {
            size_t next = buffer_length(&table) + widths[i] + 2;
            add_cell(&table, row, members[i]);
            while (i + 1 < count && buffer_length(&table) < next)
                buffer_add_byte(&table, ' ');
        }
        buffer_add_byte(&table, '\n');
    } while ((row = json_next(rows, row)));
    return print_result(&table, EXIT_YES);
}

static void add_member(Buffer *out, const char *before, const JsonValue *object, const char *name)
{
    if (json_member(object, name))
        buffer_add(out, view_of(before));
    add_value(out, json_member(object, name));
}

static void add_refusal(Buffer *out, const JsonValue *refusal)
{
    bool is_lookup = view_equals(json_member_text(refusal, "type"), VIEW("dns"));
    bool is_ipv6 = view_contains(json_member_text(refusal, "host"), VIEW(":"));
    buffer_format(out, "weir:  %s", is_lookup ? " lookup of" : "");
    add_member(out, " ", refusal, "method");
    add_member(out, is_ipv6 ? " [" : " ", refusal, "host");
    buffer_add(out, view_of(is_ipv6 ? "]" : ""));
    add_member(out, ":", refusal, "port");
    add_member(out, "", refusal, "path");
    add_member(out, "  ", refusal, "purl");
    add_member(out, "  ", refusal, "reason");
    add_member(out, ": ", refusal, "detail");
    buffer_add_byte(out, '\n');
}

static void add_refusals(Buffer *out, const char *sandbox, const JsonValue *end)
{
    const JsonValue *refused = json_member(end, "refused");
    AUTO_BUFFER Buffer lines = {0};
    size_t count = 0;
    for (const JsonValue *refusal = NULL; (refusal = json_next(refused, refusal));)
        if (++count <= REFUSALS_SHOWN)
            add_refusal(&lines, refusal);
    if (count == 0)
        return;
    buffer_format(out, "weir: %s%zu refused; see `weir log show --denied --sandbox %s`\n",
                  json_member(end, "refused_truncated") ? "more than " : "", count, sandbox);
    buffer_add(out, buffer_view(&lines));
}

int report_end(const Arguments *arguments, const JsonValue *end, bool is_mid_line)
{
    AUTO_BUFFER Buffer lines = {0};
    add_member(&lines, "weir: ", end, "message");
    if (buffer_length(&lines) > 0)
        buffer_add_byte(&lines, '\n');
    if (!argument(arguments, "quiet"))
        add_refusals(&lines, argument_operands(arguments)[0], end);
    if (buffer_length(&lines) > 0)
        dprintf(STDERR_FILENO, "%s%s", is_mid_line ? "\n" : "", buffer_string(&lines));

    if (view_equals(json_member_text(end, "cause"), VIEW("timeout")))
        return EXIT_TIMED_OUT;
    return json_member(end, "exit_code") ? (int)json_member_number(end, "exit_code")
                                         : EXIT_WEIR_FAILED;
}
