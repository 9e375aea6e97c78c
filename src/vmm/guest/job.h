/*
 * One command or errand in the guest. Once its exit is reported it goes on unheard for as long as
 * any process that it started does: their output is read and dropped, so that no write kills them.
 */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "base/agent_protocol.h"
#include "base/error.h"
#include "vmm/guest/census.h"
#include "vmm/guest/streams.h"
#include "vmm/guest/survey.h"
#include "vmm/guest/witness.h"

typedef struct Job Job;

enum { JOB_WATCHES = STREAM_WATCHES + 1 };

/*
 * `order` is ORDER_START or ORDER_ERRAND, with the id read, and only a malformed one fails: one
 * that cannot start is a job that exits at once. Borrows `witness`, `survey`, and `reports`, to
 * which the job adds its frames.
 */
Job *job_start(uint32_t id, Frame *order, Buffer *reports, Witness *witness, Survey *survey,
               Error *error);
void job_free(Job *job);

uint32_t job_id(const Job *job);        /* 0 once it is disowned */
pid_t job_root(const Job *job);         /* in a census; or 0 */
uint64_t job_disk_room(const Job *job); /* at its start */
bool job_has_failed(const Job *job);
bool job_was_crowded_out(const Job *job); /* it had to wait for a process of its own */
bool job_is_over(const Job *job);

/* Any other order about this command, with its id already read. */
bool job_obey(Job *job, Frame *order, Error *error) MUST_USE;

/* With all that it started. Its exit is reported when the last of them has gone. */
void job_kill(Job *job, Census *census);

/* A command goes on unheard, and an errand ends. */
void job_disown(Job *job);

/* Takes note if `pid` is the job's. `status` is waitpid's. */
void job_notice_exit(Job *job, pid_t pid, int status);

/* What the job is waiting for. False if poll cannot tell all of it, and must return regularly. */
bool job_watch(const Job *job, struct pollfd watches[JOB_WATCHES]) MUST_USE;

/* Moves what bytes it can without blocking. True when job_report_exit is due. */
bool job_advance(Job *job) MUST_USE;
void job_report_exit(Job *job, Supplies suspected);
