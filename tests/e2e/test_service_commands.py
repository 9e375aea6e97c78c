"""The API's commands and refusals."""

import base64
import os
import signal
import time

import pytest

from driver import wait_until
from service import Execution

MIB = 1 << 20


@pytest.fixture
def box(service):
    return service.create()


def in_background(box, script, **members):
    """Returns the command's path."""
    reply = box.call("POST", "/commands",
                     {"argv": ["sh", "-c", script], "background": True, **members})
    assert reply.status == 201 and reply.json["state"] == "running", reply
    return f"/commands/{reply.json['id']}"


def watch(box, command):
    return box.call("GET", command + "/events", stream=True).ok()


def test_a_wrong_command_is_refused_with_its_cause(weir, service):
    weir.policy(credentials=[{"name": "key", "from": {"env": "SOURCE"}, "env": "KEY",
                              "header": "Authorization: Bearer {}", "scope": [{"host": "a.test"}]}])
    secret = "a-secret-of-the-callers"
    box = service.create(secrets={"SOURCE": secret}, timeout="1m")
    for members, cause in [
        ({"argv": []}, "argv"), ({"argv": None}, "argv"), ({"argv": "ls"}, "argv"),
        ({"argv": [""]}, "argv"), ({"argv": ["a\0b"]}, "argv"), ({"argv": ["echo", 1]}, "argv"),
        ({"argv": ["echo", "x" * 3 * MIB]}, "2 MiB"), ({"argv": ["echo", secret]}, "secret"),
        ({"env": {"A": "x" + secret}}, "secret"), ({"env": {"KEY": "x"}}, "placeholder"),
        ({"env": {"A=B": "x"}}, "env"), ({"env": {"A": "\0"}}, "env"), ({"cwd": "\0"}, "cwd"),
        ({"timeout": "2m"}, "limit of 1 min"), ({"timeout": "0s"}, "timeout"),
        ({"timeout": 5}, "timeout"), ({"input": "not base64!!"}, "base64"),
        ({"input": "YQ"}, "base64"), ({"input": "Y==="}, "base64"), ({"stdin": 1}, "stdin"),
        ({"terminal": True}, "terminal"), ({"terminal": {"rows": 70000}}, "rows"),
        ({"terminal": {"cols": 80}}, "cols"), ({"terminal": {"modes": "1:2"}}, "modes"),
        ({"tool_call_id": "x" * 257}, "256 bytes"),
        ({"traceparent": 0}, "traceparent"), ({"shell": "ls"}, "shell"),
    ]:
        reply = box.call("POST", "/commands", {"argv": ["true"], **members})
        message = reply.refused(400, "invalid")
        assert cause in message and secret not in message
    assert not box.records("command.start")
    box.exec("true", timeout="1m", input="YQ==").ok()

    box.call("GET", "/commands/2").refused(404, "not_found")
    box.call("POST", "/commands/1/signal", {"signal": 0}).refused(400, "invalid")
    box.call("POST", "/commands/1/signal").refused(409, "ended")
    box.call("GET", "/refusals", query={"after": "x"}).refused(400, "invalid")


def test_input_comes_whole_or_in_calls_of_its_own(box):
    data = os.urandom(MIB)
    assert box.exec("cat", input=base64.b64encode(data).decode()).ok().output == data
    assert box.exec("cat").ok().output == b""

    command = in_background(box, "wc -c", stdin=True)
    watchers = [watch(box, command) for _ in range(3)]
    box.call("POST", command + "/input", body=iter([data, data])).ok()
    box.call("POST", command + "/input", body=b"!", query={"end": "true"}).ok()
    for watcher in watchers:
        assert int(Execution(watcher.events()).ok().stdout) == 2 * MIB + 1
    box.call("POST", command + "/input", body=b"late").refused(409, "ended")


def test_a_command_waits_for_its_slow_caller_and_holds_up_no_other(box):
    slow = box.start("sh", "-c", f"head -c {8 * MIB} /dev/zero; touch written")
    time.sleep(0.5)
    assert box.shell("test -e written").status == 1
    assert Execution(slow.events()).ok().output == bytes(8 * MIB)


def test_a_background_command_keeps_the_end_of_its_output(box):
    command = in_background(box, f"head -c {5 * MIB} /dev/zero; printf last")
    wait_until(lambda: box.call("GET", command).json["state"] == "ended")
    kept = Execution(watch(box, command).events()).ok()
    assert kept.events[1] == {"event": "omitted", "bytes": 4 * MIB + 4}
    assert kept.output == bytes(MIB - 4) + b"last"


def test_a_command_goes_with_its_caller_but_not_with_a_watcher(box):
    kept = in_background(box, "sleep 1000")
    watch(box, kept).close()
    caller = box.start("yes")
    command = f"/commands/{next(caller.events())['command']}"
    caller.close()
    assert Execution(watch(box, command).events()).end["signal"] == signal.SIGKILL
    assert box.call("GET", kept).json["state"] == "running"

    watcher = watch(box, kept)
    box.remove()
    assert Execution(watcher.events()).end["cause"] == "abandoned"


def test_only_the_latest_commands_that_ended_are_listed(box):
    in_background(box, "sleep 1000")
    for _ in range(258):
        box.exec("true").ok()
    listed = [command["id"] for command in box.call("GET", "/commands").json["commands"]]
    assert listed == [1, *range(4, 260)]


def test_a_terminal_has_a_size_and_takes_keys(box):
    command = in_background(box, "stty size; read line; stty size", terminal={"rows": 10})
    events = watch(box, command).events()
    output = b""
    while b"\n" not in output:
        output += base64.b64decode(next(events).get("data", ""))
    box.call("POST", command + "/resize", {"rows": 30, "columns": 90}).ok()
    box.call("POST", command + "/input", body=b"key\r").ok()
    assert output + Execution(events).ok().output == b"10 80\r\nkey\r\n30 90\r\n"


def test_each_command_lists_what_was_refused_while_it_ran(box):
    first = box.shell("curl -s http://one.test/a; curl -s https://two.test/b").end["refused"]
    assert [(one["method"], one["host"], one["port"], one["path"]) for one in first] == \
        [("GET", "one.test", 80, "/a"), ("GET", "two.test", 443, "/b")]
    [record] = box.records("request", seq=first[0]["seq"])
    assert all(record[name] == value for name, value in first[0].items())
    assert box.exec("true").end["refused"] == []
    [lookup] = box.exec("getent", "hosts", "three.test").end["refused"]
    assert (lookup["type"], lookup["host"]) == ("dns", "three.test")

    assert box.call("GET", "/refusals").json == {"refusals": [*first, lookup], "truncated": False}
    later = box.call("GET", "/refusals", query={"after": first[1]["seq"]}).json
    assert later["refusals"] == [lookup] and box.show()["summary"]["refused"] == 3


def test_a_command_that_ends_before_its_exec_says_why_however_soon(box):
    for _ in range(100):
        failed = box.exec("true", cwd="/absent")
        assert failed.status == 125 and "/absent: No such file" in failed.stderr, failed
