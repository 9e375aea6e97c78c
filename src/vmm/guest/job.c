#include "vmm/guest/job.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "vmm/guest/gauges.h"
#include "vmm/guest/plain_terminal.h"

/* For a process of its own. The supervisor has a fork bomb killed well within this. */
#define WAIT_FOR_ROOM (10 * SECOND)
#define KILL_EVERY (20 * MILLISECOND)

struct Job {
    uint32_t id;
    Buffer *reports;
    Witness *witness;
    Survey *survey;
    SurveyMark mark;
    Launch launch; /* its argv is NULL once the start is behind it */
    Process process;
    Streams streams;
    Microseconds ordered;
    uint64_t disk_room;
    bool was_crowded_out;

    bool exited, leaves_processes;
    int status;
    Microseconds last_killed; /* or 0 */
};

static void fail_to_start(Job *job, const Error *error)
{
    AUTO_FREE char *line =
        string_format("%s%s\n", job->launch.is_errand ? "" : "weir: ", error->message);
    streams_report(&job->streams, output_of_errors(job->launch.wiring[STDERR_FILENO]),
                   view_of(line));
    job->exited = true;
    job->status = W_EXITCODE(STATUS_NOT_STARTED, 0);
}

static bool is_waiting(const Job *job)
{
    return job->launch.argv != NULL;
}

static void try_to_start(Job *job)
{
    Error error;
    if (!launch_process(&job->launch, &job->process, &error)) {
        job->was_crowded_out |= errno == EAGAIN;
        if (errno == EAGAIN && clock_steady() - job->ordered < WAIT_FOR_ROOM)
            return;
        fail_to_start(job, &error);
    } else if (!job->launch.is_errand) {
        witness_add(job->witness, job->id, &job->process.keeper);
    }
    launch_free(&job->launch);
}

Job *job_start(uint32_t id, Frame *order, Buffer *reports, Witness *witness, Survey *survey,
               Error *error)
{
    Job *job = NEW(Job);
    *job = (Job){
        .id = id,
        .reports = reports,
        .witness = witness,
        .survey = survey,
        .process = NO_PROCESS,
        .ordered = clock_steady(),
        .disk_room = gauge_disk_room(),
    };
    if (!launch_parse(order, &job->launch)) {
        job_free(job);
        fail(error, "a command's order is malformed");
        return NULL;
    }
    job->streams = streams_new(id, reports, &job->process, &job->launch);
    if (survey && !job->launch.is_errand)
        job->mark = survey_open(survey);
    try_to_start(job);
    return job;
}

void job_free(Job *job)
{
    survey_close(job->survey, &job->mark);
    launch_free(&job->launch);
    streams_silence(&job->streams);
    process_close(&job->process);
    free(job);
}

uint32_t job_id(const Job *job)
{
    return job->id;
}

pid_t job_root(const Job *job)
{
    return job->launch.is_errand && !job->exited ? job->process.pid : job->process.keeper.pid;
}

uint64_t job_disk_room(const Job *job)
{
    return job->disk_room;
}

bool job_has_failed(const Job *job)
{
    return job->status != 0 && !job->last_killed;
}

bool job_was_crowded_out(const Job *job)
{
    return job->was_crowded_out;
}

bool job_is_over(const Job *job)
{
    return job->streams.is_unheard && job->exited && !job->process.keeper.pid;
}

/* Just after the fork there is no group yet, and the process is all there is. */
static void send_signal(Job *job, int number, bool to_group)
{
    if (is_waiting(job)) {
        if (number == SIGWINCH)
            return;
        launch_free(&job->launch);
        job->exited = true;
        job->status = W_EXITCODE(0, number);
    } else if (!job->exited && !(to_group && killpg(job->process.pid, number) == 0)) {
        kill(job->process.pid, number);
    }
}

void job_kill(Job *job, Census *census)
{
    send_signal(job, job->launch.is_errand ? SIGTERM : SIGKILL, true);
    if (job->process.keeper.pid)
        census_kill(census, job->process.keeper.pid);
    if (job_root(job) > 0)
        kill(job_root(job), SIGCONT); /* A command may have stopped it. */
    job->last_killed = clock_steady();
}

static void kill_again(Job *job)
{
    AUTO_CENSUS Census census = {0};
    job_kill(job, &census);
}

/* The input stays open: many a server takes its end for the sign to stop. */
void job_disown(Job *job)
{
    if (job->launch.is_errand || is_waiting(job))
        kill_again(job);
    survey_close(job->survey, &job->mark);
    job->id = 0;
    streams_silence(&job->streams);
}

static bool obey(Job *job, OrderType type, Cursor *order)
{
    switch (type) {
    case ORDER_RESIZE: {
        struct winsize size = {.ws_row = cursor_u16(order)};
        size.ws_col = cursor_u16(order);
        ioctl(job->process.held_terminal, TIOCSWINSZ, &size);
        if (job->process.held_input >= 0) /* The terminal controls no session, and tells nobody. */
            send_signal(job, SIGWINCH, true);
        else
            plain_terminal_signal(job->process.signals[1], SIGWINCH);
        return true;
    }
    case ORDER_KILL:
        kill_again(job);
        return true;
    case ORDER_SIGNAL: {
        int number = cursor_u8(order);
        send_signal(job, number, cursor_u8(order));
        return true;
    }
    default:
        return streams_obey(&job->streams, type, order);
    }
}

bool job_obey(Job *job, Frame *order, Error *error)
{
    if (job->streams.is_unheard && order->type != ORDER_KILL)
        return true;
    return (obey(job, order->type, &order->payload) && cursor_finished(&order->payload)) ||
           fail(error, "an order of type %d is malformed", order->type);
}

void job_notice_exit(Job *job, pid_t pid, int status)
{
    if (job->exited || pid != job->process.pid)
        return;
    job->exited = true;
    job->status = status;
    streams_notice_exit(&job->streams);
}

/* If a command has killed its keeper, its exit comes to the agent, unless it is lost. */
static void hear_keeper(Job *job)
{
    Keeper *keeper = &job->process.keeper;
    KeeperNews news;
    if (!keeper->pid)
        return;
    if (keeper_hear(keeper, &news)) {
        job->leaves_processes = news.leaves_processes;
        job_notice_exit(job, job->process.pid, news.status);
    } else if (!keeper->pid && !job->exited && kill(job->process.pid, 0) != 0) {
        job_notice_exit(job, job->process.pid, W_EXITCODE(0, SIGKILL));
    }
}

bool job_watch(const Job *job, struct pollfd watches[JOB_WATCHES])
{
    watches[STREAM_WATCHES] = (struct pollfd){.fd = job->process.keeper.line, .events = POLLIN};
    return streams_watch(&job->streams, watches) && !is_waiting(job) && !job->last_killed;
}

bool job_advance(Job *job)
{
    if (is_waiting(job))
        try_to_start(job);
    if (is_waiting(job))
        return false;
    hear_keeper(job);
    bool is_dying = job->last_killed && job_root(job) > 0;
    if (is_dying && clock_steady() - job->last_killed >= KILL_EVERY)
        kill_again(job);
    return streams_advance(&job->streams) && job->exited && !job->streams.is_unheard && !is_dying;
}

void job_report_exit(Job *job, Supplies suspected)
{
    if (!job->launch.is_errand)
        witness_catch_up(job->witness, job->id);
    if (job->mark.is_open)
        survey_report(job->survey, &job->mark, job->id, job->reports);
    survey_close(job->survey, &job->mark);
    size_t mark = wire_begin(job->reports, REPORT_EXIT);
    wire_u32(job->reports, job->id);
    wire_u8(job->reports, WIFEXITED(job->status) ? WEXITSTATUS(job->status) : 0);
    wire_u8(job->reports, WIFSIGNALED(job->status) ? WTERMSIG(job->status) : 0);
    wire_u8(job->reports, suspected);
    wire_u64(job->reports, streams_input_taken(&job->streams));
    wire_u8(job->reports, job->leaves_processes && !job->last_killed);
    wire_end(job->reports, mark);
    streams_hang_up(&job->streams);
}
