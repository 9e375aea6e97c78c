#include "proxy/tallies.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "unit.h"

#define AUTO_TALLIES __attribute__((cleanup(tallies_free)))

static int new_file(void)
{
    char path[] = "/tmp/tallies-XXXXXX";
    close(mkstemp(path));
    Error error;
    int fd = tallies_open(path, &error);
    ck_assert_msg(fd >= 0, "%s", error.message);
    unlink(path);
    return fd;
}

static void share(Tallies *tallies, int fd)
{
    Error error;
    ck_assert_msg(tallies_share(tallies, fd, &error), "%s", error.message);
}

TEST(what_was_spent_alone_is_shared_from_then_on)
{
    AUTO_CLOSE int fd = new_file();
    AUTO_TALLIES Tallies parent = {0}, child = {0};
    Tally *own = tallies_find(&parent, VIEW("a"));
    own->sent = 5;
    share(&parent, fd);
    share(&child, fd);
    ck_assert_uint_eq(tallies_find(&child, VIEW("b"))->sent, 0);
    ck_assert(counter_take(&tallies_find(&child, VIEW("a"))->sent, 2, 7));
    ck_assert(!counter_take(&own->sent, 1, 7));
    ck_assert_uint_eq(own->sent, 7);
}

TEST(processes_that_race_take_no_more_than_the_limit)
{
    enum { RACERS = 3, LIMIT = 200000 };
    AUTO_CLOSE int fd = new_file();
    AUTO_TALLIES Tallies tallies = {0};
    share(&tallies, fd);
    for (int i = 0; i < RACERS; i++) {
        if (fork() != 0)
            continue;
        Tally *tally = tallies_find(&tallies, VIEW("a"));
        while (counter_take(&tally->requests, 1, LIMIT))
            tally->sent++;
        _exit(EXIT_SUCCESS);
    }
    while (wait(NULL) > 0)
        continue;
    ck_assert_uint_eq(tallies_find(&tallies, VIEW("a"))->sent, LIMIT);
}

TEST(a_file_full_of_nonsense_has_no_room)
{
    AUTO_CLOSE int fd = new_file();
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    AUTO_FREE char *nonsense = memset(allocate(1, size), 0xff, size);
    ck_assert_int_eq(pwrite(fd, nonsense, size, 0), (ssize_t)size);
    AUTO_TALLIES Tallies tallies = {0};
    share(&tallies, fd);
    ck_assert_ptr_null(tallies_find(&tallies, VIEW("a")));
    ck_assert_ptr_null(tallies_find_window(&tallies, VIEW("a")));
}

TEST(there_is_room_for_so_many_tallies_and_windows_and_no_more)
{
    AUTO_TALLIES Tallies tallies = {0};
    for (uint32_t number = 0; number <= MOST_TALLIES; number++) {
        View name = {(const char *)&number, sizeof number};
        ck_assert_int_eq(tallies_find(&tallies, name) != NULL, number < MOST_TALLIES);
        if (number <= MOST_WINDOWS)
            ck_assert_int_eq(tallies_find_window(&tallies, name) != NULL, number < MOST_WINDOWS);
    }
}
