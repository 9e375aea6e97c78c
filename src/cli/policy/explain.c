/* weir policy explain */
#include "base/json.h"
#include "base/text.h"
#include "cli/policy/subcommands.h"
#include "policy/advice/question_text.h"
#include "policy/advice/remedy.h"
#include "policy/credentials/foreign.h"
#include "policy/llm.h"

typedef struct {
    const Policy *policy;
    const Question *question;
    Answer answer;
    Buffer subject, purl, mirror, remedy; /* each may be empty */
    Error obstacle;                       /* for a denial with no remedy */
    bool is_observable;                   /* a denial that observe mode would let through */
} Explanation;

static bool is_observable(const Policy *policy, const Question *question)
{
    Error ignored;
    Policy *observing = policy_amend(policy, VIEW("{version: 1, mode: observe}"), &ignored);
    Answer answer;
    if (observing)
        question_answer(observing, question, &answer);
    bool passes = observing && !answer.is_enforced;
    policy_free(observing);
    return passes;
}

static void explain(const TypedQuestion *typed, Explanation *found)
{
    Answer *answer = &found->answer;
    question_answer(found->policy, found->question, answer);
    question_describe(typed, &found->subject);
    if (answer->package)
        package_add_purl(answer->package, &found->purl);
    if (answer->mirror)
        url_format(answer->mirror, &found->mirror);
    if (!answer->verdict.refusal)
        return;
    found->is_observable = !answer->is_enforced || is_observable(found->policy, found->question);
    if (!remedy_find(found->policy, found->question, &found->remedy, &found->obstacle))
        buffer_free(&found->remedy);
}

static const Credential *next_credential(const Explanation *found, const Credential *previous)
{
    return answer_next_credential(found->policy, found->question, &found->answer, previous);
}

static LlmVerdict model_call(const Explanation *found)
{
    const Request *request = &found->question->request;
    bool is_sent = request->host && !found->answer.verdict.refusal;
    return is_sent ? judge_llm(found->policy, request) : (LlmVerdict){0};
}

/* For people */

static void add_line(Buffer *out, const char *label, View text)
{
    if (text.length == 0)
        return;
    buffer_format(out, "  %-12s", label);
    text_add_printable(out, text);
    buffer_add_byte(out, '\n');
}

static void describe_credential(const Credential *credential, bool is_sent, Buffer *out)
{
    AUTO_BUFFER Buffer text = {0};
    buffer_format(&text, "%s (%s), %sin ", credential->name, credential->place,
                  is_sent ? "" : "once the request is allowed, ");
    credential_describe_forms(credential, &text);
    if (credential->env)
        buffer_format(&text, "; if the request has $%s there", credential->env);
    credential_describe_limits(credential, &text);
    add_line(out, "credential:", buffer_view(&text));
    if (credential->oauth2.token_url)
        buffer_format(out, "  token:      from %s\n", credential->oauth2.token_url);
}

static void describe_passage(const Explanation *found, Buffer *out)
{
    const Policy *policy = found->policy;
    const Request *request = &found->question->request;
    if (found->answer.protocol != PROTOCOL_HTTP)
        buffer_format(out, "  tunnel:     weir passes %s on, and sees no requests\n",
                      found->answer.protocol == PROTOCOL_TLS ? "only TLS" : "the bytes");
    else if (foreign_is_of_concern(policy, request->host))
        buffer_format(out, "  foreign:    a credential that weir did not issue is %s\n",
                      judge_allows_foreign(policy, request) ? "allowed" : "refused");
    LlmVerdict call = model_call(found);
    if (call.api)
        buffer_format(out, "  llm:        read as %s %s; the prompt and the reply are %srecorded\n",
                      PROVIDER_NAMES[call.api->provider], call.api->name,
                      call.records_prompts ? "" : "not ");
    const Host *host = found->answer.mirror ? &found->answer.mirror->host : request->host;
    const ParentProxy *parent = policy_parent_proxy(policy, host);
    if (parent)
        buffer_format(out, "  through:    %s, port %u\n", parent->host.text, parent->port);
    if (parent && !parent->resolve)
        add_line(out, "address:", VIEW("left to the parent proxy"));
    else if (!found->question->address && !host->is_address)
        add_line(out, "address:", VIEW("judged when it is known; try --resolves-to"));
}

static void describe_denial(Explanation *found, Buffer *out)
{
    const char *observed = "observe mode refuses it too";
    if (!found->answer.is_enforced)
        observed = "this policy is in observe mode, and lets it through";
    else if (found->is_observable)
        observed = "observe mode would let it through";
    add_line(out, "observe:", view_of(observed));
    if (buffer_length(&found->remedy) == 0)
        add_line(out, "to allow:", view_of(found->obstacle.message));
    else
        buffer_format(out, "\nTo allow it, join this with the policy's keys:\n\n%s",
                      buffer_string(&found->remedy));
}

static void describe(Explanation *found, Buffer *out)
{
    Verdict verdict = found->answer.verdict;
    buffer_format(out, "%s %s\n", verdict.refusal ? "deny" : "allow",
                  buffer_string(&found->subject));
    if (verdict.refusal)
        buffer_format(out, "  reason:     %s (%s)\n", verdict.refusal->explanation,
                      verdict.refusal->code);
    add_line(out, "rule:", view_of(verdict.rule));
    add_line(out, "note:", view_of(verdict.note));
    add_line(out, "package:", buffer_view(&found->purl));
    if (found->answer.awaits_date)
        add_line(out, "age:", VIEW("judged when it is known; try --age"));
    add_line(out, "mirror:", buffer_view(&found->mirror));
    for (const Credential *next = NULL; (next = next_credential(found, next));)
        describe_credential(next, !verdict.refusal, out);
    if (verdict.refusal)
        describe_denial(found, out);
    else if (found->question->request.host)
        describe_passage(found, out);
}

/* For programs */

static void describe_as_json(Explanation *found, Buffer *out)
{
    Verdict verdict = found->answer.verdict;
    Json json = json_onto(out);
    json_begin_object(&json);
    json_text_if_any(&json, "question", buffer_view(&found->subject));
    json_text_if_any(&json, "verdict", verdict.refusal ? VIEW("deny") : VIEW("allow"));
    json_text_if_any(&json, "rule", view_of(verdict.rule));
    json_text_if_any(&json, "note", view_of(verdict.note));
    json_text_if_any(&json, "purl", buffer_view(&found->purl));
    if (found->answer.awaits_date)
        json_bool(json_key(&json, "needs_age"), true);
    json_text_if_any(&json, "mirror", buffer_view(&found->mirror));
    LlmVerdict call = model_call(found);
    if (call.api) {
        json_text_if_any(&json, "llm", view_of(PROVIDER_NAMES[call.api->provider]));
        json_bool(json_key(&json, "record_prompts"), call.records_prompts);
    }
    json_begin_array(json_key(&json, "credentials"));
    for (const Credential *next = NULL; (next = next_credential(found, next));)
        json_string(&json, view_of(next->name));
    json_end_array(&json);
    if (verdict.refusal) {
        json_text_if_any(&json, "reason", view_of(verdict.refusal->code));
        json_text_if_any(&json, "explanation", view_of(verdict.refusal->explanation));
        json_bool(json_key(&json, "enforced"), found->answer.is_enforced);
        json_bool(json_key(&json, "passes_in_observe_mode"), found->is_observable);
        json_text_if_any(&json, "remedy", buffer_view(&found->remedy));
        if (buffer_length(&found->remedy) == 0)
            json_text_if_any(&json, "obstacle", view_of(found->obstacle.message));
    }
    json_end_object(&json);
    buffer_add_byte(out, '\n');
}

static int print_explanation(const Policy *policy, const TypedQuestion *typed, bool as_json)
{
    Explanation found = {.policy = policy, .question = &typed->question};
    explain(typed, &found);
    AUTO_BUFFER Buffer text = {0};
    (as_json ? describe_as_json : describe)(&found, &text);
    buffer_free(&found.subject);
    buffer_free(&found.purl);
    buffer_free(&found.mirror);
    buffer_free(&found.remedy);
    return print_result(&text, found.answer.verdict.refusal ? EXIT_NO : EXIT_YES);
}

static int run_explain(const Arguments *arguments)
{
    const char *const *operands = argument_operands(arguments);
    AUTO_BUFFER Buffer subject = {0};
    buffer_add(&subject, view_of(operands[0]));
    if (operands[1])
        buffer_format(&subject, " %s", operands[1]);
    QuestionText text = {.subject = buffer_view(&subject),
                         .resolves_to = argument(arguments, "resolves-to"),
                         .age = argument(arguments, "age"),
                         .websocket = argument(arguments, "websocket") != NULL,
                         .body = argument(arguments, "body") != NULL};
    Error error;
    TypedQuestion typed;
    if (!question_read(&text, &typed, &error))
        return complain(EXIT_MISUSE, &error);
    Policy *policy =
        policy_for_reading(argument(arguments, "policy"), argument(arguments, "floor"));
    if (!policy)
        return EXIT_NO;
    Advisories *advisories = NULL;
    bool is_ready = policy_advisories(arguments, policy, &advisories, &error);
    typed.question.facts.advisories = advisories;
    int status = is_ready ? print_explanation(policy, &typed, argument(arguments, "json") != NULL)
                          : complain(EXIT_NO, &error);
    advisories_close(advisories);
    policy_free(policy);
    return status;
}

static const Option EXPLAIN_OPTIONS[] = {
    {"policy", "FILE", "the policy, in place of the user's or the system's", false},
    FLOOR_OPTION,
    {"resolves-to", "ADDRESS", "judge this as the address of the URL's host", false},
    {"age", "DURATION", "judge the package as published this long ago", false},
    {"websocket", NULL, "the request asks for a WebSocket", false},
    {"body", NULL, "the request has a body", false},
    {"json", NULL, "print one JSON object", false},
    {0},
};

const Subcommand POLICY_EXPLAIN = {
    .name = "explain",
    .summary = "Says whether a request would be allowed, and why. Sends nothing.",
    .operands = "METHOD URL | tcp://HOST:PORT | PURL",
    .least_operands = 1,
    .most_operands = 2,
    .options = EXPLAIN_OPTIONS,
    .example = "weir policy explain --resolves-to 10.1.2.3 GET https://api.example.com/v1/users",
    .run = run_explain,
};
