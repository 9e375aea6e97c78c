/*
 * Confining a process, and all that it starts, to listed system calls and files. It comes after
 * privileges.h, cannot be undone, and can be repeated with shorter lists.
 */
#pragma once

#include <seccomp.h>

#include "base/error.h"

/* A list of them ends in `{0}`. The calls that it names first are the cheapest to make. */
typedef struct {
    const char *names;                 /* with a space between two */
    struct scmp_arg_cmp conditions[2]; /* those that are used come first */
} CallPermit;

// clang-format off
#define ARGUMENT_IS(position, value) {(position), SCMP_CMP_MASKED_EQ, UINT32_MAX, (value)}
#define ARGUMENT_LACKS(position, bits) {(position), SCMP_CMP_MASKED_EQ, (bits), 0}
// clang-format on

/* With `fork`, and no more: no thread, and no new namespace. */
extern const CallPermit CALLS_TO_FORK[];

/*
 * `lists` ends in NULL. Every process may also close descriptors, tell the time, and get memory
 * that cannot be run. Any other call fails with EPERM, since libraries try for what they can do
 * without. A call of another ABI kills.
 */
bool permit_only_calls(const CallPermit *const *lists, Error *error) MUST_USE;
#define CALL_LISTS(...) ((const CallPermit *const[]){__VA_ARGS__, NULL})

typedef enum {
    PERMIT_FILE,   /* to read it */
    PERMIT_FOLDER, /* to read all below it */
    PERMIT_CHANGE, /* also to make and write plain files there, and to remove files and folders */
    PERMIT_PRUNE,  /* only to remove empty folders below it */
} FileAccess;

/* It is for what the path leads to now. One that is NULL, or leads nowhere, is passed over. */
typedef struct {
    const char *path;
    FileAccess access;
} FilePermit;

/*
 * With Landlock, which also ends mounting and tracing. It does nothing on a kernel without, as
 * `weir doctor` says. It does not cover truncating, nor modes and owners: leave those calls out.
 */
bool permit_only_files(const FilePermit *permits, size_t count, Error *error) MUST_USE;
