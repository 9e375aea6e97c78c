#include "supervisor/api/tenant/sources.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "policy/credentials/credential.h"
#include "supervisor/api/members.h"

struct Sources {
    char **own; /* the service's variables, which stand in for a host_env that was never given */
    Environment secrets, host;
    bool has_host;
    /* Points into the above, so a child that wipes its variables has wiped every secret. */
    const char **all;
};

static bool add_member(const JsonValue *body, const char *name, Environment *into, Error *error)
{
    Arena arena = {0};
    const char *const *items = NULL;
    bool sound = member_map(body, name, &arena, &items, error);
    environment_set_all(into, items);
    for (; items && *items; items++)
        explicit_bzero((char *)*items, strlen(*items));
    arena_free(&arena);
    return sound;
}

static bool fill(Sources *sources, const JsonValue *body, const Sources *earlier, Error *error)
{
    sources->has_host = member_of(body, "host_env") != NULL;
    if (earlier)
        environment_set_all(&sources->secrets, environment_list(&earlier->secrets));
    if (earlier && earlier->has_host && !sources->has_host) {
        environment_set_all(&sources->host, environment_list(&earlier->host));
        sources->has_host = true;
    }
    return add_member(body, "secrets", &sources->secrets, error) &&
           add_member(body, "host_env", &sources->host, error);
}

/* `name` ends at a NUL or an "=". */
static bool has_variable(const Environment *environment, const char *name)
{
    size_t length = strcspn(name, "=");
    for (const char *const *item = environment_list(environment); *item; item++)
        if (strncmp(*item, name, length) == 0 && (*item)[length] == '=')
            return true;
    return false;
}

static void gather(Sources *sources)
{
    size_t count = 0;
    const char *const *item = environment_list(&sources->secrets);
    for (; *item; item++)
        *APPEND(sources->all, count) = *item;
    item = sources->has_host ? environment_list(&sources->host) : (const char **)sources->own;
    for (; *item; item++)
        if (!has_variable(&sources->secrets, *item))
            *APPEND(sources->all, count) = *item;
    *APPEND(sources->all, count) = NULL;
}

Sources *sources_read(const JsonValue *body, const Sources *earlier, Error *error)
{
    Sources *sources = NEW(Sources);
    sources->own = earlier ? earlier->own : environ;
    if (!fill(sources, body, earlier, error)) {
        sources_free(sources);
        return NULL;
    }
    gather(sources);
    return sources;
}

void sources_apply(const Sources *sources)
{
    environ = (char **)sources->all;
}

static bool check_source(const Sources *sources, const SecretSource *source, Error *error)
{
    return !source || !source->name || source->kind != SECRET_FROM_ENV ||
           has_variable(&sources->secrets, source->name) ||
           has_variable(&sources->host, source->name) ||
           fail(error,
                "the variable %s is not set; give it in `secrets`, or export it before you "
                "run `weir sandbox`",
                source->name);
}

bool sources_check(const Sources *sources, const Policy *policy, Error *error)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (const Credential *each = credentials; count > 0; each++, count--)
        if (!check_source(sources, &each->from, error) ||
            !check_source(sources, &each->aws.session_token, error))
            return fail_while(error, "the credential %s (%s)", each->name, each->place);
    const ParentProxy *parent = policy_parent_proxy(policy, NULL);
    return !parent || check_source(sources, parent->auth, error) ||
           fail_while(error, "the parent proxy's login");
}

void sources_write(const Sources *sources, Json *json)
{
    json_map(json_key(json, "secrets"), environment_list(&sources->secrets));
    if (sources->has_host)
        json_map(json_key(json, "host_env"), environment_list(&sources->host));
}

void sources_free(Sources *sources)
{
    if (!sources)
        return;
    if ((const char **)environ == sources->all)
        environ = sources->own;
    environment_free(&sources->secrets);
    environment_free(&sources->host);
    free(sources->all);
    free(sources);
}
