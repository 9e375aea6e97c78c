/* One command or errand, from its order to its end and the cause of that. */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"
#include "supervisor/commands/errands.h"
#include "supervisor/commands/file_changes.h"
#include "supervisor/commands/inner.h"
#include "trace/record.h"

#define ENDED_WITHIN (2 * SECOND)
#define KILLED_WITHIN MINUTE /* a thousand processes, under emulation */
#define GATHER_FOR (100 * MILLISECOND)

static const EndCause CAUSE_OF[SUPPLY_COUNT] = {
    [SUPPLY_MEMORY] = END_MEMORY,
    [SUPPLY_PROCESSES] = END_PROCESSES,
    [SUPPLY_DISK] = END_DISK,
};

const char *end_cause_name(EndCause cause)
{
    static const char *const NAMES[] = {
        [END_EXIT] = "exit",           [END_SIGNAL] = "signal",       [END_TIMEOUT] = "timeout",
        [END_MEMORY] = "memory",       [END_PROCESSES] = "processes", [END_DISK] = "disk",
        [END_ABANDONED] = "abandoned",
    };
    return NAMES[cause];
}

static bool is_errand(const Command *command)
{
    return command->id >= FIRST_ERRAND_ID;
}

/* Frees `batch`. */
static bool record_batch(Commands *commands, Buffer *batch)
{
    bool written =
        buffer_length(batch) == 0 || commands->owner->record(commands->context, buffer_view(batch));
    buffer_free(batch);
    return written;
}

static Buffer *begin_order(Command *command, OrderType type)
{
    Buffer *order = &command->held_orders;
    if (command->awaits_mark)
        command->held_mark = wire_begin(order, type);
    else
        order = commands_begin_order(command->commands, type);
    wire_u32(order, command->id);
    return order;
}

static void send_order(Command *command)
{
    if (command->awaits_mark)
        wire_end(&command->held_orders, command->held_mark);
    else
        commands_send_order(command->commands);
}

void command_release_orders(Command *command)
{
    command->awaits_mark = false;
    commands_send_orders(command->commands, &command->held_orders);
}

static void record_the_end(Command *command, const CommandEnd *end)
{
    if (is_errand(command))
        return;
    Buffer batch = {0};
    transcript_finish(command->transcript, &batch);
    Record record = record_begin(&batch, RECORD_COMMAND_END);
    record_number(&record, FIELD_COMMAND, command->id);
    if (end->cause != END_ABANDONED)
        record_number(&record, FIELD_EXIT_CODE, (uint64_t)end->status);
    if (end->signal)
        record_number(&record, FIELD_SIGNAL, (uint64_t)end->signal);
    record_text(&record, FIELD_CAUSE, view_of(end_cause_name(end->cause)));
    record_number(&record, FIELD_DURATION_US, (uint64_t)end->duration);
    record_json(&record, FIELD_FILES, buffer_view(&command->files));
    record_end(&record);
    record_batch(command->commands, &batch);
}

static void command_free(Command *command)
{
    LIST_REMOVE(command, link);
    event_free(command->deadline);
    event_free(command->gathered);
    if (command->transcript)
        transcript_free(command->transcript);
    buffer_free(&command->files);
    buffer_free(&command->held_orders);
    free(command);
}

void command_abandon(Command *command)
{
    CommandEnd end = {.cause = END_ABANDONED, .duration = clock_steady() - command->started};
    if (command->handler)
        record_the_end(command, &end);
    command_free(command);
}

static void order_kill(Command *command)
{
    command_release_orders(command);
    begin_order(command, ORDER_KILL);
    send_order(command);
}

/* The limit that made a command fail, or SUPPLY_COUNT. */
static Supply find_blame(const CommandEnd *end, Supplies suspected)
{
    /* A shell whose child was killed exits with that child's status. */
    if (end->status != 128 + SIGKILL)
        suspected &= (Supplies)~SUPPLY_BIT(SUPPLY_MEMORY);
    for (Supply supply = 0; end->status != 0 && supply < SUPPLY_COUNT; supply++)
        if (suspected & SUPPLY_BIT(supply))
            return supply;
    return SUPPLY_COUNT;
}

static void find_cause(Command *command, const AgentReport *exit, CommandEnd *end)
{
    Commands *commands = command->commands;
    commands_watch_strain(commands);
    Supplies suspected =
        exit->supplies & strikes_after(&commands->strikes, command->earlier_strikes);
    end->out_of_memory = suspected & SUPPLY_BIT(SUPPLY_MEMORY);
    if (command->killed) {
        end->cause = command->killed_for == END_EXIT ? end->cause : command->killed_for;
        return;
    }
    Supply blamed = find_blame(end, suspected);
    if (blamed == SUPPLY_COUNT)
        return;
    end->cause = CAUSE_OF[blamed];
    commands_absolve(commands, blamed);
    if (blamed == SUPPLY_PROCESSES) /* What it has left would keep every other command out. */
        order_kill(command);
}

static char *explain(const Command *command, const CommandEnd *end)
{
    const Limits *limits = &command->commands->limits;
    if (end->cause == END_TIMEOUT)
        return string_format("the command timed out after %s",
                             duration_text(command->timeout).text);
    if (end->cause == END_PROCESSES)
        return string_format("the command ran out of processes; the sandbox's limit is %" PRIu64,
                             limits->processes);
    if (end->cause == END_DISK)
        return string_copy(VIEW("the command filled the sandbox's disk; remove files to go on"));
    if (end->out_of_memory)
        return string_format("%s ran out of memory; the sandbox's limit is %s",
                             end->cause == END_MEMORY ? "the command" : "a process",
                             size_text(limits->memory).text);
    return NULL;
}

static void tell_the_end(Command *command, const AgentReport *exit)
{
    CommandEnd end = {
        .cause = exit->signal ? END_SIGNAL : END_EXIT,
        .status = exit->signal ? 128 + exit->signal : exit->code,
        .signal = exit->signal,
        .had_company = command->had_company,
        .input_read = MIN(exit->count, command->input_sent),
        .duration = clock_steady() - command->started,
    };
    find_cause(command, exit, &end);
    AUTO_FREE char *message = explain(command, &end);
    end.message = message;
    event_del(command->gathered);
    record_the_end(command, &end);
    command->handler->on_end(command->context, &end);
    command->handler = NULL;
}

void command_arm_deadline(Command *command)
{
    if (command->due && !command->commands->suspended_at)
        set_timer(command->deadline, command->due - clock_steady());
}

static void set_deadline(Command *command, Microseconds delay)
{
    Microseconds suspended_at = command->commands->suspended_at;
    command->due = (suspended_at ? suspended_at : clock_steady()) + delay;
    command_arm_deadline(command);
}

static void kill_for(Command *command, EndCause cause)
{
    if (command->killed)
        return;
    command->killed = true;
    command->killed_for = cause;
    order_kill(command);
    set_deadline(command, ENDED_WITHIN);
}

static void take_files(Command *command, const AgentReport *report)
{
    buffer_free(&command->files);
    file_changes_json(report, command->had_company, command->commands->redactor, &command->files);
}

void command_finish(Command *command, const AgentReport *files)
{
    if (command->commands->host_surveys)
        take_files(command, files ?: &(AgentReport){.is_partial = true});
    if (command->handler)
        tell_the_end(command, &command->exit);
    command_free(command);
}

static void take_exit(Command *command, const AgentReport *exit)
{
    Commands *commands = command->commands;
    commands->has_daemons |= exit->leaves_processes;
    command->exit = *exit;
    command->has_exited = true;
    if (!commands->surveyor || is_errand(command)) {
        command_finish(command, NULL);
        return;
    }
    commands_tell_surveyor(commands, SURVEY_REPORT, command->id);
    if (!command->killed)
        set_deadline(command, ENDED_WITHIN);
}

/*
 * The caller does not wait for a slow kill. But a guest that will not kill a command cannot be left
 * running, so in the end the whole sandbox fails.
 */
static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    Command *command = context;
    if (command->has_exited) {
        command_finish(command, NULL);
    } else if (!command->killed) {
        kill_for(command, END_TIMEOUT);
    } else if (command->handler) {
        tell_the_end(command, &(AgentReport){.signal = SIGKILL});
        set_deadline(command, KILLED_WITHIN);
    } else {
        commands_lose(command->commands,
                      &(Error){"the guest did not end a command when it was told to"});
    }
}

static void on_gathered(UNUSED int fd, UNUSED short what, void *context)
{
    Command *command = context;
    Buffer batch = {0};
    transcript_flush(command->transcript, &batch);
    record_batch(command->commands, &batch);
}

static void transcribe(Command *command, const AgentReport *report)
{
    Buffer batch = {0};
    transcript_add(command->transcript, report->output, report->bytes, &batch);
    record_batch(command->commands, &batch);
    if (!evtimer_pending(command->gathered, NULL))
        set_timer(command->gathered, GATHER_FOR);
}

static bool take_output(Command *command, const AgentReport *report)
{
    command->in_flight[report->output] += report->bytes.length;
    if (command->in_flight[report->output] > AGENT_WINDOW + AGENT_OVERDRAFT)
        return false;
    if (!is_errand(command))
        transcribe(command, report);
    /* The caller gets the guest's bytes as they are, and at once. Only records are redacted. */
    command->handler->on_output(command->context, report->output, report->bytes);
    return true;
}

bool command_take_report(Command *command, const AgentReport *report)
{
    if (report->type == REPORT_EXIT) {
        take_exit(command, report);
        return true;
    }
    if (!command->handler)
        return true;
    switch (report->type) {
    case REPORT_OUTPUT:
        return take_output(command, report);
    case REPORT_CLOSED:
        return is_errand(command) && take_output(command, report);
    case REPORT_CREDIT:
        if (report->count > command->input_sent - command->input_credited)
            return false;
        command->input_credited += report->count;
        command->handler->on_input_room(command->context);
        return true;
    case REPORT_MODES:
        if (!is_errand(command))
            command->handler->on_modes(command->context, report->modes);
        return !is_errand(command);
    case REPORT_FILES:
        take_files(command, report);
        return !is_errand(command);
    case REPORT_RELIEVED:
        kill_for(command, CAUSE_OF[report->supply]);
        return true;
    default:
        return false;
    }
}

static void wire_list(Buffer *order, const char *const *items)
{
    uint32_t count = 0;
    while (items[count])
        count++;
    wire_u32(order, count);
    for (size_t i = 0; i < count; i++)
        wire_text(order, view_of(items[i]));
}

static void order_start(Command *command, const CommandSpec *spec, const TraceParent *span)
{
    Environment environment = {0};
    environment_set_all(&environment, environment_list(&command->commands->setup.environment));
    AUTO_FREE char *traceparent = traceparent_format(span);
    environment_set(&environment, "TRACEPARENT", traceparent);
    environment_set_all(&environment, spec->environment);

    Buffer *order = begin_order(command, ORDER_START);
    for (size_t fd = 0; fd < COUNT(spec->wiring); fd++)
        wire_u8(order, spec->wiring[fd]);
    wire_text(order, (View){(const char *)spec->modes, spec->modes ? sizeof *spec->modes : 0});
    wire_u16(order, spec->size.ws_row);
    wire_u16(order, spec->size.ws_col);
    wire_text(order, view_of(spec->folder));
    wire_list(order, spec->argv);
    wire_list(order, environment_list(&environment));
    send_order(command);
    environment_free(&environment);
}

static bool record_start(Commands *commands, uint32_t id, const CommandSpec *spec,
                         const TraceParent *span)
{
    Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_COMMAND_START);
    record_number(&record, FIELD_COMMAND, id);
    record_list(&record, FIELD_ARGV, spec->argv);
    record_text(&record, FIELD_CWD, view_of(spec->folder));
    record_text(&record, FIELD_TRACE_ID, view_of(span->trace.text));
    record_text(&record, FIELD_SPAN_ID, view_of(span->span));
    record_text(&record, FIELD_PARENT_SPAN_ID, view_of(spec->parent.span));
    record_text(&record, FIELD_TOOL_CALL_ID, view_of(spec->tool_call_id));
    record_end(&record);
    return record_batch(commands, &batch);
}

static bool has_room(const Commands *commands, bool for_errand, Error *error)
{
    size_t count = 0;
    const Command *command;
    LIST_FOREACH (command, &commands->running, link)
        count += is_errand(command) == for_errand;
    return count < MOST_COMMANDS ||
           fail(error, "the sandbox has %d %s under way, which is the limit; wait for one to end",
                MOST_COMMANDS, for_errand ? "copies and connections" : "commands");
}

bool commands_have_room(const Commands *commands, Error *error)
{
    return has_room(commands, false, error);
}

static bool can_start(const Commands *commands, bool errand, Error *error)
{
    return commands->state == GUEST_READY ? has_room(commands, errand, error)
                                          : fail(error, "the guest is not ready for commands");
}

static Command *command_new(Commands *commands, uint32_t id, const CommandHandler *handler,
                            void *context)
{
    Command *command = NEW(Command);
    *command = (Command){
        .commands = commands,
        .id = id,
        .handler = handler,
        .context = context,
        .started = clock_steady(),
        .deadline = allocated(evtimer_new(commands->base, on_deadline, command)),
        .gathered = allocated(evtimer_new(commands->base, on_gathered, command)),
    };
    Command *other;
    LIST_FOREACH (other, &commands->running, link)
        if (!is_errand(command) && !is_errand(other))
            other->had_company = command->had_company = true;
    LIST_INSERT_HEAD(&commands->running, command, link);
    commands_watch_strain(commands);
    command->earlier_strikes = commands->strikes.counts;
    return command;
}

Command *command_start(Commands *commands, const CommandSpec *spec, const CommandHandler *handler,
                       void *context, Error *error)
{
    if (!can_start(commands, false, error))
        return NULL;
    uint32_t id = ++commands->last_command;
    TraceParent span = traceparent_child(&spec->parent);
    if (!record_start(commands, id, spec, &span)) {
        fail(error, "the command was not started, as it could not be recorded");
        return NULL;
    }
    Command *command = command_new(commands, id, handler, context);
    command->transcript = transcript_new(id, commands->limits.output, commands->redactor);
    command->timeout = spec->timeout;
    set_deadline(command, spec->timeout);
    command->awaits_mark = commands->surveyor != NULL;
    if (command->awaits_mark)
        commands_tell_surveyor(commands, SURVEY_MARK, id);
    order_start(command, spec, &span);
    return command;
}

Command *errand_start(Commands *commands, Errand errand, const char *const *arguments,
                      const CommandHandler *handler, void *context, Error *error)
{
    if (!can_start(commands, true, error))
        return NULL;
    Command *command =
        command_new(commands, FIRST_ERRAND_ID | ++commands->last_errand, handler, context);
    Buffer *order = begin_order(command, ORDER_ERRAND);
    wire_u8(order, errand);
    wire_list(order, arguments);
    send_order(command);
    return command;
}

uint32_t command_id(const Command *command)
{
    return command->id;
}

size_t command_input_room(const Command *command)
{
    return MIN(AGENT_WINDOW - (command->input_sent - command->input_credited), AGENT_CHUNK);
}

void command_input(Command *command, View bytes)
{
    command->input_sent += bytes.length;
    wire_text(begin_order(command, ORDER_INPUT), bytes);
    send_order(command);
}

void command_input_end(Command *command)
{
    begin_order(command, ORDER_INPUT_END);
    send_order(command);
}

/* Credit goes back in large pieces, so that a keystroke's echo costs no further message. */
void command_output_taken(Command *command, Output output, size_t count)
{
    command->taken[output] += count;
    if (command->taken[output] < AGENT_CHUNK)
        return;
    Buffer *order = begin_order(command, ORDER_CREDIT);
    wire_u8(order, output);
    wire_u32(order, (uint32_t)command->taken[output]);
    send_order(command);
    command->in_flight[output] -= command->taken[output];
    command->taken[output] = 0;
}

void command_output_close(Command *command, Output output)
{
    wire_u8(begin_order(command, ORDER_CLOSE), output);
    send_order(command);
}

void command_resize(Command *command, struct winsize size)
{
    Buffer *order = begin_order(command, ORDER_RESIZE);
    wire_u16(order, size.ws_row);
    wire_u16(order, size.ws_col);
    send_order(command);
}

void command_signal(Command *command, int signal, bool to_group)
{
    Buffer *order = begin_order(command, ORDER_SIGNAL);
    wire_u8(order, (uint8_t)signal);
    wire_u8(order, to_group);
    send_order(command);
}

void command_kill(Command *command)
{
    kill_for(command, END_EXIT);
}

void errand_cancel(Command *errand)
{
    command_kill(errand);
    errand->handler = NULL;
    set_deadline(errand, KILLED_WITHIN);
}
