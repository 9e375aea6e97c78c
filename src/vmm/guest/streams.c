#include "vmm/guest/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "vmm/guest/plain_terminal.h"

/* More than the kernel buffers behind a terminal's master, which it offers no way to ask. */
#define TERMINAL_CAPACITY (128 * KIB)

Streams streams_new(uint32_t id, Buffer *reports, Process *process, const Launch *launch)
{
    return (Streams){.id = id,
                     .reports = reports,
                     .process = process,
                     .is_errand = launch->is_errand,
                     .reports_modes = launch->modes.c_lflag & EXTPROC,
                     .known_modes = ~0U};
}

static bool has_plain_terminal(const Streams *streams)
{
    return streams->process->signals[0] >= 0;
}

static size_t begin_report(const Streams *streams, ReportType type)
{
    size_t mark = wire_begin(streams->reports, type);
    wire_u32(streams->reports, streams->id);
    return mark;
}

void streams_report(Streams *streams, Output output, View bytes)
{
    size_t mark = begin_report(streams, REPORT_OUTPUT);
    wire_u8(streams->reports, output);
    wire_text(streams->reports, bytes);
    wire_end(streams->reports, mark);
    streams->in_flight[output] += bytes.length;
}

static void report_modes(Streams *streams)
{
    struct termios modes;
    if (!streams->reports_modes || tcgetattr(streams->process->held_terminal, &modes) != 0)
        return;
    if (!(modes.c_lflag & EXTPROC)) { /* as after `stty sane` */
        modes.c_lflag |= EXTPROC;
        tcsetattr(streams->process->held_terminal, TCSANOW, &modes);
    }
    unsigned now =
        (modes.c_lflag & ICANON ? MODE_LINES : 0) | (modes.c_lflag & ECHO ? MODE_ECHO : 0) |
        (modes.c_lflag & ISIG ? MODE_SIGNALS : 0) | (modes.c_iflag & ICRNL ? MODE_NEWLINES : 0);
    if (now == streams->known_modes && has_plain_terminal(streams))
        return;
    size_t mark = begin_report(streams, REPORT_MODES);
    wire_u8(streams->reports, streams->known_modes = now);
    wire_end(streams->reports, mark);
}

/* The terminal hangs up when the master's last descriptor closes. */
static void close_output(Streams *streams, Output output)
{
    fd_close(&streams->process->outputs[output]);
    if (output == OUTPUT_TERMINAL && streams->process->held_input < 0) {
        fd_close(&streams->process->input);
        fd_close(&streams->process->signals[1]);
    }
}

bool streams_obey(Streams *streams, OrderType type, Cursor *order)
{
    switch (type) {
    case ORDER_INPUT:
        buffer_add(&streams->input, cursor_text(order));
        return true;
    case ORDER_INPUT_END:
        streams->input_ended = true;
        return true;
    case ORDER_CREDIT: {
        Output output = cursor_u8(order);
        size_t count = cursor_u32(order);
        if (output >= OUTPUT_COUNT || count > streams->in_flight[output])
            return false;
        streams->in_flight[output] -= count;
        return true;
    }
    case ORDER_CLOSE: {
        Output output = cursor_u8(order);
        if (output < OUTPUT_COUNT)
            close_output(streams, output);
        return output < OUTPUT_COUNT;
    }
    default:
        return false;
    }
}

void streams_notice_exit(Streams *streams)
{
    streams->has_exited = true;
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        int capacity = fcntl(streams->process->outputs[output], F_GETPIPE_SZ);
        streams->remainder[output] = capacity > 0 ? (size_t)capacity : TERMINAL_CAPACITY;
    }
}

static size_t room_for(const Streams *streams, Output output)
{
    if (streams->process->outputs[output] < 0)
        return 0;
    if (streams->is_unheard)
        return AGENT_CHUNK;
    if (streams->has_exited && streams->remainder[output] == 0)
        return 0;
    size_t window = AGENT_WINDOW + (streams->has_exited ? AGENT_OVERDRAFT : 0);
    return MIN(window - streams->in_flight[output], AGENT_CHUNK);
}

/*
 * Under EXTPROC the kernel keeps no line boundaries, and takes the end-of-file character for one
 * only when nothing else is queued. So a line, or that character, waits for the last to be read.
 */
static View next_input(const Streams *streams)
{
    View input = buffer_view(&streams->input);
    struct termios modes;
    if (input.length == 0 || !streams->reports_modes || streams->process->held_input >= 0 ||
        tcgetattr(streams->process->held_terminal, &modes) != 0 || !(modes.c_lflag & ICANON))
        return input;
    if (poll(&(struct pollfd){.fd = streams->process->held_terminal, .events = POLLIN}, 1, 0) != 0)
        return (View){0};
    View line, rest;
    view_cut(input, (char)modes.c_cc[VEOF], &input, &rest);
    view_cut(input, '\n', &line, &rest);
    return view_first(buffer_view(&streams->input), MAX(MIN(line.length + 1, input.length), 1));
}

bool streams_watch(const Streams *streams, struct pollfd watches[STREAM_WATCHES])
{
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        int fd = room_for(streams, output) > 0 ? streams->process->outputs[output] : -1;
        watches[output] = (struct pollfd){.fd = fd, .events = POLLIN};
    }
    bool writing = next_input(streams).length > 0;
    watches[OUTPUT_COUNT] =
        (struct pollfd){.fd = writing ? streams->process->input : -1, .events = POLLOUT};
    return (writing || buffer_length(&streams->input) == 0) &&
           !(streams->reports_modes && has_plain_terminal(streams));
}

static ssize_t write_input(const Streams *streams, View input)
{
    if (has_plain_terminal(streams) && streams->process->held_input < 0)
        return plain_terminal_write(streams->process->input, streams->process->signals[1], input);
    return write(streams->process->input, input.data, input.length);
}

static void feed_input(Streams *streams)
{
    View input = next_input(streams);
    ssize_t count = input.length > 0 ? write_input(streams, input) : 0;
    if (count < 0 && errno != EAGAIN)
        fd_close(&streams->process->input);
    if (count > 0) {
        buffer_consume(&streams->input, (size_t)count);
        streams->input_written += (size_t)count;
        size_t mark = begin_report(streams, REPORT_CREDIT);
        wire_u32(streams->reports, (uint32_t)count);
        wire_end(streams->reports, mark);
    }
    if (streams->input_ended && buffer_length(&streams->input) == 0)
        fd_close(&streams->process->input);
}

/* An errand that fails has said so before its output ends, and that end is no orderly one. */
static bool is_half_closed(const Streams *streams)
{
    struct pollfd errors = {.fd = streams->process->outputs[OUTPUT_STDERR], .events = POLLIN};
    return streams->is_errand && !streams->has_exited && !streams->is_unheard &&
           streams->in_flight[OUTPUT_STDERR] == 0 && poll(&errors, 1, 0) == 0;
}

/* Reads once, and returns how many bytes that took from the descriptor. */
static size_t relay_output(Streams *streams, Output output)
{
    static char chunk[AGENT_CHUNK + 1];
    /* Of a packet; see ioctl_tty(2). */
    size_t header = output == OUTPUT_TERMINAL && !has_plain_terminal(streams) ? 1 : 0;
    ssize_t count =
        read(streams->process->outputs[output], chunk, header + room_for(streams, output));
    if (count < 0 && errno == EAGAIN)
        return 0;
    if (count <= 0) {
        close_output(streams, output);
        if (output == OUTPUT_STDOUT && is_half_closed(streams))
            wire_end(streams->reports, begin_report(streams, REPORT_CLOSED));
        return 0;
    }
    if (header && chunk[0] & TIOCPKT_IOCTL)
        report_modes(streams);
    if ((size_t)count > header && !streams->is_unheard)
        streams_report(streams, output, view_after((View){chunk, (size_t)count}, header));
    return (size_t)count;
}

/* Whether all that the command wrote before its exit has been reported. */
static bool drain(Streams *streams, Output output)
{
    while (room_for(streams, output) > 0) {
        size_t count = relay_output(streams, output);
        streams->remainder[output] -=
            count ? MIN(count, streams->remainder[output]) : streams->remainder[output];
    }
    return streams->remainder[output] == 0 || streams->process->outputs[output] < 0;
}

bool streams_advance(Streams *streams)
{
    if (has_plain_terminal(streams))
        report_modes(streams);
    feed_input(streams);
    bool finishing = streams->has_exited && !streams->is_unheard, drained = true;
    for (Output output = 0; output < OUTPUT_COUNT; output++) {
        if (finishing)
            drained &= drain(streams, output);
        else if (room_for(streams, output) > 0)
            relay_output(streams, output);
    }
    return drained;
}

uint64_t streams_input_taken(const Streams *streams)
{
    int unread = 0;
    if (streams->process->held_input >= 0)
        ioctl(streams->process->held_input, FIONREAD, &unread);
    return streams->input_written - MIN(streams->input_written, (uint64_t)unread);
}

void streams_silence(Streams *streams)
{
    streams->is_unheard = true;
    streams->reports_modes = false;
    buffer_free(&streams->input);
}

void streams_hang_up(Streams *streams)
{
    streams_silence(streams);
    close_output(streams, OUTPUT_TERMINAL);
    fd_close(&streams->process->input);
    fd_close(&streams->process->held_input);
    fd_close(&streams->process->held_terminal);
}
