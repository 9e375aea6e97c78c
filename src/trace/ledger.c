#include "trace/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json_read.h"
#include "base/text.h"
#include "trace/reader.h"
#include "trace/shared_key.h"
#include "trace/store.h"
#include "trace/timestamp.h"

int ledger_lock(const char *path, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) != 0) {
        fail_errno(error, "cannot lock %s", path);
        return -1;
    }
    return fd_take(&fd);
}

static bool check_format(View last_line, Error *error)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    uint64_t format = json_member_number(json_read(&tree, last_line, &(Error){0}), "v");
    return format <= STORE_FORMAT ||
           fail(error, "it has format %" PRIu64 ", so use a later weir, or another --state",
                format);
}

static bool check_key(View last_line, const Key *key, Error *error)
{
    View earlier = key_named_by(last_line);
    if (earlier.length == 0 || view_equals(earlier, key_id(key)))
        return true;
    AUTO_BUFFER Buffer id = {0};
    text_add_printable(&id, earlier);
    return fail(error,
                "it is signed with key %s, but %s has key %.*s; a state folder keeps one key, so "
                "use that key, or another --state",
                buffer_string(&id), shared_key_source() ?: "the folder", VIEW_ARGS(key_id(key)));
}

/* Hashes the last whole line, and drops what follows it. Only those pages are read. */
static bool find_end(int ledger, const Key *key, Hash *last, Error *error)
{
    View text, line;
    if (!fd_map(ledger, &text))
        return fail_errno(error, "cannot read the ledger");
    size_t end = reader_last_line(text, &line);
    *last = end > 0 ? hash_of(line) : hash_origin();
    bool is_ours = check_format(line, error) && check_key(line, key, error);
    fd_unmap(text);
    return is_ours && (end == text.length || ftruncate(ledger, (off_t)end) == 0 ||
                       fail_errno(error, "cannot write the ledger"));
}

bool ledger_append(int ledger, const Key *key, const LedgerEntry *entry, Error *error)
{
    Hash last;
    if (!find_end(ledger, key, &last, error))
        return false;

    Timestamp timestamp = {0};
    View time = timestamp_format(&timestamp, clock_wall());
    AUTO_BUFFER Buffer line = {0};
    buffer_format(&line,
                  "{\"v\":%d,\"time\":\"%.*s\",\"type\":\"%s\",\"sandbox\":\"%s\","
                  "\"records\":%" PRIu64 ",\"hash\":\"%.*s\"",
                  STORE_FORMAT, VIEW_ARGS(time), entry->type, entry->sandbox, entry->records,
                  VIEW_ARGS(hash_view(&entry->hash)));
    if (entry->fault)
        buffer_format(&line, ",\"fault\":\"%s\"", entry->fault);
    buffer_format(&line, ",\"prev\":\"%.*s\"", VIEW_ARGS(hash_view(&last)));
    if (!key_sign_line(key, &line, error))
        return false;
    buffer_add_byte(&line, '\n');
    if (fd_write_all(ledger, buffer_view(&line)))
        return true;
    fail_errno(error, "cannot write the ledger");
    find_end(ledger, key, &last, &(Error){0}); /* to drop the part that was written */
    return false;
}
