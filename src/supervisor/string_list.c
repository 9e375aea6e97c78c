#include "supervisor/string_list.h"

#include <stdlib.h>

#include "base/memory.h"

void string_list_add(StringList *list, const char *string)
{
    list->items = reallocate(list->items, list->count + 2, sizeof(char *));
    list->items[list->count++] = string_copy(view_of(string));
    list->items[list->count] = NULL;
}

void string_list_add_all(StringList *list, const StringList *more)
{
    for (size_t i = 0; i < more->count; i++)
        string_list_add(list, more->items[i]);
}

bool string_list_has(const StringList *list, const char *string)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], string) == 0)
            return true;
    return false;
}

void string_list_free(StringList *list)
{
    while (list->count > 0)
        free(list->items[--list->count]);
    free(list->items);
    list->items = NULL;
}
