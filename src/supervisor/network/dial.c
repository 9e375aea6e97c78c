#include "supervisor/network/dial.h"

#include <ifaddrs.h>
#include <stdlib.h>

#include "base/memory.h"
#include "policy/guard.h"
#include "proxy/records.h"
#include "proxy/route.h"
#include "supervisor/network/parent.h"
#include "supervisor/network/race.h"
#include "supervisor/timer.h"

struct Dial {
    const Uplink *uplink;
    Lookups *lookups;
    DialSpec spec;
    const ParentProxy *parent;
    DialDone *done;
    void *context;

    /* The guard's first refusal, which is the answer if no address is admitted. */
    Failure refusal;
    Address refused;
    Buffer route;

    struct event *deadline;
    Lookup *lookup;
    Race *race;
    ParentTunnel *tunnel;
};

static bool record_connect(const Dial *dial, const Address *address, Failure failure)
{
    static const char *const protocols[] = {
        [PROTOCOL_HTTP] = "http", [PROTOCOL_TCP] = "tcp", [PROTOCOL_TLS] = "tls"};
    const Uplink *uplink = dial->uplink;
    const DialSpec *spec = &dial->spec;
    AUTO_BUFFER Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_CONNECT);
    bool is_observed = spec->observed && !failure_is_denial(failure);
    record_ruling(&record, is_observed ? (Failure){spec->observed, .rule = spec->rule} : failure,
                  is_observed);
    if (spec->is_own) {
        record_text(&record, FIELD_INITIATOR, VIEW("weir"));
    } else {
        record_number(&record, FIELD_CONNECTION, spec->connection);
        record_text(&record, FIELD_PROTOCOL,
                    view_of(protocols[judge_protocol(uplink->policy, &spec->host, spec->port)]));
    }
    record_text(&record, FIELD_HOST, host_view(&spec->host));
    record_number(&record, FIELD_PORT, spec->port);
    if (address)
        record_text(&record, FIELD_ADDRESS, view_of(address_text(*address).text));
    if (dial->parent)
        record_text(&record, FIELD_VIA, host_view(&dial->parent->host));
    record_end(&record);
    return uplink->record(uplink->context, buffer_view(&batch));
}

static void succeed(Dial *dial, int fd)
{
    dial->done(dial->context, fd, (Failure){0});
}

static void give_up(Dial *dial, Failure failure)
{
    dial->done(dial->context, -1, failure);
}

static void refuse(Dial *dial, const Address *address, Failure failure)
{
    record_connect(dial, address, failure);
    give_up(dial, failure);
}

/* The host's addresses are read each time, since they change. Not knowing them admits nothing. */
static bool passes_guard(Dial *dial, Address address)
{
    struct ifaddrs *links;
    if (getifaddrs(&links) != 0)
        return false;
    AUTO_FREE Address *own = NULL;
    size_t count = 0;
    for (const struct ifaddrs *link = links; link; link = link->ifa_next) {
        Address found;
        if (link->ifa_addr && address_from_socket(link->ifa_addr, &found, NULL))
            *APPEND(own, count) = found;
    }
    freeifaddrs(links);

    Verdict verdict = judge_address(dial->uplink->policy, &dial->spec.host, dial->spec.port,
                                    address, (OwnAddresses){own, count});
    if (verdict.refusal != &REASON_DENIED && guard_can_open(verdict.refusal) &&
        ranges_contain(dial->spec.opened, guard_unwrap(address)))
        return true;
    if (verdict.refusal && !dial->refusal.reason) {
        dial->refusal = failure_of(verdict);
        dial->refused = address;
    }
    if (verdict.refusal)
        return false;
    RouteAddress admitted = {address, false};
    for (size_t i = 0; i < count; i++)
        admitted.is_own |= address_equals(guard_unwrap(own[i]), guard_unwrap(address));
    buffer_add(&dial->route, (View){(const char *)&admitted, sizeof admitted});
    return true;
}

/* The guest is not told the address: it would map the internal network for it. */
static void admitted_none(Dial *dial)
{
    if (dial->refusal.reason)
        refuse(dial, &dial->refused, dial->refusal);
    else
        give_up(dial, (Failure){&REASON_UNREACHABLE,
                                .detail = "its address could not be checked and recorded"});
}

static bool admit_origin(void *context, Address address)
{
    Dial *dial = context;
    return passes_guard(dial, address) &&
           record_connect(dial, &address, (Failure){.rule = dial->spec.rule});
}

static void on_origin_connected(void *context, int fd, int problem)
{
    if (fd >= 0)
        succeed(context, fd);
    else if (problem)
        give_up(context, (Failure){&REASON_UNREACHABLE, .detail = strerror(problem)});
    else
        admitted_none(context);
}

static void on_tunnel(void *context, int fd, const char *problem)
{
    if (fd >= 0)
        succeed(context, fd);
    else
        give_up(context, (Failure){&REASON_PARENT_PROXY, .detail = problem});
}

/* The policy names the parent, so it may be internal. Nothing may be a metadata address. */
static bool admit_parent(UNUSED void *context, Address address)
{
    return !judge_parent_address(address).refusal;
}

static void on_parent_connected(void *context, int fd, int problem)
{
    Dial *dial = context;
    if (fd < 0)
        on_tunnel(dial, -1,
                  problem ? strerror(problem)
                          : "its address is link-local or a metadata service's");
    else
        dial->tunnel =
            parent_tunnel_start(dial->uplink->base, fd, &dial->spec.host, dial->spec.port,
                                buffer_view(dial->uplink->parent_login), on_tunnel, dial);
}

static void on_parent_resolved(void *context, const Answer *answer)
{
    static const RaceHandler handler = {admit_parent, on_parent_connected};
    Dial *dial = context;
    dial->lookup = NULL;
    if (answer->count == 0)
        on_tunnel(dial, -1, answer->problem);
    else
        dial->race = race_start(dial->uplink->base, answer, dial->parent->port, &handler, dial);
}

/* The parent chooses among the addresses, so here every one of them has to pass. */
static void go_through_parent(Dial *dial, const Answer *answer)
{
    bool admitted = true;
    for (size_t i = 0; i < answer->count; i++)
        admitted = admitted && passes_guard(dial, answer->addresses[i]);
    if (admitted && record_connect(dial, answer->count ? answer->addresses : NULL,
                                   (Failure){.rule = dial->spec.rule}))
        dial->lookup = lookup_start(dial->lookups, &dial->parent->host, on_parent_resolved, dial);
    else
        admitted_none(dial);
}

static void on_resolved(void *context, const Answer *answer)
{
    static const RaceHandler handler = {admit_origin, on_origin_connected};
    Dial *dial = context;
    dial->lookup = NULL;
    if (answer->count == 0)
        give_up(dial, (Failure){&REASON_UNRESOLVED, .detail = answer->problem});
    else if (dial->parent)
        go_through_parent(dial, answer);
    else
        dial->race = race_start(dial->uplink->base, answer, dial->spec.port, &handler, dial);
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    const Dial *dial = context;
    give_up(context, (Failure){&REASON_CONNECT_TIMEOUT,
                               .detail = dial->lookup ? "the resolver did not answer" : NULL});
}

void dial_begin(Dial *dial)
{
    timer_set(dial->deadline, policy_limits(dial->uplink->policy)->connect);
    if (dial->parent && !dial->parent->resolve && !dial->spec.host.is_address)
        go_through_parent(dial, &(Answer){.count = 0});
    else
        dial->lookup = lookup_start(dial->lookups, &dial->spec.host, on_resolved, dial);
}

void dial_refuse(Dial *dial, Failure failure)
{
    refuse(dial, NULL, failure);
}

Dial *dial_new(const Uplink *uplink, Lookups *lookups, const DialSpec *spec, DialDone *done,
               void *context)
{
    Dial *dial = NEW(Dial);
    *dial = (Dial){
        .uplink = uplink,
        .lookups = lookups,
        .spec = *spec,
        .parent = policy_parent_proxy(uplink->policy, &spec->host),
        .done = done,
        .context = context,
        .deadline = allocated(evtimer_new(uplink->base, on_deadline, dial)),
    };
    return dial;
}

View dial_route(const Dial *dial)
{
    return buffer_view(&dial->route);
}

void dial_free(Dial *dial)
{
    if (!dial)
        return;
    lookup_cancel(dial->lookup);
    race_free(dial->race);
    parent_tunnel_free(dial->tunnel);
    event_free(dial->deadline);
    buffer_free(&dial->route);
    free(dial);
}
