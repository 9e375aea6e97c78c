#include "tap/gateway.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/nsfs.h>
#include <net/if.h>
#include <net/route.h>
#include <nftables/libnftables.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/library.h"
#include "base/memory.h"
#include "tap/netlink.h"

enum { LINK_PREFIX_BITS = 30 };

static Library libnftables = {.name = SONAME_NFTABLES};
#define NFT(name) LIBRARY_FUNCTION(libnftables, name)

/* Refusing at once, not dropping, is what makes a QUIC client fall back to TCP. */
#define RULES                                                                \
    "table inet weir { chain gate {\n"                                       \
    "  type filter hook prerouting priority mangle; policy drop;\n"          \
    "  ip saddr " GUEST_ADDRESS " ip protocol tcp tproxy ip to :%d accept\n" \
    "  ip saddr " GUEST_ADDRESS " udp dport 53 accept\n"                     \
    "  ip protocol udp reject with icmp type port-unreachable\n"             \
    "  ip protocol != tcp reject with icmp type admin-prohibited\n"          \
    "}; }"

/* These only make the gateway quieter and quicker, so a host that forbids them still works. */
static const struct {
    const char *path, *value;
} SETTINGS[] = {
    {"/proc/sys/net/ipv4/icmp_ratemask", "0"},
    {"/proc/sys/net/ipv6/conf/default/disable_ipv6", "1"},
};

static bool become_root_of_new_user_namespace(Error *error)
{
    AUTO_FREE char *users = string_format("0 %u 1", geteuid());
    AUTO_FREE char *groups = string_format("0 %u 1", getegid());
    if (unshare(CLONE_NEWUSER) != 0)
        return fail_errno(error, "this host does not let you make a user namespace");
    return file_write("/proc/self/setgroups", VIEW("deny"), 0, error) &&
           file_write("/proc/self/uid_map", view_of(users), 0, error) &&
           file_write("/proc/self/gid_map", view_of(groups), 0, error);
}

bool gateway_prepare(Error *error)
{
    return library_load(&libnftables, error);
}

static bool load_rules(Error *error)
{
    AUTO_FREE char *rules = string_format(RULES, GATEWAY_PORT);
    struct nft_ctx *nft = allocated(NFT(nft_ctx_new)(NFT_CTX_DEFAULT));
    NFT(nft_ctx_buffer_error)(nft);
    bool loaded = NFT(nft_run_cmd_from_buffer)(nft, rules) == 0;
    if (!loaded) {
        View first_line, rest;
        view_cut(view_of(NFT(nft_ctx_get_error_buffer)(nft)), '\n', &first_line, &rest);
        fail(error, "the kernel lacks nftables with nft_tproxy and nft_reject_inet: %.*s",
             VIEW_ARGS(first_line));
    }
    NFT(nft_ctx_free)(nft);
    return loaded;
}

static bool open_namespace(const char *path, int *fd, Error *error)
{
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    return *fd >= 0 || fail_errno(error, "cannot open %s", path);
}

typedef struct {
    Gateway gateway;
    LinkMaker *make_link;
} Building;

static bool build(void *state, Error *error)
{
    Building *building = state;
    Gateway *gateway = &building->gateway;
    if (geteuid() != 0 && !(become_root_of_new_user_namespace(error) &&
                            open_namespace("/proc/self/ns/user", &gateway->user_namespace, error)))
        return false;
    if (unshare(CLONE_NEWNET) != 0)
        return fail_errno(error, "cannot make a network namespace");
    for (size_t i = 0; i < COUNT(SETTINGS); i++) {
        UNUSED bool is_set =
            file_write(SETTINGS[i].path, view_of(SETTINGS[i].value), 0, &(Error){0});
    }
    return open_namespace("/proc/self/ns/net", &gateway->network_namespace, error) &&
           netlink_bring_up("lo", NULL, 0, error) && netlink_make_all_local(error) &&
           (!building->make_link || building->make_link(gateway, error));
}

bool gateway_create(Gateway *gateway, LinkMaker *make_link, Error *error)
{
    Building building = {NO_GATEWAY, make_link};
    bool built = child_run(build, &building, sizeof building, error);
    *gateway = building.gateway;
    if (built)
        return true;
    gateway_close(gateway);
    return fail_while(error, "cannot make the gateway");
}

static bool enter_and_load_rules(void *gateway, Error *error)
{
    return gateway_enter(gateway, error) && gateway_prepare(error) && load_rules(error);
}

bool gateway_add_rules(const Gateway *gateway, Error *error)
{
    Gateway copy = *gateway;
    return child_run(enter_and_load_rules, &copy, sizeof copy, error) ||
           fail_while(error, "cannot make the gateway");
}

void gateway_close(Gateway *gateway)
{
    fd_close(&gateway->user_namespace);
    fd_close(&gateway->network_namespace);
    fd_close(&gateway->guest_user_namespace);
    fd_close(&gateway->guest_network_namespace);
}

bool gateway_enter(const Gateway *gateway, Error *error)
{
    if ((gateway->user_namespace >= 0 && setns(gateway->user_namespace, CLONE_NEWUSER) != 0) ||
        setns(gateway->network_namespace, CLONE_NEWNET) != 0)
        return fail_errno(error, "cannot enter the gateway");
    return true;
}

bool gateway_enter_by_network(int network_namespace, Error *error)
{
    AUTO_CLOSE int owner = geteuid() == 0 ? -1 : ioctl(network_namespace, NS_GET_USERNS);
    Gateway gateway = {.user_namespace = owner, .network_namespace = network_namespace};
    return gateway_enter(&gateway, error);
}

static bool configure_link(Error *error)
{
    return netlink_add_address(GATEWAY_LINK, GATEWAY_ADDRESS, LINK_PREFIX_BITS, error) &&
           netlink_bring_up(GATEWAY_LINK, GATEWAY_MAC, GATEWAY_MTU, error);
}

int gateway_add_tap(Error *error)
{
    struct ifreq request = {.ifr_name = GATEWAY_LINK,
                            .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    AUTO_CLOSE int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0 || ioctl(tap, TUNSETIFF, &request) != 0 || ioctl(tap, TUNSETPERSIST, 1UL) != 0) {
        fail_errno(error, "cannot make a TAP device with /dev/net/tun");
        return -1;
    }
    return configure_link(error) ? fd_take(&tap) : -1;
}

bool gateway_add_veth(int guest_network_namespace, Error *error)
{
    return netlink_add_veth(GATEWAY_LINK, GUEST_LINK, GUEST_MAC, guest_network_namespace,
                            GATEWAY_MTU, error) &&
           configure_link(error);
}

static bool add_default_route(Error *error)
{
    struct sockaddr_in anywhere = {.sin_family = AF_INET}, gateway = anywhere;
    gateway.sin_addr.s_addr = inet_addr(GATEWAY_ADDRESS);
    struct rtentry route = {.rt_flags = RTF_UP | RTF_GATEWAY};
    memcpy(&route.rt_dst, &anywhere, sizeof anywhere);
    memcpy(&route.rt_genmask, &anywhere, sizeof anywhere);
    memcpy(&route.rt_gateway, &gateway, sizeof gateway);
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    return ioctl(fd, SIOCADDRT, &route) == 0 || fail_errno(error, "cannot add the guest's route");
}

bool gateway_set_up_guest(int guest_network_namespace, Error *error)
{
    if (setns(guest_network_namespace, CLONE_NEWNET) != 0)
        return fail_errno(error, "cannot enter the guest's network");
    /* Or the link's own chatter would fill the log with refused packets. */
    AUTO_CLOSE int ipv6 =
        open("/proc/sys/net/ipv6/conf/" GUEST_LINK "/disable_ipv6", O_WRONLY | O_CLOEXEC);
    if (ipv6 >= 0 && !fd_write_all(ipv6, VIEW("1")))
        return fail_errno(error, "cannot turn off IPv6 on the guest's link");
    AUTO_CLOSE int lingering = open(GUEST_LINGERING_SETTING, O_WRONLY | O_CLOEXEC);
    if (lingering >= 0 && !fd_write_all(lingering, VIEW(GUEST_MOST_LINGERING)))
        return fail_errno(error, "cannot limit the guest's closed connections");
    return netlink_bring_up("lo", NULL, 0, error) &&
           netlink_add_address(GUEST_LINK, GUEST_ADDRESS, LINK_PREFIX_BITS, error) &&
           netlink_bring_up(GUEST_LINK, NULL, 0, error) && add_default_route(error);
}
