/* Making a sandbox from the options that describe one. */
#pragma once

#include "cli/client.h"
#include "cli/subcommands.h"

/* clang-format off */
#define CREATE_OPTIONS \
    POLICY_OPTION, \
    {"isolation", "KIND", "auto (the default), microvm, gvisor or namespace", false}, \
    {"vmm", "NAME", "what runs a microVM: qemu (the default) or firecracker", false}, \
    {"image", "PATH", "a root folder, a tar or an OCI layout (default: the host's programs)", \
     false}, \
    {"snapshot", "SNAPSHOT", "go on from a snapshot", false}, \
    {"workspace", "DIR[:ro|:copy]", "the folder at /workspace (default: an empty one)", false}, \
    {"mount", "DIR[:TARGET][:rw]", "show another folder, read-only unless :rw", true}, \
    {"hide", "GLOB", "hide the workspace's files that match", true}, \
    {"env", "NAME[=VALUE]", "set a variable for every command, or pass in your own", true}, \
    {"cwd", "DIR", "where commands start (default: /workspace)", false}, \
    {"timeout", "DURATION", "lower the policy's time-out for each command, as in 5m", false}, \
    {"lifetime", "DURATION", "end the sandbox after this long, as in 1h", false}, \
    {"idle-timeout", "DURATION", "end it once nobody has used it for this long", false}, \
    {"memory", "SIZE", "lower the policy's memory limit, as in 1G", false}, \
    {"cpus", "NUMBER", "limit it to this many processors' worth of time", false}, \
    {"processes", "NUMBER", "lower the policy's limit on processes", false}, \
    {"disk", "SIZE", "limit the size of the files that it writes", false}, \
    LABEL_OPTION, \
    PCAP_OPTION
/* clang-format on */

/* Asks the service whose socket is in the folder `service`. It says why if it fails. */
bool create_sandbox(const Arguments *arguments, const char *service, Client *answer) MUST_USE;
