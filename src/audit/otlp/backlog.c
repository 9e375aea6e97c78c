#include "audit/otlp/backlog.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/privileges.h"
#include "trace/hash.h"

/* A bookmark is empty, or two numbers of a fixed width, so that one write replaces it whole. */
enum { DIGITS = 20, BOOKMARK_SIZE = 2 * (DIGITS + 1) };

static char *unsent_path(const char *backlog, const char *sandbox)
{
    return string_format("%s/unsent/%s", backlog, sandbox);
}

static char *sent_path(const char *backlog, const char *sandbox)
{
    return string_format("%s/sent/%s", backlog, sandbox);
}

char *backlog_home_path(const char *state)
{
    return string_format("%s/otlp", state);
}

char *backlog_path(const char *state, const char *signal, const char *url)
{
    Hash hash = hash_of(view_of(url));
    AUTO_FREE char *home = backlog_home_path(state);
    return string_format("%s/%s-%.16s", home, signal, hash.digits);
}

static bool make_folder(const char *backlog, const char *name, Error *error)
{
    AUTO_FREE char *path = string_format("%s/%s", backlog, name);
    return folder_make(path, 0700, error) && privileges_hand_down(path, error);
}

/* Root's exporter is nobody. The folders above keep that user's other processes out. */
static bool create_bookmark(const char *backlog, const char *sandbox, int flags, Error *error)
{
    AUTO_FREE char *path = unsent_path(backlog, sandbox);
    if (!make_folder(backlog, "unsent", error) || !make_folder(backlog, "sent", error))
        return false;
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    return fd >= 0 ? privileges_hand_down(path, error)
                   : fail_errno(error, "cannot create %s", path);
}

static bool was_sent(const char *backlog, const char *sandbox)
{
    AUTO_FREE char *path = sent_path(backlog, sandbox);
    return access(path, F_OK) == 0;
}

bool backlog_enter(const char *backlog, const char *sandbox, Error *error)
{
    return was_sent(backlog, sandbox) || create_bookmark(backlog, sandbox, 0, error);
}

bool backlog_rewind(const char *backlog, const char *sandbox, Error *error)
{
    AUTO_FREE char *path = sent_path(backlog, sandbox);
    unlink(path);
    return create_bookmark(backlog, sandbox, O_TRUNC, error);
}

/* Both sandboxes and backlogs have names that a sandbox could have. */
static void list_folder(const char *path, Sandboxes *names)
{
    AUTO_LISTING DIR *folder = opendir(path);
    for (const struct dirent *entry; (entry = listing_next(folder));)
        if (store_is_sandbox_id(view_of(entry->d_name)))
            *APPEND(names->ids, names->count) = string_copy(view_of(entry->d_name));
}

void backlog_list(const char *backlog, Sandboxes *owed)
{
    AUTO_FREE char *path = unsent_path(backlog, "");
    list_folder(path, owed);
}

/* One that cannot be read is at the start: to send twice is better than not at all. */
static Sent read_bookmark(int bookmark)
{
    char text[BOOKMARK_SIZE];
    Sent sent;
    bool is_sound = pread(bookmark, text, sizeof text, 0) == sizeof text &&
                    view_to_number((View){text, DIGITS}, &sent.seq) &&
                    view_to_number((View){text + DIGITS + 1, DIGITS}, &sent.cut_seq);
    return is_sound ? sent : (Sent){0};
}

bool backlog_peek(const char *backlog, const char *sandbox, Sent *sent)
{
    AUTO_FREE char *path = unsent_path(backlog, sandbox);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    *sent = fd >= 0 ? read_bookmark(fd) : (Sent){0};
    return fd >= 0;
}

int bookmark_claim(const char *backlog, const char *sandbox, Sent *sent)
{
    AUTO_FREE char *path = unsent_path(backlog, sandbox);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
        return -1;
    /* Another exporter may have settled it since it was entered, or opened. */
    if (was_sent(backlog, sandbox)) {
        unlink(path);
        return -1;
    }
    *sent = read_bookmark(fd);
    return fd_take(&fd);
}

bool bookmark_move(int bookmark, Sent sent, Error *error)
{
    char text[BOOKMARK_SIZE + 1];
    snprintf(text, sizeof text, "%020" PRIu64 " %020" PRIu64 "\n", sent.seq, sent.cut_seq);
    return pwrite(bookmark, text, BOOKMARK_SIZE, 0) == BOOKMARK_SIZE ||
           fail_errno(error, "cannot note how much was sent");
}

bool backlog_settle(const char *backlog, const char *sandbox, Error *error)
{
    AUTO_FREE char *unsent = unsent_path(backlog, sandbox), *sent = sent_path(backlog, sandbox);
    /* Not by renaming, for which the first version of Landlock has no permit. */
    AUTO_CLOSE int mark = open(sent, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return (mark >= 0 && (unlink(unsent) == 0 || errno == ENOENT)) ||
           fail_errno(error, "cannot move %s", unsent);
}

void backlog_list_paths(const char *state, const char *signal, Sandboxes *paths)
{
    AUTO_FREE char *home = backlog_home_path(state);
    AUTO_SANDBOXES Sandboxes names = {0};
    list_folder(home, &names);
    for (size_t i = 0; i < names.count; i++)
        if (view_starts_with(view_of(names.ids[i]), view_of(signal)))
            *APPEND(paths->ids, paths->count) = string_format("%s/%s", home, names.ids[i]);
}

uint64_t backlog_sent_to_all(const char *state, const char *sandbox)
{
    AUTO_SANDBOXES Sandboxes backlogs = {0};
    backlog_list_paths(state, NULL, &backlogs);
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < backlogs.count; i++) {
        Sent sent;
        if (backlog_peek(backlogs.ids[i], sandbox, &sent))
            least = MIN(least, sent.seq);
    }
    return least;
}

void backlog_forget(const char *state, const char *sandbox)
{
    AUTO_SANDBOXES Sandboxes backlogs = {0};
    backlog_list_paths(state, NULL, &backlogs);
    for (size_t i = 0; i < backlogs.count; i++) {
        AUTO_FREE char *unsent = unsent_path(backlogs.ids[i], sandbox);
        AUTO_FREE char *sent = sent_path(backlogs.ids[i], sandbox);
        unlink(unsent);
        unlink(sent);
    }
}
