"""Faults that other egress guards have had. docs/security.md names a test for each, and for
each promise.
"""

import ctypes
import re
from pathlib import Path

import pytest

from driver import ORDINARY_USER
from lab import CHECKOUT

CLONE_NEWUSER = 0x10000000


def test_the_tests_that_the_manual_names_exist():
    section = (CHECKOUT / "docs/security.md").read_text().split("## Promises and their tests")[1]
    rows = re.findall(r"(?m)^\| [A-Z].* \| (.*) \|$", section)
    sources = "".join(path.read_text() for pattern in ("e2e/test_*.py", "unit/**/*.c")
                      for path in (CHECKOUT / "tests").glob(pattern))
    existing = set(re.findall(r"(?:def test_|\bTEST(?:_ROWS)?\()\s*(\w+)", sources))
    named = [set(re.findall(r"`(\w+)`", row)) for row in rows]
    assert len(named) > 30 and all(named)
    assert set().union(*named) - existing == set()


def test_a_name_is_looked_up_once_for_the_check_and_the_dial(sandbox, origin, resolver):
    guest = sandbox()
    assert guest.get(host="once.api.test").outcome == 200
    assert sum("query[A] once.api.test" in line for line in resolver.lines()) == 1
    assert [r.address for r in guest.end().records("connect")] == [
        r.address for r in origin.requests()]


def test_editing_the_policy_changes_only_later_sandboxes(weir, sandbox, origin):
    def outcomes(connection):
        return [connection.get(path).outcome for path in ("/hello", "/echo")]

    def only(path):
        return [{"host": "api.test", "paths": [path]}]

    first = sandbox(allow=only("/hello"))
    kept_open = first.connect()
    assert outcomes(kept_open) == [200, "path_not_allowed"]
    second = sandbox(allow=only("/echo"))
    assert outcomes(second.connect()) == ["path_not_allowed", 200]
    assert outcomes(kept_open) == outcomes(first.connect()) == [200, "path_not_allowed"]
    assert [r.target for r in origin.requests()] == ["/hello", "/echo", "/hello", "/hello"]


def with_network_namespaces(count):
    """For `preexec_fn`. The limit is that of a new user namespace, so the host's stays."""
    def enter():
        assert ctypes.CDLL(None).unshare(CLONE_NEWUSER) == 0
        Path("/proc/self/setgroups").write_text("deny")
        for ids in "uid_map", "gid_map":
            Path("/proc/self", ids).write_text(f"{ORDINARY_USER} 0 1")
        Path("/proc/sys/user/max_net_namespaces").write_text(str(count))
    return enter


@pytest.mark.parametrize("count, works", [(0, False), (1, False), (10, True)],
                         ids=["no gateway", "no network for the guest", "enough"])
def test_a_sandbox_whose_network_cannot_be_made_runs_nothing(weir, origin, count, works):
    weir.allow("api.test")
    run = weir.shell("echo ran; curl -sS http://api.test/hello https://api.test/hello",
                     preexec_fn=with_network_namespaces(count))
    assert (run.status == 125, "ran" in run.stdout) == (not works, works), run
    assert bool(origin.requests()) == works
