#include "audit/learn/sightings.h"

#include <stdlib.h>

#include "audit/query/query.h"
#include "base/memory.h"
#include "policy/url.h"
#include "policy/words.h"

/* Past either, a request is taken without its response. */
enum { WAITING_SLOTS = 8192, WAITING_BYTES = 16 * MIB };

typedef struct {
    uint64_t request;
    char *line; /* NULL in a free slot */
} Waiting;

typedef struct {
    const SightingHandler *handler;
    void *context;
    Policy *policy;
    JsonTree tree;
    Waiting *waiting; /* by the request's number */
    size_t waiting_count, waiting_bytes;
} Visit;

bool sighting_only_reads(const Sighting *sighting)
{
    return is_one_of(sighting->request.method, "GET HEAD OPTIONS");
}

bool sighting_is_weirs(const Sighting *sighting)
{
    return json_member(sighting->record, "initiator") != NULL;
}

void add_origin(const Request *request, Buffer *out)
{
    url_format(&(Url){.secure = request->secure, .host = *request->host, .port = request->port},
               out);
}

static View refusal_in(const JsonValue *record)
{
    if (!match_is_refused(&(Match){.record = record}))
        return (View){0};
    View reason = json_member_text(record, "reason");
    return reason.length > 0 ? reason : VIEW("denied");
}

static void report(const Visit *visit, const JsonValue *record, const JsonValue *response,
                   void (*to)(void *context, const Sighting *sighting))
{
    Host host;
    uint64_t port = json_member_number(record, "port");
    if (!to || !visit->policy || port == 0 || port > UINT16_MAX ||
        !host_parse(json_member_text(record, "host"), &host))
        return;
    Sighting sighting = {
        .policy = visit->policy,
        .record = record,
        .request = {.host = &host,
                    .port = (uint16_t)port,
                    .secure = is_one_of(json_member_text(record, "scheme"), "https"),
                    .method = json_member_text(record, "method"),
                    .path = json_member_text(record, "path"),
                    .query = json_member_text(record, "query_keys")},
        .refusal = refusal_in(record),
        .status = json_member_number(response, "status"),
        .sent = json_member_number(response, "bytes_sent"),
    };
    if (sighting.refusal.length == 0)
        sighting.refusal = refusal_in(response);
    sighting.request.has_body = json_member(record, "body") != NULL;
    sighting.request.websocket = json_member(record, "websocket") != NULL;
    to(visit->context, &sighting);
}

static void settle(Visit *visit, Waiting *slot, const JsonValue *response)
{
    if (!slot->line)
        return;
    View line = view_of(slot->line);
    report(visit, json_read(&visit->tree, line, &(Error){0}), response, visit->handler->on_request);
    visit->waiting_count--;
    visit->waiting_bytes -= line.length;
    free(slot->line);
    slot->line = NULL;
}

static void leave_policy(void *context)
{
    Visit *visit = context;
    for (size_t i = 0; visit->waiting_count > 0; i++)
        settle(visit, &visit->waiting[i], NULL);
    policy_free(visit->policy);
    visit->policy = NULL;
}

static void on_trouble(void *context, UNUSED bool torn, const Error *trouble)
{
    const Visit *visit = context;
    if (visit->handler->on_trouble)
        visit->handler->on_trouble(visit->context, trouble);
}

static void enter_policy(Visit *visit, const JsonValue *record)
{
    Error error;
    leave_policy(visit);
    visit->policy = policy_restore(json_member_text(record, "text"), &error);
    if (!visit->policy) {
        fail_while(&error, "the run %.*s is left out",
                   VIEW_ARGS(json_member_text(record, "sandbox")));
        on_trouble(visit, false, &error);
    } else if (visit->handler->on_policy) {
        visit->handler->on_policy(visit->context, visit->policy);
    }
}

static void await_response(Visit *visit, Waiting *slot, const Match *match)
{
    if (refusal_in(match->record).length > 0 ||
        visit->waiting_bytes + match->line.length > WAITING_BYTES) {
        report(visit, match->record, NULL, visit->handler->on_request);
        return;
    }
    settle(visit, slot, NULL);
    *slot = (Waiting){match_number(match, "request"), string_copy(match->line)};
    visit->waiting_count++;
    visit->waiting_bytes += strlen(slot->line);
}

static void on_match(void *context, const Match *match)
{
    Visit *visit = context;
    uint64_t request = match_number(match, "request");
    Waiting *slot = &visit->waiting[request % WAITING_SLOTS];
    if (match->type == RECORD_POLICY)
        enter_policy(visit, match->record);
    else if (match->type == RECORD_CONNECT)
        report(visit, match->record, NULL, visit->handler->on_connection);
    else if (match->type == RECORD_REQUEST)
        await_response(visit, slot, match);
    else if (match->type == RECORD_RESPONSE && slot->request == request)
        settle(visit, slot, match->record);
}

static bool is_repeated(const char *const *sandboxes, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (strcmp(sandboxes[i], sandboxes[index]) == 0)
            return true;
    return false;
}

bool sightings_visit(Runs runs, const SightingHandler *handler, void *context, Error *error)
{
    static const QueryHandler HANDLER = {
        .on_match = on_match, .on_log_end = leave_policy, .on_trouble = on_trouble};
    AUTO_FREE Waiting *waiting = allocate(WAITING_SLOTS, sizeof *waiting);
    Visit visit = {.handler = handler, .context = context, .waiting = waiting};
    bool ok = true;
    for (size_t i = 0; ok && (i == 0 || (runs.sandboxes[0] && runs.sandboxes[i])); i++)
        ok = is_repeated(runs.sandboxes, i) ||
             query_run(ONE_FOLDER(runs.state), &(Filter){.sandbox = runs.sandboxes[i]}, &HANDLER,
                       &visit, error);
    json_tree_free(&visit.tree);
    return ok;
}
