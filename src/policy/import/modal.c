/* Modal: the arguments of Sandbox.create. All is allowed until there is a list, even empty. */
#include "policy/import/source.h"

#define RANGE_KEYS "outboundCidrAllowlist cidrAllowlist"
#define UNRELATED_KEYS                                                                          \
    "app name image command args env secrets tags timeout timeoutMs idleTimeout idleTimeoutMs " \
    "workdir gpu cloud region regions cpu cpuLimit memory memoryMiB memoryLimitMiB volumes "    \
    "cloudBucketMounts pty encryptedPorts h2Ports unencryptedPorts inboundCidrAllowlist proxy " \
    "customDomain readinessProbe includeOidcIdentityToken verbose"

static void read_modal(Draft *draft, Value root)
{
    expect_keys(draft, root, "blockNetwork outboundDomainAllowlist " RANGE_KEYS, UNRELATED_KEYS);
    Value names = member(draft, root, "outboundDomainAllowlist");
    Value ranges = member(draft, root, RANGE_KEYS);
    each_text(draft, names, allow_name);
    each_text(draft, ranges, allow_range);

    Value block = member(draft, root, "blockNetwork");
    if (read_switch(draft, block, false)) {
        withhold_all(draft);
        note(draft, block.place, "blocks everything; any rules from the lists are commented out");
    } else if (!names.node && !ranges.node) {
        allow_everything(draft, "modal's default");
    }
}

const Product MODAL = {.name = "modal", .names_need_tls = true, .read = read_modal};
