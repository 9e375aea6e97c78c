/*
 * The only way that binary input is read. Numbers are big-endian. A read past the end gives zero
 * or an empty view and marks the cursor as failed, so a parser reads on and checks once.
 */
#pragma once

#include "base/view.h"

typedef struct {
    View rest;
    bool failed;
} Cursor;

static inline Cursor cursor_over(View bytes)
{
    return (Cursor){.rest = bytes};
}

static inline View cursor_bytes(Cursor *cursor, size_t count)
{
    if (count > cursor->rest.length) {
        *cursor = (Cursor){.failed = true};
        return (View){0};
    }
    View bytes = view_first(cursor->rest, count);
    cursor->rest = view_after(cursor->rest, count);
    return bytes;
}

static inline uint64_t cursor_number(Cursor *cursor, size_t size)
{
    View bytes = cursor_bytes(cursor, size);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static inline uint8_t cursor_u8(Cursor *cursor)
{
    return (uint8_t)cursor_number(cursor, 1);
}

static inline uint16_t cursor_u16(Cursor *cursor)
{
    return (uint16_t)cursor_number(cursor, 2);
}

static inline uint32_t cursor_u32(Cursor *cursor)
{
    return (uint32_t)cursor_number(cursor, 4);
}

static inline uint64_t cursor_u64(Cursor *cursor)
{
    return cursor_number(cursor, 8);
}

/* What wire_text wrote: a 32-bit length, then that many bytes. */
static inline View cursor_text(Cursor *cursor)
{
    return cursor_bytes(cursor, cursor_u32(cursor));
}

/* Whether everything was read, and no more. */
MUST_USE static inline bool cursor_finished(const Cursor *cursor)
{
    return !cursor->failed && cursor->rest.length == 0;
}
