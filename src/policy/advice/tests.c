#include "policy/advice/tests.h"

#include "policy/loading/values.h"
#include "policy/model.h"

#define NO_CREDENTIAL "none"

static bool is(const char *text, const char *word)
{
    return text && strcmp(text, word) == 0;
}

static const char *const VERDICTS[] = {"allow", "deny", NULL};

static bool parse_expectation(UNUSED Reader *reader, View text, void *field, Error *error)
{
    return keep_choice(text, VERDICTS, field, error);
}

static bool parse_reason(UNUSED Reader *reader, View text, void *field, Error *error)
{
    const Reason *reason = reason_find(text);
    if (reason)
        *(const char **)field = reason->code;
    return reason || fail(error, "expected a code that `weir policy explain` shows, such as "
                                 "not_allowed or denied");
}

static const Type EXPECTATION_TYPE = {
    .size = sizeof(char *), .parse = parse_expectation, .write = write_text, .choices = VERDICTS};
static const Type REASON_TYPE = STRING_TYPE(parse_reason);

static const Key TEST_KEYS[] = {
    FIELD(PolicyTest, name, TEXT_TYPE, 0),
    FIELD(PolicyTest, request, TEXT_TYPE, 0),
    FIELD(PolicyTest, package, TEXT_TYPE, 0),
    FIELD(PolicyTest, expect, EXPECTATION_TYPE, KEY_REQUIRED),
    FIELD(PolicyTest, reason, REASON_TYPE, 0),
    FIELD(PolicyTest, credential, NAME_TYPE, 0),
    FIELD(PolicyTest, resolves_to, TEXT_TYPE, 0),
    FIELD(PolicyTest, websocket, SWITCH_TYPE, 0),
    FIELD(PolicyTest, body, SWITCH_TYPE, 0),
    FIELD(PolicyTest, age, TEXT_TYPE, 0),
    PLACE(PolicyTest),
    {0},
};

static bool read_question(const PolicyTest *test, TypedQuestion *typed, Error *error)
{
    QuestionText text = {.subject = view_of(test->request ? test->request : test->package),
                         .resolves_to = test->resolves_to,
                         .age = test->age,
                         .websocket = test->websocket,
                         .body = test->body};
    return question_read(&text, typed, error);
}

static bool finish_test(UNUSED Reader *reader, void *object, Error *error)
{
    const PolicyTest *test = object;
    Purl purl;
    TypedQuestion typed;
    if (!test->request == !test->package)
        return fail(error, "a test has either a `request` or a `package`, as in %s",
                    TEST_TYPE.example);
    if (test->package && !purl_split(view_of(test->package), &purl))
        return fail(error, "`package` takes a purl, as in \"pkg:npm/left-pad@1.3.0\"");
    if (test->reason && is(test->expect, "allow"))
        return fail(error, "only a denial has a `reason`; describe the test under `name`");
    if (test->credential && !is(test->credential, NO_CREDENTIAL) && is(test->expect, "deny"))
        return fail(error, "a denied request gets no credential; remove `credential`");
    return read_question(test, &typed, error);
}

const Type TEST_TYPE = {
    .size = sizeof(PolicyTest),
    .keys = TEST_KEYS,
    .finish = finish_test,
    .example = "{request: \"DELETE https://api.example.com/v1/charges/1\", expect: deny}",
};

const PolicyTest *policy_tests(const Policy *policy, size_t *count)
{
    *count = LENGTH(policy->tests);
    return policy->tests ? policy->tests->items : NULL;
}

const char *policy_test_title(const PolicyTest *test)
{
    const char *subject = test->request ? test->request : test->package;
    return test->name ? test->name : subject;
}

/* Adds the names of those that the request gets. */
static bool gets_credential(const Policy *policy, const Question *question, const Answer *answer,
                            const char *expected, Buffer *names)
{
    bool found = false;
    for (const Credential *next = NULL;
         !answer->verdict.refusal &&
         (next = answer_next_credential(policy, question, answer, next));) {
        buffer_format(names, "%s%s", buffer_length(names) > 0 ? " and " : "", next->name);
        found |= is(expected, next->name) && !is(expected, NO_CREDENTIAL);
    }
    if (buffer_length(names) > 0)
        return found;
    buffer_add(names, VIEW(NO_CREDENTIAL));
    return is(expected, NO_CREDENTIAL);
}

static void add_outcome(Buffer *out, const char *verdict, const char *reason,
                        const char *credential)
{
    buffer_add(out, view_of(verdict));
    if (reason)
        buffer_format(out, " (%s)", reason);
    if (credential)
        buffer_format(out, " with credential %s", credential);
}

bool policy_test_passes(const Policy *policy, const PolicyTest *test, const Advisories *advisories,
                        Buffer *failure)
{
    TypedQuestion typed;
    Error error;
    if (!read_question(test, &typed, &error)) {
        buffer_add(failure, view_of(error.message));
        return false;
    }
    typed.question.facts.advisories = advisories;
    Answer answer;
    question_answer(policy, &typed.question, &answer);
    if (test->age && !answer.package) {
        buffer_add(failure, VIEW("the test gives an `age`, but its request names no package"));
        return false;
    }

    const char *reason = answer.verdict.refusal ? answer.verdict.refusal->code : NULL;
    const char *verdict = reason ? "deny" : "allow";
    AUTO_BUFFER Buffer names = {0};
    bool has_credential =
        gets_credential(policy, &typed.question, &answer, test->credential, &names);
    if (is(test->expect, verdict) && (!test->reason || is(reason, test->reason)) &&
        (!test->credential || has_credential))
        return true;

    buffer_add(failure, VIEW("expected "));
    add_outcome(failure, test->expect, test->reason, test->credential);
    buffer_add(failure, VIEW(", got "));
    add_outcome(failure, verdict, reason, test->credential ? buffer_string(&names) : NULL);
    if (answer.verdict.rule)
        buffer_format(failure, "; the rule is at %s", answer.verdict.rule);
    if (answer.awaits_date && !reason)
        buffer_add(failure, VIEW("; `min_age` is judged only if the test gives an `age`"));
    return false;
}
