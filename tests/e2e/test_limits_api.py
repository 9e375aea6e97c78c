"""Limits of the service's API and of `weir mcp`: the last that passes, and the next."""

import contextlib
import json
import time

import pytest

from lab import scale
from service import Execution
from test_mcp import Server
from test_service import exchange, read_all

KIB, MIB = 1 << 10, 1 << 20


def head_of(size):
    return b"GET /v1 HTTP/1.1\r\nA: ".ljust(size - 4, b"a") + b"\r\n\r\n"


def with_fields(count):
    return b"GET /v1 HTTP/1.1\r\n" + b"A: 1\r\n" * count + b"\r\n"


def with_target(size):
    return b"GET " + b"/v1/sandboxes/".ljust(size, b"a") + b" HTTP/1.1\r\n\r\n"


def with_body(body):
    return b"POST /v1/sandboxes HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def body_of(size):
    return with_body(b'{"odd": 1}'.ljust(size))


def nested(depth):
    return with_body(b'{"odd": %s%s}' % (b"[" * (depth - 1), b"]" * (depth - 1)))


def test_a_call_just_over_a_limit_is_not_read(service):
    for make, most, understood, refusal in [
        (head_of, 64 * KIB, b'"version"', b"too_large"),
        (with_fields, 256, b'"version"', b"too_large"),
        (with_target, 16 * KIB, b"not_found", b"too_large"),
        (body_of, 32 * MIB, b"unknown member", b"too_large"),
        (nested, 64, b"unknown member", b"64"),
    ]:
        assert understood in exchange(service, make(most)), make
        over = exchange(service, make(most + 1))
        assert refusal in over.partition(b"\r\n\r\n")[2] and understood not in over, make


def test_a_member_just_over_a_limit_is_refused(service):
    box = service.create()

    def command(*argv, **members):
        return box.call("POST", "/commands", {"argv": argv, **members})

    def words(size):
        argv = ["true", *["x" * (64 * KIB - 1)] * 31]
        return command(*argv, "x" * (size - sum(len(word) + 1 for word in argv) - 1))

    for attempt, most, refusal in [
        (lambda n: service.try_create(labels={str(i): "" for i in range(n)}), 4096, "4096 items"),
        (lambda n: service.try_create(labels={"a": "x" * (n - 1)}), 64 * KIB, "64 KiB"),
        (lambda n: command(*["true"] * n), 4096, "4096 items"),
        (words, 2 * MIB, "2 MiB"),
        (lambda n: command("true", tool_call_id="c" * n), 256, "256 bytes"),
    ]:
        attempt(most).ok()
        assert refusal in attempt(most + 1).refused(400, "invalid")

    deep = ("/" + "d" * 199) * 20
    box.call("GET", "/files", query={"path": deep + "/" + "f" * 94}).refused(404, "not_found")
    box.call("GET", "/files", query={"path": deep + "/" + "f" * 95}).refused(400, "invalid")


def test_one_port_or_reader_too_many_is_refused(service):
    box = service.create()
    for port in range(1, 65):
        box.call("POST", "/ports", {"port": port}).ok()
    assert "64 ports" in box.call("POST", "/ports", {"port": 65}).refused(429, "too_many")

    with contextlib.ExitStack() as readers:
        readers.callback(box.start("sleep", "600").close)
        for _ in range(511):
            readers.callback(box.call("GET", "/commands/1/events", stream=True).ok().close)
        assert "512 calls" in box.call("GET", "/commands/1/events").refused(429, "too_many")


def test_the_last_256_commands_that_ended_are_kept(service):
    box = service.create()
    for _ in range(256):
        box.exec("true").ok()
    Execution(box.call("GET", "/commands/1/events", stream=True).ok().events()).ok()
    box.exec("true").ok()
    box.call("GET", "/commands/1").refused(404, "not_found")
    box.call("GET", "/commands/2").ok()


def test_a_file_that_the_guest_cannot_read_is_no_fault_of_the_service(service):
    box = service.create()
    reply = box.call("GET", "/files", query={"path": "/proc/self/mem"})
    assert "Input/output error" in reply.refused(422, "copy_failed")


@pytest.mark.evidence
def test_a_caller_has_10_seconds_for_its_head_and_30_within_its_body(service):
    """At the brief size nobody waits for the time-outs, and only the prompt callers are tried."""
    head, body = b"GET /v1 HTTP/1.1\r\n\r\n", with_body(b'{"odd": 1}')
    pauses = scale([(head, 0.3, 200), (body, 0.4, 400)],
                   [(head, 9, 200), (head, 11, 408), (body, 29, 400), (body, 31, 408)])
    began, callers = time.monotonic(), [service.connect() for _ in pauses]
    for caller, (request, _, _) in zip(callers, pauses):
        caller.sendall(request[:-1])
    for caller, (request, seconds, status) in zip(callers, pauses):
        time.sleep(max(0, began + seconds - time.monotonic()))
        if status != 408:
            caller.sendall(request[-1:])
        caller.settimeout(1 if status == 408 else 30)
        assert caller.recv(12) == b"HTTP/1.1 %d" % status
        caller.settimeout(30)
        read_all(caller)


def test_an_mcp_message_or_call_too_many_is_refused(weir):
    server = Server(weir)
    ping = json.dumps({"jsonrpc": "2.0", "id": "long", "method": "ping"}).encode()
    server.send(ping.ljust(8 * MIB))
    assert server.answer()["result"] == {}
    server.send(ping.ljust(8 * MIB + 1))
    assert "longer than 8 MiB" in server.answer()["error"]["message"]

    calls = [server.begin("tools/call", name="run_command", arguments={"command": "sleep 600"})
             for _ in range(65)]
    answer = server.answer()
    assert answer["id"] == calls[-1] and "64 calls are under way" in json.dumps(answer)
