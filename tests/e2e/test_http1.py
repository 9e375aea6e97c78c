"""HTTP/1.1 as ordinary clients and servers speak it, and as nobody should."""

import contextlib
import gzip
import hashlib
import random
import socket
import ssl
import threading
import time

import pytest

from guest import SCRIPTED, chunk, request

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
MIB = 1 << 20


@pytest.fixture(params=[80, 443], ids=["plain", "tls"])
def port(request):
    return request.param


@pytest.fixture
def wire(sandbox, server, port):
    """A guest, its connection to a scripted origin, and that origin."""
    guest = sandbox()
    return guest, guest.connect(SCRIPTED, port), server(tls=port != 80)


@pytest.mark.parametrize("port", [80, 443, 8443])
def test_what_package_managers_ask_arrives_unchanged(sandbox, origin, port):
    # First, since weir sends no upload on a connection that has been idle for a second.
    packed = gzip.compress(random.Random(1).randbytes(2 * MIB))
    origin.serve("/@scope/name", "0123456789")
    guest = sandbox(allow=[{"host": "api.test", "ports": [port],
                            "paths": ["/@scope/*", "/upload/*"]}])
    client = guest.connect(port=port)
    whole = client.get("/@scope%2fname?a=%2F+b")
    assert (whole.body, whole.get("content-length")) == (b"0123456789", "10")
    assert client.request("/@scope/name", method="HEAD").head().get("content-length") == "10"
    part = client.get("/@scope/name", "Range: bytes=2-4")
    assert (part.status, part.body) == (206, b"234")
    assert client.request("/@scope/name", "If-None-Match: *").head().status == 304
    client.request(f"/upload/{port}", "Content-Encoding: gzip", "Transfer-Encoding: chunked",
                   method="PUT")
    assert client.ask(chunk(packed[:1]) + chunk(packed[1:]) + b"0\r\n\r\n").status == 201
    assert client.get(f"/upload/{port}").body == packed

    seen = origin.requests()
    assert seen[0].target == "/@scope%2fname?a=%2F+b"
    assert len({r.connection for r in seen}) == 1
    assert [(r.status, r.bytes_sent, r.bytes_received)
            for r in guest.end().records("response")] == [
        (200, 0, 10), (200, 0, 0), (206, 0, 3), (304, 0, 0),
        (201, len(packed), 0), (200, 0, len(packed))]


def test_pipelined_requests_are_answered_in_order_after_a_half_close(sandbox, origin):
    for number in range(50):
        origin.serve(f"/pool/{number}", str(number))
    client = sandbox().connect(port=80)
    client.send(b"".join(request(f"/pool/{number}") for number in range(50)))
    client.socket.shutdown(socket.SHUT_WR)
    assert [int(client.message().body) for _ in range(50)] == list(range(50))
    assert client.read() == b""


def test_a_pipelined_request_may_arrive_in_pieces(wire):
    guest, client, origin = wire
    second = request("/second", host=SCRIPTED)
    for piece in request(host=SCRIPTED) + second[:9], second[9:20], second[20:]:
        client.send(piece)
        guest.settle()
    peer = origin.accept()
    for target in b"/hello", b"/second":
        peer.respond(peer.head().line.split()[1].encode())
        assert client.message().body == target


def test_fields_pass_as_they_are_except_those_of_one_hop(wire):
    _, client, origin = wire
    client.request("/?q=é", "x-ONE: 1", "X-Empty:", "X-One: 2", "Connection: X-Hop", "X-Hop: 1",
                   "Proxy-Authorization: Basic eA==", "Keep-Alive: 5", method="POST", body=b"hi")
    peer = origin.accept()
    sent = peer.message()
    assert (sent.line, sent.body) == ("POST /?q=%C3%A9 HTTP/1.1", b"hi")
    assert sent.fields == [("Host", SCRIPTED), ("x-ONE", "1"), ("X-Empty", ""), ("X-One", "2"),
                           ("Content-Length", "2")]
    peer.send(b"HTTP/1.1 299 Fine\r\nSet-Cookie: a=1\r\nAlt-Svc: h3=\":443\"\r\n"
              b"Set-Cookie: b=2\r\nContent-Length: 0\r\n\r\n")
    assert client.read_head() == (b"HTTP/1.1 299 Fine\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n"
                                  b"Content-Length: 0\r\n\r\n")


def test_trailers_pass_both_ways(wire):
    _, client, origin = wire
    client.request("/", "Transfer-Encoding: chunked", method="POST")
    client.send(b"2;note=1\r\nup\r\n0\r\nX-Sum: 1\r\nHost: outsider.test\r\n\r\n")
    peer = origin.accept()
    sent = peer.message()
    peer.send(CHUNKED + chunk(b"down") + b"0\r\nX-Sum: 2\r\n\r\n")
    received = client.message()
    assert (sent.body, sent.trailers) == (b"up", b"X-Sum: 1\r\n")
    assert (received.body, received.trailers) == (b"down", b"X-Sum: 2\r\n")


def test_interim_replies_come_before_the_final_one(wire):
    guest, client, origin = wire
    client.request("/", "Expect: 100-continue", "Content-Length: 4", method="PUT")
    peer = origin.accept()
    assert peer.head().get("expect") == "100-continue"
    peer.send(b"HTTP/1.1 100 Continue\r\n\r\n")
    assert client.head().status == 100
    client.send(b"data")
    assert peer.read(4) == b"data"
    peer.send(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
    assert client.head().get("link") == "</a>"
    peer.respond(b"done")
    assert client.message().body == b"done"
    assert [r.status for r in guest.end().records("response")] == [200]


def test_a_client_that_expects_100_is_not_kept_waiting(sandbox):
    guest = sandbox()
    fields = "/upload/expected", "Expect: 100-continue", "Content-Length: 4"
    assert guest.get(*fields, method="PUT", host="outsider.test").status == 403
    client = guest.connect()
    assert client.get(*fields, method="PUT").status == 100
    assert client.ask(b"data").status == 201


def test_replies_without_a_body_do_not_wait_for_one(wire):
    _, client, origin = wire
    peer = None
    for method, reply in [
        ("HEAD", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n"),
        ("HEAD", CHUNKED),
        ("HEAD", b"HTTP/1.1 200 OK\r\n\r\n"),
        ("GET", b"HTTP/1.1 204 No Content\r\n\r\n"),
        ("GET", b"HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n"),
        ("GET", b"HTTP/1.1 304 Not Modified\r\nTransfer-Encoding: chunked\r\n\r\n"),
        ("GET", b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"),
    ]:
        client.request(method=method)
        peer = peer or origin.accept()
        peer.head()
        peer.send(reply)
        assert client.read_head() == reply.replace(b"Transfer-Encoding: chunked\r\n", b"")
    assert client.request(method="HEAD", host="outsider.test").head().status == 403
    assert client.get(host="outsider.test").line.startswith("HTTP/1.1 403 ")


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_reply(wire):
    _, client, origin = wire
    client.send(b"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\nGET / HTTP/1.0\r\n\r\n")
    peer = origin.accept()
    assert peer.head().get("host") == SCRIPTED
    peer.respond(b"first")
    assert client.message().get("connection") == "keep-alive"
    peer.head()
    peer.send(b"HTTP/1.1 103 Early Hints\r\n\r\n" + CHUNKED + chunk(b"second") + b"0\r\n\r\n")
    assert client.read() == b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nsecond"


def test_a_body_that_ends_with_its_connection_arrives_whole(wire, port):
    _, client, origin = wire
    client.request()
    peer = origin.accept()
    peer.head()
    peer.send(b"HTTP/1.0 200 OK\r\n\r\nall of it")
    if port == 443:
        peer.socket.unwrap()
    peer.close()
    assert client.message().body == b"all of it"


def test_each_event_arrives_before_the_next_is_sent(wire):
    _, client, origin = wire
    client.request("/", "Transfer-Encoding: chunked", method="POST")
    peer = origin.accept()
    peer.head()
    peer.send(CHUNKED.replace(b"OK", b"OK\r\nContent-Type: text/event-stream"))
    client.head()
    for number in range(5):
        event = b"data: %d\n\n" % number
        for sender, receiver in (peer, client), (client, peer):
            sender.send(chunk(event))
            assert receiver.chunk() == event


def test_bytes_that_follow_a_101_belong_to_the_websocket(sandbox, server):
    guest = sandbox(allow=[{"host": SCRIPTED, "websocket": True}, "api.test"])
    origin, upgrade = server(), ("/", "Connection: Upgrade", "Upgrade: websocket")
    assert guest.get(*upgrade).outcome == "websocket_not_allowed"
    client = guest.connect(SCRIPTED).request(*upgrade)
    peer = origin.accept()
    peer.head()
    peer.send(b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n\x81\x02hi")
    assert (client.head().status, client.read(4)) == (101, b"\x81\x02hi")
    client.send(b"\x81\x00")
    assert peer.read(2) == b"\x81\x00"


def kilobytes(process, measure):
    return int((process / "status").read_text().split(measure + ":")[1].split()[0])


@pytest.mark.parametrize("direction", ["download", "upload"])
def test_a_slow_reader_holds_the_sender_back(wire, direction):
    guest, client, origin = wire
    count, block = 96, random.Random(1).randbytes(MIB)
    length = f"Content-Length: {count * MIB}"
    client.request("/", *[length] * (direction == "upload"), method="PUT")
    peer = origin.accept()
    peer.head()
    sender, reader = (client, peer) if direction == "upload" else (peer, client)
    if direction == "download":
        peer.send(f"HTTP/1.1 200 OK\r\n{length}\r\n\r\n".encode())
        client.head()
    before, sent = kilobytes(guest.sidecar, "VmRSS"), []
    sending = threading.Thread(
        target=lambda: [sent.append(sender.send(block)) for _ in range(count)])
    sending.start()
    stalled_at = None
    while stalled_at != len(sent):
        stalled_at = len(sent)
        time.sleep(0.2)
    assert stalled_at < count / 2  # what the kernel's buffers hold
    assert kilobytes(guest.sidecar, "VmRSS") - before < 32 * 1024
    assert all(reader.read(MIB) == block for _ in range(count))
    sending.join()


def test_an_early_answer_reaches_a_client_that_is_still_sending(wire):
    _, client, origin = wire
    client.request("/", f"Content-Length: {8 * MIB}", method="PUT").send(b"start")
    peer = origin.accept()
    peer.head()
    peer.respond(b"too large", b"413 Content Too Large")
    peer.close()
    client.send(bytes(8 * MIB - 5))
    response = client.message()
    assert (response.outcome, response.body) == (413, b"too large")


def test_a_client_that_leaves_ends_the_request_at_the_origin(wire):
    guest, client, origin = wire
    client.request()
    peer = origin.accept()
    peer.head()
    peer.send(CHUNKED + chunk(b"more to come"))
    client.head()
    client.reset()
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        assert peer.read() == b""
    assert [r.reason for r in guest.end().records("response")] == ["guest_closed"]


def test_three_hundred_connections_are_served_at_once(sandbox, server):
    guest, origin = sandbox(), server(tls=False)
    clients = [guest.connect(SCRIPTED, 80).request(f"/{number}") for number in range(300)]
    peers = [origin.accept() for _ in clients]
    for peer, head in [(peer, peer.head()) for peer in peers]:
        peer.respond(head.line.split()[1].encode())
    assert [client.message().body for client in clients] == [b"/%d" % n for n in range(300)]


def test_real_clients_download_and_upload(weir, isolation, origin):
    content = random.Random(2).randbytes(3 * MIB)
    origin.serve("/large", content)
    weir.policy(allow=[{"host": "api.test", "ports": [80, 8443]}])
    run = weir.shell(f"""
        curl -sS --http1.1 https://api.test:8443/large |
            curl -sS --http1.1 -T - -o /dev/null https://api.test:8443/upload/{isolation}
        curl -sS http://api.test/upload/{isolation} | sha256sum""").ok()
    assert run.stdout.split()[0] == hashlib.sha256(content).hexdigest()


POST = b"POST /hello HTTP/1.1\r\nHost: api.test\r\n"
SMUGGLED = request("/smuggled")
MALFORMED = {
    "two lengths": POST + b"Content-Length: 0\r\nContent-Length: 42\r\n\r\n" + SMUGGLED,
    "a list of lengths": POST + b"Content-Length: 0, 42\r\n\r\n" + SMUGGLED,
    "a signed length": POST + b"Content-Length: +1\r\n\r\nx",
    "a huge length": POST + b"Content-Length: 18446744073709551616\r\n\r\n" + SMUGGLED,
    "a length and chunks":
        POST + b"Content-Length: 47\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n" + SMUGGLED,
    "another encoding": POST + b"Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n",
    "a space before a colon": POST + b"Content-Length : 42\r\n\r\n" + SMUGGLED,
    "a bare line feed": POST + b"X: 1\nContent-Length: 42\r\n\r\n" + SMUGGLED,
    "a bare return": POST + b"X: 1\rContent-Length: 42\r\n\r\n" + SMUGGLED,
    "a NUL": POST + b"X: a\0b\r\n\r\n",
    "two hosts": POST + b"Host: outsider.test\r\n\r\n",
    "a bad chunk size": POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n" + SMUGGLED,
    "an overlong chunk": POST + b"Transfer-Encoding: chunked\r\n\r\n1\r\nabc0\r\n\r\n" + SMUGGLED,
    "a fragment": request("/hello#/../smuggled"),
    "a space in the target": request("/hello /smuggled"),
    "another version": b"GET /hello HTTP/3.0\r\n\r\n",
}
NOT_HTTP = {"ssh": b"SSH-2.0-OpenSSH_9.2\r\n", "noise": b"\0\xff" * 5000}


@pytest.mark.parametrize("reason, cases", [("malformed", MALFORMED), ("not_http", NOT_HTTP)],
                         ids=["malformed", "not_http"])
def test_bad_input_costs_its_own_connection_and_leaves_a_record(sandbox, origin, port, reason,
                                                                cases):
    guest = sandbox()
    bystander = guest.connect(port=port)
    for name, data in cases.items():
        client = guest.connect(port=port)
        response = client.ask(data)
        assert (response.status, response.outcome, client.read()) == (400, reason, b""), name
    assert bystander.get().outcome == 200
    assert [(r.method, r.target) for r in origin.requests()] == [("GET", "/hello")]
    assert [r.reason for r in guest.end().records(verdict="deny")] == [reason] * len(cases)


def test_a_body_that_goes_wrong_is_never_completed_at_the_origin(wire):
    guest, client, origin = wire
    client.request("/", "Transfer-Encoding: chunked", method="POST").send(chunk(b"good"))
    peer = origin.accept()
    peer.head()
    assert peer.chunk() == b"good"
    assert client.ask(b"zz\r\n" + SMUGGLED).outcome == "malformed"
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        assert peer.read() == b""
    assert [(r.verdict, r.reason) for r in guest.end().records("response")] == [
        ("deny", "malformed")]


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_a_head_that_is_cut_short_leaves_a_record(sandbox, ending):
    guest = sandbox()
    client = guest.connect(port=80)
    client.send(request("/partial")[:-2])
    guest.settle()
    getattr(client, ending)()
    assert [r.path for r in guest.end().records("request", verdict="deny")] == ["/partial"]
