"""No response from a credential's host shows the secret, however it is framed or compressed."""

import base64
import gzip
import os
import struct
import zlib

import pytest

from rig import HOST, PATIENCE, Cut, fixture

rig = pytest.fixture(fixture, name="rig")

SECRET = "sk-real/7f3a9c1e5b"
RAW, STARS = SECRET.encode(), b"*" * len(SECRET)
GZIP, ACCEPTS = ("content-encoding", "gzip"), [("accept-encoding", "br, gzip;q=0.5, zstd")]
VERSIONS = pytest.mark.parametrize("version", ["http/1.1", "h2"])


class Link:
    """A client and a credential's host. No request is in the scope, so none gets the secret."""

    def __init__(self, rig, version):
        rig.start(env={"REAL": SECRET}, allow=[{"host": HOST, "websocket": True}], credentials=[{
            "name": "api", "from": {"env": "REAL"}, "header": "Authorization: Bearer {}",
            "scope": [{"host": HOST, "paths": ["/v1/**"]}]}])
        self.rig, self.version, self.origin = rig, version, rig.listen(version)
        self.client = self.server = self.sending = None

    def ask(self, fields=(), method="GET", path="/"):
        if self.sending:  # a TLS connection serves one thread at a time
            self.sending.exception(PATIENCE)
        self.client = self.client or self.rig.connect(self.version)
        asked = self.client.request(path, fields, method)
        self.server = self.server or self.origin.accept()
        return asked, self.server.accept()

    def fetch(self, body, *fields, status=200, asking=()):
        asked, served = self.ask(asking)
        self.sending = self.rig.meanwhile(lambda: served.respond(
            status, [("content-length", str(len(body))), *fields]).send(body).end())
        return asked

    def assert_refused(self, asked, why):
        assert asked.read_head().get("weir-reason") == "unscrubbable"
        assert why in asked.read_all().decode()
        if self.version != "h2":
            self.client = self.server = None


@VERSIONS
def test_heads_bodies_and_trailers_are_scrubbed(rig, version, weir):
    link = Link(rig, version)
    assert link.fetch(b"nothing here").result() == (200, b"nothing here")

    asked, served = link.ask([("te", "trailers")])
    served.respond(103, [("link", f"</{SECRET}>")])
    served.respond(302, [("location", "/next?key=" + SECRET.replace("/", "%2F"))])
    assert asked.read_head().get("link") == f"</{STARS.decode()}>"
    assert asked.read_head().get("location") == "/next?key=**" + STARS.decode()
    for split in range(1, len(RAW)):
        served.send(b"data: " + RAW[:split])
        assert asked.read(6) == b"data: "
        served.send(RAW[split:] + b"\n\n")
        assert asked.read(len(RAW) + 2) == STARS + b"\n\n"
    served.send(RAW).end([("x-last", SECRET)])
    assert asked.read_all() == STARS
    assert dict(asked.trailers)["x-last"] == STARS.decode()

    noise = os.urandom(1 << 20)
    asked = link.fetch(noise + base64.b64encode(b"me:" + RAW))
    assert asked.read_head().get("content-length") == str(len(noise) + 28)
    assert asked.read_all() == noise + b"bWU6" + b"*" * 24

    run = rig.guest.end()
    assert [r.get("scrubbed") for r in run.records("response")] == [None, True, True]
    assert weir("log", "show").ok().stdout.count("a secret was scrubbed") == 2


@VERSIONS
def test_compressed_bodies_are_searched(rig, version):
    link = Link(rig, version)
    asked, served = link.ask(ACCEPTS)
    assert served.head.get("accept-encoding") == "gzip"
    served.respond(200, [GZIP, ("content-type", "text/event-stream")])
    assert asked.read_head().get("content-encoding") == ""
    packer = zlib.compressobj(wbits=31)
    for event in b"data: one\n\n", b"data: " + RAW + b"\n\n":
        served.send(packer.compress(event) + packer.flush(zlib.Z_SYNC_FLUSH))
        assert asked.read(len(event)) == event.replace(RAW, STARS)
    served.send(packer.flush()).end()
    assert asked.read_all() == b""

    asked = link.fetch(zlib.compress(RAW), ("content-encoding", "deflate"), asking=ACCEPTS)
    assert asked.result() == (200, STARS)

    for method, status in ("HEAD", 200), ("GET", 304):
        asked, served = link.ask([*ACCEPTS, ("range", "bytes=1-")], method)
        assert served.head.get("accept-encoding") == "identity"
        served.respond(status, [("content-encoding", "br")], end=True)
        assert asked.read_head().get("content-encoding") == "br"


def test_a_stored_file_arrives_unchanged_or_not_at_all(rig):
    link, checksum = Link(rig, "h2"), ("x-amz-checksum-crc32", "AAAAAA==")
    stored = gzip.compress(os.urandom(200_000) + bytes(50 << 20), 1)
    for fields, asking in ([], []), ([checksum], ACCEPTS):
        asked = link.fetch(stored, GZIP, *fields, asking=asking)
        head = asked.read_head()
        assert (head.get("content-encoding"), head.get("content-length")) == (
            "gzip", str(len(stored)))
        assert asked.read_all() == stored

    link.assert_refused(link.fetch(gzip.compress(RAW), GZIP, checksum), "must arrive unchanged")
    link.assert_refused(link.fetch(RAW, ("content-encoding", "br")), "neither gzip nor deflate")
    link.assert_refused(link.fetch(RAW, GZIP), "damaged")
    link.assert_refused(link.fetch(RAW, GZIP, ("content-range", "bytes 5-22/99"), status=206),
                        "ask for the whole")


def test_grpc_messages_are_scrubbed_and_never_wait(rig):
    def message(payload, flags=0):
        return struct.pack(">BI", flags, len(payload)) + payload

    asked, served = Link(rig, "h2").ask([("grpc-accept-encoding", "gzip")])
    assert served.head.get("grpc-accept-encoding") == "identity"
    served.respond(200, [("content-type", "application/grpc+proto")])
    assert asked.read_head().status == 200
    for payload in b"word", b"", RAW:
        served.send(message(payload))
        assert asked.read(5 + len(payload)) == message(payload.replace(RAW, STARS))
    served.send(message(gzip.compress(RAW), flags=1))
    with pytest.raises(Cut):
        asked.read(1)
    assert "compressed" in rig.record("response", reason="unscrubbable").detail


def test_a_cookie_of_the_guests_choice_gives_no_secret_away(rig):
    link = Link(rig, "h2")
    asked, served = link.ask(path="/v1/preferences")
    guess = f"your-api-key-is-{SECRET[:4]}"
    served.respond(200, [("set-cookie", "a=content-encoding"), ("set-cookie", f"b={guess}")], True)
    assert asked.result() == (200, b"")
    assert link.fetch(f"{guess} your-api-key-is-{SECRET}".encode()).result() == \
        (200, b"*" * len(guess) + b" your-api-key-is-" + STARS)
    link.assert_refused(link.fetch(gzip.compress(RAW), GZIP, asking=ACCEPTS), "how to read it")


def test_websocket_messages_are_scrubbed_across_fragments(rig):
    def frame(flags, payload):
        return bytes([flags, len(payload)]) + payload

    asked, served = Link(rig, "http/1.1").ask([
        ("connection", "Upgrade"), ("upgrade", "websocket"), ("sec-websocket-key", "a2V5"),
        ("sec-websocket-version", "13"), ("sec-websocket-extensions", "permessage-deflate")])
    assert served.head.get("sec-websocket-extensions") == ""
    client, server = asked.connection, served.connection
    server.send(b"HTTP/1.1 101 " + RAW + b"\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
    head = client.read_until(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 101 ") and RAW not in head
    for sent, expected in [
        (frame(0x81, RAW), frame(0x81, STARS)),
        (frame(0x01, b"is " + RAW[:5]) + frame(0x89, b"ping"),
         frame(0x01, b"is ") + frame(0x89, b"ping")),
        (frame(0x80, RAW[5:]), frame(0x00, STARS) + frame(0x80, b"")),
    ]:
        server.send(sent)
        assert client.read(len(expected)) == expected
    client.send(b"\x88\x80mask")
    assert server.read(6) == b"\x88\x80mask"
    client.half_close()
    assert server.read_all() == b""
    server.send(frame(0x88, b""))
    server.half_close()
    assert client.read_all() == frame(0x88, b"")
    assert "reason" not in rig.record("response", status=101, scrubbed=True)
