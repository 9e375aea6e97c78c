#include "audit/replay/changes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/text.h"

/* Past GROUP_LIMIT, further subjects share a group for each reason and rule. */
enum { GROUP_LIMIT = 1000, ITEM_LIMIT = 20, TEXT_LIMIT = 400 };

static const struct {
    const char *code, *heading;
} OUTCOMES[] = {
    [OUTCOME_DENIED] = {"deny", "would be refused"},
    [OUTCOME_NO_CREDENTIAL] = {"no_credential", "would go without their credential"},
    [OUTCOME_OBSERVED] = {"observe", "would be let through only by observe mode"},
    [OUTCOME_ALLOWED] = {"allow", "would be allowed"},
    [OUTCOME_UNKNOWN] = {"unknown", "cannot be judged"},
};

static const char *const FORMERLY[] = {
    [OUTCOME_DENIED] = "refused", [OUTCOME_OBSERVED] = "observed", [OUTCOME_ALLOWED] = "allowed"};

typedef struct {
    char *text;    /* "GET https://example.com/a" */
    char *sandbox; /* with `seq`, the first such record */
    uint64_t seq, count;
} Item;

typedef struct {
    Outcome was, now;
    char *reason, *rule, *subject;
    uint64_t count, listed;
    Item *items;
    size_t item_count;
    Buffer key;
} Group;

static char *copy_of(View text)
{
    return string_copy(view_first(text, TEXT_LIMIT));
}

static View key_of(const Change *change, View subject, Buffer *key)
{
    buffer_truncate(key, 0);
    buffer_add_byte(key, (char)change->now);
    buffer_add_byte(key, (char)change->was);
    View parts[] = {change->reason, change->rule, subject};
    for (size_t i = 0; i < COUNT(parts); i++) {
        buffer_add(key, view_first(parts[i], TEXT_LIMIT));
        buffer_add_byte(key, '\0');
    }
    return buffer_view(key);
}

static Group *group_for(Changes *changes, const Change *change)
{
    View subject = change->subject;
    Group *group = table_get(&changes->groups, key_of(change, subject, &changes->scratch));
    if (!group && changes->groups.count >= GROUP_LIMIT) {
        subject = (View){0};
        group = table_get(&changes->groups, key_of(change, subject, &changes->scratch));
    }
    if (group)
        return group;
    group = NEW(Group);
    *group = (Group){.was = change->was,
                     .now = change->now,
                     .reason = copy_of(change->reason),
                     .rule = copy_of(change->rule),
                     .subject = copy_of(subject)};
    table_put(&changes->groups, key_of(change, subject, &group->key), group);
    return group;
}

static void describe(const Match *match, Buffer *out)
{
    View scheme = match_text(match, "scheme"), purl = match_text(match, "purl");
    if (scheme.length == 0 && purl.length > 0) {
        buffer_add(out, purl);
        return;
    }
    if (scheme.length > 0) {
        buffer_add(out, match_text(match, "method"));
        buffer_add_byte(out, ' ');
    }
    match_add_url(match, out);
}

void changes_add(Changes *changes, const Change *change)
{
    ++*(change->now == OUTCOME_UNKNOWN ? &changes->unknown : &changes->changed);
    Group *group = group_for(changes, change);
    group->count++;

    buffer_truncate(&changes->scratch, 0);
    describe(change->match, &changes->scratch);
    if (buffer_length(&changes->scratch) >= TEXT_LIMIT) {
        buffer_truncate(&changes->scratch, TEXT_LIMIT - strlen("..."));
        buffer_add(&changes->scratch, VIEW("..."));
    }
    const char *text = buffer_string(&changes->scratch);
    size_t i = 0;
    while (i < group->item_count && strcmp(group->items[i].text, text) != 0)
        i++;
    if (i == ITEM_LIMIT)
        return;
    if (i == group->item_count)
        *APPEND(group->items, group->item_count) =
            (Item){copy_of(view_of(text)), copy_of(match_text(change->match, "sandbox")),
                   change->match->seq, 0};
    group->items[i].count++;
    group->listed++;
}

static int compare_groups(const void *left, const void *right)
{
    const Group *a = *(const Group *const *)left, *b = *(const Group *const *)right;
    if (a->now != b->now)
        return a->now < b->now ? -1 : 1;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return memcmp(buffer_data(&a->key), buffer_data(&b->key),
                  MIN(buffer_length(&a->key), buffer_length(&b->key)));
}

/* Ends in NULL. */
static Group **sorted_groups(const Changes *changes)
{
    Group **groups = allocate(changes->groups.count + 1, sizeof(Group *));
    size_t position = 0;
    for (size_t i = 0; i < changes->groups.count; i++)
        groups[i] = table_next(&changes->groups, &position);
    qsort(groups, changes->groups.count, sizeof(Group *), compare_groups);
    return groups;
}

static void add_group_text(const Group *group, Buffer *out)
{
    buffer_add(out, VIEW("  "));
    text_add_printable(out, view_of(group->subject[0] ? group->subject : "others"));
    buffer_format(out, ": %" PRIu64 " that %s %s; %s", group->count,
                  group->count == 1 ? "was" : "were", FORMERLY[group->was],
                  group->now == OUTCOME_UNKNOWN ? "the log lacks " : "");
    text_add_printable(out, view_of(group->reason[0] ? group->reason : "allowed"));
    if (group->rule[0]) {
        buffer_add(out, VIEW(" ("));
        text_add_printable(out, view_of(group->rule));
        buffer_add_byte(out, ')');
    }
    buffer_add_byte(out, '\n');
    for (size_t i = 0; i < group->item_count; i++) {
        buffer_format(out, "  %7" PRIu64 "  ", group->items[i].count);
        text_add_printable(out, view_of(group->items[i].text));
        buffer_add_byte(out, '\n');
    }
    if (group->listed < group->count)
        buffer_format(out, "  %7" PRIu64 "  more\n", group->count - group->listed);
}

void changes_add_text(const Changes *changes, Buffer *out)
{
    AUTO_FREE Group **groups = sorted_groups(changes);
    for (size_t i = 0; groups[i]; i++) {
        if (i == 0 || groups[i]->now != groups[i - 1]->now)
            buffer_format(out, "These %s:\n", OUTCOMES[groups[i]->now].heading);
        add_group_text(groups[i], out);
        if (!groups[i + 1] || groups[i + 1]->now != groups[i]->now)
            buffer_add_byte(out, '\n');
    }
    buffer_format(out,
                  "Requests and connections: %" PRIu64 ". Would change: %" PRIu64
                  ". Cannot be judged: %" PRIu64 ". Logs: %" PRIu64,
                  changes->judged, changes->changed, changes->unknown, changes->logs);
    if (changes->troubled_logs > 0)
        buffer_format(out, " (%" PRIu64 " cut, damaged or pruned)", changes->troubled_logs);
    buffer_add(out, VIEW(".\n"));
}

static void add_group_json(const Group *group, Json *json)
{
    json_begin_object(json);
    json_text_if_any(json, "was", view_of(OUTCOMES[group->was].code));
    json_text_if_any(json, "now", view_of(OUTCOMES[group->now].code));
    json_text_if_any(json, group->now == OUTCOME_UNKNOWN ? "lacks" : "reason",
                     view_of(group->reason));
    json_text_if_any(json, "rule", view_of(group->rule));
    bool is_package = view_starts_with(view_of(group->subject), VIEW("pkg:"));
    json_text_if_any(json, is_package ? "package" : "host", view_of(group->subject));
    json_number(json_key(json, "count"), group->count);
    json_number(json_key(json, "omitted"), group->count - group->listed);
    json_begin_array(json_key(json, "requests"));
    for (const Item *item = group->items; item < group->items + group->item_count; item++) {
        json_begin_object(json);
        json_text_if_any(json, "request", view_of(item->text));
        json_number(json_key(json, "count"), item->count);
        json_text_if_any(json, "sandbox", view_of(item->sandbox));
        json_number(json_key(json, "seq"), item->seq);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void changes_add_json(const Changes *changes, Buffer *out)
{
    Json json = json_onto(out);
    json_begin_object(&json);
    json_number(json_key(&json, "logs"), changes->logs);
    json_number(json_key(&json, "damaged"), changes->troubled_logs);
    json_number(json_key(&json, "total"), changes->judged);
    json_number(json_key(&json, "changed"), changes->changed);
    json_number(json_key(&json, "unknown"), changes->unknown);
    json_begin_array(json_key(&json, "groups"));
    AUTO_FREE Group **groups = sorted_groups(changes);
    for (size_t i = 0; groups[i]; i++)
        add_group_json(groups[i], &json);
    json_end_array(&json);
    json_end_object(&json);
    buffer_add_byte(out, '\n');
}

void changes_free(Changes *changes)
{
    size_t position = 0;
    for (Group *group; (group = table_next(&changes->groups, &position));) {
        for (size_t i = 0; i < group->item_count; i++) {
            free(group->items[i].text);
            free(group->items[i].sandbox);
        }
        free(group->items);
        free(group->reason);
        free(group->rule);
        free(group->subject);
        buffer_free(&group->key);
        free(group);
    }
    table_free(&changes->groups);
    buffer_free(&changes->scratch);
}
