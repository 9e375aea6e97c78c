#include "supervisor/exporter/loader.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "audit/follower.h"
#include "audit/otlp/backlog.h"
#include "audit/otlp/translator.h"
#include "base/file.h"
#include "base/memory.h"

#define LOADING_TIME (50 * MILLISECOND)
#define SURVEY_PERIOD SECOND /* for new logs, and those that another exporter has let go of */
enum { MOST_LOGS = 128 };    /* in a batch, since each holds a descriptor until the answer */

/* A log whose bookmark is held. */
typedef struct {
    Loader *loader;
    char *sandbox;
    int bookmark;
    Sent sent; /* as it will be once the batch is delivered */
    Translator *translator;
    bool is_in_batch, is_closed;
} Shipment;

struct Loader {
    LoaderSpec spec;
    char *backlog;
    Follower *follower;
    Microseconds next_survey;
    bool has_surveyed;
    Batch batch;
    Shipment *loaded[MOST_LOGS];
    size_t loaded_count;
};

static void complain(const Loader *loader, const Error *trouble)
{
    loader->spec.on_trouble(loader->spec.context, trouble);
}

static void shipment_free(Shipment *shipment)
{
    translator_free(shipment->translator);
    fd_close(&shipment->bookmark);
    free(shipment->sandbox);
    free(shipment);
}

/* Returns where its spans or log records go. */
static Batches put_in_batch(Shipment *shipment)
{
    Loader *loader = shipment->loader;
    if (!shipment->is_in_batch)
        loader->loaded[loader->loaded_count++] = shipment;
    shipment->is_in_batch = true;
    Batches batches = {0};
    batches.of[loader->batch.signal] = &loader->batch;
    return batches;
}

static void *on_log(void *context, const char *sandbox)
{
    Loader *loader = context;
    AUTO_FREE char *path = store_log_path(loader->spec.state, sandbox);
    if (access(path, F_OK) != 0 && errno == ENOENT)
        backlog_forget(loader->spec.state, sandbox);
    Sent sent;
    int bookmark = bookmark_claim(loader->backlog, sandbox, &sent);
    if (bookmark < 0)
        return NULL;
    Shipment *shipment = NEW(Shipment);
    *shipment = (Shipment){loader, string_copy(view_of(sandbox)), bookmark, sent,
                           .translator = translator_new(view_of(sandbox), loader->spec.resource)};
    return shipment;
}

/* What was sent is read again, since it opened spans that are still to come. */
static bool on_record(void *log, const Match *match)
{
    Shipment *shipment = log;
    bool is_new = match->seq > shipment->sent.seq;
    translator_take(shipment->translator, match, is_new ? put_in_batch(shipment) : (Batches){0});
    if (is_new)
        shipment->sent =
            (Sent){match->seq, shipment->sent.cut_seq < match->seq ? shipment->sent.cut_seq : 0};
    else if (match->seq == shipment->sent.cut_seq)
        translator_flush(shipment->translator, (Batches){0});
    return !batch_is_full(&shipment->loader->batch);
}

static void on_end(void *log, TrailStatus status, const Error *error)
{
    Shipment *shipment = log;
    shipment->is_closed = true;
    if (status == TRAIL_WAITING) {
        if (!shipment->is_in_batch)
            shipment_free(shipment);
        return;
    }
    if (status == TRAIL_FAILED)
        complain(shipment->loader, error);
    translator_flush(shipment->translator, put_in_batch(shipment));
    if (!translator_is_done(shipment->translator))
        shipment->sent.cut_seq = MAX(shipment->sent.seq, 1);
}

/* A log that was cut stays owed, since a service may yet give it an ending. */
static bool is_cut(Sent sent)
{
    return sent.cut_seq > 0 && sent.cut_seq >= sent.seq;
}

/* One that is being written has an exporter of its own, which will outlast this one. */
static bool is_in_scope(const Loader *loader, const char *sandbox, bool with_cut)
{
    const char *own = loader->spec.sandbox;
    AUTO_FREE char *path = store_log_path(loader->spec.state, sandbox);
    Sent sent;
    return backlog_peek(loader->backlog, sandbox, &sent) && (with_cut || !is_cut(sent)) &&
           (!own || strcmp(own, sandbox) == 0 || !store_is_being_written(path));
}

static void survey(Loader *loader)
{
    const char *own = loader->spec.sandbox;
    AUTO_SANDBOXES Sandboxes owed = {0};
    backlog_list(loader->backlog, &owed);
    if (own && is_in_scope(loader, own, false))
        follower_add(loader->follower, own);
    for (size_t i = 0; i < owed.count; i++)
        if (is_in_scope(loader, owed.ids[i], !own && !loader->has_surveyed))
            follower_add(loader->follower, owed.ids[i]);
    loader->has_surveyed = true;
    loader->next_survey = clock_steady() + SURVEY_PERIOD;
}

Load loader_load(Loader *loader)
{
    if (clock_steady() >= loader->next_survey)
        survey(loader);
    Microseconds deadline = clock_steady() + LOADING_TIME;
    bool has_more = true;
    while (has_more && !batch_is_full(&loader->batch) && loader->loaded_count < MOST_LOGS &&
           clock_steady() < deadline)
        has_more = follower_step(loader->follower);
    size_t count = loader->batch.count;
    return (Load){count > 0 ? batch_close(&loader->batch) : (View){0}, count, has_more};
}

static bool save(const Shipment *shipment, Error *error)
{
    return shipment->is_closed && translator_is_done(shipment->translator)
               ? backlog_settle(shipment->loader->backlog, shipment->sandbox, error)
               : bookmark_move(shipment->bookmark, shipment->sent, error);
}

void loader_commit(Loader *loader)
{
    for (size_t i = 0; i < loader->loaded_count; i++) {
        Shipment *shipment = loader->loaded[i];
        Error error;
        if (!save(shipment, &error))
            complain(loader, &error);
        shipment->is_in_batch = false;
        if (shipment->is_closed)
            shipment_free(shipment);
    }
    loader->loaded_count = 0;
    batch_clear(&loader->batch);
}

void loader_wake(Loader *loader)
{
    loader->next_survey = 0;
    follower_wake(loader->follower);
}

bool loader_owes_own(const Loader *loader)
{
    return loader->spec.sandbox && is_in_scope(loader, loader->spec.sandbox, false);
}

size_t loader_count_unsent(const Loader *loader)
{
    AUTO_SANDBOXES Sandboxes owed = {0};
    backlog_list(loader->backlog, &owed);
    size_t count = 0;
    for (size_t i = 0; i < owed.count; i++)
        count += is_in_scope(loader, owed.ids[i], false);
    return count;
}

Loader *loader_new(const LoaderSpec *spec)
{
    static const FollowerHandler HANDLER = {on_log, on_record, on_end};
    const Destination *destination = spec->destination;
    Loader *loader = NEW(Loader);
    *loader = (Loader){
        .spec = *spec,
        .backlog = backlog_path(spec->state, destination->name, destination->address),
        .follower = follower_new(spec->state, &HANDLER, loader),
        .batch = {.signal = destination->signal},
    };
    return loader;
}

void loader_free(Loader *loader)
{
    if (!loader)
        return;
    follower_free(loader->follower);
    for (size_t i = 0; i < loader->loaded_count; i++)
        shipment_free(loader->loaded[i]);
    batch_clear(&loader->batch);
    free(loader->backlog);
    free(loader);
}
