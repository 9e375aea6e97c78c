/* Whole files, folders and descriptors. Messages name the path. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Adds the contents to `out`. Fails on more than `limit` bytes; errno is then EFBIG. */
bool file_read(const char *path, size_t limit, Buffer *out, Error *error) MUST_USE;
bool fd_read_all(int fd, const char *name, size_t limit, Buffer *out, Error *error) MUST_USE;

/* Likewise, but never waits: it fails on a pipe or a device, and does not open it. */
bool file_read_regular(const char *path, size_t limit, Buffer *out, Error *error) MUST_USE;

/* Creates the file with `mode`, or empties it, and writes `contents`. */
bool file_write(const char *path, View contents, mode_t mode, Error *error) MUST_USE;

/* Makes the folder and any missing parents. */
bool folder_make(const char *path, mode_t mode, Error *error) MUST_USE;

/* Writes all of `bytes` to a blocking descriptor. Sets errno. */
bool fd_write_all(int fd, View bytes) MUST_USE;

/* Maps all of a file for reading. It outlasts the descriptor, until fd_unmap. Sets errno. */
bool fd_map(int fd, View *contents) MUST_USE;
void fd_unmap(View contents);

/* Closes `*fd` unless it is -1, and sets it to -1. Preserves errno. */
void fd_close(int *fd);
#define AUTO_CLOSE __attribute__((cleanup(fd_close)))

/* Moves a descriptor out of a variable, leaving -1. */
int fd_take(int *fd) MUST_USE;
