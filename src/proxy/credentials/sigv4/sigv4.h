/* AWS Signature V4: signing a request afresh, in place of the signature that it came with. */
#pragma once

#include "base/error.h"
#include "proxy/credentials/sigv4/claim.h"
#include "trace/hash.h"

typedef struct {
    View id, secret;
    View session_token; /* may be empty */
} AwsKey;

/* One request's chain of signatures: the head's, then those of any chunks. Wipe it after use. */
typedef struct {
    uint8_t key[32]; /* derived for one day, region and service */
    char time[sizeof "20260101T000000Z"];
    char scope[sizeof "20260101///aws4_request" + AWS_NAME_SIZE + AWS_NAME_SIZE];
    Hash signature; /* the latest */
} Signer;

/* Whether the request can be signed. */
bool sigv4_examine(const Head *request, const AwsClaim *claim, Error *error) MUST_USE;

/* Whether its head cannot be signed without the whole body. */
bool sigv4_needs_body(const Head *request, const AwsClaim *claim);

/* Whether its body has signatures of its own: see chunks.h. */
bool sigv4_has_signed_chunks(const Head *request);

/*
 * Signs a request that has been examined, as of `now` whatever time it names, and begins the
 * chain. `body` is read only if it is needed. The head then holds the session token.
 */
void sigv4_sign(Signer *signer, Head *request, const AwsClaim *claim, AwsKey key, View body,
                Microseconds now);

/* Each takes the chain one signature on. `fields` are lines of "name:value\n". */
void sigv4_sign_chunk(Signer *signer, View data);
void sigv4_sign_trailer(Signer *signer, View fields);
