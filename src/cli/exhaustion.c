#include "cli/exhaustion.h"

#include <dlfcn.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"

/*
 * These stand in front of the C library's, so that no library is ever given NULL. With it, yajl and
 * glob crash, libseccomp hangs, libevent forgets a socket, and TLS and HTTP/2 blame the guest.
 * A sanitizer has its own, which never return NULL either.
 */
#ifndef WEIR_SANITIZE
#define NEXT(function)                          \
    ({                                          \
        static __typeof__(function) *next;      \
        if (!next)                              \
            next = dlsym(RTLD_NEXT, #function); \
        next;                                   \
    })

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved names */
void *malloc(size_t size)
{
    return allocated(NEXT(malloc)(size));
}

void *calloc(size_t count, size_t size)
{
    return allocated(NEXT(calloc)(count, size));
}

void *realloc(void *block, size_t size)
{
    void *moved = NEXT(realloc)(block, size);
    return size > 0 ? allocated(moved) : moved;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#endif

static void on_complaint(UNUSED int severity, const char *message)
{
    fprintf(stderr, "weir: %s\n", message);
}

static void on_fatal(UNUSED int status)
{
    _exit(125);
}

void exhaustion_adopt_libevent(void)
{
    event_set_log_callback(on_complaint);
    event_set_fatal_callback(on_fatal);
}
