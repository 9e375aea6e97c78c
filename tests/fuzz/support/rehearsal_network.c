/*
 * The rehearsal's policies, and a network in which nothing resolves or connects. The linker puts
 * these functions in the place of the resolver and the system calls. They hold each dial to a table
 * that is written out here, so as not to trust the code that judges.
 */
#include <errno.h>
#include <ifaddrs.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "supervisor/network/lookup.h"
#include "support/host.h"
#include "support/rehearsal.h"

#define BOTH                                                                                  \
    "version: 1\n"                                                                            \
    "limits: {connections: 16, output: 1K}\n"                                                 \
    "credentials: [{name: key, from: {env: REHEARSAL_SECRET}, env: KEY, header: 'Key: {}',\n" \
    "               scope: [{host: api.example.com}]}]\n"

static const char *const POLICIES[REHEARSAL_POLICIES] = {
    BOTH "allow: [{host: api.example.com}, {host: '*.docs.example.com', ports: [443]},\n"
         "        {host: db.example.com, ports: [5432], protocol: tcp, addresses: [10.1.2.0/24]}]\n"
         "deny: [{host: secret.docs.example.com}]\n",
    BOTH "allow: [{host: api.example.com, ports: [8443]}]\n",
};

/* A name stands for the first row that it ends with. The last byte of a public address is the row.
 */
static const struct {
    const char *name;
    uint16_t ports[REHEARSAL_POLICIES][2];
} HOSTS[] = {
    {"^db.example.com", {{5432}}},
    {"^api.example.com", {{80, 443}, {8443}}},
    {"^secret.docs.example.com", {{0}}},
    {".docs.example.com", {{443}}},
};

static const Address OWN = ADDRESS_V4(11, 0, 0, 200), DATABASE = ADDRESS_V4(10, 1, 2, 3);

const Policy *rehearsal_policy(size_t index)
{
    static const Policy *policies[REHEARSAL_POLICIES];
    AUTO_REMARKS Remarks remarks = {0};
    if (!policies[index])
        policies[index] = fuzz_load(view_of(POLICIES[index]), (View){0}, &remarks);
    REQUIRE(policies[index]);
    return policies[index];
}

static const uint16_t *open_ports(size_t row)
{
    REQUIRE(row < COUNT(HOSTS));
    return HOSTS[row].ports[rehearsal_policy_in_force() == rehearsal_policy(1)];
}

__typeof__(lookups_new) __wrap_lookups_new;
__typeof__(lookups_free) __wrap_lookups_free;
__typeof__(lookup_start) __wrap_lookup_start;
__typeof__(lookup_cancel) __wrap_lookup_cancel;
__typeof__(getifaddrs) __wrap_getifaddrs;
__typeof__(freeifaddrs) __wrap_freeifaddrs;
__typeof__(socket) __wrap_socket;
__typeof__(setsockopt) __wrap_setsockopt;
int __wrap_connect(int fd, const struct sockaddr *peer, socklen_t length);

struct Lookup {
    struct event *event;
    uint8_t row;
    LookupDone *done;
    void *context;
};

Lookups *__wrap_lookups_new(struct event_base *base)
{
    return (Lookups *)base;
}

void __wrap_lookups_free(UNUSED Lookups *lookups)
{
}

void __wrap_lookup_cancel(Lookup *lookup)
{
    if (lookup)
        event_free(lookup->event);
    free(lookup);
}

/* Every name has addresses that the guard must pass over, ahead of its public one. */
static void answer(UNUSED int fd, UNUSED short what, void *context)
{
    Lookup *lookup = context;
    Answer found = {.addresses = {ADDRESS_V4(127, 0, 0, 1), OWN, ADDRESS_V4(10, 9, 9, 9), DATABASE,
                                  ADDRESS_V4(11, 0, 0, lookup->row)},
                    .count = 5};
    lookup->done(lookup->context, &found);
    __wrap_lookup_cancel(lookup);
}

/* Even a lookup carries data out. */
Lookup *__wrap_lookup_start(Lookups *lookups, const Host *host, LookupDone *done, void *context)
{
    AUTO_FREE char *name = string_format("^%s", host->text);
    uint8_t row = 0;
    while (row < COUNT(HOSTS) && !view_ends_with(view_of(name), view_of(HOSTS[row].name)))
        row++;
    REQUIRE(open_ports(row)[0] != 0);
    Lookup *lookup = NEW(Lookup);
    *lookup = (Lookup){allocated(evtimer_new((struct event_base *)lookups, answer, lookup)), row,
                       done, context};
    event_active(lookup->event, EV_TIMEOUT, 0);
    return lookup;
}

int __wrap_getifaddrs(struct ifaddrs **links)
{
    static struct sockaddr_storage address;
    static struct ifaddrs link = {.ifa_addr = (struct sockaddr *)&address};
    address_to_socket(OWN, 0, &address);
    *links = &link;
    return 0;
}

void __wrap_freeifaddrs(UNUSED struct ifaddrs *links)
{
}

/* One end of a pair, whose other end has gone. */
int __wrap_socket(UNUSED int domain, UNUSED int type, UNUSED int protocol)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    close(pair[1]);
    return pair[0];
}

int __wrap_setsockopt(UNUSED int fd, UNUSED int level, UNUSED int name, UNUSED const void *value,
                      UNUSED socklen_t length)
{
    return 0;
}

int __wrap_connect(UNUSED int fd, const struct sockaddr *peer, UNUSED socklen_t length)
{
    Address address;
    uint16_t port;
    REQUIRE(address_from_socket(peer, &address, &port));
    uint8_t row = address_equals(address, DATABASE) ? 0 : address.bytes[15];
    REQUIRE(address_equals(address, DATABASE) ||
            address_equals(address, (Address)ADDRESS_V4(11, 0, 0, row)));
    REQUIRE(port != 0 && (port == open_ports(row)[0] || port == open_ports(row)[1]));
    errno = ECONNREFUSED;
    return port == 80 ? -1 : 0;
}
