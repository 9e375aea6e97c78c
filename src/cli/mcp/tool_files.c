/* The tools read_file and write_file. */
#include <limits.h>

#include "base/encoding.h"
#include "base/memory.h"
#include "base/text.h"
#include "cli/mcp/excerpt.h"
#include "cli/mcp/tool.h"

#define PAGE (32 * KIB)
#define PATH_HELP "A path in the sandbox, absolute or from the working folder."

typedef struct {
    uint64_t offset, skipped;
    bool in_base64;
} Reading;

static bool asks_for_base64(const JsonValue *arguments)
{
    return view_equals(json_member_text(arguments, "encoding"), VIEW("base64"));
}

static bool has_nul(View bytes)
{
    return view_contains(bytes, VIEW("\0"));
}

static bool send_for_file(ToolUse *use, const char *method, const JsonValue *arguments, View body,
                          Error *error)
{
    View given = json_member_text(arguments, "path");
    if (given.length == 0 || given.length >= PATH_MAX || has_nul(given))
        return fail(error, "path must have 1 to %d bytes, and no NUL", PATH_MAX - 1);
    AUTO_FREE char *path = string_copy(given);
    return tool_send(use, method, "/files", path, body, error);
}

static bool start_reading(ToolUse *use, const JsonValue *arguments, UNUSED const JsonValue *meta,
                          Error *error)
{
    *(Reading *)use->state = (Reading){.offset = json_member_number(arguments, "offset"),
                                       .in_base64 = asks_for_base64(arguments)};
    return send_for_file(use, "GET", arguments, (View){0}, error);
}

static bool advance_reading(ToolUse *use, Error *error)
{
    Reading *reading = use->state;
    Buffer *body = &use->client.body;
    size_t unwanted = MIN(reading->offset - reading->skipped, buffer_length(body));
    buffer_consume(body, unwanted);
    reading->skipped += unwanted;
    View rest = buffer_view(body);
    if (rest.length <= PAGE && !use->client.is_complete)
        return true;

    View page = reading->in_base64 ? view_first(rest, PAGE) : first_characters(rest, PAGE);
    AUTO_BUFFER Buffer encoded = {0};
    if (reading->in_base64)
        base64_add(&encoded, page);
    else if (has_nul(page) || !text_is_utf8(page))
        return fail(error, "the file is not UTF-8 text from this offset on; examine it with a "
                           "command, or set `encoding` to base64");
    json_string(json_key(&use->json, "content"), reading->in_base64 ? buffer_view(&encoded) : page);
    if (page.length < rest.length)
        json_number(json_key(&use->json, "next_offset"), reading->offset + page.length);
    use->is_done = true;
    return true;
}

/* base64_decode passes over what is not base64, which would damage a file in silence. */
static bool decode(View text, Buffer *bytes, Error *error)
{
    AUTO_BUFFER Buffer again = {0};
    base64_decode(bytes, text);
    base64_add(&again, buffer_view(bytes));
    return view_equals(buffer_view(&again), text) ||
           fail(error, "content must be base64, with its padding and no line ends");
}

static bool start_writing(ToolUse *use, const JsonValue *arguments, UNUSED const JsonValue *meta,
                          Error *error)
{
    View content = json_member_text(arguments, "content");
    AUTO_BUFFER Buffer decoded = {0};
    if (asks_for_base64(arguments)) {
        if (!decode(content, &decoded, error))
            return false;
        content = buffer_view(&decoded);
    }
    json_number(json_key(&use->json, "bytes_written"), content.length);
    return send_for_file(use, "PUT", arguments, content, error);
}

static bool advance_writing(ToolUse *use, UNUSED Error *error)
{
    use->is_done = true;
    return true;
}

static const Parameter READ_PARAMETERS[] = {
    {"path", TAKES_TEXT, true, PATH_HELP},
    {"offset", TAKES_COUNT, false, "The byte to start at, such as an earlier `next_offset`."},
    {"encoding", TAKES_ENCODING, false, "The default, utf-8, refuses a binary file."},
    {0},
};

const Tool READ_FILE_TOOL = {
    .name = "read_file",
    .title = "Read a file",
    .description = "Reads up to 32 KiB of a file in the sandbox. If there is more, the result has "
                   "`next_offset`.",
    .parameters = READ_PARAMETERS,
    .output_schema = "{\"type\":\"object\",\"required\":[\"content\"],\"properties\":{"
                     "\"content\":{\"type\":\"string\"},\"next_offset\":{\"type\":\"integer\"}}}",
    .only_reads = true,
    .state_size = sizeof(Reading),
    .start = start_reading,
    .advance = advance_reading,
};

static const Parameter WRITE_PARAMETERS[] = {
    {"path", TAKES_TEXT, true, PATH_HELP},
    {"content", TAKES_TEXT, true, "All that the file is to hold."},
    {"encoding", TAKES_ENCODING, false, "Of `content`. The default is utf-8."},
    {0},
};

const Tool WRITE_FILE_TOOL = {
    .name = "write_file",
    .title = "Write a file",
    .description = "Creates or replaces a file in the sandbox, and makes any missing folders.",
    .parameters = WRITE_PARAMETERS,
    .output_schema = "{\"type\":\"object\",\"required\":[\"bytes_written\"],\"properties\":{"
                     "\"bytes_written\":{\"type\":\"integer\"}}}",
    .start = start_writing,
    .advance = advance_writing,
};
