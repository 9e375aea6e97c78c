/*
 * An entry is STARTING until its supervisor describes the sandbox, and ENDING from when the service
 * knows that it will end until its log is sealed; calls wait through that. If a supervisor dies
 * without its last word, a child of the service recovers the log in its place.
 */
#include "supervisor/api/roster.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/json_stream.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/table.h"
#include "supervisor/api/link.h"
#include "supervisor/api/offspring.h"
#include "supervisor/api/recovery.h"
#include "supervisor/timer.h"

/* A supervisor may first have to finish a snapshot. */
#define ENDING_TIME (2 * MINUTE)

/* Of calls that a supervisor has not taken, beyond those that its socket holds. */
#define LONGEST_BACKLOG (16 * KIB)
enum { MOST_ENDED = 1000 }; /* past it, the one that ended first is forgotten */

typedef struct Entry {
    Roster *roster;
    char *id;
    TAILQ_ENTRY(Entry) by_age, by_end;
    enum { STARTING, RUNNING, ENDING, RECOVERING, ENDED } stage;
    pid_t pid; /* of its supervisor or its recovery, until that is reaped */
    Channel *link;
    struct event *deadline;
    Call **waiting;
    size_t waiting_count;
    Buffer listed, last_word; /* JSON. The first is empty if the sandbox never came to be */
    char *fault;
} Entry;

struct Roster {
    RosterSpec spec;
    Table by_id;
    TAILQ_HEAD(Entries, Entry) by_age, by_end;
    size_t ended;
};

size_t roster_living(const Roster *roster)
{
    return roster->by_id.count - roster->ended;
}

static void forget(Entry *entry)
{
    Roster *roster = entry->roster;
    table_remove(&roster->by_id, view_of(entry->id));
    TAILQ_REMOVE(&roster->by_age, entry, by_age);
    if (entry->stage == ENDED) {
        TAILQ_REMOVE(&roster->by_end, entry, by_end);
        roster->ended--;
    }
    channel_free(entry->link);
    event_free(entry->deadline);
    buffer_free(&entry->listed);
    buffer_free(&entry->last_word);
    free(entry->waiting);
    free(entry->fault);
    free(entry->id);
    free(entry);
}

/* Begins an object with the members of `description`, but for one. */
static void copy_without(Json *json, View description, const char *unwanted)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error ignored;
    const JsonValue *object = json_read(&tree, description, &ignored);
    json_begin_object(json);
    for (const JsonValue *member = NULL; (member = json_next(object, member));)
        if (!view_equals(member->key, view_of(unwanted)))
            json_copy(json_key_view(json, member->key), member);
}

static void keep_last_word(Entry *entry, View last_word)
{
    Roster *roster = entry->roster;
    buffer_add(&entry->last_word, last_word);
    buffer_free(&entry->listed);
    Json json = json_onto(&entry->listed);
    copy_without(&json, last_word, "summary");
    json_end_object(&json);
    channel_free(entry->link);
    entry->link = NULL;
    evtimer_del(entry->deadline);
    entry->stage = ENDED;
    TAILQ_INSERT_TAIL(&roster->by_end, entry, by_end);
    if (++roster->ended > MOST_ENDED)
        forget(TAILQ_FIRST(&roster->by_end));
}

/* The calls that have waited are served anew, and one of them may remove the entry. */
static void settle(Entry *entry, View last_word, View fault)
{
    Roster *roster = entry->roster;
    AUTO_FREE char *id = string_copy(view_of(entry->id));
    AUTO_FREE Call **waiting = entry->waiting;
    size_t count = entry->waiting_count;
    entry->waiting = NULL;
    entry->fault = fault.length > 0 ? string_copy(fault) : NULL;
    if (last_word.length > 0)
        keep_last_word(entry, last_word);
    else
        forget(entry);
    for (size_t i = 0; i < count; i++)
        roster_serve(roster, view_of(id), waiting[i]);
}

static void settle_for_supervisor(Entry *entry, bool is_recovered)
{
    AUTO_BUFFER Buffer last_word = {0};
    Json json = json_onto(&last_word);
    if (buffer_length(&entry->listed) > 0) {
        copy_without(&json, buffer_view(&entry->listed), "state");
        json_string(json_key(&json, "state"), VIEW("ended"));
        json_string(json_key(&json, "cause"), VIEW("recovered"));
        json_string(json_key(&json, "detail"), VIEW("its supervisor was killed"));
        json_end_object(&json);
    }
    settle(entry, buffer_view(&last_word),
           view_of(is_recovered ? NULL : "its log could not be recovered"));
}

/* Once the supervisor's channel has been read to its end, and the process has let go of the log. */
static void recover_if_dead(Entry *entry)
{
    const RosterSpec *spec = &entry->roster->spec;
    if (entry->link || entry->pid > 0)
        return;
    Error error;
    entry->stage = RECOVERING;
    evtimer_del(entry->deadline);
    entry->pid = offspring_fork(NULL, &error);
    if (entry->pid == 0)
        _exit(recover_log(spec->state, entry->id, spec->say) ? EXIT_SUCCESS : EXIT_FAILURE);
    if (entry->pid < 0)
        settle_for_supervisor(entry, false);
}

void roster_bury(Roster *roster, pid_t pid, int status)
{
    Entry *entry = TAILQ_LAST(&roster->by_age, Entries);
    while (entry && entry->pid != pid)
        entry = TAILQ_PREV(entry, Entries, by_age);
    if (!entry)
        return;
    entry->pid = 0;
    if (entry->stage == RECOVERING)
        settle_for_supervisor(entry, status == 0);
    else if (entry->stage != ENDED)
        recover_if_dead(entry);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    Entry *entry = context;
    if (entry->pid > 0)
        kill(entry->pid, SIGKILL);
}

static void expect_end(Entry *entry)
{
    if (entry->stage >= ENDING)
        return;
    entry->stage = ENDING;
    timer_set(entry->deadline, ENDING_TIME);
}

static void ask_to_end(Entry *entry, const char *cause)
{
    if (entry->stage >= ENDING)
        return;
    expect_end(entry);
    buffer_add(channel_begin(entry->link, TO_TENANT_END), view_of(cause));
    channel_send(entry->link);
}

static bool on_frame(void *context, Frame *frame, UNUSED Error *error)
{
    Entry *entry = context;
    if (frame->type == TO_SERVICE_DESCRIPTION) {
        buffer_truncate(&entry->listed, 0);
        buffer_add(&entry->listed, frame->payload.rest);
        entry->stage = MAX(entry->stage, RUNNING);
    } else if (frame->type == TO_SERVICE_ENDING) {
        expect_end(entry);
        channel_begin(entry->link, TO_TENANT_DISMISS);
        channel_send(entry->link);
    } else if (frame->type == TO_SERVICE_CALL) {
        int fd = channel_take_fd(entry->link);
        if (fd >= 0)
            calls_take(entry->roster->spec.calls, fd, frame->payload.rest);
    } else {
        View last_word = cursor_text(&frame->payload);
        settle(entry, last_word, cursor_text(&frame->payload));
    }
    return true;
}

static void on_link_close(void *context, UNUSED const Error *error)
{
    Entry *entry = context;
    channel_free(entry->link);
    entry->link = NULL;
    expect_end(entry);
    recover_if_dead(entry);
}

/* Gives the service's end of the new process's channel in `link`. */
static pid_t start_supervisor(const RosterSpec *spec, const char *id, int *link, Error *error)
{
    AUTO_CLOSE int theirs = -1;
    if (!socket_pair(link, &theirs, error))
        return -1;
    pid_t pid = offspring_fork(&theirs, error);
    if (pid == 0) {
        prctl(PR_SET_NAME, "weir-supervisor");
        tenant_main(spec->state, id, theirs, spec->say, spec->exporter);
    }
    return pid;
}

static Entry *enrol(Roster *roster, Error *error)
{
    static const ChannelHandler HANDLER = {on_frame, on_link_close, LINK_FRAME_LIMIT,
                                           .accepts_fds = true};
    AUTO_FREE char *id = random_name("", 6);
    AUTO_CLOSE int link = -1;
    pid_t pid = start_supervisor(&roster->spec, id, &link, error);
    if (pid < 0)
        return NULL;
    Entry *entry = NEW(Entry);
    *entry = (Entry){
        .roster = roster,
        .id = string_copy(view_of(id)),
        .pid = pid,
        .link = channel_new(roster->spec.base, fd_take(&link), &HANDLER, entry),
        .deadline = allocated(evtimer_new(roster->spec.base, on_deadline, entry)),
    };
    table_put(&roster->by_id, view_of(entry->id), entry);
    TAILQ_INSERT_TAIL(&roster->by_age, entry, by_age);
    return entry;
}

void roster_create(Roster *roster, Call *call)
{
    Error error;
    if (roster_living(roster) >= roster->spec.limit) {
        fail(&error,
             "the service has its limit of %zu sandboxes; remove one, or raise "
             "--max-sandboxes",
             roster->spec.limit);
        call_refuse(call, 429, "too_many", &error);
        return;
    }
    Entry *entry = enrol(roster, &error);
    if (entry)
        call_pass(call, entry->link, TO_TENANT_CALL);
    else
        call_refuse(call, 500, "failed", &error);
}

void roster_list(Roster *roster, Call *call)
{
    AUTO_BUFFER Buffer list = {0};
    Json json = json_onto(&list);
    json_begin_object(&json);
    json_begin_array(json_key(&json, "sandboxes"));
    for (Entry *entry = TAILQ_FIRST(&roster->by_age); entry; entry = TAILQ_NEXT(entry, by_age))
        if (buffer_length(&entry->listed) > 0)
            json_raw(&json, buffer_view(&entry->listed));
    json_end_array(&json);
    json_end_object(&json);
    call_answer(call, 200, buffer_view(&list));
}

static void refuse_ended(const Entry *entry, Call *call)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Error error;
    const JsonValue *sandbox = json_read(&tree, buffer_view(&entry->listed), &error);
    View cause = json_member_text(sandbox, "cause"), detail = json_member_text(sandbox, "detail");
    fail(&error, "the sandbox has ended (%.*s)%s%.*s", VIEW_ARGS(cause), detail.length ? ": " : "",
         VIEW_ARGS(detail));
    call_refuse(call, 409, "ended", &error);
}

static void wait_for_end(Entry *entry, Call *call)
{
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the elements are pointers */
    *APPEND(entry->waiting, entry->waiting_count) = call;
}

static void pass_on(Entry *entry, Call *call)
{
    if (entry->stage == ENDED)
        refuse_ended(entry, call);
    else if (entry->stage >= ENDING)
        wait_for_end(entry, call);
    else if (channel_backlog(entry->link) > LONGEST_BACKLOG)
        call_refuse(call, 409, "busy", &(Error){"too many calls are waiting for this sandbox"});
    else
        call_pass(call, entry->link, TO_TENANT_CALL);
}

static void serve_entry(void *context, Call *call)
{
    Entry *entry = context;
    if (entry->stage == ENDED)
        call_answer(call, 200, buffer_view(&entry->last_word));
    else
        pass_on(entry, call);
}

static void serve_remove(void *context, Call *call)
{
    Entry *entry = context;
    if (entry->stage != ENDED) {
        ask_to_end(entry, "removed");
        wait_for_end(entry, call);
        return;
    }
    Error error;
    if (entry->fault) {
        fail(&error, "the sandbox is removed, but did not end cleanly: %s", entry->fault);
        call_refuse(call, 500, "failed", &error);
    } else {
        call_answer(call, 200, buffer_view(&entry->last_word));
    }
    forget(entry);
}

void roster_serve(Roster *roster, View id, Call *call)
{
    static const Route ROUTES[] = {{"GET", "/v1/sandboxes/{}", NULL, serve_entry},
                                   {"DELETE", "/v1/sandboxes/{}", NULL, serve_remove},
                                   {0}};
    Entry *entry = table_get(&roster->by_id, id);
    Error error;
    if (!entry) {
        fail(&error, "there is no sandbox %.*s", VIEW_ARGS(id));
        call_refuse(call, 404, "not_found", &error);
    } else if (call_path(call).length == strlen("/v1/sandboxes/") + id.length) {
        call_route(call, ROUTES, entry);
    } else {
        pass_on(entry, call);
    }
}

void roster_end_all(Roster *roster, const char *cause)
{
    for (Entry *entry = TAILQ_FIRST(&roster->by_age); entry; entry = TAILQ_NEXT(entry, by_age))
        ask_to_end(entry, cause);
}

Roster *roster_new(const RosterSpec *spec)
{
    Roster *roster = NEW(Roster);
    roster->spec = *spec;
    TAILQ_INIT(&roster->by_age);
    TAILQ_INIT(&roster->by_end);
    return roster;
}

void roster_free(Roster *roster)
{
    for (Entry *entry = TAILQ_FIRST(&roster->by_age), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, by_age);
        forget(entry);
    }
    table_free(&roster->by_id);
    free(roster);
}
