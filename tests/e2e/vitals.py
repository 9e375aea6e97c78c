"""What weir's processes hold, and what its logs do when they are too long to keep in memory."""

import json
import os
import re
from pathlib import Path

MIB = 1 << 20


def status(process, name):
    """A size in the status of a folder in /proc, in bytes."""
    return int(re.search(rf"^{name}:\s+(\d+)", (process / "status").read_text(), re.M)[1]) * 1024


def descriptors(process):
    return len(list((process / "fd").iterdir()))


def children(process):
    return [Path("/proc", pid) for file in process.glob("task/*/children")
            for pid in file.read_text().split()]


def attendants(pid):
    """The folders in /proc of the supervisor that has this id, and of its sidecar."""
    supervisor = Path("/proc", str(pid))
    [sidecar] = [c for c in children(supervisor) if (c / "comm").read_text() == "weir-sidecar\n"]
    return {"supervisor": supervisor, "sidecar": sidecar}


def jail_groups(sandbox):
    """Its control groups. os.walk, unlike rglob, bears with other labs' groups going meanwhile."""
    return [Path(folder) for folder, _, _ in os.walk("/sys/fs/cgroup")
            if Path(folder).name.startswith(f"weir-jail-{sandbox}-")]


def is_sanitized(weir):
    """A sanitizer keeps what is freed, and so its sizes say nothing of weir's."""
    return b"__asan_init" in weir.program.read_bytes()


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def each_record(weir, type):
    """Of all sandboxes, and all parts of their logs, in no order."""
    mark = b',"type":"%s",' % type.encode()
    for part in (weir.state / "logs").rglob("*.jsonl"):
        with part.open("rb") as lines:
            yield from (json.loads(line) for line in lines if mark in line and line.endswith(b"\n"))
