#include "vmm/jailed.h"

bool jailed_start(JailedMachine *guest, JailSpec jail, Error *error)
{
    const MachineSpec *spec = jail.machine;
    jail.name = "guest";
    jail.writable_layer = jail.shares = true;
    jail.image = spec->image ? spec->image->root : NULL;
    jail.snapshot = spec->snapshot;
    jail.network = JAIL_NETWORK_GUEST;
    jail.cpus = spec->cpus;
    jail.disk = room_for_files(spec->memory, spec->disk);
    guest->jail = jail_start(&jail, error);
    if (!guest->jail)
        return false;
    guest->machine.exited = jail_exited(guest->jail);
    guest->shares_workspace = share_writes_to_host(&spec->workspace);
    machine_spec_warn_of_disk(spec);
    return true;
}

Strain jailed_strain(Machine *machine)
{
    return jail_strain(jailed_of(machine)->jail);
}

bool jailed_pause(Machine *machine, Error *error)
{
    return jail_pause(jailed_of(machine)->jail, error);
}

bool jailed_resume(Machine *machine, Error *error)
{
    return jail_resume(jailed_of(machine)->jail, error);
}

/* A guest's files make no sense without its workspace, so that must be its own. */
bool jailed_can_save(Machine *machine, Error *error)
{
    return !jailed_of(machine)->shares_workspace ||
           fail(error, "its workspace is a folder of the host's, which no snapshot holds: give it "
                       "a private one, or a :copy");
}

bool jailed_save(Machine *machine, const char *folder, Error *error)
{
    return jail_save(jailed_of(machine)->jail, folder, error);
}
