/* From the bytes that a source gave to a secret that can be used. No message quotes them. */
#pragma once

#include "base/buffer.h"
#include "policy/credentials/credential.h"

#define LONGEST_SECRET (16 * KIB)

typedef enum {
    VALUE_PLAIN,
    VALUE_LOGIN,    /* user:password */
    VALUE_AWS_KEYS, /* the JSON of a credential_process, or KEYID:SECRET[:TOKEN] */
} ValueFormat;

typedef struct {
    ValueFormat format;
    const Credential *credential; /* whose `must_match` applies, or NULL */
} ValueRule;

/* `(Value){0}` is empty. */
typedef struct {
    Buffer secret, key_id, session_token;
    Microseconds expires; /* by the wall clock; 0 for never */
} Value;

/* What is asked of a credential's `from`. */
ValueRule value_rule_of(const Credential *credential);

/* Fills an empty value, which the caller wipes in any case. Messages start with `subject`. */
bool value_parse(View bytes, ValueRule rule, const char *subject, Value *value, Error *error)
    MUST_USE;

/* What must never be shown: the secret, a session token and a login's password. Some are empty. */
typedef struct {
    View of[3];
} SecretParts;
SecretParts value_parts(const Value *value, ValueFormat format);

/* Whether the parts are the same, whenever they expire. */
bool value_equals(const Value *a, const Value *b);

void value_wipe(Value *value);
#define AUTO_VALUE __attribute__((cleanup(value_wipe)))
