#include "proxy/route.h"

#include "proxy/sidecar.h"
#include "proxy/tls/origin_tls.h"

static bool is_same_way(const ParentProxy *old, const ParentProxy *new)
{
    if (!old || !new)
        return old == new;
    return view_equals(host_view(&old->host), host_view(&new->host)) && old->port == new->port &&
           (old->resolve || !new->resolve);
}

static const Reason *objection_of_guard(const Policy *policy, const Route *route)
{
    for (const RouteAddress *used = route->addresses; used < route->addresses + route->count;
         used++) {
        Verdict verdict = judge_address(policy, &route->host, route->port, used->address,
                                        (OwnAddresses){&used->address, used->is_own});
        if (verdict.refusal)
            return verdict.refusal;
    }
    return NULL;
}

/* Why the route may not stay, in words that last, or NULL. */
static const char *objection(const Sidecar *sidecar, const Policy *old, const Route *route,
                             bool has_other_roots)
{
    const Policy *policy = sidecar->policy;
    Verdict verdict = judge_destination(policy, &route->host, route->port);
    const Reason *reason =
        verdict_stops(verdict) ? verdict.refusal : objection_of_guard(policy, route);
    if (reason)
        return reason->explanation;
    if (!is_same_way(policy_parent_proxy(old, &route->host),
                     policy_parent_proxy(policy, &route->host)))
        return "the host is now reached in another way: `upstream` has changed";
    const Stream *stream = route->stream;
    if (has_other_roots && stream->tls &&
        !(stream_is_secure(stream) && origin_tls_still_trusts(sidecar->origin_tls, stream->tls)))
        return "the host's certificate is no longer trusted";
    return NULL;
}

void routes_review(Sidecar *sidecar, const Policy *old, bool has_other_roots)
{
    for (Route *route = LIST_FIRST(&sidecar->dialler.routes); route;
         route = LIST_NEXT(route, link)) {
        const char *why = objection(sidecar, old, route, has_other_roots);
        if (why)
            stream_revoke(route->stream, why);
    }
}
