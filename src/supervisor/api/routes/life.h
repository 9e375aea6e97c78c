/* The routes that show, pause, save or fork a sandbox or change its policy, and the snapshots'. */
#pragma once

#include "supervisor/api/call.h"

extern const char *const SNAPSHOT_MEMBERS[], *const FORK_MEMBERS[], *const POLICY_MEMBERS[];

void serve_show(void *tenant, Call *call);
void serve_pause(void *tenant, Call *call);
void serve_resume(void *tenant, Call *call);
void serve_set_policy(void *tenant, Call *call);
void serve_snapshot(void *tenant, Call *call);
void serve_fork(void *tenant, Call *call);

/* These need no sandbox. They block, and answer before they return. */
void serve_snapshots(void *state, Call *call);
void serve_show_snapshot(void *state, Call *call);
void serve_remove_snapshot(void *state, Call *call);
