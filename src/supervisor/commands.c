/* The line to the agent: the opening, provisioning, suspension and the watch on limits. */
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "supervisor/commands/inner.h"
#include "vmm/guest/boot_plan.h"

#define READY_WITHIN (2 * MINUTE) /* software emulation, on a busy host */
#define WATCH_EVERY (250 * MILLISECOND)
#define BACKLOG_LIMIT (2 * AGENT_ORDER_LIMIT + 2 * MOST_COMMANDS * AGENT_WINDOW)

Buffer *commands_begin_order(Commands *commands, OrderType type)
{
    if (!commands->suspended_at)
        return channel_begin(commands->channel, type);
    commands->kept_mark = wire_begin(&commands->kept_orders, type);
    return &commands->kept_orders;
}

void commands_send_order(Commands *commands)
{
    if (commands->suspended_at)
        wire_end(&commands->kept_orders, commands->kept_mark);
    else
        channel_send(commands->channel);
}

void commands_send_orders(Commands *commands, Buffer *orders)
{
    View rest = buffer_view(orders);
    for (Frame order; wire_next(&rest, SIZE_MAX, &order) == FRAME_WHOLE;) {
        buffer_add(commands_begin_order(commands, order.type), order.payload.rest);
        commands_send_order(commands);
    }
    buffer_free(orders);
}

bool commands_record(Commands *commands, Buffer *batch)
{
    bool written =
        buffer_length(batch) == 0 || commands->owner->record(commands->context, buffer_view(batch));
    buffer_free(batch);
    return written;
}

void commands_lose(Commands *commands, const Error *error)
{
    if (commands->state == GUEST_LOST)
        return;
    commands->state = GUEST_LOST;
    event_del(commands->ready_deadline);
    event_del(commands->watch);
    commands->owner->on_lost(commands->context, error);
}

bool commands_have_lost_relay(const Commands *commands)
{
    return channel_is_hung_up(commands->channel);
}

static void wake(Commands *commands)
{
    char seed[BOOT_SEED_SIZE];
    random_fill(seed, sizeof seed);
    Buffer *order = commands_begin_order(commands, ORDER_WAKE);
    wire_u64(order, (uint64_t)clock_wall());
    wire_text(order, (View){seed, sizeof seed});
    commands_send_order(commands);
}

void commands_watch_strain(Commands *commands)
{
    if (commands->suspended_at || commands->state != GUEST_READY)
        return;
    strikes_hear_host(&commands->strikes, commands->owner->strain(commands->context),
                      clock_steady());
    bool runs = !LIST_EMPTY(&commands->running) || commands->has_daemons;
    if (runs && !evtimer_pending(commands->watch, NULL))
        timer_set(commands->watch, WATCH_EVERY);
}

static void on_watch(UNUSED int fd, UNUSED short what, void *context)
{
    Commands *commands = context;
    commands_watch_strain(commands);
    for (Supply supply = 0; supply < SUPPLY_COUNT; supply++) {
        if (!strikes_take_overdue(&commands->strikes, supply, clock_steady()))
            continue;
        wire_u8(commands_begin_order(commands, ORDER_RELIEVE), supply);
        commands_send_order(commands);
    }
}

void commands_absolve(Commands *commands, Supply supply)
{
    Command *command;
    LIST_FOREACH (command, &commands->running, link)
        command->earlier_strikes.of[supply] = commands->strikes.counts.of[supply];
    if (supply == SUPPLY_DISK)
        commands->strikes.since[supply] = 0;
}

Command *commands_find(const Commands *commands, uint32_t id)
{
    Command *command;
    LIST_FOREACH (command, &commands->running, link)
        if (command->id == id)
            break;
    return command;
}

static bool take_ready(Commands *commands)
{
    if (commands->state != GUEST_STARTING)
        return false;
    commands->state = GUEST_READY;
    event_del(commands->ready_deadline);
    wake(commands);
    commands->owner->on_ready(commands->context);
    return true;
}

static bool take_report(Commands *commands, const AgentReport *report)
{
    Command *command = commands_find(commands, report->command);
    if (command && command->has_exited)
        command = NULL;
    switch (report->type) {
    case REPORT_READY:
        return take_ready(commands);
    case REPORT_SUSPENDED:
        if (commands->unanswered_suspensions == 0)
            return false;
        commands->unanswered_suspensions--;
        return true;
    case REPORT_STRAIN:
        strikes_hear_guest(&commands->strikes, report->supplies, clock_steady());
        commands->has_daemons |= LIST_EMPTY(&commands->running); /* a snapshot's */
        commands_watch_strain(commands);
        return true;
    case REPORT_RELIEVED:
        commands_watch_strain(commands);
        commands_absolve(commands, report->supply);
        return !command || command_take_report(command, report);
    case REPORT_PROCESS:
    case REPORT_OWNER:
    case REPORT_UNWATCHED:
        return true; /* They are for a sidecar, where there is one in between. */
    default:
        return command && command_take_report(command, report);
    }
}

static bool on_frame(void *context, Frame *frame, Error *error)
{
    Commands *commands = context;
    AgentReport report;
    if (commands->state == GUEST_LOST || !agent_report_parse(*frame, &report))
        return fail(error, "it sent a malformed message");
    if (report.type == REPORT_FAILED) {
        AUTO_BUFFER Buffer why = {0};
        text_add_printable(&why, report.bytes);
        return fail(error, "%s", buffer_string(&why));
    }
    if (channel_backlog(commands->channel) > BACKLOG_LIMIT)
        return fail(error, "it has stopped listening");
    return take_report(commands, &report) || fail(error, "it sent a message out of turn");
}

static void on_close(void *context, const Error *cause)
{
    Commands *commands = context;
    Error error;
    if (cause)
        fail(&error, "the guest agent failed: %s", cause->message);
    else
        fail(&error, "the guest stopped%s",
             commands->state == GUEST_STARTING ? " before it was ready" : "");
    commands_lose(commands, &error);
}

static void on_never_ready(UNUSED int fd, UNUSED short what, void *commands)
{
    Error error;
    fail(&error, "the guest was not ready after %s; try `weir doctor`",
         duration_text(READY_WITHIN).text);
    commands_lose(commands, &error);
}

static void order_file(Commands *commands, const char *path, View contents, unsigned flags)
{
    Buffer *order = commands_begin_order(commands, ORDER_FILE);
    wire_u8(order, (uint8_t)flags);
    wire_text(order, view_of(path));
    wire_text(order, contents);
    commands_send_order(commands);
}

/* A file that would be the same is left alone, with whatever the guest has added to it. */
static void order_changes(Commands *commands, const GuestSetup *wanted, unsigned flags)
{
    const GuestSetup *present = &commands->setup;
    for (size_t i = 0; i < present->file_count; i++)
        if (!guest_setup_find(wanted, present->files[i].path))
            order_file(commands, present->files[i].path, (View){0}, FILE_GONE | FILE_OPTIONAL);
    for (size_t i = 0; i < wanted->file_count; i++) {
        const GuestFile *file = &wanted->files[i], *old = guest_setup_find(present, file->path);
        if (!old || old->digest != file->digest)
            order_file(commands, file->path, buffer_view(&file->contents), file->flags | flags);
    }
}

void commands_provision(Commands *commands, const Provision *provision)
{
    bool is_first = commands->setup.file_count == 0;
    GuestSetup wanted = {0};
    provision_guest(provision, &wanted);
    if (!is_first || provision->root != ROOT_SET_UP)
        order_changes(commands, &wanted,
                      is_first && provision->root == ROOT_FRESH ? 0 : FILE_OPTIONAL);
    for (size_t i = 0; i < wanted.file_count; i++)
        buffer_free(&wanted.files[i].contents);
    guest_setup_free(&commands->setup);
    commands->setup = wanted;
    if (!is_first)
        commands->limits.output = policy_limits(provision->policy)->output;
}

Commands *commands_new(struct event_base *base, int fd, int surveyor, const Limits *limits,
                       const Redactor *redactor, const Provision *provision,
                       const CommandsOwner *owner, void *context)
{
    static const ChannelHandler HANDLER = {
        .on_frame = on_frame, .on_close = on_close, .frame_limit = AGENT_REPORT_LIMIT};
    Commands *commands = NEW(Commands);
    *commands = (Commands){
        .base = base,
        .channel = channel_new(base, fd, &HANDLER, commands),
        .owner = owner,
        .context = context,
        .ready_deadline = allocated(evtimer_new(base, on_never_ready, commands)),
        .watch = allocated(evtimer_new(base, on_watch, commands)),
        .limits = *limits,
        .redactor = redactor,
    };
    timer_set(commands->ready_deadline, READY_WITHIN);
    if (surveyor >= 0)
        commands_begin_survey(commands, surveyor);
    Buffer *greeting = commands_begin_order(commands, ORDER_GREET);
    wire_u64(greeting, limits->processes);
    wire_u64(greeting, commands->host_surveys ? 0 : limits->memory);
    commands_send_order(commands);
    commands_provision(commands, provision);
    commands_begin_order(commands, ORDER_READY);
    commands_send_order(commands);
    return commands;
}

void commands_free(Commands *commands)
{
    if (!commands)
        return;
    for (Command *command = LIST_FIRST(&commands->running), *next; command; command = next) {
        next = LIST_NEXT(command, link);
        command_abandon(command);
    }
    channel_free(commands->channel);
    channel_free(commands->surveyor);
    event_free(commands->ready_deadline);
    event_free(commands->watch);
    guest_setup_free(&commands->setup);
    buffer_free(&commands->kept_orders);
    free(commands);
}

void commands_suspend(Commands *commands)
{
    if (commands->suspended_at)
        return;
    commands_begin_order(commands, ORDER_SUSPEND);
    commands_send_order(commands);
    commands->unanswered_suspensions++;
    commands->suspended_at = clock_steady();
    event_del(commands->watch);
    Command *command;
    LIST_FOREACH (command, &commands->running, link)
        event_del(command->deadline);
}

bool commands_is_suspended(const Commands *commands)
{
    return commands->suspended_at && commands->unanswered_suspensions == 0;
}

void commands_resume(Commands *commands)
{
    if (!commands->suspended_at)
        return;
    Microseconds pause = clock_steady() - commands->suspended_at;
    commands->suspended_at = 0;
    wake(commands);
    commands_send_orders(commands, &commands->kept_orders);
    Command *command;
    LIST_FOREACH (command, &commands->running, link) {
        command->due += command->due ? pause : 0;
        command_arm_deadline(command);
    }
    for (Supply supply = 0; supply < SUPPLY_COUNT; supply++)
        commands->strikes.since[supply] += commands->strikes.since[supply] ? pause : 0;
    commands_watch_strain(commands);
}
