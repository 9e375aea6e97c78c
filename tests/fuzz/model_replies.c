/* A call to a model: one byte picks the API and one the size of the pieces; the reply; the prompt.
 */
#include "proxy/llm/conversation.h"
#include "proxy/llm/reading.h"
#include "support/fuzz.h"
#include "support/output.h"
#include "trace/schema.h"

static bool take_reply(void *reading, View piece)
{
    reading_take(reading, piece);
    return true;
}

/* Adds its record, which the supervisor must accept. */
static void read_reply(const Dialect *dialect, View body, size_t piece, Buffer *out)
{
    Reply reply = {.keeps_text = true};
    Reading *reading = reading_new(dialect, &reply, view_starts_with(body, VIEW("\x1f\x8b")));
    fuzz_in_pieces(body, piece, take_reply, reading);
    reading_end(reading, NULL);
    reading_free(reading);

    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_LLM);
    reply_describe(&reply, &record);
    record_end(&record);
    reply_free(&reply);

    Fields fields;
    View rest = buffer_view(&batch);
    REQUIRE(schema_take(&rest, AUTHOR_SIDECAR, &fields, &(Error){0}));
    buffer_add(out, VIEW("{\"type\":\"llm\""));
    schema_add_members(out, &fields);
    buffer_add_byte(out, '}');
}

static bool take_prompt(void *conversation, View piece)
{
    conversation_take(conversation, piece);
    return true;
}

static void read_prompt(View body, size_t piece)
{
    AUTO_BUFFER Buffer messages = {0};
    Conversation *conversation = conversation_new();
    fuzz_in_pieces(body, piece, take_prompt, conversation);
    conversation_write(conversation, &messages);
    conversation_free(conversation);
    if (buffer_length(&messages) > 0)
        require_json(buffer_view(&messages));
}

void fuzz(View input)
{
    static const Dialect *const DIALECTS[] = {&DIALECT_MESSAGES, &DIALECT_CHAT, &DIALECT_RESPONSES};
    const Dialect *dialect = DIALECTS[fuzz_choose(&input, COUNT(DIALECTS))];
    size_t piece = 1 + fuzz_choose(&input, 64);
    View body = fuzz_section(&input);

    AUTO_BUFFER Buffer whole = {0}, split = {0};
    read_reply(dialect, body, 0, &whole);
    read_reply(dialect, body, piece, &split);
    require_json(buffer_view(&whole));
    require_json(buffer_view(&split));
    /* Of a reply that cannot be read, how much was understood may depend on where it was split. */
    if (!view_contains(buffer_view(&whole), VIEW("\"reason\":")))
        REQUIRE(view_equals(buffer_view(&whole), buffer_view(&split)));
    read_prompt(input, piece);
}
