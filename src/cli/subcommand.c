#include "cli/subcommand.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

const Option COMMON_OPTIONS[] = {
    {"state", "DIR", "where logs and keys are kept (default: $XDG_STATE_HOME/weir)", true},
    {"help", NULL, "show this text", false},
    {0},
};

typedef struct {
    const Option *option; /* NULL for the operands */
    const char **items;   /* ends in NULL, which `count` leaves out */
    size_t count;
} Values;

struct Arguments {
    const Subcommand *subcommand;
    Buffer title; /* "weir log show" */
    Values operands, folders;
    Values *options;
    size_t option_count;
    char *default_state;
};

static const char *const NOTHING[] = {NULL};

/* A message may name a file that a guest made. */
void say(const char *message)
{
    AUTO_BUFFER Buffer text = {0};
    text_add_printable_lines(&text, view_of(message));
    fprintf(stderr, "weir: %s\n", buffer_string(&text));
}

int complain(int status, const Error *error)
{
    say(error->message);
    return status;
}

int print_result(const Buffer *text, int status)
{
    Error error;
    if (fd_write_all(STDOUT_FILENO, buffer_view(text)))
        return status;
    fail_errno(&error, "cannot write to standard output");
    return complain(EXIT_NO, &error);
}

static Values *values_of(const Arguments *arguments, const char *option)
{
    for (size_t i = 0; i < arguments->option_count; i++)
        if (strcmp(arguments->options[i].option->name, option) == 0)
            return &arguments->options[i];
    return NULL;
}

const char *const *argument_list(const Arguments *arguments, const char *option)
{
    const Values *values = values_of(arguments, option);
    return values ? values->items : NOTHING;
}

const char *argument(const Arguments *arguments, const char *option)
{
    return argument_list(arguments, option)[0];
}

const char *const *argument_operands(const Arguments *arguments)
{
    return arguments->operands.items ? arguments->operands.items : NOTHING;
}

const char *argument_state(const Arguments *arguments)
{
    const char *given = argument(arguments, "state");
    return given ? given : arguments->default_state;
}

const char *const *argument_folders(const Arguments *arguments)
{
    return arguments->folders.items;
}

static char *default_state(void)
{
    const char *base = getenv("XDG_STATE_HOME");
    if (base && base[0] == '/')
        return string_format("%s/weir", base);
    const char *home = getenv("HOME");
    const struct passwd *user = home && home[0] ? NULL : getpwuid(getuid());
    return string_format("%s/.local/state/weir", user ? user->pw_dir : home ? home : "");
}

static void add_value(Values *values, const char *value)
{
    values->items = reallocate(values->items, values->count + 2, sizeof *values->items);
    values->items[values->count++] = value;
    values->items[values->count] = NULL;
}

static const Option *find_option(const Option *options, View name)
{
    for (const Option *option = options; option && option->name; option++)
        if (view_equals(view_of(option->name), name))
            return option;
    return NULL;
}

/* An option may stand before its subcommand, so a group knows those of all below it. */
static const Option *find_option_below(const Subcommand *subcommand, View name)
{
    const Option *option = find_option(subcommand->options, name);
    for (size_t i = 0; !option && subcommand->children && subcommand->children[i]; i++)
        option = find_option_below(subcommand->children[i], name);
    return option;
}

/* Takes "--name", "--name=value" or "--name value" from `*words`. */
static bool take_option(Arguments *arguments, char ***words, Error *error)
{
    const char *word = *(*words)++;
    View name, rest;
    bool joined = view_cut(view_of(strcmp(word, "-h") == 0 ? "--help" : word), '=', &name, &rest);
    View bare = view_starts_with(name, VIEW("--")) ? view_after(name, 2) : name;
    const Option *option = find_option(COMMON_OPTIONS, bare);
    if (!option)
        option = find_option_below(arguments->subcommand, bare);
    if (!option)
        return fail(error, "unknown option %.*s%s", VIEW_ARGS(name),
                    arguments->operands.count ? " (if it is not weir's, put -- before the command)"
                                              : "");
    if (joined && !option->value)
        return fail(error, "--%s takes no value", option->name);

    const char *value = joined ? rest.data : "";
    if (option->value && !joined && **words && strcmp(**words, "--") != 0)
        value = *(*words)++;
    if (option->value && !value[0])
        return fail(error, "--%s needs a value: %s", option->name, option->value);

    Values *values = values_of(arguments, option->name);
    if (values && option->value && !option->repeats)
        return fail(error, "--%s is given twice", option->name);
    if (!values)
        values = APPEND(arguments->options, arguments->option_count);
    values->option = option;
    add_value(values, value);
    return true;
}

static bool descend(Arguments *arguments, const char *word, Error *error)
{
    for (const Subcommand *const *child = arguments->subcommand->children; *child; child++) {
        if (strcmp((*child)->name, word) == 0) {
            arguments->subcommand = *child;
            buffer_format(&arguments->title, " %s", word);
            return true;
        }
    }
    return fail(error, "unknown subcommand \"%s\"", word);
}

static bool take_words(Arguments *arguments, char **words, Error *error)
{
    bool literal = false;
    while (*words) {
        if (!literal && strcmp(*words, "--") == 0) {
            literal = true;
            words++;
        } else if (!literal && (*words)[0] == '-' && (*words)[1]) {
            if (!take_option(arguments, &words, error))
                return false;
        } else if (arguments->subcommand->children) {
            if (!descend(arguments, *words++, error))
                return false;
        } else {
            add_value(&arguments->operands, *words++);
        }
    }
    return true;
}

static bool check(const Arguments *arguments, Error *error)
{
    const Subcommand *subcommand = arguments->subcommand;
    if (subcommand->children)
        return fail(error, "a subcommand is missing");
    for (size_t i = 0; i < arguments->option_count; i++) {
        View name = view_of(arguments->options[i].option->name);
        if (!find_option(COMMON_OPTIONS, name) && !find_option(subcommand->options, name))
            return fail(error, "unknown option --%.*s", VIEW_ARGS(name));
    }
    const char *const *states = argument_list(arguments, "state");
    if (!subcommand->takes_folders && states[0] && states[1])
        return fail(error, "--state is given twice");
    if (arguments->operands.count < subcommand->least_operands)
        return fail(error, "expected %s", subcommand->operands);
    if (arguments->operands.count > subcommand->most_operands)
        return fail(error, "unexpected argument \"%s\"",
                    arguments->operands.items[subcommand->most_operands]);
    return true;
}

static void gather_folders(Arguments *arguments)
{
    for (const char *const *state = argument_list(arguments, "state"); *state; state++)
        add_value(&arguments->folders, *state);
    for (size_t i = 0; arguments->subcommand->takes_folders && i < arguments->operands.count; i++)
        add_value(&arguments->folders, arguments->operands.items[i]);
    if (arguments->folders.count == 0)
        add_value(&arguments->folders, arguments->default_state);
}

static void print_options(const Option *options)
{
    for (const Option *option = options; option && option->name; option++) {
        AUTO_FREE char *form =
            string_format("--%s %s", option->name, option->value ? option->value : "");
        printf("  %-28s %s\n", form, option->help);
    }
}

static void print_help(const Subcommand *subcommand, const char *title)
{
    const char *operands = subcommand->children ? "SUBCOMMAND" : subcommand->operands;
    printf("Usage: %s [OPTIONS]%s%s\n\n%s\n", title, operands ? " " : "", operands ? operands : "",
           subcommand->summary);
    if (subcommand->children)
        puts("\nSubcommands:");
    for (size_t i = 0; subcommand->children && subcommand->children[i]; i++)
        printf("  %-10s %s\n", subcommand->children[i]->name, subcommand->children[i]->summary);
    puts("\nOptions:");
    print_options(subcommand->options);
    print_options(COMMON_OPTIONS);
    printf("\nExample:\n  %s\n", subcommand->example);
}

static void arguments_free(Arguments *arguments)
{
    for (size_t i = 0; i < arguments->option_count; i++)
        free(arguments->options[i].items);
    free(arguments->options);
    free(arguments->operands.items);
    free(arguments->folders.items);
    free(arguments->default_state);
    buffer_free(&arguments->title);
}

int subcommand_dispatch(const Subcommand *root, char **argv)
{
    __attribute__((cleanup(arguments_free)))
    Arguments arguments = {.subcommand = root, .default_state = default_state()};
    buffer_add(&arguments.title, view_of(root->name));
    Error error;
    bool understood = take_words(&arguments, argv + 1, &error);
    const char *title = buffer_string(&arguments.title);
    const Subcommand *subcommand = arguments.subcommand;
    if (understood && argument(&arguments, "help")) {
        print_help(subcommand, title);
        return EXIT_YES;
    }
    if (!understood || !check(&arguments, &error)) {
        fail(&error, "%s; see `%s --help`", error.message, title);
        return complain(subcommand->misuse_status ? subcommand->misuse_status : EXIT_MISUSE,
                        &error);
    }
    gather_folders(&arguments);
    return subcommand->run(&arguments);
}
