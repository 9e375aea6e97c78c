#include "proxy/credentials/handouts.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/memory.h"
#include "base/random.h"
#include "base/redactor.h"
#include "policy/registries/resource.h"
#include "trace/hash.h"

#define KEPT_LIMIT (4 * MIB)
#define REMEMBERED_LIMIT (2 * MIB)

/* The redactor forgets nothing, and some sites set a new cookie with each response. */
#define SCRUBBED_LIMIT MIB
#define LEAST_COST KIB
enum { SHORTEST_SCRUBBED = 16 }; /* a shorter value may well be a word that pages use */

typedef struct Handouts {
    Cache kept, remembered;
    uint8_t key[32];
    size_t scrubbed;
} Handouts;

static Handouts *handouts_of(Sidecar *sidecar)
{
    if (!sidecar->handouts) {
        sidecar->handouts = NEW(Handouts);
        random_fill(sidecar->handouts->key, sizeof sidecar->handouts->key);
    }
    return sidecar->handouts;
}

/* Random to the guest, but the same for the same item, which thus takes no more room. */
static void derive(const Handouts *handouts, const Item *item, View earners, char *stand_in)
{
    const View parts[] = {item->place, earners, item->name, item->value};
    AUTO_WIPE Buffer text = {0};
    for (size_t i = 0; i < COUNT(parts); i++) {
        buffer_add_byte(&text, '\0');
        buffer_add(&text, parts[i]);
    }
    uint8_t digest[EVP_MAX_MD_SIZE];
    const uint8_t *bytes =
        allocated(HMAC(EVP_sha256(), handouts->key, sizeof handouts->key,
                       (const uint8_t *)buffer_data(&text), buffer_length(&text), digest, NULL));
    hex_encode(stpcpy(stand_in, STAND_IN_PREFIX), bytes, STAND_IN_DIGITS / 2);
    stand_in[STAND_IN_SIZE - 1] = '\0';
}

static void forget(CacheEntry *entry)
{
    OPENSSL_clear_free(entry, entry->size);
}

static Handout *handout_new(const char *stand_in, size_t size)
{
    Handout *handout = allocated(OPENSSL_zalloc(size));
    memcpy(handout->stand_in, stand_in, STAND_IN_SIZE);
    handout->entry = (CacheEntry){view_of(handout->stand_in), INT64_MAX, .forget = forget};
    return handout;
}

static Handout *find(Cache *cache, View stand_in)
{
    CacheEntry *entry = cache_find(cache, stand_in, 0);
    if (entry)
        cache_touch(cache, entry);
    return (Handout *)entry;
}

static View copy_to(char **place, View text)
{
    View copy = {*place, text.length};
    if (text.length > 0)
        *place = mempcpy(*place, text.data, text.length);
    return copy;
}

static void scrub_from_now_on(Sidecar *sidecar, View value)
{
    Handouts *handouts = sidecar->handouts;
    if (value.length < SHORTEST_SCRUBBED || handouts->scrubbed + value.length > SCRUBBED_LIMIT)
        return;
    handouts->scrubbed += MAX(value.length, LEAST_COST);
    Keyring *keyring = sidecar->keyring;
    keyring->earned = keyring->earned ?: redactor_new();
    redactor_add(keyring->earned, value);
}

const Handout *handouts_keep(const Exchange *exchange, const Item *item, const Site *site)
{
    Handouts *handouts = handouts_of(exchange->sidecar);
    char stand_in[STAND_IN_SIZE];
    derive(handouts, item, buffer_view(&exchange->credentials), stand_in);
    Handout *handout = find(&handouts->kept, view_of(stand_in));
    if (handout)
        return handout;

    const Uses *uses = exchange->uses;
    size_t size = sizeof *handout + uses->count * sizeof(Secret *) + item->place.length +
                  item->name.length + item->value.length;
    handout = handout_new(stand_in, size);
    handout->site = site;
    handout->is_foreign = exchange->has_foreign_credential;
    for (size_t i = 0; i < uses->count; i++)
        if (uses_is_first(uses, i))
            handout->earners[handout->earner_count++] = uses->items[i].secret;
    char *text = (char *)(handout->earners + uses->count);
    handout->item.place = copy_to(&text, item->place);
    handout->item.name = copy_to(&text, item->name);
    handout->item.value = copy_to(&text, item->value);
    cache_put(&handouts->kept, &handout->entry, size, KEPT_LIMIT, 0);
    scrub_from_now_on(exchange->sidecar, without_quotes(item->value));
    return handout;
}

const Handout *handouts_find(Sidecar *sidecar, View text)
{
    return sidecar->handouts ? find(&sidecar->handouts->kept, text) : NULL;
}

bool handouts_vouch_for(Sidecar *sidecar, View text)
{
    const Handout *handout = handouts_find(sidecar, text);
    return handout && !handout->is_foreign;
}

void handouts_remember(Sidecar *sidecar, const Item *item)
{
    Handouts *handouts = handouts_of(sidecar);
    char digest[STAND_IN_SIZE];
    derive(handouts, item, (View){0}, digest);
    cache_put(&handouts->remembered, &handout_new(digest, sizeof(Handout))->entry, sizeof(Handout),
              REMEMBERED_LIMIT, 0);
}

bool handouts_recall(Sidecar *sidecar, const Item *item)
{
    if (!sidecar->handouts)
        return false;
    char digest[STAND_IN_SIZE];
    derive(sidecar->handouts, item, (View){0}, digest);
    return find(&sidecar->handouts->remembered, view_of(digest)) != NULL;
}

void handout_add_uses(const Handout *handout, Exchange *exchange, const Form *form,
                      const char *field)
{
    for (size_t i = 0; i < handout->earner_count; i++)
        exchange->uses = uses_add(exchange->uses, (Use){.secret = handout->earners[i],
                                                        .form = form,
                                                        .field = field,
                                                        .room = handout->item.value.length});
}

/* A cookie is held to its earners' scopes at each use. A token is not, and ends with a scope. */
static bool stays(CacheEntry *entry, void *sidecar)
{
    Handout *handout = (Handout *)entry;
    for (size_t i = 0; i < handout->earner_count; i++)
        if (secret_is_withdrawn(handout->earners[i]) ||
            (handout->site && handout->earners[i]->has_other_scope))
            return false;
    if (!handout->site)
        return true;
    handout->site = site_counterpart(((const Sidecar *)sidecar)->policy, handout->site);
    return handout->site != NULL;
}

void handouts_follow(Sidecar *sidecar)
{
    if (sidecar->handouts)
        cache_sift(&sidecar->handouts->kept, stays, sidecar);
}

void handouts_free(Handouts *handouts)
{
    if (!handouts)
        return;
    cache_free(&handouts->kept);
    cache_free(&handouts->remembered);
    OPENSSL_clear_free(handouts, sizeof *handouts);
}
