#include "policy/policy.h"

#include <stdlib.h>

#include "base/memory.h"
#include "policy/credentials/scopes.h"
#include "policy/floor.h"
#include "policy/loading/files.h"

static const Limits DEFAULT_LIMITS = {
    .request_head = 64 * KIB,
    .header_fields = 256,
    .path = 16 * KIB,
    .connections = 4096,
    .streams = 256,
    .buffers = 256 * MIB,
    .log = 4 * (uint64_t)GIB,
    .log_part = 64 * MIB,
    .output = 8 * MIB,
    .memory = 2 * (uint64_t)GIB,
    .processes = 1024,
    .connect = 10 * SECOND,
    .idle = 15 * MINUTE,
    .timeout = 30 * MINUTE,
    .lifetime = DAY,
};

static void build_indexes(Policy *policy)
{
    index_add(&policy->allowed, policy->allow);
    index_add(&policy->allowed, policy->sites.open);
    index_add(&policy->denied, policy->deny);
    index_add(&policy->excepted, policy->upstream.except);
    policy->has_budgets = budget_is_set(&policy->limits.budget);
    for (size_t i = 0; i < LENGTH(policy->allow); i++) {
        policy->has_tunnels |= policy->allow->items[i].protocol != PROTOCOL_HTTP;
        policy->has_models |= policy->allow->items[i].llm != PROVIDER_UNSAID;
        policy->has_budgets |= budget_is_set(&policy->allow->items[i].budget);
    }
    for (size_t i = 0; i < LENGTH(policy->registries); i++)
        policy->has_budgets |= budget_is_set(&policy->registries->items[i].budget);
    scopes_index(policy);
}

static void build_file_list(Policy *policy)
{
    size_t count = LENGTH(policy->files);
    policy->file_list = arena_allocate(&policy->arena, (count + 1) * sizeof(char *));
    for (size_t i = 0; i < count; i++)
        policy->file_list[i] = policy->files->items[i];
}

static bool is_judged(const Policy *policy, const RegistryKind *kind)
{
    return packages_concern(&policy->packages[FLOOR_RULES], kind) ||
           packages_concern(&policy->packages[OWN_RULES], kind);
}

static bool is_guarded(const Policy *policy, const RegistryKind *kind)
{
    Packages firm = packages_in_every_mode(&policy->packages[OWN_RULES]);
    return packages_concern(&policy->packages[FLOOR_RULES], kind) || packages_concern(&firm, kind);
}

/* Package rules hold whichever rule allows a request, so unlisted registries are known too. */
static void watch_registries_of_host(Reader *reader, Policy *policy)
{
    AUTO_BUFFER Buffer entries = {0};
    for (const RegistryKind *const *kind = REGISTRY_KINDS; *kind; kind++)
        if (is_judged(policy, *kind) || policy_observes(policy))
            registries_of_host(reader, *kind, policy->registries, &entries);
    if (buffer_length(&entries) > 0)
        policy->watched = list_from(reader->arena, buffer_view(&entries), sizeof(Registry));
}

static void build_sites(Reader *reader, Policy *policy)
{
    if (reader->surroundings && (policy->allow || policy->mode == MODE_OBSERVE))
        watch_registries_of_host(reader, policy);
    registries_resolve(reader, &policy->registries);
    Registries *lists[] = {policy->registries, policy->watched,
                           registries_in_public(reader->arena)};
    for (size_t i = 0; i < COUNT(lists); i++) {
        for (size_t j = 0; j < LENGTH(lists[i]); j++) {
            Registry *registry = &lists[i]->items[j];
            registry->is_judged = is_judged(policy, registry->kind);
            registry->is_guarded = is_guarded(policy, registry->kind);
        }
        sites_add(&policy->sites, lists[i], reader->arena, reader->remarks);
    }
    sites_finish(&policy->sites, reader->arena);
}

static void build_packages(Policy *policy, Remarks *remarks)
{
    const Strings *sources = NULL;
    for (size_t i = 0; i < RULE_LAYERS; i++) {
        packages_export_inventory(&policy->packages[i], &policy->arena);
        packages_index(&policy->packages[i]);
        packages_check(&policy->packages[i], policy->registries, remarks);
        sources =
            list_join(&policy->arena, sources, policy->packages[i].advisories.from, sizeof(char *));
    }
    if (sources)
        policy->advisory_sources = (AdvisoryRule){sources->items, sources->count, 0, NULL, 0};
}

/* Not in a Buffer, since those count towards a sandbox's `buffers` limit. */
static void keep_resolved_text(Policy *policy)
{
    AUTO_BUFFER Buffer text = {0};
    Json json = json_onto(&text);
    schema_write(&json, &POLICY_TYPE, policy);
    policy->resolved_text = view_of(arena_string(&policy->arena, buffer_view(&text)));
}

static void read_floor(Policy *policy, Reader reader, const Surroundings *surroundings)
{
    reader.surroundings = surroundings;
    const char *path = reader.surroundings->floor;
    AUTO_BUFFER Buffer text = {0};
    Error error;
    if (surroundings->floor_text) {
        buffer_add(&text, buffer_view(surroundings->floor_text));
    } else if (!surroundings->read_file(path, &text, &error)) {
        mistake_at(reader.remarks, (Position){.file = "the floor"}, error.message);
        return;
    }
    Policy *floor = arena_allocate(reader.arena, sizeof *floor);
    reader.is_floor = true;
    files_read(floor, (PolicyFile){path, path, buffer_view(&text)}, &reader);
    floor_apply(policy, floor, reader.remarks);
}

typedef struct {
    PolicyFile file;
    View addition;
    const Surroundings *surroundings; /* NULL for a resolved text */
    const Surroundings *of_floor;     /* or NULL */
} Sources;

static void build(Policy *policy, Sources sources, Remarks *remarks)
{
    AUTO_BUFFER Buffer files = {0};
    Reader reader = {.arena = &policy->arena,
                     .surroundings = sources.surroundings,
                     .remarks = remarks,
                     .files = &files};
    policy->limits = DEFAULT_LIMITS;
    files_read(policy, sources.file, &reader);
    if (sources.addition.length > 0)
        files_read(policy, (PolicyFile){"addition", "addition", sources.addition}, &reader);
    if (sources.of_floor && sources.of_floor->floor)
        read_floor(policy, reader, sources.of_floor);
    if (sources.surroundings)
        policy->files = list_from(&policy->arena, buffer_view(&files), sizeof(char *));
    build_packages(policy, remarks);
    build_sites(&reader, policy);
    build_indexes(policy);
    build_file_list(policy);
    policy_check_conflicts(policy, remarks);
    floor_check_token_services(policy, remarks);
}

static Policy *load(Sources sources, Remarks *remarks)
{
    Policy *policy = NEW(Policy);
    build(policy, sources, remarks);
    if (remarks->mistakes > 0) {
        policy_free(policy);
        return NULL;
    }
    keep_resolved_text(policy);
    return policy;
}

Policy *policy_load(PolicyFile file, const Surroundings *surroundings, Remarks *remarks)
{
    return load((Sources){file, .surroundings = surroundings, .of_floor = surroundings}, remarks);
}

Policy *policy_amend(const Policy *policy, View addition, Error *error)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *amended = load(
        (Sources){{"policy", "policy", policy->resolved_text}, .addition = addition}, &remarks);
    if (!amended)
        fail(error, "%s", remarks.items[0].message);
    return amended;
}

Policy *policy_revive(View resolved_text, const Surroundings *surroundings, Error *error)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy =
        load((Sources){{"policy", "policy", resolved_text}, .of_floor = surroundings}, &remarks);
    for (size_t i = remarks.count; !policy && i-- > 0;)
        if (!remarks.items[i].warning)
            fail(error, "the resolved policy: %s", remarks.items[i].message);
    return policy;
}

Policy *policy_restore(View resolved_text, Error *error)
{
    return policy_revive(resolved_text, NULL, error);
}

void policy_free(Policy *policy)
{
    if (!policy)
        return;
    index_free(&policy->allowed);
    index_free(&policy->denied);
    index_free(&policy->scopes);
    table_free(&policy->first_in_scope);
    index_free(&policy->excepted);
    sites_free(&policy->sites);
    for (size_t i = 0; i < RULE_LAYERS; i++)
        packages_free(&policy->packages[i]);
    arena_free(&policy->arena);
    free(policy);
}

View policy_resolved_text(const Policy *policy)
{
    return policy->resolved_text;
}

bool policy_observes(const Policy *policy)
{
    return policy->mode == MODE_OBSERVE;
}

const Limits *policy_limits(const Policy *policy)
{
    return &policy->limits;
}

const char *const *policy_files(const Policy *policy)
{
    return policy->file_list;
}

const Credential *policy_credentials(const Policy *policy, size_t *count)
{
    *count = LENGTH(policy->credentials);
    return policy->credentials ? policy->credentials->items : NULL;
}

const Registry *policy_registries(const Policy *policy, size_t *count)
{
    *count = LENGTH(policy->registries);
    return policy->registries ? policy->registries->items : NULL;
}

const Registry *policy_observed_registries(const Policy *policy, size_t *count)
{
    *count = policy_observes(policy) ? LENGTH(policy->watched) : 0;
    return *count > 0 ? policy->watched->items : NULL;
}

const ParentProxy *policy_parent_proxy(const Policy *policy, const Host *destination)
{
    if (!policy->upstream.proxy)
        return NULL;
    if (!destination)
        return &policy->upstream.parent;
    Matches exceptions;
    index_find(&policy->excepted, destination, &exceptions);
    return exceptions.count == 0 ? &policy->upstream.parent : NULL;
}

View policy_upstream_authorities(const Policy *policy)
{
    return view_of(policy->upstream.ca.certificates);
}
