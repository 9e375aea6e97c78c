/*
 * Whoever makes or reads a snapshot holds a shared lock on its folder, and whoever removes one an
 * exclusive lock. A folder whose name marks it as temporary, and that nobody holds, is a leftover.
 */
#include "supervisor/snapshots.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/paths.h"
#include "base/random.h"
#include "supervisor/snapshots/tree.h"
#include "trace/store.h"
#include "trace/timestamp.h"

#define METADATA "snapshot.json"
#define METADATA_LIMIT (256 * MIB)
#define UNFINISHED_PREFIX "."
#define PASSING_PREFIX "passing-"

static char *path_in_store(const char *state, const char *prefix, const char *name)
{
    return string_format("%s/snapshots/%s%s", state, prefix, name);
}

static bool is_temporary(const char *name)
{
    return view_starts_with(view_of(name), VIEW(UNFINISHED_PREFIX)) ||
           view_starts_with(view_of(name), VIEW(PASSING_PREFIX));
}

/* Closing would not do: a child may have a copy of the descriptor. */
static void unlock(int *fd)
{
    int cause = errno;
    if (*fd >= 0)
        flock(*fd, LOCK_UN);
    fd_close(fd);
    errno = cause;
}
#define AUTO_UNLOCK __attribute__((cleanup(unlock), unused))

static bool fail_as_missing(const char *id, Error *error)
{
    fail(error, "there is no snapshot %s; `weir sandbox snapshots` lists them", id);
    errno = ENOENT;
    return false;
}

static bool is_true(const JsonValue *object, const char *key)
{
    const JsonValue *member = json_member(object, key);
    return member && view_equals(member->text, VIEW("true"));
}

static bool read_metadata(Snapshot *snapshot, const char *folder, Error *error)
{
    AUTO_FREE char *path = string_format("%s/" METADATA, folder);
    AUTO_WIPE Buffer text = {0};
    if (!file_read(path, METADATA_LIMIT, &text, error) ||
        !(snapshot->root = json_read(&snapshot->tree, buffer_view(&text), error)))
        return false;
    const JsonValue *root = snapshot->root;
    uint64_t format = json_member_number(root, "format");
    if (format > SNAPSHOT_FORMAT)
        return fail(error, "it has format %" PRIu64 ", which needs a later weir", format);

    View image = json_member_text(root, "image");

    snapshot->parent = string_copy(json_member_text(root, "sandbox"));
    snapshot->parent_seq = json_member_number(root, "seq");
    snapshot->parent_hash = json_member_text(root, "hash");
    snapshot->isolation = string_copy(json_member_text(root, "isolation"));
    snapshot->image = image.length > 0 ? string_copy(image) : NULL;
    snapshot->has_memory = is_true(root, "memory");
    snapshot->is_set_up = is_true(root, "set_up");
    snapshot->policy = json_member_text(root, "policy");
    snapshot->options = json_member(root, "options");
    snapshot->identity = json_member(root, "identity");
    snapshot->hidden = json_member(root, "hidden");
    return (format > 0 && snapshot->parent[0] && snapshot->isolation[0] && snapshot->options &&
            snapshot->identity && snapshot->policy.length > 0) ||
           fail(error, "%s is incomplete", path);
}

Snapshot *snapshot_open(const char *state, const char *id, Error *error)
{
    AUTO_FREE char *folder = path_in_store(state, "", id);
    errno = ENOENT;
    AUTO_UNLOCK int lock =
        store_is_sandbox_id(view_of(id)) ? folder_lock(AT_FDCWD, folder, LOCK_SH | LOCK_NB) : -1;
    if (lock < 0) {
        if (errno == ENOENT || errno == EWOULDBLOCK) /* or it is being removed */
            fail_as_missing(id, error);
        else
            fail_errno(error, "cannot open %s", folder);
        return NULL;
    }
    Snapshot *snapshot = NEW(Snapshot);
    *snapshot = (Snapshot){
        .id = string_copy(view_of(id)),
        .machine = string_format("%s/machine", folder),
        .budgets = string_format("%s/budgets", folder),
        .lock = fd_take(&lock),
    };
    if (read_metadata(snapshot, folder, error))
        return snapshot;
    fail_while(error, "cannot read the snapshot %s", id);
    snapshot_close(snapshot);
    errno = EINVAL;
    return NULL;
}

void snapshot_close(Snapshot *snapshot)
{
    if (!snapshot)
        return;
    unlock(&snapshot->lock);
    json_tree_free(&snapshot->tree);
    free(snapshot->id);
    free(snapshot->machine);
    free(snapshot->budgets);
    free(snapshot->parent);
    free(snapshot->isolation);
    free(snapshot->image);
    free(snapshot);
}

void snapshot_describe(const Snapshot *snapshot, Json *json)
{
    json_begin_object(json);
    json_string(json_key(json, "id"), view_of(snapshot->id));
    json_string(json_key(json, "sandbox"), view_of(snapshot->parent));
    json_string(json_key(json, "isolation"), view_of(snapshot->isolation));
    json_string(json_key(json, "created"), json_member_text(snapshot->root, "created"));
    json_bool(json_key(json, "memory"), snapshot->has_memory);
    json_number(json_key(json, "size"), json_member_number(snapshot->root, "size"));
    if (snapshot->image)
        json_string(json_key(json, "image"), view_of(snapshot->image));
    json_begin_object(json_key(json, "labels"));
    const JsonValue *labels = json_member(snapshot->root, "labels");
    for (const JsonValue *label = NULL; (label = json_next(labels, label));)
        json_string(json_key_view(json, label->key), label->text);
    json_end_object(json);
    json_end_object(json);
}

typedef struct {
    char *created;
    Buffer description;
} Listed;

static int compare_listed(const void *left, const void *right)
{
    return strcmp(((const Listed *)left)->created, ((const Listed *)right)->created);
}

static Listed list_one(const char *state, const char *id)
{
    Error error;
    Snapshot *snapshot = snapshot_open(state, id, &error);
    bool is_gone = !snapshot && errno == ENOENT;
    Listed listed = {
        .created = string_copy(snapshot ? json_member_text(snapshot->root, "created") : (View){0})};
    Json json = json_onto(&listed.description);
    if (snapshot) {
        snapshot_describe(snapshot, &json);
    } else if (!is_gone) {
        json_begin_object(&json);
        json_string(json_key(&json, "id"), view_of(id));
        json_string(json_key(&json, "error"), view_of(error.message));
        json_end_object(&json);
    }
    snapshot_close(snapshot);
    return listed;
}

bool snapshots_describe(const char *state, Json *json, Error *error)
{
    AUTO_FREE char *store = path_in_store(state, "", "");
    AUTO_LISTING DIR *folder = opendir(store);
    if (!folder && errno != ENOENT)
        return fail_errno(error, "cannot list %s", store);
    AUTO_FREE Listed *all = NULL;
    size_t count = 0;
    for (const struct dirent *entry; (entry = listing_next(folder));)
        if (!is_temporary(entry->d_name))
            *APPEND(all, count) = list_one(state, entry->d_name);
    if (count > 0)
        qsort(all, count, sizeof *all, compare_listed);

    json_begin_array(json);
    for (size_t i = 0; i < count; i++) {
        if (buffer_length(&all[i].description) > 0)
            json_raw(json, buffer_view(&all[i].description));
        buffer_free(&all[i].description);
        free(all[i].created);
    }
    json_end_array(json);
    return true;
}

bool snapshot_remove(const char *state, const char *id, Error *error)
{
    if (!store_is_sandbox_id(view_of(id)))
        return fail_as_missing(id, error);
    AUTO_FREE char *folder = path_in_store(state, "", id);
    AUTO_FREE char *doomed = path_in_store(state, UNFINISHED_PREFIX, id);
    AUTO_UNLOCK int lock = folder_lock(AT_FDCWD, folder, LOCK_EX | LOCK_NB);
    if (lock >= 0 && rename(folder, doomed) == 0)
        return tree_remove(doomed, error) || fail_while(error, "cannot remove it");
    if (errno == ENOENT)
        return fail_as_missing(id, error);
    if (errno != EWOULDBLOCK)
        return fail_errno(error, "cannot remove %s", folder);
    fail(error, "a sandbox is being made from the snapshot %s; try again once it has started", id);
    errno = EWOULDBLOCK;
    return false;
}

/* The caller holds the store's lock, so no draft is between being made and being locked. */
static void clear_leftovers(const char *state, const char *store)
{
    AUTO_LISTING DIR *folder = opendir(store);
    for (const struct dirent *entry; (entry = listing_next(folder));) {
        AUTO_FREE char *path = path_in_store(state, "", entry->d_name);
        AUTO_UNLOCK int lock =
            is_temporary(entry->d_name) ? folder_lock(AT_FDCWD, path, LOCK_EX | LOCK_NB) : -1;
        if (lock >= 0)
            tree_remove(path, &(Error){0});
    }
}

void snapshots_clear_leftovers(const char *state)
{
    AUTO_FREE char *store = path_in_store(state, "", "");
    AUTO_UNLOCK int lock = folder_lock(AT_FDCWD, store, LOCK_EX);
    clear_leftovers(state, store);
}

Draft *snapshot_begin(const char *state, bool is_passing, Error *error)
{
    AUTO_FREE char *store = path_in_store(state, "", "");
    if (!folder_make(store, 0700, error))
        return NULL;
    AUTO_UNLOCK int lock = folder_lock(AT_FDCWD, store, LOCK_EX);
    clear_leftovers(state, store);

    Draft *draft = NEW(Draft);
    *draft = (Draft){.id = random_name(is_passing ? PASSING_PREFIX : "snap-", 6),
                     .state = string_copy(view_of(state)),
                     .is_passing = is_passing,
                     .lock = -1};
    draft->folder = path_in_store(state, UNFINISHED_PREFIX, draft->id);
    draft->machine = string_format("%s/machine", draft->folder);
    if (mkdir(draft->folder, 0700) == 0 &&
        (draft->lock = folder_lock(AT_FDCWD, draft->folder, LOCK_SH)) >= 0 &&
        mkdir(draft->machine, 0700) == 0)
        return draft;
    fail_errno(error, "cannot make %s", draft->machine);
    draft_free(draft);
    return NULL;
}

static bool write_metadata(const Draft *draft, const SnapshotFacts *facts, Error *error)
{
    uint64_t size = 0;
    if (!tree_measure(draft->machine, &size, error))
        return false;
    AUTO_WIPE Buffer text = {0};
    Json json = json_onto(&text);
    json_begin_object(&json);
    json_number(json_key(&json, "format"), SNAPSHOT_FORMAT);
    json_string(json_key(&json, "version"), VIEW(WEIR_VERSION));
    json_string(json_key(&json, "created"), timestamp_format(&(Timestamp){0}, clock_wall()));
    json_string(json_key(&json, "sandbox"), view_of(facts->parent));
    json_number(json_key(&json, "seq"), facts->parent_seq);
    json_string(json_key(&json, "hash"), facts->parent_hash);
    json_string(json_key(&json, "isolation"), view_of(facts->isolation));
    if (facts->image)
        json_string(json_key(&json, "image"), view_of(facts->image));
    json_bool(json_key(&json, "memory"), facts->has_memory);
    json_bool(json_key(&json, "set_up"), facts->is_set_up);
    json_number(json_key(&json, "size"), size);
    json_raw(json_key(&json, "labels"), facts->labels);
    json_raw(json_key(&json, "options"), facts->options);
    json_raw(json_key(&json, "identity"), facts->identity);
    json_begin_array(json_key(&json, "hidden"));
    for (const char *const *file = facts->hidden; file && *file; file++)
        json_string(&json, view_of(*file));
    json_end_array(&json);
    json_string(json_key(&json, "policy"), facts->policy);
    json_end_object(&json);
    buffer_add_byte(&text, '\n');
    AUTO_FREE char *path = string_format("%s/" METADATA, draft->folder);
    return file_write(path, buffer_view(&text), 0600, error);
}

static bool publish(const Draft *draft, Error *error)
{
    AUTO_FREE char *store = path_in_store(draft->state, "", "");
    AUTO_FREE char *destination = path_in_store(draft->state, "", draft->id);
    if (!draft->is_passing && !tree_sync(draft->folder, error))
        return fail_while(error, "cannot sync the snapshot");
    return (rename(draft->folder, destination) == 0 &&
            (draft->is_passing || tree_sync_one(store))) ||
           fail_errno(error, "cannot make %s", destination);
}

Snapshot *snapshot_commit(Draft *draft, const SnapshotFacts *facts, Error *error)
{
    AUTO_FREE char *budgets = string_format("%s/budgets", draft->folder);
    if (link(facts->budgets, budgets) != 0) {
        fail_errno(error, "cannot link %s to %s", facts->budgets, budgets);
        return NULL;
    }
    return write_metadata(draft, facts, error) && publish(draft, error)
               ? snapshot_open(draft->state, draft->id, error)
               : NULL;
}

void draft_free(Draft *draft)
{
    if (!draft)
        return;
    int cause = errno;
    tree_remove(draft->folder, &(Error){0}); /* a committed one is there no more */
    unlock(&draft->lock);
    free(draft->id);
    free(draft->machine);
    free(draft->state);
    free(draft->folder);
    free(draft);
    errno = cause;
}
