#include "proxy/stream.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "proxy/route.h"
#include "unit.h"

/* Like the sidecar's, these last as long as the process, and each test has its own. */
static Loop loop;
static size_t census;
static LIST_HEAD(, Route) routes;
static char block[64 * KIB];

typedef struct {
    Stream *stream; /* NULL once it has failed */
    int peer;
} Connection;

static void discard_until_fault(void *context)
{
    Connection *connection = context;
    stream_fill(connection->stream);
    buffer_consume(&connection->stream->input, SIZE_MAX);
    if (connection->stream->fault) {
        stream_free(connection->stream);
        connection->stream = NULL;
    }
}

static void open_connection(Connection *connection, bool is_to_origin)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *name = (struct sockaddr *)&address;
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    connection->peer = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(listener >= 0 && connection->peer >= 0 && bind(listener, name, sizeof address) == 0 &&
              listen(listener, 1) == 0 &&
              getsockname(listener, name, &(socklen_t){sizeof address}) == 0 &&
              connect(connection->peer, name, sizeof address) == 0);
    Stream *stream = connection->stream =
        stream_new(&loop, accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC), &census);
    close(listener);
    if (is_to_origin) {
        stream->route = NEW(Route);
        LIST_INSERT_HEAD(&routes, stream->route, link);
    }
    stream_own(stream, discard_until_fault, connection);
}

static void download(const Connection *connection, size_t size)
{
    for (uint64_t goal = connection->stream->downloaded + size;
         connection->stream->downloaded < goal;) {
        send(connection->peer, block, sizeof block, MSG_DONTWAIT);
        loop_turn(&loop, false);
    }
}

/* Reads all there is. 0 for an end in good order. */
static int errno_at_end(int fd)
{
    ssize_t count;
    while ((count = recv(fd, block, sizeof block, 0)) > 0)
        continue;
    return count < 0 ? errno : 0;
}

TEST_ROWS(a_close_that_times_out_is_an_error_to_the_peer_only_if_it_drops_bytes, 4)
{
    bool is_to_origin = row & 1, drops = row & 2;
    Connection connection;
    loop_init(&loop);
    open_connection(&connection, is_to_origin);
    for (int i = 0; i < (drops ? 256 : 1); i++)
        stream_write(connection.stream, (View){block, drops ? sizeof block : 1});
    stream_close(connection.stream);
    loop_turn(&loop, false);
    stream_expire(connection.stream);
    loop_turn(&loop, false);
    ck_assert_uint_eq(census, 0);
    ck_assert_int_eq(errno_at_end(connection.peer), drops ? ECONNRESET : 0);
}

TEST(a_download_takes_the_wide_window_of_a_spare_stream_and_of_no_other)
{
    static Connection holders[MOST_WIDE_STREAMS], late;
    loop_init(&loop);
    for (size_t i = 0; i < COUNT(holders); i++) {
        open_connection(&holders[i], true);
        download(&holders[i], MIB);
        ck_assert_ptr_nonnull(holders[i].stream->wide_place);
    }
    stream_keep_spare(holders[0].stream, MINUTE);
    stream_set_timeout(holders[0].stream, MINUTE);
    holders[0].stream->idle.last_activity -= 2 * SECOND;
    open_connection(&late, true);
    download(&late, 2 * MIB);
    ck_assert_ptr_null(late.stream->wide_place);

    stream_keep_spare(holders[1].stream, MINUTE);
    holders[1].stream->idle.last_activity -= 2 * SECOND;
    download(&late, 2 * MIB);
    ck_assert_ptr_nonnull(late.stream->wide_place);
    ck_assert(!holders[1].stream && census == MOST_WIDE_STREAMS);
}
