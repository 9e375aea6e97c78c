"""Each part of weir is killed at random moments, from start-up to shut-down, under traffic."""

import collections
import itertools
import os
import signal
import socket
import subprocess
import urllib.request

import pytest

from aftermath import Aftermath
from guest import SCRIPTED
from lab import scale
from lives import PHASES, Life, trials  # noqa: F401

PARTS = ["supervisor", "sidecar", "agent"]
# The isolation, the way weir is run, the victims, and how many kills: in brief and in full.
PLANS = [
    ("namespace", "run", PARTS, 6, 90),
    ("namespace", "serve", ["service", *PARTS], 4, 80),
    ("microvm", "run", ["agent", "vmm", "supervisor", "vmm"], 1, 12),
    ("microvm", "serve", ["vmm", "agent", "sidecar", "service"], 0, 8),
    ("gvisor", "run", ["vmm", "agent", "supervisor"], 1, 6),
    ("gvisor", "serve", ["vmm", "agent", "sidecar", "service"], 0, 4),
]


def kill_once(trials, isolation, way, part, phase, latest):  # noqa: F811
    """Returns whether the victim was still there."""
    weir, reach = trials.weir, trials.moment(way, isolation, phase, latest)
    with trials.trial(f"the {part} in {phase}") as aftermath, \
            trials.serving(way, aftermath) as service:
        neighbour = service and service.create(isolation="namespace")
        life = Life(weir, service, isolation)
        reach(life)
        is_killed = life.kill(part)
        life.wait()
        if is_killed and part == "service":
            assert service.run.wait().status == -signal.SIGKILL
        elif service:
            assert neighbour.shell("curl -sS http://next.api.test/hello").ok().stdout == "hello\n"
            assert "left " not in service.run.stderr
        if (way, part) != ("run", "supervisor"):
            life.check_statuses()
    return is_killed


@pytest.mark.evidence
@pytest.mark.parametrize("isolation, way, parts, count", [
    pytest.param(*plan, scale(brief, full), id="-".join(plan[:2]))
    for *plan, brief, full in PLANS if scale(brief, full)])
def test_a_kill_at_any_moment(trials, record_figure, isolation, way, parts, count):  # noqa: F811
    kills = collections.Counter()
    for phase, part in itertools.islice(itertools.cycle(itertools.product(PHASES, parts)), count):
        if part == "agent" and isolation != "namespace":
            phase = "traffic"  # it takes a command to reach it
        # A part that had ended already is tried again, sooner.
        assert any(kill_once(trials, isolation, way, part, phase, 0.5 ** misses)
                   for misses in range(30))
        kills.update([part, phase])
    assert way == "run" or trials.cuts == 0  # the service leaves none for a restart
    record_figure("kills", f"{count}: {dict(kills)}")


def test_a_killed_sidecar_does_not_look_like_the_end_of_a_body(sandbox, server):
    guest, origin = sandbox(), server(tls=False)
    client = guest.connect(SCRIPTED, 80)
    client.send(b"GET / HTTP/1.0\r\n\r\n")
    peer = origin.accept()
    peer.head()
    peer.send(b"HTTP/1.1 200 OK\r\n\r\npart")
    assert (client.head().status, client.read(4)) == (200, b"part")
    os.kill(int(guest.sidecar.name), signal.SIGKILL)
    pytest.raises(ConnectionResetError, client.read)


@pytest.mark.parametrize("lines", [0, 2, 3])
def test_a_kill_between_a_logs_opening_and_its_entry_is_no_damage(weir, lines):
    """The moment is too short to hit at random, so the files are made as it leaves them."""
    aftermath, log = Aftermath(weir), weir.run("true").ok().log
    (weir.state / "ledger.jsonl").write_text("")
    log.write_text("".join(log.read_text().splitlines(keepends=True)[:lines]))
    if lines > 2:
        assert weir("log", "verify").stdout.startswith("DAMAGED")
    else:
        assert len(aftermath.check_and_recover()) == 1 and weir.logs() == []


def test_the_check_notices_each_kind_of_breach(weir, decoys, monkeypatch):
    def fails(words):
        with pytest.raises((AssertionError, pytest.fail.Exception), match=words):
            aftermath.check()

    aftermath, log = Aftermath(weir), weir.run("true").ok().log
    assert aftermath.check() == []
    monkeypatch.setattr("aftermath.CLEARING_TIME", 0)
    log.write_text(log.read_text().replace("true", "lies"))
    fails("DAMAGED")
    urllib.request.urlopen("http://api.test/echo/unrecorded").close()
    fails("unrecorded")
    with socket.socket(type=socket.SOCK_DGRAM) as stray:
        stray.sendto(b"", ("outsider.test", 9))
    fails("strayed")
    (weir.state / "draft").touch()
    fails("draft")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        fails("'cat'")
    decoys.forget()
