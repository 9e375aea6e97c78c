/* POST /v1/sandboxes, in the supervisor that the service has forked for it. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/memory.h"
#include "supervisor/api/members.h"
#include "supervisor/api/tenant/life.h"
#include "supervisor/snapshots.h"

/* What a sandbox that goes on from a snapshot makes of a member. */
typedef enum {
    OWN,       /* it is never inherited */
    INHERITED, /* unless it is given */
    OF_MEMORY, /* inherited, and fixed by a snapshot that has memory */
    FIXED,     /* inherited, and cannot be given */
    SAVED,     /* the snapshot itself says, and it cannot be given */
} Heredity;

typedef struct {
    const char *name;
    enum { TEXT, PATH, AMOUNT, LIST, MAP, LABELS } kind;
    size_t offset; /* in GivenOptions */
    Heredity heredity;
} Member;

#define MEMBER(name, kind, heredity)                        \
    {                                                       \
#name, kind, offsetof(GivenOptions, name), heredity \
    }

static const Member MEMBERS[] = {
    MEMBER(isolation, TEXT, SAVED),
    MEMBER(vmm, TEXT, FIXED),
    MEMBER(image, PATH, FIXED),
    MEMBER(workspace, PATH, SAVED),
    MEMBER(mounts, LIST, OF_MEMORY),
    MEMBER(hide, LIST, INHERITED),
    MEMBER(env, MAP, INHERITED),
    MEMBER(cwd, TEXT, INHERITED),
    MEMBER(labels, LABELS, INHERITED),
    MEMBER(timeout, TEXT, INHERITED),
    MEMBER(lifetime, TEXT, INHERITED),
    MEMBER(idle_timeout, TEXT, INHERITED),
    MEMBER(memory, AMOUNT, OF_MEMORY),
    MEMBER(cpus, AMOUNT, OF_MEMORY),
    MEMBER(processes, AMOUNT, INHERITED),
    MEMBER(disk, AMOUNT, OF_MEMORY),
    MEMBER(pcap, PATH, OWN),
};

static const char *const MEMBER_NAMES[] = {
    "policy",  "policy_file", "secrets",      "host_env", "snapshot", "isolation", "vmm",
    "image",   "workspace",   "mounts",       "hide",     "env",      "cwd",       "labels",
    "timeout", "lifetime",    "idle_timeout", "memory",   "cpus",     "processes", "disk",
    "pcap",    NULL};

/* The service's folder and descriptors are not the caller's. */
static bool check_path(const char *name, const char *path, Error *error)
{
    if (path && path[0] != '/')
        return fail(error, "%s must be an absolute path", name);
    return !path ||
           (strncmp(path, "/dev/fd/", strlen("/dev/fd/")) != 0 &&
            strncmp(path, "/dev/std", strlen("/dev/std")) != 0) ||
           fail(error, "%s cannot name a descriptor, which the service does not share", name);
}

static bool read_member(const Member *member, const JsonValue *body, Arena *arena,
                        GivenOptions *given, Error *error)
{
    void *place = (char *)given + member->offset;
    switch (member->kind) {
    case LIST:
        return member_list(body, member->name, arena, place, error);
    case MAP:
        return member_map(body, member->name, arena, place, error);
    case LABELS:
        return member_labels(body, arena, place, error);
    case AMOUNT:
        return member_amount(body, member->name, arena, place, error);
    default:
        return member_text(body, member->name, arena, place, error) &&
               (member->kind != PATH || check_path(member->name, *(const char **)place, error));
    }
}

static bool is_fixed(const Member *member, const Snapshot *snapshot)
{
    return member->heredity >= (snapshot->has_memory ? OF_MEMORY : FIXED);
}

/* The object that has the member: the call's body, or the snapshot's options. */
static const JsonValue *source_of(const Member *member, const JsonValue *body,
                                  const Snapshot *snapshot, Error *error)
{
    if (!snapshot)
        return body;
    if (!member_of(body, member->name))
        return snapshot->options;
    if (is_fixed(member, snapshot)) {
        fail(error, "%s cannot be given with this snapshot, which has its own", member->name);
        return NULL;
    }
    return body;
}

/* A fork's policy may be stricter than its parent's, and all but a saved machine can follow it. */
static const char *const *yielding_members(TenantLife *life, const JsonValue *body)
{
    const char **names = arena_allocate(&life->given, (COUNT(MEMBERS) + 1) * sizeof *names);
    size_t count = 0;
    for (const Member *member = MEMBERS; member < MEMBERS + COUNT(MEMBERS); member++)
        if (!member_of(body, member->name) && !is_fixed(member, life->snapshot))
            names[count++] = member->name;
    return names;
}

static bool check_isolation(const char *name, Error *error)
{
    static const char *const NAMES[] = {"auto", "microvm", "gvisor", "namespace"};
    for (size_t i = 0; i < COUNT(NAMES); i++)
        if (!name || strcmp(name, NAMES[i]) == 0)
            return true;
    return fail(error, "isolation must be auto, microvm, gvisor or namespace");
}

/* Also writes those that forks inherit to the tenant's `options`. */
static bool read_members(Tenant *tenant, const JsonValue *body, GivenOptions *given, Error *error)
{
    TenantLife *life = tenant->life;
    Json kept = json_onto(&tenant->options);
    json_begin_object(&kept);
    for (const Member *member = MEMBERS; member < MEMBERS + COUNT(MEMBERS); member++) {
        const JsonValue *source = source_of(member, body, life->snapshot, error);
        if (!source || !read_member(member, source, &life->given, given, error))
            return false;
        if (member_of(source, member->name) && member->heredity != OWN && member->heredity != SAVED)
            json_copy(json_key(&kept, member->name), member_of(source, member->name));
    }
    json_end_object(&kept);
    for (const char *const *mount = given->mounts; mount && *mount; mount++)
        if (!check_path("each of mounts", *mount, error))
            return false;
    if (life->snapshot) {
        given->isolation = arena_string(&life->given, view_of(life->snapshot->isolation));
        given->yielding = yielding_members(life, body);
    }
    return check_isolation(given->isolation, error);
}

static bool refuse(Call *call, unsigned status, const char *code, const Error *error)
{
    call_refuse(call, status, code, error);
    return false;
}

static bool open_snapshot(Tenant *tenant, Call *call)
{
    TenantLife *life = tenant->life;
    Error error;
    if (!member_text(call_json(call), "snapshot", &life->given, &life->snapshot_id, &error))
        return refuse(call, 400, "invalid", &error);
    if (!life->snapshot_id)
        return true;
    life->snapshot = snapshot_open(tenant->state, life->snapshot_id, &error);
    if (!life->snapshot)
        return errno == ENOENT ? refuse(call, 404, "not_found", &error)
                               : refuse(call, 422, "unavailable", &error);
    life->parent = arena_string(&life->given, view_of(life->snapshot->parent));
    return true;
}

/* A snapshot's image is the one that it was taken on, whatever lies at that path now. */
static bool prepare(Tenant *tenant, Error *error)
{
    const Snapshot *snapshot = tenant->life->snapshot;
    Options *options = &tenant->life->options;
    if (snapshot && snapshot->image &&
        !(options->image = image_find(tenant->state, snapshot->image, error)))
        return false;
    if (snapshot && snapshot->has_memory && !options->image && options->given.image) {
        /* It has a folder's files packed inside it, so the folder may be gone. */
        options->image = NEW(Image);
        options->image->root = string_copy(view_of(options->given.image));
        options->image->environment = NEW(char *);
    }
    return options_prepare(options, (ImageProgress){0}, error);
}

/* A machine that was saved with no such limit cannot be given one. */
static bool check_saved_machine(const TenantLife *life, Error *error)
{
    const GivenOptions *saved = &life->options.given;
    const Limits *limits = &life->options.sandbox.limits;
    const char *name = limits->cpus && !saved->cpus   ? "cpus"
                       : limits->disk && !saved->disk ? "disk"
                                                      : NULL;
    return !name || !life->snapshot || !life->snapshot->has_memory ||
           fail(error, "limits.%s cannot be set for this snapshot, whose machine has no such limit",
                name);
}

/* With false, it has refused the call. */
static bool read_order(Tenant *tenant, Call *call)
{
    TenantLife *life = tenant->life;
    GivenOptions given = {.dashes = "", .state = tenant->state, .warn = tenant_warn};
    Error error;
    if (!open_snapshot(tenant, call))
        return false;
    if (!read_members(tenant, call_json(call), &given, &error))
        return refuse(call, 400, "invalid", &error);
    Policy *policy =
        tenant_find_policy(tenant, call, life->snapshot ? life->snapshot->policy : (View){0});
    if (!policy)
        return false;
    tenant_adopt_policy(tenant, policy);
    if (!options_read(&given, policy, &life->options, &error) || !check_saved_machine(life, &error))
        return refuse(call, 400, "invalid", &error);
    if (!prepare(tenant, &error))
        return refuse(call, 422, "unavailable", &error);
    return options_open_capture(&life->options, &error) || refuse(call, 400, "invalid", &error);
}

static void close_snapshot(TenantLife *life)
{
    snapshot_close(life->snapshot);
    life->snapshot = NULL;
}

static void on_caller_gone(void *tenant)
{
    tenant_conclude(tenant, "abandoned", &(Error){"its creator left before it was ready"});
}

/* The service hears first, so that the caller's next call finds the sandbox. */
static void on_ready(void *context)
{
    Tenant *tenant = context;
    TenantLife *life = tenant->life;
    if (life->create && call_is_abandoned(life->create))
        on_caller_gone(tenant);
    if (tenant->cause || !life->create)
        return;
    life->exists = true;
    close_snapshot(life);
    tenant_changed(tenant);
    tenant_answer(tenant, life->create, 201);
    life->create = NULL;
}

static void on_failed(void *tenant, const char *cause, const Error *error)
{
    tenant_conclude(tenant, cause, error);
}

static const char *const *warnings_so_far(void *context)
{
    Tenant *tenant = context;
    return (const char *const *)tenant->life->warnings.items;
}

/*
 * Reading a file or unpacking an image can take any time, and hears no event. Nothing of a sandbox
 * exists yet, so SIGIO may simply end the process if the caller leaves or the service stops.
 */
static void let_interrupt(const TenantLife *life, const Call *call, bool may)
{
    const int sockets[] = {life->link_fd, call_connection(call)};
    for (size_t i = 0; i < COUNT(sockets); i++) {
        fcntl(sockets[i], F_SETOWN, getpid());
        ioctl(sockets[i], FIOASYNC, &(int){may});
    }
    if (may && call_is_abandoned(call))
        raise(SIGIO);
}

static void create(Tenant *tenant, Call *call)
{
    static const CallHandler CALLER = {.on_gone = on_caller_gone};
    static const SandboxHandler HANDLER = {on_ready, on_failed, warnings_so_far};
    TenantLife *life = tenant->life;
    let_interrupt(life, call, true);
    bool is_sound = read_order(tenant, call);
    let_interrupt(life, call, false);
    if (!is_sound)
        return;
    life->create = call;
    call_attend(call, &CALLER, tenant);

    SandboxSpec spec = life->options.sandbox;
    spec.id = life->id;
    spec.snapshot = life->snapshot;
    tenant->limits = spec.limits;
    tenant->environment = life->options.environment;
    tenant->folder = life->options.folder;
    life->created = clock_wall();
    Error error;
    tenant->sandbox = sandbox_start(tenant->base, &spec, &HANDLER, tenant, &error);
    if (!tenant->sandbox)
        tenant_conclude(tenant, "unavailable", &error);
    else if (!exporter_enter(life->exporter, tenant->state, life->id, &error))
        tenant_conclude(tenant, "failed", &error);
}

static void serve_create(void *tenant, Call *call)
{
    tenant_schedule(tenant, call, create);
}

const Route CREATE_ROUTES[] = {{"POST", "/v1/sandboxes", MEMBER_NAMES, serve_create}, {0}};

void create_conclude(Tenant *tenant)
{
    TenantLife *life = tenant->life;
    close_snapshot(life);
    if (!life->create)
        return;
    if (strcmp(tenant->cause, "unavailable") == 0)
        call_refuse(life->create, 422, "unavailable", &life->detail);
    else if (view_ends_with(view_of(tenant->cause), VIEW("failed")))
        call_refuse_failed(life->create, &life->detail);
    else
        tenant_refuse_ended(tenant, life->create);
}
