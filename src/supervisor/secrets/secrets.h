/*
 * A policy's secrets for one sandbox: getting them at the start, keeping the sidecar's copies
 * fresh, and the placeholders that stand for them in the guest. No message holds a secret.
 */
#pragma once

#include "base/channel.h"
#include "policy/credentials/credential.h"
#include "vmm/isolation.h"

typedef struct Secrets Secrets;

typedef struct {
    bool (*record)(void *context, View batch);
    /* Hears every secret, token and password before anything else does. */
    void (*on_value)(void *context, View secret);
    /* A credential has its first OAuth 2 token or, with an error, could not get it. */
    void (*on_first_token)(void *context, const Error *error);
} SecretsOwner;

/*
 * Runs the event loop until every source has given its secret, and fails if one cannot or if the
 * loop is told to exit. From then on the process dumps no core. `machine` is only read here.
 */
Secrets *secrets_new(struct event_base *base, const Policy *policy, const MachineSpec *machine,
                     const SecretsOwner *owner, void *context, Error *error);
void secrets_free(Secrets *secrets); /* takes NULL */

/* Called once, from the event loop, and may free the secrets. `error` is NULL if all have come. */
typedef void SecretsPrepared(void *context, const Error *error);

/*
 * Begins to get the secrets of a policy that is to follow that of `current`, for the same owner.
 * `current` is only read, and the environment only before this returns. A variable that is not set,
 * or a pipe, gives what it gave `current`. Fails if a source needs a file hidden or read-only that
 * is not so already. OAuth 2 tokens are asked for once it serves, without on_first_token.
 */
Secrets *secrets_prepare(const Secrets *current, const Policy *policy, const MachineSpec *machine,
                         SecretsPrepared *done, void *context, Error *error);

/* A placeholder follows from its credential's name and this, which gives no secret away. */
View secrets_seed(const Secrets *secrets);
/* For a fork, before any placeholder is used. False if it has the wrong size. */
bool secrets_adopt_seed(Secrets *secrets, View seed) MUST_USE;

/* Of the credential at this position in the policy, or NULL past the last. */
const char *secrets_placeholder(const Secrets *secrets, size_t index);

/* These lists end in NULL. The guest's variables are "NAME=VALUE". The files' may be NULL. */
const char *const *secrets_environment(const Secrets *secrets);
const char *const *secrets_hidden_files(const Secrets *secrets);
const char *const *secrets_read_only_files(const Secrets *secrets);

/* Holds the last good "user:password" for the parent proxy, or is empty. */
const Buffer *secrets_parent_login(const Secrets *secrets);

/* Sends every secret, and from now on sends and records each change. NULL ends that. */
void secrets_serve(Secrets *secrets, Channel *sidecar);

/* Whether some credential has yet to get its first OAuth 2 token. */
bool secrets_await_token(const Secrets *secrets);

/* Sends now what has been written to the secrets' files. */
void secrets_catch_up(Secrets *secrets);

/* Answers TO_SUPERVISOR_DOUBT. False if there is no such credential. */
bool secrets_doubt(Secrets *secrets, size_t index) MUST_USE;
