/*
 * pnpm-lock.yaml. The keys of `packages` are "/NAME/VERSION_PEERS" in version 5,
 * "/NAME@VERSION(PEERS)" in 6 and "NAME@VERSION" in 9.
 */
#include "policy/loading/document.h"
#include "policy/packages/locks/lock_file.h"

static View member_text(const Node *mapping, const char *key)
{
    return node_text(node_member(mapping, view_of(key)));
}

static void split_key(View key, uint64_t format, View *name, View *version)
{
    key = view_after(key, view_starts_with(key, VIEW("/")));
    View rest = key, ignored;
    if (view_starts_with(key, VIEW("@")))
        view_cut(key, '/', &ignored, &rest);
    view_cut(rest, format == 5 ? '/' : '@', name, version);
    *name = view_first(key, key.length - rest.length + name->length);
    view_cut(*version, format == 5 ? '_' : '(', version, &ignored);
}

static bool read_entry(LockFile *file, uint64_t format, const Node *key, const Node *entry,
                       Error *error)
{
    const Node *resolution = node_member(entry, VIEW("resolution"));
    if (key->kind != NODE_SCALAR || !resolution || resolution->kind != NODE_MAPPING)
        return fail(error, "this package has no resolution; run `pnpm install` to mend the file");
    View name, version, integrity = member_text(resolution, "integrity");
    split_key(node_text(key), format, &name, &version);

    /* One that is not under its own name came from a folder, git, or the URL of a tarball. */
    if (node_member(entry, VIEW("version"))) {
        name = node_member(entry, VIEW("name")) ? member_text(entry, "name") : name;
        version = member_text(entry, "version");
        if (integrity.length == 0)
            return true;
    }
    if (node_member(resolution, VIEW("type")) || view_contains(version, VIEW(":")) ||
        view_starts_with(member_text(resolution, "tarball"), VIEW("file:")))
        return true;
    AUTO_DIGESTS Digests digests = {0};
    return digests_add_integrity(&digests, integrity, error) &&
           lock_file_add(file, &NPM_PACKAGES, name, version, &digests, error);
}

static bool read_document(LockFile *file, View text, size_t lines_above, Error *error)
{
    __attribute__((cleanup(arena_free))) Arena arena = {0};
    Node root = {0};
    bool is_parsed = document_parse(text, MAX(2 * text.length, 16 * MIB), &arena, &root, error);
    file->line = lines_above + root.line;
    if (!is_parsed)
        return false;
    View major, minor;
    uint64_t format;
    view_cut(member_text(&root, "lockfileVersion"), '.', &major, &minor);
    if (!view_to_number(major, &format) || format < 5 || format > 9)
        return fail(error, "its lockfileVersion is not from 5 to 9, which is what weir reads");

    const Node *packages = node_member(&root, VIEW("packages"));
    if (!packages || packages->kind == NODE_NULL)
        return true;
    file->line = lines_above + packages->line;
    if (packages->kind != NODE_MAPPING)
        return fail(error, "`packages` is not a mapping; run `pnpm install` to mend the file");
    for (const Node *key = packages->children; key < packages->children + packages->count;
         key += 2) {
        file->line = lines_above + key->line;
        if (!read_entry(file, format, key, key + 1, error))
            return false;
    }
    return true;
}

/* pnpm 11 puts a document for its own packages before the project's. */
bool read_pnpm_lock(LockFile *file, Error *error)
{
    View document = file->text;
    size_t lines_above = 0;
    bool has_begun = false;
    for (View rest = file->text, line; lock_file_next_line(file, &rest, &line);) {
        has_begun |= view_starts_with(line, VIEW("lockfileVersion:"));
        if (!has_begun || !view_equals(line, VIEW("---")) ||
            !view_contains(rest, VIEW("lockfileVersion:")))
            continue;
        size_t number = file->line;
        if (!read_document(file, view_first(document, (size_t)(line.data - document.data)),
                           lines_above, error))
            return false;
        document = rest;
        file->line = lines_above = number;
        has_begun = false;
    }
    return read_document(file, document, lines_above, error);
}
