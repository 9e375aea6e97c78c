"""Secrets come from variables, files and commands, change under a running sandbox, and stay put."""

import contextlib
import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from driver import stopped, wait_until
from guest import SCRIPTED

FIRST, SECOND = "sk-test-first-7f3a9c1e5b", "sk-test-second-c41d88e2f0"


def credential(source, name="api", scope="api.test", **keys):
    return {"name": name, "from": source, "header": "Authorization: Bearer {}", "scope": [scope],
            **keys}


def sent(guest, origin, host="api.test"):
    """The secret with which a request arrives, or else why weir refused it."""
    outcome = guest.get(host=host).outcome
    return origin.requests()[-1].authorization.split()[1] if outcome == 200 else outcome


def causes(run):
    return [record.cause for record in run.records("credential")]


def script(weir, path, text):
    file = weir.write(path, f"#!/bin/sh\n{text}\n")
    file.chmod(0o755)
    return file


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def test_a_request_after_any_kind_of_rotation_has_the_new_secret(weir, sandbox, server):
    folder = weir.folder / "secrets"
    file = folder / "token"
    weir.write(folder / "..0/token", FIRST)
    (folder / "..data").symlink_to("..0")
    file.symlink_to("..data/token")

    def as_kubernetes(text):
        old = (folder / "..data").resolve()
        weir.write(folder / f"..{text}/token", text)
        (folder / "..new").symlink_to(f"..{text}")
        (folder / "..new").rename(folder / "..data")
        shutil.rmtree(old)

    def by_rename(text):
        weir.write(folder / "new", text).rename(file)

    def by_removal(text):
        file.unlink()
        weir.write(file, text)

    def with_its_folder(text):
        shutil.rmtree(folder)
        weir.write(file, text)

    guest = sandbox(credentials=[credential({"file": str(file)}, scope=SCRIPTED)])
    origin, client = server(), guest.connect(SCRIPTED)
    peer, in_place = None, file.write_text
    ways = [as_kubernetes, in_place, as_kubernetes, by_rename, in_place, by_removal,
            with_its_folder]
    for number, rotate in enumerate(way for way in ways for _ in range(10)):
        rotate(f"{SECOND}{number}")
        client.request()
        peer = peer or origin.accept()
        assert peer.message().get("authorization") == f"Bearer {SECOND}{number}", rotate
        peer.respond()
        assert client.message().outcome == 200
    run = guest.end()
    assert causes(run) == ["changed"] * 70
    assert SECOND not in run.log.read_text() and "warning" not in run.stderr


def test_a_request_waits_for_a_file_that_is_half_written_or_missing(weir, sandbox, origin):
    file = weir.write(weir.folder / "token", FIRST)
    guest = sandbox(credentials=[credential({"file": str(file)})])
    client = guest.connect()
    with open(file, "wb", buffering=0) as writer:
        writer.write(SECOND[:12].encode())
        client.request()
        guest.settle()
        writer.write(SECOND[12:].encode())
    assert client.message().outcome == 200
    file.unlink()
    client.request()
    guest.settle()
    file.write_text(FIRST)
    assert client.message().outcome == 200
    assert [r.authorization for r in origin.requests()] == [f"Bearer {SECOND}", f"Bearer {FIRST}"]


def test_a_request_goes_by_the_file_though_the_supervisor_is_behind(weir, sandbox, origin):
    file = weir.write(weir.folder / "token", FIRST)
    guest = sandbox(credentials=[credential({"file": str(file)}, must_match="sk-test-")])
    client = guest.connect()
    assert client.get().outcome == 200
    for text, outcome in ("sk-live-0d9e8f7a6b", "credential_unavailable"), (SECOND, 200):
        with stopped(guest.run.process.pid):
            file.write_text(text)
            client.request()
            guest.settle()
        assert client.message().outcome == outcome
    assert [r.authorization for r in origin.requests()] == [f"Bearer {FIRST}", f"Bearer {SECOND}"]


def test_a_production_key_is_refused_when_it_is_rotated_in(weir, sandbox, origin):
    file = weir.write(weir.folder / "token", FIRST)
    guest = sandbox(credentials=[credential({"file": str(file)}, must_match="sk-test-")])
    file.write_text("sk-live-0d9e8f7a6b")
    assert sent(guest, origin) == "credential_unavailable"
    assert guest.get(host="other.api.test").outcome == 200
    file.write_text(FIRST)
    assert sent(guest, origin) == FIRST
    run = guest.end()
    assert causes(run) == ["failed", "recovered"]
    assert "must_match" in run.records("credential")[0].detail
    assert "sk-live" not in run.log.read_text() + run.stderr + repr(origin.requests())


def test_a_command_that_fails_or_hangs_stops_only_its_own_requests(weir, sandbox, origin):
    def becomes(text):
        script(weir, weir.folder / "next", text).rename(weir.folder / "get")

    becomes(f"echo {FIRST}")
    guest = sandbox(env={"OTHER": "other-secret"}, credentials=[
        credential({"command": "./get", "refresh": "50ms", "timeout": "1s"}),
        credential({"env": "OTHER"}, "other", "other.api.test")])
    assert sent(guest, origin) == FIRST

    becomes(f"echo {SECOND} >&2; exit 3")
    wait_until(lambda: causes(guest.run))
    refusal = guest.get()
    assert refusal.outcome == "credential_unavailable" and SECOND.encode() not in refusal.body
    assert sent(guest, origin, "other.api.test") == "other-secret"

    pids = weir.folder / "pids"
    becomes(f"sleep 600 & echo $! >> {pids}; wait")
    wait_until(pids.exists)
    assert sent(guest, origin, "other.api.test") == "other-secret"
    becomes(f"echo {SECOND}")
    wait_until(lambda: "changed" in causes(guest.run))
    assert sent(guest, origin) == SECOND
    assert all(map(is_gone, pids.read_text().split()))

    run = guest.end()
    assert [record.get("detail") for record in run.records("credential")] == [
        "the command `get` ended with status 3",
        "the command `get` did not end within its `timeout` of 1 s", None]
    assert SECOND not in run.log.read_text() + run.stderr


def test_a_refusal_by_the_origin_runs_the_command_again_but_not_each_time(weir, sandbox, server):
    runs = weir.folder / "runs"
    guest = sandbox(credentials=[credential(
        {"command": f"echo >> {runs}; echo {FIRST}"}, scope=SCRIPTED)])
    origin, client, peer = server(), guest.connect(SCRIPTED), None
    for _ in range(6):
        client.request()
        peer = peer or origin.accept()
        peer.message()
        peer.send(b"HTTP/1.1 401 No\r\nContent-Length: 0\r\n\r\n")
        assert client.message().outcome == 401
    assert runs.read_text() == "\n" * 4


def test_commands_run_side_by_side_and_variables_are_set(weir):
    pipe = weir.folder / "pipe"
    os.mkfifo(pipe)
    keys = json.dumps({"Version": 1, "AccessKeyId": "ASIATEST", "SecretAccessKey": SECOND})
    weir.policy(credentials=[
        credential({"command": ["cat", str(pipe)]}, env="KEY", prefix="sk-ant-"),
        {"name": "db", "from": {"command": f"echo {FIRST} > {pipe}; echo 'pass word'"},
         "env": "PASSWORD", "expose": True},
        {"name": "s3", "from": {"command": ["echo", keys]}, "aws": {}, "scope": ["s3.api.test"]}])
    run = weir.shell('echo "$KEY,$PASSWORD,$AWS_ACCESS_KEY_ID,$AWS_SECRET_ACCESS_KEY" > seen').ok()
    assert re.fullmatch(r"sk-ant-[0-9a-f]{32},pass word,(weir_placeholder_[0-9a-f]{32}),\1\n",
                        (weir.workspace / "seen").read_text()), run


@pytest.mark.parametrize("source, cause", [
    ({"file": "missing"}, "missing: No such file"),
    ({"command": "true"}, "the command `true` is empty"),
    ({"command": "echo 'sealed\\033[2J' >&2; exit 2"}, "ended with status 2: sealed\\x1b[2J"),
    ({"command": "set -x; echo $KEY; false"}, "ended with status 1"),
    ({"command": ["no-such-vault", "read"]}, "no-such-vault: No such file"),
    ({"command": "yes"}, "longer than the limit"),
    ({"command": "sleep 600", "timeout": "50ms"}, "`timeout` of 50 ms"),
    ({"command": "echo live-$KEY"}, "must_match"),
    ({"command": "./workspace/later || echo $KEY"}, "where the sandbox can write"),
])
def test_a_source_that_gives_no_secret_stops_the_start(weir, source, cause):
    weir.policy(credentials=[credential(source, must_match="sk-test-")])
    run = weir.run("echo", "ran", env={"KEY": FIRST})
    assert (run.status, run.stdout, weir.logs()) == (125, "", [])
    assert 'credential "api"' in run.stderr and cause in run.stderr and FIRST not in run.stderr


def test_an_interrupt_ends_the_wait_for_a_command_and_the_command(weir):
    pid = weir.folder / "pid"
    weir.policy(credentials=[credential({"command": f"sleep 600 & echo $! > {pid}; wait"})])
    run = weir.run("true", background=True)
    sleeper = wait_until(lambda: pid.exists() and pid.read_text().strip())
    run.process.send_signal(signal.SIGTERM)
    assert run.wait().status == 128 + signal.SIGTERM
    wait_until(lambda: is_gone(sleeper))


def test_commands_may_ask_at_the_terminal_in_turn_and_only_at_the_start(weir, origin):
    ask = "stty -echo < /dev/tty && echo Password: > /dev/tty && head -n 1 < /dev/tty"
    weir.policy(allow=["api.test"], credentials=[
        credential({"command": ask}),
        credential({"command": ask, "refresh": "50ms"}, "other", "other.api.test")])
    run = weir.shell("curl -sS https://api.test/hello; read line", terminal=True, background=True)
    for _ in range(2):
        run.expect("Password:")
        run.send(FIRST + "\n")
    run.expect("hello")
    assert wait_until(lambda: run.records("credential"))[0].cause == "failed"
    run.send("\n")
    assert run.wait().ok().stdout.count("Password:") == 2 and FIRST not in run.stdout
    assert [r.authorization for r in origin.requests()] == [f"Bearer {FIRST}"]


def test_the_guest_cannot_decide_what_a_command_runs(weir):
    seen, planted = weir.folder / "seen", weir.folder / "planted"
    get = script(weir, "tools/get", f"env > {seen}.new; mv {seen}.new {seen}; basename {FIRST}")
    script(weir, "bin/basename", f"touch {planted}")
    (weir.folder / "link").symlink_to(weir.workspace / "bin")
    weir.policy(credentials=[credential({"command": ["workspace/tools/get", "now"]}),
                             credential({"env": "OTHER"}, "other", "other.api.test")])
    before = get.read_text()
    run = weir.shell("echo >> tools/get; rm tools/get; mv tools moved; touch tools/free", env={
        "PATH": f"{weir.workspace}/bin:{weir.folder}/link:bin::/usr/bin:/bin", "OTHER": SECOND,
        "NODE_OPTIONS": f"--require {weir.workspace}/hook.js", "BASH_ENV": str(get),
        "VAULT_ADDR": "https://vault.test:8200/"}).ok()
    assert get.read_text() == before and not planted.exists()
    assert f"{get} is used on the host" in run.stderr and "BASH_ENV names a file" in run.stderr
    assert {"PWD=/", "VAULT_ADDR=https://vault.test:8200/"} <= set(seen.read_text().split())
    assert str(weir.workspace) not in seen.read_text() and SECOND not in seen.read_text()


def test_a_file_in_the_workspace_is_warned_of_and_follows_no_new_link(weir, sandbox, origin):
    file, private = weir.write("token", FIRST), weir.write(weir.home / "private", SECOND)
    guest = sandbox(credentials=[credential({"file": str(file)})])
    assert "keep a secret that rotates outside shared folders" in guest.run.stderr
    assert sent(guest, origin) == FIRST
    file.unlink()
    file.symlink_to(private)
    assert sent(guest, origin) == "credential_unavailable"


def family(pid):
    children = " ".join(f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in family(int(child)))]


def holds(pid, *secrets):
    """Those of the secrets that are in the process's writable memory, its arguments included."""
    found = set()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for area in Path(f"/proc/{pid}/smaps").read_text().split("VmFlags")[:-1]:
            start, end, rights = re.search(r"^(\w+)-(\w+) (....)", area, re.M).groups()
            start, end = int(start, 16), int(end, 16)
            # Larger ones are a sanitizer's.
            if rights[:2] == "rw" and end - start <= 256 << 20 and not re.search(r"Rss: +0 ", area):
                data = os.pread(memory.fileno(), end - start, start)
                found |= {secret for secret in secrets if secret.encode() in data}
    return found


def name_of(pid):
    return Path(f"/proc/{pid}/comm").read_text().strip()


@pytest.mark.plain
def test_only_the_supervisor_and_the_sidecar_hold_secrets(weir, isolation):
    file = weir.write(weir.folder / "token", FIRST)
    weir.policy(allow=["api.test"], credentials=[
        credential({"file": str(file)}), credential({"env": "OTHER"}, "other", "other.api.test")])
    run = weir.run("cat", env={"OTHER": SECOND}, background=True)

    def last_to_start():
        with contextlib.suppress(OSError):
            names = [name_of(pid) for pid in family(run.process.pid)]
            return "weir-sidecar" in names and any(n.startswith(("cat", "qemu")) for n in names)
    wait_until(last_to_start)
    others = family(run.process.pid)[1:]
    sidecar = next(pid for pid in others if name_of(pid) == "weir-sidecar")
    wait_until(lambda: holds(sidecar, FIRST, SECOND) == {FIRST, SECOND})
    assert len(others) >= 3
    assert [pid for pid in others if holds(pid, FIRST, SECOND)] == [sidecar]


def test_neither_of_them_dumps_core(weir, sandbox, user):
    guest = sandbox(env={"KEY": FIRST}, credentials=[credential({"env": "KEY"})])
    # The kernel gives the files of such a process to root, which shows on one that is not root.
    process = guest.sidecar if user == "root" else Path(f"/proc/{guest.run.process.pid}")
    assert process.stat().st_uid != 0 and (process / "mem").stat().st_uid == 0
