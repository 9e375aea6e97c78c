/*
 * The scopes of all credentials are in one index, where the rules of one credential for one host
 * pattern lie together. A table leads to each such run, past those of the other credentials.
 */
#pragma once

#include "policy/model.h"

void scopes_index(Policy *policy);

/* Finds the credential's rules for the host. scopes_next takes them one by one, and then NULL. */
void scopes_find(const Policy *policy, const Credential *credential, const Host *host,
                 Matches *matches);
const Rule *scopes_next(Matches *matches);
