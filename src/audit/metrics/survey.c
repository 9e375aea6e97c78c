#include "audit/metrics/survey.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "audit/follower.h"
#include "audit/metrics/meter.h"
#include "audit/otlp/backlog.h"
#include "base/memory.h"
#include "base/table.h"

#define STEP_TIME (10 * MILLISECOND)

/* However long the backlog and however eager the scrapers, listing it gets 1/20 of the time. */
enum { BACKLOG_REST = 20 };

typedef struct {
    Survey *survey;
    Meter *meter; /* NULL once the log has ended */
    uint64_t seq;
    char sandbox[];
} Surveyed;

struct Survey {
    const char *state;
    Microseconds since, backlog_due;
    Series *series;
    Follower *follower;
    Table logs; /* with those that have ended, which a follower offers again if it lists anew */
    size_t kept_count; /* by the last sweep */
};

static void forget(Survey *survey, Surveyed *log)
{
    table_remove(&survey->logs, view_of(log->sandbox));
    free(log);
}

static bool is_gone(const Surveyed *log)
{
    AUTO_FREE char *path = store_log_path(log->survey->state, log->sandbox);
    return !log->meter && access(path, F_OK) != 0;
}

/* Forgets pruned logs each time that the table has doubled. */
static void sweep(Survey *survey)
{
    if (survey->logs.count <= 2 * survey->kept_count)
        return;
    AUTO_FREE Surveyed **gone = NULL;
    size_t count = 0, position = 0;
    for (Surveyed *log; (log = table_next(&survey->logs, &position));)
        if (is_gone(log))
            *APPEND(gone, count) = log;
    for (size_t i = 0; i < count; i++)
        forget(survey, gone[i]);
    survey->kept_count = survey->logs.count;
}

/* A file's time is coarser than a record's. */
static bool is_history(const Survey *survey, const char *sandbox)
{
    AUTO_FREE char *path = store_log_path(survey->state, sandbox);
    struct stat status;
    return stat(path, &status) != 0 ||
           (status.st_mtime * SECOND + status.st_mtim.tv_nsec / 1000 < survey->since - STEP_TIME &&
            !store_is_being_written(path));
}

static void *on_log(void *context, const char *sandbox)
{
    Survey *survey = context;
    if (table_get(&survey->logs, view_of(sandbox)) || is_history(survey, sandbox))
        return NULL;
    sweep(survey);
    size_t size = strlen(sandbox) + 1;
    Surveyed *log = allocate(1, sizeof *log + size);
    log->survey = survey;
    log->meter = meter_new(survey->series, survey->since);
    memcpy(log->sandbox, sandbox, size);
    table_put(&survey->logs, view_of(log->sandbox), log);
    return log;
}

static bool on_record(void *context, const Match *match)
{
    Surveyed *log = context;
    log->seq = match->seq;
    meter_take(log->meter, match);
    return true;
}

static void on_end(void *context, TrailStatus status, UNUSED const Error *error)
{
    Surveyed *log = context;
    if (status == TRAIL_FAILED)
        ++*series_at(log->survey->series, METRIC_READ_FAILURES, NO_LABELS);
    else if (status != TRAIL_WAITING)
        meter_note_writer_gone(log->meter);
    meter_free(log->meter);
    log->meter = NULL;
}

Survey *survey_new(const char *state, Microseconds since)
{
    static const FollowerHandler HANDLER = {on_log, on_record, on_end};
    Survey *survey = NEW(Survey);
    *survey = (Survey){state, since, .series = series_new()};
    survey->follower = follower_new(state, &HANDLER, survey);
    return survey;
}

void survey_free(Survey *survey)
{
    follower_free(survey->follower);
    table_free_values(&survey->logs);
    series_free(survey->series);
    free(survey);
}

bool survey_step(Survey *survey, Microseconds *pause, Error *error)
{
    if (!follower_add_new(survey->follower, error))
        return false;
    bool has_more = true;
    for (Microseconds end = clock_steady() + STEP_TIME; has_more && clock_steady() < end;)
        has_more = follower_step(survey->follower);
    *pause = has_more ? 0 : FOLLOWER_PAUSE;
    return true;
}

typedef struct {
    uint64_t logs, records;
} Unsent;

static void add_unsent(const Survey *survey, const char *backlog, Unsent *unsent)
{
    AUTO_SANDBOXES Sandboxes owed = {0};
    backlog_list(backlog, &owed);
    for (size_t i = 0; i < owed.count; i++) {
        const Surveyed *log = table_get(&survey->logs, view_of(owed.ids[i]));
        Sent sent;
        if (!log || !log->meter)
            unsent->logs++;
        else if (backlog_peek(backlog, log->sandbox, &sent) && sent.seq < log->seq)
            unsent->records += log->seq - sent.seq;
    }
}

static void measure_backlogs(Survey *survey, const char *signal)
{
    AUTO_SANDBOXES Sandboxes backlogs = {0};
    backlog_list_paths(survey->state, signal, &backlogs);
    Unsent unsent = {0};
    for (size_t i = 0; i < backlogs.count; i++)
        add_unsent(survey, backlogs.ids[i], &unsent);
    *series_at(survey->series, METRIC_UNSENT_LOGS, LABELS(view_of(signal))) = unsent.logs;
    *series_at(survey->series, METRIC_UNSENT_RECORDS, LABELS(view_of(signal))) = unsent.records;
}

void survey_write(Survey *survey, Buffer *out)
{
    Microseconds now = clock_steady();
    if (now >= survey->backlog_due) {
        const Label *signals = FAMILIES[METRIC_UNSENT_LOGS].labels[0];
        for (const char *const *signal = signals->values; *signal; signal++)
            measure_backlogs(survey, *signal);
        survey->backlog_due = now + BACKLOG_REST * (clock_steady() - now);
    }
    series_write(survey->series, out);
}
