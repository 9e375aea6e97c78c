#include "vmm/holder.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/permits.h"
#include "base/privileges.h"
#include "vmm/attendant.h"
#include "vmm/handover.h"
#include "vmm/jail/ids.h"

/*
 * A path through /proc can outlive a killed weir, and its process number be used again. With
 * numbers that no ordinary process has open, it then leads nowhere, and not to the host's network.
 */
enum { HELD_NETWORK = 900, HELD_USER };

typedef struct {
    Gateway gateway;
    int leash;
    bool makes_new;
} Order;

bool holder_start(Holder *holder, const Gateway *gateway, bool makes_new, Error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return fail_errno(error, "cannot make a socket pair");
    holder->leash = ends[0];
    Order order = {*gateway, ends[1], makes_new};
    int fds[] = {order.leash, gateway->network_namespace, gateway->user_namespace};
    View bytes = {(const char *)&order, sizeof order};
    holder->pid = attendant_start(&(AttendantSpec){HOLDER_NAME, bytes, fds, COUNT(fds)}, error);
    fd_close(&ends[1]);
    if (holder->pid < 0)
        return false;
    if (TEMP_FAILURE_RETRY(read(holder->leash, error, sizeof *error)) != sizeof *error)
        return fail(error, "the holder of the network namespace has ended");
    holder->network_path = string_format("/proc/%d/fd/%d", holder->pid, HELD_NETWORK);
    if (gateway->user_namespace >= 0)
        holder->user_path = string_format("/proc/%d/fd/%d", holder->pid, HELD_USER);
    return !error->message[0];
}

void holder_stop(Holder *holder)
{
    fd_close(&holder->leash);
    if (holder->pid > 0)
        TEMP_FAILURE_RETRY(waitpid(holder->pid, NULL, 0));
    free(holder->network_path);
    free(holder->user_path);
}

/* An ordinary user's has a user namespace of its own, whose root has no power over the gateway. */
static bool make_namespace(const Gateway *gateway, JailNamespaces *made, Error *error)
{
    if (gateway->user_namespace >= 0)
        return gateway_enter(gateway, error) && jail_ids_create(false, true, made, error);
    made->network =
        unshare(CLONE_NEWNET) == 0 ? open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC) : -1;
    return made->network >= 0 || fail_errno(error, "cannot make a network namespace");
}

static bool take_hold(const Order *order, Error *error)
{
    JailNamespaces held = {order->gateway.user_namespace, order->gateway.network_namespace};
    if (order->makes_new && !make_namespace(&order->gateway, &held, error))
        return false;
    if (dup2(held.network, HELD_NETWORK) < 0 || (held.user >= 0 && dup2(held.user, HELD_USER) < 0))
        return fail_errno(error, "cannot keep a namespace open");
    close_all_but((int[]){order->leash, HELD_NETWORK, HELD_USER}, 3);
    return true;
}

/* An ordinary user must still be able to follow the paths through /proc. Root always can. */
static bool confine(const Gateway *gateway, Error *error)
{
    static const CallPermit CALLS[] = {{.names = "read write"}, {0}};
    return (gateway->user_namespace < 0 ? privileges_drop(error) : privileges_keep(0, error)) &&
           permit_only_calls(CALL_LISTS(CALLS), error);
}

void holder_main(void)
{
    Order order;
    memcpy(&order, attendant_enter(HOLDER_NAME).data, sizeof order);
    Error outcome = {0};
    bool holds = take_hold(&order, &outcome) && confine(&order.gateway, &outcome);
    if (write(order.leash, &outcome, sizeof outcome) > 0 && holds) {
        UNUSED ssize_t ended = read(order.leash, &outcome, 1);
    }
}
