/*
 * A policy, and then the host that it is loaded on: its includes, a floor and the clients'
 * settings. After a first line "from PRODUCT", the input is that product's settings, to import.
 */
#include "base/memory.h"
#include "policy/advice/lint.h"
#include "policy/advice/remedy.h"
#include "policy/advice/tests.h"
#include "policy/import/import.h"
#include "support/fuzz.h"
#include "support/host.h"
#include "support/output.h"

static void check_remarks(const Remarks *remarks)
{
    AUTO_BUFFER Buffer text = {0};
    for (size_t i = 0; i < remarks->count; i++)
        remark_describe(&remarks->items[i], &text);
    require_printable(buffer_view(&text));
}

static void check_guard(const Policy *policy, const Request *request)
{
    Address link_local;
    REQUIRE(address_parse(VIEW("169.254.77.7"), &link_local));
    REQUIRE(verdict_stops(
        judge_address(policy, request->host, request->port, link_local, (OwnAddresses){0})));
}

/* The sidecar's copy answers as the original does. */
static void ask(const Policy *policy, const Policy *restored, const Question *question)
{
    Answer answer, again;
    question_answer(policy, question, &answer);
    question_answer(restored, question, &again);
    REQUIRE(answer.verdict.refusal == again.verdict.refusal);
    REQUIRE(answer.is_enforced == again.is_enforced);
    if (question->request.host)
        check_guard(restored, &question->request);

    AUTO_BUFFER Buffer remedy = {0};
    if (answer.verdict.refusal && remedy_find(policy, question, &remedy, &(Error){0}))
        require_printable(buffer_view(&remedy));
}

static void run_tests(const Policy *policy, const Policy *restored)
{
    size_t count;
    const PolicyTest *tests = policy_tests(policy, &count);
    for (const PolicyTest *test = tests; count-- > 0; test++) {
        QuestionText text = {view_of(test->request ?: test->package), test->resolves_to, test->age,
                             test->websocket, test->body};
        TypedQuestion typed;
        REQUIRE(question_read(&text, &typed, &(Error){0}));
        ask(policy, restored, &typed.question);
        AUTO_BUFFER Buffer failure = {0};
        REQUIRE(policy_test_passes(policy, test, NULL, &failure) == (buffer_length(&failure) == 0));
    }
}

static bool load(View text, View host)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy = fuzz_load(text, host, &remarks);
    REQUIRE(!policy == (remarks.mistakes > 0));
    if (policy)
        policy_lint(policy, &remarks);
    check_remarks(&remarks);
    if (!policy)
        return false;

    View resolved = policy_resolved_text(policy);
    require_json(resolved);
    Policy *restored = policy_restore(resolved, &(Error){0});
    REQUIRE(restored);
    REQUIRE(view_equals(policy_resolved_text(restored), resolved));
    run_tests(policy, restored);
    policy_free(restored);
    policy_free(policy);
    return true;
}

static void import(const Product *product, View settings)
{
    AUTO_REMARKS Remarks remarks = {0};
    AUTO_IMPORT Import imported = {0};
    if (import_policy((ImportSpec){product, "settings.json", settings, NULL}, &imported,
                      &remarks)) {
        require_printable(buffer_view(&imported.policy));
        REQUIRE(load(buffer_view(&imported.policy), (View){0}));
    }
    check_remarks(&remarks);
}

void fuzz(View input)
{
    const View from = VIEW("from ");
    View name, settings;
    const Product *product = NULL;
    if (view_starts_with(input, from) &&
        view_cut(view_after(input, from.length), '\n', &name, &settings))
        product = import_find_product(name, &(Error){0});
    if (product) {
        import(product, settings);
    } else {
        View text = fuzz_section(&input);
        load(text, input);
    }
}
