"""What a guest sees of the host, what it may use, and what is left when it ends."""

import contextlib
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from driver import wait_until
from vitals import jail_groups

JAVA = Path("/etc/ssl/certs/java")


def descendants(pid):
    children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def is_running(pid):
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_the_guest_sees_programs_and_nothing_private(weir, isolation, user):
    note = weir.write(weir.home / "note", "private")
    run = weir.shell(f"""
        id -un; hostname; awk 'BEGIN {{ print "awk" }}'
        ls -d {note} {weir.state} /run/lab /home/* /etc/shadow /etc/ssh/* /etc/machine-id \\
            /etc/npmrc /etc/gitconfig /etc/ssl/private 2>/dev/null
        grep -al from-the-host /proc/[0-9]*/environ; true
    """, env={"HOST_VARIABLE": "from-the-host"}).ok()
    assert run.stdout.split() == ["root", "sandbox", "awk"]


def test_the_guest_has_only_harmless_devices(weir, user):
    assert weir.run("ls", "/dev").ok().stdout.split() == (
        "fd full null ptmx pts random shm stderr stdin stdout tty urandom zero".split())


@pytest.mark.root_boots
def test_changes_to_the_system_are_thrown_away(weir, isolation, user):
    paths = "/usr/bin/mark /usr/share/doc/mark /usr/local/bin/mark /etc/mark /opt/mark /root/mark"
    paths += " /etc/ssl/certs/mark /etc/ssl/certs/java/mark" if JAVA.exists() else ""
    weir.shell(f"""
        touch {paths} && rm /usr/bin/yes && rm -f {JAVA}/cacerts && apt-get check
    """).ok()
    assert not any(os.path.exists(path) for path in paths.split())
    assert weir.shell(f"ls {paths} /usr/bin/yes").stdout == "/usr/bin/yes\n"


def test_what_only_root_may_read_in_opt_stays_closed(weir, isolation):
    with tempfile.TemporaryDirectory(dir="/opt") as folder:
        os.chmod(folder, 0o755)
        for name, mode in ("private", 0o600), ("public", 0o644):
            Path(folder, name).write_text(name)
            Path(folder, name).chmod(mode)
        assert weir.shell(f"chmod 644 {folder}/*; cat {folder}/*").stdout == "public"


@pytest.mark.parametrize("user", ["ordinary"])
def test_a_folder_that_takes_no_writable_layer_is_read_only_with_a_warning(weir, user):
    with tempfile.TemporaryDirectory(dir="/opt") as folder:
        subprocess.run(["mount", "-t", "tmpfs", "inner", folder], check=True)
        try:
            run = weir.shell("touch /usr/bin/mark && ! touch /opt/mark").ok()
        finally:
            subprocess.run(["umount", folder], check=True)
    assert "/opt is read-only in the sandbox" in run.stderr


def memory_holds(pid, *texts):
    """Those of the texts that are in a process's writable memory, the sanitizers' shadow aside."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, access = line.split()[:2]
            start, end = (int(number, 16) for number in span.split("-"))
            if access == "rw-p" and end - start < 64 << 20:
                data = os.pread(memory.fileno(), end - start, start)
                found |= {text for text in texts if text.encode() in data}
    return found


def attendants():
    """The lab's wardens and monitors, as their names, ids and status."""
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            lines = (folder / "status").read_text().splitlines()
            status = dict(line.split(":\t", 1) for line in lines)
            if status["Name"] in ("weir-warden", "weir-monitor") and is_running(folder.name):
                yield status["Name"], folder.name, status


def test_wardens_and_the_monitor_have_no_secret_and_little_privilege(weir, isolation):
    secrets = {"secret-from-a-file", "secret-from-a-variable"}
    token = weir.write(weir.folder / "token", "secret-from-a-file")
    weir.policy(credentials=[{"name": "api", "from": {"file": str(token)}, "header": "Key: {}",
                              "scope": [{"host": "api.test"}]}])
    wait_until(lambda: not list(attendants()))
    run = weir.shell("echo ready; read go", env={"OTHER": "secret-from-a-variable"},
                     background=True)
    run.expect("ready\n")
    assert memory_holds(run.process.pid, *secrets) == secrets

    found = list(attendants())
    assert len(found) == {"namespace": 1, "microvm": 4}[isolation]
    for name, pid, status in found:
        assert not memory_holds(pid, *secrets)
        assert status["NoNewPrivs"] == "1"
        capabilities = int(status["CapPrm"], 16).bit_count()
        if name == "weir-monitor":
            assert (capabilities, status["Seccomp"]) == (0, "2")
            assert "0" not in status["Uid"].split()
        assert capabilities <= 5
    run.wait("\n").ok()


def test_no_process_of_roots_guest_is_the_hosts_root(weir):
    run = weir.shell("cat /proc/self/uid_map; echo 1 > /proc/sys/vm/stat_refresh")
    assert run.stdout.split() == ["0", str(0x70000000), "65536"]
    assert "Permission denied" in run.stderr


def test_the_guest_gets_none_of_the_callers_descriptors(weir, user):
    with open(weir.write("open", "")) as file:
        run = weir.shell("readlink /proc/[0-9]*/fd/*; true", pass_fds=[file.fileno()]).ok()
    assert run.stdout.split() and file.name not in run.stdout


def test_the_guest_cannot_make_namespaces_or_mount(weir, user):
    run = weir.shell("""
        for kind in user mount net; do unshare --$kind true && echo $kind; done
        mount -t tmpfs none /mnt && echo mounted
        echo 9 > /proc/sys/user/max_user_namespaces && echo raised
        unshare true
    """).ok()
    assert run.stdout == ""


def test_the_first_packet_is_answered(weir, user):
    weir.python("""
        import socket
        probe = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        probe.settimeout(30)
        query = b"id" + bytes([1, 0, 0, 1, *[0] * 6, 3, *b"api", 4, *b"test", 0, 0, 1, 0, 1])
        probe.sendto(query, ("192.0.0.1", 53))
        assert probe.recv(512).startswith(b"id")
    """).ok()


def test_the_memory_limit_holds(weir, user):
    hog = """
        import sys, time
        held = [b"x" * (1 << 20) for _ in range(int(sys.argv[1]))]
        time.sleep(float(sys.argv[2]))
    """
    weir.python(hog, "40", "0.3", options=["--memory", "128M"]).ok()
    run = weir.python(hog, "300", "60", options=["--memory", "128M"])
    assert run.status == 128 + signal.SIGKILL and "memory" in run.stderr


def test_the_least_memory_works_and_less_is_refused(weir, isolation):
    weir.run("true", options=["--memory", "16M"]).ok()
    run = weir.run("true", options=["--memory", "1M"])
    assert run.status == 125 and "needs at least 16 MiB" in run.stderr


def test_files_are_bounded(weir, user):
    run = weir.shell("""
        for folder in /tmp /usr /dev/shm; do
            head -c 40M /dev/zero > $folder/fill && echo $folder
        done
    """, options=["--memory", "128M"])
    assert run.stdout.split() == ["/tmp", "/usr"] and "No space left" in run.stderr


def test_the_process_limit_holds(weir, user):
    weir.policy(limits={"processes": 30})
    run = weir.python("""
        import os, signal
        for count in range(100):
            try:
                if os.fork() == 0:
                    signal.pause()
            except BlockingIOError:
                break
        print(count)
    """).ok()
    assert 20 < int(run.stdout) < 30


@pytest.mark.parametrize("ending", ["exit", "SIGINT", "SIGKILL"])
def test_nothing_is_left_behind(weir, isolation, user, ending):
    mounts = Path("/proc/self/mounts").read_text()
    run = weir.shell("setsid sleep 1000 >/dev/null 2>&1 & echo ready; read go", background=True)
    run.expect("ready\n")
    processes = descendants(run.process.pid)
    sandbox = run.log.stem
    groups = jail_groups(sandbox)
    assert processes and (groups or user == "ordinary")

    if ending == "exit":
        run.wait("\n").ok()
    else:
        os.killpg(run.process.pid, getattr(signal, ending))
        run.process.wait()

    def left():
        return [*filter(is_running, processes), *filter(Path.exists, groups), *attendants()]

    wait_until(lambda: not left())
    assert Path("/proc/self/mounts").read_text() == mounts
    assert list(weir.workspace.iterdir()) == []


def test_apt_replaces_a_program_of_the_hosts_with_a_setuid_one(weir, user):
    run = weir.shell("""
        set -e; cd /tmp; mkdir -p package/DEBIAN package/usr/bin
        printf '%s\\n' 'Package: curl' 'Version: 99' 'Architecture: all' 'Description: new' \\
            'Maintainer: Lab <lab@example.com>' > package/DEBIAN/control
        printf '#!/bin/sh\\necho replaced' > package/usr/bin/curl
        dpkg-deb --build package plain.deb >&2; ar x plain.deb; rm data.tar.*
        tar -C package --mode=4755 -cf data.tar ./usr; ar r new.deb debian-binary control.* data.tar
        apt-get install --yes ./new.deb >&2; curl
    """).ok()
    assert run.stdout == "replaced\n"


def test_a_killed_warden_takes_its_jail_along_and_the_next_run_clears_up(weir):
    run = weir.shell("echo ready; sleep 1000", background=True)
    run.expect("ready\n")
    [group, *_] = jail_groups(run.log.stem)
    [warden] = [pid for pid in descendants(run.process.pid)
                if Path(f"/proc/{pid}/comm").read_text() == "weir-warden\n"]
    jailed = descendants(warden)
    os.kill(warden, signal.SIGKILL)
    assert run.wait().status == 125
    wait_until(lambda: not any(map(is_running, jailed)))
    weir.run("true").ok()
    assert not group.exists()
