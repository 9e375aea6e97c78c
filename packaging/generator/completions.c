#include "base/memory.h"
#include "generator.h"

/* By the words with which --help stands for a value. The first that fits decides. */
static const struct {
    const char *word, *kind;
} KINDS[] = {
    {"FILE", "file"}, {"PATH", "file"}, {"SOURCE", "file"}, {"DIR", "folder"}, {"FOLDER", "folder"},
};

static const char *kind_of(const char *value)
{
    for (size_t i = 0; i < COUNT(KINDS); i++)
        if (strstr(value, KINDS[i].word))
            return KINDS[i].kind;
    return "text";
}

static void add_row(Buffer *rows, const char *title, const char *word, const char *kind,
                    const char *description)
{
    buffer_format(rows, "    '%s|%s|%s|", title, word, kind);
    for (const char *letter = description; *letter; letter++) {
        if (*letter == '\'' || *letter == '\\')
            buffer_format(rows, "'\\%c'", *letter);
        else
            buffer_add_byte(rows, *letter);
    }
    buffer_add(rows, VIEW("' \\\n"));
}

static void add_options(Buffer *rows, const char *title, const Option *options)
{
    for (const Option *option = options; option && option->name; option++) {
        AUTO_FREE char *word = string_format("--%s", option->name);
        add_row(rows, title, word, option->value ? kind_of(option->value) : "switch", option->help);
    }
}

void add_completion_rows(Buffer *rows, const Subcommand *subcommand, const char *title)
{
    for (const Subcommand *const *child = subcommand->children; child && *child; child++)
        add_row(rows, title, (*child)->name, "subcommand", (*child)->summary);
    add_options(rows, title, subcommand->options);
    add_options(rows, title, COMMON_OPTIONS);
    if (subcommand->operands)
        add_row(rows, title, "", kind_of(subcommand->operands), subcommand->operands);
}
