#include "vmm/jail/memory_watch.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/paths.h"

enum { SHORTEST_WAIT = 5, LONGEST_WAIT = 200 };
#define FASTEST_GROWTH (4 * MIB) /* in a millisecond */

/* Where /proc tells a process's use. Files that it maps are the page cache's, and do not count. */
typedef struct {
    const char *file, *fields[3];
} Measure;

/* The quick one counts a page once for each process that shares it; the fair one is slow. */
static const Measure QUICK = {"status", {"\nRssAnon:", "\nRssShmem:", "\nVmSwap:"}};
static const Measure FAIR = {"smaps_rollup", {"\nPss_Anon:", "\nPss_Shmem:", "\nSwapPss:"}};

static uint64_t measure_task(int task, const Measure *measure)
{
    char text[8 * KIB];
    AUTO_CLOSE int fd = openat(task, measure->file, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof text - 1);
    text[MAX(length, 0)] = '\0';
    uint64_t bytes = 0;
    for (size_t i = 0; i < COUNT(measure->fields); i++) {
        const char *field = strstr(text, measure->fields[i]);
        bytes += field ? strtoull(field + strlen(measure->fields[i]), NULL, 10) * KIB : 0;
    }
    return bytes;
}

/* A process whose first thread has ended shows no memory, but its other threads do. */
static uint64_t measure_process(int process, const Measure *measure)
{
    uint64_t bytes = measure_task(process, measure);
    AUTO_LISTING DIR *threads = bytes ? NULL : listing_open(process, "task");
    for (const struct dirent *entry; !bytes && (entry = listing_next(threads));) {
        AUTO_CLOSE int thread = openat(dirfd(threads), entry->d_name, O_PATH | O_CLOEXEC);
        bytes = measure_task(thread, measure);
    }
    return bytes || measure == &QUICK ? bytes : measure_process(process, &QUICK);
}

/* Returns the jail's use, and leaves its largest process in `largest`. */
static uint64_t measure_jail(int root, const Measure *measure, int *largest, uint64_t *threads)
{
    struct statfs files;
    uint64_t total = 0, most = 0;
    *threads = 0;
    if (fstatfs(root, &files) == 0)
        total = (files.f_blocks - files.f_bfree) * (uint64_t)files.f_bsize;
    AUTO_LISTING DIR *processes = listing_open(root, "proc");
    for (const struct dirent *entry; (entry = listing_next(processes));) {
        uint64_t id;
        if (!view_to_number(view_of(entry->d_name), &id))
            continue;
        AUTO_CLOSE int process = openat(dirfd(processes), entry->d_name, O_RDONLY | O_CLOEXEC);
        uint64_t bytes = measure_process(process, measure);
        total += bytes;
        struct stat task;
        if (fstatat(process, "task", &task, 0) == 0)
            *threads += task.st_nlink - 2;
        if (bytes > most) {
            most = bytes;
            fd_close(largest);
            *largest = fd_take(&process);
        }
    }
    return total;
}

int memory_watch_look(MemoryWatch *watch)
{
    AUTO_CLOSE int largest = -1;
    uint64_t threads, use = measure_jail(watch->root, &QUICK, &largest, &threads);
    /* A process whose fork was refused has often ended by now. */
    bool is_crowded = threads + 1 >= watch->most_threads;
    watch->times_crowded += is_crowded && !watch->is_crowded;
    watch->is_crowded = is_crowded;
    if (use > watch->limit)
        use = measure_jail(watch->root, &FAIR, &largest, &threads);
    if (use <= watch->limit)
        return (int)MIN(SHORTEST_WAIT + (watch->limit - use) / FASTEST_GROWTH, LONGEST_WAIT);
    watch->kills++;
    pidfd_send_signal(largest, SIGKILL, NULL, 0);
    return SHORTEST_WAIT;
}
