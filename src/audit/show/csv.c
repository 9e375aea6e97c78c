#include "audit/show/csv.h"

#include <ctype.h>

#include "audit/show/describe.h"
#include "base/text.h"

/* Excel begins a new cell after 32,767 characters. This leaves room for quotes and apostrophes. */
enum { CELL_LIMIT = 20000 };

static void add_number(Buffer *cell, uint64_t number)
{
    if (number)
        buffer_add_number(cell, number);
}

static void command(const Match *match, Buffer *cell)
{
    add_number(cell, match->links.command);
}

static void pid(const Match *match, Buffer *cell)
{
    add_number(cell, match->links.pid);
}

static void program(const Match *match, Buffer *cell)
{
    buffer_add(cell, match->links.program);
}

static void trace_id(const Match *match, Buffer *cell)
{
    buffer_add(cell, match->links.trace_id);
}

static void tool_call_id(const Match *match, Buffer *cell)
{
    buffer_add(cell, match->links.tool_call_id);
}

static void link_kind(const Match *match, Buffer *cell)
{
    if (match->links.unattributed)
        buffer_add(cell, VIEW("unattributed"));
    else if (match->links.ambiguous)
        buffer_add(cell, VIEW("ambiguous"));
    else if (match->links.call)
        buffer_add(cell, VIEW("inferred"));
}

/* The one cell that is printable as it is made. */
static void summary(const Match *match, Buffer *cell)
{
    if (match->type == RECORD_COMMAND_OUTPUT)
        text_add_printable(cell, match_text(match, "output"));
    else if (match->type != RECORD_TYPE_COUNT)
        describe_content(match, cell);
    const JsonValue *calls = json_member(match->record, "tool_calls");
    for (const JsonValue *item = NULL; calls && (item = json_next(calls, item));) {
        ToolCall call = {0};
        tool_call_read(item, &call);
        buffer_add(cell, VIEW(", call "));
        describe_call(&call, cell);
    }
}

/* clang-format off */
#define COLUMN(name, add) {{name, sizeof(name) - 1}, add}
#define FIELD(name) COLUMN(name, NULL)

static const struct {
    View name;
    void (*add)(const Match *match, Buffer *cell); /* NULL for the record's field of that name */
} COLUMNS[] = {
    FIELD("time"), FIELD("sandbox"), FIELD("seq"), FIELD("type"),
    COLUMN("trace_id", trace_id), COLUMN("tool_call_id", tool_call_id),
    COLUMN("command", command), COLUMN("pid", pid),
    COLUMN("program", program), COLUMN("link", link_kind),
    FIELD("verdict"), FIELD("enforced"), FIELD("reason"), FIELD("rule"),
    FIELD("connection"), FIELD("request"), FIELD("method"), FIELD("host"), FIELD("port"),
    FIELD("path"), FIELD("credential"), FIELD("status"),
    FIELD("bytes_sent"), FIELD("bytes_received"), FIELD("duration_us"),
    FIELD("purl"), FIELD("sha256"), FIELD("exit_code"),
    FIELD("model"), FIELD("input_tokens"), FIELD("output_tokens"),
    COLUMN("summary", summary),
};
/* clang-format on */

enum { SUMMARY_COLUMN = COUNT(COLUMNS) - 1 };

static bool begins_formula(View text)
{
    /* Some spreadsheets take the full-width signs too. */
    static const char *const SIGNS[] = {"=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    while (text.length > 0 && (*text.data == ' ' || *text.data == '"'))
        text = view_after(text, 1);
    if (text.length == 0 || isalnum((uint8_t)*text.data))
        return false;
    for (size_t i = 0; i < COUNT(SIGNS); i++)
        if (view_starts_with(text, view_of(SIGNS[i])))
            return true;
    return false;
}

static void shorten(Buffer *cell)
{
    if (buffer_length(cell) <= CELL_LIMIT)
        return;
    size_t length = CELL_LIMIT;
    while ((buffer_data(cell)[length] & 0xc0) == 0x80)
        length--;
    buffer_truncate(cell, length);
    buffer_add(cell, VIEW("..."));
}

/* Where lists are parted by semicolons, a spreadsheet begins a cell at each, even within quotes. */
static void add_cell(Buffer *out, Buffer *cell)
{
    shorten(cell);
    const char *rest = buffer_string(cell), *end = rest + buffer_length(cell);
    View quote = strpbrk(rest, ",\"") ? VIEW("\"") : VIEW("");
    buffer_add(out, quote);
    for (bool begins_cell = true; rest < end;) {
        if (begins_cell && begins_formula((View){rest, (size_t)(end - rest)}))
            buffer_add_byte(out, '\'');
        size_t length = strcspn(rest, ";\"");
        length += rest + length < end;
        buffer_add(out, (View){rest, length});
        rest += length;
        begins_cell = rest[-1] == ';';
        if (rest[-1] == '"')
            buffer_add_byte(out, '"');
    }
    buffer_add(out, quote);
}

static void end_cell(Buffer *out, size_t column)
{
    if (column + 1 < COUNT(COLUMNS))
        buffer_add_byte(out, ',');
    else
        buffer_add(out, VIEW("\r\n"));
}

void csv_add_heading(Buffer *out)
{
    for (size_t i = 0; i < COUNT(COLUMNS); i++) {
        buffer_add(out, COLUMNS[i].name);
        end_cell(out, i);
    }
}

static uint8_t digest_of(View name)
{
    return name.length > 0 ? (uint8_t)((uint8_t)*name.data + name.length * 27) : 0;
}

/* In one pass, since asking the record for each column would be most of an export's work. */
static void find_fields(const JsonValue *record, View *fields)
{
    static uint32_t by_digest[UINT8_MAX + 1]; /* a bit for each column */
    static bool is_indexed;
    _Static_assert(COUNT(COLUMNS) <= 32, "a set has a bit for each column");
    for (size_t i = 0; !is_indexed && i < COUNT(COLUMNS); i++)
        by_digest[digest_of(COLUMNS[i].name)] |= (uint32_t)!COLUMNS[i].add << i;
    is_indexed = true;

    for (const JsonValue *member = NULL; (member = json_next(record, member));)
        for (uint32_t columns = by_digest[digest_of(member->key)]; columns; columns &= columns - 1)
            if (view_equals(COLUMNS[__builtin_ctz(columns)].name, member->key))
                fields[__builtin_ctz(columns)] = member->text;
}

static inline void add_as_it_is(const Match *match, const View *fields, size_t column, Buffer *out)
{
    if (COLUMNS[column].add)
        COLUMNS[column].add(match, out);
    else
        buffer_add(out, fields[column]);
}

typedef uint8_t Block __attribute__((vector_size(16)));

/* Whether the `count` cells from `start` on, each ended by a comma, can stay as they are. */
static bool are_plain(Buffer *out, size_t start, size_t count)
{
    memset(buffer_reserve(out, sizeof(Block)), 'a', sizeof(Block)); /* to fill the last block */
    View cells = view_after(buffer_view(out), start);
    Block odd = {0}, commas = {0}, now, next;
    if (cells.length > UINT8_MAX * sizeof now || !isdigit((uint8_t)*cells.data))
        return false;
    for (size_t at = 0; at < cells.length; at += sizeof now) {
        memcpy(&now, cells.data + at, sizeof now);
        memcpy(&next, cells.data + at + 1, sizeof next);
        odd |= (Block)((now < ' ') | (now > '~') | (now == '"') | (now == ';'));
        odd |=
            (Block)((now == ',') & ((next < ',') | (next == '-') | (next == '=') | (next == '@')));
        commas -= (Block)(now == ',');
    }
    uint8_t any_odd = 0;
    for (size_t i = 0; i < sizeof commas; i++) {
        count -= commas[i];
        any_odd |= odd[i];
    }
    return count == 0 && !any_odd;
}

/* Returns false, and adds nothing, if any of them needs escaping. As a rule none does. */
static bool add_plain_cells(const Match *match, const View *fields, Buffer *out)
{
    size_t start = buffer_length(out);
#pragma GCC unroll 32
    for (size_t column = 0; column < SUMMARY_COLUMN; column++) {
        add_as_it_is(match, fields, column, out);
        buffer_add_byte(out, ',');
    }
    bool is_done = are_plain(out, start, SUMMARY_COLUMN);
    if (!is_done)
        buffer_truncate(out, start);
    return is_done;
}

static void add_escaped_cells(const Match *match, const View *fields, Buffer *out)
{
    AUTO_BUFFER Buffer text = {0}, cell = {0};
    for (size_t column = 0; column < SUMMARY_COLUMN; column++) {
        buffer_truncate(&text, 0);
        buffer_truncate(&cell, 0);
        add_as_it_is(match, fields, column, &text);
        text_add_printable(&cell, buffer_view(&text));
        add_cell(out, &cell);
        end_cell(out, column);
    }
}

void csv_add_row(const Match *match, Buffer *out)
{
    View fields[COUNT(COLUMNS)] = {0};
    find_fields(match->record, fields);
    if (!add_plain_cells(match, fields, out))
        add_escaped_cells(match, fields, out);
    AUTO_BUFFER Buffer cell = {0};
    summary(match, &cell);
    add_cell(out, &cell);
    end_cell(out, SUMMARY_COLUMN);
}
