/* A policy's credentials: the forms in which each is sent, and when it may be. */
#pragma once

#include "policy/credentials/source.h"
#include "policy/rule.h"

/* Text with the secret in the middle. */
typedef struct {
    const char *before, *after;
} Template;

typedef struct {
    const char *name; /* "Authorization" */
    Template value;
} HeaderForm;

typedef LIST_OF(HeaderForm) HeaderForms;

typedef struct {
    bool is_set;
    Template login; /* "user:password". With no `before`, the guest's own user name is kept */
} BasicForm;

/* The secret is the secret access key. With no `key_id`, the source gives all three parts. */
typedef struct {
    bool is_set;
    const char *key_id;
    SecretSource session_token;
    const Strings *regions, *services; /* that it signs for; NULL is all */
} AwsForm;

/* The secret is the client's, and stays in the supervisor. The forms carry the token. */
typedef struct {
    const char *token_url; /* NULL unless this form is set */
    const char *client_id;
    const Strings *scopes;
    const char *audience;
    bool client_secret_in_body;
    const Ranges *addresses; /* that the guard opens for the token's host */
} OAuthForm;

typedef struct {
    uint64_t count; /* 0 for no limit */
    Microseconds period;
} Rate;

typedef struct Credential {
    const char *name;
    const char *place; /* "policy.yaml:12" */
    SecretSource from;
    const char *must_match;

    const char *env;    /* the guest's variable with the placeholder, or NULL */
    const char *prefix; /* of the placeholder, or NULL */
    bool expose;        /* `env` holds the secret itself, and there is no form and no scope */

    const HeaderForms *header;
    BasicForm basic;
    const Strings *query; /* names of parameters */
    AwsForm aws;
    OAuthForm oauth2;

    Rules *scope;
    Microseconds ttl; /* from the sandbox's start. Here and in `uses`, 0 is no limit */
    uint64_t uses;
    Rate rate;
} Credential;

extern const Type CREDENTIAL_TYPE;

/* Whether the guest holds a placeholder. If not, every request in the scope gets the secret. */
static inline bool credential_has_placeholder(const Credential *credential)
{
    return !credential->expose && (credential->env || credential->aws.is_set);
}

/* Whether the secret is as `must_match` says. */
bool credential_accepts(const Credential *credential, View secret);

/* Adds where it is sent, for a reader: "Authorization, a Basic login, the parameter key". */
void credential_describe_forms(const Credential *credential, Buffer *out);

/* Adds its scope, for a reader: "GET api.example.com /v1/a or /v1/b; example.org:8443". */
void credential_describe_scope(const Credential *credential, Buffer *out);

/* Adds each of `ttl`, `uses` and `rate` that it has: "; ttl 30 min; uses 100". */
void credential_describe_limits(const Credential *credential, Buffer *out);

/* Whether some request to the host is in the credential's scope or, for NULL, in any. */
bool credential_reaches(const Policy *policy, const Credential *credential, const Host *host);
