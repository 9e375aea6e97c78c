/* What commands.c, which keeps the line to the agent, and the files of this folder share. */
#pragma once

#include <sys/queue.h>

#include "base/channel.h"
#include "supervisor/commands/strikes.h"
#include "supervisor/commands/transcript.h"
#include "supervisor/provision.h"
#include "supervisor/timer.h"

struct Commands {
    struct event_base *base;
    Channel *channel;
    bool host_surveys;
    Channel *surveyor; /* NULL if there is none, or no longer */
    const CommandsOwner *owner;
    void *context;
    enum { GUEST_STARTING, GUEST_READY, GUEST_LOST } state;
    struct event *ready_deadline;
    GuestSetup setup; /* of its files, only the digests */
    Limits limits;
    const Redactor *redactor;

    Microseconds suspended_at; /* or 0 */
    unsigned unanswered_suspensions;
    Buffer kept_orders;
    size_t kept_mark;

    Strikes strikes;
    struct event *watch;
    bool has_daemons; /* or had: nobody tells of their end */

    uint32_t last_command, last_errand;
    LIST_HEAD(, Command) running;
};

struct Command {
    LIST_ENTRY(Command) link;
    Commands *commands;
    uint32_t id;
    const CommandHandler *handler; /* NULL once the caller has been told of the end */
    void *context;
    Microseconds started, timeout;
    Microseconds due; /* the deadline, on the steady clock; or 0 */
    struct event *deadline, *gathered;
    bool killed;
    EndCause killed_for; /* END_EXIT, unless it was for a limit */
    StrikeCounts earlier_strikes;
    Transcript *transcript; /* an errand has none */
    Buffer files;           /* JSON, once they are reported */
    bool had_company;       /* another command has run meanwhile */
    bool awaits_mark;       /* the surveyor's; its orders are held until then */
    Buffer held_orders;
    size_t held_mark;
    bool has_exited; /* and waits for the surveyor's report */
    AgentReport exit;
    uint64_t input_sent, input_credited;
    size_t in_flight[OUTPUT_COUNT], taken[OUTPUT_COUNT];
};

static inline bool is_errand(const Command *command)
{
    return command->id >= FIRST_ERRAND_ID;
}

/* commands.c */

/* As with a channel, but orders are kept while the guest is suspended. */
Buffer *commands_begin_order(Commands *commands, OrderType type);
void commands_send_order(Commands *commands);
void commands_send_orders(Commands *commands, Buffer *orders); /* and frees them */

bool commands_record(Commands *commands, Buffer *batch); /* and frees it */
Command *commands_find(const Commands *commands, uint32_t id);
void commands_lose(Commands *commands, const Error *error);

/* Brings `strikes` up to date, and goes on doing so for as long as anything runs. */
void commands_watch_strain(Commands *commands);
/* The strikes so far are accounted for, and are held against no running command. */
void commands_absolve(Commands *commands, Supply supply);

/* surveyor.c */

/* Takes `line`. */
void commands_begin_survey(Commands *commands, int line);
void commands_tell_surveyor(Commands *commands, SurveyOrder order, uint32_t command);

/* command.c */

/* The order has the command's id in it already, and is held while it `awaits_mark`. */
Buffer *command_begin_order(Command *command, OrderType type);
void command_send_order(Command *command);
void command_release_orders(Command *command);

/* False if the report is out of turn. */
bool command_take_report(Command *command, const AgentReport *report) MUST_USE;
void command_on_gathered(int fd, short what, void *context);

/* end.c */

/* Time does not count while the guest is suspended. Arm it again when that is over. */
void command_set_deadline(Command *command, Microseconds delay);
void command_arm_deadline(Command *command);
void command_on_deadline(int fd, short what, void *context);

void command_kill_over(Command *command, Supply supply);
void command_take_files(Command *command, const AgentReport *report);
/* Finishes it, now or when the surveyor has reported. */
void command_take_exit(Command *command, const AgentReport *exit);
/* Ends and frees a command that has exited. `files` is the surveyor's report, or NULL. */
void command_finish(Command *command, const AgentReport *files);
/* Records the end, if that is still to do, and frees the command. */
void command_abandon(Command *command);
