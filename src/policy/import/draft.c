#include "policy/import/draft.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "policy/guard.h"
#include "policy/idn.h"
#include "policy/import/source.h"
#include "policy/rule.h"

static const char *format_list(Draft *draft, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static const char *format_list(Draft *draft, const char *format, va_list arguments)
{
    char *printed;
    AUTO_FREE char *text = allocated(vasprintf(&printed, format, arguments) < 0 ? NULL : printed);
    return arena_string(&draft->import->arena, view_of(text));
}

const char *draft_format(Draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(draft, format, arguments);
    va_end(arguments);
    return text;
}

void note(Draft *draft, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = format_list(draft, format, arguments);
    va_end(arguments);
    *APPEND(draft->import->notes, draft->import->note_count) =
        place && place[0] ? draft_format(draft, "%s: %s", place, text) : text;
}

/* Names */

const char *name_pattern(Draft *draft, View text)
{
    if (view_equals(text, VIEW("*")))
        return "*";
    if (text.length > 4 * HOST_LIMIT) /* in UTF-8 */
        return NULL;
    AUTO_BUFFER Buffer ascii = {0};
    text = idn_to_ascii(text, &ascii);
    const char *wildcard = view_starts_with(text, VIEW("*.")) ? "*." : "";
    Host host;
    if (!host_parse(view_after(text, strlen(wildcard)), &host) || host.is_address)
        return NULL;
    return draft_format(draft, "%s%s", wildcard, host.text);
}

const char *covering_pattern(Draft *draft, View text)
{
    const char *pattern = name_pattern(draft, text);
    text = view_after(text, text.length - MIN(text.length, HOST_LIMIT));
    for (View label; !pattern && view_cut(text, '.', &label, &text);) {
        AUTO_FREE char *wider = string_format("*.%.*s", VIEW_ARGS(text));
        pattern = name_pattern(draft, view_of(wider));
    }
    return pattern ? pattern : "*";
}

static bool covers(const char *wide, const char *narrow)
{
    return wide[0] == '*' ? view_ends_with(view_of(narrow), view_of(wide + 1))
                          : strcmp(wide, narrow) == 0;
}

bool patterns_overlap(const char *a, const char *b)
{
    return covers(a, b) || covers(b, a);
}

size_t count_allowing(const Draft *draft, const char *pattern)
{
    size_t count = 0;
    for (size_t i = 0; i < draft->allow_count; i++)
        count += !draft->allow[i].is_off && !draft->allow[i].is_range &&
                 patterns_overlap(draft->allow[i].host, pattern);
    return count;
}

void allow_requests(Draft *draft, const char *host, const char *place, Selection selection)
{
    *APPEND(draft->allow, draft->allow_count) =
        (Entry){.host = host, .place = place, .selection = selection};
}

void deny_requests(Draft *draft, const char *host, const char *place, Selection selection)
{
    *APPEND(draft->deny, draft->deny_count) =
        (Entry){.host = host, .place = place, .selection = selection};
}

/* Text that is no name is not shown: it may be a URL with a password. */
void allow_name(Draft *draft, Value name)
{
    const char *host = name_pattern(draft, text_of(name));
    if (host)
        allow_requests(draft, host, name.place, (Selection){0});
    else if (view_contains(text_of(name), VIEW("*")))
        note(draft, name.place,
             "dropped: weir's wildcard is a whole first label, and that would allow more; list the "
             "hosts");
    else
        note(draft, name.place, "dropped: this is not a host name");
}

/* Ranges */

static Entry range_entry(Draft *draft, Range range, const char *place)
{
    AUTO_BUFFER Buffer text = {0};
    range_format(range, &text);
    draft->mentions_ipv6 |= !address_is_v4(range.first);
    return (Entry){.host = arena_string(&draft->import->arena, buffer_view(&text)),
                   .place = place,
                   .is_range = true};
}

static bool is_aligned(Range range)
{
    return address_equals(range_around(range.first, range.bits).first, range.first);
}

/* The ranges that examples use are closed too, but lead to nobody's network. */
static bool is_private(Range range)
{
    static const Range EXAMPLES[] = {RANGE_V4(192, 0, 2, 0, 24), RANGE_V4(198, 51, 100, 0, 24),
                                     RANGE_V4(203, 0, 113, 0, 24)};
    return guard_refusal(range) && !range_lies_in(range, EXAMPLES, COUNT(EXAMPLES));
}

void allow_range(Draft *draft, Value value)
{
    Range range;
    if (!range_parse(text_of(value), &range)) {
        note(draft, value.place, "dropped: this is not an address or a range");
        return;
    }
    if (!is_aligned(range)) {
        note(draft, value.place, "narrowed to the one address, which does not start its range");
        range.bits = 128;
    }
    if (!guard_can_open(guard_refusal(range))) {
        note(draft, value.place, "dropped: no policy opens link-local or metadata addresses");
        return;
    }
    Entry entry = range_entry(draft, range, value.place);
    entry.is_off = is_private(range);
    if (entry.is_off)
        note(draft, value.place,
             "commented out: %s is not public, so here it would open this host's own network",
             entry.host);
    *APPEND(draft->allow, draft->allow_count) = entry;
}

void deny_range(Draft *draft, Value value)
{
    Range range;
    if (!range_parse(text_of(value), &range)) {
        source_mistake(draft, value,
                       "expected an address or a range, such as 0.0.0.0/0; without this entry the "
                       "policy could allow more");
        return;
    }
    Entry entry = range_entry(draft, range_around(range.first, range.bits), value.place);
    if (!is_aligned(range))
        note(draft, value.place, "read as the whole range, %s", entry.host);
    *APPEND(draft->deny, draft->deny_count) = entry;
}

/* The whole */

void allow_everything(Draft *draft, const char *place)
{
    *APPEND(draft->allow, draft->allow_count) = (Entry){
        .host = "*", .place = place, .is_everything = true, .is_off = draft->has_unknown_key};
    if (draft->has_unknown_key)
        note(
            draft, place,
            "the rule that allows every host is commented out, since a key that weir does not know "
            "may have restricted the sandbox; check --from and the keys");
    else
        note(draft, place, "every public host is allowed; `weir policy learn` can narrow that");
}

void withhold_all(Draft *draft)
{
    for (size_t i = 0; i < draft->allow_count; i++)
        draft->allow[i].is_off = true;
}

/*
 * A list of names that holds "*" allows no address, but weir's "*" does. A deny rule with `paths`
 * stops requests that name an address, and not the names that resolve to it.
 */
static void deny_bare_addresses(Draft *draft, const char *place)
{
    deny_requests(draft, "0.0.0.0/0", place, (Selection){.path = "/**"});
    deny_requests(draft, "::/0", place, (Selection){.path = "/**"});
    note(draft, place,
         "stands for names alone, so requests to bare addresses are denied, listed ones too");
}

static void close_ipv6(Draft *draft)
{
    size_t ranges = 0;
    for (size_t i = 0; i < draft->deny_count; i++)
        ranges += draft->deny[i].is_range;
    if (ranges == 0 || draft->mentions_ipv6)
        return;
    deny_requests(draft, "::/0", NULL, (Selection){0});
    note(draft, NULL,
         "IPv6 is denied: the source denies only IPv4 ranges, whose servers may have IPv6 too");
}

void draft_finish(Draft *draft)
{
    const Entry *every_name = NULL;
    bool has_names = false, has_ranges = false, has_any = false;
    for (size_t i = 0; i < draft->allow_count; i++) {
        const Entry *entry = &draft->allow[i];
        if (entry->is_off)
            continue;
        has_any = true;
        has_ranges |= entry->is_range;
        has_names |= !entry->is_range && !entry->is_everything;
        if (!entry->is_everything && strcmp(entry->host, "*") == 0)
            every_name = entry;
    }
    if (every_name)
        deny_bare_addresses(draft, every_name->place);
    close_ipv6(draft);

    if (has_names && draft->spec.product->names_need_tls)
        note(draft, NULL, "names are allowed over TLS on port 443 alone");
    if (has_ranges)
        note(draft, NULL,
             "a range allows requests to its addresses, not to names that resolve there");
    if (has_any)
        note(draft, NULL,
             "only HTTP and WebSocket pass, on no ports but 80 and 443; for others, add a rule "
             "with `ports` and `protocol`");
    else
        note(draft, NULL, "this policy allows nothing");
}
