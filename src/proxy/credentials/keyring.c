#include "proxy/credentials/keyring.h"

#include <stdlib.h>

#include "base/memory.h"

Keyring *keyring_new(Loop *loop, Channel *supervisor, Tallies *tallies, Microseconds age)
{
    Keyring *keyring = NEW(Keyring);
    *keyring = (Keyring){.loop = loop,
                         .supervisor = supervisor,
                         .tallies = tallies,
                         .started = loop->now - age,
                         .redactor = redactor_new()};
    return keyring;
}

static void secret_free(Secret *secret)
{
    buffer_wipe(&secret->value);
    buffer_wipe(&secret->key_id);
    buffer_wipe(&secret->session_token);
    free((char *)secret->remnant.name);
    free(secret->placeholder);
    free(secret->fault);
    free(secret);
}

void keyring_free(Keyring *keyring)
{
    for (size_t i = 0; i < keyring->total; i++)
        secret_free(keyring->secrets[i]);
    size_t position = 0;
    for (Rules *rules; (rules = table_next(&keyring->once_scoped_by_text, &position));) {
        free((char *)rules->items[0].host.text);
        free((Range *)rules->items[0].host.range);
        free(rules);
    }
    table_free(&keyring->once_scoped_by_text);
    index_free(&keyring->once_scoped);
    redactor_free(keyring->redactor);
    redactor_free(keyring->earned);
    free(keyring->secrets);
    free(keyring);
}

/* True if that changed it. */
static bool replace(Buffer *part, View value)
{
    if (view_equals(buffer_view(part), value))
        return false;
    buffer_wipe(part);
    buffer_add(part, value);
    return true;
}

bool keyring_update(Keyring *keyring, Cursor *payload)
{
    size_t index = cursor_u32(payload);
    if (index >= keyring->count)
        return false;
    Secret *secret = keyring->secrets[index];
    SecretState state = cursor_u8(payload);
    /* Or any guest that can draw a 401 could make all requests wait for the source. */
    if (state == SECRET_PENDING && secret->doubts_answered < secret->doubts_sent)
        return cursor_finished(payload);
    secret->state = state;
    if (secret->state == SECRET_READY) {
        bool changed = replace(&secret->value, cursor_text(payload));
        changed |= replace(&secret->key_id, cursor_text(payload));
        changed |= replace(&secret->session_token, cursor_text(payload));
        secret->generation += changed;
        if (!secret->credential->expose) {
            redactor_add(keyring->redactor, buffer_view(&secret->value));
            redactor_add(keyring->redactor, buffer_view(&secret->key_id));
            redactor_add(keyring->redactor, buffer_view(&secret->session_token));
        }
    } else if (secret->state == SECRET_FAILED) {
        free(secret->fault);
        secret->fault = string_copy(cursor_text(payload));
    }
    if (secret->state != SECRET_PENDING) {
        secret->doubts_answered = secret->doubts_sent;
        if (secret->is_doubted_again)
            keyring_doubt(keyring, secret);
    }
    waiters_wake(keyring->loop, &secret->waiters);
    return cursor_finished(payload);
}

/* One doubt is on its way at a time. Its answer may predate a later 401, which needs another. */
uint64_t keyring_doubt(Keyring *keyring, Secret *secret)
{
    secret->is_doubted_again = secret->doubts_answered < secret->doubts_sent;
    if (secret->is_doubted_again)
        return secret->doubts_sent + 1;
    wire_u32(channel_begin(keyring->supervisor, TO_SUPERVISOR_DOUBT), secret->position);
    channel_send(keyring->supervisor);
    return ++secret->doubts_sent;
}
