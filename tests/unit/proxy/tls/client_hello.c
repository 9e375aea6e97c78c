#include "proxy/tls/client_hello.h"

#include <ctype.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "base/wire.h"
#include "unit.h"

enum { RECORD_HEAD_SIZE = 5, WHOLE_RECORD = 16 * KIB };

/* The handshake message that OpenSSL sends first, without its record's head. */
static void add_real_message(Buffer *out, const char *name)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    BIO *written = BIO_new(BIO_s_mem());
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), written);
    ck_assert(SSL_set_tlsext_host_name(tls, name));
    ck_assert_int_eq(SSL_get_error(tls, SSL_connect(tls)), SSL_ERROR_WANT_READ);
    char *bytes;
    size_t length = (size_t)BIO_get_mem_data(written, &bytes);
    buffer_add(out, view_after((View){bytes, length}, RECORD_HEAD_SIZE));
    SSL_free(tls);
    SSL_CTX_free(context);
}

static void add_vector16(Buffer *out, View bytes)
{
    wire_u16(out, (uint16_t)bytes.length);
    buffer_add(out, bytes);
}

static void add_message(Buffer *out, View extensions)
{
    View start = VIEW("\3\3"
                      "thirty-two bytes, none random..."
                      "\0\0\2\x13\1\1\0");
    wire_u32(out, 1U << 24 | (uint32_t)(start.length + 2 + extensions.length));
    buffer_add(out, start);
    add_vector16(out, extensions);
}

static void add_records(Buffer *out, View message, size_t size)
{
    for (; message.length > 0; message = view_after(message, MIN(size, message.length))) {
        buffer_add(out, VIEW("\x16\3\1"));
        add_vector16(out, view_first(message, size));
    }
}

/* From a copy of the exact size, so that AddressSanitizer sees a read past the end. */
static HelloStatus read_copy(View bytes, Host *name)
{
    char *copy = malloc(MAX(bytes.length, 1));
    ck_assert_ptr_nonnull(copy);
    if (bytes.length > 0)
        memcpy(copy, bytes.data, bytes.length);
    HelloStatus status = client_hello_read((View){copy, bytes.length}, name);
    free(copy);
    return status;
}

static HelloStatus read_message(View message, Host *name)
{
    AUTO_BUFFER Buffer records = {0};
    add_records(&records, message, WHOLE_RECORD);
    return read_copy(buffer_view(&records), name);
}

static const size_t RECORD_SIZES[] = {1, 3, 4, 100, WHOLE_RECORD};

TEST_ROWS(a_hello_is_partial_until_its_last_byte_in_records_of_any_size, COUNT(RECORD_SIZES))
{
    AUTO_BUFFER Buffer message = {0}, records = {0};
    add_real_message(&message, "API.Example.com");
    add_records(&records, buffer_view(&message), RECORD_SIZES[row]);
    Host name;
    size_t length = buffer_length(&records);
    for (size_t cut = 0; cut < length; cut++)
        ck_assert_int_eq(read_copy(view_first(buffer_view(&records), cut), &name), HELLO_PARTIAL);

    buffer_add(&records, VIEW("\x17\3\3 early data"));
    for (size_t cut = length; cut <= buffer_length(&records); cut++) {
        ck_assert_int_eq(read_copy(view_first(buffer_view(&records), cut), &name), HELLO_WHOLE);
        assert_view_eq(host_view(&name), "api.example.com");
    }
}

#define BYTES(literal)               \
    {                                \
        literal, sizeof(literal) - 1 \
    }
#define NAME_A "\0\0\0\6\0\4\0\0\1a"
#define OTHER "\0\x2b\0\2\3\4"

static const struct {
    View extensions;
    const char *name; /* NULL if the hello is malformed */
} EXTENSIONS[] = {
    {BYTES(""), ""},
    {BYTES(OTHER), ""},
    {BYTES(NAME_A), "a"},
    {BYTES(OTHER NAME_A OTHER), "a"},
    {BYTES(NAME_A "\0\0\0\6\0\4\0\0\1b"), NULL},   /* two extensions */
    {BYTES("\0\0\0\12\0\10\0\0\1a\0\0\1b"), NULL}, /* two names in one */
    {BYTES("\0\0\0\12\0\4\0\0\1a\0\0\1b"), NULL},  /* the second after the list */
    {BYTES("\0\0\0\6\0\4\1\0\1a"), NULL},          /* not a host name */
    {BYTES("\0\0\0\5\0\3\0\0\0"), NULL},           /* empty */
    {BYTES("\0\0\0\10\0\6\0\0\3a\0b"), NULL},      /* with a NUL */
    {BYTES("\0\0\0\6\0\4\0\0\2a"), NULL},          /* longer than its list */
    {BYTES(NAME_A "\0\x2b\0\3\3\4"), NULL},        /* the last extension is cut short */
    {BYTES(NAME_A "\0"), NULL},
};

TEST_ROWS(a_hello_has_one_plain_name_or_none, COUNT(EXTENSIONS))
{
    AUTO_BUFFER Buffer message = {0};
    add_message(&message, EXTENSIONS[row].extensions);
    Host name;
    const char *expected = EXTENSIONS[row].name;
    ck_assert_int_eq(read_message(buffer_view(&message), &name),
                     expected ? HELLO_WHOLE : HELLO_MALFORMED);
    if (expected)
        assert_view_eq(host_view(&name), expected);
}

static const View NO_HELLOS[] = {
    BYTES("G"),                            /* refused at the first byte */
    BYTES("\x80\x2e\1\3\1"),               /* SSL 2 */
    BYTES("\x16\3\1\0\4\2\0\0\0"),         /* a ServerHello */
    BYTES("\x16\3\1\0\4\1\0\0\0"),         /* empty */
    BYTES("\x16\3\1\0\1\1\x15\3\1\0\2\1"), /* an alert between its records */
};

TEST_ROWS(other_first_bytes_are_refused, COUNT(NO_HELLOS))
{
    Host name;
    ck_assert_int_eq(read_copy(NO_HELLOS[row], &name), HELLO_MALFORMED);
}

TEST(a_hello_may_fill_more_than_a_record_but_not_go_on_for_ever)
{
    static const char zeros[40 * KIB];
    for (size_t padding = 20 * KIB; padding <= sizeof zeros; padding *= 2) {
        AUTO_BUFFER Buffer extensions = {0}, message = {0};
        wire_u16(&extensions, TLSEXT_TYPE_padding);
        add_vector16(&extensions, (View){zeros, padding});
        buffer_add(&extensions, VIEW(NAME_A));
        add_message(&message, buffer_view(&extensions));
        Host name;
        ck_assert_int_eq(read_message(buffer_view(&message), &name),
                         padding < sizeof zeros ? HELLO_WHOLE : HELLO_MALFORMED);
    }
}

TEST(a_damaged_hello_yields_no_name_that_it_does_not_hold)
{
    AUTO_BUFFER Buffer message = {0};
    add_message(&message, VIEW(OTHER "\0\0\0\13\0\11\0\0\6a.test" OTHER));
    unsigned short seed[3] = {1, 2, 3};
    size_t seen[HELLO_MALFORMED + 1] = {0};
    for (int round = 0; round < 5000; round++) {
        AUTO_BUFFER Buffer records = {0};
        add_records(&records, buffer_view(&message), WHOLE_RECORD);
        size_t length = buffer_length(&records);
        ck_assert_uint_gt(length, 0);
        for (long changes = 1 + nrand48(seed) % 4; changes > 0; changes--) {
            size_t place = (size_t)nrand48(seed) % length;
            buffer_data(&records)[place] = (char)(nrand48(seed) % (round % 2 ? 256 : 8));
        }
        Host name;
        HelloStatus status = read_copy(buffer_view(&records), &name);
        seen[status]++;
        for (size_t i = 0; i < length; i++)
            buffer_data(&records)[i] = (char)tolower((uint8_t)buffer_data(&records)[i]);
        if (status == HELLO_WHOLE && name.length > 0)
            ck_assert(view_contains(buffer_view(&records), host_view(&name)));
    }
    ck_assert(seen[HELLO_WHOLE] && seen[HELLO_PARTIAL] && seen[HELLO_MALFORMED]);
}

TEST_ROWS(a_hello_may_take_32_kib, 2)
{
    enum { FRAMING = 2 * RECORD_HEAD_SIZE + 51, PADDING = 21 };
    static const char ZEROES[32 * KIB];
    View named = VIEW(NAME_A);
    size_t size = 32 * KIB + (size_t)row;
    AUTO_BUFFER Buffer extensions = {0}, message = {0};
    buffer_add(&extensions, named);
    wire_u16(&extensions, PADDING);
    add_vector16(&extensions, (View){ZEROES, size - FRAMING - named.length});
    add_message(&message, buffer_view(&extensions));
    ck_assert_uint_eq(buffer_length(&message) + (size_t)2 * RECORD_HEAD_SIZE, size);
    Host name;
    ck_assert_int_eq(read_message(buffer_view(&message), &name),
                     row ? HELLO_MALFORMED : HELLO_WHOLE);
}
