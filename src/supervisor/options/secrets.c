/* Keeping the policy's secrets out of what a user gives a sandbox. */
#include <stdlib.h>

#include "base/file.h"
#include "supervisor/options.h"
#include "supervisor/secrets/value.h"
#include "trace/shared_key.h"

/* A shorter secret turns up by chance inside other words. */
enum { DISTINCTIVE_LENGTH = 8 };
enum { TOOL_CALL_ID_LIMIT = 256 };

static const SecretSource *parent_login(const Policy *policy)
{
    const ParentProxy *parent = policy_parent_proxy(policy, NULL);
    return parent ? parent->auth : NULL;
}

bool options_check_variable(const Policy *policy, const char *name, bool from_host, Error *error)
{
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++) {
        const Credential *credential = &credentials[i];
        if (from_host && !credential->expose &&
            (source_is_variable(&credential->from, name) ||
             source_is_variable(&credential->aws.session_token, name)))
            return fail(error, "it holds the secret of the credential %s (%s), which stays outside",
                        credential->name, credential->place);
        if ((credential->env && strcmp(credential->env, name) == 0) ||
            (credential->aws.is_set && (strcmp(name, "AWS_ACCESS_KEY_ID") == 0 ||
                                        strcmp(name, "AWS_SECRET_ACCESS_KEY") == 0)))
            return fail(error, "the sandbox has the %s of the credential %s (%s) there",
                        credential->expose ? "secret" : "placeholder", credential->name,
                        credential->place);
    }
    return !from_host || !source_is_variable(parent_login(policy), name) ||
           fail(error, "it holds the parent proxy's password, which stays outside");
}

/* One that cannot be used stops the run later. A pipe or a command answers once, so it is left. */
static bool peek_at(const SecretSource *source, ValueFormat format, Value *value)
{
    Error ignored;
    AUTO_WIPE Buffer bytes = {0};
    if (!source || !source->name)
        return false;
    if (source->kind == SECRET_FROM_ENV)
        buffer_add(&bytes, view_of(getenv(source->name)));
    else if (source->kind != SECRET_FROM_FILE ||
             !file_read_regular(source->name, LONGEST_SECRET, &bytes, &ignored))
        return false;
    return value_parse(buffer_view(&bytes), (ValueRule){.format = format}, "", value, &ignored);
}

static bool any_holds(const char *const *words, View secret)
{
    for (; *words && secret.length > 0; words++) {
        View word = view_of(*words), name, value;
        view_cut(word, '=', &name, &value);
        if (secret.length >= DISTINCTIVE_LENGTH ? view_contains(word, secret)
                                                : view_equals(value, secret))
            return true;
    }
    return false;
}

static bool any_holds_part(const char *const *words, const SecretSource *source, ValueFormat format)
{
    AUTO_VALUE Value value = {0};
    if (!words[0] || !peek_at(source, format, &value))
        return false;
    SecretParts parts = value_parts(&value, format);
    for (size_t i = 0; i < COUNT(parts.of); i++)
        if (any_holds(words, parts.of[i]))
            return true;
    return false;
}

/* A shell expands "$KEY" before weir sees it, and both the guest and the log would get that. */
bool options_check_words(const Policy *policy, const char *const *words, const char *where,
                         Error *error)
{
    for (const char *const *word = words; *word; word++)
        if (shared_key_is_in(view_of(*word)))
            return fail(error, "%s holds the key that signs the logs, which stays outside", where);
    size_t count;
    const Credential *credentials = policy_credentials(policy, &count);
    for (size_t i = 0; i < count; i++) {
        const Credential *credential = &credentials[i];
        if (!credential->expose &&
            (any_holds_part(words, &credential->from, value_rule_of(credential).format) ||
             any_holds_part(words, &credential->aws.session_token, VALUE_PLAIN)))
            return fail(error,
                        "%s holds the secret of the credential %s (%s), which stays outside; in "
                        "the sandbox, use its placeholder",
                        where, credential->name, credential->place);
    }
    return !any_holds_part(words, parent_login(policy), VALUE_LOGIN) ||
           fail(error, "%s holds the parent proxy's password, which stays outside", where);
}

bool options_check_tool_call(const Policy *policy, const char *id, const char *where, Error *error)
{
    if (view_of(id).length > TOOL_CALL_ID_LIMIT)
        return fail(error, "%s is longer than %d bytes", where, TOOL_CALL_ID_LIMIT);
    return options_check_words(policy, (const char *const[]){id, NULL}, where, error);
}
