/* Firecracker, in the same kind of jail as QEMU, set up over its API. It has never been run. */
#include <stdlib.h>
#include <unistd.h>

#include "base/json_read.h"
#include "base/memory.h"
#include "vmm/microvm/firecracker_api.h"
#include "vmm/microvm/host.h"
#include "vmm/microvm/porter.h"

#define PROGRAM_VARIABLE "WEIR_FIRECRACKER"

#define PATIENCE (30 * SECOND)
#define PATIENCE_FOR_MEMORY (5 * MINUTE)

static char *find(Error *error)
{
    static const char *const PLACES[] = {"/usr/local/bin/firecracker", "/usr/bin/firecracker"};
    const char *chosen = getenv(PROGRAM_VARIABLE);
    if (chosen && *chosen)
        return string_copy(view_of(chosen));
    for (size_t i = 0; i < COUNT(PLACES); i++)
        if (access(PLACES[i], X_OK) == 0)
            return string_copy(view_of(PLACES[i]));
    fail(error, "Firecracker is missing: install it as %s, or name it in " PROGRAM_VARIABLE,
         PLACES[0]);
    return NULL;
}

static void execute(UNUSED char *const *arguments, Error *error)
{
    char name[] = "firecracker", option[] = "--api-sock", socket[] = PORTER_API_SOCKET;
    if (!porter_start(error))
        return;
    fexecve(VMM_FIRST_FD + VMM_EXECUTABLE, (char *[]){name, option, socket, NULL},
            (char *[]){NULL});
    fail_errno(error, "cannot run Firecracker");
}

static Jail *start(const MachineSpec *spec, const Hardware *hardware, const int *fds, Error *error)
{
    JailSpec jail = vmm_jail_spec(spec, "vmm", fds[VMM_CONSOLE]);
    jail.memory += hardware->memory; /* for VMM_DUMP */
    jail.devices =
        (const char *[]){"/dev/net/tun", hardware->accelerated ? "/dev/kvm" : NULL, NULL};
    jail.execute = execute;
    return vmm_jail_start(&jail, fds, error);
}

static bool quote_fault(View body, Error *error)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *fault = json_read(&tree, body, error);
    return control_quote(fault ? json_member_text(fault, "fault_message") : body, error);
}

static bool exchange(Control *control, View request, Microseconds patience, Error *error)
{
    if (!control_send(control, request, -1, patience, error))
        return false;
    FirecrackerAnswer answer;
    while ((answer = firecracker_read_answer(buffer_view(&control->heard))).kind == ANSWER_PARTIAL)
        if (!control_hear(control, error))
            return false;
    if (answer.kind == ANSWER_SENSELESS)
        return control_give_up(control, error);
    bool done = answer.kind == ANSWER_DONE || quote_fault(answer.body, error);
    buffer_consume(&control->heard, answer.length);
    return done;
}

static bool take_step(Control *control, FirecrackerStep step, const Hardware *hardware,
                      Error *error)
{
    if (!control->greeted && !porter_reset(control, error))
        return false;
    control->greeted = true;
    AUTO_BUFFER Buffer requests = {0};
    firecracker_requests(step, hardware, &requests);
    View rest = buffer_view(&requests), request;
    while (view_next(&rest, '\0', &request) && request.length > 0)
        if (!exchange(control, request, step == STEP_SAVE ? PATIENCE_FOR_MEMORY : PATIENCE, error))
            return false;
    return true;
}

/* Its jail has no KVM device unless that works, so it refuses where it might otherwise hang. */
static bool boot(Control *control, const Hardware *hardware, Error *error)
{
    if (take_step(control, STEP_BOOT, hardware, error))
        return true;
    Error why;
    return !microvm_is_accelerated(&why) &&
           fail_while(error, "Firecracker needs KVM (%s)", why.message);
}

static bool load(Control *control, Error *error)
{
    return take_step(control, STEP_LOAD, NULL, error);
}

static bool pause_guest(Control *control, Error *error)
{
    return take_step(control, STEP_PAUSE, NULL, error);
}

static bool resume_guest(Control *control, Error *error)
{
    return take_step(control, STEP_RESUME, NULL, error);
}

/* The porter lets go first, or it would take the closing of the vsock for the guest's end. */
static bool save(Control *control, UNUSED int devices, Error *error)
{
    return porter_reset(control, error) && take_step(control, STEP_SAVE, NULL, error);
}

const Vmm FIRECRACKER_VMM = {
    .name = "firecracker",
    .title = "Firecracker",
    .find = find,
    .start = start,
    .boot = boot,
    .load = load,
    .pause = pause_guest,
    .resume = resume_guest,
    .save = save,
};
