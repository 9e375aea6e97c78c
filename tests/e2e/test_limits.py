"""Each of the proxy's limits lets the last thing through, and refuses and records the next."""

import contextlib
import json
import resource
import select
import time

import pytest

from driver import wait_until
from guest import SCRIPTED, Connection, chunk, request
from lab import scale
from test_oauth import HOST_ENV, credential

pytestmark = pytest.mark.plain


def head_of(size):
    return request("/hello", "X-Pad: " + "x" * (size - len(request("/hello", "X-Pad: "))))


def with_fields(count):
    return request("/hello", *(f"X-{number}: 1" for number in range(count - 1)))


def with_target(size):
    return request("/hello?".ljust(size, "x"))


def with_body(size):
    return request(method="POST", body=bytes(size))


@pytest.mark.parametrize("limits, make, most, status, reason", [
    ({}, head_of, 65536, 431, "head_limit"),
    ({"request_head": "2K"}, head_of, 2048, 431, "head_limit"),
    ({}, with_fields, 256, 431, "field_limit"),
    ({"header_fields": 10}, with_fields, 10, 431, "field_limit"),
    ({}, with_target, 16384, 414, "path_limit"),
    ({"path": "1K"}, with_target, 1024, 414, "path_limit"),
    ({"body": "1K"}, with_body, 1024, 413, "body_limit"),
])
def test_a_request_just_over_a_limit_is_refused(sandbox, origin, limits, make, most, status,
                                                reason):
    guest = sandbox(limits=limits)
    over = guest.connect(port=8443).ask(make(most + 1))
    assert (over.status, over.outcome) == (status, reason)
    assert guest.connect(port=8443).ask(make(most)).outcome == 200
    assert len(origin.requests()) == 1
    assert [r.reason for r in guest.end().records("request", verdict="deny")] == [reason]


def reply_of(size):
    return b"HTTP/1.1 204 None\r\nX-Pad: ".ljust(size - 4, b"x") + b"\r\n\r\n"


def reply_with_fields(count):
    return b"HTTP/1.1 204 None\r\n" + b"X: 1\r\n" * count + b"\r\n"


def reply_after_hints(count):
    return b"HTTP/1.1 103 Hints\r\n\r\n" * count + reply_with_fields(0)


def test_a_response_just_over_a_limit_is_a_502(sandbox, server):
    guest, origin = sandbox(), server(tls=False)
    for make, most in (reply_of, 256 << 10), (reply_with_fields, 1024), (reply_after_hints, 100):
        for size, outcome in (most, 204), (most + 1, "upstream_malformed"):
            client = guest.connect(SCRIPTED, 80).request()
            if outcome == 204:
                peer = origin.accept()
            peer.head()
            peer.send(make(size))
            while (response := client.message()).status == 103:
                pass
            assert response.outcome == outcome, make
    assert len(guest.end().records("response", reason="upstream_malformed")) == 3


@pytest.mark.parametrize("size, status", [(65536, 0), (65537, 125)])
def test_a_token_servers_answer_has_64_kib(weir, scripted, size, status):
    def issue(peer):
        Connection(peer.socket).message()
        token = {"access_token": "the-minted-token", "token_type": "Bearer"}
        peer.respond(json.dumps(token).ljust(size).encode())

    scripted(issue)
    weir.policy(allow=["api.test"], credentials=[credential("api.test")])
    run = weir.run("true", env=HOST_ENV)
    assert (run.status, "too long" in run.stderr) == (status, status != 0)


def test_a_chunked_body_is_stopped_at_the_limit(sandbox, server):
    guest, origin = sandbox(limits={"body": "1K"}), server(tls=False)
    client = guest.connect(SCRIPTED, 80)
    client.request("/", "Transfer-Encoding: chunked", method="POST").send(chunk(bytes(1024)))
    peer = origin.accept()
    peer.head()
    assert peer.chunk() == bytes(1024)
    assert client.ask(chunk(b"x") + b"0\r\n\r\n").outcome == "body_limit"
    assert peer.read() == b""
    assert [(r.verdict, r.reason, r.bytes_sent) for r in guest.end().records("response")] == [
        ("deny", "body_limit", 1024)]


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.evidence
@pytest.mark.usefixtures("many_descriptors")
def test_one_connection_too_many_is_refused_until_another_ends(sandbox):
    most = scale(3, 4096)
    guest = sandbox(limits=scale({"connections": most}, {}))
    clients = [guest.connect(port=80) for _ in range(most)]
    assert [client.get().outcome for client in clients] == [200] * most
    assert guest.connect(port=80).read() == b""
    clients[0].reset()
    guest.settle()
    assert guest.get(port=80).outcome == 200
    assert [r.reason for r in guest.end().records("connect", verdict="deny")] == [
        "connection_limit"]


def test_idle_connections_to_origins_do_not_use_up_the_limit(sandbox):
    guest = sandbox(limits={"connections": 3})
    assert [guest.get(host=f"n{n}.api.test", port=80).outcome for n in range(10)] == [200] * 10


def test_heads_that_never_end_cannot_fill_more_than_the_buffers(sandbox):
    guest = sandbox(limits={"buffers": "1M"})
    patient = guest.connect(port=80)
    patient.send(head_of(60000)[:-4])
    guest.settle()
    assert patient.ask(b"\r\n\r\n").outcome == 200
    hoarders = [guest.connect(port=80) for _ in range(40)]
    for hoarder in hoarders:
        with contextlib.suppress(ConnectionError):
            hoarder.send(head_of(60000)[:-4])

    def held():
        answered, _, _ = select.select([hoarder.socket for hoarder in hoarders], [], [], 0)
        return 60000 * (len(hoarders) - len(answered))

    wait_until(lambda: held() <= 1 << 20)
    for hoarder in hoarders:
        hoarder.reset()
    guest.settle()
    assert guest.get(port=80).outcome == 200
    assert "buffer_limit" in {r.reason for r in guest.end().records(verdict="deny")}


@pytest.mark.evidence
@pytest.mark.usefixtures("many_descriptors")
def test_the_buffers_are_shed_only_near_their_limit(sandbox, record_figure):
    most = scale(4, 256) << 20
    guest = sandbox(limits={"request_head": "1M", **scale({"buffers": most}, {})})
    head, answered, held = head_of(250_000)[:-4], select.poll(), 0
    while not answered.poll(0):
        assert held <= most
        hoarder = guest.connect(port=80)
        answered.register(hoarder.socket, select.POLLIN)
        with contextlib.suppress(ConnectionError):
            hoarder.send(head)
        guest.settle()
        held += len(head)
    record_figure("share of limits.buffers that heads filled", round(held / most, 2))
    assert held >= most // 2  # a buffer grows by doubling
    assert guest.end().records(reason="buffer_limit")


def test_an_origin_that_is_silent_for_too_long_is_a_504(sandbox, server):
    guest, origin = sandbox(limits={"idle": "1s"}), server(tls=False)
    unused = guest.connect(port=80)
    began = time.monotonic()
    response = guest.get(host=SCRIPTED, port=80)
    assert time.monotonic() - began > 0.95
    assert (response.status, response.outcome) == (504, "idle_timeout")
    assert origin.accept().read() == request(host=SCRIPTED)
    with contextlib.suppress(ConnectionResetError):
        assert unused.read() == b""
    assert guest.end().records(verdict="deny") == []


@pytest.mark.evidence
def test_an_origin_that_does_not_connect_or_shake_hands_in_time_is_a_504(sandbox, server):
    guest = sandbox(limits=scale({"connect": "1s"}, {}))
    server(tls=False, port=443)
    began = time.monotonic()
    for client in [guest.connect(host).request() for host in ("dead.api.test", SCRIPTED)]:
        response = client.message()
        assert (response.status, response.outcome) == (504, "connect_timeout")
        assert time.monotonic() - began > scale(1, 10) - 0.05
    assert guest.end().records(verdict="deny") == []
