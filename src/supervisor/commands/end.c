/* How a command or an errand ends: deadlines, kills, and which limit is to blame. */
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
    commands_record(command->commands, &batch);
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
    command_begin_order(command, ORDER_KILL);
    command_send_order(command);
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
        timer_set(command->deadline, command->due - clock_steady());
}

void command_set_deadline(Command *command, Microseconds delay)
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
    command_set_deadline(command, ENDED_WITHIN);
}

void command_take_files(Command *command, const AgentReport *report)
{
    buffer_free(&command->files);
    file_changes_json(report, command->had_company, command->commands->redactor, &command->files);
}

void command_finish(Command *command, const AgentReport *files)
{
    if (command->commands->host_surveys)
        command_take_files(command, files ?: &(AgentReport){.is_partial = true});
    if (command->handler)
        tell_the_end(command, &command->exit);
    command_free(command);
}

void command_take_exit(Command *command, const AgentReport *exit)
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
        command_set_deadline(command, ENDED_WITHIN);
}

/*
 * The caller does not wait for a slow kill. But a guest that will not kill a command cannot be left
 * running, so in the end the whole sandbox fails.
 */
void command_on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    Command *command = context;
    if (command->has_exited) {
        command_finish(command, NULL);
    } else if (!command->killed) {
        kill_for(command, END_TIMEOUT);
    } else if (command->handler) {
        tell_the_end(command, &(AgentReport){.signal = SIGKILL});
        command_set_deadline(command, KILLED_WITHIN);
    } else {
        commands_lose(command->commands,
                      &(Error){"the guest did not end a command when it was told to"});
    }
}

void command_kill(Command *command)
{
    kill_for(command, END_EXIT);
}

void command_kill_over(Command *command, Supply supply)
{
    kill_for(command, CAUSE_OF[supply]);
}

void errand_cancel(Command *errand)
{
    command_kill(errand);
    errand->handler = NULL;
    command_set_deadline(errand, KILLED_WITHIN);
}
