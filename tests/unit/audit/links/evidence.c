#include "audit/links/evidence.h"

#include "unit.h"

#define ARGV(words) VIEW(words "\0")

static FitKind fit(const char *arguments, View argv)
{
    CallEvidence call = {0};
    ProcessEvidence process = {0};
    call_evidence_read(&call, view_of(arguments));
    process_evidence_read(&process, argv);
    FitKind kind = evidence_fit(&call, &process).kind;
    call_evidence_free(&call);
    process_evidence_free(&process);
    return kind;
}

#define assert_fit(arguments, words, kind) ck_assert_int_eq(fit(arguments, ARGV(words)), kind)

TEST(a_script_fits_however_it_is_handed_to_the_shell)
{
    const char *call = "{\"command\":\"echo 'a b' | wc\",\"description\":\"Count\"}";
    assert_fit(call, "/bin/sh\0-c\0echo 'a b' | wc", FIT_SCRIPT);
    assert_fit(call,
               "timeout\0"
               "9\0bash\0-lc\0echo 'a b' | wc",
               FIT_SCRIPT);
    assert_fit(call, "bash\0-c\0-l\0. env && eval 'echo '\\''a b'\\'' | wc' </dev/null",
               FIT_SCRIPT);
    assert_fit(call, "bash\0-c\0eval \"echo 'a b' | wc\"", FIT_SCRIPT);
    assert_fit(call, "bash\0-c\0cd /w && { echo 'a b' | wc\n} 2>&1", FIT_WRAPPED);
    assert_fit("print(1)", "python3\0-c\0print(1)", FIT_SCRIPT);
}

TEST(words_fit_when_split_or_listed)
{
    assert_fit("{\"c\":\"npm i 'a b'\"}", "/usr/bin/npm\0i\0a b", FIT_WORDS);
    assert_fit("{\"c\":\"npm i a\"}", "/usr/bin/env\0node\0/usr/bin/npm\0i\0a", FIT_WORDS);
    assert_fit("{\"c\":\"cd x && A=1 make all 2>&1\"}", "make\0all", FIT_WORDS);
    assert_fit("{\"argv\":[\"bash\",\"-lc\",\"ls\"]}", "bash\0-lc\0ls", FIT_SCRIPT);
    assert_fit("{\"argv\":[\"git\",\"log\"]}", "git\0log", FIT_WORDS);
    assert_fit("{\"cmd\":\"git\",\"args\":[\"log\",\"-1\"]}", "git\0log\0-1", FIT_WORDS);
    assert_fit("{\"url\":\"http://a.test/\"}", "curl\0-s\0http://a.test/", FIT_MENTIONED);
}

TEST(what_only_resembles_a_call_does_not_fit)
{
    assert_fit("{\"c\":\"curl a.test\"}", "sh\0-c\0curl a.test/b", FIT_NONE);
    assert_fit("{\"c\":\"curl a.test\"}", "sh\0-c\0echo curl a.test", FIT_NONE);
    assert_fit("{\"c\":\"curl a.test\"}", "curl\0a.test\0-v", FIT_NONE);
    assert_fit("{\"c\":\"ls\"}", "grep\0x\0ls", FIT_NONE);
    assert_fit("{\"path\":\"a.txt\",\"text\":\"hello\"}", "cat\0a.txt", FIT_NONE);
    assert_fit("{}", "sh\0-c\0", FIT_NONE);
    assert_fit("{\"c\":\"\"}", "", FIT_NONE);
    assert_fit("{\"c\":\"'\\\\", "sh\0-c\0\"\\", FIT_NONE);
}
