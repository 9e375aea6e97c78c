#include "audit/sbom/sbom.h"
#include "state_fixture.h"

#define DIGEST(digit) digit "123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define NPM(name) "pkg:npm/" name "@1.0.0"

static Sbom sbom;

static void ask(Log *log, uint64_t request)
{
    WRITE(log, REQUEST, NUMBER(REQUEST, request), NUMBER(CONNECTION, request), ALLOWED);
}

static void complete(Log *log, uint64_t request, const char *purl, const char *digest)
{
    WRITE(log, RESPONSE, NUMBER(REQUEST, request), NUMBER(STATUS, 200));
    WRITE(log, PACKAGE, NUMBER(REQUEST, request), ALLOWED, TEXT(PURL, purl), TEXT(SHA256, digest));
}

static void download(Log *log, const char *purl)
{
    static uint64_t request = 1000;
    ask(log, ++request);
    complete(log, request, purl, DIGEST("0"));
}

static void download_for(Log *log, uint64_t command, uint64_t request, const char *purl)
{
    ask(log, request);
    complete(log, request, purl, DIGEST("0"));
    WRITE(log, ATTRIBUTION, NUMBER(CONNECTION, request), NUMBER(COMMAND, command));
}

static void download_part(Log *log, const char *purl)
{
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_PACKAGE);
    record_text(&record, FIELD_VERDICT, VIEW("allow"));
    record_text(&record, FIELD_PURL, view_of(purl));
    record_text(&record, FIELD_SHA256, VIEW(DIGEST("9")));
    record_flag(&record, FIELD_PARTIAL, true);
    record_end(&record);
    assert_ok(log_append(log, buffer_view(&batch), AUTHOR_SIDECAR, &error));
}

typedef struct {
    uint64_t seq;
    char hash[sizeof(Hash) + 1];
} Place;

static Place place_in(const Log *log)
{
    Place place = {.seq = log_next_seq(log) - 1};
    memcpy(place.hash, log_last_hash(log).digits, sizeof(Hash));
    return place;
}

static Log *fork_log(const char *sandbox, const char *parent, Place place)
{
    Log *log = log_create(STATE, sandbox, GIB, NULL,
                          BATCH(SANDBOX_START, TEXT(PARENT, parent), NUMBER(PARENT_SEQ, place.seq),
                                TEXT(PARENT_HASH, place.hash)),
                          &error);
    assert_ok(log);
    return log;
}

/* The packages' names, each with the first digit of its digest. NULL if there is no subject. */
static const char *listed(const char *sandbox, const char *trace_id)
{
    static Buffer names;
    buffer_truncate(&names, 0);
    sbom_free(&sbom);
    Key *key = key_of_host(STATE, &error);
    bool is_found = sbom_collect((const char *[]){STATE, NULL}, (const Key *[]){key},
                                 (SbomSubject){sandbox, trace_id}, &sbom, &error);
    key_free(key);
    for (size_t i = 0; i < sbom.count; i++) {
        const char *name = sbom.components[i].purl + strlen("pkg:npm/");
        buffer_format(&names, "%.*s%c ", (int)strcspn(name, "@"), name, *sbom.components[i].sha256);
    }
    return is_found ? buffer_string(&names) : NULL;
}

static void assert_remarked(const char *part, bool is_damaged)
{
    assert_contains(buffer_string(&sbom.remarks), part);
    ck_assert(sbom.is_damaged == is_damaged);
    AUTO_BUFFER Buffer document = {0};
    sbom_add_cyclonedx(&sbom, &document);
    assert_contains(buffer_string(&document), part);
    assert_contains(buffer_string(&document), "\"aggregate\":\"incomplete\"");
}

TEST(only_whole_allowed_downloads_are_listed_once_and_in_order)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    download(log, NPM("z"));
    download_part(log, NPM("b"));
    complete(log, 1, NPM("b"), DIGEST("1"));
    download(log, NPM("b"));
    download(log, NPM("z"));
    WRITE(log, PACKAGE, DENIED("digest"), TEXT(PURL, NPM("bad")), TEXT(SHA256, DIGEST("0")));
    finish_log(log);
    ck_assert_str_eq(listed("a", NULL), "b0 b1 z0 ");
    assert_view_eq(buffer_view(&sbom.remarks), "");
}

TEST(a_package_that_came_only_in_parts_is_remarked_on)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    download_part(log, NPM("ranged"));
    finish_log(log);
    ck_assert_str_eq(listed("a", NULL), "");
    assert_remarked(NPM("ranged") ": only parts", false);
}

TEST(a_fork_inherits_what_its_ancestors_had_when_it_left_them)
{
    enter_scratch_folder();
    Log *first = start_log("z");
    download(first, NPM("a"));
    Place snapshot = place_in(first);
    download(first, NPM("late"));
    Log *second = fork_log("y", "z", snapshot);
    download(second, NPM("b"));
    Log *third = fork_log("x", "y", place_in(second));
    download(second, NPM("later"));
    download(third, NPM("c"));
    finish_log(third);
    ck_assert_str_eq(listed(NULL, NULL), "a0 b0 c0 ");
    assert_view_eq(buffer_view(&sbom.remarks), "");

    ck_assert_str_eq(listed("y", NULL), "a0 b0 later0 ");
    assert_remarked("still running", false);
    finish_log(second);
    finish_log(first);
    ck_assert(unlink(LOG("z")) == 0);
    ck_assert_str_eq(listed("x", NULL), "b0 c0 ");
    assert_remarked("the log of z: deleted", true);
}

TEST(a_parents_log_must_hold_the_record_that_its_fork_names)
{
    enter_scratch_folder();
    Log *parent = start_log("z");
    download(parent, NPM("a"));
    Place place = place_in(parent);
    place.hash[0] ^= 1;
    finish_log(fork_log("y", "z", place));
    finish_log(parent);
    ck_assert_str_eq(listed("y", NULL), "a0 ");
    assert_remarked("lacks the record", true);
}

TEST_ROWS(a_parent_that_cannot_be_followed_is_damage, 3)
{
    enter_scratch_folder();
    Log *log = fork_log("a", (const char *[]){"a", "unknown", "../ledger"}[row], (Place){0});
    download(log, NPM("a"));
    finish_log(log);
    ck_assert_str_eq(listed("a", NULL), "a0 ");
    assert_remarked("has no log of its own", true);
}

TEST(a_forks_log_in_its_parents_place_is_damage_and_no_endless_lineage)
{
    enter_scratch_folder();
    Log *parent = start_log("z");
    finish_log(fork_log("y", "z", place_in(parent)));
    finish_log(fork_log("x", "z", place_in(parent)));
    finish_log(parent);
    ck_assert(rename(LOG("x"), LOG("z")) == 0);
    ck_assert_str_eq(listed("y", NULL), "");
    assert_remarked("it belongs to another sandbox", true);
}

TEST(a_log_with_no_record_is_no_complete_list_of_nothing)
{
    enter_scratch_folder();
    finish_log(start_log("a"));
    assert_ok(file_write(LOG("b"), VIEW(""), 0600, &error));
    ck_assert_str_eq(listed("b", NULL), "");
    assert_remarked("as it began this log", true);
}

TEST(a_log_whose_writer_died_is_damage_only_to_what_it_holds)
{
    enter_scratch_folder();
    Log *cut = start_log("a"), *whole = start_log("b");
    WRITE(cut, COMMAND_START, NUMBER(COMMAND, 1), TEXT(TRACE_ID, "s"));
    WRITE(whole, COMMAND_START, NUMBER(COMMAND, 1), TEXT(TRACE_ID, "t"));
    download_for(cut, 1, 1, NPM("a"));
    log_free(cut);
    finish_log(whole);
    ck_assert_str_eq(listed(NULL, "s"), "a0 ");
    assert_remarked("weir was killed", true);
    ck_assert(listed(NULL, "t") && !sbom.is_damaged);

    ck_assert(unlink(LOG("a")) == 0);
    ck_assert(listed(NULL, "t"));
    assert_remarked("deleted", true);
}

TEST(a_trace_has_what_its_commands_asked_for_in_every_sandbox)
{
    enter_scratch_folder();
    Log *log = start_log("a");
    WRITE(log, COMMAND_START, NUMBER(COMMAND, 1), TEXT(TRACE_ID, "s"));
    WRITE(log, COMMAND_END, NUMBER(COMMAND, 1));
    WRITE(log, COMMAND_START, NUMBER(COMMAND, 2), TEXT(TRACE_ID, "t"));
    download_for(log, 1, 1, NPM("background"));
    download_for(log, 2, 2, NPM("own"));
    finish_log(log);
    log = start_log("b");
    WRITE(log, COMMAND_START, NUMBER(COMMAND, 1), TEXT(TRACE_ID, "t"));
    download_for(log, 1, 1, NPM("second"));
    download(log, NPM("nobodys"));
    finish_log(log);

    ck_assert_str_eq(listed(NULL, "s"), "background0 ");
    ck_assert_uint_eq(buffer_length(&sbom.remarks), 0);
    ck_assert_str_eq(listed(NULL, "t"), "own0 second0 ");
    assert_contains(buffer_string(&sbom.remarks),
                    "nobodys@1.0.0: its download is attributed to no");
    ck_assert(!listed(NULL, "u"));
    assert_contains(error.message, "no command of a trace u");
    ck_assert(!listed("c", NULL));
}
