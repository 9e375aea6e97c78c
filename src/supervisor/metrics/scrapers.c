#include "supervisor/metrics/scrapers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/arrivals.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "supervisor/timer.h"

#define SCRAPE_TIME (10 * SECOND)
enum { MOST_SCRAPERS = 64, HEAD_LIMIT = 8 * KIB };

typedef struct {
    Scrapers *all;
    int fd;
    struct event *ready; /* NULL in a free place */
    Microseconds deadline;
    Buffer request, answer;
} Scraper;

struct Scrapers {
    struct event_base *base;
    int listener;
    struct event *arrivals;
    PageWriter *write_page;
    void *context;
    Scraper places[MOST_SCRAPERS];
};

static void drop(Scraper *scraper)
{
    if (!scraper->ready)
        return;
    event_free(scraper->ready);
    fd_close(&scraper->fd);
    buffer_free(&scraper->request);
    buffer_free(&scraper->answer);
    *scraper = (Scraper){0};
}

static const char *status_for(View head, View *method)
{
    View rest, target, path, query;
    if (!view_contains(head, VIEW("\r\n\r\n")))
        return "431 Request Header Fields Too Large";
    if (!view_cut(head, ' ', method, &rest) || !view_cut(rest, ' ', &target, &rest) ||
        !view_starts_with(rest, VIEW("HTTP/1.")))
        return "400 Bad Request";
    view_cut(target, '?', &path, &query);
    if (!view_equals(path, VIEW("/metrics")))
        return "404 Not Found";
    return view_equals(*method, VIEW("GET")) || view_equals(*method, VIEW("HEAD"))
               ? "200 OK"
               : "405 Method Not Allowed";
}

static void make_answer(Scraper *scraper)
{
    View method = {0};
    const char *status = status_for(buffer_view(&scraper->request), &method);
    AUTO_BUFFER Buffer body = {0};
    if (status[0] == '2')
        scraper->all->write_page(scraper->all->context, &body);
    else
        buffer_add(&body, VIEW("only GET /metrics is served here\n"));
    buffer_format(&scraper->answer,
                  "HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\n"
                  "Content-Length: %zu\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
                  status, buffer_length(&body));
    if (!view_equals(method, VIEW("HEAD")))
        buffer_add(&scraper->answer, buffer_view(&body));
}

/* Each of these two returns whether there is more to do. */
static bool read_request(Scraper *scraper)
{
    Buffer *request = &scraper->request;
    size_t room = HEAD_LIMIT - buffer_length(request);
    ssize_t count = recv(scraper->fd, buffer_reserve(request, room), room, 0);
    if (count <= 0)
        return count < 0 && errno == EAGAIN;
    buffer_commit(request, (size_t)count);
    if ((size_t)count == room || view_contains(buffer_view(request), VIEW("\r\n\r\n")))
        make_answer(scraper);
    return true;
}

static bool write_answer(Scraper *scraper)
{
    Buffer *answer = &scraper->answer;
    ssize_t count = send(scraper->fd, buffer_data(answer), buffer_length(answer), MSG_NOSIGNAL);
    if (count < 0)
        return errno == EAGAIN;
    buffer_consume(answer, (size_t)count);
    return buffer_length(answer) > 0;
}

static void on_ready(UNUSED int fd, UNUSED short what, void *context)
{
    Scraper *scraper = context;
    Microseconds left = scraper->deadline - clock_steady();
    if (left <= 0 || !(buffer_length(&scraper->answer) ? write_answer : read_request)(scraper)) {
        drop(scraper);
        return;
    }
    event_assign(scraper->ready, scraper->all->base, scraper->fd,
                 buffer_length(&scraper->answer) ? EV_WRITE : EV_READ, on_ready, scraper);
    timer_set(scraper->ready, left);
}

/* A free place has the earliest deadline of all. */
static void admit(Scrapers *scrapers, int fd)
{
    Scraper *oldest = scrapers->places;
    for (Scraper *other = oldest; other < scrapers->places + MOST_SCRAPERS; other++)
        if (other->deadline < oldest->deadline)
            oldest = other;
    drop(oldest);
    struct event *ready = allocated(event_new(scrapers->base, fd, EV_READ, on_ready, oldest));
    *oldest = (Scraper){scrapers, fd, ready, .deadline = clock_steady() + SCRAPE_TIME};
    on_ready(fd, EV_READ, oldest);
}

static void on_arrival(UNUSED int fd, UNUSED short what, void *context)
{
    Scrapers *scrapers = context;
    int connection = arrivals_accept(scrapers->arrivals, scrapers->listener);
    if (connection >= 0)
        admit(scrapers, connection);
}

Scrapers *scrapers_new(struct event_base *base, int listener, PageWriter *write_page, void *context)
{
    Scrapers *scrapers = NEW(Scrapers);
    struct event *arrivals = allocated(event_new(base, listener, EV_READ, on_arrival, scrapers));
    *scrapers = (Scrapers){base, listener, arrivals, write_page, .context = context};
    event_add(arrivals, NULL);
    return scrapers;
}

void scrapers_free(Scrapers *scrapers)
{
    for (size_t i = 0; i < MOST_SCRAPERS; i++)
        drop(&scrapers->places[i]);
    event_free(scrapers->arrivals);
    free(scrapers);
}
