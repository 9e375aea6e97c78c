/* Following logs. It sleeps until a folder changes, or a held record is due. */
#include <errno.h>
#include <libgen.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/query/scan.h"
#include "base/file.h"
#include "base/memory.h"
#include "trace/store.h"

#define FOREVER INT64_MAX

/* Between two looks, so that a busy sandbox is read in batches. */
#define BREATHER (20 * MILLISECOND)

typedef struct {
    Scan *scan;
    char *parts; /* the folder of its later parts */
} Live;

typedef struct {
    const char *const *folders;
    Query query;
    int watcher;
    Table known; /* a set of paths */
    Live *live;
    size_t live_count;
    bool has_new_names;
    Microseconds patience;
} Following;

/* Where it does not exist yet, the nearest folder above that does. */
static bool watch(const Following *following, const char *folder, Error *error)
{
    const uint32_t events = IN_CREATE | IN_MOVED_TO | IN_MODIFY | IN_CLOSE_WRITE;
    if (inotify_add_watch(following->watcher, folder, events) >= 0)
        return true;
    if (errno != ENOENT || strcmp(folder, ".") == 0)
        return fail_errno(error, "cannot watch %s", folder);
    AUTO_FREE char *copy = string_copy(view_of(folder));
    /* Again, in case it was made before the watch above began. */
    return watch(following, dirname(copy), error) &&
           (access(folder, F_OK) != 0 || watch(following, folder, error));
}

static void close_live(Live *live)
{
    scan_close(live->scan);
    free(live->parts);
}

/* Leaves `live` closed if its log has ended. */
static bool advance(Following *following, Live *live)
{
    bool goes_on = scan_advance(live->scan, &following->patience);
    if (!goes_on)
        close_live(live);
    return goes_on;
}

static void advance_all(Following *following)
{
    size_t kept = 0;
    for (size_t i = 0; i < following->live_count; i++)
        if (advance(following, &following->live[i]))
            following->live[kept++] = following->live[i];
    following->live_count = kept;
}

static void take_source(Following *following, const Source *source)
{
    char *path = string_copy(view_of(source->path));
    table_put(&following->known, view_of(path), path);
    if (!source->is_wanted)
        return;
    Live live = {scan_open(&following->query, path), store_parts_path(path)};
    if (advance(following, &live))
        *APPEND(following->live, following->live_count) = live;
}

static bool watch_all(Following *following, Error *error)
{
    for (const char *const *folder = following->folders; *folder; folder++) {
        AUTO_FREE char *logs = store_logs_path(*folder);
        if (!watch(following, logs, error))
            return false;
    }
    for (size_t i = 0; i < following->live_count; i++)
        if (!watch(following, following->live[i].parts, error))
            return false;
    return true;
}

/* A log that is still empty may not have its writer's lock yet, so it is left for later. */
static bool is_being_made(const Source *source)
{
    struct stat status;
    return source->start == 0 && stat(source->path, &status) == 0 && status.st_size == 0;
}

/* Watching comes before reading, so that nothing is written unnoticed between the two. */
static bool look_for_logs(Following *following, Error *error)
{
    AUTO_SOURCES Sources sources = {0};
    if (!watch_all(following, error) ||
        !log_sources_find(following->folders, following->query.filter, &following->known, &sources,
                          error))
        return false;
    following->has_new_names = false;
    for (size_t i = 0; i < sources.count; i++) {
        if (is_being_made(&sources.items[i]))
            following->has_new_names = true;
        else if (!table_get(&following->known, view_of(sources.items[i].path)))
            take_source(following, &sources.items[i]);
    }
    return watch_all(following, error);
}

static void take_events(Following *following)
{
    char events[16 * KIB];
    for (ssize_t length; (length = read(following->watcher, events, sizeof events)) > 0;) {
        struct inotify_event event;
        for (size_t at = 0; at < (size_t)length; at += sizeof event + event.len) {
            memcpy(&event, events + at, sizeof event);
            following->has_new_names |=
                (event.mask & (IN_CREATE | IN_MOVED_TO | IN_Q_OVERFLOW)) != 0;
        }
    }
}

static void wait_for_change(Following *following)
{
    Microseconds patience = following->patience;
    poll(&(struct pollfd){.fd = following->watcher, .events = POLLIN}, 1,
         patience == FOREVER ? -1 : (int)(patience / MILLISECOND) + 1);
    usleep(BREATHER);
    take_events(following);
}

static void following_free(Following *following)
{
    for (size_t i = 0; i < following->live_count; i++)
        close_live(&following->live[i]);
    free(following->live);
    table_free_values(&following->known);
    fd_close(&following->watcher);
}

bool query_follow(const char *const *folders, const Filter *filter, const QueryHandler *handler,
                  void *context, Error *error)
{
    __attribute__((cleanup(following_free))) Following following = {
        .folders = folders,
        .query = {.filter = filter, .handler = handler, .context = context, .follows = true},
        .watcher = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
        .has_new_names = true,
    };
    if (following.watcher < 0)
        return fail_errno(error, "cannot watch the logs");
    for (;; wait_for_change(&following)) {
        following.patience = FOREVER;
        if (following.has_new_names && !look_for_logs(&following, error))
            return false;
        advance_all(&following);
        if (filter->sandbox && following.known.count > 0 && following.live_count == 0)
            return true;
    }
}
