#include "supervisor/commands/transcript.h"

#include <stdio.h>

#include "trace/schema.h"
#include "unit.h"

/* Each record as "[omitted]stream:output;". Empties `batch`. */
static const char *describe(Buffer *batch)
{
    AUTO_BUFFER Buffer records = *batch;
    *batch = (Buffer){0};
    static char text[256];
    AUTO_BUFFER Buffer out = {0};
    for (View rest = buffer_view(&records); rest.length > 0;) {
        Fields fields;
        Error error;
        ck_assert_msg(schema_take(&rest, AUTHOR_SUPERVISOR, &fields, &error), "%s", error.message);
        if (fields_have(&fields, FIELD_OMITTED))
            buffer_format(&out, "[%d]", (int)fields_number(&fields, FIELD_OMITTED));
        buffer_format(&out, "%.*s:%.*s;", VIEW_ARGS(fields_text(&fields, FIELD_STREAM)),
                      VIEW_ARGS(fields_text(&fields, FIELD_OUTPUT)));
    }
    snprintf(text, sizeof text, "%s", buffer_string(&out));
    return text;
}

static Transcript *start(uint64_t limit, const char *secret)
{
    static Redactor *redactor;
    redactor_free(redactor);
    redactor = redactor_new();
    redactor_add(redactor, view_of(secret));
    return transcript_new(1, limit, redactor);
}

TEST(dribbled_output_makes_one_record_for_each_stream)
{
    Transcript *transcript = start(MIB, "");
    Buffer batch = {0};
    for (int i = 0; i < 3; i++) {
        transcript_add(transcript, OUTPUT_STDERR, VIEW("e"), &batch);
        transcript_add(transcript, OUTPUT_STDOUT, VIEW("o"), &batch);
    }
    ck_assert_str_eq(describe(&batch), "");
    transcript_flush(transcript, &batch);
    ck_assert_str_eq(describe(&batch), "stderr:eee;stdout:ooo;");
    transcript_free(transcript);
}

TEST(a_character_waits_for_its_last_byte_until_the_end)
{
    Transcript *transcript = start(MIB, "");
    Buffer batch = {0};
    transcript_add(transcript, OUTPUT_TERMINAL, VIEW("a\xe2\x82"), &batch);
    transcript_flush(transcript, &batch);
    transcript_add(transcript, OUTPUT_TERMINAL, VIEW("\xac\xc3"), &batch);
    transcript_flush(transcript, &batch);
    transcript_finish(transcript, &batch);
    ck_assert_str_eq(describe(&batch), "terminal:a;terminal:€;terminal:\xc3;");
    transcript_free(transcript);
}

static const struct {
    uint64_t limit;
    const char *first, *second, *records;
} CUTS[] = {
    {8, "012345", "67", "stdout:0123;stdout:45;stdout:67;"},
    {8, "012345", "678", "stdout:0123;[1]stdout:5;stdout:678;"},
    {8, "012345", "6789abcdef", "stdout:0123;[8]stdout:cdef;"},
    {8, "€€€", "€€€", "stdout:€;[12]stdout:€;"},
    {0, "012", "345", "[6]stdout:;"},
};

TEST_ROWS(past_the_limit_the_head_and_the_tail_are_kept, COUNT(CUTS))
{
    Transcript *transcript = start(CUTS[row].limit, "");
    Buffer batch = {0};
    transcript_add(transcript, OUTPUT_STDOUT, view_of(CUTS[row].first), &batch);
    transcript_flush(transcript, &batch);
    transcript_add(transcript, OUTPUT_STDOUT, view_of(CUTS[row].second), &batch);
    transcript_finish(transcript, &batch);
    ck_assert_str_eq(describe(&batch), CUTS[row].records);
    transcript_free(transcript);
}

TEST(memory_does_not_grow_with_the_output)
{
    static const char CHUNK[AGENT_CHUNK];
    size_t before = buffer_total_capacity();
    Transcript *transcript = start(MIB, "");
    for (size_t i = 0; i < 1000; i++) {
        AUTO_BUFFER Buffer batch = {0};
        transcript_add(transcript, i % OUTPUT_COUNT, (View){CHUNK, sizeof CHUNK}, &batch);
    }
    ck_assert_uint_le(buffer_total_capacity() - before, MIB);
    transcript_free(transcript);
}

TEST(a_secret_is_covered_across_flushes_and_other_streams)
{
    Transcript *transcript = start(MIB, "hunter two");
    Buffer batch = {0};
    for (const char *byte = "a:hunter two:hunter two"; *byte; byte++) {
        transcript_add(transcript, OUTPUT_STDOUT, (View){byte, 1}, &batch);
        if (*byte == 'r')
            transcript_add(transcript, OUTPUT_STDERR, VIEW("!"), &batch);
        transcript_flush(transcript, &batch);
    }
    transcript_finish(transcript, &batch);
    ck_assert_str_eq(describe(&batch),
                     "stdout:a:;stderr:!;stdout:**********:;stderr:!;stdout:**********;");
    transcript_free(transcript);
}

TEST(no_part_of_a_secret_is_left_beside_the_gap)
{
    Transcript *transcript = start(12, "hunter2!");
    Buffer batch = {0};
    transcript_add(transcript, OUTPUT_STDOUT, VIEW("a hunter2! and hunter2! z"), &batch);
    transcript_finish(transcript, &batch);
    ck_assert_str_eq(describe(&batch), "stdout:a ****;[13]stdout:**** z;");
    transcript_free(transcript);
}
