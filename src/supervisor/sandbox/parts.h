/*
 * What the files of a Sandbox share. sandbox.c starts and ends it; sandbox/log.c writes its records
 * and fails it; sandbox/sidecar.c speaks to its sidecar; sandbox/machine.c watches its guest;
 * sandbox/policy.c gets what a policy needs, and changes it; sandbox/save.c pauses and saves it.
 */
#pragma once

#include "supervisor/advisories/advisories.h"
#include "supervisor/commands.h"
#include "supervisor/identity.h"
#include "supervisor/network/dials.h"
#include "supervisor/sandbox.h"
#include "supervisor/sandbox/sidecar_process.h"
#include "supervisor/secrets/secrets.h"
#include "supervisor/string_list.h"
#include "trace/log.h"

/* What the guest was shown of the host, by which a later policy's secret sources are judged. */
typedef struct {
    MachineSpec spec; /* its state, shares, image and warn, which point to what follows */
    Share *mounts;
    Image image;
    const char *digest; /* of the image, or NULL */
    StringList strings;
    StringList hidden; /* the secrets' files, its ancestors' too */

} Shown;

typedef struct {
    void (*done)(void *context);
    void *context;
    bool wants_names;
} Flush;

struct Sandbox {
    struct event_base *base;
    const SandboxHandler *handler;
    void *context;
    char *id;
    Microseconds started;
    Identity identity;
    char *budgets; /* its link to the file that its family counts in; NULL until it has a family */

    const Policy *policy;
    Limits limits;
    Limits asked; /* the times that its caller lowered; the others are 0 */
    Secrets *secrets;
    Redactor *redactor; /* knows each value that a secret has had */
    char *exposed;      /* the first credential whose secret the guest was given, or NULL */
    AdvisoryJob *advisories;
    int advisory_index; /* until the sidecar has its policy */

    Log *log;
    bool has_capture;

    Gateway gateway;
    SidecarProcess sidecar;
    Channel *channel; /* to the sidecar; NULL once it has gone */
    Dials *dials;
    Flush *flushes; /* those that the sidecar has yet to answer, oldest first */
    size_t flush_count;
    bool sidecar_is_ready, awaits_flush;
    struct Change *change; /* of policy, while the sidecar has yet to make it */

    const Isolation *isolation;
    Machine *machine;
    int surveyor; /* the line to it, or -1; until the guest is greeted */
    Shown shown;
    Commands *commands;
    SandboxState state;
    bool is_at_rest;      /* at the last pause, its agent had done all that it was told */
    bool setup_is_behind; /* its policy was changed while it was paused */

    struct event *machine_exit, *sidecar_end, *seal_timer, *lifetime;
    struct event *failure_report, *flush_report;
    bool guest_is_ready, awaits_advisories, is_ready, ending;
    const char *failure_cause; /* NULL while all is well */
    Error failure;
};

/* sandbox.c */

/* An `after` of 0 sets no time-out. */
struct event *sandbox_add_event(Sandbox *sandbox, int fd, short what, event_callback_fn callback,
                                Microseconds after);
void sandbox_report_if_ready(Sandbox *sandbox);

/* Makes the timer agree with the limits. */
void sandbox_time_lifetime(Sandbox *sandbox);

/* Runs the event loop until `*is_awaited` is false. Fails if the sandbox does, or has before. */
bool sandbox_await(Sandbox *sandbox, const bool *is_awaited, Error *error) MUST_USE;

/* sandbox/log.c */

bool sandbox_open_log(Sandbox *sandbox, const SandboxSpec *spec, Error *error) MUST_USE;
bool sandbox_append(Sandbox *sandbox, View batch, Author author);
bool sandbox_record_for(void *sandbox, View batch); /* sandbox_record, as a callback */
bool sandbox_seal(Sandbox *sandbox);

/* From now on no request is acknowledged and no dial is made. The owner hears from the loop. */
void sandbox_fail(Sandbox *sandbox, const char *cause, const Error *error);

/* For messages that quote another process. */
void sandbox_redact(const Sandbox *sandbox, Error *error);

/* sandbox/sidecar.c */

/* In this order, once the link exists. `snapshot` may be NULL. */
void sandbox_let_sidecar_listen(Sandbox *sandbox);
bool sandbox_configure_sidecar(Sandbox *sandbox, const Snapshot *snapshot, Error *error) MUST_USE;
void sandbox_send_advisories(Sandbox *sandbox);

/* Starts to give it the secrets and the connections of the policy that the sandbox now has. */
void sandbox_serve_sidecar(Sandbox *sandbox);

/* Has it count in the family's file from now on. `inherited` is that file, or NULL to found one. */
bool sandbox_share_budgets(Sandbox *sandbox, const char *inherited, Error *error) MUST_USE;

/* Takes `advisories`, their index or -1. sandbox_complete_change follows from the loop. */
void sandbox_send_policy(Sandbox *sandbox, const Policy *policy, const Secrets *secrets,
                         int advisories);

/* sandbox_await, for an answer of the sidecar's. One that takes too long fails the sandbox. */
bool sandbox_await_sidecar(Sandbox *sandbox, const bool *is_awaited, Error *error) MUST_USE;

/* Once, when it is seen dying. The sandbox fails as its channel ends, or soon without that. */
void sandbox_expect_sidecar_end(Sandbox *sandbox);

/* Brings the log up to date with the sidecar and, if wanted, the identity's names too. */
bool sandbox_catch_up(Sandbox *sandbox, bool wants_names, Error *error) MUST_USE;

void sandbox_collect_last_records(Sandbox *sandbox);
void sandbox_drop_sidecar(Sandbox *sandbox);

/* sandbox/machine.c */

void shown_copy(Shown *shown, const SandboxSpec *sandbox);
void shown_free(Shown *shown);
bool sandbox_start_machine(Sandbox *sandbox, const SandboxSpec *spec, void (*meanwhile)(void *),
                           void *context, Error *error) MUST_USE;
void sandbox_greet_guest(Sandbox *sandbox, const SandboxSpec *spec);
void sandbox_provision_anew(Sandbox *sandbox);

/* sandbox/policy.c */

bool sandbox_start_advisories(Sandbox *sandbox, Error *error) MUST_USE;
bool sandbox_get_secrets(Sandbox *sandbox, Error *error) MUST_USE;

/* Called between the sidecar's last record under the old policy and its first under the new. */
void sandbox_complete_change(Sandbox *sandbox);

/* Those of the times in `limits` that are not the policy's own. */
Limits limits_asked_for(const Limits *limits, const Policy *policy);
