/* A running command or errand: its orders, its reports, and the windows on its streams. */
#include "supervisor/commands/inner.h"

#define GATHER_FOR (100 * MILLISECOND)

const char *const STREAM_NAMES[OUTPUT_COUNT] = {"stdout", "stderr", "terminal"};

Output stream_named(View name)
{
    Output output = 0;
    while (output < OUTPUT_COUNT && !view_equals(name, view_of(STREAM_NAMES[output])))
        output++;
    return output;
}

Buffer *command_begin_order(Command *command, OrderType type)
{
    Buffer *order = &command->held_orders;
    if (command->awaits_mark)
        command->held_mark = wire_begin(order, type);
    else
        order = commands_begin_order(command->commands, type);
    wire_u32(order, command->id);
    return order;
}

void command_send_order(Command *command)
{
    if (command->awaits_mark)
        wire_end(&command->held_orders, command->held_mark);
    else
        commands_send_order(command->commands);
}

void command_release_orders(Command *command)
{
    command->awaits_mark = false;
    commands_send_orders(command->commands, &command->held_orders);
}

void command_on_gathered(UNUSED int fd, UNUSED short what, void *context)
{
    Command *command = context;
    Buffer batch = {0};
    transcript_flush(command->transcript, &batch);
    commands_record(command->commands, &batch);
}

static void transcribe(Command *command, const AgentReport *report)
{
    Buffer batch = {0};
    transcript_add(command->transcript, report->output, report->bytes, &batch);
    commands_record(command->commands, &batch);
    if (!evtimer_pending(command->gathered, NULL))
        timer_set(command->gathered, GATHER_FOR);
}

static bool take_output(Command *command, const AgentReport *report)
{
    command->in_flight[report->output] += report->bytes.length;
    if (command->in_flight[report->output] > AGENT_WINDOW + AGENT_OVERDRAFT)
        return false;
    if (!is_errand(command))
        transcribe(command, report);
    /* The caller gets the guest's bytes as they are, and at once. Only records are redacted. */
    command->handler->on_output(command->context, report->output, report->bytes);
    return true;
}

bool command_take_report(Command *command, const AgentReport *report)
{
    if (report->type == REPORT_EXIT) {
        command_take_exit(command, report);
        return true;
    }
    if (!command->handler)
        return true;
    switch (report->type) {
    case REPORT_OUTPUT:
        return take_output(command, report);
    case REPORT_CLOSED:
        return is_errand(command) && take_output(command, report);
    case REPORT_CREDIT:
        if (report->count > command->input_sent - command->input_credited)
            return false;
        command->input_credited += report->count;
        command->handler->on_input_room(command->context);
        return true;
    case REPORT_MODES:
        if (!is_errand(command))
            command->handler->on_modes(command->context, report->modes);
        return !is_errand(command);
    case REPORT_FILES:
        command_take_files(command, report);
        return !is_errand(command);
    case REPORT_RELIEVED:
        command_kill_over(command, report->supply);
        return true;
    default:
        return false;
    }
}

uint32_t command_id(const Command *command)
{
    return command->id;
}

size_t command_input_room(const Command *command)
{
    return MIN(AGENT_WINDOW - (command->input_sent - command->input_credited), AGENT_CHUNK);
}

void command_input(Command *command, View bytes)
{
    command->input_sent += bytes.length;
    wire_text(command_begin_order(command, ORDER_INPUT), bytes);
    command_send_order(command);
}

void command_input_end(Command *command)
{
    command_begin_order(command, ORDER_INPUT_END);
    command_send_order(command);
}

/* Credit goes back in large pieces, so that a keystroke's echo costs no further message. */
void command_output_taken(Command *command, Output output, size_t count)
{
    command->taken[output] += count;
    if (command->taken[output] < AGENT_CHUNK)
        return;
    Buffer *order = command_begin_order(command, ORDER_CREDIT);
    wire_u8(order, output);
    wire_u32(order, (uint32_t)command->taken[output]);
    command_send_order(command);
    command->in_flight[output] -= command->taken[output];
    command->taken[output] = 0;
}

void command_output_close(Command *command, Output output)
{
    wire_u8(command_begin_order(command, ORDER_CLOSE), output);
    command_send_order(command);
}

void command_resize(Command *command, struct winsize size)
{
    Buffer *order = command_begin_order(command, ORDER_RESIZE);
    wire_u16(order, size.ws_row);
    wire_u16(order, size.ws_col);
    command_send_order(command);
}

void command_signal(Command *command, int signal, bool to_group)
{
    Buffer *order = command_begin_order(command, ORDER_SIGNAL);
    wire_u8(order, (uint8_t)signal);
    wire_u8(order, to_group);
    command_send_order(command);
}
