/*
 * A call is current until its asker puts another question, which as a rule carries the result. It
 * stays open for a few more, since agents also ask on the side, but then only for strong evidence
 * and a first process.
 */
#include "audit/links/tool_calls.h"

#include <stdlib.h>

#include "audit/links/evidence.h"
#include "audit/links/recent.h"
#include "base/memory.h"

enum {
    CALLS_BUDGET = 4 * MIB,
    MOST_WAITING = 2048, /* with those that lie ahead of the process in hand */
    MOST_OPEN = 128,
    MOST_LATER_QUESTIONS = 8,
    MOST_NESTED = 16,
    /* Bytes to compare. Without a limit, crafted calls and processes would stall every query. */
    EFFORT_PER_PROCESS = 8 * KIB,
    EFFORT_IN_RESERVE = 256 * MIB,
};

typedef struct {
    ToolCall call;
    uint64_t outer;
    char texts[];
} Known;

typedef struct {
    uint64_t number, record;
    Question question;
    unsigned later_questions;
    uint64_t current_until, open_until; /* seqs */
    FitKind taken;                      /* by how good a fit, if a process has it */
    bool is_read;
    CallEvidence evidence;
} Open;

struct ToolCalls {
    Recent known;
    uint64_t last_number;
    Open *open; /* oldest first */
    size_t open_count;
    size_t effort; /* spent, less what later processes have earned back */
    ToolCall nested[MOST_NESTED];
};

ToolCalls *tool_calls_new(void)
{
    ToolCalls *calls = NEW(ToolCalls);
    calls->known.budget = CALLS_BUDGET;
    return calls;
}

void tool_calls_free(ToolCalls *calls)
{
    for (size_t i = 0; i < calls->open_count; i++)
        call_evidence_free(&calls->open[i].evidence);
    free(calls->open);
    recent_clear(&calls->known);
    free(calls);
}

/* Drops the calls that were closed before `seq`, and the oldest until `most` are left. */
static void close_calls(ToolCalls *calls, uint64_t seq, size_t most)
{
    size_t kept = 0;
    for (size_t i = 0; i < calls->open_count; i++) {
        Open *open = &calls->open[i];
        if ((open->taken ? open->current_until : open->open_until) < seq ||
            calls->open_count - i > most)
            call_evidence_free(&open->evidence);
        else
            calls->open[kept++] = *open;
    }
    calls->open_count = kept;
}

static void note_question(ToolCalls *calls, Question question)
{
    for (Open *open = calls->open; open && open < calls->open + calls->open_count; open++) {
        if (open->question.asker != question.asker || open->record > question.request_record)
            continue;
        open->current_until = MIN(open->current_until, question.request_record);
        if (++open->later_questions == MOST_LATER_QUESTIONS)
            open->open_until = question.request_record;
    }
}

static void open_call(ToolCalls *calls, Question question, ToolCall call)
{
    size_t length = call.id.length + call.name.length + call.arguments.length;
    Known *known = recent_put(&calls->known, ++calls->last_number, sizeof *known + length);
    char *room = known->texts;
    call.id = recent_keep(&room, call.id);
    call.name = recent_keep(&room, call.name);
    call.arguments = recent_keep(&room, call.arguments);
    known->call = call;
    if (calls->open_count == MOST_WAITING)
        close_calls(calls, 0, MOST_WAITING / 2);
    *APPEND(calls->open, calls->open_count) = (Open){.number = calls->last_number,
                                                     .record = call.record,
                                                     .question = question,
                                                     .current_until = UINT64_MAX,
                                                     .open_until = UINT64_MAX};
}

void tool_calls_note_reply(ToolCalls *calls, Question question, const JsonValue *llm)
{
    note_question(calls, question);
    const JsonValue *list = json_member(llm, "tool_calls");
    ToolCall call = {.record = json_member_number(llm, "seq"), .asker = question.asker};
    for (const JsonValue *item = NULL; (item = json_next(list, item)); call.index++) {
        tool_call_read(item, &call);
        open_call(calls, question, call);
    }
}

bool tool_calls_are_open(const ToolCalls *calls)
{
    return calls->open_count > 0;
}

static bool could_run(const Runner *runner, const Open *open)
{
    for (const uint64_t *ancestor = runner->ancestors; *ancestor; ancestor++)
        if (*ancestor == open->question.asker)
            return open->question.request_record < runner->seq;
    return false;
}

typedef struct {
    Open *open;
    Fit fit;
} Candidate;

static Fit fit_of(ToolCalls *calls, Open *open, const Runner *runner,
                  const ProcessEvidence *process)
{
    const Known *known = open->is_read ? NULL : recent_get(&calls->known, open->number);
    if (known)
        call_evidence_read(&open->evidence, known->call.arguments);
    open->is_read = true;
    calls->effort += evidence_cost(&open->evidence, process);
    Fit fit = evidence_fit(&open->evidence, process);
    bool is_stale = fit.kind == FIT_MENTIONED && open->current_until < runner->seq;
    return is_stale || fit.kind < open->taken ? (Fit){0} : fit;
}

/* A call of several commands takes several processes, so having had one does not serve it. */
static bool is_served(const Candidate *candidate)
{
    return candidate->open->taken && !candidate->fit.is_partial;
}

static bool is_better(const Candidate *a, const Candidate *b)
{
    if (a->fit.kind != b->fit.kind)
        return a->fit.kind > b->fit.kind;
    if (a->fit.length != b->fit.length)
        return a->fit.length > b->fit.length;
    return !is_served(a) && is_served(b);
}

/* Returns how many fit best. */
static size_t find_best(ToolCalls *calls, const Runner *runner, Candidate best[MOST_OPEN])
{
    __attribute__((cleanup(process_evidence_free))) ProcessEvidence process = {0};
    size_t count = 0, tried = 0;
    for (size_t i = 0; i < calls->open_count && tried < MOST_OPEN; i++) {
        Open *open = &calls->open[i];
        if (!could_run(runner, open))
            continue;
        if (tried++ == 0)
            process_evidence_read(&process, runner->argv);
        Candidate candidate = {open, fit_of(calls, open, runner, &process)};
        if (candidate.fit.kind == FIT_NONE || (count > 0 && is_better(best, &candidate)))
            continue;
        if (count > 0 && is_better(&candidate, best))
            count = 0;
        best[count++] = candidate;
    }
    return count;
}

uint64_t tool_calls_choose(ToolCalls *calls, const Runner *runner, bool *is_ambiguous)
{
    calls->effort -= MIN(calls->effort, EFFORT_PER_PROCESS);
    *is_ambiguous = calls->effort > EFFORT_IN_RESERVE;
    if (*is_ambiguous)
        return 0;

    size_t ahead = 0;
    for (size_t i = 0; i < calls->open_count; i++)
        ahead += calls->open[i].question.request_record > runner->seq;
    close_calls(calls, runner->seq, ahead + MOST_OPEN);

    Candidate best[MOST_OPEN];
    size_t count = find_best(calls, runner, best);
    for (size_t i = 0; i < count; i++)
        best[i].open->taken = best[i].fit.kind;
    *is_ambiguous = count > 1;
    Known *known = count == 1 ? recent_get(&calls->known, best->open->number) : NULL;
    if (!known)
        return 0;
    known->outer = runner->outer;
    return best->open->number;
}

const ToolCall *tool_calls_get(ToolCalls *calls, uint64_t number)
{
    size_t depth = 0;
    for (const Known *known; depth < MOST_NESTED && (known = recent_get(&calls->known, number));
         number = known->outer, depth++) {
        calls->nested[depth] = known->call;
        if (depth > 0)
            calls->nested[depth - 1].outer = &calls->nested[depth];
    }
    return depth > 0 ? calls->nested : NULL;
}
