#include "proxy/tls/client_hello.h"

#include "base/buffer.h"
#include "base/cursor.h"

enum {
    RECORD_HANDSHAKE = 22,
    HANDSHAKE_CLIENT_HELLO = 1,
    EXTENSION_SERVER_NAME = 0,
    RANDOM_SIZE = 32,
    LONGEST_HELLO = 32 * KIB, /* a post-quantum one has about 2 KiB */
};

static View vector8(Cursor *cursor)
{
    return cursor_bytes(cursor, cursor_u8(cursor));
}

static View vector16(Cursor *cursor)
{
    return cursor_bytes(cursor, cursor_u16(cursor));
}

/* RFC 6066, section 3. With more than one name, the server might read another than weir did. */
static bool read_server_name(View extension, Host *server_name)
{
    Cursor outer = cursor_over(extension);
    Cursor list = cursor_over(vector16(&outer));
    uint8_t type = cursor_u8(&list);
    View name = vector16(&list);
    return server_name->length == 0 && type == 0 && cursor_finished(&list) &&
           cursor_finished(&outer) && host_parse(name, server_name);
}

/* RFC 8446, section 4.1.2 */
static bool read_hello(View body, Host *server_name)
{
    Cursor cursor = cursor_over(body);
    cursor_bytes(&cursor, sizeof(uint16_t) + RANDOM_SIZE);
    vector8(&cursor);  /* session */
    vector16(&cursor); /* cipher suites */
    vector8(&cursor);  /* compression */
    Cursor extensions = cursor_over(cursor.rest.length > 0 ? vector16(&cursor) : (View){0});
    while (extensions.rest.length > 0) {
        uint16_t type = cursor_u16(&extensions);
        View extension = vector16(&extensions);
        if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, server_name))
            return false;
    }
    return cursor_finished(&cursor) && cursor_finished(&extensions);
}

/* RFC 8446, section 5.1: the message may span any number of records. */
HelloStatus client_hello_read(View bytes, Host *server_name)
{
    *server_name = (Host){0};
    AUTO_BUFFER Buffer message = {0};
    Cursor records = cursor_over(view_first(bytes, LONGEST_HELLO));
    while (records.rest.length > 0) {
        if (cursor_u8(&records) != RECORD_HANDSHAKE)
            return HELLO_MALFORMED;
        cursor_u16(&records);
        buffer_add(&message, vector16(&records));

        Cursor cursor = cursor_over(buffer_view(&message));
        uint32_t type_and_length = cursor_u32(&cursor);
        View body = cursor_bytes(&cursor, type_and_length & 0xffffff);
        if (!cursor.failed)
            return type_and_length >> 24 == HANDSHAKE_CLIENT_HELLO && read_hello(body, server_name)
                       ? HELLO_WHOLE
                       : HELLO_MALFORMED;
    }
    return bytes.length < LONGEST_HELLO ? HELLO_PARTIAL : HELLO_MALFORMED;
}
