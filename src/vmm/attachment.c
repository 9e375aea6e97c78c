#include "vmm/attachment.h"

#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/child.h"
#include "base/file.h"
#include "base/memory.h"
#include "vmm/holder.h"

typedef struct {
    Machine machine;
    const Gateway *gateway;
    int network, tap;
    Holder holder;
} Link;

static bool add_veth(void *state, Error *error)
{
    Link *link = state;
    return gateway_enter(link->gateway, error) && gateway_add_veth(link->network, error) &&
           gateway_set_up_guest(link->network, error);
}

static bool is_same_file(int fd, const char *path)
{
    struct stat first, second;
    return fstat(fd, &first) == 0 && stat(path, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* A kernel with tunnels puts an idle one of each kind into every namespace. */
static bool is_way_out(const struct ifaddrs *entry)
{
    const struct sockaddr_ll *address = (const void *)entry->ifa_addr;
    bool is_ethernet =
        address && address->sll_family == AF_PACKET && address->sll_hatype == ARPHRD_ETHER;
    return !(entry->ifa_flags & IFF_LOOPBACK) && (entry->ifa_flags & IFF_UP || is_ethernet);
}

static bool check_no_way_out(void *state, Error *error)
{
    struct ifaddrs *links;
    if (setns(((Link *)state)->network, CLONE_NEWNET) != 0)
        return fail_errno(error, "cannot enter it as a network namespace");
    if (getifaddrs(&links) != 0)
        return fail_errno(error, "cannot list its links");
    const struct ifaddrs *entry = links;
    while (entry && !is_way_out(entry))
        entry = entry->ifa_next;
    bool sealed = !entry || fail(error,
                                 "it has the link %s, which would be a way round weir; start the "
                                 "container with no network",
                                 entry->ifa_name);
    freeifaddrs(links);
    return sealed;
}

static bool open_joined(Link *link, const char *path, Error *error)
{
    if (link->gateway->user_namespace >= 0)
        return fail(error, "only root can put a link into a namespace that exists");
    link->network = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (link->network < 0)
        return fail_errno(error, "cannot open it");
    if (is_same_file(link->network, "/proc/self/ns/net") ||
        is_same_file(link->network, "/proc/1/ns/net"))
        return fail(error, "it is the host's own network, which weir never changes");
    return child_run(check_no_way_out, link, sizeof *link, error);
}

static bool add_tap(void *state, Error *error)
{
    Link *link = state;
    return gateway_enter(link->gateway, error) && (link->tap = gateway_add_tap(error)) >= 0;
}

/* It has no owner: whoever is in the gateway can open it. */
static bool add_closed_tap(void *state, Error *error)
{
    Link *link = state;
    bool is_added = add_tap(link, error);
    fd_close(&link->tap);
    return is_added;
}

static bool hold(Link *link, Attachment *attachment, Error *error)
{
    if (!holder_start(&link->holder, link->gateway, attachment->kind == LINK_NAMESPACE, error))
        return false;
    attachment->network_path = link->holder.network_path;
    attachment->user_path = link->holder.user_path;
    link->network = open(attachment->network_path, O_RDONLY | O_CLOEXEC);
    return link->network >= 0 || fail_errno(error, "cannot open %s", attachment->network_path);
}

static bool make_link(Link *link, Attachment *attachment, Error *error)
{
    switch (attachment->kind) {
    case LINK_NAMESPACE:
        return hold(link, attachment, error) && child_run(add_veth, link, sizeof *link, error);
    case LINK_JOINED:
        return (open_joined(link, attachment->joined, error) &&
                child_run(add_veth, link, sizeof *link, error)) ||
               fail_while(error, "cannot join %s", attachment->joined);
    case LINK_TAP:
        return child_run(add_closed_tap, link, sizeof *link, error) &&
               hold(link, attachment, error);
    case LINK_TAP_DESCRIPTOR:
        return child_run(add_tap, link, sizeof *link, error);
    }
    return fail(error, "there is no such kind of link");
}

/* The link itself goes with the gateway. */
static void stop(Machine *machine)
{
    Link *link = CONTAINER_OF(machine, Link, machine);
    holder_stop(&link->holder);
    fd_close(&link->network);
    fd_close(&link->tap);
    free(link);
}

static Machine *start(const MachineSpec *spec, Error *error)
{
    Link *link = NEW(Link);
    *link =
        (Link){{.exited = -1}, spec->gateway, .network = -1, .tap = -1, .holder = {.leash = -1}};
    if (!make_link(link, spec->attachment, error)) {
        stop(&link->machine);
        return NULL;
    }
    spec->attachment->tap = link->tap;
    return &link->machine;
}

const Isolation ATTACHED_ISOLATION = {.name = "attached", .start = start, .stop = stop};
