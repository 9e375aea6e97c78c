/* A policy's keys. These tables, and those that they name, drive reading it and writing it out. */
#include "policy/advice/tests.h"
#include "policy/loading/files.h"
#include "policy/loading/rule_keys.h"

static const Key GUARD_KEYS[] = {
    FIELD(GuardSettings, allow_ranges, RANGE_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_EMPTY_IS_NONE),
    FIELD(GuardSettings, may_open, RANGE_TYPE, KEY_LIST | KEY_EMPTY_IS_NONE | KEY_OF_FLOOR),
    {0},
};

static const Type GUARD_TYPE = {
    .size = sizeof(GuardSettings),
    .keys = GUARD_KEYS,
    .holds_settings = true,
    .example = "guard: {allow_ranges: [198.51.100.0/24]}",
};

static const Key UPSTREAM_KEYS[] = {
    FIELD(Upstream, proxy, PROXY_URL_TYPE, 0),
    FIELD(Upstream, auth, SOURCE_TYPE, KEY_REPLACED_WHOLE),
    FIELD(Upstream, except, EXCEPT_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY),
    FIELD(Upstream, resolve, RESOLVE_TYPE, 0),
    FIELD(Upstream, ca, AUTHORITIES_TYPE, KEY_UNRESOLVED),
    {"ca_file", &TEXT_TYPE, offsetof(Upstream, ca.path), KEY_RESOLVED},
    {"certificates", &LINES_TYPE, offsetof(Upstream, ca.certificates), KEY_RESOLVED},
    {0},
};

static bool finish_upstream(UNUSED Reader *reader, void *object, Error *error)
{
    Upstream *upstream = object;
    if (!upstream->proxy)
        return (!upstream->auth.name && !upstream->except && upstream->resolve == RESOLVE_UNSAID) ||
               fail(error, "`auth`, `except` and `resolve` are about a parent proxy; add `proxy`");
    Url url;
    if (!url_parse(view_of(upstream->proxy), &url, error))
        return false;
    upstream->parent =
        (ParentProxy){url.host, url.port, upstream->auth.name ? &upstream->auth : NULL,
                      upstream->resolve != RESOLVE_NO};
    return true;
}

static const Type UPSTREAM_TYPE = {
    .size = sizeof(Upstream),
    .keys = UPSTREAM_KEYS,
    .holds_settings = true,
    .finish = finish_upstream,
    .example = "upstream: {proxy: \"http://proxy.example.com:3128\"}",
};

static const Key LIMITS_KEYS[] = {
    FIELD(Limits, timeout, DURATION_TYPE, 0),
    FIELD(Limits, lifetime, DURATION_TYPE, 0),
    FIELD(Limits, idle_timeout, DURATION_TYPE, 0),
    FIELD(Limits, memory, MEMORY_TYPE, 0),
    FIELD(Limits, cpus, COUNT_TYPE, 0),
    FIELD(Limits, disk, SIZE_TYPE, 0),
    FIELD(Limits, processes, COUNT_TYPE, 0),
    FIELD(Limits, isolation, ISOLATION_TYPE, 0),
    FIELD(Limits, output, SIZE_TYPE, 0),
    FIELD(Limits, log, SIZE_TYPE, 0),
    FIELD(Limits, log_part, SIZE_TYPE, 0),
    FIELD(Limits, connect, DURATION_TYPE, 0),
    FIELD(Limits, idle, DURATION_TYPE, 0),
    FIELD(Limits, connections, COUNT_TYPE, 0),
    FIELD(Limits, streams, COUNT_TYPE, 0),
    FIELD(Limits, request_head, SIZE_TYPE, 0),
    FIELD(Limits, header_fields, COUNT_TYPE, 0),
    FIELD(Limits, path, SIZE_TYPE, 0),
    FIELD(Limits, body, SIZE_TYPE, 0),
    FIELD(Limits, buffers, SIZE_TYPE, 0),
    FIELD(Limits, budget, BUDGET_TYPE, 0),
    {0},
};

const Type LIMITS_TYPE = {
    .size = sizeof(Limits),
    .keys = LIMITS_KEYS,
    .holds_settings = true,
    .example = "limits: {timeout: 10m, memory: 4G}",
};

static const Key POLICY_KEYS[] = {
    FIELD(Policy, version, VERSION_TYPE, KEY_REQUIRED | KEY_INHERITED),
    FIELD(Policy, include, INCLUDE_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_UNRESOLVED),
    FIELD(Policy, registries, REGISTRY_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_NOT_IN_FLOOR),
    {"packages", &PACKAGES_TYPE, offsetof(Policy, packages[OWN_RULES]), KEY_MAY_BE_EMPTY},
    {"floor_packages", &PACKAGES_TYPE, offsetof(Policy, packages[FLOOR_RULES]), KEY_RESOLVED},
    FIELD(Policy, allow, ALLOW_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_NOT_IN_FLOOR),
    FIELD(Policy, deny, DENY_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY),
    FIELD(Policy, credentials, CREDENTIAL_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_NOT_IN_FLOOR),
    FIELD(Policy, guard, GUARD_TYPE, KEY_MAY_BE_EMPTY),
    FIELD(Policy, upstream, UPSTREAM_TYPE, KEY_MAY_BE_EMPTY),
    FIELD(Policy, limits, LIMITS_TYPE, KEY_MAY_BE_EMPTY),
    FIELD(Policy, mode, MODE_TYPE, 0),
    FIELD(Policy, files, TEXT_TYPE, KEY_LIST | KEY_RESOLVED),
    FIELD(Policy, watched, REGISTRY_TYPE, KEY_LIST | KEY_RESOLVED),
    FIELD(Policy, tests, TEST_TYPE, KEY_LIST | KEY_MAY_BE_EMPTY | KEY_UNRESOLVED),
    {0},
};

const Type POLICY_TYPE = {
    .size = sizeof(Policy),
    .keys = POLICY_KEYS,
    .holds_settings = true,
    .has_room_for_anchors = true,
    .example = "`version: 1`, with which a policy starts",
};
