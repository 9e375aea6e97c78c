"""What happens when an origin, the log or a part of weir fails."""

import contextlib
import ctypes
import os
import random
import signal
import ssl
import subprocess
import time

import pytest

from aftermath import command_line
from driver import stopped, wait_until
from guest import SCRIPTED, Connection, chunk, request
from test_service import descendants

OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
LOST = ConnectionError, ssl.SSLError
PIDFD_GETFD = 438  # the system call


def test_an_origin_that_cannot_be_reached_is_a_fault_and_no_denial(sandbox, scripted):
    guest = sandbox(allow=["*.test", {"host": SCRIPTED, "ports": [8443]}])
    scripted(lambda peer: (peer.respond(b"no TLS here"), peer.read()), tls=False, port=8443)
    faults = {
        ("nowhere.test", 443): "upstream_unresolved",
        (SCRIPTED, 443): "upstream_unreachable",
        (SCRIPTED, 8443): "upstream_tls",
    }
    for (host, port), reason in faults.items():
        response = guest.get(host=host, port=port)
        assert (response.status, response.outcome) == (502, reason)
        assert response.body.startswith(b"weir could not complete GET ")
    assert guest.get().outcome == 200
    run = guest.end()
    assert [r.reason for r in run.records("response", status=502)] == list(faults.values())
    assert run.records(verdict="deny") == []


def test_a_dead_address_is_passed_over(sandbox, origin):
    guest = sandbox()
    for host in "dead-first", "dead-v6", "v6":
        assert guest.get(host=f"{host}.api.test").outcome == 200
    assert [r.address for r in origin.requests()] == ["198.51.100.10"] * 2 + ["2001:db8::10"]


def test_a_broken_response_is_a_502_and_costs_the_client_nothing_else(sandbox, server):
    guest, origin = sandbox(), server(tls=False)
    client = guest.connect(SCRIPTED, 80)
    for reply, reason in [
        (b"", "upstream_closed"),
        (OK + b"Content-Le", "upstream_closed"),
        (b"SSH-2.0-OpenSSH_9.2\r\n", "upstream_malformed"),
        (b"HTTP/1.1 099 Low\r\n\r\n", "upstream_malformed"),
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "upstream_malformed"),
        (OK + b"Content-Length: 5\r\n" + CHUNKED[len(OK):] + b"0\r\n\r\n", "upstream_malformed"),
        (OK + b"X: a\rSet-Cookie: b\r\n\r\n", "upstream_malformed"),
        (OK + b"X: 1\r\n" * 2000 + b"\r\n", "upstream_malformed"),
        (b"HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n",
         "upstream_malformed"),
    ]:
        client.request()
        with contextlib.closing(origin.accept()) as peer:
            peer.head()
            peer.send(reply)
        response = client.message()
        assert (response.status, response.outcome) == (502, reason), reply
    client.request()
    peer = origin.accept()
    peer.head()
    peer.respond()
    assert client.message().outcome == 200
    assert guest.end().records(verdict="deny") == []


@pytest.mark.parametrize("port", [80, 443])
def test_a_body_that_the_origin_cuts_short_is_an_error_for_the_client(sandbox, server, port):
    guest, origin = sandbox(), server(tls=port == 443)
    cuts = [
        (OK + b"Content-Length: 9\r\n\r\npart", "close"),
        (CHUNKED + chunk(b"part"), "close"),
        (CHUNKED + chunk(b"part") + b"zz\r\n", "close"),
        (OK + b"\r\npart", "reset"),
        *[(OK + b"\r\npart", "close")] * (port == 443),  # with no close_notify
    ]
    for version in b"1.1", b"1.0":
        for reply, ending in cuts:
            client = guest.connect(SCRIPTED, port)
            client.send(b"GET / HTTP/%s\r\n\r\n" % version)
            peer = origin.accept()
            peer.head()
            peer.send(reply)
            assert client.head().status == 200
            getattr(peer, ending)()
            pytest.raises(LOST, client.read)
    assert [r.reason.split("_")[0] for r in guest.end().records("response")] == (
        ["upstream"] * 2 * len(cuts))


@pytest.fixture
def pooled(sandbox, server):
    """A guest, an origin, and that origin's end of a connection that waits in weir's pool."""
    guest, origin = sandbox(), server()
    client = guest.connect(SCRIPTED).request()
    peer = origin.accept()
    peer.head()
    peer.respond()
    assert client.message().outcome == 200
    return guest, origin, peer


def test_a_connection_to_an_origin_serves_other_clients_of_that_host_alone(pooled):
    guest, origin, peer = pooled
    guest.connect(SCRIPTED).request("/again")
    assert peer.head().line == "GET /again HTTP/1.1"
    peer.respond()
    assert guest.get().body == b"hello\n"
    assert origin.connections == 1


@pytest.mark.parametrize("spoil", [lambda peer: peer.close(), lambda peer: peer.respond(b"stale")],
                         ids=["closed", "unasked"])
def test_a_pooled_connection_that_was_spoilt_is_not_used(pooled, spoil):
    guest, origin, peer = pooled
    spoil(peer)
    client = guest.connect(SCRIPTED).request(method="POST", body=b"once")
    fresh = origin.accept()
    fresh.respond(fresh.message().body)
    assert client.message().body == b"once"


def test_a_safe_request_is_repeated_when_a_pooled_connection_drops_it(pooled):
    guest, origin, peer = pooled
    client = guest.connect(SCRIPTED).request("/repeated")
    first = peer.message()
    peer.close()
    fresh = origin.accept()
    assert fresh.message() == first
    fresh.respond()
    assert client.message().outcome == 200
    assert len(guest.end().records("request", path="/repeated")) == 1


@pytest.mark.parametrize("method, reply", [("POST", b""), ("GET", b"HTTP/1.1 2")])
def test_a_request_that_may_have_had_an_effect_is_not_repeated(sandbox, scripted, method, reply):
    seen = []

    def script(peer):
        while head := peer.read_head():
            if b"/risky" in head:
                seen.append(head)
                return peer.send(reply)
            peer.respond()

    scripted(script)
    client = sandbox().connect(SCRIPTED)
    assert client.get().outcome == 200
    assert client.get("/risky", method=method).outcome == "upstream_closed"
    assert len(seen) == 1


def play_badly(connection, message, chance):
    """Sends all or part of `message`, perhaps damaged, and then perhaps leaves."""
    data = bytearray(message[:chance.choice([None, None, chance.randrange(len(message))])])
    if data and chance.random() < 0.2:
        data[chance.randrange(min(len(data), 120))] = chance.choice(b"\r\n\0 :9")
    with contextlib.suppress(*LOST):
        connection.send(data)
    time.sleep(chance.choice([0, 0.002, 0.02]))
    chance.choice([connection.close, connection.reset, lambda: None])()


@pytest.mark.parametrize("port", [80, 443])
def test_peers_that_stop_anywhere_leave_nothing_behind(sandbox, scripted, port):
    body = chunk(bytes(70000)) + b"0\r\nX: 1\r\n\r\n"
    requests = [request(host=SCRIPTED) * 3, request(host=SCRIPTED, method="PUT", body=bytes(9)),
                request("/", "Transfer-Encoding: chunked", host=SCRIPTED, method="POST") + body]
    replies = [CHUNKED + body, OK + b"\r\nrest", OK + b"Content-Length: 2\r\n\r\nhi",
               b"HTTP/1.1 100 Go\r\n\r\nHTTP/1.1 413 No\r\nContent-Length: 0\r\n\r\n"]
    clients, origins = random.Random(1), random.Random(2)

    def script(peer):
        with contextlib.closing(Connection(peer.socket)) as client:
            client.socket.settimeout(0.1)
            with contextlib.suppress(ValueError, TimeoutError):  # closed; nothing more comes
                while client.read_head():
                    play_badly(client, origins.choice(replies), origins)

    scripted(script, tls=port == 443)
    guest = sandbox()
    descriptors = guest.sidecar / "fd"
    at_rest = len(os.listdir(descriptors))
    connections = []
    for _ in range(150):
        connections.append(guest.connect(SCRIPTED, port))
        play_badly(connections[-1], clients.choice(requests), clients)
    for connection in connections:
        connection.close()
    wait_until(lambda: len(os.listdir(descriptors)) == at_rest)
    assert guest.get().outcome == 200
    run = guest.end()
    assert sorted(r.request for r in run.records("response")) == sorted(
        r.request for r in run.records("request", verdict="allow"))


def test_no_byte_of_a_request_leaves_before_its_record_is_written(pooled):
    guest, _, peer = pooled
    client = guest.connect(SCRIPTED)
    with stopped(guest.run.process.pid):
        client.request("/held")
        guest.settle()
        peer.socket.setblocking(False)
        pytest.raises(ssl.SSLWantReadError, peer.socket.recv, 1)
        peer.socket.settimeout(30)
    assert peer.head().line == "GET /held HTTP/1.1"
    assert len(guest.run.records("request", path="/held")) == 1


def request_until_the_log_fails(guest, origin):
    client = guest.connect(port=80)
    with pytest.raises((AssertionError, ConnectionError)):
        for number in range(500):
            client.get(f"/{number}/" + "x" * 7000)
    run = guest.run.wait()
    assert run.status == 125
    seen = [r.target for r in origin.requests()]
    assert len(seen) > 50 and set(seen) <= {r.path for r in run.records("request")}
    return run


def test_a_full_disk_stops_traffic(weir, sandbox, origin):
    weir.state.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "small", weir.state], check=True)
    try:
        assert "No space left on device" in request_until_the_log_fails(sandbox(), origin).stderr
    finally:
        subprocess.run(["umount", "--lazy", weir.state], check=True)


def test_a_full_log_stops_traffic(weir, sandbox, origin):
    run = request_until_the_log_fails(sandbox(limits={"log": "1M"}), origin)
    assert "limits.log" in run.stderr and run.log.stat().st_size <= 1 << 20
    assert [r.cause for r in run.records("sandbox.end")] == ["log_failed"]
    weir("log", "verify").ok()


@pytest.mark.parametrize("victim", ["sidecar", "supervisor"])
def test_a_killed_part_leaves_no_network(pooled, origin, victim):
    guest, _, peer = pooled
    address, sidecar = guest.resolve("api.test"), guest.sidecar
    guest.connect(SCRIPTED).request()
    peer.head()
    os.kill(int(sidecar.name) if victim == "sidecar" else guest.run.process.pid, signal.SIGKILL)
    with contextlib.suppress(*LOST):
        assert peer.read() == b""
    run = guest.run.wait()
    wait_until(lambda: not sidecar.exists())
    for destination in address, "198.51.100.10", "198.51.100.66":
        attempt = guest.socket()
        attempt.settimeout(0.2)
        pytest.raises(OSError, attempt.connect, (destination, 80))
    assert origin.requests() == []
    if victim == "sidecar":
        assert run.status == 125 and "the sidecar ended" in run.stderr
        assert [r.cause for r in run.records("sandbox.end")] == ["sidecar_failed"]


def agent_of(guest):
    return next(pid for pid in descendants(guest.run.process.pid)
                if command_line(pid)[0].endswith("weir-agent"))


def test_a_killed_guest_is_not_blamed_on_the_sidecar(sandbox):
    guest = sandbox()
    os.kill(agent_of(guest), signal.SIGKILL)
    run = guest.run.wait()
    assert run.status == 125 and "sidecar" not in run.stderr
    assert run.records("sandbox.end")[0].cause in ("agent_failed", "machine_failed")


@pytest.mark.parametrize("ending", ["it was killed", "it did not answer"])
def test_a_sidecar_that_is_slow_to_die_is_blamed_and_not_its_guest(sandbox, ending):
    """The kernel closes its descriptors one by one. Copies keep two for last, or for ever."""
    guest = sandbox()
    agent, sidecar = agent_of(guest), os.pidfd_open(int(guest.sidecar.name))
    with contextlib.ExitStack() as copies:
        copies.callback(os.close, sidecar)
        for fd in 2, 3:  # its standard error, and its channel to the supervisor
            copies.callback(os.close, ctypes.CDLL(None).syscall(PIDFD_GETFD, sidecar, fd, 0))
        signal.pidfd_send_signal(sidecar, signal.SIGKILL)
        wait_until(lambda: not command_line(agent)[0])
        time.sleep(0.5)  # longer than weir waits for a machine's last words
        if ending == "it was killed":
            copies.close()
        run = guest.run.wait()
    assert run.status == 125 and f"the sidecar ended: {ending}" in run.stderr
    assert [r.cause for r in run.records("sandbox.end")] == ["sidecar_failed"]


def test_the_sidecar_is_confined_and_has_no_environment(sandbox):
    sidecar = sandbox(env={"HOST_SECRET": "1"}).sidecar
    status = dict(line.split(":\t") for line in (sidecar / "status").read_text().splitlines())
    assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")
    assert int(status["CapPrm"], 16) == 0 and "0" not in status["Uid"].split()
    assert (sidecar / "environ").read_bytes() == b""
