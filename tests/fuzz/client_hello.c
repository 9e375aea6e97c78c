/*
 * A connection's first bytes, in pieces: to a host that is passed through, where weir reads the
 * ClientHello itself, or to one where it tells the protocols apart and OpenSSL calls it back.
 */
#include "proxy/tls/client_hello.h"

#include "support/stage.h"

#define PASSED_THROUGH "pinned.example.com"
enum { PORT = 8443 };

static bool names_passed_host(View bytes)
{
    Host name;
    return client_hello_read(bytes, &name) == HELLO_WHOLE &&
           view_equals(host_view(&name), VIEW(PASSED_THROUGH));
}

/* However the bytes are cut, the origin gets them all or is not dialled. */
static void pass_through(View bytes)
{
    stage_send(stage_connect(stage_place(PASSED_THROUGH, PORT), false), bytes);
    bool is_dialled = stage.peer_count > 1;
    REQUIRE(is_dialled == names_passed_host(bytes));
    REQUIRE(!is_dialled || view_equals(buffer_view(&stage.peers[1].heard), bytes));
}

void fuzz(View input)
{
    stage_open(input);
    bool is_opened = fuzz_choose(&input, 2);
    stage.piece_size = fuzz_choose(&input, 256);
    if (is_opened)
        stage_send(stage_connect(stage_place("www.example.com", PORT), false), input);
    else
        pass_through(input);
    stage_close();
}
