/*
 * A batch is all or nothing. Its lines are made in memory on a copy of the chain's head, and the
 * head moves only when they are written. So after any failure the log can still be finished.
 *
 * Rotating renames nothing. A full part is sealed, and the next is created when there is something
 * to write in it. A kill at any point thus leaves an ordinary cut log, whose last part may be
 * empty.
 */
#include "trace/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/ledger.h"
#include "trace/schema.h"
#include "trace/store.h"
#include "trace/timestamp.h"

enum { ROOM_FOR_ENDING = 4 * KIB, LINES_KEPT = 1 * MIB };

typedef struct {
    uint64_t records;
    Hash hash; /* of the last of them */
} Head;

struct Log {
    char *sandbox, *path, *ledger_path;
    int fd;   /* of the last part; -1 once nothing more can be written */
    int lock; /* the first part, once it is no longer the last */
    Key *key;
    Summary *summary;
    const Redactor *redactor;
    uint64_t size, limit;
    uint64_t part_size, part_limit;
    Head head;
    uint64_t sealed; /* how many records the last seal covers, with itself */
    Timestamp timestamp;
    Buffer lines; /* being made; kept between batches for its storage */
};

/* Where in the log a batch goes. */
typedef enum { PLACE_BODY, PLACE_CLOSING } Place;

static void begin_line(Log *log, const Head *head, View time, RecordType type)
{
    _Static_assert(STORE_FORMAT == 1, "it is spelled out below");
    Buffer *out = &log->lines;
    buffer_add(out, VIEW("{\"v\":1,\"seq\":"));
    buffer_add_number(out, head->records + 1);
    buffer_add(out, VIEW(",\"time\":\""));
    buffer_add(out, time);
    buffer_add(out, VIEW("\",\"type\":\""));
    buffer_add(out, schema_type_name(type));
    buffer_add(out, VIEW("\",\"sandbox\":\""));
    buffer_add(out, view_of(log->sandbox));
    buffer_add_byte(out, '"');
}

static void add_prev(Log *log, const Head *head)
{
    buffer_add(&log->lines, VIEW(",\"prev\":\""));
    buffer_add(&log->lines, hash_view(&head->hash));
    buffer_add_byte(&log->lines, '"');
}

static void end_line(Log *log, Head *head, size_t start)
{
    head->hash = hash_of(view_after(buffer_view(&log->lines), start));
    head->records++;
    buffer_add_byte(&log->lines, '\n');
}

static bool is_in_place(RecordType type, bool first_of_log, bool last_of_log)
{
    return type != RECORD_SEAL && (type == RECORD_SANDBOX_START) == first_of_log &&
           (type == RECORD_SANDBOX_END) == last_of_log;
}

static bool has_secrets(const Log *log)
{
    return log->redactor && !redactor_is_empty(log->redactor);
}

/* A record that redaction has changed is checked again, since a field may be JSON. */
static bool take_record(const Log *log, View *batch, Author author, Fields *fields, Error *error)
{
    View again = *batch;
    if (!schema_take(batch, author, fields, error))
        return false;
    return !has_secrets(log) || !schema_redact(fields, log->redactor) ||
           schema_take(&again, author, fields, error);
}

static bool make_lines(Log *log, Head *head, View batch, Author author, Place place, View time,
                       Error *error)
{
    buffer_truncate(&log->lines, 0);
    do {
        Fields fields;
        if (!take_record(log, &batch, author, &fields, error))
            return false;
        if (!is_in_place(fields.type, head->records == 0, place == PLACE_CLOSING && !batch.length))
            return fail(error, "a %s record is out of place", schema_type_name(fields.type).data);

        size_t start = buffer_length(&log->lines);
        begin_line(log, head, time, fields.type);
        schema_add_members(&log->lines, &fields);
        add_prev(log, head);
        buffer_add_byte(&log->lines, '}');
        end_line(log, head, start);

        size_t length = buffer_length(&log->lines);
        if (length - start > STORE_LINE_LIMIT)
            return fail(error, "a record is larger than the limit of %d bytes", STORE_LINE_LIMIT);
        if (place != PLACE_CLOSING && log->size + length + ROOM_FOR_ENDING > log->limit)
            return fail(error, "the log is full: limits.log is %" PRIu64 " bytes", log->limit);
    } while (batch.length > 0);
    return true;
}

static bool is_part_full(const Log *log)
{
    return log->part_size >= log->part_limit;
}

static bool move_to_part(Log *log, uint64_t first, int flags, Error *error)
{
    AUTO_FREE char *path = store_part_path(log->path, first);
    int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC | flags, 0600);
    if (fd < 0)
        return fail_errno(error, "cannot open %s", path);
    if (log->lock < 0)
        log->lock = fd_take(&log->fd);
    fd_close(&log->fd);
    log->fd = fd;
    log->part_size = 0;
    return true;
}

static bool rotate(Log *log, Error *error)
{
    AUTO_FREE char *folder = store_parts_path(log->path);
    return folder_make(folder, 0700, error) &&
           move_to_part(log, log_next_seq(log), O_CREAT | O_EXCL, error);
}

static bool write_lines(Log *log, const Head *head, Error *error)
{
    if (log->fd < 0)
        return fail(error, "%s is closed", log->path);
    if (is_part_full(log) && log->sealed == log->head.records && !rotate(log, error))
        return false;
    if (!fd_write_all(log->fd, buffer_view(&log->lines))) {
        fail_errno(error, "cannot write %s", log->path);
        /* A torn line can be read past only if it stays the last. */
        if (ftruncate(log->fd, (off_t)log->part_size) != 0)
            fd_close(&log->fd);
        return false;
    }
    log->size += buffer_length(&log->lines);
    log->part_size += buffer_length(&log->lines);
    log->head = *head;
    summary_set_head(log->summary, head->records, &head->hash);
    if (log->lines.capacity > LINES_KEPT)
        buffer_free(&log->lines);
    return true;
}

static bool append(Log *log, View batch, Author author, Place place, Error *error)
{
    AUTO_BUFFER Buffer redacted = {0};
    if (has_secrets(log)) {
        buffer_add(&redacted, batch);
        batch = buffer_view(&redacted);
    }
    Head head = log->head;
    uint64_t seq = log_next_seq(log);
    View time = timestamp_format(&log->timestamp, clock_wall());
    if (!make_lines(log, &head, batch, author, place, time, error) ||
        !write_lines(log, &head, error))
        return false;
    Fields fields;
    for (; batch.length > 0 && schema_take(&batch, author, &fields, error); seq++)
        summary_count(log->summary, seq, time, &fields);
    return true;
}

static bool sync_log(const Log *log, Error *error)
{
    return fdatasync(log->fd) == 0 || fail_errno(error, "cannot sync %s", log->path);
}

static bool enter(const Log *log, int ledger, const char *type, Error *error)
{
    LedgerEntry entry = {type, log->sandbox, log->head.records, log->head.hash, NULL};
    return ledger_append(ledger, log->key, &entry, error) ||
           fail_while(error, "%s", log->ledger_path);
}

static bool sync_ledger(const Log *log, int ledger, Error *error)
{
    flock(ledger, LOCK_UN); /* other runs need not wait for the disk */
    return fdatasync(ledger) == 0 || fail_errno(error, "cannot sync %s", log->ledger_path);
}

/*
 * Under the ledger's lock, so that no reader finds the file without its entry. The opening reaches
 * the disk before the entry, and that before any later record, or a power cut would look like an
 * edit.
 */
static bool open_file(Log *log, View opening, Error *error)
{
    AUTO_CLOSE int ledger = ledger_lock(log->ledger_path, error);
    if (ledger < 0)
        return false;
    log->fd = open(log->path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (log->fd < 0)
        return fail_errno(error, "cannot create %s", log->path);
    if (TEMP_FAILURE_RETRY(flock(log->fd, LOCK_EX)) != 0)
        fail_errno(error, "cannot lock %s", log->path);
    else if (append(log, opening, AUTHOR_SUPERVISOR, PLACE_BODY, error) && sync_log(log, error) &&
             enter(log, ledger, LEDGER_START, error))
        return sync_ledger(log, ledger, error);
    unlink(log->path);
    return false;
}

static Log *log_new(const char *state, const char *sandbox, uint64_t limit,
                    const Redactor *redactor)
{
    Log *log = NEW(Log);
    *log = (Log){
        .sandbox = string_copy(view_of(sandbox)),
        .path = store_log_path(state, sandbox),
        .ledger_path = store_ledger_path(state),
        .fd = -1,
        .lock = -1,
        .redactor = redactor,
        .limit = limit,
        .part_limit = UINT64_MAX,
        .head.hash = hash_origin(),
    };
    log->summary = summary_new(log->sandbox, log->path);
    return log;
}

Log *log_create(const char *state, const char *sandbox, uint64_t limit, const Redactor *redactor,
                View opening, Error *error)
{
    if (!store_is_sandbox_id(view_of(sandbox))) {
        fail(error, "\"%s\" cannot name a sandbox", sandbox);
        return NULL;
    }
    if (!store_make_logs(state, error))
        return NULL;
    Log *log = log_new(state, sandbox, limit, redactor);
    log->key = key_of_host(state, error);
    if (log->key && open_file(log, opening, error))
        return log;
    log_free(log);
    return NULL;
}

void log_rotate_at(Log *log, uint64_t size)
{
    log->part_limit = size;
}

uint64_t log_next_seq(const Log *log)
{
    return log->head.records + 1;
}

Hash log_last_hash(const Log *log)
{
    return log->head.hash;
}

bool log_append(Log *log, View batch, Author author, Error *error)
{
    return batch.length == 0 || (append(log, batch, author, PLACE_BODY, error) &&
                                 (!is_part_full(log) || log_seal(log, error)));
}

bool log_seal(Log *log, Error *error)
{
    if (log->sealed == log->head.records)
        return true;
    Head head = log->head;
    buffer_truncate(&log->lines, 0);
    begin_line(log, &head, timestamp_format(&log->timestamp, clock_wall()), RECORD_SEAL);
    add_prev(log, &head);
    if (!key_sign_line(log->key, &log->lines, error))
        return false;
    end_line(log, &head, 0);
    if (!write_lines(log, &head, error))
        return false;
    log->sealed = head.records;
    return sync_log(log, error);
}

static bool complete_ledger(const Log *log, Error *error)
{
    AUTO_CLOSE int ledger = ledger_lock(log->ledger_path, error);
    return ledger >= 0 && enter(log, ledger, LEDGER_END, error) && sync_ledger(log, ledger, error);
}

bool log_finish(Log *log, View closing, Error *error)
{
    bool finished = append(log, closing, AUTHOR_SUPERVISOR, PLACE_CLOSING, error) &&
                    log_seal(log, error) && complete_ledger(log, error);
    fd_close(&log->fd);
    fd_close(&log->lock);
    return finished;
}

static bool reopen(Log *log, const LogTail *tail, Error *error)
{
    log->fd = open(log->path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    if (log->fd < 0 || flock(log->fd, LOCK_EX | LOCK_NB) != 0)
        return fail_errno(error, "cannot take over %s", log->path);
    if (tail->part > 1 && !move_to_part(log, tail->part, 0, error))
        return false;
    if (lseek(log->fd, 0, SEEK_END) != (off_t)(tail->size + tail->torn))
        return fail(error, "%s has changed since it was verified", log->path);
    log->part_size = tail->size;
    log->head = (Head){tail->records, tail->hash};
    return ftruncate(log->fd, (off_t)tail->size) == 0 ||
           fail_errno(error, "cannot write %s", log->path);
}

bool log_mend(const char *state, const char *sandbox, const LogTail *tail, View closing,
              Error *error)
{
    Log *log = log_new(state, sandbox, UINT64_MAX, NULL);
    log->key = key_of_host(state, error);
    bool mended =
        log->key && reopen(log, tail, error) &&
        (closing.length > 0 ? log_finish(log, closing, error) : complete_ledger(log, error));
    log_free(log);
    return mended;
}

const Summary *log_summary(const Log *log)
{
    return log->summary;
}

void log_free(Log *log)
{
    if (!log)
        return;
    fd_close(&log->fd);
    fd_close(&log->lock);
    key_free(log->key);
    summary_free(log->summary);
    buffer_free(&log->lines);
    free(log->sandbox);
    free(log->path);
    free(log->ledger_path);
    free(log);
}
