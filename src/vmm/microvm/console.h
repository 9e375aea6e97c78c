/*
 * What is kept of a microVM's console, which also takes the VMM's and the file servers' messages.
 * The guest can write anything there, and any amount. `(ConsoleLog){0}` is empty.
 */
#pragma once

#include "base/buffer.h"

enum { CONSOLE_LINES = 8, CONSOLE_LINE_SIZE = 160 };

typedef struct {
    size_t length;
    char text[CONSOLE_LINE_SIZE]; /* the start of it */
} ConsoleLine;

typedef struct {
    bool booted;
    uint64_t memory_kills;
    bool panicked;  /* what follows the reason is a stack trace, which would push the reason out */
    size_t current; /* lines, a ring, has an unfinished one here */
    ConsoleLine lines[CONSOLE_LINES + 1];
} ConsoleLog;

void console_log_add(ConsoleLog *log, View bytes);

/* Adds as many of the last lines as fit in `room` bytes: printable, each after "\n    ". */
void console_log_quote(const ConsoleLog *log, size_t room, Buffer *out);
