#include "audit/prune/holding.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "trace/reader.h"

static void note_last_line(Part *part, View line)
{
    AUTO_JSON_TREE JsonTree tree = {0};
    View time = json_member_text(json_read(&tree, line, &(Error){0}), "time");
    if (time.length == sizeof part->time - 1)
        memcpy(part->time, time.data, time.length);
    part->hash = hash_of(line);
}

/* The part that is being written is only measured: its end may be taken back at any moment. */
static bool read_part(Holding *holding, Part *part, bool is_growing, Error *error)
{
    AUTO_FREE char *path = store_part_path(holding->path, part->first);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    View text, line;
    if (fd < 0 || !fd_map(fd, &text))
        return errno == ENOENT || fail_errno(error, "cannot read %s", path);
    holding->exists = true;
    part->size = text.length;
    if (!is_growing && reader_last_line(text, &line) > 0)
        note_last_line(part, line);
    fd_unmap(text);
    return true;
}

/* What cannot be read here does not verify either. */
static void read_opening(Holding *holding, uint64_t records)
{
    AUTO_READER Reader reader;
    AUTO_JSON_TREE JsonTree tree = {0};
    Error ignored;
    View line;
    bool opened = reader_open(&reader, holding->path, &ignored);
    while (opened && reader.number < records &&
           reader_next(&reader, &line, &ignored) == READ_LINE) {
        if (!holding->parent)
            holding->parent =
                string_copy(json_member_text(json_read(&tree, line, &ignored), "parent"));
        holding->opening += line.length + 1;
    }
    holding->opening = MIN(holding->opening, holding->parts[0].size);
}

bool holding_read(Holding *holding, const char *state, const Expected *expected, Error *error)
{
    *holding = (Holding){.path = store_log_path(state, expected->sandbox)};
    AUTO_PARTS Parts listed = {0};
    if (!store_list_parts(holding->path, &listed, error))
        return false;
    holding->parts = allocate(listed.count, sizeof(Part));
    holding->count = listed.count;
    for (size_t i = 0; i < listed.count; i++) {
        Part *part = &holding->parts[i];
        bool is_growing = expected->running && i + 1 == listed.count;
        part->first = listed.firsts[i];
        if (!read_part(holding, part, is_growing, error))
            return false;
        if (is_growing)
            timestamp_format_text(part->time, clock_wall());
        else if (!part->time[0])
            memcpy(part->time, expected->time, sizeof part->time);
        if (i > 0 && strcmp(part->time, part[-1].time) < 0)
            memcpy(part->time, part[-1].time, sizeof part->time);
    }
    read_opening(holding, expected->start.seq);
    return true;
}

void holding_free(Holding *holding)
{
    free(holding->path);
    free(holding->parts);
    free(holding->parent);
}

uint64_t holding_size(const Holding *holding, size_t count)
{
    uint64_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += holding->parts[i].size;
    return count > 0 && count < holding->count ? size - holding->opening : size;
}

static bool remove_path(const char *path, Error *error)
{
    return remove(path) == 0 || errno == ENOENT || fail_errno(error, "cannot remove %s", path);
}

/* The first part goes last, since a log is found by it. */
bool holding_remove(const Holding *holding, size_t count, Error *error)
{
    for (size_t i = 1; i < count; i++) {
        AUTO_FREE char *path = store_part_path(holding->path, holding->parts[i].first);
        if (!remove_path(path, error))
            return false;
    }
    if (count == holding->count) {
        AUTO_FREE char *folder = store_parts_path(holding->path);
        rmdir(folder); /* it stays if someone keeps files of their own there */
        return remove_path(holding->path, error);
    }
    AUTO_CLOSE int fd = open(holding->path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return (fd >= 0 && ftruncate(fd, (off_t)holding->opening) == 0) ||
           fail_errno(error, "cannot shorten %s", holding->path);
}
