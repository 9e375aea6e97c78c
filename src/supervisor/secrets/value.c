#include "supervisor/secrets/value.h"

#include "base/json_read.h"
#include "base/text.h"
#include "policy/registries/timestamp.h"

#define NO_BREAK_SPACE 0xa0

ValueRule value_rule_of(const Credential *credential)
{
    bool has_all_parts = credential->aws.is_set && !credential->aws.key_id;
    return (ValueRule){has_all_parts ? VALUE_AWS_KEYS : VALUE_PLAIN, credential};
}

/* Editors and `echo` add a line end, and some a byte order mark. Neither is part of a secret. */
static View trim(View text)
{
    if (view_starts_with(text, VIEW("\xef\xbb\xbf")))
        text = view_after(text, 3);
    while (text.length > 0 && view_contains(VIEW(" \r\n"), view_after(text, text.length - 1)))
        text.length--;
    while (view_starts_with(text, VIEW(" ")))
        text = view_after(text, 1);
    return text;
}

/* What a copy from a web page or a document brings along would only make the server say no. */
static bool is_visible(View text)
{
    for (uint32_t character; text.length > 0;) {
        size_t length = text_decode(text, &character);
        if (length == 0 || text_is_control(character) || character == NO_BREAK_SPACE)
            return false;
        text = view_after(text, length);
    }
    return true;
}

static bool take_part(Buffer *part, View text, Error *error)
{
    buffer_add(part, text);
    return is_visible(text) || fail(error, "holds a line break or an invisible character; it must "
                                           "be the secret alone, as one line of UTF-8");
}

static bool take_aws_keys(View key_id, View secret, View token, Value *value, Error *error)
{
    if (key_id.length == 0 || secret.length == 0)
        return fail(error, "gives neither KEYID:SECRET[:TOKEN] nor JSON with AccessKeyId and "
                           "SecretAccessKey; for the secret key alone, set `aws: {key_id: ...}`");
    return take_part(&value->key_id, key_id, error) && take_part(&value->secret, secret, error) &&
           take_part(&value->session_token, token, error);
}

/* The AWS SDKs and Tools Reference Guide, "Process credential provider". */
static bool take_aws_object(const JsonValue *root, Value *value, Error *error)
{
    const JsonValue *expiration = json_member(root, "Expiration");
    if (expiration && expiration->kind != JSON_NULL &&
        !(value->expires = parse_timestamp(expiration->text)))
        return fail(error, "has an Expiration that is no time such as 2030-01-01T00:00:00Z");
    return take_aws_keys(json_member_text(root, "AccessKeyId"),
                         json_member_text(root, "SecretAccessKey"),
                         json_member_text(root, "SessionToken"), value, error);
}

static bool parse_aws_keys(View text, Value *value, Error *error)
{
    if (!view_starts_with(text, VIEW("{"))) {
        View key_id, rest, secret, token;
        view_cut(text, ':', &key_id, &rest);
        view_cut(rest, ':', &secret, &token);
        return take_aws_keys(key_id, secret, token, value, error);
    }
    AUTO_JSON_TREE JsonTree tree = {0};
    const JsonValue *root = json_read(&tree, text, error);
    bool taken = root ? take_aws_object(root, value, error) : fail(error, "is not valid JSON");
    buffer_wipe(&tree.texts);
    return taken;
}

static bool parse(View bytes, ValueFormat format, Value *value, Error *error)
{
    View text = trim(bytes);
    if (text.length == 0)
        return fail(error, "is empty");
    if (bytes.length > LONGEST_SECRET)
        return fail(error, "is longer than the limit of %zu bytes", LONGEST_SECRET);
    if (view_starts_with(text, VIEW("\xff\xfe")) || view_starts_with(text, VIEW("\xfe\xff")))
        return fail(error, "is in UTF-16; save it as UTF-8");
    if (format == VALUE_AWS_KEYS)
        return parse_aws_keys(text, value, error);
    if (format == VALUE_LOGIN && !view_contains(text, VIEW(":")))
        return fail(error, "must hold user:password");
    return take_part(&value->secret, text, error);
}

/* An AWS secret key is all random, so it is the key's id by which a test key is known. */
static bool check_match(const Credential *credential, const Value *value, Error *error)
{
    const Buffer *part = buffer_length(&value->key_id) > 0 ? &value->key_id : &value->secret;
    return !credential || credential_accepts(credential, buffer_view(part)) ||
           fail(error, "gives a %s that does not fit `must_match`; is it a production key?",
                part == &value->key_id ? "key id" : "secret");
}

bool value_parse(View bytes, ValueRule rule, const char *subject, Value *value, Error *error)
{
    Error fault;
    return (parse(bytes, rule.format, value, &fault) &&
            check_match(rule.credential, value, &fault)) ||
           fail(error, "%s %s", subject, fault.message);
}

SecretParts value_parts(const Value *value, ValueFormat format)
{
    View secret = buffer_view(&value->secret), user, password = {0};
    if (format == VALUE_LOGIN)
        view_cut(secret, ':', &user, &password);
    return (SecretParts){{secret, buffer_view(&value->session_token), password}};
}

bool value_equals(const Value *a, const Value *b)
{
    return view_equals(buffer_view(&a->secret), buffer_view(&b->secret)) &&
           view_equals(buffer_view(&a->key_id), buffer_view(&b->key_id)) &&
           view_equals(buffer_view(&a->session_token), buffer_view(&b->session_token));
}

void value_wipe(Value *value)
{
    buffer_wipe(&value->secret);
    buffer_wipe(&value->key_id);
    buffer_wipe(&value->session_token);
    value->expires = 0;
}
