"""Each part of weir is killed at random moments, from start-up to shut-down, under traffic."""

import collections
import itertools
import signal

import pytest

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
