/* Keeping the sidecar's copies fresh, and recording each change. */
#include "supervisor/secrets/inner.h"
#include "trace/record.h"

static void send_entry(const Entry *entry)
{
    Channel *sidecar = entry->secrets->sidecar;
    if (!sidecar || !entry->credential || entry->is_withheld)
        return;
    const Supply *obstacle =
        part_in_state(entry, SECRET_FAILED) ?: part_in_state(entry, SECRET_PENDING);
    Buffer *frame = channel_begin(sidecar, TO_SIDECAR_SECRET);
    wire_u32(frame, (uint32_t)(entry - entry->secrets->entries));
    wire_u8(frame, obstacle ? (uint8_t)obstacle->state : SECRET_READY);
    if (!obstacle) {
        const Value *value = &sent_part(entry)->value;
        const Supply *session = entry->parts[PART_SESSION_TOKEN];
        const char *key_id = entry->credential->aws.key_id;
        wire_text(frame, buffer_view(&value->secret));
        wire_text(frame, key_id ? view_of(key_id) : buffer_view(&value->key_id));
        wire_text(frame, buffer_view(session ? &session->value.secret : &value->session_token));
    } else if (obstacle->state == SECRET_FAILED) {
        wire_text(frame, view_of(obstacle->fault.message));
    }
    channel_send(sidecar);
}

static void report_value(const Secrets *secrets, const Supply *supply)
{
    SecretParts parts = value_parts(&supply->value, supply->spec.rule.format);
    for (size_t i = 0; i < COUNT(parts.of); i++)
        if (parts.of[i].length > 0)
            secrets->owner->on_value(secrets->context, parts.of[i]);
}

static void record_news(const Entry *entry, const Supply *supply, SupplyNews news)
{
    static const char *const CAUSES[] = {
        [SUPPLY_CHANGED] = "changed", [SUPPLY_FAILED] = "failed", [SUPPLY_RECOVERED] = "recovered"};
    const Secrets *secrets = entry->secrets;
    bool is_minted = news == SUPPLY_CHANGED && supply == entry->parts[PART_TOKEN];
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_CREDENTIAL);
    record_text(&record, FIELD_CREDENTIAL, view_of(name_of(entry)));
    record_text(&record, FIELD_CAUSE, view_of(is_minted ? "minted" : CAUSES[news]));
    if (news == SUPPLY_FAILED)
        record_text(&record, FIELD_DETAIL, view_of(supply->fault.message));
    record_end(&record);
    secrets->owner->record(secrets->context, buffer_view(&batch));
}

static void report_first_token(Entry *entry, const Supply *token)
{
    Error error = token->fault;
    fail_in_entry(entry, &error);
    entry->has_had_token = token->state == SECRET_READY;
    entry->secrets->owner->on_first_token(entry->secrets->context,
                                          entry->has_had_token ? NULL : &error);
}

void secrets_on_news(void *context, Supply *supply, SupplyNews news)
{
    Entry *entry = context;
    if (news == SUPPLY_CHANGED)
        report_value(entry->secrets, supply);
    if (entry->secrets->on_prepared)
        event_active(entry->secrets->progress, EV_TIMEOUT, 0);
    if (!entry->secrets->sidecar)
        return;
    if (news != SUPPLY_QUIET)
        record_news(entry, supply, news);
    Supply *source = entry->parts[PART_SOURCE], *token = entry->parts[PART_TOKEN];
    if (token && supply == source && (news == SUPPLY_CHANGED || news == SUPPLY_RECOVERED))
        supply_token_replace(token);
    else if (token && supply == token && token->state == SECRET_FAILED)
        supply_doubt(source); /* the client's secret may be what is out of date */
    send_entry(entry);
    if (token && supply == token && !entry->has_had_token && token->state != SECRET_PENDING)
        report_first_token(entry, token);
}

/* Asking for a token is recorded, so it has to wait for the log. */
static void start_minting(Secrets *secrets, Entry *entry)
{
    MintSpec mint = {secrets->base, secrets->policy, entry->credential,
                     .record = secrets->owner->record, .context = secrets->context};
    entry->parts[PART_TOKEN] =
        supply_token_new((SupplySpec){secrets->base, {0}, secrets_on_news, entry}, mint,
                         entry->parts[PART_SOURCE], parent_entry(secrets)->parts[PART_SOURCE]);
    supply_fetch(entry->parts[PART_TOKEN]);
}

void secrets_serve(Secrets *secrets, Channel *sidecar)
{
    secrets->sidecar = sidecar;
    for (Entry *entry = secrets->entries; entry->credential; entry++) {
        supply_free(entry->parts[PART_TOKEN]);
        entry->parts[PART_TOKEN] = NULL;
        if (sidecar && entry->credential->oauth2.token_url)
            start_minting(secrets, entry);
        send_entry(entry);
    }
}

bool secrets_await_token(const Secrets *secrets)
{
    for (const Entry *entry = secrets->entries; entry->credential; entry++)
        if (entry->credential->oauth2.token_url && !entry->has_had_token)
            return true;
    return false;
}

void secrets_catch_up(Secrets *secrets)
{
    if (secrets->watcher)
        watcher_catch_up(secrets->watcher);
}

bool secrets_doubt(Secrets *secrets, size_t index)
{
    if (index >= secrets->count)
        return false;
    /* The sidecar takes the first news that is not pending for the whole answer. */
    Entry *entry = &secrets->entries[index];
    entry->is_withheld = true;
    secrets_catch_up(secrets);
    supply_doubt(sent_part(entry));
    if (entry->parts[PART_SESSION_TOKEN])
        supply_doubt(entry->parts[PART_SESSION_TOKEN]);
    entry->is_withheld = false;
    send_entry(entry);
    return true;
}
