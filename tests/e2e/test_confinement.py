"""What weir's own processes can do once they are taken over: the test makes their calls."""

import contextlib
import os
import re
import signal
import socket
import struct
import subprocess
from errno import EACCES, EPERM
from pathlib import Path

import pytest

from collectors import Collector, free_port
from driver import wait_until
from guest import PATIENCE
from lab import CHECKOUT, LAB
from puppet import SEIZE, Puppet, ipv4, libc, socket_of
from service import Service
from test_isolation import is_running
from vitals import jail_groups

NOBODY, FIRST_JAIL_ID = 65534, 0x70000000
DECOY = "198.51.100.66"
AT_FDCWD, TCP_FASTOPEN_CONNECT = -100, 30
CAPABILITIES = {1: "DAC_OVERRIDE", 2: "DAC_READ_SEARCH", 3: "FOWNER", 5: "KILL", 18: "SYS_CHROOT",
                19: "SYS_PTRACE", 21: "SYS_ADMIN"}
HAS_LANDLOCK = libc.syscall(444, None, 0, 1) > 0


@contextlib.contextmanager
def bystander(**settings):
    """A process that nothing confines."""
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **settings) as process:
        os.write(process.stdin.fileno(), b".")
        process.stdout.read(1)
        yield process.pid
        process.kill()


def sockets_of(pid):
    return {int(fd.name): socket_of(pid, int(fd.name)) for fd in Path(f"/proc/{pid}/fd").iterdir()
            if os.readlink(fd).startswith("socket:")}


def peer_of(held):
    with contextlib.suppress(OSError):
        return held.getpeername()


# The sidecar


def test_the_running_sidecar_has_no_file_program_process_or_network(weir, user, sandbox):
    guest = sandbox()
    assert guest.get().outcome == 200
    sidecar = int(guest.sidecar.name)
    [(fd, passed)] = [(fd, held) for fd, held in sockets_of(sidecar).items()
                      if peer_of(held) == ("198.51.100.10", 443)]
    listener = socket.create_server(("127.0.0.1", 0))
    target, hang_up = ipv4(*listener.getsockname()), bytes(16)
    planted = bytes(weir.write(LAB / "tmp/planted", "anyone may read this"))

    def attempts(fd, neighbour):
        return [("openat", AT_FDCWD, planted, os.O_RDONLY),
                ("socket", socket.AF_INET, socket.SOCK_STREAM),
                ("connect", fd, hang_up, 16),
                ("setsockopt", fd, socket.IPPROTO_TCP, TCP_FASTOPEN_CONNECT, bytes(4), 4),
                ("connect", fd, target, 16),
                ("connect", fd, hang_up, 16),
                ("sendto", fd, b"x", 1, socket.MSG_FASTOPEN, target, 16),
                ("io_uring_setup", 1, bytes(120)),
                ("kill", neighbour, 0),
                ("ptrace", SEIZE, neighbour),
                ("listen", fd, 1),
                ("fork",),
                ("execve", b"/bin/true")]

    owner = NOBODY if user == "root" else weir.uid
    with bystander(user=owner, group=owner) as neighbour, listener, passed:
        with Puppet(sidecar) as puppet:
            assert puppet.call("getpid") == sidecar
            for attempt in attempts(fd, neighbour):
                assert puppet.call(*attempt) == -EPERM, attempt
        assert guest.get().outcome == 200
        listener.setblocking(False)
        pytest.raises(BlockingIOError, listener.accept)

        # The same calls on the same socket, less the last three, which unit tests compare.
        passed.setblocking(True)
        with bystander(pass_fds=[passed.fileno()]) as free, Puppet(free) as puppet:
            for attempt in attempts(passed.fileno(), neighbour)[:-3]:
                assert puppet.call(*attempt) >= 0, attempt
        for _ in "connect", "sendto":
            listener.accept()[0].close()


def datagram_for_the_decoy():
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 28, 0, 64, socket.IPPROTO_UDP, 0,
                         socket.inet_aton("198.51.100.1"), socket.inet_aton(DECOY))
    total = sum(struct.unpack("!10H", header))
    check = struct.pack("!H", ~(total + (total >> 16)) & 0xffff)
    return (b"\xff" * 6 + b"\2\0\0\0\0\1\x08\0" + header[:10] + check + header[12:]
            + struct.pack("!4H", 9, 9, 8, 0))


def test_the_sidecars_own_sockets_lead_only_into_the_gateway(sandbox, decoys):
    guest = sandbox()
    sidecar = int(guest.sidecar.name)
    held = sockets_of(sidecar)
    [packets] = [fd for fd in held if held[fd].family == socket.AF_PACKET]
    [queries] = [fd for fd in held
                 if (held[fd].family, held[fd].type) == (socket.AF_INET, socket.SOCK_DGRAM)]
    frame, uplink = datagram_for_the_decoy(), socket.if_nametoindex("uplink")

    def send(puppet, packets, queries):
        links = [struct.pack("=HHi12x", socket.AF_PACKET, 0, index) for index in {1, 2, 3, uplink}]
        assert len(frame) in [puppet.call("sendto", packets, frame, len(frame), 0, link, 20)
                              for link in links]
        assert puppet.call("sendto", queries, b"x", 1, 0, ipv4(DECOY, 7), 16) == 1

    with Puppet(sidecar) as puppet:
        send(puppet, packets, queries)
    assert guest.get().outcome == 200 and decoys.packets() == 0

    with bystander() as free, Puppet(free) as puppet:
        send(puppet, puppet.call("socket", socket.AF_PACKET, socket.SOCK_RAW),
             puppet.call("socket", socket.AF_INET, socket.SOCK_DGRAM))
    wait_until(lambda: decoys.destinations() == {(DECOY, "udp", 7), (DECOY, "udp", 9)})
    decoys.forget()


# The supervisor, against a sidecar that the test plays (src/proxy/protocol.h)

RECORDS, DIAL = 2, 3
RECORDED, DIALLED, FAILED = 3, 4, 5
RECORD_TYPES = re.findall(r"(?m)^    RECORD_(\w+),", (CHECKOUT / "src/trace/record.h").read_text())
SIDECARS_TYPES = {"PROCESS", "ATTRIBUTION", "DNS", "PACKET", "CONNECT", "CONNECT_END", "REQUEST",
                  "RESPONSE", "PACKAGE", "LLM"}


def frame_of(type, payload=b""):
    return struct.pack("!BI", type, len(payload)) + payload


class StandIn:
    """Stops a sandbox's sidecar, and takes its place on the line to the supervisor."""

    def __init__(self, guest):
        self._pid = int(guest.sidecar.name)
        os.kill(self._pid, signal.SIGSTOP)
        wait_until(lambda: "State:\tT" in Path(f"/proc/{self._pid}/status").read_text())
        self._line = socket_of(self._pid, 3)
        self._line.settimeout(PATIENCE)

    def send(self, type, payload):
        self._line.sendall(frame_of(type, payload))

    def receive(self):
        head, fds, _, _ = socket.recv_fds(self._line, 5, 1)
        type, length = struct.unpack("!BI", head)
        return type, self._line.recv(length), fds

    def dial(self, host, port):
        """The address that the passed socket leads to, or the reason for the refusal."""
        self.send(DIAL, struct.pack("!QQHI", 1, 1, port, len(host)) + host.encode())
        type, payload, fds = self.receive()
        assert (type, len(fds)) in [(DIALLED, 1), (FAILED, 0)]
        if fds:
            with socket.socket(fileno=fds[0]) as passed:
                return passed.getpeername()[0]
        return payload[14:14 + int.from_bytes(payload[10:14], "big")].decode()

    def write(self, *types):
        self.send(RECORDS, b"\1" + b"".join(frame_of(RECORD_TYPES.index(type)) for type in types))

    def await_death(self):
        wait_until(lambda: not is_running(self._pid))
        self._line.close()

    def leave(self):
        self._line.close()
        os.kill(self._pid, signal.SIGCONT)


def test_the_supervisor_refuses_its_sidecar_a_dial_outside_the_policy(sandbox, resolver):
    guest = sandbox(deny=[{"host": "denied.api.test"}])
    stand_in = StandIn(guest)
    refused = [("outsider.test", 443), (DECOY, 443), ("198.51.100.10", 443), ("api.test", 22),
               ("api.test", 0), ("denied.api.test", 443), ("DENIED.api.test.", 443),
               ("rebound.api.test", 443), ("rebound-v6.api.test", 443), ("meta.api.test", 80),
               ("self.api.test", 443), ("loopback.api.test", 443)]
    reasons = [stand_in.dial(*destination) for destination in refused]
    assert stand_in.dial("api.test", 443) == "198.51.100.10"
    stand_in.leave()
    assert [(r.verdict, r.get("reason")) for r in guest.end().records("connect")] == [
        *[("deny", reason) for reason in reasons], ("allow", None)]
    assert not {"outsider.test", "denied.api.test"} & resolver.names()


def test_a_sidecar_that_writes_a_record_of_the_supervisors_is_ended(weir, sandbox):
    for type in sorted(set(RECORD_TYPES) - SIDECARS_TYPES - {"TYPE_COUNT"}):
        guest = sandbox()
        stand_in = StandIn(guest)
        stand_in.write("PROCESS")
        assert stand_in.receive()[0] == RECORDED
        stand_in.write("ATTRIBUTION", type)
        stand_in.await_death()
        assert guest.run.process.wait(PATIENCE) == 125
        name = type.lower().replace("_", ".")
        assert f"a sidecar may not write a {name} record" in guest.run.wait().stderr
        assert guest.run.records("process", pid=None)
        assert not guest.run.records("attribution")
    assert len(weir.logs()) > 10
    weir("log", "verify").ok()


# Every process of a service


def census():
    """The lab's processes, by id."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            lines = (folder / "status").read_text().splitlines()
            status = dict(line.split(":\t", 1) for line in lines)
            status["jailed"] = os.readlink(folder / "ns/pid") != os.readlink("/proc/self/ns/pid")
            found[int(folder.name)] = status
    return found


def standing(status):
    """A process's name, user, capabilities and seccomp mode."""
    *ids, for_files = map(int, status["Uid"].split())
    [uid] = set(ids)
    assert for_files in (uid, FIRST_JAIL_ID)
    held = int(status["CapPrm"], 16)
    names = sorted(CAPABILITIES.get(bit, str(bit)) for bit in range(64) if held >> bit & 1)
    return status["Name"], uid, " ".join(names), int(status["Seccomp"])


def is_worker(status):
    """It adds a filter to its keeper's."""
    own = re.search(r"Seccomp_filters:\t(\d+)", Path("/proc/self/status").read_text())[1]
    return int(status["Seccomp_filters"]) == int(own) + 2


@pytest.fixture
def watched_service(weir):
    """A service with an exporter and metrics. `processes()` are those that have come with it."""
    before = census()
    with contextlib.closing(Collector()) as collector:
        service = Service(weir, "--otlp", collector.url, "--metrics", free_port())
        service.processes = lambda: {pid: status for pid, status in census().items()
                                     if pid not in before and is_running(pid)}
        wait_until(lambda: sum(map(is_worker, service.processes().values())) == 2)
        yield service
        service.stop().ok()


def test_only_the_service_and_its_supervisors_are_unconfined(
        weir, user, watched_service, record_figure):
    weir.write(".git/HEAD", "ref: refs/heads/main\n")
    weir.write(".git/config", "")
    boxes = [{"workspace": str(weir.workspace)}, {"isolation": "gvisor"}]
    boxes += [{"isolation": "microvm"}] if user == "root" else []
    for members in boxes:
        watched_service.create(**members).exec("true").ok()
    everyone = watched_service.processes().values()
    record_figure("processes", sorted(map(standing, everyone)))

    for status in everyone:
        if status["jailed"]:
            assert standing(status)[1] == (weir.uid or FIRST_JAIL_ID), standing(status)
            assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1"), standing(status)
    outside = [standing(status) for status in everyone if not status["jailed"]]
    unconfined = [name for name, uid, _, seccomp in outside if uid == 0 or seccomp != 2]
    assert sorted(unconfined) == ["weir", *["weir-supervisor"] * len(boxes)]

    # An ordinary user's capabilities count only in the gateway's user namespace.
    uid = weir.uid or NOBODY
    reading, tracing = ("DAC_READ_SEARCH", "") if user == "root" else ("", " SYS_PTRACE")
    assert {process for process in outside if process[0] not in unconfined} == {
        ("weir-sidecar", uid, "", 2),
        ("weir-exporter", uid, reading, 2),
        ("weir-metrics", uid, reading, 2),
        ("weir-warden", uid, "DAC_OVERRIDE KILL" + tracing, 2),
        ("weir-warden", uid, "DAC_OVERRIDE FOWNER KILL SYS_ADMIN SYS_CHROOT" + tracing, 2),
        *([("weir-monitor", uid, "", 2)] if user == "root" else [])}


def test_the_readers_of_logs_and_the_warden_reach_only_what_they_need(weir, user, watched_service):
    box = watched_service.create()
    [key] = weir.state.glob("*.pem")
    workers = {status["Name"]: pid for pid, status in watched_service.processes().items()
               if is_worker(status) or status["Name"] == "weir-warden"}

    def opens(puppet, path, flags=os.O_RDONLY):
        result = puppet.call("openat", AT_FDCWD, bytes(path), flags, 0o600)
        assert result >= 0 or -result in (EPERM, EACCES)
        return result >= 0

    with bystander(user=weir.uid, group=weir.uid) as free:
        common = [("socket", socket.AF_UNIX, socket.SOCK_STREAM), ("io_uring_setup", 1, bytes(120))]
        with Puppet(free) as puppet:
            assert opens(puppet, key) and opens(puppet, box.log, os.O_WRONLY)
            assert all(puppet.call(*attempt) >= 0 for attempt in [*common, ("kill", free, 0)])
        for name in "weir-exporter", "weir-metrics", "weir-warden":
            is_reader = name != "weir-warden"
            with Puppet(workers[name]) as puppet:
                for attempt in *common, ("execve", b"/bin/true"), ("fork",):
                    assert puppet.call(*attempt) == -EPERM, (name, attempt)
                connects = puppet.call("socket", socket.AF_INET, socket.SOCK_STREAM) >= 0
                assert connects == (name == "weir-exporter")
                if is_reader or user == "root":  # an ordinary user's warden has no freezer here
                    assert puppet.call("kill", free, 0) == -EPERM
                    assert opens(puppet, box.log) == (is_reader or not HAS_LANDLOCK)
                    for path, flags in [(key, os.O_RDONLY), (box.log, os.O_WRONLY),
                                        (weir.state / "new", os.O_CREAT)]:
                        assert not (HAS_LANDLOCK and opens(puppet, path, flags)), (name, path)


@pytest.mark.skipif(not HAS_LANDLOCK, reason="this kernel has no Landlock")
def test_a_warden_can_change_no_control_group_but_its_own(service):
    boxes = service.create(), service.create()
    freezers = [bytes(path) for box in boxes for group in jail_groups(box.id)
                for path in group.glob("cgroup.freeze")]
    reached = []
    for pid, status in census().items():
        if status["Name"] == "weir-warden" and is_running(pid):
            with Puppet(pid) as puppet:
                reached += [path for path in freezers
                            if puppet.call("openat", AT_FDCWD, path, os.O_WRONLY, 0) >= 0]
    assert len(freezers) == 2 and sorted(reached) == sorted(freezers)


def test_the_exporter_reads_a_certificate_that_was_replaced(weir):
    def certify(name):
        files = weir.folder / f"{name}.pem", weir.folder / f"{name}.key"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=c",
                        "-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0],
                        "-keyout", files[1]], check=True, capture_output=True)
        return files

    known, (certificate, key) = certify("known"), certify("client")
    with contextlib.closing(Collector(tls=known, client_roots=known[0])) as collector:
        service = Service(weir, "--otlp", collector.url, env={
            "OTEL_EXPORTER_OTLP_CERTIFICATE": known[0], "OTEL_EXPORTER_OTLP_CLIENT_KEY": key,
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": certificate})
        service.create()
        wait_until(lambda: "are held back" in service.run.stderr)
        assert not collector.posts
        for old, new in zip((certificate, key), known):
            os.replace(weir.write(weir.folder / "new", new.read_bytes()), old)
        wait_until(collector.logs)
        assert "failed, and starts again" not in service.stop().ok().stderr
