/* A command's input, which one call at a time feeds, and no faster than the command takes it. */
#include "supervisor/api/execution/inner.h"

void execution_pass_input(Execution *execution)
{
    Buffer *input = &execution->input;
    for (size_t count; (count = MIN(buffer_length(input), command_input_room(execution->command)));
         buffer_consume(input, count))
        command_input(execution->command, view_first(buffer_view(input), count));
    bool is_waiting = buffer_length(input) > 0;
    if (execution->feeder)
        call_hold_body(execution->feeder, is_waiting);
    if (is_waiting)
        return;
    buffer_free(input);
    if (execution->input_state == INPUT_ENDING) {
        execution->input_state = INPUT_ENDED;
        command_input_end(execution->command);
    }
    if (execution->feeder && execution->feeder_is_done) {
        call_answer(execution->feeder, 204, (View){0});
        execution->feeder = NULL;
    }
}

static void on_feeder_body(void *context, View bytes)
{
    Execution *execution = context;
    buffer_add(&execution->input, bytes);
    execution_pass_input(execution);
}

static void on_feeder_end(void *context)
{
    Execution *execution = context;
    execution->feeder_is_done = true;
    if (execution->feeder_is_last)
        execution->input_state = INPUT_ENDING;
    execution_pass_input(execution);
}

/* The input stays open: the command must not take a part of it for the whole. */
static void on_feeder_gone(void *context)
{
    Execution *execution = context;
    call_refuse(execution->feeder, 400, "invalid", &(Error){"the body was cut short"});
    execution->feeder = NULL;
}

void execution_feed(Execution *execution, Call *call, bool is_last)
{
    static const CallHandler HANDLER = {
        .on_body = on_feeder_body, .on_body_end = on_feeder_end, .on_gone = on_feeder_gone};
    if (execution->input_state != INPUT_OPEN) {
        call_refuse(call, 409, "ended",
                    &(Error){"the command's input has ended; `stdin: true` leaves it open"});
    } else if (execution->feeder) {
        call_refuse(call, 409, "busy", &(Error){"another call is sending the command's input"});
    } else {
        execution->feeder = call;
        execution->feeder_is_last = is_last;
        execution->feeder_is_done = false;
        call_attend(call, &HANDLER, execution);
        call_hold_body(call, buffer_length(&execution->input) > 0);
    }
}
