/* weir-generator TEMPLATES OUTPUT: fills the folder OUTPUT with what belongs under `share`. */
#include <libgen.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "cli/subcommands.h"
#include "generator.h"

/* The line of a template for which the rows stand in. */
#define ROWS_MARK "    @ROWS@ \\"

static const struct {
    const char *template, *destination;
} SHELLS[] = {
    {"weir.bash", "bash-completion/completions/weir"},
    {"weir.zsh", "zsh/site-functions/_weir"},
    {"weir.fish", "fish/vendor_completions.d/weir.fish"},
};

static bool make_parent(const char *path, Error *error)
{
    AUTO_FREE char *copy = string_copy(view_of(path));
    return folder_make(dirname(copy), 0755, error);
}

static bool write_page(const char *output, const char *title, int section, View page, Error *error)
{
    AUTO_FREE char *name = page_name(title);
    AUTO_FREE char *path = string_format("%s/man/man%d/%s.%d.gz", output, section, name, section);
    if (!make_parent(path, error))
        return false;
    gzFile file = gzopen(path, "wb9");
    bool written = file && gzfwrite(page.data, page.length, 1, file) == 1;
    return (gzclose(file) == Z_OK && written) || fail_errno(error, "cannot write %s", path);
}

static bool visit(const Subcommand *subcommand, const char *title, const char *output, Buffer *rows,
                  Error *error)
{
    AUTO_BUFFER Buffer page = {0};
    add_command_page(&page, subcommand, title);
    add_completion_rows(rows, subcommand, title);
    bool written = write_page(output, title, 1, buffer_view(&page), error);
    for (size_t i = 0; written && subcommand->children && subcommand->children[i]; i++) {
        AUTO_FREE char *below = string_format("%s %s", title, subcommand->children[i]->name);
        written = visit(subcommand->children[i], below, output, rows, error);
    }
    return written;
}

static bool fill_template(const char *template, View rows, const char *path, Error *error)
{
    AUTO_BUFFER Buffer text = {0}, filled = {0};
    if (!file_read(template, MIB, &text, error))
        return false;
    for (View rest = buffer_view(&text), line; rest.length > 0 && view_next(&rest, '\n', &line);) {
        if (view_equals(line, VIEW(ROWS_MARK)))
            buffer_add(&filled, rows);
        else
            buffer_format(&filled, "%.*s\n", VIEW_ARGS(line));
    }
    return make_parent(path, error) && file_write(path, buffer_view(&filled), 0644, error);
}

static bool generate(const char *templates, const char *output, Error *error)
{
    AUTO_BUFFER Buffer rows = {0}, page = {0};
    bool written = visit(&WEIR_COMMAND, WEIR_COMMAND.name, output, &rows, error) &&
                   add_policy_page(&page, error) &&
                   write_page(output, "weir policy", 5, buffer_view(&page), error);
    for (size_t i = 0; written && i < COUNT(SHELLS); i++) {
        AUTO_FREE char *template = string_format("%s/%s", templates, SHELLS[i].template);
        AUTO_FREE char *path = string_format("%s/%s", output, SHELLS[i].destination);
        written = fill_template(template, buffer_view(&rows), path, error);
    }
    return written;
}

int main(int argc, char **argv)
{
    Error error;
    if (argc != 3)
        return complain(EXIT_MISUSE, &(Error){"usage: weir-generator TEMPLATES OUTPUT"});
    return generate(argv[1], argv[2], &error) ? EXIT_YES : complain(EXIT_NO, &error);
}
