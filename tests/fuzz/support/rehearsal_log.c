/* What holds for a sandbox's log, whatever its sidecar and its guest have sent. */
#include "base/encoding.h"
#include "policy/words.h"
#include "support/output.h"
#include "support/rehearsal.h"
#include "trace/hash.h"

#define SIDECARS_TYPES \
    "process attribution dns packet connect connect.end request response package llm"

/* These hold weir's own words and digests, and are never searched for secrets: see schema.c. */
#define UNSEARCHED "reason protocol scheme sha256 published provider operation"

static bool is_unsearched(View key)
{
    View field = view_first(key, key.length - strlen("_base64"));
    return is_one_of(view_ends_with(key, VIEW("_base64")) ? field : key, UNSEARCHED);
}

static void check_value(const JsonValue *value)
{
    if (value->kind == JSON_STRING && !is_unsearched(value->key)) {
        AUTO_BUFFER Buffer decoded = {0};
        if (view_ends_with(value->key, VIEW("_base64")))
            base64_decode(&decoded, value->text);
        REQUIRE(!view_contains(value->text, VIEW(REHEARSAL_SECRET)));
        REQUIRE(!view_contains(buffer_view(&decoded), VIEW(REHEARSAL_SECRET)));
    }
    for (const JsonValue *inner = NULL; (inner = json_next(value, inner));) {
        REQUIRE(value->kind != JSON_OBJECT || json_find(value, inner->key) == inner);
        check_value(inner);
    }
}

typedef struct {
    uint64_t records, started, ended; /* the last two count commands */
    bool is_closed;
    Hash hash;
    Buffer output; /* the first command's, since the last gap */
} Tally;

/* Where the supervisor's records stand shows that no sidecar wrote one. */
static void check_type(const JsonValue *record, Tally *tally)
{
    View type = json_member_text(record, "type");
    uint64_t command = json_member_number(record, "command");
    REQUIRE(is_one_of(type, "sandbox.start") == (tally->records == 1));
    REQUIRE(!tally->is_closed || is_one_of(type, "seal"));
    if (is_one_of(type, "command.start")) {
        REQUIRE(command == ++tally->started);
    } else if (is_one_of(type, "command.output command.end")) {
        REQUIRE(command > 0 && command <= tally->started);
        tally->ended += is_one_of(type, "command.end");
    } else if (is_one_of(type, "policy")) {
        View text = json_member_text(record, "text");
        REQUIRE(view_equals(text, policy_resolved_text(rehearsal_policy(0))) ||
                view_equals(text, policy_resolved_text(rehearsal_policy(1))));
    } else {
        REQUIRE(is_one_of(type, SIDECARS_TYPES " sandbox.start sandbox.end seal"));
        tally->is_closed |= is_one_of(type, "sandbox.end");
    }
}

/* A secret that a command prints may lie across two records. */
static void check_output(const JsonValue *record, Tally *tally)
{
    if (json_member_number(record, "command") != 1)
        return;
    if (json_member(record, "omitted"))
        buffer_truncate(&tally->output, 0);
    if (is_one_of(json_member_text(record, "stream"), "stdout"))
        buffer_add(&tally->output, json_member_text(record, "output"));
    REQUIRE(!view_contains(buffer_view(&tally->output), VIEW(REHEARSAL_SECRET)));
}

void rehearsal_check_log(View log)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    Tally tally = {.hash = hash_origin()};
    REQUIRE(view_ends_with(log, VIEW("\n")));
    for (View line; view_next(&log, '\n', &line);) {
        require_printable(line);
        const JsonValue *record = json_read(&tree, line, &(Error){0});
        REQUIRE(record && json_member_number(record, "seq") == ++tally.records);
        REQUIRE(view_equals(json_member_text(record, "prev"), hash_view(&tally.hash)));
        tally.hash = hash_of(line);
        check_value(record);
        check_type(record, &tally);
        check_output(record, &tally);
    }
    buffer_free(&tally.output);
    REQUIRE(tally.is_closed && tally.ended == tally.started);
}
