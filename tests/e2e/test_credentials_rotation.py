"""A 401 makes weir read the secret again. If it has changed, the guest never sees the 401."""

import os

import pytest

import rig as rigs
from clients import exchanges
from guest import SCRIPTED
from test_credentials import bearer, credential

OLD, NEW = "sk-old-7f3a9c1e5b", "sk-new-2d8e4b6a0c"

rig = pytest.fixture(rigs.fixture)


@pytest.fixture
def vault(weir):
    """A file that weir does not watch, since a command reads it."""
    return weir.write(weir.folder / "vault", OLD)


def read_from(vault):
    return [credential(SCRIPTED, **{"from": {"command": ["cat", str(vault)]}})]


def turn_down(request, body=b"who?", fields=()):
    request.respond(401, [("content-length", str(len(body))), *fields]).send(body).end()


def post(rig, client, body):
    fields = [("authorization", f"Bearer {rig.guest.env['TOKEN']}")]
    return client.post("/", fields).send(body).end()


@pytest.mark.parametrize("version", ["http/1.1", "h2"])
def test_a_rotation_fails_no_request(rig, vault, version):
    client, origin = rig.pair(version, version, credentials=read_from(vault))
    body = rigs.BLOCK
    sending = rig.meanwhile(post, rig, client, body)
    peer = origin.accept()
    first = peer.accept()
    assert (first.head.get("authorization"), first.read_all()) == (f"Bearer {OLD}", body)
    vault.write_text(NEW)
    turn_down(first, fields=[] if version == "h2" else [("connection", "close")])
    second = (peer if version == "h2" else origin.accept()).accept()
    assert (second.head.get("authorization"), second.read_all()) == (f"Bearer {NEW}", body)
    second.answer()
    assert sending.result().result() == (200, b"hello")
    assert [(e.request, e.status, e.credential, e.get("repeats"))
            for e in exchanges(rig.guest.end())] == [(1, 401, "api", None), (2, 200, "api", 1)]


def test_a_stray_401_does_not_hide_a_rotation_that_follows(rig, vault):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault))
    stray = post(rig, client, b"a")
    peer = origin.accept()
    turn_down(peer.accept())
    assert stray.result() == (401, b"who?")
    vault.write_text(NEW)
    sent = post(rig, client, b"b")
    turn_down(peer.accept())
    peer.accept().answer()
    assert sent.result() == (200, b"hello")


def test_it_is_repeated_only_once(rig, vault):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault))
    sent = post(rig, client, b"a")
    peer = origin.accept()
    for next_secret in NEW, OLD:
        arrived = peer.accept()
        vault.write_text(next_secret)
        turn_down(arrived, next_secret[:6].encode())
    assert sent.result() == (401, b"sk-old")


def test_a_body_too_big_to_keep_gets_the_401_and_the_next_request_the_new_secret(rig, vault):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault))
    sent = client.post("/", [("authorization", f"Bearer {rig.guest.env['TOKEN']}")])
    peer = origin.accept()
    arrived = peer.accept()  # first, since weir keeps all that comes before it has a connection
    sending = rig.meanwhile(lambda: sent.send(rigs.BLOCK * 5).end())
    arrived.read_all()
    vault.write_text(NEW)
    turn_down(arrived)
    assert sending.result().result() == (401, b"who?")
    post(rig, client, b"a")
    assert peer.accept().head.get("authorization") == f"Bearer {NEW}"


@pytest.mark.parametrize("size", [0, 4, 3 << 20])
def test_with_the_same_secret_the_401_is_passed_on_whole(rig, sandbox, server, vault, size):
    guest, origin = sandbox(credentials=read_from(vault)), server()
    client = guest.connect(SCRIPTED).request("/", bearer(guest))
    peer = origin.accept()
    peer.head()
    rig.meanwhile(lambda: (peer.respond(b"?" * size, b"401 No"), size < 5 and peer.close()))
    response = client.message()
    assert (response.outcome, response.body) == (401, b"?" * size)
    assert [e.status for e in exchanges(guest.end())] == [401]


def test_a_401_and_a_slow_source_hold_up_no_other_request(rig, vault):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault))
    vault.unlink()
    os.mkfifo(vault)
    rebuffed = post(rig, client, b"a")
    peer = origin.accept()
    turn_down(peer.accept())
    with vault.open("w") as source:  # which returns once the command has begun to read
        other = post(rig, client, b"b")
        peer.accept().answer()
        assert other.result() == (200, b"hello") and not rebuffed.heads
        source.write(OLD)
    assert rebuffed.result() == (401, b"who?")


def test_a_failed_source_refuses_only_the_requests_that_need_it(rig, vault):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault))
    vault.unlink()
    rebuffed = post(rig, client, b"a")
    peer = origin.accept()
    turn_down(peer.accept())
    assert rebuffed.result() == (401, b"who?")
    refused = client.request("/", [("authorization", f"Bearer {rig.guest.env['TOKEN']}")])
    assert refused.read_head().get("weir-reason") == "credential_unavailable"
    other = client.request("/other")
    arrived = peer.accept()
    assert (arrived.head.get(":path"), arrived.head.all("authorization")) == ("/other", [])
    arrived.answer()
    assert other.result() == (200, b"hello")


def test_a_websockets_handshake_gets_the_secret_and_is_repeated(rig, vault):
    client, origin = rig.pair("http/1.1", "http/1.1", credentials=read_from(vault),
                              allow=[{"host": SCRIPTED, "websocket": True}])
    upgrade = [("connection", "Upgrade"), ("upgrade", "websocket")]
    asked = client.request("/", [*upgrade, ("sec-websocket-key", "a2V5"),
                                 ("sec-websocket-version", "13"),
                                 ("authorization", f"Bearer {rig.guest.env['TOKEN']}")])
    first = origin.accept().accept()
    vault.write_text(NEW)
    turn_down(first, fields=[("connection", "close")])
    second = origin.accept().accept()
    assert [r.head.get("authorization") for r in (first, second)] == \
        [f"Bearer {OLD}", f"Bearer {NEW}"]
    second.respond(101, upgrade)
    assert asked.read_head().status == 101
    message = f"{OLD} {NEW}".encode()
    second.connection.send(bytes([0x81, len(message)]) + message)
    assert client.read(2 + len(message))[2:].split() == [b"*" * len(OLD), b"*" * len(NEW)]


@pytest.mark.parametrize("mishap", ["client leaves", "origin leaves", "budget ends", "unreadable"])
def test_a_held_401_survives_a_mishap(rig, vault, mishap):
    client, origin = rig.pair("h2", "h2", credentials=read_from(vault),
                              limits={"budget": {"sent": "2K"}})
    vault.unlink()
    os.mkfifo(vault)
    sent = client.post("/", [("authorization", f"Bearer {rig.guest.env['TOKEN']}")]).send(b"a")
    peer = origin.accept()
    arrived = peer.accept()
    arrived.respond(401, [("content-encoding", "gzip")] * (mishap == "unreadable")).send(b"who?")
    with vault.open("w") as source:
        if mishap == "client leaves":
            sent.cut()
        elif mishap == "origin leaves":
            arrived.cut()
        elif mishap == "budget ends":
            sent.send(bytes(4096))
        client.ping()
        peer.ping()
        source.write(OLD)
    assert rig.record("response", request=1).reason == {
        "client leaves": "guest_closed", "origin leaves": "upstream_closed",
        "budget ends": "budget_spent", "unreadable": "unscrubbable"}[mishap]
    other = post(rig, client, b"b")
    peer.accept().answer()
    assert other.result() == (200, b"hello")


def test_requests_that_wait_for_a_secret_may_leave_or_time_out(rig, vault):
    client, origin = rig.pair("h2", "h2", limits={"idle": "1s"}, credentials=[
        credential(SCRIPTED, **{"from": {"file": str(vault)}})])
    with vault.open("wb", buffering=0) as writer:
        left, timed_out = post(rig, client, b"a"), post(rig, client, b"b")
        client.ping()
        left.cut()
        assert timed_out.read_head().get("weir-reason") == "idle_timeout"
        assert origin.is_untouched()
        writer.write(NEW.encode())
    post(rig, client, b"c")
    arrived = origin.accept().accept()
    assert (arrived.head.get("authorization"), arrived.read_all()) == (f"Bearer {NEW}", b"c")
