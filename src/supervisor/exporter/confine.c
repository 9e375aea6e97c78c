#include "supervisor/exporter/confine.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <openssl/crypto.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "audit/otlp/backlog.h"
#include "supervisor/log_readers.h"
#include "supervisor/roots.h"

static const CallPermit CALLS[] = {
    {"openat", {ARGUMENT_LACKS(2, O_TRUNC)}},
    {.names = "pwrite64 unlink unlinkat"},
    {"socket", {ARGUMENT_IS(0, AF_INET)}},
    {"socket", {ARGUMENT_IS(0, AF_INET6)}},
    /* The guard lists the host's addresses. */
    {"socket", {ARGUMENT_IS(0, AF_NETLINK), ARGUMENT_IS(2, NETLINK_ROUTE)}},
    {.names = "bind connect getsockname getpeername getsockopt setsockopt recvmsg writev uname"},
    {0},
};

static const char *const RESOLVERS_FILES[] = {"/etc/hosts", "/etc/resolv.conf",
                                              "/etc/nsswitch.conf", "/dev/urandom"};

/* With the bookmarks, the host's roots, and three files of each destination. */
enum { MOST_FILES = COUNT(RESOLVERS_FILES) + 2 + 3 * (size_t)SIGNAL_COUNT };

static struct {
    FilePermit permits[MOST_FILES];
    struct stat versions[MOST_FILES];
    size_t count;
} files;

static void add_file(const char *path, FileAccess access)
{
    if (!path)
        return;
    stat(path, &files.versions[files.count]);
    files.permits[files.count++] = (FilePermit){path, access};
}

bool exporter_confine_keeper(const char *state, Error *error)
{
    /* While it can still load the providers that its settings name. */
    OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, NULL);
    return log_reader_confine_keeper(state, CALLS, error);
}

bool exporter_confine_worker(const char *state, const ExportSettings *settings, Error *error)
{
    add_file(backlog_home_path(state), PERMIT_CHANGE);
    add_file(roots_path(), PERMIT_FILE);
    for (size_t i = 0; i < COUNT(RESOLVERS_FILES); i++)
        add_file(RESOLVERS_FILES[i], PERMIT_FILE);
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++) {
        const Destination *destination = &settings->destinations[signal];
        add_file(destination->roots, PERMIT_FILE);
        add_file(destination->certificate, PERMIT_FILE);
        add_file(destination->key, PERMIT_FILE);
    }
    return log_reader_confine_worker(state, CALLS, files.permits, files.count, error);
}

static bool differ(const struct stat *now, const struct stat *then)
{
    return now->st_ino != then->st_ino ||
           (S_ISREG(now->st_mode) &&
            (now->st_size != then->st_size || now->st_mtim.tv_sec != then->st_mtim.tv_sec ||
             now->st_mtim.tv_nsec != then->st_mtim.tv_nsec));
}

/* One that is missing is on its way: a worker that began now could not use it at all. */
bool exporter_files_have_changed(void)
{
    struct stat now;
    for (size_t i = 0; i < files.count; i++)
        if (stat(files.permits[i].path, &now) == 0 && differ(&now, &files.versions[i]))
            return true;
    return false;
}
