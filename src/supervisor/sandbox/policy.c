/* What a policy needs before it can be in force, at the start and when it replaces another. */
#include <inttypes.h>

#include "base/file.h"
#include "base/memory.h"

#include "policy/packages/judge.h"
#include "supervisor/sandbox/bookends.h"
#include "supervisor/sandbox/parts.h"
#include "trace/secret.h"

/* Commands wait for a few advisories. For many, only the sidecar's verdicts on packages do. */
static void stop_awaiting_advisories(void *context)
{
    Sandbox *sandbox = context;
    sandbox->awaits_advisories = false;
    sandbox_report_if_ready(sandbox);
}

static void on_advisories(void *context, int index, const Error *error)
{
    Sandbox *sandbox = context;
    if (error)
        sandbox_fail(sandbox, "advisories_failed", error);
    sandbox->advisory_index = index;
    sandbox_send_advisories(sandbox);
    stop_awaiting_advisories(sandbox);
}

static AdvisorySpec advisories_of(const Sandbox *sandbox, const Policy *policy)
{
    const MachineSpec *machine = &sandbox->shown.spec;
    return (AdvisorySpec){policy_advisory_rule(policy), machine->state, machine->warn};
}

bool sandbox_start_advisories(Sandbox *sandbox, Error *error)
{
    static const AdvisoryHandler HANDLER = {stop_awaiting_advisories, on_advisories};
    AdvisorySpec wanted = advisories_of(sandbox, sandbox->policy);
    if (!wanted.rule)
        return true;
    sandbox->awaits_advisories = true;
    sandbox->advisories = advisory_job_start(sandbox->base, wanted, &HANDLER, sandbox, error);
    return sandbox->advisories != NULL;
}

static void learn_secret(void *context, View secret)
{
    Sandbox *sandbox = context;
    redactor_add_as_recorded(sandbox->redactor, secret);
}

/* Later, a token that cannot be had fails only the requests that need it. */
static void on_first_token(void *context, const Error *error)
{
    Sandbox *sandbox = context;
    if (sandbox->ending || sandbox->is_ready)
        return;
    if (error)
        sandbox_fail(sandbox, "failed", error);
    else
        sandbox_report_if_ready(sandbox);
}

static const Credential *first_exposed(const Policy *policy)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++)
        if (credentials[i].expose)
            return &credentials[i];
    return NULL;
}

/* The guest cannot be made to forget. */
static void remember_exposure(Sandbox *sandbox)
{
    const Credential *exposed = first_exposed(sandbox->policy);
    if (exposed && !sandbox->exposed)
        sandbox->exposed = string_copy(view_of(exposed->name));
}

bool sandbox_get_secrets(Sandbox *sandbox, Error *error)
{
    static const SecretsOwner OWNER = {sandbox_record_for, learn_secret, on_first_token};
    remember_exposure(sandbox);
    sandbox->secrets =
        secrets_new(sandbox->base, sandbox->policy, &sandbox->shown.spec, &OWNER, sandbox, error);
    return sandbox_is_well(sandbox, error) && sandbox->secrets != NULL;
}

Limits limits_asked_for(const Limits *limits, const Policy *policy)
{
    const Limits *own = policy_limits(policy);
    return (Limits){
        .timeout = limits->timeout != own->timeout ? limits->timeout : 0,
        .lifetime = limits->lifetime != own->lifetime ? limits->lifetime : 0,
        .idle_timeout = limits->idle_timeout != own->idle_timeout ? limits->idle_timeout : 0,
    };
}

/* A policy on its way into force. Until it is sent, dropping it leaves no trace. */
typedef struct Change {
    const Policy *policy;
    Secrets *secrets;
    AdvisoryJob *advisories;
    int advisory_index;
    bool is_awaited; /* the step that is under way */
    bool has_failed;
    Error failure;
} Change;

static void change_free(Change *change)
{
    secrets_free(change->secrets);
    advisory_job_free(change->advisories);
    fd_close(&change->advisory_index);
}

static void end_step(void *context, const Error *error)
{
    Change *change = context;
    change->is_awaited = false;
    change->has_failed = error != NULL;
    if (error)
        change->failure = *error;
}

static bool await_step(Sandbox *sandbox, Change *change, Error *error)
{
    change->is_awaited = true;
    return sandbox_await(sandbox, &change->is_awaited, error) &&
           (!change->has_failed || fail(error, "%s", change->failure.message));
}

static void keep_waiting(UNUSED void *context)
{
}

static void on_next_advisories(void *context, int index, const Error *error)
{
    Change *change = context;
    change->advisory_index = index;
    end_step(change, error);
}

static bool prepare_advisories(Sandbox *sandbox, Change *change, Error *error)
{
    static const AdvisoryHandler HANDLER = {keep_waiting, on_next_advisories};
    AdvisorySpec wanted = advisories_of(sandbox, change->policy);
    if (!wanted.rule)
        return true;
    change->advisories = advisory_job_start(sandbox->base, wanted, &HANDLER, change, error);
    return change->advisories && await_step(sandbox, change, error);
}

static bool prepare_secrets(Sandbox *sandbox, Change *change, Error *error)
{
    change->secrets = secrets_prepare(sandbox->secrets, change->policy, &sandbox->shown.spec,
                                      end_step, change, error);
    return change->secrets && await_step(sandbox, change, error);
}

/* A limit is a ceiling, so a higher one is met by what is in force. A lower one cannot be. */
static bool check_fixed_limits(const Limits *now, const Limits *next, Error *error)
{
    const struct {
        const char *name;
        uint64_t now, next; /* 0 is none */
    } fixed[] = {
        {"memory", now->memory, next->memory}, {"processes", now->processes, next->processes},
        {"cpus", now->cpus, next->cpus},       {"disk", now->disk, next->disk},
        {"log", now->log, next->log},
    };
    for (size_t i = 0; i < COUNT(fixed); i++) {
        if (fixed[i].next > 0 && fixed[i].now == 0)
            return fail(error, "limits.%s cannot be set while the sandbox runs; leave it out",
                        fixed[i].name);
        if (fixed[i].next > 0 && fixed[i].next < fixed[i].now)
            return fail(error,
                        "limits.%s cannot be lowered while the sandbox runs; set it to at least "
                        "%" PRIu64,
                        fixed[i].name, fixed[i].now);
    }
    return true;
}

static bool check_successor(const Sandbox *sandbox, const Policy *policy, Error *error)
{
    const Limits *limits = policy_limits(policy);
    const Credential *exposed = first_exposed(policy);
    if (exposed && sandbox->has_capture)
        return fail(error,
                    "the sandbox's packets are captured, and could hold the secret of the "
                    "credential %s (%s), which has `expose`",
                    exposed->name, exposed->place);
    return check_fixed_limits(&sandbox->limits, limits, error) &&
           (!limits->isolation || isolation_choose(sandbox->isolation->name, limits->isolation,
                                                   sandbox->shown.spec.warn, error));
}

/* 0 is none. */
static Microseconds shorter(Microseconds a, Microseconds b)
{
    return a && b ? MIN(a, b) : MAX(a, b);
}

static void adopt_limits(Sandbox *sandbox)
{
    const Limits *now = &sandbox->limits, *asked = &sandbox->asked;
    Limits next = *policy_limits(sandbox->policy);
    next.memory = now->memory;
    next.processes = now->processes;
    next.cpus = now->cpus;
    next.disk = now->disk;
    next.log = now->log;
    log_rotate_at(sandbox->log, next.log_part);
    next.timeout = shorter(next.timeout, asked->timeout);
    next.lifetime = shorter(next.lifetime, asked->lifetime);
    next.idle_timeout = shorter(next.idle_timeout, asked->idle_timeout);
    sandbox->limits = next;
    sandbox_time_lifetime(sandbox);
}

void sandbox_complete_change(Sandbox *sandbox)
{
    Change *change = sandbox->change;
    sandbox->change = NULL;
    change->is_awaited = false;
    AUTO_BUFFER Buffer batch = {0};
    record_policy(&batch, change->policy);
    if (!sandbox_record(sandbox, buffer_view(&batch)))
        return;

    dials_free(sandbox->dials);
    secrets_free(sandbox->secrets);
    sandbox->policy = change->policy;
    sandbox->secrets = change->secrets;
    change->secrets = NULL;
    remember_exposure(sandbox);
    adopt_limits(sandbox);
    sandbox_serve_sidecar(sandbox);
    sandbox_provision_anew(sandbox);
}

/* From here on, only the failure of the whole sandbox can stop it. */
static bool commit(Sandbox *sandbox, Change *change, Error *error)
{
    advisory_job_free(sandbox->advisories);
    sandbox->advisories = NULL;
    secrets_serve(sandbox->secrets, NULL);
    sandbox_send_policy(sandbox, change->policy, change->secrets, fd_take(&change->advisory_index));
    sandbox->change = change;
    change->is_awaited = true;
    /* The records of the connections that were cut follow the sidecar's answer. */
    UNUSED bool is_well = sandbox_await_sidecar(sandbox, &change->is_awaited, error) &&
                          sandbox_catch_up(sandbox, false, error);
    sandbox->change = NULL;
    return sandbox->policy == change->policy;
}

bool sandbox_set_policy(Sandbox *sandbox, const Policy *policy, Error *error)
{
    __attribute__((cleanup(change_free))) Change change = {.policy = policy, .advisory_index = -1};
    if (check_successor(sandbox, policy, error) && prepare_advisories(sandbox, &change, error) &&
        prepare_secrets(sandbox, &change, error) && commit(sandbox, &change, error))
        return true;
    sandbox_redact(sandbox, error);
    return false;
}
