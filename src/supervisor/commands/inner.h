/* What the files that keep the lines to the agent and the surveyor share with command.c. */
#pragma once

#include <sys/queue.h>

#include "base/channel.h"
#include "supervisor/commands/strikes.h"
#include "supervisor/commands/transcript.h"
#include "supervisor/provision.h"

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

Buffer *commands_begin_order(Commands *commands, OrderType type);
void commands_send_order(Commands *commands);
void commands_send_orders(Commands *commands, Buffer *orders); /* and frees them */
Command *commands_find(const Commands *commands, uint32_t id);
void commands_lose(Commands *commands, const Error *error);

/* Brings `strikes` up to date, and goes on doing so for as long as anything runs. */
void commands_watch_strain(Commands *commands);

/* The strikes so far are accounted for, and are held against no running command. */
void commands_absolve(Commands *commands, Supply supply);

/* Takes `line`. */
void commands_begin_survey(Commands *commands, int line);
void commands_tell_surveyor(Commands *commands, SurveyOrder order, uint32_t command);

/* Sends what was held for the surveyor's mark, if anything. */
void command_release_orders(Command *command);

/* Ends and frees a command that has exited. `files` is the surveyor's report, or NULL. */
void command_finish(Command *command, const AgentReport *files);

/* False if the report is out of turn. */
bool command_take_report(Command *command, const AgentReport *report) MUST_USE;

/* Sets the timer for `due`, unless the guest is suspended. */
void command_arm_deadline(Command *command);

/* Records the end, if that is still to do, and frees the command. */
void command_abandon(Command *command);

static inline void set_timer(struct event *timer, Microseconds delay)
{
    struct timeval interval = clock_timeval(MAX(delay, 0));
    event_add(timer, &interval);
}
