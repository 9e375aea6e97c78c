#include "audit/prune/prune.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "audit/otlp/backlog.h"
#include "audit/verify/verify.h"
#include "state_fixture.h"
#include "trace/reader.h"

/* A sample's parts are 1-3 (the opening, a lookup, a seal), 4-5, 6-7, 8-9 and 10-11 (the ending).
 */
#define PART(sandbox, first) STATE "/logs/" sandbox ".parts/0000000000" first ".jsonl"

static Log *go_on(Log *log)
{
    log_rotate_at(log, 1);
    for (int i = 0; i < 4; i++)
        WRITE(log, DNS, DENIED("not_allowed"), TEXT(HOST, "evil.test"));
    return log;
}

static Log *start_sample(const char *sandbox)
{
    return go_on(start_log(sandbox));
}

static void note_finding(void *context, const Finding *finding)
{
    buffer_format(context, "%s %s -%" PRIu64 ";", finding_label(finding),
                  finding->sandbox ?: "ledger", finding->pruned);
}

static const char *findings(void)
{
    static Buffer out;
    buffer_truncate(&out, 0);
    Key *key = key_of_host(STATE, &error);
    assert_ok(key && verify_state(STATE, key, NULL, note_finding, &out, &error));
    key_free(key);
    return buffer_string(&out);
}

static void note_pruning(void *context, const Pruning *pruning)
{
    if (pruning->is_whole)
        buffer_format(context, "%s whole;", pruning->sandbox);
    if (pruning->through)
        buffer_format(context, "%s to %" PRIu64 ";", pruning->sandbox, pruning->through);
    if (pruning->spared)
        buffer_format(context, "%s spared: %.11s;", pruning->sandbox, pruning->spared);
}

static uint64_t remaining;

static const char *pruned_by(PruneSpec spec)
{
    static Buffer out;
    buffer_truncate(&out, 0);
    Key *key = key_of_host(STATE, &error);
    spec.state = STATE;
    spec.key = key;
    assert_ok(prune(&spec, note_pruning, &out, &remaining, &error));
    key_free(key);
    return buffer_string(&out);
}

#define PRUNED(...) pruned_by((PruneSpec){__VA_ARGS__})
#define EVERYTHING .by_size = true, .max_size = 0

static off_t size_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status.st_size;
}

static void put(const char *path, const char *text)
{
    assert_ok(file_write(path, view_of(text), 0600, &error));
}

static const char *numbers_read(Reader *reader)
{
    static Buffer out;
    buffer_truncate(&out, 0);
    View line;
    while (reader_next(reader, &line, &error) == READ_LINE)
        buffer_format(&out, "%s%" PRIu64 " ", reader->skipped ? "... " : "", reader->number);
    return buffer_string(&out);
}

TEST(a_reader_follows_a_log_across_its_parts)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    AUTO_READER Reader reader;
    assert_ok(reader_open(&reader, LOG("a"), &error));
    ck_assert_str_eq(numbers_read(&reader), "1 ");
    go_on(log);
    ck_assert_str_eq(findings(), "running a -0;");
    assert_ok(reader_refresh(&reader, &error));
    ck_assert_str_eq(numbers_read(&reader), "2 3 4 5 6 7 8 9 ");
    finish_log(log);
    AUTO_FREE char *last = string_copy(view_of(contents_of(PART("a", "10"))));
    ck_assert_int_eq(truncate(PART("a", "10"), 20), 0);
    assert_ok(reader_refresh(&reader, &error));
    ck_assert_str_eq(numbers_read(&reader), "");
    put(PART("a", "10"), last);
    assert_ok(reader_refresh(&reader, &error));
    ck_assert_str_eq(numbers_read(&reader), "10 11 ");
    ck_assert_str_eq(findings(), "intact a -0;");
}

TEST(the_limit_bounds_all_parts_together)
{
    enter_scratch_folder();
    Log *log = log_create(STATE, "a", 8 * KIB, NULL, BATCH(SANDBOX_START, TEXT(USER, "x")), &error);
    log_rotate_at(log, KIB);
    while (log_append(log, BATCH(DNS, ALLOWED, TEXT(HOST, "a.test")), AUTHOR_SUPERVISOR, &error))
        ck_assert_uint_lt(log_next_seq(log), 40);
    finish_log(log);
    ck_assert_str_eq(PRUNED(.by_size = true, .max_size = 8 * KIB), "");
    ck_assert_uint_gt(remaining, 4 * KIB);
}

TEST(a_part_that_is_deleted_cut_or_renamed_shows)
{
    static const char *const PARTS[] = {LOG("a"), PART("a", "04"), PART("a", "08"),
                                        PART("a", "10")};
    enter_scratch_folder();
    finish_log(start_sample("a"));
    for (size_t i = 0; i < COUNT(PARTS); i++) {
        AUTO_FREE char *text = string_copy(view_of(contents_of(PARTS[i])));
        ck_assert_int_eq(truncate(PARTS[i], size_of(PARTS[i]) - 1), 0);
        ck_assert_str_eq(findings(), "DAMAGED a -0;");
        ck_assert_int_eq(truncate(PARTS[i], strchr(text, '\n') - text + 1), 0);
        ck_assert_str_eq(findings(), "DAMAGED a -0;");
        put(PARTS[i], text);
        ck_assert_int_eq(rename(PARTS[i], PART("a", "07")), 0);
        ck_assert_str_eq(findings(), "DAMAGED a -0;");
        ck_assert_int_eq(remove(PART("a", "07")), 0);
        ck_assert_str_eq(findings(), "DAMAGED a -0;");
        put(PARTS[i], text);
        ck_assert_str_eq(findings(), "intact a -0;");
    }
}

static void mend(UNUSED void *context, const Finding *finding)
{
    assert_ok(
        log_mend(STATE, "a", &finding->tail, BATCH(SANDBOX_END, TEXT(CAUSE, "exit")), &error));
}

TEST(a_log_killed_at_a_seam_can_be_closed)
{
    static const char *const LEFT[] = {NULL, "", "{\"v\":1,"};
    enter_scratch_folder();
    for (size_t i = 0; i < COUNT(LEFT); i++) {
        log_free(start_sample("a"));
        if (LEFT[i])
            put(PART("a", "10"), LEFT[i]);
        ck_assert_str_eq(findings(), "CUT a -0;");
        Key *key = key_of_host(STATE, &error);
        assert_ok(verify_abandoned(STATE, key, NULL, mend, NULL, &error));
        key_free(key);
        ck_assert_str_eq(findings(), "intact a -0;");
        nftw(STATE, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    }
}

TEST(the_oldest_goes_first_and_the_rest_verifies)
{
    enter_scratch_folder();
    finish_log(start_sample("b"));
    finish_log(start_sample("a"));
    ck_assert_str_eq(PRUNED(.by_age = true, .older_than = HOUR), "");
    ck_assert_str_eq(PRUNED(EVERYTHING, .dry_run = true), "b whole;a whole;");
    ck_assert_str_eq(findings(), "intact b -0;intact a -0;");

    ck_assert_str_eq(PRUNED(.by_size = true, .max_size = 2 * KIB), "b whole;a to 5;");
    ck_assert_int_eq(remaining, size_of(LOG("a")) + size_of(PART("a", "06")) +
                                    size_of(PART("a", "08")) + size_of(PART("a", "10")));
    ck_assert_str_eq(findings(), "pruned b -0;intact a -4;");
    ck_assert_str_eq(PRUNED(.by_size = true, .max_size = 2 * KIB), "");
    AUTO_READER Reader reader;
    assert_ok(reader_open(&reader, LOG("a"), &error));
    ck_assert_str_eq(numbers_read(&reader), "1 ... 6 7 8 9 10 11 ");

    ck_assert_int_eq(remove(PART("a", "06")), 0);
    ck_assert_str_eq(findings(), "pruned b -0;DAMAGED a -0;");
}

TEST(the_part_that_is_being_written_stays)
{
    enter_scratch_folder();
    Log *log = start_sample("a");
    ck_assert_str_eq(PRUNED(EVERYTHING, .force = true), "a to 7;a spared: it is being;");
    ck_assert_str_eq(findings(), "running a -6;");
    finish_log(log);
    ck_assert_str_eq(findings(), "intact a -6;");
    ck_assert_str_eq(PRUNED(.sandbox = "a"), "a whole;");
    ck_assert_int_eq(rmdir(STATE "/logs"), 0);
}

TEST(whatever_a_killed_prune_leaves_verifies_and_goes_next_time)
{
    static const char *const PARTS[] = {LOG("a"), PART("a", "04"), PART("a", "06")};
    enter_scratch_folder();
    Log *log = start_sample("a");
    char *texts[COUNT(PARTS)];
    for (size_t i = 0; i < COUNT(PARTS); i++)
        texts[i] = string_copy(view_of(contents_of(PARTS[i])));
    PRUNED(EVERYTHING);
    finish_log(log);
    for (unsigned left = 1; left < 1U << COUNT(PARTS); left++) {
        for (size_t i = 0; i < COUNT(PARTS); i++)
            if (left >> i & 1)
                put(PARTS[i], texts[i]);
        ck_assert_ptr_nonnull(strstr(findings(), "intact a"));
        ck_assert_str_eq(PRUNED(.by_age = true, .older_than = HOUR), "a to 7;");
        ck_assert_str_eq(findings(), "intact a -6;");
    }

    PRUNED(EVERYTHING);
    put(LOG("a"), texts[0]);
    ck_assert_str_eq(findings(), "pruned a -0;");
    strstr(texts[0], "evil")[0] = 'E';
    put(LOG("a"), texts[0]);
    ck_assert_str_eq(findings(), "DAMAGED a -0;");
    ck_assert_str_eq(PRUNED(.by_age = true, .older_than = HOUR), "a whole;");
    for (size_t i = 0; i < COUNT(PARTS); i++)
        free(texts[i]);
}

TEST(evidence_of_a_fault_goes_only_by_force)
{
    enter_scratch_folder();
    log_free(start_sample("a"));
    finish_log(start_log("b"));
    ck_assert_int_eq(remove(LOG("b")), 0);
    ck_assert_str_eq(PRUNED(.by_age = true), "a spared: CUT: weir w;b spared: DAMAGED: de;");
    ck_assert_str_eq(findings(), "CUT a -0;DAMAGED b -0;");
    ck_assert_str_eq(PRUNED(.by_age = true, .force = true), "a whole;b whole;");
    ck_assert_str_eq(findings(), "pruned a -0;pruned b -0;");
    ck_assert(strstr(contents_of(LEDGER), "\"fault\":\"cut\""));
    ck_assert(strstr(contents_of(LEDGER), "\"fault\":\"damaged\""));
}

TEST(an_ancestor_goes_with_its_last_heir)
{
    enter_scratch_folder();
    finish_log(start_sample("a"));
    finish_log(log_create(STATE, "b", GIB, NULL, BATCH(SANDBOX_START, TEXT(PARENT, "a")), &error));
    ck_assert_str_eq(PRUNED(.sandbox = "a"), "a spared: a fork or a;");
    ck_assert_str_eq(PRUNED(EVERYTHING, .snapshot_parents = (const char *const[]){"b", NULL}),
                     "a spared: a fork or a;b spared: a fork or a;");
    ck_assert_str_eq(PRUNED(EVERYTHING), "a whole;b whole;");
}

TEST(what_a_collector_is_owed_stays)
{
    enter_scratch_folder();
    finish_log(start_sample("a"));
    AUTO_FREE char *backlog = backlog_path(STATE, "logs", "http://collector.test");
    assert_ok(backlog_enter(backlog, "a", &error));
    int bookmark = bookmark_claim(backlog, "a", &(Sent){0});
    assert_ok(bookmark_move(bookmark, (Sent){.seq = 6}, &error));
    close(bookmark);
    ck_assert_str_eq(PRUNED(EVERYTHING), "a to 5;a spared: a collector;");
    ck_assert_str_eq(PRUNED(EVERYTHING, .force = true), "a whole;");
    ck_assert_uint_eq(backlog_sent_to_all(STATE, "a"), UINT64_MAX);
}
