"""Pausing a jail, saving its files, and its limits on processor time and disk."""

import contextlib
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from driver import wait_until
from images import image  # noqa: F401
from service import Box
from vitals import jail_groups

# It is in vfork until the gate has a writer.
SLOW_TO_SPAWN = """
import os, time
os.mkfifo("gate")
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[
    (os.POSIX_SPAWN_OPEN, 3, "spawning", os.O_CREAT, 0o644),
    (os.POSIX_SPAWN_OPEN, 4, "gate", os.O_RDONLY, 0)])
open("spawned", "w")
time.sleep(600)
"""

RESTLESS = """
import ctypes, os, signal, struct, subprocess, threading, time
libc = ctypes.CDLL(None)
def count():
    while True:
        os.write(file, b".")
        time.sleep(0.001)
file = os.open("count", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
if (traced := os.fork()) == 0:
    count()
assert libc.ptrace(0x4206, traced, 0, 0) == 0  # PTRACE_SEIZE
timer = ctypes.c_void_p()
assert libc.timer_create(1, struct.pack("qii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, struct.pack("4q", 0, 10**6, 0, 10**6), None) == 0
threading.Thread(target=count).start()
open("ready", "w")
while True:
    subprocess.run("true")
"""

TREE = r"""
set -e; cd /workspace
echo one > a; ln a b; chmod 640 a; touch -d @86400 a; ln -s /nowhere link; mkfifo pipe
chown 1000:100 a; mkdir -p closed/in; echo hidden > closed/in/file; chmod 0 closed/in/file closed
truncate -s 1000000000000 hole; echo x | dd of=sparse bs=1 seek=5000000000 2>/dev/null
echo odd > "$(printf 'n\377\nl')"; mkdir -p "$(printf 'd/%.0s' $(seq 1200))"
echo kept > /tmp/t; echo kept > /root/r; echo kept > /etc/e; rm /etc/hostname
rm "$(command -v yes)"; rm -r $REPLACED; mkdir $REPLACED; touch $REPLACED/only
echo kept > /usr/new; mv $MOVED /usr/moved
"""

LISTING = r"""
cd /workspace; stat -c '%n %F %a %u:%g %h %s %b %y' a b link pipe hole sparse n* closed/in/file
stat -c '%n %a %y' closed d; find d | wc -l; tail -c 2 sparse; cat a n* closed/in/file
cat /tmp/t /root/r /etc/e /usr/new; ls $REPLACED; ls /etc/hostname; command -v yes; echo end
ls /usr/moved $MOVED
"""


def fork(box):
    return Box(box.service, box.call("POST", "/forks", {}).ok().json)


def jailed():
    """The host's ids of all that runs in a PID namespace below the lab's."""
    own = os.readlink("/proc/self/ns/pid")
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.readlink(process / "ns/pid") != own:
                yield int(process.name)


def test_a_paused_guest_cannot_wake_itself_and_can_be_ended(weir, user, service):
    box = service.create(workspace=str(weir.workspace))
    box.call("POST", "/commands", {"argv": ["/usr/bin/python3", "-c", RESTLESS],
                                   "background": True}).ok()
    wait_until((weir.workspace / "ready").exists)
    count = weir.workspace / "count"
    for _ in range(2):
        box.call("POST", "/pause").ok()
        before = count.stat().st_size
        time.sleep(0.1)
        assert count.stat().st_size == before
        box.call("POST", "/resume").ok()
        wait_until(lambda: count.stat().st_size > before)
    box.call("POST", "/pause").ok()
    assert list(jailed())
    box.remove()
    assert not list(jailed())


def test_a_process_that_the_guest_traces_goes_on_after_a_pause(weir, user, service):
    box, count = service.create(workspace=str(weir.workspace)), weir.workspace / "count"
    box.call("POST", "/commands", {"background": True, "argv": [
        "strace", "-o", "/dev/null", "sh", "-c", "while echo >>count; do sleep 0.05; done"]}).ok()
    wait_until(count.exists)
    for _ in range(3):
        box.call("POST", "/pause").ok()
        before = count.stat().st_size
        box.call("POST", "/resume").ok()
        wait_until(lambda: count.stat().st_size > before + 1)


@pytest.mark.parametrize("user", ["ordinary"])  # who has no freezer
def test_a_pause_waits_a_while_for_a_traced_process_to_leave_vfork(weir, user, service):
    box = service.create(workspace=str(weir.workspace))
    box.call("POST", "/commands", {"background": True, "argv": [
        "strace", "-o", "/dev/null", "/usr/bin/python3", "-c", SLOW_TO_SPAWN]}).ok()
    wait_until((weir.workspace / "spawning").exists)
    assert "cannot be traced" in box.call("POST", "/pause").refused(422, "unavailable")
    assert box.show()["state"] == "running"

    with ThreadPoolExecutor(1) as thread:
        pausing = thread.submit(box.call, "POST", "/pause")
        time.sleep(0.3)  # so that its first try fails
        with open(weir.workspace / "gate", "rb+", buffering=0):
            pausing.result().ok()
            box.call("POST", "/resume").ok()
            wait_until((weir.workspace / "spawned").exists)


def test_a_paused_guest_ends_with_its_warden(weir, user, service):
    box = service.create()
    box.call("POST", "/pause").ok()
    [init] = jailed()
    os.kill(int(Path(f"/proc/{init}/stat").read_text().rsplit(")")[-1].split()[1]), signal.SIGKILL)
    wait_until(lambda: not list(jailed()))


@pytest.mark.parametrize("on_image", [False, True])
def test_a_fork_has_every_file_as_it_was(weir, user, service, image, on_image):  # noqa: F811
    shared = weir.write(weir.folder / "shared/file", "the host's own").parent
    settings = {"env": {"REPLACED": "/usr/share/misc", "MOVED": "/usr/share/common-licenses"}}
    if on_image:
        settings = {"env": {"REPLACED": "/usr/local/bin", "MOVED": "/usr/share"}, "image": image}
    box = service.create(mounts=[f"{shared}:/shared"], **settings)
    box.shell(TREE).ok()
    listing = box.shell(LISTING).output
    assert b"1200\nx\none\nodd\nhidden\nkept\nkept\nkept\nkept\nonly\nend\n" in listing
    snapshot = box.call("POST", "/snapshots", {}).ok().json
    assert snapshot["size"] < 16 << 20
    [archive] = weir.state.rglob("files.tar")
    assert b"the host's own" not in archive.read_bytes()
    assert fork(fork(box)).shell(LISTING).output == listing


def test_a_snapshots_links_steer_nothing(weir, user, service):
    outside = weir.write(weir.folder / "decoy/file", "untouched").parent
    box = service.create()
    box.shell(f"""
        set -e; cd /
        for name in var/lib sys etc run tmp dev; do mv $name $name.old; ln -s {outside} $name; done
        """).ok()
    fork(box).shell("test -c /dev/null && test -s /var/lib/dpkg/status").ok()
    assert [path.name for path in outside.iterdir()] == ["file"]


def test_a_secret_among_the_programs_stays_covered_in_a_fork(weir, service):
    subprocess.run(["mount", "-t", "tmpfs", "opt", "/opt"], check=True)
    try:
        secret = weir.write("/opt/keys/token", "hunter2")
        weir.policy(credentials=[{"name": "key", "from": {"file": str(secret)},
                                  "header": "Key: {}", "scope": [{"host": "api.test"}]}])
        box = service.create()
        box.shell("mv /opt/keys /opt/moved; touch /opt/new").ok()
        assert fork(box).shell("ls /opt/new; cat /opt/*/token").stdout == "/opt/new\n"
    finally:
        subprocess.run(["umount", "--lazy", "/opt"], check=True)


def test_a_tree_past_the_limits_is_refused_and_the_guest_goes_on(service):
    box = service.create()
    for script, cause in [
            ("mkdir -p $(printf 'abcdefghi/%.0s' $(seq 405))", "longer than 4000 bytes"),
            ("rm -r abcdefghi; truncate -s 1E hole", "holes in files add up")]:
        box.shell(script).ok()
        reply = box.call("POST", "/snapshots", {})
        assert cause in reply.json["error"]["message"]
    box.shell("rm hole").ok()
    box.call("POST", "/snapshots", {}).ok()


def test_limits_are_set_or_reported(weir, user, service):
    box = service.create(cpus=1, disk="8M", workspace=str(weir.workspace))
    assert box.shell("df -k --output=size /tmp").stdout.split()[-1] == "8192"
    warnings = "\n".join(box.json["warnings"])
    assert "the disk limit is not enforced in /workspace" in warnings
    quotas = [file.read_text().split()[0] for group in jail_groups(box.id)
              for file in (group / "cpu.cfs_quota_us", group / "cpu.max") if file.exists()]
    assert quotas == (["100000"] if user == "root" else [])
    assert ("the cpus limit is not enforced" in warnings) == (user != "root")
    [*_, warning] = service.create(memory="64M", disk="1G").json["warnings"]
    assert "the disk limit is 48 MiB" in warning
