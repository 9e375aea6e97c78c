/* Whether a request is in a credential's scope, however its origin may take it. */
#pragma once

#include "policy/credentials/credential.h"
#include "proxy/http/message.h"

typedef bool Covers(const void *context, const Request *request);

/*
 * Many servers let a header or a parameter stand in for the method or the path, or name an object
 * to copy. Whether `covers` is true of the request, and with each of these too.
 */
bool covers_each_reading(Covers *covers, const void *context, const Request *request,
                         const Head *head);

/* The same, for a credential's scope. */
bool scope_holds(const Policy *policy, const Credential *credential, const Request *request,
                 const Head *head);

/* For a request that it does not hold: adds why not, as a sentence that names the credential. */
void scope_explain(const Policy *policy, const Credential *credential, const Request *request,
                   Buffer *out);
