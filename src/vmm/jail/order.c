/*
 * Both ends are the same program, so a structure travels as its bytes, followed by whatever its
 * pointers lead to. A pointer that is added to JailSpec or MachineSpec needs a line at each end.
 */
#include "vmm/jail/order.h"

#include "base/memory.h"
#include "base/wire.h"

static void write_bytes(Buffer *out, const void *bytes, size_t size)
{
    wire_text(out, (View){bytes, size});
}

static void *read_bytes(Cursor *in)
{
    View bytes = cursor_text(in);
    return bytes.length > 0 ? memcpy(allocate(bytes.length, 1), bytes.data, bytes.length) : NULL;
}

static void write_string(Buffer *out, const char *string)
{
    write_bytes(out, string, string ? strlen(string) + 1 : 0);
}

static void write_list(Buffer *out, const char *const *list)
{
    for (; list && *list; list++)
        write_string(out, *list);
    write_string(out, NULL);
}

static void *read_list(Cursor *in)
{
    char **list = NULL;
    for (size_t count = 0; count == 0 || list[count - 1];) {
        char *string = read_bytes(in);
        *APPEND(list, count) = string;
    }
    return list;
}

static void write_paths(Buffer *out, const Share *share)
{
    write_string(out, share->source);
    write_string(out, share->target);
}

static void read_paths(Cursor *in, Share *share)
{
    share->source = read_bytes(in);
    share->target = read_bytes(in);
}

static void write_machine(Buffer *out, const MachineSpec *machine)
{
    write_string(out, machine->id);
    write_string(out, machine->state);
    write_paths(out, &machine->workspace);
    write_bytes(out, machine->mounts, machine->mount_count * sizeof(Share));
    for (size_t i = 0; i < machine->mount_count; i++)
        write_paths(out, &machine->mounts[i]);
    write_list(out, machine->hidden_globs);
    write_list(out, machine->hidden_files);
    write_list(out, machine->read_only_files);
}

static void read_machine(Cursor *in, MachineSpec *machine)
{
    machine->id = read_bytes(in);
    machine->state = read_bytes(in);
    read_paths(in, &machine->workspace);
    Share *mounts = read_bytes(in);
    for (size_t i = 0; mounts && i < machine->mount_count; i++)
        read_paths(in, &mounts[i]);
    machine->mounts = mounts;
    machine->hidden_globs = read_list(in);
    machine->hidden_files = read_list(in);
    machine->read_only_files = read_list(in);
    machine->image = NULL;
    machine->snapshot = machine->vmm = NULL;
    machine->warn = NULL;
    machine->meanwhile = NULL;
    machine->context = NULL;
}

void jail_order_write(Buffer *out, const JailSpec *spec, int caller, int report)
{
    JailOrder order = {*spec, *spec->machine, *spec->machine->gateway, caller, report};
    buffer_add(out, (View){(const char *)&order, sizeof order});
    write_machine(out, spec->machine);
    write_string(out, spec->name);
    write_string(out, spec->image);
    write_string(out, spec->snapshot);
    write_list(out, spec->devices);
    write_list(out, (const char *const *)spec->arguments);
    write_bytes(out, spec->fds, spec->fd_count * sizeof(int));
    /* The program is loaded elsewhere each time, but its functions keep their distances. */
    wire_u64(out, (uintptr_t)spec->execute - (uintptr_t)jail_order_read);
}

void jail_order_read(JailOrder *order, View bytes)
{
    memcpy(order, bytes.data, sizeof *order);
    Cursor in = cursor_over(view_after(bytes, sizeof *order));
    read_machine(&in, &order->machine);
    order->machine.gateway = &order->gateway;
    JailSpec *spec = &order->spec;
    spec->machine = &order->machine;
    spec->name = read_bytes(&in);
    spec->image = read_bytes(&in);
    spec->snapshot = read_bytes(&in);
    spec->devices = read_list(&in);
    spec->arguments = read_list(&in);
    spec->fds = read_bytes(&in);
    uintptr_t execute = (uintptr_t)jail_order_read + cursor_u64(&in);
    memcpy(&spec->execute, &execute, sizeof execute);
}

int *jail_order_fds(const JailSpec *spec, int caller, int report, size_t *count)
{
    const Gateway *gateway = spec->machine->gateway;
    int own[] = {caller,
                 report,
                 spec->output,
                 gateway->user_namespace,
                 gateway->network_namespace,
                 gateway->guest_user_namespace,
                 gateway->guest_network_namespace};
    *count = COUNT(own) + spec->fd_count;
    int *fds = allocate(*count, sizeof *fds);
    for (size_t i = 0; i < *count; i++)
        fds[i] = i < COUNT(own) ? own[i] : spec->fds[i - COUNT(own)];
    return fds;
}
