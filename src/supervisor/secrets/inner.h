/* What secrets.c shares with opening.c and serving.c. */
#pragma once

#include "supervisor/secrets/secrets.h"
#include "supervisor/secrets/supply_kinds.h"
#include "supervisor/string_list.h"

enum { PLACEHOLDER_SEED_SIZE = 32 };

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
    StringList hidden, read_only;
    char seed[PLACEHOLDER_SEED_SIZE];

    /* While it is being prepared. */
    const Secrets *predecessor; /* only within secrets_prepare */
    struct event *progress;
    SecretsPrepared *on_prepared;
    void *preparer;
    void (*warn)(const char *message);
};

static inline Entry *parent_entry(const Secrets *secrets)
{
    return &secrets->entries[secrets->count];
}

static inline const char *name_of(const Entry *entry)
{
    return entry->credential ? entry->credential->name : "upstream.auth";
}

static inline bool fail_in_entry(const Entry *entry, Error *error)
{
    return entry->credential ? fail_while(error, "%s: credential \"%s\"", entry->credential->place,
                                          name_of(entry))
                             : fail_while(error, "%s", name_of(entry));
}

static inline const Supply *part_in_state(const Entry *entry, SecretState state)
{
    for (Part part = 0; part < PART_COUNT; part++)
        if (entry->parts[part] && entry->parts[part]->state == state)
            return entry->parts[part];
    return NULL;
}

/* The part that goes into requests. */
static inline Supply *sent_part(const Entry *entry)
{
    return entry->parts[PART_TOKEN] ?: entry->parts[PART_SOURCE];
}

/* Makes a supply for each source, and has it fetched. Tokens wait for secrets_serve. */
bool secrets_open_sources(Secrets *secrets, const MachineSpec *machine, Error *error) MUST_USE;

/* For a SupplySpec, whose context is the Entry. */
void secrets_on_news(void *context, Supply *supply, SupplyNews news);
