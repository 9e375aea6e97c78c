/* pip's requirements files (pip.pypa.io, "Requirements File Format"; PEP 508). */
#include <stdlib.h>

#include "base/memory.h"
#include "base/table.h"
#include "policy/arena.h"
#include "policy/packages/locks/lock_file.h"
#include "policy/scan.h"

enum { FILE_LIMIT = 256 };

typedef struct {
    const char *path, *real_path;
    bool constrains; /* it came by -c, and so asks for nothing itself */
    LockFile named_by;
} Source;

typedef struct {
    const char *key;
    LockFile place;
} Unpinned;

/* A file with all that it includes, since one may pin what another asks for. */
typedef struct {
    Source *sources;
    size_t source_count;
    bool constrains; /* the current one */
    Table pinned;
    Unpinned *unpinned;
    size_t unpinned_count;
    Arena arena;
} Requirements;

/* A comment starts at a # that begins a word. */
static View without_comment(View line)
{
    for (size_t i = 0; i < line.length; i++)
        if (line.data[i] == '#' && (i == 0 || line.data[i - 1] == ' ' || line.data[i - 1] == '\t'))
            return view_first(line, i);
    return line;
}

/* Joins the lines that end in a backslash, and adds their number to `*number`. */
static View take_statement(View *rest, size_t *number, Buffer *joined)
{
    buffer_truncate(joined, 0);
    LockFile counter = {.line = *number};
    for (View line; lock_file_next_line(&counter, rest, &line);) {
        bool is_comment = view_starts_with(view_trim(line), VIEW("#"));
        bool goes_on = !is_comment && view_ends_with(line, VIEW("\\"));
        if (!is_comment)
            buffer_add(joined, view_first(line, line.length - goes_on));
        if (!goes_on)
            break;
    }
    *number = counter.line;
    return view_trim(without_comment(buffer_view(joined)));
}

/* Takes "--name value", "--name=value", "-n value" or "-nvalue". The value may be in quotes. */
static bool take_option(View *rest, const char *name, View *value)
{
    View option = view_of(name), after = view_after(*rest, option.length);
    bool is_long = option.length > 2;
    if (!view_starts_with(*rest, option) ||
        (is_long && after.length > 0 && !strchr("= \t", after.data[0])))
        return false;
    *rest = view_trim(view_after(after, is_long));
    if (first_byte(*rest) == '"' || first_byte(*rest) == '\'')
        view_cut(view_after(*rest, 1), first_byte(*rest), value, rest);
    else
        *value = take_word(rest);
    *rest = view_trim(*rest);
    return true;
}

static bool include(Requirements *all, const LockFile *file, View name, bool constrains,
                    Error *error)
{
    if (name.length == 0 || view_contains(name, VIEW("://")))
        return fail(error, "-r and -c need the path of a file; weir fetches no URL for them");
    const char *slash = strrchr(file->path, '/');
    int folder = slash && name.data[0] != '/' ? (int)(slash + 1 - file->path) : 0;
    AUTO_FREE char *path = string_format("%.*s%.*s", folder, file->path, VIEW_ARGS(name));
    AUTO_BUFFER Buffer real = {0};
    if (file->surroundings->resolve_links)
        file->surroundings->resolve_links(path, &real);

    /* A file that is named twice, perhaps in a circle, is read once. Each link to it counts. */
    View identity = buffer_length(&real) > 0 ? buffer_view(&real) : view_of(path);
    for (size_t i = 0; i < all->source_count; i++) {
        if (view_equals(view_of(all->sources[i].real_path), identity) &&
            all->sources[i].constrains == constrains) {
            inventory_note_file(file->inventory, view_of(path));
            return true;
        }
    }
    if (all->source_count == FILE_LIMIT)
        return fail(error, "this passes the limit of %d included files", FILE_LIMIT);
    *APPEND(all->sources, all->source_count) =
        (Source){arena_string(&all->arena, view_of(path)), arena_string(&all->arena, identity),
                 constrains, *file};
    return true;
}

/* The others, such as --index-url and -e, name no package of a registry. */
static bool read_option(Requirements *all, LockFile *file, View line, Error *error)
{
    View name;
    if (take_option(&line, "-r", &name) || take_option(&line, "--requirement", &name))
        return include(all, file, name, false, error);
    if (take_option(&line, "-c", &name) || take_option(&line, "--constraint", &name))
        return include(all, file, name, true, error);
    return !view_starts_with(line, VIEW("--hash")) ||
           fail(error, "this --hash belongs to no requirement; end the line above with \\");
}

static bool skip_build_option(View *rest)
{
    static const char *const NAMES[] = {"--config-settings", "-C", "--global-option",
                                        "--install-option"};
    View value;
    for (size_t i = 0; i < COUNT(NAMES); i++)
        if (take_option(rest, NAMES[i], &value))
            return true;
    return false;
}

static bool read_hashes(View options, Digests *digests, Error *error)
{
    while (options.length > 0) {
        View hash, algorithm;
        if (skip_build_option(&options))
            continue;
        if (!take_option(&options, "--hash", &hash))
            return fail(error, "pip has no such option for a requirement; is --hash misspelt?");
        if (!view_cut(hash, ':', &algorithm, &hash))
            return fail(error, "a hash is written --hash=sha256:DIGITS");
        if (!digests_add(digests, algorithm, hash, DIGEST_HEX, error))
            return false;
    }
    return true;
}

/* Leaves the options, which start at the first word that begins with a hyphen. */
static View take_requirement(View *line)
{
    View all = *line;
    while (line->length > 0 && first_byte(*line) != '-')
        take_word(line);
    return view_trim(view_first(all, all.length - line->length));
}

static View take_name(View *rest)
{
    size_t length = 0;
    while (length < rest->length && is_made_of((View){rest->data + length, 1}, "-_."))
        length++;
    View name = view_first(*rest, length), extras;
    *rest = view_trim(view_after(*rest, length));
    if (first_byte(*rest) == '[' && view_contains(*rest, VIEW("]")))
        view_cut(*rest, ']', &extras, rest);
    *rest = view_trim(*rest);
    return name;
}

static bool is_path_or_url(View name, View specifiers)
{
    static const char *const ARCHIVES[] = {".whl", ".tar.gz", ".tgz", ".zip", ".tar.bz2"};
    for (size_t i = 0; i < COUNT(ARCHIVES); i++)
        if (view_ends_with(name, view_of(ARCHIVES[i])) && specifiers.length == 0)
            return true;
    return first_byte(name) == '.' || (specifiers.length > 0 && strchr("@/\\:+", *specifiers.data));
}

/* Empty unless one of the specifiers is == or === without a wildcard. */
static View pinned_version(View specifiers)
{
    if (first_byte(specifiers) == '(' && view_ends_with(specifiers, VIEW(")")))
        specifiers = view_first(view_after(specifiers, 1), specifiers.length - 2);
    for (View specifier; view_next(&specifiers, ',', &specifier);) {
        specifier = view_trim(specifier);
        if ((take_prefix(&specifier, "===") || take_prefix(&specifier, "==")) &&
            !view_ends_with(specifier, VIEW("*")))
            return view_trim(specifier);
    }
    return (View){0};
}

static bool read_requirement(Requirements *all, LockFile *file, View line, Error *error)
{
    /* Markers are not judged: the sandbox's Python is not known. */
    View specifiers, marker;
    view_cut(take_requirement(&line), ';', &specifiers, &marker);
    View name = take_name(&specifiers), version = pinned_version(specifiers);
    if (is_path_or_url(name, specifiers))
        return true;
    Package package;
    if ((specifiers.length > 0 && !strchr("(<>=!~", *specifiers.data)) ||
        (version.length > 0 && !is_made_of(version, ".!+-_")) ||
        !package_init(&package, &PYPI_PACKAGES, name, version))
        return fail(error, "this is not a requirement; write NAME==VERSION, as `pip freeze` does");

    char *key = arena_string(&all->arena, view_of(package.key));
    if (version.length == 0) {
        if (!all->constrains)
            *APPEND(all->unpinned, all->unpinned_count) = (Unpinned){key, *file};
        return true;
    }
    table_put(&all->pinned, view_of(key), key);
    AUTO_DIGESTS Digests digests = {0};
    return read_hashes(line, &digests, error) &&
           inventory_add(file->inventory, &package, buffer_view(&digests.list), error);
}

static bool read_statements(Requirements *all, LockFile *file, Error *error)
{
    AUTO_BUFFER Buffer joined = {0};
    size_t lines_taken = 0;
    for (View rest = file->text; rest.length > 0;) {
        file->line = lines_taken + 1;
        View line = take_statement(&rest, &lines_taken, &joined);
        if (view_ends_with(line, VIEW(" \\")))
            return fail(error, "remove the space or comment after the \\ that continues a line");
        if (line.length > 0 &&
            !(line.data[0] == '-' ? read_option : read_requirement)(all, file, line, error))
            return false;
    }
    return true;
}

/* A failure leaves `file` at the line that included the source. */
static bool read_source(Requirements *all, Source source, LockFile *file, Error *error)
{
    AUTO_BUFFER Buffer storage = {0};
    LockFile included = {
        .inventory = file->inventory, .surroundings = file->surroundings, .path = source.path};
    all->constrains = source.constrains;
    *file = source.named_by;
    return lock_file_open(&included, &storage, error) &&
           (read_statements(all, &included, error) || lock_file_fail(&included, error));
}

static bool check_pins(const Requirements *all, LockFile *file, Error *error)
{
    for (size_t i = 0; i < all->unpinned_count; i++) {
        const char *key = all->unpinned[i].key;
        if (table_get(&all->pinned, view_of(key)))
            continue;
        *file = all->unpinned[i].place;
        return fail(error,
                    "%s is not pinned to one version; write %s==VERSION, or list what "
                    "`pip freeze` or `pip-compile` prints",
                    key, key);
    }
    return true;
}

bool read_requirements(LockFile *file, Error *error)
{
    Requirements all = {0};
    LockFile current = *file;
    bool is_read = read_statements(&all, &current, error);
    for (size_t i = 0; is_read && i < all.source_count; i++)
        is_read = read_source(&all, all.sources[i], &current, error);
    is_read = is_read && check_pins(&all, &current, error);
    if (!is_read && current.path == file->path)
        file->line = current.line;
    else if (!is_read)
        lock_file_fail(&current, error);
    table_free(&all.pinned);
    arena_free(&all.arena);
    free(all.sources);
    free(all.unpinned);
    return is_read;
}
