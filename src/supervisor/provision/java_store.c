/* The format is the one that OpenJDK's sun.security.provider.JavaKeyStore describes. */
#include "supervisor/provision/java_store.h"

#include <endian.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/memory.h"
#include "base/wire.h"

#define MAGIC 0xfeedfeed
#define PASSWORD "changeit"
#define WHITENER "Mighty Aphrodite"

enum { VERSION = 2, TRUSTED_CERTIFICATE = 2 };

static void add_name(Buffer *out, View name)
{
    wire_u16(out, (uint16_t)name.length);
    buffer_add(out, name);
}

static bool add_entry(Buffer *entries, uint32_t number, View base64)
{
    AUTO_FREE unsigned char *der = allocate(base64.length, 1);
    int length = EVP_DecodeBlock(der, (const unsigned char *)base64.data, (int)base64.length);
    if (length <= 0)
        return false;
    length -= view_ends_with(base64, VIEW("=")) + view_ends_with(base64, VIEW("=="));

    AUTO_FREE char *alias = string_format("root-%u", number);
    wire_u32(entries, TRUSTED_CERTIFICATE);
    add_name(entries, view_of(alias));
    wire_u64(entries, 0); /* when it was added */
    add_name(entries, VIEW("X.509"));
    wire_text(entries, (View){(const char *)der, (size_t)length});
    return true;
}

static uint32_t add_entries(Buffer *entries, View bundle)
{
    AUTO_BUFFER Buffer base64 = {0};
    uint32_t count = 0;
    for (View line; view_next(&bundle, '\n', &line);) {
        if (view_ends_with(line, VIEW("\r")))
            line.length--;
        if (view_starts_with(line, VIEW("-----BEGIN ")))
            buffer_truncate(&base64, 0);
        else if (view_starts_with(line, VIEW("-----END CERTIFICATE-----")))
            count += add_entry(entries, count, buffer_view(&base64));
        else
            buffer_add(&base64, line);
    }
    return count;
}

void java_store_write(View bundle, Buffer *store)
{
    buffer_grow(store, bundle.length);

    /* The digest covers the password, in UTF-16, and the whitener, but the file holds neither. */
    for (const char *letter = PASSWORD; *letter; letter++)
        wire_u16(store, (uint16_t)*letter);
    buffer_add(store, VIEW(WHITENER));
    size_t unwritten = buffer_length(store);
    wire_u32(store, MAGIC);
    wire_u32(store, VERSION);
    size_t count_place = buffer_length(store);
    wire_u32(store, 0);
    uint32_t count = htobe32(add_entries(store, bundle));
    memcpy(buffer_data(store) + count_place, &count, sizeof count);

    unsigned char digest[SHA_DIGEST_LENGTH];
    SHA1((const unsigned char *)buffer_data(store), buffer_length(store), digest);
    buffer_add(store, (View){(const char *)digest, sizeof digest});
    buffer_consume(store, unwritten);
}
