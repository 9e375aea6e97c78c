#include "base/memory.h"
#include "generator.h"

/* What only weir(1) says, since it is true of every subcommand. */
static const char GENERAL[] =
    ".SH \"EXIT STATUS\"\n"
    "\\fBrun\\fR and \\fBsandbox exec\\fR exit with the command's status.\n"
    "124 is a time-out, and 125 a failure of weir's own.\n"
    "The others exit with 0 for done, valid or allowed,\n"
    "1 for failed, invalid or denied, and 2 for misuse.\n"
    ".SH FILES\n"
    ".TP\n.I $XDG_CONFIG_HOME/weir/policy.yaml\nThe policy, unless \\fB\\-\\-policy\\fR names "
    "one.\n"
    ".TP\n.I /etc/weir/policy.yaml\nThe policy of a user who has none.\n"
    ".TP\n.I /etc/weir/floor.yaml\nRules that hold beside every policy.\n"
    ".TP\n.I $XDG_STATE_HOME/weir\nLogs, the signing key, snapshots and the service's socket.\n";

static void add_reference(Buffer *page, const char *title, const char *ending)
{
    AUTO_FREE char *name = page_name(title);
    buffer_add(page, VIEW(".BR "));
    roff_add_text(page, view_of(name));
    buffer_format(page, " %s\n", ending);
}

static void add_synopsis(Buffer *page, const Subcommand *subcommand, const char *title)
{
    const char *operands = subcommand->children ? "SUBCOMMAND" : subcommand->operands;
    buffer_add(page, VIEW(".SH SYNOPSIS\n.B "));
    roff_add_line(page, view_of(title));
    buffer_add(page, VIEW("[OPTIONS]\n"));
    if (operands)
        roff_add_line(page, view_of(operands));
}

static void add_children(Buffer *page, const Subcommand *const *children, const char *title)
{
    buffer_add(page, VIEW(".SH SUBCOMMANDS\n"));
    for (; *children; children++) {
        AUTO_FREE char *below = string_format("%s %s", title, (*children)->name);
        buffer_add(page, VIEW(".TP\n"));
        add_reference(page, below, "(1)");
        roff_add_line(page, view_of((*children)->summary));
    }
}

static void add_options(Buffer *page, const Option *options)
{
    for (const Option *option = options; option && option->name; option++) {
        buffer_add(page, VIEW(".TP\n\\fB\\-\\-"));
        roff_add_text(page, view_of(option->name));
        if (option->value) {
            buffer_add(page, VIEW(" \\fI"));
            roff_add_text(page, view_of(option->value));
        }
        buffer_add(page, VIEW("\\fR\n"));
        roff_add_line(page, view_of(option->help));
    }
}

void add_command_page(Buffer *page, const Subcommand *subcommand, const char *title)
{
    bool is_top = strcmp(title, subcommand->name) == 0;
    roff_begin_page(page, title, 1, subcommand->summary);
    add_synopsis(page, subcommand, title);
    if (subcommand->children)
        add_children(page, subcommand->children, title);
    buffer_add(page, VIEW(".SH OPTIONS\n"));
    add_options(page, subcommand->options);
    add_options(page, COMMON_OPTIONS);
    if (is_top)
        buffer_add(page, view_of(GENERAL));
    buffer_add(page, VIEW(".SH EXAMPLES\n.EX\n"));
    roff_add_line(page, view_of(subcommand->example));
    buffer_add(page, VIEW(".EE\n.SH \"SEE ALSO\"\n"));
    if (!is_top)
        add_reference(page, "weir", "(1),");
    add_reference(page, "weir policy", "(5)");
    buffer_add(page, VIEW(".PP\nThe manual, in share/doc/weir of the installation.\n"));
}
