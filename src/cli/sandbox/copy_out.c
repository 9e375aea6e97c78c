/*
 * A guest's tar is hostile. The confined unpacker puts it in an empty folder of its own, inside the
 * destination's file system, and only a copy that has come whole is moved into place from there.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/sandbox/copy.h"
#include "vmm/image/unpacker.h"

#define TOP "copy"
enum { DEPTH_LIMIT = 200, LINKS_NAMED = 5 };

typedef struct {
    Buffer path; /* of what is being placed, for messages */
    size_t depth;
    size_t links_left_out;
} Placing;

static volatile sig_atomic_t connection = -1;

static void hang_up(UNUSED int signal)
{
    int cause = errno;
    shutdown(connection, SHUT_RDWR);
    errno = cause;
}

/* The first such signal cuts the copy short, so that what has come of it is cleared away. */
static void hang_up_on_signals(const Client *client)
{
    static const int SIGNALS[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction present, once = {.sa_handler = hang_up, .sa_flags = SA_RESETHAND | SA_RESTART};
    connection = client->fd;
    for (size_t i = 0; i < COUNT(SIGNALS); i++)
        if (sigaction(SIGNALS[i], NULL, &present) == 0 && present.sa_handler == SIG_DFL)
            sigaction(SIGNALS[i], &once, NULL);
}

static bool receive_into(Client *client, int fd, uint64_t limit, Error *error)
{
    uint64_t received = 0;
    do {
        received += buffer_length(&client->body);
        if (received > limit) {
            errno = 0;
            return fail(error, "the copy is larger than %s" COPY_LIMIT_REMEDY,
                        size_text(limit).text);
        }
        if (!fd_write_all(fd, buffer_view(&client->body)))
            return fail_errno(error, "cannot write the copy");
        buffer_truncate(&client->body, 0);
        if (client->is_complete)
            return true;
    } while (client_receive(client, error));
    errno = 0;
    return fail(error, "the copy was cut short");
}

static bool unpack(Client *client, int folder, uint64_t limit, Error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail_errno(error, "cannot make a pipe");
    Unpacker *unpacker = unpacker_start_copy(ends[0], folder, TOP, limit, error);
    close(ends[0]);
    Error cut;
    /* The unpacker stops reading at the tar's end, or when it fails. */
    bool received = unpacker && (receive_into(client, ends[1], limit, &cut) || errno == EPIPE);
    close(ends[1]);
    if (!unpacker)
        return false;
    bool unpacked = unpacker_finish(unpacker, (ImageProgress){0}, error);
    return received ? unpacked : fail(error, "%s", cut.message);
}

/*
 * `room` is how many folders lie between the link and the top of the copy. A ".." after a name is
 * refused, since that name may be a link itself.
 */
static bool leads_inside(View target, size_t room)
{
    if (view_starts_with(target, VIEW("/")))
        return false;
    for (View name; view_next(&target, '/', &name);) {
        if (!view_equals(name, VIEW("..")))
            room = name.length == 0 || view_equals(name, VIEW(".")) ? room : 0;
        else if (room-- == 0)
            return false;
    }
    return true;
}

static bool link_may_stay(Placing *placing, int from, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(from, name, target, sizeof target);
    if (length > 0 && leads_inside((View){target, (size_t)length}, placing->depth - 1))
        return true;
    if (++placing->links_left_out <= LINKS_NAMED)
        fprintf(stderr, "weir: passing over %s, a link that leads out of the copy\n",
                buffer_string(&placing->path));
    return false;
}

static bool place(Placing *placing, int from, const char *name, int to, const char *new_name,
                  Error *error);

static bool place_contents(Placing *placing, DIR *from, int to, Error *error)
{
    if (++placing->depth > DEPTH_LIMIT)
        return fail(error, "the copy's folders are more than %d deep", DEPTH_LIMIT);
    size_t length = buffer_length(&placing->path);
    for (const struct dirent *entry; (entry = listing_next(from));) {
        buffer_add_byte(&placing->path, '/');
        text_add_printable(&placing->path, view_of(entry->d_name));
        if (!place(placing, dirfd(from), entry->d_name, to, entry->d_name, error))
            return false;
        buffer_truncate(&placing->path, length);
    }
    placing->depth--;
    return true;
}

static bool fail_to_place(const Placing *placing, Error *error)
{
    return fail_errno(error, "cannot write %.*s", VIEW_ARGS(buffer_view(&placing->path)));
}

/* A folder that is there already keeps its mode. A link in its place is not followed. */
static bool place(Placing *placing, int from, const char *name, int to, const char *new_name,
                  Error *error)
{
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail_to_place(placing, error);
    if (S_ISLNK(status.st_mode) && !link_may_stay(placing, from, name))
        return true;
    if (!S_ISDIR(status.st_mode))
        return renameat(from, name, to, new_name) == 0 || fail_to_place(placing, error);

    bool is_new = mkdirat(to, new_name, S_IRWXU) == 0;
    AUTO_CLOSE int folder =
        is_new || errno == EEXIST ? openat(to, new_name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    AUTO_LISTING DIR *listing =
        folder >= 0 && fchmodat(from, name, S_IRWXU, 0) == 0 ? listing_open(from, name) : NULL;
    if (!listing)
        return fail_to_place(placing, error);
    return place_contents(placing, listing, folder, error) &&
           (!is_new ||
            (fchmod(folder, status.st_mode & ACCESSPERMS) == 0 &&
             futimens(folder, (struct timespec[]){status.st_atim, status.st_mtim}) == 0) ||
            fail_to_place(placing, error));
}

static bool place_copy(const Copy *copy, int staging, int folder, const char *name,
                       bool into_folder, Error *error)
{
    struct stat status;
    if (fstatat(staging, TOP, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return fail(error, "%s is no file or folder", copy->guest);
    if (S_ISLNK(status.st_mode))
        return fail(error, "%s is a symbolic link; copy what it leads to", copy->guest);
    if (!S_ISDIR(status.st_mode) && !into_folder && view_ends_with(view_of(copy->host), VIEW("/")))
        return fail(error, "there is no folder %s", copy->host);

    Placing placing = {0};
    buffer_add(&placing.path, view_of(copy->host));
    if (into_folder && strcmp(name, ".") != 0)
        buffer_format(&placing.path, "/%s", name);
    bool placed = place(&placing, staging, TOP, folder, name, error);
    buffer_free(&placing.path);
    if (placing.links_left_out > LINKS_NAMED)
        fprintf(stderr, "weir: and over %zu more such links\n",
                placing.links_left_out - LINKS_NAMED);
    return placed;
}

static bool download(const Copy *copy, Client *client, Error *error)
{
    struct stat status;
    bool exists = stat(copy->host, &status) == 0, into_folder = exists && S_ISDIR(status.st_mode);
    if (exists && !into_folder && !S_ISREG(status.st_mode))
        return fail(error, "%s is no file or folder; for a tar on standard output, write -",
                    copy->host);
    AUTO_FREE char *parent =
        into_folder ? string_copy(view_of(copy->host)) : copy_parent_of(copy->host);
    AUTO_FREE char *name = copy_name_of(into_folder ? copy->guest : copy->host);
    AUTO_FREE char *staging_name = random_name(".weir-copy-", 6);
    AUTO_CLOSE int folder = open(parent, O_DIRECTORY | O_CLOEXEC);
    hang_up_on_signals(client);
    if (folder < 0 || mkdirat(folder, staging_name, S_IRWXU) != 0)
        return fail_errno(error, "cannot write in %s", parent);
    AUTO_CLOSE int staging = openat(folder, staging_name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool copied = (staging >= 0 || fail_errno(error, "cannot write in %s", parent)) &&
                  unpack(client, staging, copy->limit, error) &&
                  place_copy(copy, staging, folder, name ? name : ".", into_folder, error);
    folder_remove(folder, staging_name);
    return copied;
}

bool copy_out(const Copy *copy, Error *error)
{
    bool is_tar = strcmp(copy->host, "-") == 0;
    if (is_tar && isatty(STDOUT_FILENO))
        return fail(error, "a tar is not written to a terminal; send it to a file or a pipe");
    AUTO_FREE char *path = client_sandbox_path(copy->id, "/archive", copy->guest);
    AUTO_CLIENT Client client = {0};
    if (!client_open(&client, copy->state, "GET", path, (View){0}, error) ||
        !client_await(&client, error))
        return false;
    return is_tar ? receive_into(&client, STDOUT_FILENO, copy->limit, error)
                  : download(copy, &client, error);
}
