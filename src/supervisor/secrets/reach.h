/*
 * Sources and the folders that a guest shares. A command runs on the host, so nothing that a guest
 * can write may decide what it runs.
 */
#pragma once

#include "policy/credentials/credential.h"
#include "supervisor/environment.h"
#include "supervisor/string_list.h"
#include "vmm/isolation.h"

/* Warns if a guest could get at a secret's file once it is replaced. True if it could write it. */
bool reach_check_file(const MachineSpec *machine, const char *path);
/* For a file that is first named once the guest runs, when it is too late to hide it. */
bool reach_check_late_file(const MachineSpec *machine, const char *path, Error *error) MUST_USE;

/*
 * Makes a command's environment: this process's, less what leads to where a guest can write, and
 * less the policy's secrets, unless the command names them. Adds to `read_only` what the
 * command names there.
 */
bool reach_check_command(const MachineSpec *machine, const Policy *policy, const Strings *command,
                         Environment *environment, StringList *read_only, Error *error) MUST_USE;
