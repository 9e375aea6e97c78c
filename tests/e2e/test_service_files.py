"""Files, archives and ports of a sandbox of the service."""

import hashlib
import io
import os
import random
import resource
import socket
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import PATIENCE, wait_until
from images import entry, pack
from vitals import children

LARGE = random.Random(1).randbytes(3 << 20)  # more than a window and its overdraft

# Echoes until the visitor's half-close, and then says how much that was. On ::1, it closes first.
SERVERS = """
import socket, threading
def echo(peer):
    total = 0
    while data := peer.recv(65536):
        total += len(data)
        peer.sendall(data)
    peer.sendall(b"%d" % total)
    peer.close()
def greet(peer):
    peer.sendall(b"hello")
    peer.shutdown(socket.SHUT_WR)
    with open("heard", "wb") as file:
        file.write(peer.makefile("rb").read())
    peer.close()
def serve(listener, talk):
    while True:
        threading.Thread(target=talk, args=(listener.accept()[0],)).start()
for address, family, talk in [(("127.0.0.1", 8000), socket.AF_INET, echo),
                              (("::1", 8006), socket.AF_INET6, greet)]:
    listener = socket.create_server(address, family=family)
    threading.Thread(target=serve, args=(listener, talk)).start()
open("ready", "w").close()
"""


def get(box, path, route="/files", **settings):
    return box.call("GET", route, query={"path": path}, **settings)


def put(box, path, body, route="/files", **query):
    return box.call("PUT", route, body=body, query={"path": path, **query})


def begin_upload(box, route, path, body):
    """Sends all but the end of the body, and returns the open socket."""
    caller = box.service.connect()
    caller.sendall(f"PUT /v1/sandboxes/{box.id}/{route}?path={path} HTTP/1.1\r\nHost: weir\r\n"
                   f"Content-Length: {len(body) + 1}\r\n\r\n".encode() + body)
    return caller


def start_servers(box):
    box.call("POST", "/commands", {"argv": ["python3", "-c", SERVERS], "background": True}).ok()
    wait_until(lambda: get(box, "ready").status == 200)


def expose(box, port, **members):
    return box.call("POST", "/ports", {"port": port, **members})


def visit(port):
    return socket.create_connection(("127.0.0.1", port["host_port"]), PATIENCE)


def exchange(port, data):
    def send():
        visitor.sendall(data)
        visitor.shutdown(socket.SHUT_WR)

    with visit(port) as visitor, ThreadPoolExecutor() as pool, visitor.makefile("rb") as answer:
        pool.submit(send)
        return answer.read()


def test_files_go_in_and_out_whole_and_are_recorded(service):
    box = service.create()
    assert put(box, "deep/er/data", LARGE).status == 204
    assert get(box, "/workspace/deep/er/data").ok().body == LARGE
    digest = hashlib.sha256(LARGE).hexdigest()
    assert box.exec("sha256sum", "deep/er/data").stdout.startswith(digest)
    assert [(r.direction, r.path, r.length, r.sha256) for r in box.records("copy")] == [
        (direction, "/workspace/deep/er/data", len(LARGE), digest) for direction in ("in", "out")]
    assert [record.command for record in box.records("command.start")] == [1]

    put(box, "empty", b"").ok()
    assert get(box, "empty").ok().body == b""
    put(box, "tool", b"#!/bin/sh\necho one", mode="755").ok()
    box.exec("ln", "-s", "tool", "link").ok()
    put(box, "link", iter([b"#!/bin/sh\n", b"echo two"])).ok()
    assert box.exec("./tool").stdout == "two\n"


def test_a_wrong_path_is_refused_with_the_cause_and_none_reaches_the_host(service, weir):
    secret = weir.write("secret", "the host's")
    box = service.create()
    box.shell(f"mkfifo fifo; mkdir folder; ln -s {secret} link; ln -s loop loop").ok()
    for path in "missing", "link", secret, f"../../../..{secret}":
        assert "No such file" in get(box, path).refused(404, "not_found")
    for path in "fifo", "folder", "/dev/zero", "loop", "", "x" * 5000:
        get(box, path).refused(400, "invalid")
    for path in "fifo", "folder", "/dev/null", "fifo/below", "new/":
        put(box, path, b"x").refused(400, "invalid")
    get(box, "fifo", "/archive").refused(400, "invalid")
    get(box, "missing", "/archive").refused(404, "not_found")
    assert "mode" in put(box, "new", b"x", mode="4755").refused(400, "invalid")
    put(box, secret, b"the guest's").ok()
    assert get(box, "link").body == b"the guest's"
    assert secret.read_text() == "the host's"


def test_a_cut_copy_replaces_nothing_and_leaves_nothing(service):
    box = service.create()
    put(box, "kept", LARGE).ok()
    cut_archive = pack(None, entry("kept", LARGE[::-1]))[:1 << 20]
    for route, path, body in ("files", "kept", b"new"), ("archive", ".", cut_archive):
        with begin_upload(box, route, path, body):
            wait_until(lambda: ".weir-" in box.exec("ls", "-A").stdout)
        wait_until(lambda: box.exec("ls", "-A").stdout == "kept\n")
    put(box, ".", cut_archive, "/archive").refused(400, "invalid")
    get(box, "kept", stream=True).ok().close()
    wait_until(lambda: len(box.records("copy", reason="cut")) == 3)
    assert get(box, "kept").body == LARGE
    wait_until(lambda: box.shell("grep -lx weir-errand /proc/*/comm").stdout == "")

    with begin_upload(box, "files", "last", b"x") as caller:
        wait_until(lambda: ".weir-" in box.exec("ls", "-A").stdout)
        box.remove()
        assert b" 409 " in caller.recv(100)


def test_archives_keep_names_modes_times_and_links(service):
    box = service.create()
    long = "d/" + "é" * 100
    put(box, "new/tree", pack(
        None, entry(long, LARGE, mode=0o4750, mtime=1234567890), entry("/rooted", b"x"),
        entry("soft", type=tarfile.SYMTYPE, linkname=long),
        entry("hard", type=tarfile.LNKTYPE, linkname="rooted"),
        entry("empty", type=tarfile.DIRTYPE)), "/archive").ok()
    box.exec("mkfifo", "new/tree/fifo").ok()
    with tarfile.open(fileobj=io.BytesIO(get(box, "new/tree/", "/archive").ok().body)) as archive:
        assert archive.getnames() == ["tree"] + [
            f"tree/{name}" for name in ("d", long, "empty", "hard", "rooted", "soft")]
        file = archive.getmember(f"tree/{long}")
        assert (file.mode, file.mtime) == (0o750, 1234567890)
        assert archive.extractfile("tree/soft").read() == LARGE
        assert archive.extractfile("tree/hard").read() == b"x"
    put(box, "new", pack(None, entry("../out", b"x")), "/archive").refused(400, "invalid")
    put(box, "new", os.urandom(4096), "/archive").refused(400, "invalid")
    get(box, "out").refused(404, "not_found")


def test_a_port_carries_both_directions_and_each_half_close(service):
    box = service.create()
    start_servers(box)
    echo, greeter, deaf = (expose(box, port).ok().json for port in (8000, 8006, 9))
    assert box.show()["ports"] == box.call("GET", "/ports").json["ports"] == [echo, greeter, deaf]
    assert exchange(echo, LARGE) == LARGE + b"%d" % len(LARGE)
    with visit(greeter) as visitor, visitor.makefile("rb") as answer:
        assert answer.read() == b"hello"
        visitor.sendall(b"and yet")
    wait_until(lambda: get(box, "heard").body == b"and yet")
    with pytest.raises(ConnectionResetError), visit(deaf) as visitor:
        visitor.recv(1)
    assert box.records("port", port=9)[-1].reason == "not_listening"
    assert box.records("port", port=8000)[-1].bytes_received == len(LARGE)

    assert expose(box, 8000).json == echo
    expose(box, 1, host_port=echo["host_port"]).refused(409, "in_use")
    for port in 0, 65536, "80", None:
        expose(box, port).refused(400, "invalid")

    visitors = [visit(echo) for _ in range(128)]
    with pytest.raises(ConnectionResetError), visit(echo) as visitor:
        visitor.recv(1)
    assert len(box.records("port", reason="too_many")) == 1
    assert box.call("DELETE", "/ports/8000").status == 204
    for visitor in visitors:
        with visitor:
            pytest.raises(ConnectionResetError, visitor.recv, 1)
    pytest.raises(ConnectionRefusedError, visit, echo)
    box.call("DELETE", "/ports/8000").refused(404, "not_found")


def test_a_visitor_waits_quietly_while_descriptors_are_short(service):
    box = service.create()
    start_servers(box)
    port = expose(box, 8000).ok().json
    [supervisor] = children(Path("/proc", str(service.run.process.pid)))

    def ticks():
        return sum(map(int, (supervisor / "stat").read_text().split()[13:15]))

    pid, files = int(supervisor.name), resource.RLIMIT_NOFILE
    usual = resource.prlimit(pid, files)
    resource.prlimit(pid, files, (1, usual[1]))
    with visit(port) as visitor:
        before = ticks()
        time.sleep(1)
        spent = ticks() - before
        resource.prlimit(pid, files, usual)
        visitor.sendall(b"!")
        assert visitor.recv(1) == b"!"
    assert spent < 5


def test_a_port_is_for_the_hosts_loopback_and_no_other_sandbox(service, weir):
    box = service.create()
    start_servers(box)
    port = expose(box, 8000).ok().json
    number = port["host_port"]
    pytest.raises(ConnectionRefusedError, socket.create_connection, ("127.0.0.2", number))

    weir.policy(allow=[{"host": "loopback.api.test", "ports": [number, 8000]}])
    neighbour = service.create()
    for host in "127.0.0.1", "$(hostname -I | cut -d' ' -f1)", "loopback.api.test":
        attempt = neighbour.shell(f"curl -fsS http://{host}:{number}/ http://{host}:8000/")
        assert attempt.status in (7, 22), attempt
    assert {r.reason for r in neighbour.records("connect", verdict="deny")} == {"own_address"}
    assert not box.records("port", action="connection")
    assert exchange(port, b"ok") == b"ok2"
