#include "audit/report/extract.h"

#include <stdlib.h>

#include "audit/trail.h"
#include "base/memory.h"

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static void add(NumberSet *set, uint64_t number)
{
    *APPEND(set->numbers, set->count) = number;
}

static void sort(NumberSet *set)
{
    if (set->count > 0)
        qsort(set->numbers, set->count, sizeof *set->numbers, compare);
}

static bool has(const NumberSet *set, uint64_t number)
{
    return set->count > 0 && bsearch(&number, set->numbers, set->count, sizeof number, compare);
}

void extract_add(Extract *extract, const Match *match)
{
    const Links *links = &match->links;
    add(&extract->records, match->seq);
    if (links->process)
        add(&extract->records, links->process);
    if (links->request_record)
        add(&extract->records, links->request_record);
    if (links->call) {
        add(&extract->records, links->call->record);
        add(&extract->records, links->call->asker);
    }
    if (links->command)
        add(&extract->commands, links->command);
}

static bool belongs(void *context, const Match *match)
{
    const Extract *extract = context;
    if (has(&extract->records, match->seq))
        return true;
    switch (match->type) {
    case RECORD_SANDBOX_START:
    case RECORD_SANDBOX_END:
        return true;
    case RECORD_COMMAND_START:
    case RECORD_COMMAND_END:
        return has(&extract->commands, match->links.command);
    case RECORD_RESPONSE:
        return has(&extract->records, match->links.request_record);
    default:
        return false;
    }
}

bool extract_read(Extract *extract, const char *path, bool (*take)(void *, const Match *),
                  void *context, Error *error)
{
    sort(&extract->records);
    sort(&extract->commands);
    Trail *trail = trail_open(path, (TrailOptions){.wants = belongs, .context = extract});
    Match match;
    TrailStatus status;
    do
        status = trail_next(trail, &match, error);
    while (status == TRAIL_DAMAGED || (status == TRAIL_RECORD && take(context, &match)));
    trail_close(trail);
    return status != TRAIL_FAILED;
}

void extract_free(Extract *extract)
{
    free(extract->records.numbers);
    free(extract->commands.numbers);
    *extract = (Extract){0};
}
