/* What a request asks of a policy's registries. Sites and verdicts point into the policy. */
#pragma once

#include "policy/registries/kind.h"

/*
 * False unless the request lies below one of a registry's sites, whichever rule allows it. Then
 * `resource` has that site, and RESOURCE_NONE if the request is outside the kind's grammar.
 */
bool resource_find(const Policy *policy, const Request *request, Resource *resource);

/* Whether the path lies below the site. `rest` is then the remainder, from its slash. */
bool site_holds(const Site *site, View path, View *rest);

/*
 * Why the request is not a download from the site, or NULL. `recogniser` is a site whose grammar is
 * known to take the request, or NULL.
 */
const Reason *site_refusal_given(const Site *site, const Request *request, const Site *recogniser);

static inline const Reason *site_refusal(const Site *site, const Request *request)
{
    return site_refusal_given(site, request, NULL);
}

/* Adds the path at the site's mirror that stands for `path`, which the site holds. */
void site_add_mirrored_path(const Site *site, View path, Buffer *out);

/* Whether resource_find can be true for this host. It costs one lookup. */
bool policy_has_site(const Policy *policy, const Host *host);

/* The registry's sites, for NULL the first. Those of its mirror are not among them. */
const Site *registry_next_site(const Policy *policy, const Registry *registry,
                               const Site *previous);

/* The policy's site of the same kind, role and URL as one of another policy; or NULL. */
const Site *site_counterpart(const Policy *policy, const Site *site);

/* judge_request, spared the work that resource_find has done. `found` may be NULL. */
Verdict judge_found(const Policy *policy, const Request *request, const Resource *found);

/*
 * The verdict on a GET or HEAD to which `registry` has redirected. Its own hosts and its storage
 * are open to that, as is whatever a rule allows. Deny rules and the guard hold.
 */
Verdict judge_redirected(const Policy *policy, const Registry *registry, const Request *request);

/*
 * The verdict on what is `sent` to the site's mirror. A rule for the public host may allow more
 * than a download, but says nothing of the mirror. `asked` is NULL after a redirect.
 */
Verdict judge_mirrored(const Policy *policy, const Site *site, const Request *asked,
                       const Request *sent);
