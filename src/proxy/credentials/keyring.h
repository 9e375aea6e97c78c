/* The sandbox's secrets, as the supervisor last sent them. */
#pragma once

#include "base/channel.h"
#include "base/redactor.h"
#include "policy/credentials/allowance.h"
#include "proxy/loop.h"
#include "proxy/protocol.h"
#include "proxy/tallies.h"

/* It lasts as long as the process, and serves each policy's credential of its name. */
typedef struct {
    const Credential *credential; /* `&remnant` if the policy in force has none */
    Credential remnant;           /* has the name, and no scope */
    bool has_other_scope;         /* than under the policy before */
    bool signs_for_others;        /* likewise, of AWS's regions and services */
    uint32_t position;
    char *placeholder;

    SecretState state;
    Buffer value;                 /* for OAuth 2, the token */
    Buffer key_id, session_token; /* for AWS; the second may be empty */
    char *fault;                  /* with SECRET_FAILED, for the guest and the log */
    uint64_t generation;          /* counts the changes of the value */
    Waiters waiters;              /* woken by each message about it */
    Allowance allowance;
    uint64_t doubts_sent, doubts_answered;
    bool is_doubted_again; /* since the doubt that is on its way */
} Secret;

/* Whether the text holds the secret's placeholder. */
static inline bool secret_is_named_in(const Secret *secret, View text)
{
    return credential_has_placeholder(secret->credential) &&
           view_contains(text, view_of(secret->placeholder));
}

typedef struct Keyring {
    Loop *loop;
    Channel *supervisor;
    Tallies *tallies;
    Secret **secrets; /* `count` in the policy's order, and then those of earlier policies */
    size_t count, total;
    RuleIndex once_scoped; /* the hosts to which earlier policies have sent secrets */
    Table once_scoped_by_text;
    Microseconds started;
    Redactor *redactor; /* knows every value that a secret has had */
    Redactor *earned;   /* knows what responses have handed out to them; NULL until one has */
} Keyring;

static inline Microseconds keyring_age(const Keyring *keyring)
{
    return keyring->loop->now - keyring->started;
}

static inline bool secret_is_withdrawn(const Secret *secret)
{
    return secret->credential == &secret->remnant;
}

/* An empty one, whose credentials' `ttl` began `age` ago. */
Keyring *keyring_new(Loop *loop, Channel *supervisor, Tallies *tallies, Microseconds age);
void keyring_free(Keyring *keyring);

/*
 * Takes a policy's credentials in place of those before, which must still be there, and reads a
 * placeholder for each. Their secrets are pending.
 */
void keyring_follow(Keyring *keyring, const Policy *policy, Cursor *placeholders);

/* Whether the host is in a scope of `policy`, the one in force, or was in an earlier one's. */
bool keyring_has_reached(const Keyring *keyring, const Policy *policy, const Host *host);

/* Takes a TO_SIDECAR_SECRET. False if it is malformed. */
bool keyring_update(Keyring *keyring, Cursor *payload) MUST_USE;

/*
 * Tells the supervisor that an origin has turned the secret down. The secret stays in use, and the
 * answer has come when it changes or when `doubts_answered` reaches the result.
 */
uint64_t keyring_doubt(Keyring *keyring, Secret *secret);
