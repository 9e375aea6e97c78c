/*
 * An entry is kept as the line that is exported: "TYPE NAME VERSION[?SELECTION][ DIGEST]...". Its
 * "TYPE NAME" is the key under which a package's entries are chained.
 */
#include "policy/packages/locks/inventory.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/table.h"
#include "policy/arena.h"
#include "policy/packages/locks/lock_file.h"
#include "policy/packages/locks/selection.h"

typedef struct Entry {
    View line;
    const struct Entry *sibling; /* the package's previous one */
    struct Entry *next;
} Entry;

typedef struct {
    View key, version, selection, digests;
} Fields;

struct Inventory {
    Arena arena;
    Entry *first, **end;
    Table packages; /* the last entry of each */
    Table lines;    /* of those that came from files, which repeat themselves */
    const char **files;
    size_t file_count; /* with the NULL */
};

Inventory *inventory_new(void)
{
    Inventory *inventory = NEW(Inventory);
    inventory->end = &inventory->first;
    *APPEND(inventory->files, inventory->file_count) = NULL;
    return inventory;
}

void inventory_free(Inventory *inventory)
{
    if (!inventory)
        return;
    table_free(&inventory->packages);
    table_free(&inventory->lines);
    arena_free(&inventory->arena);
    free(inventory->files);
    free(inventory);
}

void inventory_note_file(Inventory *inventory, View path)
{
    for (const char **file = inventory->files; *file; file++)
        if (view_equals(view_of(*file), path))
            return;
    inventory->files[inventory->file_count - 1] = arena_string(&inventory->arena, path);
    *APPEND(inventory->files, inventory->file_count) = NULL;
}

const char *const *inventory_files(const Inventory *inventory)
{
    return inventory->files;
}

static Fields split(View line)
{
    Fields fields;
    View type, name, rest;
    view_cut(line, ' ', &type, &rest);
    view_cut(rest, ' ', &name, &rest);
    view_cut(rest, ' ', &fields.version, &fields.digests);
    view_cut(fields.version, '?', &fields.version, &fields.selection);
    fields.key = view_first(line, type.length + 1 + name.length);
    return fields;
}

static Entry *add_line(Inventory *inventory, View line)
{
    Entry *entry = arena_allocate(&inventory->arena, sizeof *entry);
    entry->line = (View){arena_string(&inventory->arena, line), line.length};
    View key = split(entry->line).key;
    entry->sibling = table_get(&inventory->packages, key);
    table_put(&inventory->packages, key, entry);
    *inventory->end = entry;
    inventory->end = &entry->next;
    return entry;
}

static void add_key(const Package *package, Buffer *out)
{
    buffer_add(out, view_of(package->ecosystem->type));
    buffer_add_byte(out, ' ');
    buffer_add(out, view_of(package->key));
}

static bool is_word(const char *text)
{
    for (const char *byte = text; *byte; byte++)
        if (*byte <= ' ' || *byte > '~' || *byte == '?')
            return false;
    return text[0] != '\0';
}

bool inventory_can_hold(const Package *package)
{
    return is_word(package->key) && is_word(package->version);
}

bool inventory_add(Inventory *inventory, const Package *package, View digests, Error *error)
{
    if (!package->version[0])
        return fail(error, "this package has no version");
    if (!inventory_can_hold(package))
        return fail(error, "this package's name or version has a space, a ? or a character outside "
                           "ASCII, which no registry allows");
    AUTO_BUFFER Buffer line = {0};
    add_key(package, &line);
    buffer_add_byte(&line, ' ');
    buffer_add(&line, view_of(package->version));
    selection_add(package, digests.length > 0, &line);
    buffer_add(&line, digests);
    if (!table_get(&inventory->lines, buffer_view(&line))) {
        Entry *entry = add_line(inventory, buffer_view(&line));
        table_put(&inventory->lines, entry->line, entry);
    }
    return true;
}

void inventory_export(const Inventory *inventory, Buffer *out)
{
    for (const Entry *entry = inventory->first; entry; entry = entry->next) {
        buffer_add(out, entry->line);
        buffer_add_byte(out, '\n');
    }
}

bool inventory_import(Inventory *inventory, View text, Error *error)
{
    size_t number = 1;
    for (View line; view_next(&text, '\n', &line); number++) {
        if (split(line).version.length == 0)
            return fail(error, "line %zu of the listed packages has no version", number);
        add_line(inventory, line);
    }
    return true;
}

static const Entry *find_entries(const Inventory *inventory, const Package *package)
{
    AUTO_BUFFER Buffer key = {0};
    add_key(package, &key);
    return table_get(&inventory->packages, buffer_view(&key));
}

static Selects match(const Entry *entry, const Package *package)
{
    Fields fields = split(entry->line);
    return versions_equal(package->ecosystem, fields.version, view_of(package->version))
               ? selection_match(fields.selection, package)
               : SELECTS_OTHER;
}

bool inventory_lists(const Inventory *inventory, const Package *package)
{
    for (const Entry *entry = find_entries(inventory, package); entry; entry = entry->sibling)
        if (!package->version[0] || match(entry, package) != SELECTS_OTHER)
            return true;
    return false;
}

void inventory_add_versions(const Inventory *inventory, const Package *package, Buffer *out)
{
    Table seen = {0};
    for (const Entry *entry = find_entries(inventory, package); entry; entry = entry->sibling) {
        Fields fields = split(entry->line);
        View version = fields.version;
        /* Where only another file is listed, the version alone would mislead. */
        if (selection_match(fields.selection, package) == SELECTS_OTHER)
            version.length += 1 + fields.selection.length;
        if (table_get(&seen, version))
            continue;
        buffer_format(out, "%s%.*s", seen.count > 0 ? ", " : "", VIEW_ARGS(version));
        table_put(&seen, version, &seen);
    }
    table_free(&seen);
}

/* An entry without a digest does not waive that of another. */
void inventory_add_digests(const Inventory *inventory, const Package *package, Buffer *list)
{
    for (const Entry *entry = find_entries(inventory, package); entry; entry = entry->sibling) {
        View digests = split(entry->line).digests;
        if (digests.length > 0 && match(entry, package) == SELECTS_FILE)
            buffer_format(list, " %.*s", VIEW_ARGS(digests));
    }
}

BodyFilter *inventory_check_digest(const Inventory *inventory, const Package *package)
{
    AUTO_BUFFER Buffer list = {0};
    inventory_add_digests(inventory, package, &list);
    return buffer_length(&list) > 0 ? digest_filter(buffer_view(&list)) : NULL;
}
