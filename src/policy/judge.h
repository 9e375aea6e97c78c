/*
 * Verdicts on requests, destinations and addresses. Their texts belong to the policy. Nothing here
 * does I/O or fails, and the cost does not grow with the number of hosts.
 */
#pragma once

#include "policy/policy.h"
#include "policy/reason.h"

typedef struct {
    const Reason *refusal; /* NULL when allowed */
    const char *rule;      /* the deciding rule's place, "policy.yaml:12", or NULL */
    const char *note;      /* a deny rule's own `reason`, or NULL */
    bool is_observed;      /* the refusal is only recorded: see observe.h */
} Verdict;

static inline bool verdict_stops(Verdict verdict)
{
    return verdict.refusal && !verdict.is_observed;
}

typedef struct {
    const Host *host;
    uint16_t port;
    bool secure; /* over TLS */
    View method;
    View path, query; /* as they were sent, either side of the first '?' */
    bool has_body;
    bool websocket; /* asks for that upgrade */
} Request;

/* A host that is an address also passes the guard here, bar the check for the host's own. */
Verdict judge_request(const Policy *policy, const Request *request);

/* Whether anything at all may go to this host and port. Port 0 stands for any. */
Verdict judge_destination(const Policy *policy, const Host *host, uint16_t port);

typedef enum { PROTOCOL_HTTP, PROTOCOL_TCP, PROTOCOL_TLS } Protocol;

/* What is spoken there. For a tunnel, judge_destination decides, and judge_request refuses. */
Protocol judge_protocol(const Policy *policy, const Host *host, uint16_t port);

/* Whether any of the rules and registries that allow the request has `foreign_credentials`. */
bool judge_allows_foreign(const Policy *policy, const Request *request);

/* Whether the request is in the credential's scope, which only a secure one can be. */
bool credential_covers(const Policy *policy, const Credential *credential, const Request *request);

typedef struct {
    const Address *items;
    size_t count;
} OwnAddresses;

/* The guard: may a connection for `host` and `port` go to `address`? */
Verdict judge_address(const Policy *policy, const Host *host, uint16_t port, Address address,
                      OwnAddresses own);

/* The guard for the parent proxy itself. Naming it opens its address, unless nothing can. */
Verdict judge_parent_address(Address address);
