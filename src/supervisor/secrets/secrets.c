#include "supervisor/secrets/secrets.h"

#include <stdlib.h>
#include <sys/prctl.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/redactor.h"
#include "supervisor/secrets/reach.h"
#include "supervisor/secrets/supply_kinds.h"
#include "trace/hash.h"
#include "trace/record.h"
#include <openssl/hmac.h>

#define PLACEHOLDER_PREFIX "weir_placeholder_"
enum { PLACEHOLDER_BYTES = 16 };

typedef enum { PART_SOURCE, PART_SESSION_TOKEN, PART_TOKEN, PART_COUNT } Part;

typedef struct {
    Secrets *secrets;
    const Credential *credential; /* NULL for the parent proxy's login */
    char *placeholder;
    Supply *parts[PART_COUNT]; /* NULL for those that it lacks */
    bool has_had_token;
    bool is_withheld; /* while its parts are being doubted, one after the other */
} Entry;

struct Secrets {
    struct event_base *base;
    const Policy *policy;
    const SecretsOwner *owner;
    void *context;

    Entry *entries; /* the credentials', and then the parent proxy's */
    size_t count;   /* of credentials */
    Watcher *watcher;
    Channel *sidecar;
    Environment environment;
    Paths hidden, read_only;
    char seed[PLACEHOLDER_SEED_SIZE];

    /* While it is being prepared. */
    const Secrets *predecessor; /* only within secrets_prepare */
    struct event *progress;
    SecretsPrepared *on_prepared;
    void *preparer;
    void (*warn)(const char *message);
};

static Entry *parent_entry(const Secrets *secrets)
{
    return &secrets->entries[secrets->count];
}

static const char *name_of(const Entry *entry)
{
    return entry->credential ? entry->credential->name : "upstream.auth";
}

static bool fail_in_entry(const Entry *entry, Error *error)
{
    return entry->credential ? fail_while(error, "%s: credential \"%s\"", entry->credential->place,
                                          name_of(entry))
                             : fail_while(error, "%s", name_of(entry));
}

static const Supply *part_in_state(const Entry *entry, SecretState state)
{
    for (Part part = 0; part < PART_COUNT; part++)
        if (entry->parts[part] && entry->parts[part]->state == state)
            return entry->parts[part];
    return NULL;
}

/* The part that goes into requests. */
static Supply *sent_part(const Entry *entry)
{
    return entry->parts[PART_TOKEN] ?: entry->parts[PART_SOURCE];
}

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

static void on_news(void *context, Supply *supply, SupplyNews news)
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

/* The supply that read the same variable or pipe for the policy before, or NULL. */
static const Supply *earlier_supply(const Secrets *secrets, const SecretSource *source)
{
    const Secrets *old = secrets->predecessor;
    for (size_t i = 0; old && i <= old->count; i++)
        for (Part part = 0; part < PART_COUNT; part++)
            if (supply_fixed_has_read(old->entries[i].parts[part], source))
                return old->entries[i].parts[part];
    return NULL;
}

static Supply *open_command(Secrets *secrets, SupplySpec spec, const SecretSource *source,
                            const MachineSpec *machine, Error *error)
{
    Environment environment = {0};
    Paths *read_only = &secrets->read_only;
    size_t settled = read_only->count;
    if (reach_check_command(machine, secrets->policy, source->command, &environment, read_only,
                            error)) {
        if (!secrets->predecessor || read_only->count == settled)
            return supply_command_new(spec, source, environment);
        fail(error, "its command names %s, which the running sandbox can write",
             read_only->items[settled]);
    }
    environment_free(&environment);
    return NULL;
}

static Supply *open_source(Entry *entry, const SecretSource *source, ValueRule rule,
                           const MachineSpec *machine, Error *error)
{
    Secrets *secrets = entry->secrets;
    SupplySpec spec = {secrets->base, rule, on_news, entry};
    if (source->kind == SECRET_FROM_COMMAND)
        return open_command(secrets, spec, source, machine, error);
    if (source->kind == SECRET_FROM_FILE && !paths_have(&secrets->hidden, source->name)) {
        if (secrets->predecessor && !reach_check_late_file(machine, source->name, error))
            return NULL;
        paths_add(&secrets->hidden, source->name);
    }
    if (source->kind == SECRET_FROM_ENV || !supply_file_suits(source->name))
        return supply_fixed_new(spec, source, earlier_supply(secrets, source), error);
    if (!secrets->watcher && !(secrets->watcher = watcher_new(secrets->base, error)))
        return NULL;
    return supply_file_new(spec, source->name, reach_check_file(machine, source->name),
                           secrets->watcher);
}

static bool add_part(Entry *entry, Part part, const SecretSource *source, ValueRule rule,
                     const MachineSpec *machine, Error *error)
{
    if (!source || !source->name)
        return true;
    entry->parts[part] = open_source(entry, source, rule, machine, error);
    if (!entry->parts[part])
        return fail_in_entry(entry, error);
    supply_fetch(entry->parts[part]);
    return true;
}

static bool add_parts(Secrets *secrets, const MachineSpec *machine, Error *error)
{
    for (Entry *entry = secrets->entries; entry->credential; entry++)
        if (!add_part(entry, PART_SOURCE, &entry->credential->from,
                      value_rule_of(entry->credential), machine, error) ||
            !add_part(entry, PART_SESSION_TOKEN, &entry->credential->aws.session_token,
                      (ValueRule){0}, machine, error))
            return false;
    const ParentProxy *parent = policy_parent_proxy(secrets->policy, NULL);
    return add_part(parent_entry(secrets), PART_SOURCE, parent ? parent->auth : NULL,
                    (ValueRule){.format = VALUE_LOGIN}, machine, error);
}

/* With SECRET_FAILED, `error` says which and why. */
static SecretState state_of_all(const Secrets *secrets, Error *error)
{
    SecretState state = SECRET_READY;
    for (const Entry *entry = secrets->entries; entry <= parent_entry(secrets); entry++) {
        const Supply *failed = part_in_state(entry, SECRET_FAILED);
        if (failed) {
            *error = failed->fault;
            fail_in_entry(entry, error);
            return SECRET_FAILED;
        }
        if (part_in_state(entry, SECRET_PENDING))
            state = SECRET_PENDING;
    }
    return state;
}

static bool await_parts(Secrets *secrets, Error *error)
{
    SecretState state;
    while ((state = state_of_all(secrets, error)) == SECRET_PENDING)
        if (event_base_loop(secrets->base, EVLOOP_ONCE) != 0 || event_base_got_exit(secrets->base))
            return fail(error, "interrupted while waiting for a secret's command");
    return state == SECRET_READY;
}

/* Backwards, so that the first of several AWS credentials has the last word. */
static void make_environment(Secrets *secrets)
{
    for (size_t i = secrets->count; i-- > 0;) {
        const Entry *entry = &secrets->entries[i];
        const Credential *credential = entry->credential;
        if (credential->aws.is_set) {
            environment_set(&secrets->environment, "AWS_ACCESS_KEY_ID", entry->placeholder);
            environment_set(&secrets->environment, "AWS_SECRET_ACCESS_KEY", entry->placeholder);
            /* Or the SDKs would ask a metadata address for the region. */
            environment_set(&secrets->environment, "AWS_EC2_METADATA_DISABLED", "true");
        }
        if (credential->env)
            environment_set(&secrets->environment, credential->env,
                            credential->expose ? buffer_string(&sent_part(entry)->value.secret)
                                               : entry->placeholder);
    }
}

static void warn_of_short_secrets(const Secrets *secrets, void (*warn)(const char *message))
{
    for (const Entry *entry = secrets->entries; entry->credential; entry++) {
        if (buffer_length(&entry->parts[PART_SOURCE]->value.secret) >= SHORTEST_REDACTED)
            continue;
        AUTO_FREE char *warning = string_format("the secret of the credential %s is too short to "
                                                "be scrubbed from responses and records",
                                                name_of(entry));
        warn(warning);
    }
}

static void make_placeholders(Secrets *secrets)
{
    for (Entry *entry = secrets->entries; entry->credential; entry++) {
        View name = view_of(entry->credential->name);
        uint8_t digest[EVP_MAX_MD_SIZE];
        char digits[2 * PLACEHOLDER_BYTES + 1] = "";
        hex_encode(digits,
                   allocated(HMAC(EVP_sha256(), secrets->seed, sizeof secrets->seed,
                                  (const uint8_t *)name.data, name.length, digest, NULL)),
                   PLACEHOLDER_BYTES);
        free(entry->placeholder);
        entry->placeholder =
            string_format("%s%s", entry->credential->prefix ?: PLACEHOLDER_PREFIX, digits);
    }
}

static Secrets *allocate_for(struct event_base *base, const Policy *policy,
                             const SecretsOwner *owner, void *context)
{
    Secrets *secrets = NEW(Secrets);
    *secrets = (Secrets){.base = base, .policy = policy, .owner = owner, .context = context};
    const Credential *credentials = policy_credentials(policy, &secrets->count);
    secrets->entries = allocate(secrets->count + 1, sizeof(Entry));
    for (size_t i = 0; i < secrets->count; i++)
        secrets->entries[i] = (Entry){.secrets = secrets, .credential = &credentials[i]};
    parent_entry(secrets)->secrets = secrets;
    return secrets;
}

Secrets *secrets_new(struct event_base *base, const Policy *policy, const MachineSpec *machine,
                     const SecretsOwner *owner, void *context, Error *error)
{
    Secrets *secrets = allocate_for(base, policy, owner, context);
    random_fill(secrets->seed, sizeof secrets->seed);
    make_placeholders(secrets);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    if (!add_parts(secrets, machine, error) || !await_parts(secrets, error)) {
        secrets_free(secrets);
        return NULL;
    }
    warn_of_short_secrets(secrets, machine->warn);
    make_environment(secrets);
    return secrets;
}

static void on_progress(UNUSED int fd, UNUSED short what, void *context)
{
    Secrets *secrets = context;
    Error error;
    SecretState state = state_of_all(secrets, &error);
    if (state == SECRET_PENDING)
        return;
    if (state == SECRET_READY) {
        warn_of_short_secrets(secrets, secrets->warn);
        make_environment(secrets);
    }
    SecretsPrepared *done = secrets->on_prepared;
    secrets->on_prepared = NULL;
    done(secrets->preparer, state == SECRET_FAILED ? &error : NULL);
}

Secrets *secrets_prepare(const Secrets *current, const Policy *policy, const MachineSpec *machine,
                         SecretsPrepared *done, void *context, Error *error)
{
    Secrets *secrets = allocate_for(current->base, policy, current->owner, current->context);
    memcpy(secrets->seed, current->seed, sizeof secrets->seed);
    make_placeholders(secrets);
    for (Entry *entry = secrets->entries; entry->credential; entry++)
        entry->has_had_token = true; /* so nobody waits for it, and its failure ends nothing */
    secrets->predecessor = current;
    secrets->progress = allocated(evtimer_new(secrets->base, on_progress, secrets));
    secrets->on_prepared = done;
    secrets->preparer = context;
    secrets->warn = machine->warn;
    paths_add_all(&secrets->hidden, &current->hidden);
    paths_add_all(&secrets->read_only, &current->read_only);
    if (!add_parts(secrets, machine, error)) {
        secrets_free(secrets);
        return NULL;
    }
    secrets->predecessor = NULL;
    event_active(secrets->progress, EV_TIMEOUT, 0);
    return secrets;
}

View secrets_seed(const Secrets *secrets)
{
    return (View){secrets->seed, sizeof secrets->seed};
}

bool secrets_adopt_seed(Secrets *secrets, View seed)
{
    if (seed.length != sizeof secrets->seed)
        return false;
    memcpy(secrets->seed, seed.data, seed.length);
    make_placeholders(secrets);
    make_environment(secrets);
    return true;
}

void secrets_free(Secrets *secrets)
{
    if (!secrets)
        return;
    for (Entry *entry = secrets->entries; entry <= parent_entry(secrets); entry++) {
        for (Part part = 0; part < PART_COUNT; part++)
            supply_free(entry->parts[part]);
        free(entry->placeholder);
    }
    if (secrets->progress)
        event_free(secrets->progress);
    watcher_free(secrets->watcher);
    environment_free(&secrets->environment);
    paths_free(&secrets->hidden);
    paths_free(&secrets->read_only);
    free(secrets->entries);
    free(secrets);
}

const char *secrets_placeholder(const Secrets *secrets, size_t index)
{
    return index < secrets->count ? secrets->entries[index].placeholder : NULL;
}

const char *const *secrets_environment(const Secrets *secrets)
{
    return environment_list(&secrets->environment);
}

const char *const *secrets_hidden_files(const Secrets *secrets)
{
    return (const char *const *)secrets->hidden.items;
}

const char *const *secrets_read_only_files(const Secrets *secrets)
{
    return (const char *const *)secrets->read_only.items;
}

const Buffer *secrets_parent_login(const Secrets *secrets)
{
    static const Buffer NONE = {0};
    const Supply *login = parent_entry(secrets)->parts[PART_SOURCE];
    return login ? &login->value.secret : &NONE;
}

/* Asking for a token is recorded, so it has to wait for the log. */
static void start_minting(Secrets *secrets, Entry *entry)
{
    MintSpec mint = {secrets->base, secrets->policy, entry->credential,
                     .record = secrets->owner->record, .context = secrets->context};
    entry->parts[PART_TOKEN] =
        supply_token_new((SupplySpec){secrets->base, {0}, on_news, entry}, mint,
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
