#include "policy/credentials/credential.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <regex.h>

#include "base/units.h"
#include "policy/credentials/scopes.h"

bool credential_accepts(const Credential *credential, View secret)
{
    const char *pattern = credential->must_match;
    if (!pattern)
        return true;
    AUTO_WIPE Buffer text = {0};
    buffer_reserve(&text, secret.length + 1);
    buffer_add(&text, secret);
    if (pattern[0] != '^')
        return strpbrk(pattern, "*?[") ? fnmatch(pattern, buffer_string(&text), 0) == 0
                                       : view_starts_with(secret, view_of(pattern));
    regex_t expression;
    if (regcomp(&expression, pattern, REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool matches = regexec(&expression, buffer_string(&text), 0, NULL, 0) == 0;
    regfree(&expression);
    return matches;
}

void credential_describe_forms(const Credential *credential, Buffer *out)
{
    size_t start = buffer_length(out);
    for (size_t i = 0; i < LENGTH(credential->header); i++)
        buffer_format(out, "%s, ", credential->header->items[i].name);
    if (credential->basic.is_set)
        buffer_add(out, VIEW("a Basic login, "));
    for (size_t i = 0; i < LENGTH(credential->query); i++)
        buffer_format(out, "the parameter %s, ", credential->query->items[i]);
    if (credential->aws.is_set)
        buffer_add(out, VIEW("an AWS signature, "));
    if (buffer_length(out) > start)
        buffer_truncate(out, buffer_length(out) - strlen(", "));
}

static void add_choices(Buffer *out, const char *before, const Strings *choices, const char *after)
{
    for (size_t i = 0; i < LENGTH(choices); i++)
        buffer_format(out, "%s%s%s", i == 0 ? before : " or ", choices->items[i],
                      i + 1 == choices->count ? after : "");
}

void credential_describe_scope(const Credential *credential, Buffer *out)
{
    enum { MOST_SHOWN = 4 };
    size_t count = LENGTH(credential->scope);
    for (size_t i = 0; i < MIN(count, MOST_SHOWN); i++) {
        const Rule *rule = &credential->scope->items[i];
        buffer_add(out, view_of(i > 0 ? "; " : ""));
        add_choices(out, "", rule->methods, " ");
        buffer_add(out, view_of(rule->host.text));
        for (size_t j = 0; j < LENGTH(rule->ports); j++)
            buffer_format(out, "%s%u", j == 0 ? ":" : " or ", rule->ports->items[j]);
        add_choices(out, " ", rule->paths, "");
    }
    if (count > MOST_SHOWN)
        buffer_format(out, "; and %zu more", count - MOST_SHOWN);
}

void credential_describe_limits(const Credential *credential, Buffer *out)
{
    if (credential->ttl > 0)
        buffer_format(out, "; ttl %s", duration_text(credential->ttl).text);
    if (credential->uses > 0)
        buffer_format(out, "; uses %" PRIu64, credential->uses);
    if (credential->rate.count > 0)
        buffer_format(out, "; rate %" PRIu64 " in %s", credential->rate.count,
                      duration_text(credential->rate.period).text);
}

bool credential_reaches(const Policy *policy, const Credential *credential, const Host *host)
{
    Matches matches;
    if (credential)
        scopes_find(policy, credential, host, &matches);
    else
        index_find(&policy->scopes, host, &matches);
    return matches.count > 0;
}
