/* A policy, and the secrets that go with it, from a call's body. */
#include <sys/stat.h>

#include "base/memory.h"
#include "supervisor/api/members.h"
#include "supervisor/api/tenant/life.h"
#include "supervisor/host_policy/files.h"

static void add_line(void *context, const char *line)
{
    Buffer *lines = context;
    buffer_format(lines, "%s%s", buffer_length(lines) > 0 ? "\n" : "", line);
}

static void warn_of_line(UNUSED void *context, const char *line)
{
    tenant_warn(line);
}

static bool check_members(const JsonValue *body, Error *error)
{
    const JsonValue *text = member_of(body, "policy"), *file = member_of(body, "policy_file");
    if (text && file)
        return fail(error, "give either policy or policy_file, not both");
    if (text && text->kind != JSON_OBJECT && text->kind != JSON_STRING)
        return fail(error, "policy must be an object, or a string of YAML");
    return !file ||
           (file->kind == JSON_STRING && view_starts_with(file->text, VIEW("/")) &&
            !view_contains(file->text, VIEW("\0"))) ||
           fail(error, "policy_file must be an absolute path");
}

/* It lies in no folder, so its relative paths start from the root. */
static Policy *load_text(const JsonValue *given, Remarks *remarks)
{
    AUTO_BUFFER Buffer written = {0};
    Json json = json_onto(&written);
    if (given->kind == JSON_OBJECT)
        json_copy(&json, given);
    View text = given->kind == JSON_OBJECT ? buffer_view(&written) : given->text;
    if (text.length > POLICY_SIZE_LIMIT) {
        mistake_at(remarks, (Position){0}, "it is larger than the limit of 16 MiB");
        return NULL;
    }
    Surroundings surroundings = policy_surroundings();
    return policy_load((PolicyFile){"policy", "/policy", text}, &surroundings, remarks);
}

static Policy *load(const JsonValue *body, View inherited, Remarks *remarks)
{
    if (member_of(body, "policy"))
        return load_text(member_of(body, "policy"), remarks);
    View file = json_member_text(body, "policy_file");
    Error error;
    Policy *policy = NULL;
    if (file.length == 0 && inherited.length > 0) {
        Surroundings surroundings = policy_surroundings();
        policy = policy_revive(inherited, &surroundings, &error);
    } else {
        AUTO_FREE char *path =
            file.length > 0 ? string_copy(file) : policy_find_default(tenant_warn, &error);
        if (path)
            return policy_from_file(path, NULL, remarks);
    }
    if (!policy)
        mistake_at(remarks, (Position){0}, error.message);
    return policy;
}

static Policy *load_or_refuse(const Sources *sources, Call *call, View inherited)
{
    AUTO_REMARKS Remarks remarks = {0};
    Policy *policy = load(call_json(call), inherited, &remarks);
    if (!policy) {
        AUTO_BUFFER Buffer lines = {0};
        remarks_tell(&remarks, add_line, &lines);
        call_refuse_at_length(call, 400, "invalid_policy", buffer_view(&lines));
        return NULL;
    }
    Error error;
    if (!sources_check(sources, policy, &error)) {
        call_refuse(call, 400, "missing_secret", &error);
        policy_free(policy);
        return NULL;
    }
    remarks_tell(&remarks, warn_of_line, NULL);
    return policy;
}

Policy *tenant_find_policy(Tenant *tenant, Call *call, View inherited)
{
    TenantLife *life = tenant->life;
    Error error;
    if (!check_members(call_json(call), &error) ||
        !(life->next_sources = sources_read(call_json(call), life->sources, &error))) {
        call_refuse(call, 400, "invalid", &error);
        return NULL;
    }
    sources_apply(life->next_sources);
    Policy *policy = load_or_refuse(life->next_sources, call, inherited);
    call_wipe_json(call);
    if (!policy)
        tenant_discard_policy(tenant, NULL);
    return policy;
}

/* While a supervisor waited for a pipe's writer, none of its sandbox's time-outs would strike. */
static bool check_replacement(const JsonValue *body, Error *error)
{
    AUTO_FREE char *path = string_copy(json_member_text(body, "policy_file"));
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(error, "policy_file: %s is not a regular file", path);
    return member_of(body, "policy") || member_of(body, "policy_file") ||
           fail(error, "give policy or policy_file");
}

Policy *tenant_load_policy(Tenant *tenant, Call *call)
{
    Error error;
    if (check_replacement(call_json(call), &error))
        return tenant_find_policy(tenant, call, (View){0});
    call_refuse(call, 400, "invalid", &error);
    return NULL;
}

void tenant_adopt_policy(Tenant *tenant, Policy *policy)
{
    TenantLife *life = tenant->life;
    policy_free(life->policy);
    tenant->policy = life->policy = policy;
    sources_free(life->sources);
    life->sources = life->next_sources;
    life->next_sources = NULL;
    if (policy_observes(policy))
        tenant_warn(OBSERVING_NOTICE);
}

void tenant_discard_policy(Tenant *tenant, Policy *policy)
{
    TenantLife *life = tenant->life;
    policy_free(policy);
    sources_free(life->next_sources);
    life->next_sources = NULL;
    if (life->sources)
        sources_apply(life->sources);
}

void tenant_add_sources(const Tenant *tenant, Json *json)
{
    sources_write(tenant->life->sources, json);
}
