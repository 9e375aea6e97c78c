/* The stage's policies, and the places that they allow and deny. */
#pragma once

#include "support/stage.h"

#define COMMON_POLICY                                                                        \
    "version: 1\n"                                                                           \
    "deny:\n"                                                                                \
    "  - {host: api.example.com, paths: ['/v1/admin/**'], reason: Ask first.}\n"             \
    "  - {host: denied.example.com}\n"                                                       \
    "credentials:\n"                                                                         \
    "  - {name: key, from: {env: KEY}, env: KEY, basic: true, query: api_key,\n"             \
    "     header: ['Authorization: Bearer {}', 'X-Api-Key: {}'],\n"                          \
    "     scope: [{host: api.example.com, paths: ['/v1/**']}, {host: models.example.com},\n" \
    "             {host: images.example.com}, {host: mirror.example.com}]}\n"

#define NARROW_RULES                                                         \
    "allow:\n"                                                               \
    "  - {host: api.example.com, methods: [GET, POST], paths: ['/v1/**']}\n" \
    "  - {host: www.example.com, budget: {requests: 3}}\n"                   \
    "  - {host: models.example.com, llm: openai}\n"                          \
    "registries: [{kind: npm, url: 'https://npm.example.com/'}]\n"           \
    "packages: {deny: ['pkg:npm/bad'], allow: ['pkg:npm/b*']}\n"             \
    "limits: {request_head: 4K, connections: 2, body: 1K, buffers: 16M}\n"

static const char *const POLICIES[] = {
    COMMON_POLICY
    "  - {name: aws, from: {env: AWS}, aws: {services: [s3, sqs]},\n"
    "     scope: [{host: s3.example.com}]}\n"
    "allow:\n"
    "  - {host: api.example.com, paths: ['/v1/**', '/open/**'], websocket: true}\n"
    "  - {host: www.example.com, ports: [80, 8443], websocket: true, budget: {sent: 200K}}\n"
    "  - {host: models.example.com, llm: anthropic, record_prompts: true}\n"
    "  - {host: s3.example.com}\n"
    "  - {host: denied.example.com}\n"
    "  - {host: db.example.com, ports: [5432], protocol: tcp}\n"
    "  - {host: pinned.example.com, ports: [8443], protocol: tls}\n"
    "registries:\n"
    "  - {kind: npm, url: 'https://npm.example.com/', storage: [{host: store.example.com}]}\n"
    "  - {kind: git, url: 'https://git.example.com/app', push: ['refs/heads/agent/*']}\n"
    "  - {kind: oci, url: 'https://images.example.com',\n"
    "     tokens: 'https://images.example.com/token'}\n"
    "  - {kind: pypi, url: 'https://pypi.example.com/simple',\n"
    "     mirror: 'https://mirror.example.com/simple'}\n"
    "packages: {deny: ['pkg:npm/bad@1.0.0'], min_age: {age: 3d, except: ['pkg:oci/*']}}\n"
    "limits: {request_head: 8K, header_fields: 32, path: 1K, connections: 6, streams: 8}\n",

    COMMON_POLICY NARROW_RULES,
    COMMON_POLICY NARROW_RULES "mode: observe\n",
};

/* Seeds choose by position. */
static const Place PLACES[] = {
    {"api.example.com", 443, PLACE_HTTP, true},
    {"api.example.com", 80, PLACE_HTTP, false},
    {"www.example.com", 80, PLACE_HTTP, false},
    {"denied.example.com", 443, PLACE_DENIED, false},
    {"models.example.com", 443, PLACE_HTTP, true},
    {"s3.example.com", 443, PLACE_HTTP, true},
    {"npm.example.com", 443, PLACE_HTTP, false},
    {"store.example.com", 443, PLACE_HTTP, false},
    {"git.example.com", 443, PLACE_HTTP, false},
    {"images.example.com", 443, PLACE_HTTP, true},
    {"db.example.com", 5432, PLACE_TUNNEL, false},
    {"pinned.example.com", 8443, PLACE_TUNNEL, false},
    {"www.example.com", 8443, PLACE_HTTP, false},
    {"api.example.com", 22, PLACE_UNLISTED, false},
    {"10.0.0.1", 80, PLACE_DENIED, false},
    {"192.0.0.1", 53, PLACE_RESOLVER, false},
    {"pypi.example.com", 443, PLACE_UNLISTED, false},
    {"mirror.example.com", 443, PLACE_HTTP, true},
};
