/* Reading package clients' settings. A file that is absent or unreadable has none. */
#pragma once

#include "policy/surroundings.h"

/* For the `storage` into which results point, since such files often hold tokens. */
#define AUTO_SETTINGS __attribute__((cleanup(buffer_wipe)))

/* Reads the file whose path is the value of `variable` (NULL for none) and then `rest`. */
View settings_read(const Surroundings *surroundings, const char *variable, View rest,
                   Buffer *storage);

/* The same, for tables of the places where a client looks. */
typedef struct {
    const char *variable, *path;
} SettingsPlace;

static inline View settings_read_at(const Surroundings *surroundings, SettingsPlace place,
                                    Buffer *storage)
{
    return settings_read(surroundings, place.variable, view_of(place.path), storage);
}

/* Takes the next line, without its line end and any blanks before that. */
bool settings_next_line(View *rest, View *line);

/* The last value in an INI text of `key` in `section`, which is "" above the first heading. */
View settings_value(View text, const char *section, const char *key);
