/* Starting a command, once it is recorded, or an errand. */
#include "base/memory.h"
#include "supervisor/commands/errands.h"
#include "supervisor/commands/inner.h"
#include "trace/record.h"

static void wire_list(Buffer *order, const char *const *items)
{
    uint32_t count = 0;
    while (items[count])
        count++;
    wire_u32(order, count);
    for (size_t i = 0; i < count; i++)
        wire_text(order, view_of(items[i]));
}

static void order_start(Command *command, const CommandSpec *spec, const TraceParent *span)
{
    Environment environment = {0};
    environment_set_all(&environment, environment_list(&command->commands->setup.environment));
    AUTO_FREE char *traceparent = traceparent_format(span);
    environment_set(&environment, "TRACEPARENT", traceparent);
    environment_set_all(&environment, spec->environment);

    Buffer *order = command_begin_order(command, ORDER_START);
    for (size_t fd = 0; fd < COUNT(spec->wiring); fd++)
        wire_u8(order, spec->wiring[fd]);
    wire_text(order, (View){(const char *)spec->modes, spec->modes ? sizeof *spec->modes : 0});
    wire_u16(order, spec->size.ws_row);
    wire_u16(order, spec->size.ws_col);
    wire_text(order, view_of(spec->folder));
    wire_list(order, spec->argv);
    wire_list(order, environment_list(&environment));
    command_send_order(command);
    environment_free(&environment);
}

static bool record_start(Commands *commands, uint32_t id, const CommandSpec *spec,
                         const TraceParent *span)
{
    Buffer batch = {0};
    Record record = record_begin(&batch, RECORD_COMMAND_START);
    record_number(&record, FIELD_COMMAND, id);
    record_list(&record, FIELD_ARGV, spec->argv);
    record_text(&record, FIELD_CWD, view_of(spec->folder));
    record_text(&record, FIELD_TRACE_ID, view_of(span->trace.text));
    record_text(&record, FIELD_SPAN_ID, view_of(span->span));
    record_text(&record, FIELD_PARENT_SPAN_ID, view_of(spec->parent.span));
    record_text(&record, FIELD_TOOL_CALL_ID, view_of(spec->tool_call_id));
    record_end(&record);
    return commands_record(commands, &batch);
}

static bool has_room(const Commands *commands, bool for_errand, Error *error)
{
    size_t count = 0;
    const Command *command;
    LIST_FOREACH (command, &commands->running, link)
        count += is_errand(command) == for_errand;
    return count < MOST_COMMANDS ||
           fail(error, "the sandbox has %d %s under way, which is the limit; wait for one to end",
                MOST_COMMANDS, for_errand ? "copies and connections" : "commands");
}

bool commands_have_room(const Commands *commands, Error *error)
{
    return has_room(commands, false, error);
}

static bool can_start(const Commands *commands, bool errand, Error *error)
{
    return commands->state == GUEST_READY ? has_room(commands, errand, error)
                                          : fail(error, "the guest is not ready for commands");
}

static Command *command_new(Commands *commands, uint32_t id, const CommandHandler *handler,
                            void *context)
{
    Command *command = NEW(Command);
    *command = (Command){
        .commands = commands,
        .id = id,
        .handler = handler,
        .context = context,
        .started = clock_steady(),
        .deadline = allocated(evtimer_new(commands->base, command_on_deadline, command)),
        .gathered = allocated(evtimer_new(commands->base, command_on_gathered, command)),
    };
    Command *other;
    LIST_FOREACH (other, &commands->running, link)
        if (!is_errand(command) && !is_errand(other))
            other->had_company = command->had_company = true;
    LIST_INSERT_HEAD(&commands->running, command, link);
    commands_watch_strain(commands);
    command->earlier_strikes = commands->strikes.counts;
    return command;
}

Command *command_start(Commands *commands, const CommandSpec *spec, const CommandHandler *handler,
                       void *context, Error *error)
{
    if (!can_start(commands, false, error))
        return NULL;
    uint32_t id = ++commands->last_command;
    TraceParent span = traceparent_child(&spec->parent);
    if (!record_start(commands, id, spec, &span)) {
        fail(error, "the command was not started, as it could not be recorded");
        return NULL;
    }
    Command *command = command_new(commands, id, handler, context);
    command->transcript = transcript_new(id, commands->limits.output, commands->redactor);
    command->timeout = spec->timeout;
    command_set_deadline(command, spec->timeout);
    command->awaits_mark = commands->surveyor != NULL;
    if (command->awaits_mark)
        commands_tell_surveyor(commands, SURVEY_MARK, id);
    order_start(command, spec, &span);
    return command;
}

Command *errand_start(Commands *commands, Errand errand, const char *const *arguments,
                      const CommandHandler *handler, void *context, Error *error)
{
    if (!can_start(commands, true, error))
        return NULL;
    Command *command =
        command_new(commands, FIRST_ERRAND_ID | ++commands->last_errand, handler, context);
    Buffer *order = command_begin_order(command, ORDER_ERRAND);
    wire_u8(order, errand);
    wire_list(order, arguments);
    command_send_order(command);
    return command;
}
