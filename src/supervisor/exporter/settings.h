/* Where and how to export, from --otlp and the OTEL_ variables. No message quotes a secret. */
#pragma once

#include "audit/otlp/batch.h"
#include "audit/otlp/resource.h"
#include "base/clock.h"
#include "proxy/http/message.h"

typedef struct {
    Signal signal;
    const char *name; /* of the signal */
    char *address;    /* the whole URL, or NULL if the signal is not exported */
    Url url;          /* points into `address` */
    Head headers;     /* secrets */
    Microseconds timeout;
    bool compresses;
    char *roots, *certificate, *key; /* absolute paths, or NULL */
} Destination;

/* `(ExportSettings){0}` is empty, and exports nothing. */
typedef struct {
    Destination destinations[SIGNAL_COUNT];
    Resource resource;
} ExportSettings;

/* `url`, which may be NULL, takes the place of the variables' endpoints and protocol. */
bool export_settings_read(const char *url, ExportSettings *settings, Error *error) MUST_USE;
void export_settings_free(ExportSettings *settings);
#define AUTO_EXPORT_SETTINGS __attribute__((cleanup(export_settings_free)))

/* The resource alone. */
bool export_resource_read(Resource *resource, Error *error) MUST_USE;

bool export_settings_are_empty(const ExportSettings *settings);

/* Whether `text` has in it a word of a header's value, of at least this length. */
bool destination_shows_in(const Destination *destination, View text, size_t shortest);
