#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/exhaustion.h"
#include "cli/subcommands.h"
#include "proxy/protocol.h"
#include "supervisor/advisories/advisories.h"
#include "supervisor/exporter/exporter.h"
#include "supervisor/metrics/metrics.h"
#include "supervisor/sandbox/sidecar_process.h"
#include "trace/shared_key.h"
#include "vmm/holder.h"
#include "vmm/image/unpacker.h"
#include "vmm/jail/warden.h"
#include "vmm/microvm/monitor.h"

/* weir executes itself afresh under these names, so that each holds only what it is given. */
static const struct {
    const char *name;
    void (*live)(void);
} PROCESSES[] = {
    {SIDECAR_NAME, sidecar_process_main}, {WARDEN_NAME, jail_warden_main},
    {UNPACKER_NAME, unpacker_main},       {MONITOR_NAME, monitor_main},
    {HOLDER_NAME, holder_main},
};

int main(int argc, char **argv)
{
    exhaustion_adopt_libevent();
    for (size_t i = 0; argc > 0 && i < COUNT(PROCESSES); i++) {
        if (strcmp(argv[0], PROCESSES[i].name) == 0) {
            PROCESSES[i].live();
            _exit(EXIT_SUCCESS);
        }
    }
    if (argc > 0 && strcmp(argv[0], ADVISORY_WORKER_NAME) == 0)
        advisory_worker_main(argc, argv);
    if (argc > 0 && strcmp(argv[0], EXPORTER_NAME) == 0)
        exporter_main(argv);
    if (argc > 0 && strcmp(argv[0], METRICS_NAME) == 0)
        metrics_main(argv[1]);
    if (argc == 2 && strcmp(argv[1], "--version") == 0)
        return puts("weir " WEIR_VERSION) < 0;
    shared_key_take();
    return subcommand_dispatch(&WEIR_COMMAND, argv);
}
