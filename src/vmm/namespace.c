#include "vmm/namespace.h"

#include <stdlib.h>

#include "base/memory.h"
#include "vmm/agent_image.h"
#include "vmm/jailed.h"

static void execute_agent(char *const *arguments UNUSED, Error *error)
{
    agent_execute("namespace");
    fail_errno(error, "cannot start the guest agent");
}

static Machine *start(const MachineSpec *spec, Error *error)
{
    JailSpec jail = {
        .machine = spec,
        .fds = &spec->agent,
        .fd_count = 1,
        .memory = spec->memory,
        .processes = MAX(spec->processes, 3), /* the agent, a keeper and its command */
        .execute = execute_agent,
    };
    JailedMachine *guest = NEW(JailedMachine);
    if (machine_spec_check(spec, error) && jailed_start(guest, jail, error))
        return &guest->machine;
    free(guest);
    return NULL;
}

static void explain_exit(Machine *machine, Error *error)
{
    Error how;
    jail_explain_exit(jailed_of(machine)->jail, &how);
    fail(error, "the guest agent %s", how.message);
}

static void stop(Machine *machine)
{
    jail_stop(jailed_of(machine)->jail);
    free(jailed_of(machine));
}

const Isolation NAMESPACE_ISOLATION = {
    .name = "namespace",
    .strength = 10,
    .probe = jail_probe,
    .make_link = jail_make_link,
    .start = start,
    .strain = jailed_strain,
    .pause = jailed_pause,
    .resume = jailed_resume,
    .pause_can_miss = true,
    .can_save = jailed_can_save,
    .save = jailed_save,
    .explain_exit = explain_exit,
    .stop = stop,
};
