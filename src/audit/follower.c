#include "audit/follower.h"

#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/table.h"
#include "trace/store.h"

enum { STEP_RECORDS = 256, MOST_BUSY = 4 };

typedef struct Followed {
    char *sandbox;
    void *log; /* the handler's */
    Trail *trail;
    Microseconds due; /* while it rests */
    TAILQ_ENTRY(Followed) place;
} Followed;

typedef TAILQ_HEAD(, Followed) Queue;

struct Follower {
    const char *state;
    const FollowerHandler *handler;
    void *context;
    Table known; /* all in the queues, by sandbox */
    Queue unopened, busy, resting;
    size_t busy_count;
    int arrivals; /* inotify, or -1 */
};

Follower *follower_new(const char *state, const FollowerHandler *handler, void *context)
{
    Follower *follower = NEW(Follower);
    *follower = (Follower){state, handler, context, .arrivals = -1};
    TAILQ_INIT(&follower->unopened);
    TAILQ_INIT(&follower->busy);
    TAILQ_INIT(&follower->resting);
    return follower;
}

static Followed *take_first(Queue *queue)
{
    Followed *first = TAILQ_FIRST(queue);
    if (first)
        TAILQ_REMOVE(queue, first, place);
    return first;
}

static void drop(Follower *follower, Followed *followed, TrailStatus status, const Error *error)
{
    if (followed->trail) {
        follower->handler->on_end(followed->log, status, error);
        trail_close(followed->trail);
    }
    table_remove(&follower->known, view_of(followed->sandbox));
    free(followed->sandbox);
    free(followed);
}

void follower_free(Follower *follower)
{
    if (!follower)
        return;
    TAILQ_CONCAT(&follower->busy, &follower->resting, place);
    TAILQ_CONCAT(&follower->busy, &follower->unopened, place);
    for (Followed *followed; (followed = take_first(&follower->busy));)
        drop(follower, followed, TRAIL_WAITING, NULL);
    table_free(&follower->known);
    fd_close(&follower->arrivals);
    free(follower);
}

void follower_add(Follower *follower, const char *sandbox)
{
    if (table_get(&follower->known, view_of(sandbox)))
        return;
    Followed *followed = NEW(Followed);
    followed->sandbox = string_copy(view_of(sandbox));
    table_put(&follower->known, view_of(followed->sandbox), followed);
    TAILQ_INSERT_TAIL(&follower->unopened, followed, place);
}

static bool add_all(Follower *follower, Error *error)
{
    AUTO_SANDBOXES Sandboxes logs = {0};
    if (!store_list(follower->state, &logs, error))
        return false;
    for (size_t i = 0; i < logs.count; i++)
        follower_add(follower, logs.ids[i]);
    return true;
}

static void add_named(Follower *follower, View name)
{
    View id, extension;
    view_cut(name, '.', &id, &extension);
    AUTO_FREE char *sandbox = string_copy(id);
    if (view_equals(extension, VIEW("jsonl")) && store_is_sandbox_id(id))
        follower_add(follower, sandbox);
}

static bool watch(Follower *follower, Error *error)
{
    AUTO_FREE char *logs = store_logs_path(follower->state);
    if (access(logs, F_OK) != 0 && !folder_make(logs, 0700, error))
        return false;
    AUTO_CLOSE int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0 || inotify_add_watch(fd, logs, IN_CREATE | IN_MOVED_TO) < 0)
        return fail_errno(error, "cannot watch %s", logs);
    follower->arrivals = fd_take(&fd);
    return true;
}

/* A log that appears during the first listing is still in its queue when its event is read. */
bool follower_add_new(Follower *follower, Error *error)
{
    if (follower->arrivals < 0 && !(watch(follower, error) && add_all(follower, error)))
        return false;
    _Alignas(struct inotify_event) char events[4096];
    for (ssize_t size; (size = read(follower->arrivals, events, sizeof events)) > 0;) {
        for (const char *next = events; next < events + size;) {
            const struct inotify_event *event = (const void *)next;
            if (event->mask & IN_Q_OVERFLOW && !add_all(follower, error))
                return false;
            add_named(follower, (View){event->name, strnlen(event->name, event->len)});
            next += sizeof *event + event->len;
        }
    }
    return true;
}

static void make_busy(Follower *follower, Followed *followed)
{
    TAILQ_INSERT_TAIL(&follower->busy, followed, place);
    follower->busy_count++;
}

static void wake_until(Follower *follower, Microseconds time)
{
    while (!TAILQ_EMPTY(&follower->resting) && TAILQ_FIRST(&follower->resting)->due <= time)
        make_busy(follower, take_first(&follower->resting));
}

void follower_wake(Follower *follower)
{
    wake_until(follower, INT64_MAX);
}

static TrailStatus read_some(Follower *follower, Followed *followed, Error *error)
{
    for (size_t i = 0; i < STEP_RECORDS; i++) {
        Match match;
        TrailStatus status = trail_next(followed->trail, &match, error);
        if (status == TRAIL_DAMAGED)
            continue;
        if (status != TRAIL_RECORD || !follower->handler->on_record(followed->log, &match))
            return status;
    }
    return TRAIL_RECORD;
}

static TrailStatus begin(Follower *follower, Followed *followed)
{
    AUTO_FREE char *path = store_log_path(follower->state, followed->sandbox);
    struct stat status;
    /* Its writer may not have locked it yet, and it would pass for finished. */
    if (stat(path, &status) == 0 && status.st_size == 0)
        return TRAIL_WAITING;
    followed->log = follower->handler->on_log(follower->context, followed->sandbox);
    if (!followed->log)
        return TRAIL_END;
    followed->trail = trail_open(path, (TrailOptions){.follows = true});
    return TRAIL_RECORD;
}

static Followed *take_next(Follower *follower)
{
    wake_until(follower, clock_steady());
    if (follower->busy_count < MOST_BUSY && !TAILQ_EMPTY(&follower->unopened))
        return take_first(&follower->unopened);
    follower->busy_count -= follower->busy_count > 0;
    return take_first(&follower->busy);
}

bool follower_step(Follower *follower)
{
    Followed *followed = take_next(follower);
    if (!followed)
        return false;
    Error error;
    TrailStatus status =
        followed->trail ? read_some(follower, followed, &error) : begin(follower, followed);
    if (status == TRAIL_RECORD) {
        make_busy(follower, followed);
    } else if (status == TRAIL_WAITING) {
        followed->due = clock_steady() + FOLLOWER_PAUSE;
        TAILQ_INSERT_TAIL(&follower->resting, followed, place);
    } else {
        drop(follower, followed, status, &error);
    }
    return true;
}
