#include "supervisor/exporter/shipping.h"

#include "audit/follower.h"
#include "audit/otlp/backlog.h"
#include "base/memory.h"
#include "base/random.h"
#include "supervisor/exporter/courier.h"
#include "supervisor/timer.h"

#define FIRST_BACKOFF (250 * MILLISECOND)
#define LONGEST_BACKOFF (30 * SECOND)
#define BARRED_PAUSE (5 * MINUTE) /* in case someone mends the collector */
#define LAST_PAUSE (20 * MILLISECOND)
#define COMPLAINT_PERIOD MINUTE
enum { PATIENT_TRIES = 4 };

/* One signal on its way to one address. Each goes at its own pace. */
typedef struct {
    const ShippingSpec *spec;
    const Destination *destination;
    Loader *loader;
    Courier *courier;
    struct event *turn;
    Load load;

    size_t failures; /* in a row */
    Delivery last;
    Microseconds next_complaint;
    bool has_lost;

    size_t tries_left; /* 0 until it is to end */
    bool is_current;   /* the load was made after that */
    bool is_over, is_complete;
} Feed;

static void tell(const Feed *feed, const char *what, const char *why)
{
    const Url *url = &feed->destination->url;
    AUTO_FREE char *line =
        string_format("%s for the collector at %s, port %u, %s%s%s", feed->destination->name,
                      url->host.text, url->port, what, why ? ": " : "", why ? why : "");
    feed->spec->say(line);
}

/* A collector must not be able to fill the disk with weir's complaints. */
static void tell_loss(Feed *feed, const char *what, const Error *why)
{
    feed->has_lost = true;
    if (clock_steady() < feed->next_complaint)
        return;
    feed->next_complaint = clock_steady() + COMPLAINT_PERIOD;
    tell(feed, what, why->message);
}

static void on_trouble(void *context, const Error *trouble)
{
    tell_loss(context, "are incomplete", trouble);
}

static void go_on(Feed *feed)
{
    bool has_more = feed->load.has_more;
    loader_commit(feed->loader);
    feed->load = (Load){0};
    if (has_more || (feed->tries_left > 0 && !feed->is_current))
        timer_set(feed->turn, 0);
    else if (feed->tries_left == 0)
        timer_set(feed->turn, FOLLOWER_PAUSE);
    else if (loader_owes_own(feed->loader))
        timer_set(feed->turn, LAST_PAUSE);
    else
        feed->is_over = feed->is_complete = true;
}

static void on_turn(UNUSED int fd, UNUSED short what, void *context)
{
    Feed *feed = context;
    if (feed->load.count == 0) {
        if (feed->tries_left > 0 && (!feed->is_current || loader_owes_own(feed->loader)))
            loader_wake(feed->loader);
        feed->is_current = feed->tries_left > 0;
        feed->load = loader_load(feed->loader);
    }
    if (feed->load.count > 0 && feed->spec->before_sending)
        feed->spec->before_sending();
    if (feed->load.count > 0)
        courier_send(feed->courier, feed->load.request);
    else
        go_on(feed);
}

/* With jitter, so that a fleet does not come back all at once. */
static Microseconds backoff(size_t failures)
{
    Microseconds most = MIN(FIRST_BACKOFF << MIN(failures - 1, 16), LONGEST_BACKOFF);
    uint32_t chance;
    random_fill(&chance, sizeof chance);
    return most / 2 + chance % (most / 2);
}

static void try_later(Feed *feed, const Delivery *delivery)
{
    bool is_barred = delivery->outcome == DELIVERY_BARRED;
    if (feed->failures++ == 0 && feed->spec->tells_outages && feed->tries_left == 0)
        tell(feed, "are held back", delivery->trouble.message);
    if (feed->tries_left > 0 && (--feed->tries_left == 0 || is_barred))
        feed->is_over = true;
    else
        timer_set(feed->turn,
                  is_barred ? BARRED_PAUSE : MAX(delivery->wait, backoff(feed->failures)));
}

static void on_delivered(void *context, const Delivery *delivery)
{
    Feed *feed = context;
    feed->last = *delivery;
    if (delivery->outcome == DELIVERY_FAILED || delivery->outcome == DELIVERY_BARRED) {
        try_later(feed, delivery);
        return;
    }
    if (feed->failures > 0 && feed->spec->tells_outages)
        tell(feed, "are going out again", NULL);
    feed->failures = 0;
    if (feed->spec->stop < 0)
        feed->tries_left = PATIENT_TRIES;
    if (delivery->outcome == DELIVERY_REJECTED)
        tell_loss(feed, "were rejected, and are only in the log", &delivery->trouble);
    go_on(feed);
}

/* One more try, and at once, unless the collector has said that it is no use. */
static void on_stop(UNUSED int fd, UNUSED short what, void *context)
{
    Feed *feed = context;
    feed->tries_left = 1;
    if (!evtimer_pending(feed->turn, NULL))
        return;
    if (feed->failures > 0 &&
        (feed->last.outcome == DELIVERY_BARRED || feed->last.wait > SHIPPING_GRACE))
        feed->is_over = true;
    else if (feed->failures == 0 || feed->last.wait == 0)
        timer_set(feed->turn, 0);
}

static void on_stop_all(UNUSED int fd, UNUSED short what, void *base)
{
    struct timeval grace = clock_timeval(SHIPPING_GRACE);
    event_base_loopexit(base, &grace);
}

static void feed_start(Feed *feed, struct event_base *base)
{
    const ShippingSpec *spec = feed->spec;
    feed->loader =
        loader_new(&(LoaderSpec){spec->state, feed->destination, &spec->settings->resource,
                                 spec->sandbox, on_trouble, feed});
    feed->turn = allocated(evtimer_new(base, on_turn, feed));
    feed->courier = courier_new(base, feed->destination, on_delivered, feed, &feed->last.trouble);
    if (!feed->courier) {
        tell_loss(feed, "cannot be sent", &feed->last.trouble);
        feed->is_over = true;
        return;
    }
    if (spec->stop >= 0)
        event_base_once(base, spec->stop, EV_READ, on_stop, feed, NULL);
    else
        feed->tries_left = PATIENT_TRIES;
    timer_set(feed->turn, 0);
}

static bool feed_end(Feed *feed)
{
    size_t unsent = feed->is_complete || !feed->courier ? 0 : loader_count_unsent(feed->loader);
    if (unsent > 0) {
        AUTO_FREE char *what = string_format(
            "are unsent for %zu sandbox%s, until a later run or `weir log export --otlp URL`",
            unsent, unsent == 1 ? "" : "es");
        tell(feed, what, feed->failures > 0 ? feed->last.trouble.message : "time ran out");
    }
    courier_free(feed->courier);
    loader_free(feed->loader);
    event_free(feed->turn);
    return unsent == 0 && !feed->has_lost;
}

static bool are_over(const Feed *feeds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!feeds[i].is_over)
            return false;
    return true;
}

bool shipping_run(const ShippingSpec *spec)
{
    struct event_base *base = allocated(event_base_new());
    Feed feeds[SIGNAL_COUNT];
    size_t count = 0;
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        if (spec->settings->destinations[signal].address) {
            feeds[count] = (Feed){spec, .destination = &spec->settings->destinations[signal]};
            feed_start(&feeds[count++], base);
        }
    }
    if (spec->stop >= 0)
        event_base_once(base, spec->stop, EV_READ, on_stop_all, base, NULL);
    while (!are_over(feeds, count) && !event_base_got_exit(base))
        event_base_loop(base, EVLOOP_ONCE);
    bool is_sent = true;
    for (size_t i = 0; i < count; i++)
        is_sent &= feed_end(&feeds[i]);
    event_base_free(base);
    return is_sent;
}

bool shipping_enter(const ExportSettings *settings, const char *state, const char *sandbox,
                    bool again, Error *error)
{
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const Destination *destination = &settings->destinations[signal];
        if (!destination->address)
            continue;
        AUTO_FREE char *backlog = backlog_path(state, destination->name, destination->address);
        if (!(again ? backlog_rewind : backlog_enter)(backlog, sandbox, error))
            return false;
    }
    return true;
}
