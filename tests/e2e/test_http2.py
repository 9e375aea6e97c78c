"""HTTP/2 on either side of weir, and what becomes of a peer that breaks it."""

import contextlib
import ssl
import struct
import time

import pytest

from rig import (ACK, BLOCK, CANCEL, CONTINUATION, DATA, END_HEADERS, END_STREAM, HEADERS, HOST,
                 HTTP_1_1_REQUIRED, INTERNAL_ERROR, PING, PUSH_PROMISE, REFUSED_STREAM, SETTINGS,
                 WINDOW_UPDATE, Cut, fixture, frame)

rig = pytest.fixture(fixture, name="rig")

H1 = "http/1.1"
WITH_HTTP2 = [("h2", "h2"), ("h2", H1), (H1, "h2")]
with_http2 = pytest.mark.parametrize("near, far", WITH_HTTP2)
every_pair = pytest.mark.parametrize("near, far", [*WITH_HTTP2, (H1, H1), ("h2c", "h2c")])
HELLO = (200, b"hello")


def assert_serves(client, server):
    asked = client.request("/sound")
    served = server.accept()
    assert served.head.get(":path") == "/sound"
    served.answer()
    assert asked.result() == HELLO


def connected(rig, near="h2", far="h2", **policy):
    """A client, the connection to the origin that its first request made, and the origin."""
    client, origin = rig.pair(near, far, **policy)
    asked = client.request("/first")
    server = origin.accept()
    server.accept().answer()
    assert asked.result() == HELLO
    return client, server, origin


def outcome(exchange):
    """The reason of weir's refusal, "cut", or the status of a whole response."""
    try:
        head = exchange.read_head()
        exchange.read_all()
    except Cut:
        return "cut"
    return head.get("weir-reason") or head.status


@every_pair
def test_rules_and_records_are_the_same_in_every_version(rig, near, far):
    client, server, _ = connected(
        rig, near, far, allow=[{"host": HOST, "methods": ["GET", "POST"]}],
        deny=[{"host": HOST, "paths": ["/admin/**"]}])
    assert outcome(client.request("/admin/keys")) == "denied"
    assert outcome(client.request("/admin/x/../keys")) in ("denied", "ambiguous_path")
    assert outcome(client.request("/", method="DELETE")) == "method_not_allowed"
    assert outcome(client.request("/", [(":authority", "outsider.test")])) == "host_mismatch"

    asked = client.post("/things?token=hidden", [("x-note", "kept")]).send(b"abc").end()
    served = server.accept()
    assert [served.head.get(name) for name in (":method", ":authority", ":path", "x-note")] == [
        "POST", HOST, "/things?token=hidden", "kept"]
    assert served.read_all() == b"abc"
    served.answer()
    assert asked.result() == HELLO

    request = rig.record("request", path="/things", verdict="allow", method="POST", host=HOST)
    assert (request.protocol, request.scheme) == (("h2", "http") if near == "h2c"
                                                  else (near, "https"))
    rig.record("response", request=request.request, status=200, bytes_sent=3, bytes_received=5)
    assert len(rig.run.records("request", verdict="deny")) == 4
    assert "hidden" not in rig.run.log.read_text()


def test_a_method_in_lower_case_does_not_escape_a_deny_rule(rig):
    client, server, _ = connected(rig, deny=[{"host": HOST, "methods": ["DELETE"]}])
    asked = client.request(method="delete")
    assert_serves(client, server)
    assert outcome(asked) in ("denied", "malformed")


@every_pair
def test_a_credential_goes_only_to_its_scope_and_under_tls(rig, near, far):
    client, server, _ = connected(rig, near, far, env={"KEY": "the-real-secret"}, credentials=[{
        "name": "key", "from": {"env": "KEY"}, "env": "KEY", "header": "Authorization: Bearer {}",
        "scope": [{"host": HOST, "paths": ["/in"]}]}])
    held = "Bearer " + rig.guest.env["KEY"]
    asked = client.request("/in", [("authorization", held)])
    if near == "h2c":
        assert outcome(asked) == "credential_misuse"
    else:
        served = server.accept()
        assert served.head.all("authorization") == ["Bearer the-real-secret"]
        served.answer()
        assert asked.result() == HELLO
    assert outcome(client.request("/out", [("authorization", held)])) == "credential_misuse"
    assert rig.record("request", path="/in").credential == "key"
    assert "the-real-secret" not in held + rig.run.log.read_text()


@with_http2
def test_bodies_stream_both_ways_piece_by_piece_and_end_in_trailers(rig, near, far):
    client, server, _ = connected(rig, near, far)
    asked = client.post(fields=[("te", "trailers")])
    served = server.accept().respond(200, [("content-type", "text/event-stream")])
    assert served.head.get("te") == "trailers"
    assert asked.read_head().status == 200
    for event in b"data: 1\n\n", b"data: 2\n\n":
        asked.send(event)
        assert served.read(len(event)) == event
        served.send(event)
        assert asked.read(len(event)) == event
    asked.end([("x-sum", "1")])
    assert (served.read_all(), served.trailers) == (b"", [("x-sum", "1")])
    served.end([("grpc-status", "0")])
    assert (asked.read_all(), asked.trailers) == (b"", [("grpc-status", "0")])


@with_http2
def test_interim_replies_come_before_the_final_one(rig, near, far):
    client, server, _ = connected(rig, near, far)
    asked = client.post(fields=[("expect", "100-continue"), ("content-length", "3")])
    served = server.accept()
    if served.head.get("expect"):
        served.respond(100)
    assert asked.read_head().status == 100
    asked.send(b"abc").end()
    assert served.read_all() == b"abc"
    served.respond(103, [("link", "</a.css>")])
    hints = asked.read_head()
    assert (hints.status, hints.get("link")) == (103, "</a.css>")
    served.answer()
    assert asked.result() == HELLO


@with_http2
def test_replies_without_a_body_keep_their_length_and_the_connection(rig, near, far):
    client, server, _ = connected(rig, near, far)
    for method, status, length in [("HEAD", 200, "1234"), ("HEAD", 200, ""), ("GET", 204, ""),
                                   ("GET", 304, "1234"), ("GET", 304, ""), ("GET", 200, "0")]:
        asked = client.request(method=method)
        server.accept().respond(status, [("content-length", length)] * bool(length), end=True)
        head = asked.read_head()
        assert (head.status, head.get("content-length"), asked.read_all()) == (status, length, b"")
    assert_serves(client, server)


def test_cookies_are_joined_for_http1_and_its_hop_fields_are_dropped(rig):
    client, server, _ = connected(rig, "h2", H1)
    asked = client.request(fields=[("cookie", "a=1"), ("x-between", "1"), ("cookie", "b=2")])
    served = server.accept()
    assert served.head.all("cookie") == ["a=1; b=2"]
    served.respond(200, [("Connection", "X-Hop"), ("X-Hop", "1"), ("Keep-Alive", "timeout=5"),
                         ("X-Mixed-Case", "1")]).end()
    assert asked.read_head() == [(":status", "200"), ("x-mixed-case", "1")]


@with_http2
def test_set_cookie_fields_stay_apart_in_a_large_head(rig, near, far):
    client, server, _ = connected(rig, near, far)
    cookies = [f"{name}={name * 9000}; Expires=Thu, 01 Jan 2099 00:00:00 GMT" for name in "abc"]
    asked = client.request()
    server.accept().respond(200, [("set-cookie", cookie) for cookie in cookies]).end()
    assert asked.read_head().all("set-cookie") == cookies


@with_http2
def test_a_slow_reader_slows_the_sender_in_either_direction(rig, near, far):
    client, server, _ = connected(rig, near, far)
    asked = client.post()
    served = server.accept()
    sent = rig.push_until_stalled(asked, served)
    asked.end()
    assert served.read_all() == b""
    served.respond()
    asked.read_head()
    received = rig.push_until_stalled(served, asked)
    served.end()
    assert asked.read_all() == b""
    rig.record("response", status=200, bytes_sent=sent, bytes_received=received)


def fill_window(sender):
    while sender.room() > 0:
        sender.send(BLOCK[:sender.room()])
        sender.connection.ping()
        sender.connection.ping()  # a window update may follow the first answer


def test_a_stalled_stream_holds_up_no_other(rig):
    client, server, _ = connected(rig)
    asked = client.post()
    served = server.accept().respond()
    fill_window(asked)
    fill_window(served)
    assert_serves(client, server)


def test_a_window_that_was_withheld_for_want_of_memory_opens_again(rig):
    client, server, _ = connected(rig, limits={"buffers": "32M"})
    ballast = []
    for _ in range(60):
        ballast.append(client.request())
        fill_window(server.accept().respond())
    asked = client.request()
    served = server.accept().respond().send(bytes(65535))  # which fills the client's window
    asked.hold(65535)
    assert (asked.read_head().status, asked.read(2)) == (200, bytes(2))
    served.send(bytes(2))  # fills it again, and brings on the update that was nearly due
    rig.guest.settle()
    server.ping()
    withheld = served.room() - 1
    served.send(BLOCK[:withheld])
    server.ping()
    for each in ballast:
        each.cut()
    rig.guest.settle()
    served.send(b"!")
    server.ping()
    reading = rig.meanwhile(asked.read_all)
    served.send(BLOCK).end()
    assert reading.result() == bytes(65535) + BLOCK[:withheld] + b"!" + BLOCK


@pytest.mark.parametrize("buffers", ["256M", "8M"])
def test_many_large_bodies_share_one_connection(weir, origin, buffers):
    origin.serve("/large", BLOCK * 2)
    weir.policy(allow=[{"host": "api.test"}], limits={"buffers": buffers})
    run = weir.shell("""
        curl="curl -sS --fail --http2 --parallel --max-time 60"
        $curl -o '/tmp/#1' 'https://api.test/large?[1-24]' &&
        $curl -T '/tmp/[1-24]' https://api.test/upload/many/ &&
        $curl -o '/tmp/#1' 'https://api.test/upload/many/[1-24]' && cat /tmp/[0-9]* | wc -c
    """).ok()
    assert int(run.stdout) == 24 * len(BLOCK) * 2
    assert {request.protocol for request in origin.requests()} == {"HTTP/2.0"}


def test_as_many_streams_as_the_limit_are_open_at_once(rig):
    client, server, _ = connected(rig)
    asked = [client.request(f"/{number}") for number in range(256)]
    for served in reversed([server.accept() for _ in asked]):
        served.answer(served.head.get(":path").encode())
    assert [each.read_head() and each.read_all() for each in asked] == [
        b"/%d" % number for number in range(256)]


def test_an_origin_that_takes_one_stream_gets_more_connections(rig):
    client, origin = rig.pair("h2", "h2")
    asked = [client.request() for _ in range(6)]
    waiting = []
    for _ in asked:
        server = origin.accept(streams=1)
        waiting.append(server.accept())
        server.ping()
        for surplus in list(server.exchanges.values())[1:]:
            surplus.cut(REFUSED_STREAM)
    for served in waiting:
        served.answer()
    assert [each.result() for each in asked] == [HELLO] * 6


@pytest.mark.parametrize("how", ["refused", "goaway", "http1_required"])
def test_a_request_that_the_origin_did_not_process_is_sent_again(rig, how):
    client, server, origin = connected(rig)
    asked = client.post("/again").send(b"abc").end([("x-sum", "1")])
    served = server.accept()
    served.read_all()
    if how == "goaway":
        server.go_away(last=1)
    else:
        served.cut(REFUSED_STREAM if how == "refused" else HTTP_1_1_REQUIRED)
    served = (server if how == "refused" else origin.accept()).accept()
    assert (served.read_all(), served.trailers) == (b"abc", [("x-sum", "1")])
    served.answer()
    assert asked.result() == HELLO
    assert len(rig.run.records("request", path="/again")) == 1


def test_an_origin_that_always_refuses_is_given_up(rig):
    client, server, _ = connected(rig)
    asked = client.request()
    for _ in range(4):
        server.accept().cut(REFUSED_STREAM)
    assert outcome(asked) == "upstream_closed"
    assert_serves(client, server)


def test_a_stream_that_goaway_covers_is_finished(rig):
    client, server, origin = connected(rig)
    early = client.request()
    served = server.accept()
    server.go_away(last=served.number)
    server.ping()
    late = client.request()
    origin.accept().accept().answer()
    served.answer()
    assert early.result() == late.result() == HELLO


def test_a_lost_connection_repeats_a_get_but_not_a_post(rig):
    client, server, origin = connected(rig)
    get, post = client.request(), client.post().send(b"abc").end()
    server.accept(), server.accept()
    server.reset()
    assert outcome(post) == "upstream_closed"
    server = origin.accept()
    server.accept().answer()
    assert get.result() == HELLO
    assert_serves(client, server)


@with_http2
@pytest.mark.parametrize("what", ["stream", "connection"])
def test_a_cut_reply_reaches_the_client_as_an_error(rig, near, far, what):
    client, server, _ = connected(rig, near, far)
    asked = client.request()
    served = server.accept().respond().send(b"part")
    assert (asked.read_head().status, asked.read(4)) == (200, b"part")
    served.cut() if what == "stream" else server.half_close()
    with pytest.raises(Cut):
        asked.read_all()
    rig.record("response", reason="upstream_closed", bytes_received=4)


@with_http2
def test_a_cancelled_request_reaches_the_origin_as_an_error(rig, near, far):
    client, server, _ = connected(rig, near, far)
    asked = client.post().send(b"part")
    served = server.accept()
    assert served.read(4) == b"part"
    asked.cut()
    with pytest.raises(Cut):
        served.read_all()
    assert far == H1 or served.reset_code == CANCEL
    rig.record("response", reason="guest_closed", bytes_sent=4)


@pytest.mark.parametrize("status", [200, 413])
def test_an_early_answer_survives_the_reset_that_follows_it(rig, status):
    client, server, _ = connected(rig)
    asked = client.post().send(b"part")
    server.accept().respond(status).send(b"enough").end().cut(0)
    assert asked.result() == (status, b"enough")
    asked.send(BLOCK * 20).end()
    assert_serves(client, server)


BAD_REQUESTS = [
    ([("host", "outsider.test")], "malformed"),
    ([("host", HOST), ("host", HOST)], "malformed"),
    ([(":authority", f"{HOST}:8443")], "host_mismatch"),
    ([(":authority", f"user@{HOST}")], "bad_host"),
    ([("x", "a\r\nhost: outsider.test")], "malformed"),
    ([("x", "a\nb")], "malformed"),
    ([("x", "a\0b")], "malformed"),
    ([("x\r\ny", "a")], "malformed"),
    ([("x: y", "a")], "malformed"),
    ([("Upper", "a")], "malformed"),
    ([(":path", "/ HTTP/1.1\r\nx: y")], "malformed"),
    ([(":path", "/a b")], "malformed"),
    ([(":path", "no-slash")], "malformed"),
    ([(":scheme", "other"), (":path", "https://outsider.test/")], "malformed"),
    ([(":method", "GET /admin")], "malformed"),
    ([(":method", "CONNECT")], "malformed"),
    ([(":protocol", "websocket")], "malformed"),
    ([("transfer-encoding", "chunked")], "malformed"),
    ([("connection", "upgrade"), ("upgrade", "websocket")], "malformed"),
    ([("content-length", "5")], "malformed"),
    ([("content-length", "0"), ("content-length", "0")], "malformed"),
    ([(":path", "/" + "a" * 17000)], "path_limit"),
    ([(f"x-{number}", "a") for number in range(257)], "field_limit"),
    ([("x", "a" * 40000), ("y", "a" * 40000)], "head_limit"),
    ([("x", "a" * 4000)] * 250, "head_limit"),  # a few bytes each, once compressed
]


def test_a_bad_request_loses_only_its_own_stream(rig):
    client, server, _ = connected(rig, "h2", H1)
    for count, (fields, reason) in enumerate(BAD_REQUESTS, 1):
        row = str(fields)[:80]
        assert outcome(client.request(fields=fields)) in (reason, "cut"), row
        assert_serves(client, server)
        denials = rig.run.records("request", verdict="deny")
        assert (len(denials), denials[-1].reason) == (count, reason), row


BAD_ENDINGS = {
    "too_short": lambda message: message.end(),
    "too_long": lambda message: message.send(b"GET /smuggled HTTP/1.1\r\n\r\n").end(),
    "line_break_in_trailer": lambda message: message.send(b"1").end([("x", "a\r\n\r\nb")]),
    "pseudo_field_in_trailer": lambda message: message.send(b"1").end([(":path", "/")]),
    "oversized_trailers": lambda message: message.send(b"1").end([("x", "a" * 4000)] * 100),
}


def length_for(ending):
    return [("content-length", "10")] * ending.startswith("too_")


@pytest.mark.parametrize("ending", BAD_ENDINGS)
def test_a_request_body_that_ends_badly_is_never_whole_at_the_origin(rig, ending):
    client, server, origin = connected(rig, "h2", H1)
    asked = client.post(fields=length_for(ending)).send(b"part")
    served = server.accept()
    assert served.read(4) == b"part"
    BAD_ENDINGS[ending](asked)
    with pytest.raises(Cut):
        served.read_all()
    rig.record("response", verdict="deny",
               reason="head_limit" if "oversized" in ending else "malformed")
    asked = client.request()
    origin.accept().accept().answer()
    assert asked.result() == HELLO


def test_a_bad_response_loses_only_its_own_stream(rig):
    client, server, _ = connected(rig)
    for status, fields in [
        (200, [("x", "a\r\nset-cookie: b")]), (200, [("Upper", "a")]), (101, []), ("20", []),
        ("abc", []), (200, [("transfer-encoding", "chunked")]),
        (200, [("content-length", "-1")]), (200, [(":path", "/")]), (200, [("x", "a" * 4000)] * 70),
    ]:
        asked = client.request()
        server.accept().respond(status, fields)
        assert outcome(asked) == "upstream_malformed", (status, str(fields)[:80])
    for ending, finish in BAD_ENDINGS.items():
        asked = client.request()
        served = server.accept().respond(200, length_for(ending)).send(b"part")
        finish(served)
        assert outcome(asked) == "cut", ending
        assert asked.reset_code == INTERNAL_ERROR
    assert_serves(client, server)
    assert len(rig.run.records("response", reason="upstream_malformed")) == 14


@with_http2
@pytest.mark.parametrize("status", ["000", "099"])
def test_a_status_below_100_is_no_interim_reply(rig, near, far, status):
    client, server, _ = connected(rig, near, far)
    asked = client.request()
    server.accept().respond(status, [("content-length", "0")], end=True)
    assert asked.read_head().get("weir-reason") == "upstream_malformed"


BAD_FRAMES = {
    "data_on_no_stream": frame(DATA, 0, 0, b"x"),
    "bad_compression": frame(HEADERS, END_HEADERS | END_STREAM, 3, b"\xff" * 8),
    "stray_continuation": frame(CONTINUATION, END_HEADERS, 3),
    "window_overflow": frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 2**31 - 1)),
    "unasked_acknowledgement": frame(SETTINGS, ACK, 0) * 2,
    "push": frame(PUSH_PROMISE, END_HEADERS, 3, struct.pack(">I", 2)),
    "http1": b"GET / HTTP/1.1\r\n\r\n",
    # More answers than the kernel's buffers hold, so that they pile up in weir.
    "ping_flood": frame(PING, 0, 0, bytes(8)) * 500_000,
    "settings_flood": frame(SETTINGS, 0, 0) * 1_000_000,
    "continuation_flood": frame(HEADERS, 0, 3) + frame(CONTINUATION, 0, 3) * 5000,
}


def send_until_closed(connection, frames):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.send(frames)
    connection.wait_for_close()


def test_a_client_that_breaks_the_framing_loses_only_its_own_connection(rig):
    bystander, server, _ = connected(rig)
    for count, (name, frames) in enumerate(BAD_FRAMES.items(), 2):
        send_until_closed(rig.connect("h2"), frames)
        assert_serves(bystander, server)
        assert rig.run.records(connection=count, verdict="deny", reason="malformed"), name


def test_an_origin_that_breaks_the_framing_loses_only_its_own_connection(rig):
    client, origin = rig.pair("h2", "h2")
    for name, frames in BAD_FRAMES.items():
        first = client.request()
        server = origin.accept()
        server.accept().answer()
        assert first.result() == HELLO
        asked = client.request()
        server.accept()
        send_until_closed(server, frames)
        assert outcome(asked) == "upstream_malformed", name
    rig.record("response", reason="upstream_malformed")


@pytest.mark.parametrize("limits, most", [({"streams": 2}, 2), ({}, 256)])
def test_a_stream_beyond_the_limit_is_refused(rig, limits, most):
    _, server, _ = connected(rig, limits=limits)
    client = rig.connect("h2", acknowledges=False)
    *within, beyond = [client.request() for _ in range(most + 1)]
    assert (outcome(beyond), beyond.reset_code) == ("cut", REFUSED_STREAM)
    for _ in within:
        server.accept().answer()
    assert [each.result() for each in within] == [HELLO] * most
    assert_serves(client, server)
    rig.record("connect", verdict="deny", reason="stream_limit")


def test_a_client_that_has_agreed_to_the_limit_and_passes_it_loses_its_connection(rig):
    bystander, server, _ = connected(rig, limits={"streams": 2})
    client = rig.connect("h2")
    client.ping()
    for _ in range(2):
        client.request()
    within = [server.accept() for _ in range(2)]
    assert outcome(client.request()) == "cut"
    assert [outcome(served) for served in within] == ["cut"] * 2
    assert_serves(bystander, server)
    rig.record("connect", connection=2, verdict="deny", reason="stream_limit")


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_beyond_the_limit_is_refused(rig, declared):
    client, server, _ = connected(rig, limits={"body": "1K"})
    for size, expected in (1025, "body_limit"), (1024, 200):
        asked = client.post(fields=[("content-length", str(size))] * declared)
        if expected == 200 or not declared:
            served = server.accept()
        asked.send(BLOCK[:size]).end()
        if expected == 200:
            assert served.read_all() == BLOCK[:size]
            served.answer()
        assert outcome(asked) == expected
    rig.record("request" if declared else "response", verdict="deny", reason="body_limit")


def test_an_origin_that_takes_no_stream_for_now_is_waited_for(rig):
    client, origin = rig.pair("h2", "h2")
    asked = client.request()
    server = origin.accept(streams=0)
    rig.guest.settle()
    server.permit(streams=1)
    server.accept().answer()
    assert asked.result() == HELLO
    assert origin.is_untouched()


def test_a_flood_of_cancelled_requests_is_recorded_and_harms_nobody(rig):
    rig.start(allow=[{"host": "api.test"}])
    bystander, client = (rig.connect("h2", host="api.test") for _ in range(2))
    for _ in range(500):
        client.request("/hello").cut()
    client.ping()
    assert bystander.request("/hello").result() == (200, b"hello\n")
    assert len(rig.run.records("request")) == 501


@with_http2
def test_endless_interim_replies_end_the_exchange(rig, near, far):
    client, server, _ = connected(rig, near, far)
    client.request()
    served = server.accept()
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        for _ in range(2000):
            served.respond(103)
    rig.record("response", reason="upstream_malformed")


def test_a_silent_stream_times_out_alone(rig):
    client, server, _ = connected(rig, limits={"idle": "2s"})
    asked = client.request()
    served = server.accept()
    while not asked.heads:
        assert_serves(client, server)
        time.sleep(0.1)
    assert outcome(asked) == "idle_timeout"
    assert outcome(served) == "cut"
