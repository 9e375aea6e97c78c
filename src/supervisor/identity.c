#include "supervisor/identity.h"

#include "base/encoding.h"
#include "proxy/tls/authority.h"
#include "tap/names.h"

bool identity_create(Identity *identity, const char *sandbox, View seed, Error *error)
{
    Authority authority;
    identity->began = clock_wall();
    if (!authority_create(&authority, sandbox, identity->began, error))
        return false;
    authority_export(&authority, &identity->authority);
    authority_add_pem(&authority, &identity->certificate);
    authority_free(&authority);
    buffer_add(&identity->seed, seed);
    return true;
}

bool identity_set_names(Identity *identity, View names, Error *error)
{
    Names parsed = {0};
    bool is_sound = names_import(&parsed, names, error);
    if (is_sound) {
        buffer_truncate(&identity->names, 0);
        names_export(&parsed, &identity->names);
    }
    names_free(&parsed);
    return is_sound;
}

static void write_base64(Json *json, const Buffer *bytes)
{
    AUTO_WIPE Buffer text = {0};
    base64_add(&text, buffer_view(bytes));
    json_string(json, buffer_view(&text));
}

void identity_write(const Identity *identity, Json *json)
{
    json_begin_object(json);
    write_base64(json_key(json, "authority"), &identity->authority);
    write_base64(json_key(json, "seed"), &identity->seed);
    json_string(json_key(json, "names"), buffer_view(&identity->names));
    json_number(json_key(json, "began_us"), (uint64_t)identity->began);
    json_end_object(json);
}

bool identity_read(Identity *identity, const JsonValue *object, Error *error)
{
    Authority authority;
    base64_decode(&identity->authority, json_member_text(object, "authority"));
    if (!authority_import(&authority, buffer_view(&identity->authority), error))
        return false;
    authority_add_pem(&authority, &identity->certificate);
    authority_free(&authority);
    base64_decode(&identity->seed, json_member_text(object, "seed"));
    identity->began = (Microseconds)json_member_number(object, "began_us");
    return (identity->began > 0 || fail(error, "it does not say when its credentials began")) &&
           identity_set_names(identity, json_member_text(object, "names"), error);
}

void identity_free(Identity *identity)
{
    buffer_wipe(&identity->authority);
    buffer_free(&identity->certificate);
    buffer_free(&identity->seed);
    buffer_free(&identity->names);
}
