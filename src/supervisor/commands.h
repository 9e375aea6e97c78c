/* The supervisor's side of the guest agent: sets the guest up, runs commands, and records them. */
#pragma once

#include <event2/event.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/agent_protocol.h"
#include "base/redactor.h"
#include "policy/policy.h"
#include "trace/traceparent.h"
#include "vmm/isolation.h"

enum { MOST_COMMANDS = 256 }; /* at once; errands are counted apart, and have as many */

typedef struct Commands Commands;

typedef struct {
    /* Writes a batch of records. False means that the sandbox has failed: start nothing. */
    bool (*record)(void *context, View batch);
    void (*on_ready)(void *context); /* the guest is set up */
    /* The agent is gone, or broke the protocol. */
    void (*on_lost)(void *context, const Error *error);
    Strain (*strain)(void *context); /* as the host sees it; a microVM's agent adds its own view */
} CommandsOwner;

/* What makes a guest this sandbox's. */
typedef struct {
    const Policy *policy;
    View authority;                  /* the sandbox's CA certificate, as PEM */
    const char *const *placeholders; /* "NAME=VALUE"; ends in NULL */
    const Image *image;              /* or NULL, for the host's programs */
    enum {
        ROOT_FRESH,
        ROOT_USED,   /* by commands, so a file that cannot be placed is no failure */
        ROOT_SET_UP, /* a snapshot's, under this same policy: it has the files already */
    } root;
} Provision;

/*
 * Takes `fd`, which leads to the agent through the sidecar's relay, and the line to the `surveyor`,
 * or -1. Borrows `owner`. A guest that was restored with its memory stays frozen until it is set up
 * and has the time and a new seed. Its commands live on unheard, and its errands and its
 * connections to the outside end.
 */
Commands *commands_new(struct event_base *base, int fd, int surveyor, const Limits *limits,
                       const Redactor *redactor, const Provision *provision,
                       const CommandsOwner *owner, void *context);

/* Records the end of each command that is still running. */
void commands_free(Commands *commands);

/* Replaces the files and variables that differ, for every command that starts from now on. */
void commands_provision(Commands *commands, const Provision *provision);

/*
 * Before a machine is paused. Time-outs stand still, and orders are kept, until commands_resume.
 * Once commands_is_suspended, the line is empty both ways and a microVM's processes are frozen, so
 * its memory can be saved. A guest may never get there, and can be resumed all the same.
 */
void commands_suspend(Commands *commands);
bool commands_is_suspended(const Commands *commands);

/* Once the machine runs again. It also sets a microVM's clock. */
void commands_resume(Commands *commands);

/* The relay ends only its own half of the line when the agent goes. This is the whole line. */
bool commands_have_lost_relay(const Commands *commands);

/* False, and why, while MOST_COMMANDS are running. */
bool commands_have_room(const Commands *commands, Error *error) MUST_USE;

typedef struct Command Command;

/* Borrowed until command_start returns. Lists end in NULL. */
typedef struct {
    const char *const *argv;
    const char *const *environment; /* "NAME=VALUE", over the sandbox's own; the last one wins */
    const char *folder;
    TraceParent parent;       /* of the span that the command gets */
    const char *tool_call_id; /* may be NULL */
    Wiring wiring[3];
    const struct termios *modes; /* of the terminal, or NULL for the kernel's */
    struct winsize size;
    Microseconds timeout;
} CommandSpec;

typedef enum {
    END_EXIT,
    END_SIGNAL,
    END_TIMEOUT,
    END_MEMORY,
    END_PROCESSES,
    END_DISK,
    END_ABANDONED, /* the sandbox ended first */
} EndCause;

typedef struct {
    EndCause cause;
    int status;          /* as a shell gives it: the exit code, or 128 plus the signal */
    int signal;          /* or 0 */
    bool out_of_memory;  /* the limit ended some process, if not the command's own */
    bool had_company;    /* another command ran meanwhile */
    uint64_t input_read; /* from a pipe; never more than was sent */
    Microseconds duration;
    /* A sentence about the limit that it met, or NULL. It lasts until on_end returns. */
    const char *message;
} CommandEnd;

/* As records and the API spell it. */
const char *end_cause_name(EndCause cause);

/* The same for outputs. An unknown name is OUTPUT_COUNT. */
extern const char *const STREAM_NAMES[OUTPUT_COUNT];
Output stream_named(View name);

/* All are called from the event loop. */
typedef struct {
    /* No more than a window and an overdraft arrive ahead of command_output_taken. */
    void (*on_output)(void *context, Output output, View bytes);
    void (*on_input_room)(void *context);
    void (*on_modes)(void *context, unsigned modes);
    /* The last call: the command is freed after it. commands_free does not make it. */
    void (*on_end)(void *context, const CommandEnd *end);
} CommandHandler;

/* Records the command, then starts it. The guest must be ready. Borrows `handler`. */
Command *command_start(Commands *commands, const CommandSpec *spec, const CommandHandler *handler,
                       void *context, Error *error);

/* Its number in the log, from 1. */
uint32_t command_id(const Command *command);

/* command_input takes at most command_input_room bytes. */
size_t command_input_room(const Command *command);
void command_input(Command *command, View bytes);
void command_input_end(Command *command);

void command_output_taken(Command *command, Output output, size_t count);

/* The command's next write there fails, as it does when a pipe's reader has gone. */
void command_output_close(Command *command, Output output);

void command_resize(Command *command, struct winsize size);
void command_signal(Command *command, int signal, bool to_group);

/* Ends all that it started. on_end follows within two seconds, whatever the guest does. */
void command_kill(Command *command);
