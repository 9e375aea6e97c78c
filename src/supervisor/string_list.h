/* A list of strings, which it owns. `(StringList){0}` is empty. */
#pragma once

#include "base/common.h"

typedef struct {
    char **items; /* ends in NULL, which `count` leaves out; itself NULL while there are none */
    size_t count;
} StringList;

/* Each adds copies. */
void string_list_add(StringList *list, const char *string);
void string_list_add_all(StringList *list, const StringList *more);

bool string_list_has(const StringList *list, const char *string);

void string_list_free(StringList *list);
#define AUTO_STRING_LIST __attribute__((cleanup(string_list_free)))
