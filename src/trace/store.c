#include "trace/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"

#define LOG_SUFFIX ".jsonl"
#define LEDGER_NAME "ledger.jsonl"
#define LOGS_NAME "logs"

enum { ID_LIMIT = 64, PART_DIGITS = 12 };

char *store_key_path(const char *state)
{
    return string_format("%s/signing-key.pem", state);
}

char *store_ledger_path(const char *state)
{
    return string_format("%s/" LEDGER_NAME, state);
}

static View without_suffix(View name)
{
    return view_first(name, name.length - strlen(LOG_SUFFIX));
}

static int is_log(const struct dirent *entry)
{
    View name = view_of(entry->d_name);
    return view_ends_with(name, VIEW(LOG_SUFFIX)) && store_is_sandbox_id(without_suffix(name)) &&
           !view_equals(name, VIEW(LEDGER_NAME));
}

static bool holds_a_log(const char *folder)
{
    AUTO_LISTING DIR *listing = opendir(folder);
    for (const struct dirent *entry; (entry = listing_next(listing));)
        if (is_log(entry))
            return true;
    return false;
}

char *store_logs_path(const char *state)
{
    AUTO_FREE char *usual = string_format("%s/" LOGS_NAME, state);
    return string_copy(view_of(access(usual, F_OK) != 0 && holds_a_log(state) ? state : usual));
}

bool store_make_logs(const char *state, Error *error)
{
    AUTO_FREE char *folder = string_format("%s/" LOGS_NAME, state);
    return folder_make(folder, 0700, error);
}

char *store_log_path(const char *state, const char *sandbox)
{
    AUTO_FREE char *folder = store_logs_path(state);
    return string_format("%s/%s" LOG_SUFFIX, folder, sandbox);
}

bool store_is_sandbox_id(View id)
{
    for (size_t i = 0; i < id.length; i++) {
        char byte = ascii_lower(id.data[i]);
        if (!(byte >= 'a' && byte <= 'z') && !(byte >= '0' && byte <= '9') && byte != '-' &&
            byte != '_')
            return false;
    }
    return id.length > 0 && id.length <= ID_LIMIT;
}

bool store_list(const char *state, Sandboxes *sandboxes, Error *error)
{
    AUTO_FREE char *folder = store_logs_path(state);
    struct dirent **entries;
    int count = scandir(folder, &entries, is_log, alphasort);
    if (count < 0)
        return errno == ENOENT || fail_errno(error, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        View id = without_suffix(view_of(entries[i]->d_name));
        *APPEND(sandboxes->ids, sandboxes->count) = string_copy(id);
        free(entries[i]);
    }
    free(entries);
    return true;
}

void sandboxes_free(Sandboxes *sandboxes)
{
    for (size_t i = 0; i < sandboxes->count; i++)
        free(sandboxes->ids[i]);
    free(sandboxes->ids);
    *sandboxes = (Sandboxes){0};
}

char *store_parts_path(const char *log_path)
{
    return string_format("%.*s.parts", VIEW_ARGS(without_suffix(view_of(log_path))));
}

char *store_part_path(const char *log_path, uint64_t first)
{
    if (first == 1)
        return string_copy(view_of(log_path));
    AUTO_FREE char *folder = store_parts_path(log_path);
    return string_format("%s/%0*" PRIu64 LOG_SUFFIX, folder, PART_DIGITS, first);
}

bool store_list_parts(const char *log_path, Parts *parts, Error *error)
{
    *APPEND(parts->firsts, parts->count) = 1;
    AUTO_FREE char *folder = store_parts_path(log_path);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    if (count < 0)
        return errno == ENOENT || fail_errno(error, "cannot list %s", folder);
    for (int i = 0; i < count; i++) {
        View name = view_of(entries[i]->d_name), digits = without_suffix(name);
        uint64_t first;
        if (view_ends_with(name, VIEW(LOG_SUFFIX)) && digits.length == PART_DIGITS &&
            view_to_number(digits, &first) && first > 1)
            *APPEND(parts->firsts, parts->count) = first;
        free(entries[i]);
    }
    free(entries);
    return true;
}

void parts_free(Parts *parts)
{
    free(parts->firsts);
    *parts = (Parts){0};
}

bool store_is_being_written(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

int store_lock_logs(const char *state, int kind)
{
    AUTO_FREE char *folder = store_logs_path(state);
    return folder_lock(AT_FDCWD, folder, kind);
}
