"""The gVisor isolation, in few sandboxes: the `isolation` fixture leaves it out, to save time."""

import fcntl
import os
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from driver import wait_until
from images import image  # noqa: F401
from service import Box
from test_isolation import descendants, is_running
from vitals import jail_groups


@pytest.fixture
def isolation():
    return "gvisor"


def test_a_command_runs_on_gvisors_kernel_and_only_allowed_requests_leave(
        weir, isolation, user, origin):
    weir.allow("api.test")
    run = weir.shell("""
        dmesg | grep -c 'Starting gVisor'; cat; ls -d /usr
        curl -sS https://api.test/hello
        for host in outsider.test 10.0.0.5; do curl -s -o /dev/null -w '%{http_code} ' $host; done
        echo complaint >&2; exit 7
    """, input="typed\n")
    assert (run.status, run.stdout) == (7, "1\ntyped\n/usr\nhello\n403 403 "), run
    assert "complaint\n" in run.stderr
    assert [r.target for r in origin.requests()] == ["/hello"]
    assert [r.host for r in run.records("request", verdict="deny")] == ["outsider.test", "10.0.0.5"]
    assert run.records("sandbox.start")[0].isolation == "gvisor"
    own_stack = user == "root" and subprocess.call(
        ["unshare", "--net", "test", "-e", "/proc/sys/net/core/rmem_default"]) != 0
    assert ("the host kernel's network stack" in run.stderr) != own_stack


def test_the_workspace_is_protected_and_runsc_is_out_of_reach(weir, isolation, user):
    for name in ".env", ".git/HEAD", ".git/config", ".git/hooks/sample", ".git/objects/x", "old":
        weir.write(name, "ref: refs/heads/main\n" if name == ".git/HEAD" else "# host\n")
    run = weir.python("""
        import os, socket, sys

        def fails(action, *arguments):
            try:
                action(*arguments)
            except OSError:
                return True

        assert open(".env").read() == "" and open("old").read() == "# host\\n"
        assert fails(open, ".git/config", "a") and fails(open, ".git/hooks/pre-commit", "w")
        assert fails(os.rename, ".git", "moved") and fails(os.unlink, ".git/config")
        open("new", "w").write("guest")
        fails(os.chmod, "new", 0o6755)
        assert not {"config.json", "state", "guest"} & set(os.listdir("/"))
        assert fails(socket.socket(socket.AF_UNIX).connect, "\\0runsc-sandbox.guest")
        assert fails(socket.socket, socket.AF_VSOCK)
        print("ready")
        sys.stdin.readline()
        assert open(".env").read() == "" and fails(open, ".git/config", "a")
        print(open(".git/config").read() + open("old").read())
    """, options=["--hide", ".env", "--timeout", "60s"], background=True)
    run.expect("ready\n")
    [gofer] = [Path(f"/proc/{pid}") for pid in descendants(run.process.pid)
               if Path(f"/proc/{pid}/cmdline").read_bytes().startswith(b"runsc-gofer")]
    for name in ".env", ".git/config", "old":
        weir.write("next", "# later\n").rename(weir.workspace / name)
    # gVisor would remember a file that the guest looked at before it was protected again.
    wait_until(lambda: {"/workspace/.env", "/workspace/.git/config"}
               <= set((gofer / "mounts").read_text().split()))
    assert run.wait("\n").ok().stdout == "ready\n# later\n# later\n\n"
    made = (weir.workspace / "new").stat()
    assert made.st_uid == weir.uid and not made.st_mode & 0o6000


def test_a_terminal_has_its_size_and_its_keys_send_signals(weir, isolation):
    run = weir.run("bash", "--norc", "--noediting", terminal=True, background=True,
                   options=["--env", "PS1=inside> "])
    run.expect("inside> ")
    run.send("sh -c 'trap \"stty size\" WINCH; echo $((6 * 7)); while sleep 0.05; do :; done'\r")
    run.expect("42")
    fcntl.ioctl(run.terminal, termios.TIOCSWINSZ, struct.pack("4H", 31, 97, 0, 0))
    run.expect("31 97")
    run.send("\x03")
    run.expect("inside> ")
    run.send("exit\r")
    assert run.wait().status == 128 + signal.SIGINT


def test_each_limit_stops_only_what_passes_it(weir, isolation, user):
    weir.policy(limits={"processes": 20, "memory": "128M"})
    run = weir.shell("""
        for folder in /tmp /usr /dev/shm; do
            head -c 40M /dev/zero > $folder/fill && echo $folder
        done
        rm /tmp/fill /usr/fill /dev/shm/fill
        (for i in $(seq 40); do sleep 1000 & echo $! >> /tmp/started; done)
        read -r first < /tmp/started; while read -r id; do kill $id; done < /tmp/started
        while [ -e /proc/$first ]; do :; done; wc -l < /tmp/started
        exec tail /dev/zero
    """)
    *filled, started = run.stdout.split()
    assert filled == ["/tmp", "/usr"] and "No space left" in run.stderr
    assert 10 < int(started) < 20
    assert run.status == 128 + signal.SIGKILL and "ran out of memory" in run.stderr, run


def test_a_command_hears_why_its_whole_sandbox_was_ended(service, isolation):
    box = service.create(memory="64M", processes=1)
    box.exec("true").ok()
    end = box.exec("dd", "if=/dev/zero", "of=/dev/null", "bs=1G", "count=1").end
    assert "memory" in end["message"], end


def test_the_hosts_limit_on_tasks_is_named_when_it_ends_the_sandbox(service, isolation):
    box = service.create()
    [limit] = (file for group in jail_groups(box.id) if group.name.endswith("-guest")
               for file in group.glob("pids.max"))
    events = box.start("sh", "-c", "echo ready; while sleep 0.1; do sleep 60 & done").events()
    next(event for event in events if event.get("stream") == "stdout")
    limit.write_text("1")
    *_, end = events
    assert "at the process limit" in end["message"], end


def test_the_disk_limit_is_warned_of_only_if_it_was_asked_for(weir, service, isolation):
    def warnings(**members):
        box = service.create(workspace=str(weir.workspace), memory="64M", **members)
        return "\n".join(box.json["warnings"])

    assert "disk limit" not in warnings()
    asked = warnings(disk="1G")
    assert "the disk limit is 48 MiB" in asked and "not enforced in /workspace" in asked


def test_no_process_in_the_jail_shares_memory_with_its_warden(weir, isolation):
    run = weir.shell("echo ready; read go", background=True)
    run.expect("ready\n")
    sharing = [Path(f"/proc/{pid}/comm").read_text() for pid in descendants(run.process.pid)
               if "memfd:report" in Path(f"/proc/{pid}/maps").read_text()]
    assert sharing == ["weir-warden\n"]
    run.wait("\n").ok()


def test_nothing_is_left_after_a_kill(weir, isolation, user):
    run = weir.shell("setsid sleep 1000 >/dev/null 2>&1 & echo ready; read go", background=True)
    run.expect("ready\n")
    processes = descendants(run.process.pid)
    groups = jail_groups(run.log.stem)
    assert len(processes) > 5 and (groups or user == "ordinary")
    os.killpg(run.process.pid, signal.SIGKILL)
    wait_until(lambda: not [*filter(is_running, processes), *filter(Path.exists, groups)])
    assert list(weir.workspace.iterdir()) == []


def test_auto_takes_it_when_the_policy_demands_it_and_no_microvm_can_run(weir):
    weir.isolation = "auto"
    weir.policy(limits={"isolation": "gvisor"})
    run = weir.run("true", env={"WEIR_GUEST_KERNEL_DIR": str(weir.folder)}).ok()
    assert run.records("sandbox.start")[0].isolation == "gvisor"


def test_an_image_is_paused_and_forked_with_all_its_files(
        service, isolation, user, image):  # noqa: F811
    parent = service.create(image=image)
    parent.shell("for folder in . /tmp /etc; do cat /etc/image > $folder/mark; done").ok()
    parent.call("POST", "/pause").ok()
    fork = Box(service, parent.call("POST", "/forks", {}).ok().json)
    parent.call("POST", "/resume").ok()
    parent.shell("echo later > mark").ok()
    assert fork.shell("cat mark /tmp/mark /etc/mark").ok().stdout == "small\n" * 3
