/*
 * One refusal can leave three records: the lookup of the name, the dial that the guard refused,
 * and the request that needed it. The summary counts it once.
 */
#include "trace/summary.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"
#include "trace/pairing.h"
#include "trace/store.h"

enum { TALLY_LIMIT = 100, TEXT_LIMIT = 256, PAIRING_SLOTS = 1024, LINES_SHOWN = 5 };

/* All that had one type of outcome at one destination. The rule and detail are the first one's. */
typedef struct {
    Buffer host, reason, rule, detail;
    uint64_t port, count;
    RecordType type;
    bool superseded; /* a name whose use was refused too, and is counted there */
} Tally;

typedef struct {
    Tally items[TALLY_LIMIT];
    size_t used;
    uint64_t unlisted; /* what came when there was no room */
} Tallies;

struct Summary {
    const char *sandbox, *log_path;
    uint64_t records;
    Hash last_hash;
    uint64_t failed, bytes_sent, bytes_received;
    Buffer exposed; /* the names of credentials, each with a NUL at its end */
    Tallies allowed, observed, refused, names;
    Refusals latest;
    Pairing pairings[PAIRING_SLOTS];
};

Summary *summary_new(const char *sandbox, const char *log_path)
{
    Summary *summary = NEW(Summary);
    summary->sandbox = sandbox;
    summary->log_path = log_path;
    return summary;
}

static void tallies_free(Tallies *tallies)
{
    for (Tally *tally = tallies->items; tally < tallies->items + tallies->used; tally++) {
        buffer_free(&tally->host);
        buffer_free(&tally->reason);
        buffer_free(&tally->rule);
        buffer_free(&tally->detail);
    }
}

void summary_free(Summary *summary)
{
    tallies_free(&summary->allowed);
    tallies_free(&summary->observed);
    tallies_free(&summary->refused);
    tallies_free(&summary->names);
    refusals_free(&summary->latest);
    buffer_free(&summary->exposed);
    free(summary);
}

void summary_set_head(Summary *summary, uint64_t records, const Hash *last)
{
    summary->records = records;
    summary->last_hash = *last;
}

uint64_t summary_records(const Summary *summary)
{
    return summary->records;
}

const Refusals *summary_refusals(const Summary *summary)
{
    return &summary->latest;
}

static View kept_text(const Fields *record, RecordField field)
{
    return view_first(fields_text(record, field), TEXT_LIMIT);
}

static View host_of(const Fields *record)
{
    return kept_text(record, fields_have(record, FIELD_HOST) ? FIELD_HOST : FIELD_ADDRESS);
}

/* NULL when there is none and no room for one. */
static Tally *tally_for(Tallies *tallies, const Fields *record)
{
    View host = host_of(record), reason = kept_text(record, FIELD_REASON);
    uint64_t port = fields_number(record, FIELD_PORT);
    Tally *tally = tallies->items;
    for (; tally < tallies->items + tallies->used; tally++)
        if (tally->port == port && view_equals(buffer_view(&tally->host), host) &&
            view_equals(buffer_view(&tally->reason), reason))
            return tally;
    if (tallies->used == TALLY_LIMIT)
        return NULL;
    tallies->used++;
    *tally = (Tally){.port = port, .type = record->type};
    buffer_add(&tally->host, host);
    buffer_add(&tally->reason, reason);
    buffer_add(&tally->rule, kept_text(record, FIELD_RULE));
    buffer_add(&tally->detail, kept_text(record, FIELD_DETAIL));
    return tally;
}

static void add_to(Tallies *tallies, Tally *tally, uint64_t count)
{
    *(tally ? &tally->count : &tallies->unlisted) += count;
}

static bool pairs_up(Summary *summary, const Fields *record, const Tally *tally)
{
    return fields_have(record, FIELD_CONNECTION) &&
           pairing_repeats(summary->pairings, PAIRING_SLOTS,
                           fields_number(record, FIELD_CONNECTION), tally, record->type);
}

static void count_refusal(Summary *summary, uint64_t seq, View time, const Fields *record)
{
    for (size_t i = 0; i < summary->names.used; i++) {
        Tally *name = &summary->names.items[i];
        name->superseded |= view_equals(buffer_view(&name->host), host_of(record));
    }
    Tally *tally = tally_for(&summary->refused, record);
    bool repeats = pairs_up(summary, record, tally);
    refusals_add(&summary->latest, seq, time, record, repeats);
    if (!repeats)
        add_to(&summary->refused, tally, MAX(fields_number(record, FIELD_COUNT), 1));
}

/* Clients ask for several types of address at once, so a name counts once. */
static void count_denied_name(Summary *summary, uint64_t seq, View time, const Fields *record)
{
    refusals_add(&summary->latest, seq, time, record, false);
    Tally *name = tally_for(&summary->names, record);
    if (name)
        name->count = 1;
    else
        summary->names.unlisted++;
}

/* Its lookup and its dial say the same as the request. */
static void count_observed(Summary *summary, const Fields *record)
{
    if (record->type == RECORD_REQUEST)
        add_to(&summary->observed, tally_for(&summary->observed, record), 1);
}

void summary_count(Summary *summary, uint64_t seq, View time, const Fields *record)
{
    refusals_learn(&summary->latest, record);
    buffer_add(&summary->exposed, fields_text(record, FIELD_EXPOSED));
    bool denied = view_equals(fields_text(record, FIELD_VERDICT), VIEW("deny"));
    /* A refused package repeats the verdict of its request or its response. */
    if (record->type == RECORD_PACKAGE) {
        if (denied)
            refusals_name_package(&summary->latest, record);
        return;
    }
    /* Only a tunnel has a connect.end, which stands for both a request and its response. */
    bool tunnel = record->type == RECORD_CONNECT_END;
    if (fields_have(record, FIELD_NOT_ENFORCED))
        count_observed(summary, record);
    else if (denied && record->type == RECORD_DNS && fields_have(record, FIELD_HOST))
        count_denied_name(summary, seq, time, record);
    else if (denied)
        count_refusal(summary, seq, time, record);
    else if (tunnel || record->type == RECORD_REQUEST)
        add_to(&summary->allowed, tally_for(&summary->allowed, record), 1);

    if (tunnel || record->type == RECORD_RESPONSE) {
        summary->failed += !denied && fields_have(record, FIELD_REASON);
        summary->bytes_sent += fields_number(record, FIELD_BYTES_SENT);
        summary->bytes_received += fields_number(record, FIELD_BYTES_RECEIVED);
    }
}

/* Tallies as they are reported: in the order in which each first occurred. */
typedef struct {
    const Tally *items[2 * TALLY_LIMIT];
    size_t count;
    uint64_t total;
} Listing;

static void list(Listing *listing, const Tallies *tallies)
{
    for (const Tally *tally = tallies->items; tally < tallies->items + tallies->used; tally++) {
        if (tally->superseded)
            continue;
        listing->items[listing->count++] = tally;
        listing->total += tally->count;
    }
}

static Listing list_all(const Tallies *tallies)
{
    Listing listing = {.total = tallies->unlisted};
    list(&listing, tallies);
    return listing;
}

/* Lookups that found no room are left out, since nothing tells whether they count already. */
static Listing list_refused(const Summary *summary)
{
    Listing listing = {.total = summary->refused.unlisted};
    list(&listing, &summary->refused);
    list(&listing, &summary->names);
    return listing;
}

static int count_width(const char *outcome)
{
    return (int)(strlen("allowed1000") - strlen(outcome));
}

static void print_tally(Buffer *out, const char *outcome, const Tally *tally)
{
    buffer_format(out, "weir:   %s %*" PRIu64 "  %s", outcome, count_width(outcome), tally->count,
                  tally->type == RECORD_DNS ? "lookup of " : "");
    View host = buffer_view(&tally->host);
    bool bracketed = tally->port && view_contains(host, VIEW(":"));
    buffer_add(out, view_of(bracketed ? "[" : ""));
    text_add_printable(out, host.length ? host : VIEW("(no host)"));
    if (tally->port)
        buffer_format(out, "%s:%" PRIu64, bracketed ? "]" : "", tally->port);
    if (buffer_length(&tally->reason)) {
        buffer_add(out, VIEW("  "));
        text_add_printable(out, buffer_view(&tally->reason));
    }
    buffer_add_byte(out, '\n');
}

static void print_listing(Buffer *out, const char *outcome, const Listing *listing)
{
    uint64_t rest = listing->total;
    for (size_t i = 0; i < MIN(listing->count, LINES_SHOWN); i++) {
        print_tally(out, outcome, listing->items[i]);
        rest -= listing->items[i]->count;
    }
    if (rest > 0)
        buffer_format(out, "weir:   %s %*" PRIu64 "  elsewhere\n", outcome, count_width(outcome),
                      rest);
}

void summary_print(const Summary *summary, Buffer *out)
{
    Listing allowed = list_all(&summary->allowed), observed = list_all(&summary->observed);
    Listing refused = list_refused(summary);
    buffer_format(out, "weir: %" PRIu64 " request%s allowed", allowed.total,
                  allowed.total == 1 ? "" : "s");
    if (observed.total > 0)
        buffer_format(out, ", %" PRIu64 " let through that would be refused", observed.total);
    if (summary->failed > 0)
        buffer_format(out, " (%" PRIu64 " failed)", summary->failed);
    buffer_format(out, ", %" PRIu64 " refused; see `weir log show --sandbox %s`\n", refused.total,
                  summary->sandbox);
    print_listing(out, "allowed", &allowed);
    print_listing(out, "observed", &observed);
    print_listing(out, "refused", &refused);
    for (View rest = buffer_view(&summary->exposed), name; view_next(&rest, '\0', &name);) {
        buffer_add(out, VIEW("weir:   exposed       the secret of "));
        text_add_printable(out, name);
        buffer_add_byte(out, '\n');
    }
}

static void json_listing(Json *json, const Listing *listing)
{
    json_begin_array(json);
    for (size_t i = 0; i < listing->count; i++) {
        const Tally *tally = listing->items[i];
        json_begin_object(json);
        json_string(json_key(json, "type"), schema_type_name(tally->type));
        json_text_if_any(json, "host", buffer_view(&tally->host));
        if (tally->port)
            json_number(json_key(json, "port"), tally->port);
        json_text_if_any(json, "reason", buffer_view(&tally->reason));
        json_text_if_any(json, "rule", buffer_view(&tally->rule));
        json_text_if_any(json, "detail", buffer_view(&tally->detail));
        json_number(json_key(json, "count"), tally->count);
        json_end_object(json);
    }
    json_end_array(json);
}

static void json_names(Json *json, View names)
{
    json_begin_array(json);
    for (View name; view_next(&names, '\0', &name);)
        json_string(json, name);
    json_end_array(json);
}

void summary_json(const Summary *summary, Buffer *out)
{
    Listing allowed = list_all(&summary->allowed), observed = list_all(&summary->observed);
    Listing refused = list_refused(summary);
    Json json = json_onto(out);
    json_begin_object(&json);
    json_number(json_key(&json, "v"), STORE_FORMAT);
    json_string(json_key(&json, "sandbox"), view_of(summary->sandbox));
    json_string(json_key(&json, "log"), view_of(summary->log_path));
    json_number(json_key(&json, "records"), summary->records);
    json_string(json_key(&json, "last_hash"), hash_view(&summary->last_hash));
    json_number(json_key(&json, "allowed"), allowed.total);
    json_number(json_key(&json, "refused"), refused.total);
    json_number(json_key(&json, "failed"), summary->failed);
    json_number(json_key(&json, "bytes_sent"), summary->bytes_sent);
    json_number(json_key(&json, "bytes_received"), summary->bytes_received);
    json_listing(json_key(&json, "hosts"), &allowed);
    json_listing(json_key(&json, "refusals"), &refused);
    if (observed.total > 0) {
        json_number(json_key(&json, "observed"), observed.total);
        json_listing(json_key(&json, "observations"), &observed);
    }
    if (buffer_length(&summary->exposed) > 0)
        json_names(json_key(&json, "exposed"), buffer_view(&summary->exposed));
    json_bool(json_key(&json, "truncated"),
              summary->allowed.unlisted || summary->observed.unlisted ||
                  summary->refused.unlisted || summary->names.unlisted);
    json_end_object(&json);
    buffer_add_byte(out, '\n');
}
