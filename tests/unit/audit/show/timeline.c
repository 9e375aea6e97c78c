#include "audit/show/timeline.h"

#include "audit/query/query.h"
#include "state_fixture.h"

#define GET(id, host)                                                                       \
    NUMBER(REQUEST, id), NUMBER(CONNECTION, 1), TEXT(METHOD, "GET"), TEXT(SCHEME, "https"), \
        TEXT(HOST, host), NUMBER(PORT, 443), TEXT(PATH, "/")

typedef struct {
    Timeline *timeline;
    Buffer json, troubles;
    char *text;
} Shown;

static Shown shown;

static void on_match(UNUSED void *context, const Match *match)
{
    timeline_add(shown.timeline, match);
    if (match->matches)
        match_add_json(match, &shown.json);
}

static void on_log_end(UNUSED void *context)
{
    timeline_end_log(shown.timeline);
}

static void on_trouble(UNUSED void *context, bool torn, const Error *trouble)
{
    buffer_format(&shown.troubles, "%s %s\n", torn ? "torn" : "damaged", trouble->message);
}

/* The timeline without its times and dates. */
static const char *show(Filter filter)
{
    static const QueryHandler HANDLER = {on_match, on_log_end, on_trouble, NULL};
    static Buffer bare;
    buffer_truncate(&bare, 0);
    buffer_truncate(&shown.json, 0);
    size_t length;
    FILE *out = open_memstream(&shown.text, &length);
    shown.timeline = timeline_new(out, false);
    assert_ok(query_run(ONE_FOLDER(STATE), &filter, &HANDLER, NULL, &error));
    timeline_free(shown.timeline);
    ck_assert(fclose(out) == 0);
    for (View rest = {shown.text, length}, line, date; view_next(&rest, '\n', &line);) {
        if (view_starts_with(line, VIEW("sandbox")))
            view_cut(line, ',', &line, &date);
        else
            line = view_after(line, strlen("00:00:00.000  "));
        buffer_format(&bare, "%.*s\n", VIEW_ARGS(line));
    }
    free(shown.text);
    return buffer_string(&bare);
}

static const Host *host(const char *text)
{
    static Host parsed;
    ck_assert(host_parse(view_of(text), &parsed));
    return &parsed;
}

static void write_sample(void)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_COMMAND_START);
    record_number(&record, FIELD_COMMAND, 1);
    record_list(&record, FIELD_ARGV, (const char *[]){"sh", "-c", "echo 'x'", NULL});
    record_end(&record);
    assert_ok(log_append(log, buffer_view(&batch), AUTHOR_SUPERVISOR, &error));
    WRITE(log, REQUEST, ALLOWED, GET(1, "slow.test"));
    WRITE(log, REQUEST, ALLOWED, GET(2, "fast.test"));
    WRITE(log, RESPONSE, NUMBER(REQUEST, 2), NUMBER(STATUS, 200));
    WRITE(log, REQUEST, DENIED("denied"), GET(3, "evil.test"), TEXT(RULE, "p.yaml:3"));
    WRITE(log, COMMAND_OUTPUT, NUMBER(COMMAND, 1), TEXT(STREAM, "stdout"),
          TEXT(OUTPUT, "a\tb\r\n\x1b[2J\n"));
    WRITE(log, RESPONSE, NUMBER(REQUEST, 1), NUMBER(STATUS, 502), TEXT(REASON, "cut"));
    WRITE(log, ATTRIBUTION, NUMBER(CONNECTION, 1), NUMBER(COMMAND, 1));
    WRITE(log, COMMAND_END, NUMBER(COMMAND, 1), NUMBER(EXIT_CODE, 0), TEXT(CAUSE, "exit"));
    finish_log(log);
}

TEST(requests_keep_their_order_and_meet_their_responses)
{
    write_sample();
    ck_assert_str_eq(show((Filter){0}),
                     "sandbox a\n"
                     "start     on runner\n"
                     "command  #1 $ sh -c 'echo '\\''x'\\'''\n"
                     "request  #1 GET https://slow.test/ -> 502  FAILED cut\n"
                     "request  #1 GET https://fast.test/ -> 200\n"
                     "REFUSED  #1 GET https://evil.test/  denied  [p.yaml:3]  (record 6)\n"
                     "stdout   #1 | a\tb\n"
                     "stdout   #1 | \\x1b[2J\n"
                     "exit     #1 status 0\n"
                     "end      exit\n");
}

TEST(filters_narrow_the_records)
{
    write_sample();
    ck_assert_str_eq(show((Filter){.host = host("Fast.Test.")}),
                     "sandbox a\nrequest  #1 GET https://fast.test/ -> 200\n");
    ck_assert_str_eq(show((Filter){.host = host("runner")}), "");
    ck_assert_str_eq(show((Filter){.denied = true, .host = host("fast.test")}), "");
    assert_contains(show((Filter){.denied = true}), "sandbox a\nREFUSED");
    assert_contains(show((Filter){.types = (const char *[]){"request", NULL}}), "-> 200\n");
    ck_assert_ptr_null(strstr(buffer_string(&shown.json), "response"));
}

TEST(a_body_that_was_refused_reads_as_a_refusal)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, REQUEST, ALLOWED, GET(7, "api.test"));
    WRITE(log, RESPONSE, DENIED("body_limit"), NUMBER(REQUEST, 7), TEXT(HOST, "api.test"),
          NUMBER(PORT, 443), NUMBER(STATUS, 413), NUMBER(BYTES_SENT, 9));
    finish_log(log);
#define REFUSAL "REFUSED  body of request 7 to api.test:443, after 9 B  body_limit  (record 3)\n"
    assert_contains(show((Filter){0}), "api.test/ -> body refused, as request 7\n" REFUSAL);
    ck_assert_str_eq(show((Filter){.denied = true}), "sandbox a\n" REFUSAL);
    ck_assert_str_eq(show((Filter){.denied = true, .host = host("api.test")}),
                     "sandbox a\n" REFUSAL);
    ck_assert_str_eq(show((Filter){.denied = true, .host = host("other.test")}), "");
}

TEST(only_a_tunnels_connection_names_its_protocol)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, CONNECT, DENIED("denied"), TEXT(PROTOCOL, "http"), TEXT(HOST, "api.test"));
    WRITE(log, CONNECT, ALLOWED, TEXT(PROTOCOL, "tcp"), TEXT(HOST, "db.test"));
    finish_log(log);
    assert_contains(show((Filter){0}), "REFUSED  (unattributed) connection to api.test  denied");
    assert_contains(show((Filter){0}), "connect  (unattributed) tcp connection to db.test\n");
}

TEST(a_request_is_not_put_down_to_the_only_command_that_is_running)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, COMMAND_START, NUMBER(COMMAND, 1));
    WRITE(log, REQUEST, ALLOWED, GET(1, "daemon.test"));
    finish_log(log);
    assert_contains(show((Filter){.host = host("daemon.test")}),
                    "request  (unattributed) GET https://daemon.test/ -> no response recorded");
    assert_contains(buffer_string(&shown.json), "\",\"unattributed\":true}\n");
    ck_assert_ptr_null(strstr(buffer_string(&shown.json), "command"));
}

TEST(a_response_too_late_to_wait_for_gets_its_own_line)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, REQUEST, ALLOWED, GET(7, "slow.test"));
    for (int i = 0; i < 5000; i++)
        WRITE(log, PACKET, DENIED("udp"));
    WRITE(log, RESPONSE, NUMBER(REQUEST, 7), NUMBER(STATUS, 200));
    finish_log(log);
    const char *text = show((Filter){0});
    ck_assert(strstr(text, "slow.test/ -> still open, as request 7\n"));
    ck_assert(strstr(text, "response to request 7 -> 200\n"));
}

TEST(sandboxes_come_oldest_first)
{
    enter_scratch_folder();
    finish_log(start_log("z"));
    finish_log(start_log("a"));
    Filter filter = {.types = (const char *[]){"sandbox.end", NULL}};
    ck_assert_str_eq(show(filter), "sandbox z\nend      exit\n\nsandbox a\nend      exit\n");
    filter.sandbox = "a";
    ck_assert_str_eq(show(filter), "sandbox a\nend      exit\n");
}

TEST(bad_and_unknown_lines_hide_no_other_record)
{
    write_sample();
    AUTO_FREE char *text =
        string_format("junk\n{\"type\":\"later\"}\n%s{\"v\":1,\"se", contents_of(LOG("a")));
    assert_ok(file_write(LOG("a"), view_of(text), 0600, &error));
    assert_contains(show((Filter){0}), "exit     #1 status 0\nend      exit\n");
    assert_contains(buffer_string(&shown.json), "{\"type\":\"later\"}\n");
    assert_contains(buffer_string(&shown.troubles), "damaged " LOG("a") ":1:");
    assert_contains(buffer_string(&shown.troubles), "torn " LOG("a") ":15:");
}
