/* From a policy's sources to supplies, keeping what they read or run out of the guest's reach. */
#include "supervisor/secrets/inner.h"
#include "supervisor/secrets/reach.h"

/* The supply that read the same variable or pipe for the policy before, or NULL. */
static const Supply *earlier_supply(const Secrets *secrets, const SecretSource *source)
{
    const Secrets *old = secrets->predecessor;
    for (size_t i = 0; old && i <= old->count; i++)
        for (Part part = 0; part < PART_COUNT; part++)
            if (supply_fixed_has_read(old->entries[i].parts[part], source))
                return old->entries[i].parts[part];
    return NULL;
}

static Supply *open_command(Secrets *secrets, SupplySpec spec, const SecretSource *source,
                            const MachineSpec *machine, Error *error)
{
    Environment environment = {0};
    StringList *read_only = &secrets->read_only;
    size_t settled = read_only->count;
    if (reach_check_command(machine, secrets->policy, source->command, &environment, read_only,
                            error)) {
        if (!secrets->predecessor || read_only->count == settled)
            return supply_command_new(spec, source, environment);
        fail(error, "its command names %s, which the running sandbox can write",
             read_only->items[settled]);
    }
    environment_free(&environment);
    return NULL;
}

static Supply *open_source(Entry *entry, const SecretSource *source, ValueRule rule,
                           const MachineSpec *machine, Error *error)
{
    Secrets *secrets = entry->secrets;
    SupplySpec spec = {secrets->base, rule, secrets_on_news, entry};
    if (source->kind == SECRET_FROM_COMMAND)
        return open_command(secrets, spec, source, machine, error);
    if (source->kind == SECRET_FROM_FILE && !string_list_has(&secrets->hidden, source->name)) {
        if (secrets->predecessor && !reach_check_late_file(machine, source->name, error))
            return NULL;
        string_list_add(&secrets->hidden, source->name);
    }
    if (source->kind == SECRET_FROM_ENV || !supply_file_suits(source->name))
        return supply_fixed_new(spec, source, earlier_supply(secrets, source), error);
    if (!secrets->watcher && !(secrets->watcher = watcher_new(secrets->base, error)))
        return NULL;
    return supply_file_new(spec, source->name, reach_check_file(machine, source->name),
                           secrets->watcher);
}

static bool add_part(Entry *entry, Part part, const SecretSource *source, ValueRule rule,
                     const MachineSpec *machine, Error *error)
{
    if (!source || !source->name)
        return true;
    entry->parts[part] = open_source(entry, source, rule, machine, error);
    if (!entry->parts[part])
        return fail_in_entry(entry, error);
    supply_fetch(entry->parts[part]);
    return true;
}

bool secrets_open_sources(Secrets *secrets, const MachineSpec *machine, Error *error)
{
    for (Entry *entry = secrets->entries; entry->credential; entry++)
        if (!add_part(entry, PART_SOURCE, &entry->credential->from,
                      value_rule_of(entry->credential), machine, error) ||
            !add_part(entry, PART_SESSION_TOKEN, &entry->credential->aws.session_token,
                      (ValueRule){0}, machine, error))
            return false;
    const ParentProxy *parent = policy_parent_proxy(secrets->policy, NULL);
    return add_part(parent_entry(secrets), PART_SOURCE, parent ? parent->auth : NULL,
                    (ValueRule){.format = VALUE_LOGIN}, machine, error);
}
