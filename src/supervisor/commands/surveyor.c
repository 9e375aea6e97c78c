/*
 * The line to the surveyor, where there is one. A command's orders wait until it has marked the
 * start, and its end until it has reported. If it is lost, commands go on, with incomplete files.
 */
#include "supervisor/commands/inner.h"

void commands_tell_surveyor(Commands *commands, SurveyOrder order, uint32_t command)
{
    wire_u32(channel_begin(commands->surveyor, order), command);
    channel_send(commands->surveyor);
}

static bool on_frame(void *context, Frame *frame, Error *error)
{
    AgentReport report = {0};
    if (frame->type == SURVEY_MARK)
        report.command = cursor_u32(&frame->payload);
    else if (frame->type != REPORT_FILES || !agent_report_parse(*frame, &report))
        return fail(error, "it sent a malformed message");
    Command *command = commands_find(context, report.command);
    if (command && frame->type == SURVEY_MARK)
        command_release_orders(command);
    else if (command && command->has_exited)
        command_finish(command, &report);
    return true;
}

static void on_close(void *context, UNUSED const Error *cause)
{
    Commands *commands = context;
    channel_free(commands->surveyor);
    commands->surveyor = NULL;
    Command *command;
    LIST_FOREACH (command, &commands->running, link) {
        command_release_orders(command);
        if (command->has_exited)
            timer_set(command->deadline, 0);
    }
}

void commands_begin_survey(Commands *commands, int line)
{
    static const ChannelHandler HANDLER = {
        .on_frame = on_frame, .on_close = on_close, .frame_limit = AGENT_REPORT_LIMIT};
    commands->host_surveys = true;
    commands->surveyor = channel_new(commands->base, line, &HANDLER, commands);
    wire_u64(channel_begin(commands->surveyor, SURVEY_BEGIN), commands->limits.memory);
    channel_send(commands->surveyor);
}
