/*
 * Unpacking what a stranger has packed. The unpacker is an attendant (attendant.h), so it knows no
 * secret. Its root is the target folder, and it can make no socket and run no program.
 */
#pragma once

#include "vmm/image/image.h"

#define UNPACKED_ROOT "root"
#define UNPACKED_VARIABLES "environment" /* each ends in a NUL */

#define COPY_LIMIT_REMEDY "; if that is meant, raise --max-size"

typedef struct Unpacker Unpacker;

/*
 * Starts to unpack a plain tar from a guest, which `archive` yields (a file, or a blocking pipe),
 * into the open `folder`. The caller may close both at once. The first name of every entry is
 * replaced by `top`, so nothing else in the folder is touched. No symbolic link is followed, what
 * is made is the caller's and never setuid, and devices and pipes are passed over. It fails
 * past `limit` bytes, counted as for an Allowance (extract.h).
 */
Unpacker *unpacker_start_copy(int archive, int folder, const char *top, uint64_t limit,
                              Error *error) MUST_USE;

/*
 * Starts to fill `folder` with an image's root and variables. `source` is an archive, or an OCI
 * layout's folder whose index has this `digest`.
 */
Unpacker *unpacker_start_image(int source, const char *digest, int folder, Error *error) MUST_USE;

/* Waits for the end, and frees the unpacker. One that fails closes its pipe early. */
bool unpacker_finish(Unpacker *unpacker, ImageProgress progress, Error *error) MUST_USE;

/* The whole life of a process that is started under this name. */
#define UNPACKER_NAME "weir-unpacker"
void unpacker_main(void);
