#include <inttypes.h>
#include <sys/wait.h>

#include "audit/verify/verify.h"
#include "state_fixture.h"

enum { SEAL_LINE = 5, LINES = 9 };

/* Lines: start, three lookups, a seal, two lookups, end, the final seal. */
static Log *start_sample(const char *sandbox)
{
    Log *log = start_log(sandbox);
    for (int i = 0; i < 5; i++) {
        WRITE(log, DNS, DENIED("not_allowed"), TEXT(HOST, "evil.test"));
        if (log_next_seq(log) == SEAL_LINE)
            assert_ok(log_seal(log, &error));
    }
    return log;
}

static void make_samples(void)
{
    enter_scratch_folder();
    finish_log(start_sample("a"));
    finish_log(start_sample("b"));
}

static void note(void *context, const Finding *finding)
{
    static const char *const KINDS[] = {"intact", "running", "cut", "damaged", "pruned"};
    buffer_format(context, "%s %s:%" PRIu64 " %s\n", KINDS[finding->kind],
                  finding->sandbox ? finding->sandbox : "ledger", finding->line, finding->cause);
}

static const char *findings_with(const char *key_folder, const char *sandbox)
{
    static Buffer out;
    buffer_truncate(&out, 0);
    Key *key = key_of_host(key_folder, &error);
    assert_ok(key && verify_state(STATE, key, sandbox, note, &out, &error));
    key_free(key);
    return buffer_string(&out);
}

static const char *findings(void)
{
    return findings_with(STATE, NULL);
}

static void put(const char *path, View contents)
{
    assert_ok(file_write(path, contents, 0600, &error));
}

/* Each digit of `order` keeps that line. */
static void keep_lines(const char *path, const char *order)
{
    View lines[LINES], rest = view_of(contents_of(path));
    for (size_t i = 0; view_next(&rest, '\n', &lines[i % LINES]);)
        i++;
    AUTO_BUFFER Buffer kept = {0};
    for (; *order; order++)
        buffer_format(&kept, "%.*s\n", VIEW_ARGS(lines[*order - '1']));
    put(path, buffer_view(&kept));
}

static void append_text(const char *path, const char *text)
{
    AUTO_FREE char *longer = string_format("%s%s", contents_of(path), text);
    put(path, view_of(longer));
}

TEST(untouched_logs_are_intact)
{
    make_samples();
    ck_assert_str_eq(findings(), "intact a:0 \nintact b:0 \n");
    ck_assert_str_eq(findings_with(STATE, "b"), "intact b:0 \n");
}

static const struct {
    const char *path, *order, *finding;
} REARRANGED[] = {
    {LOG("a"), "12456789", "damaged a:3 seq 4 stands in its place"},
    {LOG("a"), "23456789", "damaged a:1 seq 2 stands"},
    {LOG("a"), "132456789", "damaged a:2 seq 3 stands"},
    {LOG("a"), "1223456789", "damaged a:3 seq 2 stands"},
    {LOG("a"), "1234567892", "damaged a:10 appended"},
    {LOG("a"), "12345678", "damaged a:9 the tail was cut off"},
    {LOG("a"), "12345", "damaged a:6 the tail was cut off"},
    {LOG("a"), "", "damaged a:1 the tail was cut off"},
    {LEDGER, "34", "damaged ledger:1 it does not follow"},
    {LEDGER, "1324", "damaged ledger:2 it does not follow"},
    {LEDGER, "12344", "damaged ledger:5 it does not follow"},
    {LEDGER, "123", "damaged b:0 the log is complete, but the ledger lacks its end"},
    {LEDGER, "12", "damaged b:0 the ledger has no valid entry"},
};

TEST_ROWS(removed_moved_and_added_lines_are_named, COUNT(REARRANGED))
{
    make_samples();
    keep_lines(REARRANGED[row].path, REARRANGED[row].order);
    assert_contains(findings(), REARRANGED[row].finding);
}

TEST(deleted_and_swapped_files_are_named)
{
    make_samples();
    ck_assert(rename(LOG("a"), LOG("b")) == 0);
    assert_contains(findings(), "damaged a:0 deleted");
    assert_contains(findings(), "damaged b:1 it belongs to another sandbox");
    ck_assert(unlink(LEDGER) == 0);
    assert_contains(findings(), "damaged ledger:0 deleted");
}

TEST(a_new_ledger_does_not_hide_a_deleted_one)
{
    make_samples();
    ck_assert(unlink(LEDGER) == 0);
    finish_log(start_log("c"));
    assert_contains(findings(), "damaged a:0 the ledger has no valid entry");
}

TEST(a_log_rechained_without_the_key_fails_at_its_seal)
{
    make_samples();
    AUTO_FREE char *text = string_copy(view_of(contents_of(LOG("a"))));
    *strstr(text, "evil") = 'E';
    Hash last = hash_origin();
    for (View rest = view_of(text), line; view_next(&rest, '\n', &line); last = hash_of(line))
        memcpy(strstr(line.data, "\"prev\"") + strlen("\"prev\":\""), &last, sizeof last);
    put(LOG("a"), view_of(text));
    assert_contains(findings(), "damaged a:5 bad signature");
    assert_contains(findings(), "from seq 2 on");
}

TEST(another_key_verifies_nothing)
{
    make_samples();
    assert_contains(findings_with("other", NULL), "damaged ledger:1 it names another signing key");
    ck_assert_ptr_null(strstr(findings_with("other", NULL), "intact"));
}

TEST(a_killed_writer_is_told_from_a_running_one)
{
    enter_scratch_folder();
    Log *log = start_sample("a");
    ck_assert_str_eq(findings(),
                     "running a:0 still running: 7 records so far, signed up to seq 5\n");
    log_free(log);
    assert_contains(findings(), "cut a:8 weir was killed");
    assert_contains(findings(), "cut after seq 7, and signed up to seq 5");
    append_text(LOG("a"), "{\"v\":1,\"se");
    assert_contains(findings(), "cut in the middle of seq 8");
}

TEST(a_torn_ledger_does_not_spoil_later_runs)
{
    make_samples();
    append_text(LEDGER, "{\"v\":1,\"ti");
    assert_contains(findings(), "cut ledger:5");
    finish_log(start_log("c"));
    ck_assert_str_eq(findings(), "intact a:0 \nintact b:0 \nintact c:0 \n");
}

TEST(first_runs_at_once_share_one_key_and_one_ledger)
{
    enum { RUNS = 8 };
    enter_scratch_folder();
    for (int i = 0; i < RUNS; i++) {
        if (check_fork() == 0) {
            finish_log(start_log((char[]){(char)('a' + i), '\0'}));
            _exit(0);
        }
    }
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(strlen(findings()), RUNS * strlen("intact a:0 \n"));
}

TEST_ROWS(any_changed_byte_is_found_on_its_own_line, 2)
{
    enter_scratch_folder();
    finish_log(start_sample("a"));
    const char *path = row ? LEDGER : LOG("a");
    AUTO_FREE char *text = string_copy(view_of(contents_of(path)));
    View whole = view_of(text);
    unsigned seed = 7, line = 1;
    for (char *byte = text; *byte; line += *byte++ == '\n') {
        char original = *byte;
        *byte = (char)(original ^ (1 << rand_r(&seed) % 8));
        put(path, whole);
        *byte = original;
        AUTO_FREE char *place = string_format(" %s:%u ", row ? "ledger" : "a", line);
        const char *reported = findings();
        ck_assert_msg(strstr(reported, place), "byte %td, in%s: %s", byte - text, place, reported);
    }
}
