/*
 * Linked into weir and its agent by -DWEIR_JITTER=ON, for scripts/jitter. Every other thread, by
 * lot, is often late to wake, as on a busy machine. So events meet in orders that are seldom seen.
 * It makes only such system calls as every one of weir's processes may.
 */
#define _GNU_SOURCE
#include <linux/futex.h>
#include <poll.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* In milliseconds. Delays are paid from a credit, which grows by a quarter of the time. */
enum { SHORT_DELAY = 50, LONG_DELAY = 400, MOST_CREDIT = 800, LONG_DELAY_ODDS = 16 };

static _Thread_local struct {
    pid_t pid;
    bool is_sluggish;
    long spent_until;
} self;

static long draw(long bound)
{
    unsigned number = 0;
    return getrandom(&number, sizeof number, GRND_INSECURE) < 0 ? 0 : number % bound;
}

static struct timespec span(long milliseconds)
{
    return (struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000};
}

static bool can_afford(long delay)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    long now = clock.tv_sec * 1000 + clock.tv_nsec / 1000000;
    long until = (self.spent_until > now ? self.spent_until : now) + 4 * delay;
    if (until > now + 4L * MOST_CREDIT)
        return false;
    self.spent_until = until;
    return true;
}

/* Returns whether to look again, and so find what came meanwhile too. */
static bool oversleep(void)
{
    if (self.pid != getpid()) {
        self.pid = getpid();
        self.is_sluggish = draw(2);
    }
    if (!self.is_sluggish || draw(2))
        return false;
    long delay = draw(draw(LONG_DELAY_ODDS) ? SHORT_DELAY : LONG_DELAY);
    if (!can_afford(delay))
        return false;
    struct timespec nap = span(delay);
    syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &nap);
    return draw(2);
}

/* A table of mounts reports each change only once. */
static bool would_lose_news(const struct pollfd *watches, nfds_t count)
{
    for (nfds_t i = 0; i < count; i++)
        if (watches[i].revents & POLLPRI)
            return true;
    return false;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int poll(struct pollfd *watches, nfds_t count, int timeout)
{
    struct timespec patience = span(timeout), *limit = timeout < 0 ? NULL : &patience;
    int ready = ppoll(watches, count, limit, NULL);
    bool looks_again = ready > 0 && timeout && oversleep() && !would_lose_news(watches, count);
    return looks_again ? ppoll(watches, count, limit, NULL) : ready;
}

int epoll_wait(int fd, struct epoll_event *events, int most, int timeout)
{
    int ready = epoll_pwait(fd, events, most, timeout, NULL);
    return ready > 0 && timeout && oversleep() ? epoll_pwait(fd, events, most, timeout, NULL)
                                               : ready;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
