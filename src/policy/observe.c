#include "policy/observe.h"

#include <string.h>

/* These say no more than that the policy does not list something. Every other reason holds. */
static const Reason *const UNLISTED[] = {
    &REASON_NOT_ALLOWED,
    &REASON_PORT_NOT_ALLOWED,
    &REASON_TLS_REQUIRED,
    &REASON_METHOD_NOT_ALLOWED,
    &REASON_PATH_NOT_ALLOWED,
    &REASON_AMBIGUOUS_PATH,
    &REASON_WEBSOCKET_NOT_ALLOWED,

    /* At a registry, these hold all the same if they would hide a package: see evasion.h. */
    &REASON_NOT_A_DOWNLOAD,
    &REASON_AUDIT_NOT_ALLOWED,
    &REASON_PUSH_NOT_ALLOWED,
    &REASON_NOT_REDIRECTED,
    &REASON_PACKAGE_UNKNOWN,

    &REASON_PACKAGE_NOT_ALLOWED,
    &REASON_PACKAGE_NOT_LISTED,
    &REASON_PACKAGE_TOO_NEW,
    &REASON_PACKAGE_UNDATED,
    &REASON_VULNERABLE,
};

bool refusal_is_observed(const Policy *policy, const Reason *refusal)
{
    if (!refusal || !policy_observes(policy))
        return false;
    /* By code, since a kind of registry may have its own words for one. */
    for (size_t i = 0; i < COUNT(UNLISTED); i++)
        if (strcmp(refusal->code, UNLISTED[i]->code) == 0)
            return true;
    return false;
}
