#include "supervisor/secrets/secrets.h"

#include <openssl/hmac.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/redactor.h"
#include "supervisor/secrets/inner.h"
#include "trace/hash.h"

#define PLACEHOLDER_PREFIX "weir_placeholder_"
enum { PLACEHOLDER_BYTES = 16 };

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
    if (!secrets_open_sources(secrets, machine, error) || !await_parts(secrets, error)) {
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
    string_list_add_all(&secrets->hidden, &current->hidden);
    string_list_add_all(&secrets->read_only, &current->read_only);
    if (!secrets_open_sources(secrets, machine, error)) {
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
    string_list_free(&secrets->hidden);
    string_list_free(&secrets->read_only);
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
