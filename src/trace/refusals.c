#include "trace/refusals.h"

#include <stdlib.h>

#include "base/memory.h"

enum { TEXT_LIMIT = 512, LOOKBACK_LIMIT = 8192 };

typedef enum { TIME, HOST, METHOD, PATH, PURL, REASON, RULE, DETAIL, TEXT_COUNT } Text;

static const char *const TEXT_NAMES[TEXT_COUNT] = {"time", "host",   "method", "path",
                                                   "purl", "reason", "rule",   "detail"};

typedef struct Refusal {
    RecordType type;
    uint64_t seq, connection, request, port, count;
    uint64_t command;       /* or 0 */
    View texts[TEXT_COUNT]; /* owned */
} Refusal;

typedef struct LookbackSlot {
    uint64_t number, value;
} LookbackSlot;

static void remember(Lookback *lookback, uint64_t number, uint64_t value)
{
    while (lookback->count <= number % LOOKBACK_LIMIT)
        *APPEND(lookback->slots, lookback->count) = (LookbackSlot){0};
    lookback->slots[number % LOOKBACK_LIMIT] = (LookbackSlot){number, value};
}

/* 0 if it is not known. */
static uint64_t recall(const Lookback *lookback, uint64_t number)
{
    size_t slot = number % LOOKBACK_LIMIT;
    return number && slot < lookback->count && lookback->slots[slot].number == number
               ? lookback->slots[slot].value
               : 0;
}

void refusals_learn(Refusals *refusals, const Fields *record)
{
    uint64_t connection = fields_number(record, FIELD_CONNECTION);
    if (record->type == RECORD_REQUEST)
        remember(&refusals->connections, fields_number(record, FIELD_REQUEST), connection);
    if (record->type != RECORD_ATTRIBUTION || !connection)
        return;
    uint64_t command = fields_number(record, FIELD_COMMAND);
    remember(&refusals->commands, connection, command);
    for (size_t i = 0; i < refusals->count; i++)
        if (refusals->items[i].connection == connection)
            refusals->items[i].command = command;
}

static void set_text(Refusal *refusal, Text which, View text)
{
    text = view_first(text, TEXT_LIMIT);
    free((char *)refusal->texts[which].data);
    refusal->texts[which] = (View){text.length ? string_copy(text) : NULL, text.length};
}

static void withdraw(Refusals *refusals, size_t index)
{
    Refusal *refusal = &refusals->items[index];
    for (Text text = 0; text < TEXT_COUNT; text++)
        set_text(refusal, text, (View){0});
    memmove(refusal, refusal + 1, (--refusals->count - index) * sizeof *refusal);
}

static bool is_told_again(const Refusal *earlier, const Refusal *later, bool repeats)
{
    if (repeats)
        return earlier->type != later->type && earlier->connection == later->connection;
    bool is_anothers = earlier->command && later->command && earlier->command != later->command;
    return earlier->type == RECORD_DNS && !is_anothers && earlier->texts[HOST].length > 0 &&
           view_equals(earlier->texts[HOST], later->texts[HOST]);
}

void refusals_add(Refusals *refusals, uint64_t seq, View time, const Fields *record, bool repeats)
{
    if (repeats && record->type != RECORD_REQUEST)
        return;
    Refusal refusal = {
        .type = record->type,
        .seq = seq,
        .connection = fields_number(record, FIELD_CONNECTION),
        .request = fields_number(record, FIELD_REQUEST),
        .port = fields_number(record, FIELD_PORT),
        .count = fields_number(record, FIELD_COUNT),
    };
    if (!refusal.connection)
        refusal.connection = recall(&refusals->connections, refusal.request);
    refusal.command = recall(&refusals->commands, refusal.connection);
    set_text(&refusal, TIME, time);
    set_text(&refusal, HOST,
             fields_text(record, fields_have(record, FIELD_HOST) ? FIELD_HOST : FIELD_ADDRESS));
    set_text(&refusal, METHOD, fields_text(record, FIELD_METHOD));
    set_text(&refusal, PATH, fields_text(record, FIELD_PATH));
    set_text(&refusal, PURL, fields_text(record, FIELD_PURL));
    set_text(&refusal, REASON, fields_text(record, FIELD_REASON));
    set_text(&refusal, RULE, fields_text(record, FIELD_RULE));
    set_text(&refusal, DETAIL, fields_text(record, FIELD_DETAIL));

    for (size_t i = refusals->count; i-- > 0;) {
        if (is_told_again(&refusals->items[i], &refusal, repeats)) {
            withdraw(refusals, i);
            break;
        }
    }
    if (refusals->count == REFUSALS_KEPT) {
        refusals->last_forgotten = refusals->items[0].seq;
        withdraw(refusals, 0);
    }
    *APPEND(refusals->items, refusals->count) = refusal;
}

void refusals_name_package(Refusals *refusals, const Fields *package)
{
    uint64_t request = fields_number(package, FIELD_REQUEST);
    for (size_t i = 0; request && i < refusals->count; i++)
        if (refusals->items[i].request == request && !refusals->items[i].texts[PURL].length)
            set_text(&refusals->items[i], PURL, fields_text(package, FIELD_PURL));
}

static void json_refusal(Json *json, const Refusal *refusal)
{
    json_begin_object(json);
    json_number(json_key(json, "seq"), refusal->seq);
    json_string(json_key(json, "type"), schema_type_name(refusal->type));
    for (Text text = 0; text < TEXT_COUNT; text++)
        json_text_if_any(json, TEXT_NAMES[text], refusal->texts[text]);
    if (refusal->port)
        json_number(json_key(json, "port"), refusal->port);
    if (refusal->count > 1)
        json_number(json_key(json, "count"), refusal->count);
    json_end_object(json);
}

static bool is_wanted(const Refusal *refusal, RefusalsWanted wanted)
{
    return refusal->seq > wanted.after &&
           (!wanted.command ||
            (refusal->command ? refusal->command == wanted.command : wanted.ran_alone));
}

bool refusals_json(const Refusals *refusals, RefusalsWanted wanted, Json *json)
{
    size_t count = 0;
    json_begin_array(json);
    for (size_t i = 0; i < refusals->count; i++)
        if (is_wanted(&refusals->items[i], wanted) && count++ < wanted.most)
            json_refusal(json, &refusals->items[i]);
    json_end_array(json);
    return count <= wanted.most && refusals->last_forgotten <= wanted.after;
}

void refusals_free(Refusals *refusals)
{
    while (refusals->count > 0)
        withdraw(refusals, refusals->count - 1);
    free(refusals->items);
    free(refusals->commands.slots);
    free(refusals->connections.slots);
    *refusals = (Refusals){0};
}
