#include "policy/packages/locks/lock_file.h"

#include <fnmatch.h>

#include "policy/scan.h"

typedef bool Read(LockFile *file, Error *error);

static bool refuse_xml(UNUSED LockFile *file, Error *error)
{
    return fail(error, "this is XML; weir reads CycloneDX as JSON, which the same tool can write");
}

static bool refuse_unknown(UNUSED LockFile *file, Error *error)
{
    return fail(error, "weir reads CycloneDX JSON, package-lock.json, pnpm-lock.yaml, "
                       "requirements.txt, Cargo.lock and go.sum, and this is none of them");
}

/* A file is of the first format whose name it has, or else of the first whose mark it holds. */
static const struct {
    const char *name, *mark;
    Read *read;
} FORMATS[] = {
    {"*.xml", "xmlns=\"http://cyclonedx.org/", refuse_xml},
    {"*.cdx.json", "\"bomFormat\"", read_cyclonedx},
    {"bun.lock", NULL, refuse_unknown}, /* this and those below have the marks of others */
    {"poetry.lock", "content-hash = ", refuse_unknown},
    {"uv.lock", "source = { ", refuse_unknown},
    {"pdm.lock", "content_hash = ", refuse_unknown},
    {"yarn.lock", "# yarn lockfile", refuse_unknown},
    {"Pipfile.lock", "\"pipfile-spec\"", refuse_unknown},
    {"package-lock.json", "\"lockfileVersion\"", read_npm_lock},
    {"npm-shrinkwrap.json", NULL, read_npm_lock},
    {"pnpm-lock.yaml", "lockfileVersion:", read_pnpm_lock},
    {"Cargo.lock", "[[package]]", read_cargo_lock},
    {"go*.sum", "/go.mod h1:", read_go_sum},
    {"*requirements*.txt", NULL, read_requirements},
    {"*constraints*.txt", NULL, read_requirements},
};

/* Requirements have no mark of their own, so they are what is left. */
static Read *find_reader(const LockFile *file)
{
    const char *slash = strrchr(file->path, '/'), *name = slash ? slash + 1 : file->path;
    for (size_t i = 0; i < COUNT(FORMATS); i++)
        if (fnmatch(FORMATS[i].name, name, 0) == 0)
            return FORMATS[i].read;
    for (size_t i = 0; i < COUNT(FORMATS); i++)
        if (FORMATS[i].mark && view_contains(file->text, view_of(FORMATS[i].mark)))
            return FORMATS[i].read;
    bool may_be_pins = !view_starts_with(file->text, VIEW("{")) &&
                       (fnmatch("*.txt", name, 0) == 0 || view_contains(file->text, VIEW("==")));
    return may_be_pins ? read_requirements : refuse_unknown;
}

bool lock_file_next_line(LockFile *file, View *rest, View *line)
{
    if (!view_next(rest, '\n', line))
        return false;
    line->length -= view_ends_with(*line, VIEW("\r"));
    file->line++;
    return true;
}

bool lock_file_fail(const LockFile *file, Error *error)
{
    return file->line ? fail_while(error, "%s:%zu", file->path, file->line)
                      : fail_while(error, "%s", file->path);
}

static bool check_text(LockFile *file, Error *error)
{
    for (View rest = file->text, line; lock_file_next_line(file, &rest, &line);) {
        if (view_contains(line, VIEW("\0")))
            return fail(error, "this is not UTF-8 text; save it as UTF-8 (in Windows PowerShell, > "
                               "writes UTF-16: use `| Out-File -Encoding utf8`)");
        if (view_contains(line, VIEW("\r")))
            return fail(error, "a line ends in a carriage return alone; save it with LF or CRLF");
        if (view_starts_with(line, VIEW("<<<<<<<")) || view_starts_with(line, VIEW(">>>>>>>")))
            return fail(error, "this is a merge conflict; resolve it");
    }
    file->line = 0;
    return true;
}

/* A guest that could point a link elsewhere would choose the next run's list, so both count. */
static void note_paths(const LockFile *file)
{
    AUTO_BUFFER Buffer real = {0};
    if (file->surroundings->resolve_links)
        file->surroundings->resolve_links(file->path, &real);
    inventory_note_file(file->inventory, view_of(file->path));
    if (buffer_length(&real) > 0)
        inventory_note_file(file->inventory, buffer_view(&real));
}

bool lock_file_open(LockFile *file, Buffer *storage, Error *error)
{
    if (!file->surroundings->read_file(file->path, storage, error))
        return false;
    note_paths(file);
    file->text = without_byte_order_mark(buffer_view(storage));
    return check_text(file, error) || lock_file_fail(file, error);
}

bool lock_file_add(LockFile *file, const Ecosystem *ecosystem, View name, View version,
                   const Digests *digests, Error *error)
{
    Package package;
    if (!package_init(&package, ecosystem, name, version))
        return fail(error, "a package has a name of 1 to %zu bytes, and a version of at most %zu",
                    sizeof package.name - 1, sizeof package.version - 1);
    return inventory_add(file->inventory, &package, buffer_view(&digests->list), error);
}

bool inventory_read(Inventory *inventory, const char *path, const Surroundings *surroundings,
                    Error *error)
{
    LockFile file = {.inventory = inventory, .surroundings = surroundings, .path = path};
    AUTO_BUFFER Buffer storage = {0};
    if (!lock_file_open(&file, &storage, error))
        return false;
    return find_reader(&file)(&file, error) || lock_file_fail(&file, error);
}
