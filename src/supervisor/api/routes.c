#include "supervisor/api/routes.h"

#include "supervisor/api/routes/commands.h"
#include "supervisor/api/routes/files.h"
#include "supervisor/api/routes/life.h"
#include "supervisor/api/routes/ports.h"

static const char *const NO_MEMBERS[] = {NULL};

const Route TENANT_ROUTES[] = {
    {"GET", "/v1/sandboxes/{}", NULL, serve_show},
    {"POST", "/v1/sandboxes/{}/pause", NO_MEMBERS, serve_pause},
    {"POST", "/v1/sandboxes/{}/resume", NO_MEMBERS, serve_resume},
    {"PUT", "/v1/sandboxes/{}/policy", POLICY_MEMBERS, serve_set_policy},
    {"POST", "/v1/sandboxes/{}/snapshots", SNAPSHOT_MEMBERS, serve_snapshot},
    {"POST", "/v1/sandboxes/{}/forks", FORK_MEMBERS, serve_fork},
    {"POST", "/v1/sandboxes/{}/commands", COMMAND_MEMBERS, serve_command_start},
    {"GET", "/v1/sandboxes/{}/commands", NULL, serve_command_list},
    {"GET", "/v1/sandboxes/{}/commands/{}", NULL, serve_command_show},
    {"GET", "/v1/sandboxes/{}/commands/{}/events", NULL, serve_command_events},
    {"POST", "/v1/sandboxes/{}/commands/{}/input?end", NULL, serve_command_input},
    {"POST", "/v1/sandboxes/{}/commands/{}/signal", SIGNAL_MEMBERS, serve_command_signal},
    {"POST", "/v1/sandboxes/{}/commands/{}/resize", RESIZE_MEMBERS, serve_command_resize},
    {"POST", "/v1/sandboxes/{}/commands/{}/close", CLOSE_MEMBERS, serve_command_close},
    {"GET", "/v1/sandboxes/{}/refusals?after", NULL, serve_refusals},
    {"GET", "/v1/sandboxes/{}/files?path", NULL, serve_get_file},
    {"PUT", "/v1/sandboxes/{}/files?path&mode", NULL, serve_put_file},
    {"GET", "/v1/sandboxes/{}/archive?path", NULL, serve_get_archive},
    {"PUT", "/v1/sandboxes/{}/archive?path", NULL, serve_put_archive},
    {"POST", "/v1/sandboxes/{}/ports", PORT_MEMBERS, serve_open_port},
    {"GET", "/v1/sandboxes/{}/ports", NULL, serve_list_ports},
    {"DELETE", "/v1/sandboxes/{}/ports/{}", NULL, serve_close_port},
    {0},
};

const Route STORE_ROUTES[] = {
    {"GET", "/v1/snapshots", NULL, serve_snapshots},
    {"GET", "/v1/snapshots/{}", NULL, serve_show_snapshot},
    {"DELETE", "/v1/snapshots/{}", NULL, serve_remove_snapshot},
    {0},
};
