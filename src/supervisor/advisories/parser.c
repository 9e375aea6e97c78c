#include "supervisor/advisories/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <zip.h>

#include "base/descriptors.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/privileges.h"
#include "policy/packages/advisories/osv.h"
#include "proxy/confine.h"

#define BATCH (128 * KIB)

/* The parser is sent FILE frames, in the list's order, and answers with one of the others. */
typedef enum { MESSAGE_FILE = 1, MESSAGE_INDEX, MESSAGE_FAILURE } Message;

/* One end of the socket between the two. */
typedef struct {
    int fd;
    Buffer input;
    size_t taken; /* the length of the frame that was received last */
} Line;

/* The frame lasts until the next call. */
static bool receive(Line *line, Frame *frame)
{
    buffer_consume(&line->input, line->taken);
    for (;;) {
        View rest = buffer_view(&line->input);
        FrameStatus status = wire_next(&rest, 2 * GIB, frame);
        line->taken = buffer_length(&line->input) - rest.length;
        if (status != FRAME_PARTIAL)
            return status == FRAME_WHOLE;
        ssize_t count =
            TEMP_FAILURE_RETRY(recv(line->fd, buffer_reserve(&line->input, BATCH), BATCH, 0));
        if (count <= 0)
            return false;
        buffer_commit(&line->input, (size_t)count);
    }
}

static bool unpack(zip_t *zip, zip_uint64_t number, Buffer *out, Error *error)
{
    zip_file_t *entry = zip_fopen_index(zip, number, 0);
    if (!entry)
        return fail(error, "%s", zip_strerror(zip));
    buffer_truncate(out, 0);
    zip_int64_t count;
    while ((count = zip_fread(entry, buffer_reserve(out, BATCH), BATCH)) > 0 &&
           buffer_length(out) + (size_t)count <= OSV_FILE_LIMIT)
        buffer_commit(out, (size_t)count);
    if (count < 0)
        fail(error, "%s", zip_file_strerror(entry));
    else if (count > 0)
        fail(error, "it is larger than the limit of %zu bytes", OSV_FILE_LIMIT);
    zip_fclose(entry);
    return count == 0;
}

static bool read_entries(OsvReader *reader, zip_t *zip, Error *error)
{
    AUTO_BUFFER Buffer record = {0};
    zip_uint64_t count = (zip_uint64_t)zip_get_num_entries(zip, 0);
    for (zip_uint64_t i = 0; i < count; i++) {
        const char *name = zip_get_name(zip, i, ZIP_FL_ENC_RAW);
        if (advisory_is_record_name(view_of(name)) &&
            !(unpack(zip, i, &record, error) && osv_read(reader, buffer_view(&record), error)))
            return fail_while(error, "%.256s", name);
    }
    return true;
}

static bool read_zip(OsvReader *reader, View bytes, Error *error)
{
    zip_error_t problem;
    zip_error_init(&problem);
    zip_source_t *source = allocated(zip_source_buffer_create(bytes.data, bytes.length, 0, NULL));
    zip_t *zip = zip_open_from_source(source, ZIP_RDONLY, &problem);
    if (!zip) {
        fail(error, "%s", zip_error_strerror(&problem));
        zip_error_fini(&problem);
        zip_source_free(source);
        return false;
    }
    bool is_read = read_entries(reader, zip, error);
    zip_discard(zip);
    return is_read;
}

static bool read_files(OsvReader *reader, const AdvisorySources *sources, const View *zips,
                       Line *line, Error *error)
{
    AUTO_FREE bool *has_records = allocate(sources->rule->path_count, sizeof(bool));
    AdvisoryFile file;
    for (View rest = buffer_view(&sources->files); advisory_sources_next(&rest, &file);) {
        size_t before = reader->record_count;
        Frame frame;
        if (!file.is_zip && !receive(line, &frame))
            return fail(error, "%s did not arrive", file.path);
        if (!(file.is_zip ? read_zip(reader, *zips++, error)
                          : osv_read(reader, frame.payload.rest, error)))
            return fail_while(error, "%s", file.path);
        has_records[file.source] |= reader->record_count > before;
    }
    for (size_t i = 0; i < sources->rule->path_count; i++)
        if (!has_records[i])
            return fail(error, "%s holds no OSV records, which are files named *.json",
                        sources->rule->paths[i]);
    return true;
}

static bool confine(int socket, Error *error)
{
    /* libzip converts each entry's time, and libc would look for the zone's file for each. */
    setenv("TZ", "UTC0", true);
    tzset();
    if (close_range(0, (unsigned)socket - 1, 0) != 0 || close_range((unsigned)socket + 1, ~0U, 0))
        return fail_errno(error, "cannot close descriptors");
    /* A change of user cancels this signal, so that comes first. */
    return privileges_drop(error) && prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 &&
           confine_sidecar(error);
}

static _Noreturn void become_parser(const AdvisorySources *sources, const View *zips, int socket)
{
    OsvReader reader = {0};
    Line line = {.fd = socket};
    Error error = {"cannot confine the parser"};
    bool is_read = confine(socket, &error) && read_files(&reader, sources, zips, &line, &error);
    View answer = is_read ? advisory_index_finish(&reader.index) : view_of(error.message);
    Buffer head = {0};
    wire_u8(&head, is_read ? MESSAGE_INDEX : MESSAGE_FAILURE);
    wire_u32(&head, (uint32_t)answer.length);
    bool is_sent = fd_write_all(socket, buffer_view(&head)) && fd_write_all(socket, answer);
    _exit(is_sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* A parser that takes no more has met an error, and its answer says which. */
static bool send_files(const AdvisorySources *sources, int socket, Error *error)
{
    AUTO_BUFFER Buffer batch = {0};
    AdvisoryFile file;
    for (View rest = buffer_view(&sources->files); advisory_sources_next(&rest, &file);) {
        if (!file.is_zip) {
            size_t mark = wire_begin(&batch, MESSAGE_FILE);
            if (!file_read(file.path, OSV_FILE_LIMIT, &batch, error))
                return false;
            wire_end(&batch, mark);
        }
        if (buffer_length(&batch) < BATCH && rest.length > 0)
            continue;
        if (!fd_write_all(socket, buffer_view(&batch)))
            break;
        buffer_truncate(&batch, 0);
    }
    return true;
}

static bool take_answer(int socket, Buffer *index, Error *error)
{
    Line line = {.fd = socket};
    Frame frame;
    bool is_index = receive(&line, &frame) || fail(error, "the parser of records was killed");
    if (is_index && frame.type != MESSAGE_INDEX)
        is_index = fail(error, "%.*s", VIEW_ARGS(frame.payload.rest));
    if (is_index)
        buffer_add(index, frame.payload.rest);
    buffer_free(&line.input);
    return is_index;
}

static bool run_parser(const AdvisorySources *sources, const View *zips, Buffer *index,
                       Error *error)
{
    AUTO_CLOSE int socket = -1, theirs = -1;
    if (!socket_pair(&socket, &theirs, error))
        return false;
    pid_t parser = fork();
    if (parser == 0)
        become_parser(sources, zips, theirs);
    fd_close(&theirs);
    if (parser < 0)
        return fail_errno(error, "cannot start the parser of records");
    bool is_parsed = send_files(sources, socket, error) && take_answer(socket, index, error);
    kill(parser, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(parser, NULL, 0));
    return is_parsed;
}

static bool map_zip(const char *path, View *bytes, Error *error)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || !fd_map(fd, bytes))
        return fail_errno(error, "cannot read %s", path);
    return bytes->length > 0 || fail(error, "%s is empty", path);
}

bool advisories_parse(const AdvisorySources *sources, Buffer *index, Error *error)
{
    /* What is read before then could change again, unnoticed by the cache. */
    Microseconds wait = sources->settled - clock_wall();
    if (wait > 0 && wait <= 2 * SECOND)
        usleep((useconds_t)wait);

    AUTO_FREE View *zips = allocate(sources->zip_count, sizeof(View));
    size_t count = 0;
    bool is_well = true;
    AdvisoryFile file;
    for (View rest = buffer_view(&sources->files); is_well && advisory_sources_next(&rest, &file);)
        is_well = !file.is_zip || map_zip(file.path, &zips[count++], error);
    is_well = is_well && run_parser(sources, zips, index, error);
    while (count > 0)
        fd_unmap(zips[--count]);
    return is_well;
}
