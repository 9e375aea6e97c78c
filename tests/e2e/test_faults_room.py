"""The log's disk fills, or descriptors run out, under traffic."""

import collections
import contextlib
import functools
import os
import re
import resource
import subprocess
from pathlib import Path

import pytest

from aftermath import descriptors
from lab import scale
from lives import PHASES, Life, trials  # noqa: F401
from test_service import children

PAGE, DISK = 4096, 16 << 20
NOFILE = resource.RLIMIT_NOFILE
# The standard streams fill it. Below it poll fails too, as it never does for want of descriptors.
LOWEST_LIMIT = 3


@pytest.fixture
def ballast(weir):
    """A file on the small disk that holds weir's state."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK}", "small", weir.home], check=True)
    with open(weir.home / "ballast", "wb") as file:
        yield file
    subprocess.run(["umount", "--lazy", weir.home], check=True)


@contextlib.contextmanager
def room_for(pages, ballast):
    os.posix_fallocate(ballast.fileno(), 0, (os.fstatvfs(ballast.fileno()).f_bfree - pages) * PAGE)
    yield
    ballast.truncate(0)


@pytest.mark.evidence
@pytest.mark.parametrize("way", ["run", "serve"])
def test_a_disk_that_fills_at_any_page(trials, ballast, way):  # noqa: F811
    """The state is kept, so that the ledger too comes to the end of a page."""
    for pages in scale([0, 1, 5], [0, 1, 2, 3] * 5 + list(range(4, 16))):
        with trials.trial(f"{pages} pages", afresh=False) as aftermath, \
                trials.serving(way, aftermath) as service, room_for(pages, ballast):
            life = Life(trials.weir, service).wait()
            life.check_statuses()
            is_full = life.is_ruined and "No space left on device" in life.complaints
            assert is_full or pages > 8 and life.is_unharmed, life
    assert trials.requests > 0
    with trials.trial("room again", afresh=False):
        assert Life(trials.weir).wait().is_unharmed


def outcome(life):
    return "unharmed" if life.is_unharmed else "ended" if life.is_ruined else "requests failed"


@pytest.mark.evidence
def test_too_few_descriptors_from_the_start(trials, record_figure):  # noqa: F811
    outcomes = collections.Counter()
    for limit in scale([5, 14, 22], range(4, 56)):
        lower = functools.partial(resource.setrlimit, NOFILE, (limit, limit))
        with trials.trial(f"{limit} descriptors"):
            life = Life(trials.weir, patience=2, preexec_fn=lower).wait()
            life.check_statuses()
            assert not life.is_ruined or "Too many open files" in life.complaints, life
        outcomes[outcome(life)] += 1
    record_figure("outcomes", dict(outcomes))


def set_limit(pid, most):
    """As the process's own user, which takes no privilege. Returns whether it was still there."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        status = Path(f"/proc/{pid}/status").read_text()
        user, group = map(int, re.findall(r"[UG]id:\t(\d+)", status))
        return subprocess.run(["prlimit", f"--pid={pid}", f"--nofile={most}:"], user=user,
                              group=group, capture_output=True).returncode == 0
    return False


def squeeze(life, part, spare):
    """For a while, leaves a part so many descriptors more than it has open, or fewer."""
    pid = life.when(lambda: life.find(part))
    if not (pid and set_limit(pid, max(len(descriptors(pid)) + spare, LOWEST_LIMIT))):
        return False
    life.last(0.3)
    life.when(lambda: set_limit(pid, resource.getrlimit(NOFILE)[1]))
    set_limit(pid, resource.getrlimit(NOFILE)[1])
    return True


def squeeze_once(trials, way, part, phase, spare, latest):  # noqa: F811
    """Returns the life, unless the moment came too late."""
    reach = trials.moment(way, "namespace", phase, latest)
    with trials.trial(f"{spare} to spare in {phase}") as aftermath, \
            trials.serving(way, aftermath) as service:
        life = Life(trials.weir, service)
        reach(life)
        is_squeezed = squeeze(life, part, spare)
        life.wait().check_statuses()
        assert not service or service.create().exec("true").ok()
    return life if is_squeezed else None


@pytest.mark.evidence
@pytest.mark.parametrize("way, part", [
    ("run", "sidecar"), ("run", "supervisor"), ("serve", "supervisor"), ("serve", "service")])
def test_descriptors_that_run_out_at_any_moment(trials, record_figure, way, part):  # noqa: F811
    trials.weir.env["LSAN_OPTIONS"] = "detect_leaks=0"  # which takes descriptors at exit
    outcomes = collections.Counter()
    for phase in scale(PHASES[:1], PHASES):
        for spare in scale([-1000], [-1000, -8, -2, 0, 1, 2, 4, 8]):
            # A part that had ended already is tried again, sooner.
            lives = (squeeze_once(trials, way, part, phase, spare, 0.5 ** misses)
                     for misses in range(30))
            outcomes[outcome(next(filter(None, lives)))] += 1
    record_figure("outcomes", dict(outcomes))


def test_input_that_a_supervisor_cannot_take_is_not_waited_for(weir, service):
    box = service.create()
    run = weir("sandbox", "exec", box.id, "--", "sh", "-c", "echo ready; cat", background=True)
    run.expect("ready\n")
    supervisor, = children(service.run.process.pid)
    assert set_limit(supervisor, LOWEST_LIMIT)
    assert run.wait("lost").status == 125 and "cannot pass on the command's input" in run.stderr
    assert set_limit(supervisor, resource.getrlimit(NOFILE)[1])
    assert weir("sandbox", "exec", box.id, "--", "cat", input="kept").ok().stdout == "kept"
