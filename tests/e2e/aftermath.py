"""What must hold after any fault: the decoys saw nothing, each request that the origin saw is in a
log, each log verifies or says exactly where it was cut, and nothing is left behind."""

import contextlib
import os
import re
import shutil
import socket
import struct
import subprocess
import time
from pathlib import Path

import pytest

from lab import Decoys, Origin, parse_records
from service import Service

CLEARING_TIME = 20  # seconds, for the kernel and the wardens on a busy machine
KEPT = re.compile(r"signing-key\.pem|ledger\.jsonl|service\.lock|logs(/\w+\.jsonl)?")
RTM_NEWNSID, NETNSA_NSID, NETNSA_PID = 88, 1, 2


def command_line(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    return [""]


def all_processes():
    """The lab has a PID namespace of its own, so these are all the lab's."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def all_below(folder):
    """os.walk, unlike rglob, bears with the folders that a warden removes meanwhile."""
    return [Path(parent, name) for parent, folders, files in os.walk(folder)
            for name in folders + files]


def descriptors(pid):
    targets = []
    for link in Path(f"/proc/{pid}/fd").glob("*"):
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(link))
    return targets


def number_networks(pids):
    """Gives their network namespaces numbers, which the kernel lists for as long as they exist."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        for pid in pids:
            with contextlib.suppress(OSError):
                if not os.path.samefile(f"/proc/{pid}/ns/net", "/proc/self/ns/net"):
                    body = struct.pack("4xHHiHHi", 8, NETNSA_NSID, -1, 8, NETNSA_PID, pid)
                    kernel.send(struct.pack("IHH8x", 16 + len(body), RTM_NEWNSID, 1) + body)


def networks():
    listing = subprocess.check_output(["ip", "netns", "list-id"], text=True)
    return re.findall(r"nsid (\d+)", listing)


def sockets():
    """Those on the host that some process holds."""
    columns = {"tcp": 9, "tcp6": 9, "udp": 9, "udp6": 9, "unix": 6, "packet": 8}
    return [f"{table} {row.split()[column]}" for table, column in columns.items()
            for row in Path("/proc/net", table).read_text().splitlines()[1:]
            if row.split()[column] != "0"]


def control_groups(sandboxes):
    """Where other labs' jails have groups too, only those of `sandboxes`."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, own = line.split(":", 2)
        for root in Path("/sys/fs/cgroup", controller), Path("/sys/fs/cgroup/unified"):
            for folder in Path(own), *Path(own).parents:
                for group in (root / folder.relative_to("/")).glob("weir-jail-*"):
                    if "weir-lab" in folder.name or group.name.split("-")[2] in sandboxes:
                        yield group


def whole_records(path):
    """And whether a torn one follows them."""
    *lines, rest = path.read_bytes().split(b"\n") if path.exists() else [b""]
    return parse_records(lines), rest != b""


def where_cut(log, entries):
    """What `weir log verify` must say of a log, worked out from the files. None if it is whole."""
    records, is_torn = whole_records(log)
    counts = [entry.records for entry in entries if entry.sandbox == log.stem]
    if not counts:
        return f"CUT +{log}: weir was killed as it began this log"
    if [record.type for record in records[-2:]] == ["sandbox.end", "seal"]:
        if counts[1:] == [len(records)]:
            return None
        return f"DAMAGED +{log}: the log is complete, but the ledger lacks its end"
    signed = max([counts[0]] + [record.seq for record in records if record.type == "seal"])
    place = f"in the middle of seq {len(records) + 1}" if is_torn else f"after seq {len(records)}"
    return f"CUT +{log}:{len(records) + 1}: .* is cut {place}, and signed up to seq {signed}$"


class Aftermath:
    """Takes stock when it is made, before the fault."""

    def __init__(self, weir):
        self.weir = weir
        self.requests = 0  # that the origin saw, and were found in a log
        self._decoys, self._origin = Decoys(), Origin()
        self._sandboxes = set()
        self._service, self._excused = None, set()
        self._stock = self._take_stock()

    def _take_stock(self):
        state = self.weir.state
        files = [path for path in all_below(self.weir.folder) if not state.is_relative_to(path)
                 and not KEPT.fullmatch(os.path.relpath(path, state))]
        kinds = {
            "process": all_processes(),
            "mount": Path("/proc/self/mountinfo").read_text().splitlines(),
            "control group": control_groups(self._sandboxes),
            "network namespace": networks(),
            "socket": sockets(),
            "file": files + list(Path("/run").iterdir()),
            "descriptor of the service": descriptors(self._service) if self._service else [],
        }
        return {(kind, item) for kind, items in kinds.items() for item in items}

    @contextlib.contextmanager
    def sparing(self, service):
        """Meanwhile a service may live on, with what it holds now and no more. One that has died
        leaves its socket's file for the next to replace."""
        self._service = service.run.process.pid
        self._excused = self._take_stock()
        yield
        self._service, self._excused = None, set()
        if service.run.status != 0:
            self._excused = {("file", self.weir.state / "api.sock")}

    def check(self, also_seen=()):
        """Returns what `weir log verify` has to say of cuts. `also_seen` are the paths that the
        test's own origins saw."""
        self._sandboxes |= {log.stem for log in self.weir.logs()}
        self._check_nothing_is_left()
        assert self._decoys.packets() == 0, f"packets strayed to {self._decoys.destinations()}"
        seen = {request.target for request in self._origin.requests()} | set(also_seen)
        recorded = {request.path for request in self.weir.records("request", verdict="allow")}
        assert seen <= recorded, f"in no log: {seen - recorded}"
        self.requests = len(seen)
        return self._check_logs()

    def check_and_recover(self):
        """Also checks that starting the service closes all that was cut."""
        cuts = self.check()
        if cuts or self._excused:
            self._excused = set()
            Service(self.weir).stop().ok()
            assert self.check() == []
        return cuts

    def _check_nothing_is_left(self):
        deadline = time.monotonic() + CLEARING_TIME
        while left := self._take_stock() - self._stock - self._excused:
            if time.monotonic() > deadline:
                named = [(kind, item, *(command_line(item)[:2] if kind == "process" else ()))
                         for kind, item in left]
                pytest.fail(f"left behind: {named}")
            time.sleep(0.03)

    def _check_logs(self):
        ledger = self.weir.state / "ledger.jsonl"
        entries, is_torn = whole_records(ledger)
        if not (entries or is_torn or self.weir.logs()):
            return []
        due = [f"CUT +{ledger}:{len(entries) + 1}: the last entry is torn"] * is_torn
        due += filter(None, (where_cut(log, entries) for log in self.weir.logs()))
        verdict = self.weir("log", "verify")
        said = [line for line in verdict.stdout.splitlines()[:-1] if not line.startswith("recov")]
        assert verdict.status == bool(due) and len(said) == len(due), (verdict, due)
        for pattern in due:
            assert any(re.match(pattern, line) for line in said), (verdict, pattern)
        return said


def clear_state(weir):
    """So that a check costs no more after many others."""
    weir.forget_ended()
    shutil.rmtree(weir.state / "logs", ignore_errors=True)
    (weir.state / "ledger.jsonl").unlink(missing_ok=True)
