"""What a command started, connected to and changed, as docs/reference/tracing.md promises."""

import os
import signal

import pytest

from driver import wait_until
from test_microvm import processes

# Says its piece and is gone, without waiting for an answer.
BRIEF_CLIENT = "exec 3<>/dev/tcp/198.51.100.66/80; printf 'GET /%s HTTP/1.0\\r\\n\\r\\n' $0 >&3"

EVERYWHERE = [("namespace", "root"), ("namespace", "ordinary"), ("gvisor", "root"),
              ("gvisor", "ordinary"), ("microvm", "root")]


def programs(records):
    """Each one's argv, with that of its parent."""
    latest, found = {}, []
    for record in records:
        found.append((" ".join(record.argv), latest.get(record.get("parent"))))
        latest[record.pid] = record.argv[0]
    return found


def files(box, script):
    command = box.shell(script).ok()
    return box.records("command.end", command=command.events[0]["command"])[0].files


def paths(box, script):
    found = files(box, script)
    assert set(found) == {"added", "changed", "removed", "paths"}, found
    assert all(found[kind] == len(names) for kind, names in found["paths"].items())
    return {kind: sorted(names) for kind, names in found["paths"].items() if names}


def check_programs(box):
    box.shell("mkfifo /tmp/go; echo 'not a program' >/tmp/x; chmod +x /tmp/x").ok()
    script = "missing; env true a; (true; /bin/true b); (read _ </tmp/go; /bin/true c) &"
    number = box.exec("sh", "-c", script).ok().events[0]["command"]
    assert programs(box.records("process", command=number)) == [
        (f"sh -c {script}", None), ("env true a", "sh"), ("true a", "sh"), ("/bin/true b", "sh")]
    assert [r.argv for r in box.records("process", command=number, replaces=True)] == \
        [["true", "a"]]
    box.shell("echo >/tmp/go").ok()
    wait_until(lambda: box.records("process", argv=["/bin/true", "c"]))
    assert programs(box.records("process", command=number))[-1] == ("/bin/true c", "sh")

    failed = box.exec("bash", "-c", "/tmp/x").events[0]["command"]
    assert ["/tmp/x"] not in [r.argv for r in box.records("process", command=failed)]


def check_eight_at_once(box):
    script = 'read _; for i in 1 2 3; do bash -c "$1" $0-$i; done'
    replies = [box.start("bash", "-c", script, str(n), BRIEF_CLIENT, stdin=True) for n in range(8)]
    streams = [reply.events() for reply in replies]
    numbers = [next(events)["command"] for events in streams]
    for number in numbers:
        box.call("POST", f"/commands/{number}/input", body=b"\n").ok()
    for n, (number, events) in enumerate(zip(numbers, streams)):
        *_, end = events
        assert sorted(r["path"] for r in end["refused"]) == [f"/{n}-{i}" for i in (1, 2, 3)]
        [last] = box.records("command.end", command=number)
        assert last.files["shared"]
        for process in box.records("process", command=number)[1:]:
            [request] = box.records("request", path="/" + process.argv[-1])
            [owner] = box.records("attribution", connection=request.connection)
            assert (owner.command, owner.pid) == (number, process.pid)
            assert process.seq < owner.seq < last.seq
    assert len(box.records("attribution")) == 24


def check_files(box):
    assert paths(box, "mkdir -p d/e; echo 1 | tee a b c d/e/f; ln -s / link") == \
        {"added": ["a", "b", "c", "d/e/f", "link"]}
    for digit in "234":
        assert paths(box, f"echo {digit} 1<>a") == {"changed": ["a"]}
    assert paths(box, "cat a; touch t; rm t; echo 1 >new; mv new b; rm c; mv d g") == \
        {"added": ["g/e/f"], "changed": ["b"], "removed": ["c", "d/e/f"]}
    assert paths(box, "echo 2 >g/e/f; rm a; mkdir a; touch a/x") == \
        {"added": ["a/x"], "changed": ["g/e/f"], "removed": ["a"]}
    assert paths(box, "rm -r a b g link") == {"removed": ["a/x", "b", "g/e/f", "link"]}


@pytest.mark.parametrize("isolation, user", EVERYWHERE)
def test_programs_connections_and_files_are_put_under_their_command(service, weir, isolation, user):
    # The surveyor looks at gVisor's shared workspace, and the agent at the others.
    box = service.create(**({"workspace": weir.workspace} if user == "ordinary" else {}))
    check_programs(box)
    check_eight_at_once(box)
    check_files(box)


def test_a_large_workspace_is_followed_and_a_hostile_one_is_bounded(service):
    box = service.create()
    many = files(box, "mkdir many; cd many; seq 3000 | xargs touch")
    assert (many["added"], len(many["paths"]["added"]), many["truncated"]) == (3000, 100, True)
    check_files(box)
    assert paths(box, r"touch $(printf 'a\033\377')") == {"added": ["a\x1b\ufffd"]}
    assert files(box, "mkdir -p $(yes deep/ | head -900 | tr -d '\\n')")["incomplete"]
    box.shell("rm -r deep").ok()
    assert paths(box, "touch x") == {"added": ["x"]}


@pytest.mark.parametrize("isolation", ["gvisor"])
def test_the_surveyor_sees_nothing_hidden_and_commands_outlive_it(service, weir, isolation):
    for name in *map(str, range(1100)), "key", "vault/key", "../outside/file":
        weir.write(name, "old")
    box = service.create(workspace=weir.workspace, hide=["key", "vault"])
    events = box.start("sh", "-c", "ln -s ../outside link; read _; rm 2", stdin=True).events()
    wait_until((weir.workspace / "link").is_symlink)
    for name in "1", "key", "vault/key", "vault/new", "link/file", "link/new":
        weir.write(name, "new")
    box.call("POST", "/commands/1/input", body=b"\n").ok()
    list(events)
    assert box.records("command.end")[0].files["paths"] == \
        {"added": ["link"], "changed": ["1"], "removed": ["2"]}

    [(folder, status)] = processes("weir-surveyor")
    assert (folder / "root/1").exists() and status["CapPrm"] == ["0000000000000002"]
    os.kill(int(folder.name), signal.SIGKILL)
    assert files(box, "touch x")["incomplete"]


def test_a_refused_lookup_and_datagram_name_their_process(weir):
    run = weir.shell("getent hosts outsider.test; bash -c 'echo >/dev/udp/10.0.0.5/9'").ok()
    for kind, program in ("dns", "getent"), ("packet", "bash"):
        [owner] = run.records("attribution", connection=run.records(kind)[0].connection)
        assert run.records("process", pid=owner.pid)[-1].argv[0] == program


def test_a_connection_made_without_connect_is_not_guessed(weir):
    run = weir.python("""
        from socket import *
        client = socket()
        client.sendto(b"GET / HTTP/1.0\\r\\n\\r\\n", MSG_FASTOPEN, ("198.51.100.66", 80))
        print(client.recv(12).decode()[9:])
    """).ok()
    [owner] = run.records("attribution")
    assert (run.stdout, owner.reason) == ("403\n", "unclaimed") and "command" not in owner


def test_debuggers_and_threads_work_and_are_recorded(weir):
    weir.write("threaded.py", "import os, threading\n"
               "threading.Thread(target=os.execv, args=('/bin/echo', ['echo', 'thread'])).start()")
    run = weir.shell("""
        strace -f -e trace=execve env echo traced 2>&1 | grep -c '= 0$'
        gdb -batch -ex run --args /bin/echo debugged | grep -c 'exited normally'
        python3 threaded.py
    """).ok()
    assert run.stdout == "2\n1\nthread\n"
    said = [r.argv[1] for r in run.records("process") if r.argv[0].endswith("echo")]
    assert said == ["traced", "debugged", "thread"]


def test_a_flood_of_programs_is_counted_and_leaves_room_in_the_log(weir):
    weir.policy(limits={"log": "1M"})
    run = weir.shell("long=$(printf %040000d 0); i=0\n"
                     "while [ $((i += 1)) -le 100 ]; do /bin/true $long; done").ok()
    _, *listed, gap = run.records("process")
    assert listed and all(r.partial for r in listed)
    assert (gap.reason, gap.omitted) == ("process_limit", 100 - len(listed))
    assert gap.seq < run.records("command.end")[0].seq
