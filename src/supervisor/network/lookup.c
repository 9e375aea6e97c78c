#include "supervisor/network/lookup.h"

#include <ares.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/table.h"
#include "supervisor/timer.h"

/* An install opens hundreds of connections to one host at once, and c-ares has no cache. */
#define LONGEST_MEMORY (30 * SECOND)
enum { FIRST_TIMEOUT_MS = 1000, TRIES = 3 };

/* One name: being asked for, or answered and remembered until `timer` fires. */
typedef struct {
    Lookups *lookups;
    Host host;
    bool answered;
    Answer answer;
    struct event *timer;
    LIST_HEAD(, Lookup) waiting;
} Question;

struct Lookup {
    LookupDone *done;
    void *context;
    Answer answer;
    struct event *delivery;
    bool waiting;
    LIST_ENTRY(Lookup) link;
};

typedef struct Socket {
    struct event *event;
    LIST_ENTRY(Socket) link;
} Socket;

struct Lookups {
    struct event_base *base;
    ares_channel ares; /* NULL until it is first needed */
    size_t unanswered;
    struct event *timer;
    LIST_HEAD(, Socket) sockets;
    Table questions;
};

static void plan_timeout(Lookups *lookups)
{
    struct timeval room;
    const struct timeval *next = ares_timeout(lookups->ares, NULL, &room);
    if (next)
        evtimer_add(lookups->timer, next);
}

static void on_event(int fd, short what, void *context)
{
    Lookups *lookups = context;
    ares_process_fd(lookups->ares, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    plan_timeout(lookups);
}

static void on_socket_state(void *context, int fd, int readable, int writable)
{
    Lookups *lookups = context;
    Socket *socket = LIST_FIRST(&lookups->sockets);
    while (socket && event_get_fd(socket->event) != fd)
        socket = LIST_NEXT(socket, link);
    if (socket) {
        LIST_REMOVE(socket, link);
        event_free(socket->event);
        free(socket);
    }
    if (!readable && !writable)
        return;
    short what = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    socket = NEW(Socket);
    socket->event = allocated(event_new(lookups->base, fd, what, on_event, lookups));
    event_add(socket->event, NULL);
    LIST_INSERT_HEAD(&lookups->sockets, socket, link);
}

/* c-ares reads the host's settings only as it starts, and they change with the host's network. */
static int prepare(Lookups *lookups)
{
    if (lookups->ares && lookups->unanswered == 0) {
        evtimer_del(lookups->timer);
        ares_destroy(lookups->ares);
        lookups->ares = NULL;
    }
    struct ares_options options = {
        .flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
        .timeout = FIRST_TIMEOUT_MS,
        .tries = TRIES,
        .sock_state_cb = on_socket_state,
        .sock_state_cb_data = lookups,
    };
    int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_DOMAINS |
                ARES_OPT_SOCK_STATE_CB;
    return lookups->ares ? ARES_SUCCESS : ares_init_options(&lookups->ares, &options, given);
}

static void stop_waiting(Lookup *lookup)
{
    if (lookup->waiting)
        LIST_REMOVE(lookup, link);
    lookup->waiting = false;
}

static void deliver(Lookup *lookup, const Answer *answer)
{
    stop_waiting(lookup);
    lookup->answer = *answer;
    event_active(lookup->delivery, EV_TIMEOUT, 0);
}

static void on_delivery(UNUSED int fd, UNUSED short what, void *context)
{
    Lookup *lookup = context;
    lookup->done(lookup->context, &lookup->answer);
    lookup_cancel(lookup);
}

static void question_free(Question *question)
{
    event_free(question->timer);
    free(question);
}

static void forget(UNUSED int fd, UNUSED short what, void *context)
{
    Question *question = context;
    table_remove(&question->lookups->questions, host_view(&question->host));
    question_free(question);
}

static const struct ares_addrinfo_node *next_of(const struct ares_addrinfo_node *node, int family)
{
    while (node && node->ai_family != family)
        node = node->ai_next;
    return node;
}

/* Returns for how long the answer holds. */
static Microseconds collect(Answer *answer, const struct ares_addrinfo_node *first)
{
    Microseconds life = LONGEST_MEMORY;
    const struct ares_addrinfo_node *next[] = {next_of(first, AF_INET), next_of(first, AF_INET6)};
    for (size_t turn = 0; (next[0] || next[1]) && answer->count < MOST_ADDRESSES; turn ^= 1) {
        const struct ares_addrinfo_node *node = next[turn];
        if (!node)
            continue;
        answer->count +=
            address_from_socket(node->ai_addr, &answer->addresses[answer->count], NULL);
        life = MIN(life, MAX(node->ai_ttl, 0) * SECOND);
        next[turn] = next_of(node->ai_next, node->ai_family);
    }
    return answer->count > 0 ? life : 0;
}

static void on_answer(void *context, int status, UNUSED int timeouts, struct ares_addrinfo *found)
{
    Question *question = context;
    Microseconds life = collect(&question->answer, found ? found->nodes : NULL);
    if (found)
        ares_freeaddrinfo(found);
    question->answer.problem = ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status);
    question->answered = true;
    question->lookups->unanswered--;
    while (!LIST_EMPTY(&question->waiting))
        deliver(LIST_FIRST(&question->waiting), &question->answer);
    timer_set(question->timer, life);
}

static Question *ask(Lookups *lookups, const Host *host)
{
    Question *question = NEW(Question);
    *question = (Question){.lookups = lookups, .host = *host};
    question->timer = allocated(evtimer_new(lookups->base, forget, question));
    table_put(&lookups->questions, host_view(&question->host), question);

    int status = prepare(lookups);
    lookups->unanswered++;
    if (status != ARES_SUCCESS) {
        on_answer(question, status, 0, NULL);
        return question;
    }
    /* Sorting would connect a socket to each address, before the guard has seen it. */
    struct ares_addrinfo_hints hints = {.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
    ares_getaddrinfo(lookups->ares, host->text, NULL, &hints, on_answer, question);
    plan_timeout(lookups);
    return question;
}

Lookup *lookup_start(Lookups *lookups, const Host *host, LookupDone *done, void *context)
{
    Lookup *lookup = NEW(Lookup);
    *lookup = (Lookup){.done = done, .context = context};
    lookup->delivery = allocated(evtimer_new(lookups->base, on_delivery, lookup));
    if (host->is_address) {
        deliver(lookup, &(Answer){.addresses = {host->address}, .count = 1});
        return lookup;
    }
    Question *question = table_get(&lookups->questions, host_view(host));
    if (!question)
        question = ask(lookups, host);
    if (question->answered) {
        deliver(lookup, &question->answer);
    } else {
        LIST_INSERT_HEAD(&question->waiting, lookup, link);
        lookup->waiting = true;
    }
    return lookup;
}

void lookup_cancel(Lookup *lookup)
{
    if (!lookup)
        return;
    stop_waiting(lookup);
    event_free(lookup->delivery);
    free(lookup);
}

Lookups *lookups_new(struct event_base *base)
{
    Lookups *lookups = NEW(Lookups);
    lookups->base = base;
    lookups->timer = allocated(evtimer_new(base, on_event, lookups));
    return lookups;
}

void lookups_free(Lookups *lookups)
{
    if (lookups->ares)
        ares_destroy(lookups->ares);
    size_t position = 0;
    for (Question *question; (question = table_next(&lookups->questions, &position));)
        question_free(question);
    table_free(&lookups->questions);
    event_free(lookups->timer);
    free(lookups);
}
