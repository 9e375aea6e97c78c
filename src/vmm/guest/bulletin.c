/* The messages are those of pkg/sentry/seccheck/points in gVisor's sources. */
#include "vmm/guest/bulletin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "vmm/guest/connect_note.h"
#include "vmm/guest/testimony.h"

#define PATIENCE SECOND

enum { MESSAGE_CLONE = 2, MESSAGE_EXEC = 3, MESSAGE_RAW_CALL = 6, MESSAGE_CONNECT = 10 };

/* The numbers of their fields. */
enum { ANY_CONTEXT = 1, CONTEXT_PROCESS = 4, CALL_EXIT = 2, EXIT_ERROR = 2 };
enum {
    CLONE_THREAD_ID = 3,
    CLONE_PROCESS_ID = 4,
    EXEC_ARGV = 3,
    CONNECT_FD = 4,
    CONNECT_ADDRESS = 6
};

enum { MOST_PIDS = 1 << 16, DNS_PORT = 53 };

typedef struct {
    pid_t pid;
    uint32_t birth; /* tells the uses of a pid apart */
} Identity;

typedef struct {
    Identity self;
    Identity program; /* itself or its nearest ancestor that has a record */
    pid_t parent;     /* in its own record */
    uint32_t command;
} Descendant;

struct Bulletin {
    int fd;
    Buffer *reports, input;
    uint32_t births, dropped, asked, answered;
    uint64_t execs_under_way; /* that have been told of, and have not returned */
    Descendant processes[MOST_PIDS];
};

/* Of Protocol Buffers. */
typedef struct {
    uint64_t number, value;
    View bytes;
} Field;

static uint64_t take_varint(Cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80 && shift < 64; shift += 7)
        value |= (uint64_t)((byte = cursor_u8(cursor)) & 0x7f) << shift;
    return value;
}

/* These messages hold only integers and lengths. */
static bool next_field(Cursor *message, Field *field)
{
    enum { TYPE_BITS = 3, TYPE_LENGTH = 2 };
    uint64_t tag = take_varint(message);
    *field = (Field){.number = tag >> TYPE_BITS, .value = take_varint(message)};
    if (tag % (1 << TYPE_BITS) == TYPE_LENGTH)
        field->bytes = cursor_bytes(message, field->value);
    return !message->failed;
}

static Field field_of(View message, uint64_t number)
{
    Cursor rest = cursor_over(message);
    for (Field field; next_field(&rest, &field);)
        if (field.number == number)
            return field;
    return (Field){0};
}

static Descendant *slot_of(Bulletin *bulletin, pid_t pid)
{
    return &bulletin->processes[(uint32_t)pid % MOST_PIDS];
}

static void be_born(Bulletin *bulletin, pid_t pid, uint32_t command, Identity program)
{
    Descendant *process = slot_of(bulletin, pid);
    *process = (Descendant){{pid, ++bulletin->births}, program, .command = command};
}

/* 0 if its pid has gone to another. */
static pid_t program_of(Bulletin *bulletin, const Descendant *process)
{
    Identity program = process->program;
    return slot_of(bulletin, program.pid)->self.birth == program.birth ? program.pid : 0;
}

static void hear_exec(Bulletin *bulletin, Descendant *process, View message)
{
    AUTO_BUFFER Buffer argv = {0};
    Cursor rest = cursor_over(message);
    for (Field field; next_field(&rest, &field);)
        if (field.number == EXEC_ARGV) {
            buffer_add(&argv, field.bytes);
            buffer_add_byte(&argv, '\0');
        }
    bool replaces = process->program.birth == process->self.birth;
    if (!replaces)
        process->parent = program_of(bulletin, process);
    process->program = process->self;
    testify_process(bulletin->reports, process->command,
                    (Descent){process->self.pid, process->parent, replaces}, buffer_view(&argv));
}

/* gVisor leaves out an exec whose text is not UTF-8. It tells of the return, but not whose. */
static void hear_exec_return(Bulletin *bulletin, View message)
{
    if (field_of(field_of(message, CALL_EXIT).bytes, EXIT_ERROR).value)
        return;
    if (bulletin->execs_under_way > 0)
        bulletin->execs_under_way--;
    else
        testify_unwatched(bulletin->reports, 0);
}

/* For a program that has not loaded the library, if it still has the socket. See proc_net(5). */
static uint16_t look_up_port(pid_t pid, int fd, sa_family_t family)
{
    enum { LOCAL_ADDRESS = 1, INODE = 9 };
    AUTO_FREE char *path = string_format("/proc/%d/fd/%d", pid, fd);
    AUTO_BUFFER Buffer table = {0};
    struct stat socket;
    if (stat(path, &socket) != 0 || !S_ISSOCK(socket.st_mode) ||
        !file_read(family == AF_INET ? "/proc/net/tcp" : "/proc/net/tcp6", 16 * MIB, &table,
                   &(Error){0}))
        return 0;
    for (View rest = buffer_view(&table), line, word; view_next(&rest, '\n', &line);) {
        View words[INODE + 1] = {0}, address, port;
        uint64_t inode;
        for (size_t count = 0; count < COUNT(words) && view_next(&line, ' ', &word);)
            if (word.length > 0)
                words[count++] = word;
        if (view_to_number(words[INODE], &inode) && inode == socket.st_ino &&
            view_cut(words[LOCAL_ADDRESS], ':', &address, &port))
            return (uint16_t)strtoul(port.data, NULL, 16);
    }
    return 0;
}

static void hear_connect(Bulletin *bulletin, const Descendant *process, View message)
{
    View address = field_of(message, CONNECT_ADDRESS).bytes;
    ConnectNote note = {0};
    Flow flow = {.protocol = IPPROTO_TCP};
    if (!flow_aim(&flow, address))
        return;
    memcpy(&note, address.data, MIN(address.length, sizeof note));
    if (note.sign == CONNECT_NOTE_SIGN) {
        flow.protocol = note.protocol == IPPROTO_UDP ? IPPROTO_UDP : IPPROTO_TCP;
        flow.source_port = note.source_port;
    } else if (flow.port != DNS_PORT) {
        flow.source_port = look_up_port(process->self.pid, (int)field_of(message, CONNECT_FD).value,
                                        note.destination.sin6_family);
    }
    if (flow.source_port)
        testify_owner(bulletin->reports, process->command, program_of(bulletin, process), flow);
}

static void hear(Bulletin *bulletin, uint16_t type, View message)
{
    pid_t pid = (pid_t)field_of(field_of(message, ANY_CONTEXT).bytes, CONTEXT_PROCESS).value;
    Descendant *process = slot_of(bulletin, pid);
    if (pid == 1 && type == MESSAGE_CONNECT)
        bulletin->answered = (uint32_t)-field_of(message, CONNECT_FD).value;
    bulletin->execs_under_way += type == MESSAGE_EXEC;
    if (type == MESSAGE_RAW_CALL)
        hear_exec_return(bulletin, message);
    if (pid == 0 || process->self.pid != pid)
        return;
    if (type == MESSAGE_EXEC) {
        hear_exec(bulletin, process, message);
    } else if (type == MESSAGE_CONNECT) {
        hear_connect(bulletin, process, message);
    } else if (type == MESSAGE_CLONE) {
        uint64_t child = field_of(message, CLONE_PROCESS_ID).value;
        if (child == field_of(message, CLONE_THREAD_ID).value)
            be_born(bulletin, (pid_t)child, process->command, process->program);
    }
}

static void take_packet(Bulletin *bulletin, View packet)
{
    struct {
        uint16_t size, type;
        uint32_t dropped;
    } header;
    if (packet.length < sizeof header)
        return;
    memcpy(&header, packet.data, sizeof header);
    if (header.dropped > bulletin->dropped)
        testify_unwatched(bulletin->reports, 0);
    bulletin->dropped = MAX(bulletin->dropped, header.dropped);
    hear(bulletin, header.type, view_after(packet, header.size));
}

void bulletin_read(Bulletin *bulletin)
{
    ssize_t count = read(bulletin->fd, buffer_reserve(&bulletin->input, AGENT_CHUNK), AGENT_CHUNK);
    if (count <= 0) {
        if (count == 0 || errno != EAGAIN)
            fd_close(&bulletin->fd);
        return;
    }
    buffer_commit(&bulletin->input, (size_t)count);
    View rest = buffer_view(&bulletin->input);
    for (Frame frame; wire_next(&rest, SIZE_MAX, &frame) == FRAME_WHOLE;)
        take_packet(bulletin, frame.payload.rest);
    buffer_consume(&bulletin->input, buffer_length(&bulletin->input) - rest.length);
}

/* The agent calls connect, with a serial number for a descriptor, and reads until that is told. */
bool bulletin_catch_up(Bulletin *bulletin)
{
    Microseconds deadline = clock_steady() + PATIENCE;
    struct sockaddr nowhere = {0};
    bulletin->asked = bulletin->asked % INT32_MAX + 1;
    (void)!connect(-(int)bulletin->asked, &nowhere, sizeof nowhere);
    while (bulletin->answered != bulletin->asked && bulletin->fd >= 0 &&
           clock_steady() < deadline) {
        poll(&(struct pollfd){.fd = bulletin->fd, .events = POLLIN}, 1, PATIENCE / MILLISECOND);
        bulletin_read(bulletin);
    }
    return bulletin->answered == bulletin->asked;
}

Bulletin *bulletin_new(int fd, Buffer *reports)
{
    Bulletin *bulletin = NEW(Bulletin);
    bulletin->fd = fd;
    bulletin->reports = reports;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    return bulletin;
}

void bulletin_add(Bulletin *bulletin, uint32_t command, pid_t keeper)
{
    be_born(bulletin, keeper, command, (Identity){0});
}

int bulletin_fd(const Bulletin *bulletin)
{
    return bulletin->fd;
}
