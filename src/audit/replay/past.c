#include "audit/replay/past.h"

#include <stdlib.h>

#include "base/memory.h"

enum { HOSTS_KEPT = 16384, REQUESTS_KEPT = 131072 };

static Dialled *keep(Past *past, Dialled *dialled)
{
    if (past->hosts.count == HOSTS_KEPT) {
        table_free_values(&past->older_hosts);
        past->older_hosts = past->hosts;
        past->hosts = (Table){0};
    }
    table_put(&past->hosts, view_of(dialled->host), dialled);
    return dialled;
}

static Dialled *recall(Past *past, View host)
{
    Dialled *dialled = table_get(&past->hosts, host);
    if (dialled || !(dialled = table_get(&past->older_hosts, host)))
        return dialled;
    table_remove(&past->older_hosts, host);
    return keep(past, dialled);
}

const Dialled *past_find_host(Past *past, View host)
{
    return recall(past, host);
}

Dialled *past_add_host(Past *past, View host)
{
    Dialled *dialled = recall(past, host);
    if (dialled)
        return dialled;
    dialled = allocate(1, sizeof *dialled + host.length + 1);
    memcpy(dialled->host, host.data, host.length);
    return keep(past, dialled);
}

Fate *past_add_request(Past *past, uint64_t id)
{
    if (!past->fates)
        past->fates = allocate(REQUESTS_KEPT, sizeof *past->fates);
    Fate *fate = &past->fates[id % REQUESTS_KEPT];
    free(fate->digests);
    *fate = (Fate){.log = past->log, .id = id};
    return fate;
}

const Fate *past_find_request(const Past *past, uint64_t id)
{
    const Fate *fate = past->fates && id ? &past->fates[id % REQUESTS_KEPT] : NULL;
    return fate && fate->log == past->log && fate->id == id ? fate : NULL;
}

void past_end_log(Past *past)
{
    table_free_values(&past->hosts);
    table_free_values(&past->older_hosts);
    past->log++;
}

void past_free(Past *past)
{
    past_end_log(past);
    for (size_t i = 0; past->fates && i < REQUESTS_KEPT; i++)
        free(past->fates[i].digests);
    free(past->fates);
}
