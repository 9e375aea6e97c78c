/* A secret that a command prints, which is run again whenever the secret is due. */
#include "base/memory.h"
#include "supervisor/secrets/program.h"
#include "supervisor/secrets/supply_kinds.h"

typedef struct {
    Supply supply;
    const SecretSource *source;
    Environment environment;
    Program *program;
    bool has_run;
} CommandSupply;

static void fail_command(Supply *supply, const Error *cause)
{
    Error error;
    fail(&error, "%s %s", supply->subject, cause->message);
    supply_fail(supply, &error);
}

static void on_done(void *context, View output, const Error *error)
{
    CommandSupply *command = context;
    Program *program = command->program;
    command->program = NULL;
    if (error)
        fail_command(&command->supply, error);
    else
        supply_deliver_bytes(&command->supply, output);
    program_free(program);
}

static void fetch(Supply *supply)
{
    CommandSupply *command = (CommandSupply *)supply;
    ProgramSpec spec = {
        .base = supply->spec.base,
        .words = command->source->command,
        .environment = environment_list(&command->environment),
        .timeout = command->source->timeout,
        .is_attended = !command->has_run,
    };
    command->has_run = true;
    Error error;
    command->program = program_start(&spec, on_done, command, &error);
    if (!command->program)
        fail_command(supply, &error);
}

static void release(Supply *supply)
{
    CommandSupply *command = (CommandSupply *)supply;
    program_free(command->program);
    environment_free(&command->environment);
}

Supply *supply_command_new(SupplySpec spec, const SecretSource *source, Environment environment)
{
    static const SupplyKind KIND = {fetch, release};
    /* A guest may read this, and the rest of a line may be nothing for it to know. */
    View line = view_of(source->name), folder, name;
    View word = source->command->count > 1 ? line : view_first(line, strcspn(line.data, " ="));
    while (view_cut(word, '/', &folder, &name))
        word = name;
    AUTO_FREE char *subject = string_format("the command `%.*s`", VIEW_ARGS(word));
    CommandSupply *command = supply_new(sizeof *command, &KIND, spec, subject);
    command->supply.refresh = source->refresh;
    command->source = source;
    command->environment = environment;
    return &command->supply;
}
