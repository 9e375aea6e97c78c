/* What the sidecar keeps about registries. fetch.h is the way into the rest of this folder. */
#pragma once

#include "proxy/cache.h"
#include "proxy/sidecar.h"

typedef struct Packages {
    Cache grants;      /* by URL */
    Cache surveys;     /* by registry and name */
    Buffer catalogues; /* see catalogues.h */
    Waiters awaiting_advisories;
} Packages;

Packages *packages_of(Sidecar *sidecar);
void packages_forget(Sidecar *sidecar);

/* Once `sidecar->edition` has them. Where the policy has that rule, packages wait for it. */
void packages_on_advisories(Sidecar *sidecar);

/* After a change of policy. A grant stays if its registry does, and surveys are made anew. */
void packages_follow(Sidecar *sidecar);
