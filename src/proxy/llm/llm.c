#include "proxy/llm/llm.h"

#include <stdlib.h>

#include "base/memory.h"
#include "policy/llm.h"
#include "policy/words.h"
#include "proxy/llm/conversation.h"
#include "proxy/llm/reading.h"
#include "proxy/pipeline.h"

static const Dialect *const DIALECTS[LLM_OPERATION_COUNT] = {
    [LLM_MESSAGES] = &DIALECT_MESSAGES,
    [LLM_CHAT] = &DIALECT_CHAT,
    [LLM_RESPONSES] = &DIALECT_RESPONSES,
};

struct Llm {
    LlmVerdict verdict;
    Conversation *conversation; /* NULL unless it is to be recorded */
    Reading *reading;           /* NULL until a reply that can be read has begun */
    Reply reply;
    int status;
    bool has_ended;
};

/* Clients offer Brotli and Zstandard too, and the vendors take them up on it. */
static void offer_only_readable_codings(Head *request)
{
    AUTO_BUFFER Buffer readable = {0};
    bool has_others = false;
    View codings = head_get(request, VIEW("accept-encoding"));
    for (View item, name, weight; view_next(&codings, ',', &item);) {
        view_cut(item, ';', &name, &weight);
        if (!is_one_of(view_trim(name), "gzip deflate identity"))
            has_others = true;
        else
            buffer_format(&readable, "%s%.*s", buffer_length(&readable) > 0 ? ", " : "",
                          VIEW_ARGS(view_trim(item)));
    }
    if (has_others)
        head_set(request, VIEW("Accept-Encoding"),
                 buffer_length(&readable) > 0 ? buffer_view(&readable) : VIEW("identity"));
}

StepResult step_llm(Exchange *exchange)
{
    if (!exchange->request.has_body || exchange->inquiry)
        return STEP_DONE;
    Request request = exchange_request(exchange);
    LlmVerdict verdict = judge_llm(exchange->sidecar->policy, &request);
    if (!verdict.api)
        return STEP_DONE;
    exchange->llm = NEW(Llm);
    exchange->llm->verdict = verdict;
    exchange->llm->reply.keeps_text = verdict.records_prompts;
    offer_only_readable_codings(&exchange->request);
    return STEP_DONE;
}

void llm_on_request(Llm *llm)
{
    conversation_free(llm->conversation);
    llm->conversation = llm->verdict.records_prompts ? conversation_new() : NULL;
}

void llm_on_request_body(Llm *llm, View bytes)
{
    if (llm->conversation)
        conversation_take(llm->conversation, bytes);
}

void llm_on_head(Llm *llm, const Head *response)
{
    if (response->status < 200)
        return;
    llm->status = response->status;
    Coding coding = head_coding(response);
    if (coding == CODING_OTHER)
        reply_note(&llm->reply, TROUBLE_UNREADABLE, VIEW(UNKNOWN_CODING));
    else
        llm->reading =
            reading_new(DIALECTS[llm->verdict.api->operation], &llm->reply, coding != CODING_NONE);
}

void llm_on_body(Llm *llm, View bytes)
{
    if (llm->reading)
        reading_take(llm->reading, bytes);
}

void llm_on_end(Llm *llm)
{
    llm->has_ended = true;
}

static void end_reply(Llm *llm, const Failure *failure)
{
    const Reason *cause = failure ? failure->reason : &REASON_GUEST_CLOSED;
    if (llm->reading)
        reading_end(llm->reading, llm->has_ended ? NULL : cause->code);
    else
        reply_note(&llm->reply, TROUBLE_INCOMPLETE, view_of(cause->code));
    /* An error page need not be in the API's words. */
    if (llm->status >= 300 && llm->reply.trouble != TROUBLE_MODEL_ERROR) {
        AUTO_FREE char *detail = string_format("status %d", llm->status);
        llm->reply.trouble = TROUBLE_MODEL_ERROR;
        excerpt_set(&llm->reply.detail, view_of(detail));
    }
}

void llm_record(Exchange *exchange)
{
    if (!exchange->reached_origin)
        return;
    Llm *llm = exchange->llm;
    end_reply(llm, exchange->failure);
    /* The policy may have changed meanwhile, and both must ask. */
    Request request = exchange_request(exchange);
    llm->reply.keeps_text &= judge_llm(exchange->sidecar->policy, &request).records_prompts;
    AUTO_BUFFER Buffer prompt = {0};
    if (llm->reply.keeps_text && llm->conversation)
        conversation_write(llm->conversation, &prompt);

    Record record = journal_begin(&exchange->sidecar->journal, RECORD_LLM);
    record_number(&record, FIELD_REQUEST, exchange->id);
    record_text(&record, FIELD_HOST, host_view(&exchange->host));
    record_text(&record, FIELD_PROVIDER, view_of(PROVIDER_NAMES[llm->verdict.api->provider]));
    record_text(&record, FIELD_OPERATION, view_of(llm->verdict.api->name));
    record_text(&record, FIELD_PROMPT, buffer_view(&prompt));
    reply_describe(&llm->reply, &record);
    record_end(&record);
}

void llm_free(Llm *llm)
{
    if (!llm)
        return;
    conversation_free(llm->conversation);
    reading_free(llm->reading);
    reply_free(&llm->reply);
    free(llm);
}
