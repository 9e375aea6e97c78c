#include "policy/loading/suggest.h"

#include "base/buffer.h"

/* Insertions, deletions and replacements that turn one into the other, ignoring case. */
static size_t edit_distance(View word, View name)
{
    size_t row[LONGEST_WORD + 1];
    name = view_first(name, LONGEST_WORD);
    for (size_t j = 0; j <= name.length; j++)
        row[j] = j;
    for (size_t i = 0; i < word.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < name.length; j++) {
            size_t replaced = diagonal + (ascii_lower(word.data[i]) != ascii_lower(name.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
        }
    }
    return row[name.length];
}

bool suggest(View word, const char *const *names, Error *error)
{
    AUTO_BUFFER Buffer all = {0};
    const char *closest = NULL;
    size_t least = word.length > 3 ? 3 : 2;
    for (size_t i = 0; names[i]; i++) {
        size_t distance = edit_distance(view_first(word, 2 * LONGEST_WORD), view_of(names[i]));
        if (distance < least) {
            least = distance;
            closest = names[i];
        }
        buffer_format(&all, "%s%s", i == 0 ? "" : names[i + 1] ? ", " : " or ", names[i]);
    }
    if (closest)
        return fail(error, "%s; did you mean `%s`?", error->message, closest);
    return fail(error, "%s; expected %s", error->message, buffer_string(&all));
}

int choose_name(View text, const char *const *names, Error *error)
{
    for (int i = 0; names[i]; i++)
        if (view_equals_caseless(text, view_of(names[i])))
            return i;
    fail(error, "\"%.*s\" is not known to this version", VIEW_ARGS(view_first(text, LONGEST_WORD)));
    suggest(text, names, error);
    return -1;
}
