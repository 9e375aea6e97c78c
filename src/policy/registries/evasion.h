/*
 * Ways round the package rules: requests to a registry's host that its grammar does not take, and
 * that the server may answer with a package all the same.
 */
#pragma once

#include "policy/rule.h"

/*
 * A rule of a site at which the request may fetch a package that weir cannot name; or NULL. Where a
 * rule names its path or method, it `is_meant`, and only a download in disguise counts.
 */
const Rule *sites_find_blind_spot(const Policy *policy, const Request *request, bool is_meant);

/*
 * The same for a request that no rule allows, and for the registries that are `is_guarded`. Their
 * storage and the other ports of their hosts count too.
 */
const Rule *sites_find_hiding_place(const Policy *policy, const Request *request);
