"""A guest that floods or hoards meets a limit that is recorded, and takes only so much of the host.

What it leaves to a neighbour is measured by `scripts/bench neighbour`.
"""

import collections
import contextlib
import re
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

import floods
import vitals
from driver import PATIENCE, wait_until
from lab import WWW, scale
from vitals import MIB

pytestmark = [pytest.mark.evidence, pytest.mark.plain]

KIB = 1 << 10
LEDGER_AND_KEY = 4 * KIB
LARGEST_BATCH = 256 * KIB  # a log takes all of a batch of records, or none
WIDE_STREAMS = 16


def start(weir, kind, *numbers, options=(), **settings):
    weir.write("floods.py", Path(floods.__file__).read_text())
    run = weir.run("/usr/bin/python3", "floods.py", kind, *numbers, background=True,
                   options=["--timeout", "2m", *options], **settings)
    wait_until(lambda: "flooding" in run.stderr or run.process.poll() is not None)
    return run


def peaks_until_end(run):
    """The most memory that the supervisor and the sidecar were seen to have of their own."""
    peaks, deadline = collections.Counter(), time.monotonic() + PATIENCE
    parts = vitals.attendants(run.process.pid)
    while run.process.poll() is None and time.monotonic() < deadline:
        for name, process in parts.items():
            with contextlib.suppress(OSError, TypeError):  # it is ending
                peaks[name] = max(peaks[name], vitals.status(process, "RssAnon"))
        time.sleep(0.02)
    run.wait()
    return peaks


def expect_within(weir, record_figure, peaks, **most):
    for name, size in most.items():
        record_figure(f"peak of the {name}", f"{peaks[name] / MIB:.1f} MiB")
        assert 0 < peaks[name] and (peaks[name] <= size or vitals.is_sanitized(weir))


def reasons(weir, type):
    return collections.Counter(r.get("reason") for r in vitals.each_record(weir, type))


@pytest.mark.parametrize("kind, full_log, type, reason", [
    ("dns", 32 * MIB, "dns", "query_limit"),
    ("names", 80 * MIB, "dns", scale("query_limit", "name_limit")),
    ("packets", 32 * MIB, "packet", "not_tcp"),
    ("certificates", 4 * MIB, "connect", "internal_address"),
    ("connections", 4 * MIB, "connect", "internal_address"),
    ("refusals", 32 * MIB, "request", "internal_address"),
])
def test_an_endless_flood_ends_with_its_log(weir, resolver, record_figure, kind, full_log, type,
                                            reason):
    """The capture has the log's limit, once more."""
    log = scale(max(full_log // 32, 2 * LARGEST_BATCH), full_log)
    capture = weir.folder / "capture.pcap"
    weir.policy(allow=["api.test"], guard={}, limits={"log": log})
    run = start(weir, kind, 4, options=["--pcap", capture])
    began, peaks = time.monotonic(), peaks_until_end(run)
    record_figure(f"seconds to fill {log >> 20} MiB", round(time.monotonic() - began))

    assert run.status == 125 and "limits.log" in run.stderr, run
    assert [r["cause"] for r in vitals.each_record(weir, "sandbox.end")] == ["log_failed"]
    assert reason in reasons(weir, type)
    assert log - LARGEST_BATCH < vitals.size_of(weir.state) <= log + LEDGER_AND_KEY
    assert capture.stat().st_size <= log + KIB
    expect_within(weir, record_figure, peaks, supervisor=8 * MIB,
                  sidecar=(64 if kind == "names" else 16) * MIB)
    assert resolver.names() == set()
    weir("log", "verify").ok()


def test_every_lookup_of_a_flood_is_listed_or_counted(sandbox):
    count, guest = scale(5000, 500000), sandbox()
    asker = guest.udp(*floods.RESOLVER)
    for _ in range(count):
        asker.send(floods.question([b"api", b"test"]))
    wait_until(lambda: sum(r.get("count", 1) for r in guest.run.records("dns")) >= count)
    assert guest.get().outcome == 200
    assert sum(r.get("count", 1) for r in guest.end().records("dns")) == count + 1


def test_what_the_pace_has_left_waiting_is_recorded_at_the_end(weir):
    count = 2000
    weir.policy(guard={})
    flood = f"import floods; floods.connections(range({count})); floods.dns(range({count}))"
    folder = weir.folder / "attached"
    run = weir("attach", "--policy", weir.policy_file, "--folder", folder, "--",
               "nsenter", f"--net={folder}/netns", "/usr/bin/python3", "-B", "-c", flood,
               env={"PYTHONPATH": str(Path(floods.__file__).parent)}).ok()
    assert len(run.records("connect", verdict="deny")) == count
    assert sum(r.get("count", 1) for r in run.records("dns")) == count


@pytest.mark.parametrize("host, port", [("api.test", 53), ("rebound.api.test", 5432)],
                         ids=["no query", "a tunnel that the guard refuses"])
def test_connections_that_carry_nothing_are_paced(sandbox, host, port):
    """A second's burst, and then a second's worth."""
    guest = sandbox(allow=[{"host": "*.api.test", "ports": [5432], "protocol": "tcp"}])
    address, began = guest.resolve(host), time.monotonic()
    for _ in range(1000):
        with contextlib.suppress(OSError), guest.tcp(address, port) as made:
            made.shutdown(socket.SHUT_WR)
            made.recv(1)
    assert time.monotonic() - began > 0.9


def test_a_flood_of_output_is_relayed_whole_and_recorded_in_part(weir, record_figure):
    limit, turns = scale((64 * KIB, 200), (8 * MIB, 4000))
    weir.policy(limits={"output": limit})
    with subprocess.Popen(["wc", "-c"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as counter:
        run = start(weir, "output", 4, turns, stdout=counter.stdin)
        peaks = peaks_until_end(run)
        assert int(counter.communicate()[0]) == 4 * turns * 65536
    run.ok()
    omitted = sum(r.get("omitted", 0) for r in vitals.each_record(weir, "command.output"))
    assert omitted == 4 * turns * 65536 + len("flooding\n") - limit
    # JSON spells such a byte with six, and the last half of the limit is written in one batch.
    assert vitals.size_of(weir.state) <= 7 * limit + 64 * KIB
    expect_within(weir, record_figure, peaks, supervisor=8 * MIB + 5 * limit, sidecar=8 * MIB)


def test_a_flood_of_processes_gets_a_quarter_of_the_log(weir, record_figure):
    log, turns = scale((256 * KIB, 100), (4 * MIB, 1000))
    weir.policy(limits={"log": log})
    run = start(weir, "processes", 4, turns)
    peaks = peaks_until_end(run)
    listed = [r for r in run.ok().records("process") if r.get("argv", [""])[0] == "true"]
    [gap] = run.records("process", reason="process_limit")
    assert 0 < len(listed) < 4 * turns <= len(listed) + gap.omitted
    assert vitals.size_of(weir.state) <= log // 4 + 32 * KIB
    expect_within(weir, record_figure, peaks, supervisor=8 * MIB, sidecar=8 * MIB)


@pytest.mark.parametrize("kind, limit, type, reason", [
    ("heads", "request_head", "request", "head_limit"),
    ("bodies", "body", "response", "body_limit"),
])
def test_dripping_keeps_a_request_open_only_up_to_its_size(weir, record_figure, kind, limit, type,
                                                           reason):
    processes = scale(1, 10)
    weir.policy(allow=["api.test"], limits={limit: 128})
    run = start(weir, kind, processes)
    parts = vitals.attendants(run.process.pid)
    wait_until(lambda: reasons(weir, type)[reason] >= processes * floods.DRIPPERS)
    peaks = {name: vitals.status(process, "VmHWM") for name, process in parts.items()}
    expect_within(weir, record_figure, peaks, supervisor=24 * MIB, sidecar=32 * MIB)
    run.process.terminate()
    run.wait()
    assert not (WWW / "upload/drip").exists()
    weir("log", "verify").ok()


def queued_by_kernel(process):
    """The bytes in each TCP socket of a process's network."""
    sockets = subprocess.check_output(["nsenter", f"--net={process}/ns/net", "ss", "-Htmn"])
    return [int(received) + int(to_send) for received, to_send in
            re.findall(rb"skmem:\(r(\d+),[^)]*,w(\d+),", sockets)]


def await_peak(measure):
    size = -1
    while (later := measure()) > size:
        size = later
        time.sleep(0.3)


def test_responses_that_nobody_reads_do_not_pile_up_in_the_kernel(sandbox, record_figure):
    count, guest = scale(50, 2000), sandbox()
    subprocess.run(["truncate", "--size=1G", WWW / "bench/endless"], check=True)
    clients = [guest.connect(port=80).request("/bench/endless") for _ in range(count)]
    assert [client.head().status for client in clients] == [200] * count
    for client in clients[:2 * WIDE_STREAMS]:
        assert len(client.read(4 * MIB)) == 4 * MIB
    await_peak(lambda: sum(queued_by_kernel(Path("/proc/self"))))
    towards_guest, from_origin = map(queued_by_kernel, [guest.sidecar, Path("/proc/self")])
    record_figure("MiB in the kernel, towards the guest and from the origin",
                  (sum(towards_guest) >> 20, sum(from_origin) >> 20))
    for sizes in towards_guest, from_origin:
        assert 0 < sorted(sizes)[-WIDE_STREAMS - 1] <= 512 * KIB


def test_a_guests_own_sockets_are_held_to_its_memory(weir):
    run = weir.python("""
        import contextlib, socket
        server, pairs, queued = socket.create_server(("127.0.0.1", 0)), [], 0
        for _ in range(100):
            pairs.append((socket.create_connection(server.getsockname()), server.accept()))
        for client, _ in pairs:
            client.setblocking(False)
            with contextlib.suppress(BlockingIOError):
                while True:
                    queued += client.send(bytes(1 << 16))
        print(queued)""", options=["--memory", "64M"]).ok()
    assert MIB < int(run.stdout) < 64 * MIB


def frame(type, flags, stream, payload):
    return struct.pack("!IBI", len(payload) << 8 | type, flags, stream) + payload


def test_refusals_that_nobody_takes_cannot_keep_streams_without_end(weir, sandbox, record_figure):
    """Over HTTP/2, with a window of nothing, on connections that were opened beforehand."""
    count, buffers = scale((30, 2 * MIB), (1000, 32 * MIB))
    guest = sandbox(limits={"buffers": buffers})
    hoarders = [guest.tcp("api.test", 80) for _ in range(count)]
    guest.settle()
    before = vitals.status(guest.sidecar, "VmHWM")
    opening = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"\0\4" + bytes(4))
    requests = [frame(1, 5, 2 * n + 1, b"\x82\x86\x84\1\15outsider.test") for n in range(250)]
    for hoarder in hoarders:
        with contextlib.suppress(ConnectionError):
            hoarder.sendall(opening + b"".join(requests))
            hoarder.recv(1)
    wait_until(lambda: reasons(weir, "connect")["buffer_limit"])
    expect_within(weir, record_figure, {"sidecar": vitals.status(guest.sidecar, "VmHWM") - before},
                  sidecar=3 * buffers + count * 64 * KIB)
    for hoarder in hoarders:
        hoarder.close()
    wait_until(lambda: vitals.descriptors(guest.sidecar) < 25)
    assert guest.get().outcome == 200


def test_handshakes_that_announce_much_are_held_to_the_connections(weir, sandbox, record_figure):
    count = scale(100, 2000)
    guest = sandbox(limits={"connections": count})
    assert guest.get().outcome == 200
    before = vitals.status(guest.sidecar, "VmHWM")
    for _ in range(2 * count):
        guest.tcp("api.test", 443).send(bytes.fromhex("16 0301 0005 01 01ffff 03"))
    wait_until(lambda: reasons(weir, "connect")["connection_limit"] >= count)
    expect_within(weir, record_figure, {"sidecar": vitals.status(guest.sidecar, "VmHWM") - before},
                  sidecar=count * 256 * KIB)


def test_files_and_unread_output_never_reach_the_hosts_disk(service, weir, record_figure):
    """The writable layer, /tmp and a private workspace share one limit, in memory."""
    weir.policy(limits={"output": "64K", "disk": "16M"})
    box = service.create()
    outside = vitals.size_of(weir.folder)
    for folder in "/usr", "/tmp", "/workspace":
        assert box.shell(f"head -c 64M /dev/zero >{folder}/filler").end["cause"] == "disk"
        assert vitals.size_of(weir.folder) <= outside + 64 * KIB
        box.exec("rm", f"{folder}/filler").ok()

    count = scale(4, 100)
    for _ in range(count):
        box.call("POST", "/commands", {"argv": ["sh", "-c", "yes | head -c 8M"],
                                       "background": True}).ok()
    wait_until(lambda: len(box.records("command.end")) == 6 + count)
    assert vitals.size_of(weir.folder) <= outside + (count + 1) * 128 * KIB
    [supervisor] = vitals.children(Path("/proc", str(service.run.process.pid)))
    expect_within(weir, record_figure, {"supervisor": vitals.status(supervisor, "VmHWM")},
                  supervisor=16 * MIB + count * 8 * MIB)
    box.remove()
    assert len((weir.state / "ledger.jsonl").read_text().splitlines()) == 2
