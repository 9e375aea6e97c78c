#include "audit/verify/verify_log.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "trace/reader.h"
#include "trace/schema.h"
#include "trace/store.h"

typedef struct {
    const Expected *expected;
    const Key *key;
    Finding *finding;
    Reader *reader;
    JsonTree *tree;
    uint64_t good;   /* the last record that has passed */
    Hash hash;       /* of that record */
    uint64_t sealed; /* the last good seal */
    uint64_t ending; /* the sandbox.end */
} Walk;

enum { OPENING_RECORDS = 2 }; /* which are written before the ledger lists a log */

#define DAMAGED(walk, line, ...) found((walk)->finding, FINDING_DAMAGED, (line), __VA_ARGS__)

static bool is_type(const JsonValue *record, RecordType type)
{
    return view_equals(json_member_text(record, "type"), schema_type_name(type));
}

static bool is_complete(const Walk *walk)
{
    return walk->ending > 0 && walk->sealed > walk->ending;
}

/* Whether the last record is signed, by itself or in the ledger, and with it all before it. */
static bool is_vouched(const Walk *walk)
{
    return walk->good == walk->sealed || walk->good == walk->expected->start.seq;
}

bool verify_key_is_known(const JsonValue *record, const Key *keys, Error *error)
{
    View id = json_member_text(record, "key");
    if (key_find(keys, id))
        return true;
    AUTO_BUFFER Buffer name = {0};
    text_add_printable(&name, view_first(id, key_id(keys).length));
    return fail(error, "it names another signing key: it was forged, or --key must give key %s",
                buffer_string(&name));
}

/* Whether a signature or the next record vouches for `line` once its `prev` is put right. */
static bool only_prev_changed(Walk *walk, View line, const JsonValue *record)
{
    View prev = json_member_text(record, "prev"), right = hash_view(&walk->hash);
    AUTO_BUFFER Buffer mended = {0};
    buffer_add(&mended, line);
    char *place = prev.length != right.length
                      ? NULL
                      : memmem(buffer_data(&mended), line.length, prev.data, prev.length);
    if (!place)
        return true;
    memcpy(place, right.data, right.length);
    if (is_type(record, RECORD_SEAL))
        return key_signed_line(walk->key, buffer_view(&mended));

    View next;
    Error ignored;
    Hash hash = hash_of(buffer_view(&mended));
    return reader_next(walk->reader, &next, &ignored) == READ_LINE &&
           view_contains(next, hash_view(&hash));
}

/* A broken link lies between two records. Either may be the one that changed. */
static bool blame_link(Walk *walk, View line, const JsonValue *record)
{
    if (is_vouched(walk) || only_prev_changed(walk, line, record))
        return DAMAGED(walk, walk->good + 1, "edited: its `prev` is not the last record's hash");
    return DAMAGED(walk, walk->good, "edited: its hash is not the next record's `prev`");
}

static bool check_place(Walk *walk, View line, const JsonValue *record)
{
    uint64_t seq = walk->good + 1, stated = json_member_number(record, "seq");
    if (json_member_number(record, "v") != STORE_FORMAT)
        return DAMAGED(walk, seq, "not of format %d: edited, or from a later weir", STORE_FORMAT);
    if (!view_equals(json_member_text(record, "sandbox"), view_of(walk->expected->sandbox)))
        return DAMAGED(walk, seq, "it belongs to another sandbox: edited, or the file was swapped");
    if (stated != seq)
        return DAMAGED(walk, seq,
                       "seq %" PRIu64 " stands in its place: records were removed, added or moved",
                       stated);
    return view_equals(json_member_text(record, "prev"), hash_view(&walk->hash)) ||
           blame_link(walk, line, record);
}

static bool check_seal(Walk *walk, View line, const JsonValue *record)
{
    uint64_t seq = walk->good + 1;
    if (key_signed_line(walk->key, line)) {
        walk->sealed = seq;
        return true;
    }
    Error error;
    if (!verify_key_is_known(record, walk->key, &error))
        return DAMAGED(walk, seq, "%s", error.message);
    return DAMAGED(walk, seq,
                   "bad signature: this seal was edited, or the chain was rewritten somewhere from "
                   "seq %" PRIu64 " on",
                   MAX(walk->sealed, walk->expected->start.seq) + 1);
}

static bool check_anchor(Walk *walk, const Anchor *anchor)
{
    return anchor->seq != walk->good ||
           view_equals(hash_view(&anchor->hash), hash_view(&walk->hash)) ||
           DAMAGED(walk, walk->good,
                   "its hash is not the ledger's: it was edited, or the chain up to it rewritten");
}

static void note_ending(Walk *walk, const JsonValue *record)
{
    walk->ending = walk->good;
    if (view_equals(json_member_text(record, "cause"), VIEW(CAUSE_RECOVERED))) {
        AUTO_BUFFER Buffer detail = {0};
        text_add_printable(&detail, json_member_text(record, "detail"));
        found(walk->finding, FINDING_INTACT, walk->good, "closed by `weir serve`: %s",
              buffer_string(&detail));
    }
}

/*
 * A prune that was killed leaves some of its parts. Each of those ends in a seal, which vouches
 * for it wherever it begins.
 */
static bool cross_gap(Walk *walk, const JsonValue *record)
{
    const Expected *expected = walk->expected;
    uint64_t last = walk->reader->part - 1;
    if (!expected->is_removed && last > expected->pruned.seq)
        return DAMAGED(walk, 0,
                       "seq %" PRIu64 " to %" PRIu64
                       " are missing, and were not pruned: a part was "
                       "deleted, cut or renamed",
                       MAX(walk->good, expected->pruned.seq) + 1, last);
    if (walk->good < expected->start.seq || !is_vouched(walk))
        return DAMAGED(walk, walk->good + 1, "this part was cut, or lines were added to it");
    View prev = json_member_text(record, "prev");
    if (last == expected->pruned.seq) {
        walk->hash = expected->pruned.hash;
        walk->sealed = last;
    } else if (prev.length == sizeof(Hash)) {
        memcpy(walk->hash.digits, prev.data, prev.length);
    }
    walk->finding->pruned += last - walk->good;
    walk->good = last;
    return true;
}

static bool check_seam(Walk *walk, const JsonValue *record)
{
    const Reader *reader = walk->reader;
    if (reader->skipped > 0)
        return cross_gap(walk, record);
    return reader->number == walk->good + 1 ||
           DAMAGED(walk, 0, "a part begins at seq %" PRIu64 ", which the one before it holds",
                   reader->part);
}

static bool check_line(Walk *walk, View line)
{
    Error error;
    const JsonValue *record = json_read(walk->tree, line, &error);
    if (!record)
        return DAMAGED(walk, walk->good + 1, "not JSON: %s", error.message);
    if (walk->reader->is_torn)
        return DAMAGED(walk, walk->good + 1, "its line end was removed");
    if (!check_seam(walk, record) || !check_place(walk, line, record) ||
        (is_type(record, RECORD_SEAL) && !check_seal(walk, line, record)))
        return false;
    walk->good++;
    walk->hash = hash_of(line);
    if (is_type(record, RECORD_SANDBOX_END))
        note_ending(walk, record);
    return check_anchor(walk, &walk->expected->start) &&
           check_anchor(walk, &walk->expected->pruned) && check_anchor(walk, &walk->expected->end);
}

static void conclude_unfinished(Walk *walk, size_t torn)
{
    uint64_t vouched = MAX(walk->sealed, walk->expected->start.seq);
    const Reader *reader = walk->reader;
    walk->finding->tail =
        (LogTail){walk->good, walk->hash, reader->part, reader->size - torn, torn};
    walk->finding->signed_records = vouched;
    if (walk->expected->running)
        found(walk->finding, FINDING_RUNNING, 0,
              "still running: %" PRIu64 " records so far, signed up to seq %" PRIu64, walk->good,
              vouched);
    else if (is_complete(walk))
        DAMAGED(walk, 0,
                "the log is complete, but the ledger lacks its end: the ledger was cut, or weir "
                "was killed just before it wrote there");
    else
        found(walk->finding, FINDING_CUT, walk->good + 1,
              "weir was killed, or lost its disk, before it finished: the log is cut %s seq "
              "%" PRIu64 ", and signed up to seq %" PRIu64,
              torn ? "in the middle of" : "after", walk->good + (torn > 0), vouched);
}

static void conclude_removed(Walk *walk)
{
    found(walk->finding, FINDING_PRUNED, 0, "removed by `weir log prune` at %s%s",
          walk->expected->time, walk->expected->had_fault ? ", though it was cut or damaged" : "");
    walk->finding->had_fault = walk->expected->had_fault;
}

static void conclude(Walk *walk, size_t torn)
{
    const Expected *expected = walk->expected;
    uint64_t due = MAX(MAX(expected->start.seq, expected->end.seq), expected->pruned.seq + 1);
    if (expected->is_removed && is_vouched(walk) && torn == 0)
        conclude_removed(walk);
    else if (expected->is_removed)
        DAMAGED(walk, 0,
                "it was pruned, but unsigned records are there; prune again to remove them");
    else if (walk->good < due && expected->start.seq > 0)
        DAMAGED(walk, walk->good + 1,
                "the tail was cut off: the ledger counts %" PRIu64 " records, and %" PRIu64
                " are left",
                due, walk->good);
    else if (due == 1 && expected->start.seq == 0 && walk->good + (torn > 0) <= OPENING_RECORDS)
        found(walk->finding, FINDING_CUT, 0,
              "weir was killed as it began this log, before the ledger listed it or anything ran");
    else if (expected->start.seq == 0)
        DAMAGED(walk, 0, "the ledger has no valid entry for this log's start");
    else if (walk->reader->number != walk->good + (torn > 0))
        DAMAGED(walk, 0,
                "the last part does not follow seq %" PRIu64 ": a part was deleted or added",
                walk->good);
    else if (expected->end.seq == 0)
        conclude_unfinished(walk, torn);
    else
        walk->finding->records = walk->good - walk->finding->pruned;
}

static bool check_next(Walk *walk)
{
    View line;
    Error error;
    ReadStatus status = reader_next(walk->reader, &line, &error);
    if (status == READ_FAILED)
        return DAMAGED(walk, walk->good + 1, "%s", error.message);
    if (status != READ_END && is_complete(walk))
        return DAMAGED(walk, walk->good + 1, "appended after the final seal");
    if (status == READ_LINE)
        return check_line(walk, line);
    conclude(walk, status == READ_TORN ? line.length : 0);
    return false;
}

Finding verify_log(const char *path, const Expected *expected, const Key *key)
{
    Finding finding = {.path = path, .sandbox = expected->sandbox, .part = 1};
    AUTO_JSON_TREE JsonTree tree = {0};
    AUTO_READER Reader reader;
    Walk walk = {expected, key, &finding, &reader, &tree, .hash = hash_origin()};
    Error error;
    if (reader_open(&reader, path, &error))
        while (check_next(&walk))
            continue;
    else if (errno != ENOENT)
        DAMAGED(&walk, 0, "%s", error.message);
    else if (expected->is_removed)
        conclude_removed(&walk);
    else
        DAMAGED(&walk, 0, "deleted: the ledger lists this log");
    for (size_t i = 0; i < reader.parts.count && reader.parts.firsts[i] <= finding.line; i++)
        finding.part = reader.parts.firsts[i];
    return finding;
}
