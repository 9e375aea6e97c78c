#include "proxy/packages/packages.h"

#include <stdlib.h>

#include "base/memory.h"
#include "proxy/packages/fetch.h"

Packages *packages_of(Sidecar *sidecar)
{
    if (!sidecar->packages)
        sidecar->packages = NEW(Packages);
    return sidecar->packages;
}

void packages_forget(Sidecar *sidecar)
{
    Packages *packages = packages_of(sidecar);
    cache_free(&packages->grants);
    cache_free(&packages->surveys);
    buffer_free(&packages->catalogues);
    free(packages);
    sidecar->packages = NULL;
}

void packages_on_advisories(Sidecar *sidecar)
{
    waiters_wake(&sidecar->loop, &packages_of(sidecar)->awaiting_advisories);
}

void packages_follow(Sidecar *sidecar)
{
    if (!sidecar->packages)
        return;
    cache_sift(&sidecar->packages->grants, redirect_grant_stays, sidecar);
    cache_sift(&sidecar->packages->surveys, NULL, NULL);
}
