/* Each section is a query, sent as a datagram and then over TCP. Both must get the same answer. */
#include <sys/socket.h>

#include "base/file.h"
#include "proxy/resolver.h"
#include "support/stage.h"
#include "tap/gateway.h"

enum { MOST_QUERIES = 8, HEADER_SIZE = 12, FLAG_ANSWER = 0x8000, ADDRESS_RECORD_SIZE = 16 };

/* RFC 1035, section 4.1. An answer holds nothing but the question and one synthetic address. */
static void check_answer(View query, View answer)
{
    Cursor cursor = cursor_over(answer);
    REQUIRE(view_equals(cursor_bytes(&cursor, 2), view_first(query, 2)));
    REQUIRE(cursor_u16(&cursor) & FLAG_ANSWER);
    size_t questions = cursor_u16(&cursor), addresses = cursor_u16(&cursor);
    REQUIRE(cursor_u32(&cursor) == 0 && questions <= 1 && addresses <= questions);
    View question = cursor_bytes(&cursor, cursor.rest.length - addresses * ADDRESS_RECORD_SIZE);
    REQUIRE(!cursor.failed && (question.length > 0) == questions);
    REQUIRE(view_starts_with(view_after(query, HEADER_SIZE), question));
    if (addresses == 0)
        return;

    cursor_bytes(&cursor, ADDRESS_RECORD_SIZE - sizeof(uint32_t));
    Host host;
    names_recall(&stage.sidecar.names, address_from_v4(cursor_u32(&cursor)), &host);
    REQUIRE(!host.is_address);
    Cursor labels = cursor_over(question);
    for (View name = host_view(&host), label; view_next(&name, '.', &label);)
        REQUIRE(view_equals_caseless(label, cursor_bytes(&labels, cursor_u8(&labels))));
    REQUIRE(cursor_u8(&labels) == 0);
}

/* Adds the answer as TCP frames it. False if there is none. */
static bool ask_by_datagram(const int pair[2], View query, Buffer *answers)
{
    size_t recorded = stage.recorded[RECORD_DNS];
    REQUIRE(send(pair[0], query.data ?: "", query.length, 0) >= 0);
    resolver_serve_datagrams(&stage.sidecar, pair[1]);
    stage_settle();
    REQUIRE(stage.recorded[RECORD_DNS] == recorded + 1);

    char answer[512];
    ssize_t length = recv(pair[0], answer, sizeof answer, MSG_TRUNC);
    if (length < 0)
        return false;
    REQUIRE((size_t)length <= sizeof answer);
    check_answer(query, (View){answer, (size_t)length});
    wire_u16(answers, (uint16_t)length);
    buffer_add(answers, (View){answer, (size_t)length});
    return true;
}

static void ask_both_ways(View input)
{
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair) == 0);
    AUTO_BUFFER Buffer queries = {0}, answers = {0};
    bool is_answered = true;
    for (size_t i = 0; i < MOST_QUERIES && input.length > 0 && is_answered; i++) {
        View query = view_first(fuzz_section(&input), UINT16_MAX);
        is_answered = ask_by_datagram(pair, query, &answers);
        wire_u16(&queries, (uint16_t)query.length);
        buffer_add(&queries, query);
    }
    fd_close(&pair[0]);
    fd_close(&pair[1]);

    Peer *guest = stage_connect(stage_place(GATEWAY_ADDRESS, DNS_PORT), false);
    stage_send(guest, buffer_view(&queries));
    REQUIRE(view_equals(buffer_view(&guest->heard), buffer_view(&answers)));
    stage_send(guest, input); /* with whatever framing it has */
}

void fuzz(View input)
{
    stage_open(input);
    stage.piece_size = fuzz_choose(&input, 256);
    ask_both_ways(input);
    stage_close();
}
