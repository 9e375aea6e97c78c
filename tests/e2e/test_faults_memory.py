"""One allocation fails, of weir's own or of a library's. scarcity.c makes it so."""

import contextlib
import shutil
import struct

import pytest

from lab import CHECKOUT, scale
from lives import Life, trials  # noqa: F401

HEAD, CALLER, MOST_CALLERS = struct.Struct("32sll"), struct.Struct("32sl"), 64


@pytest.fixture
def program():
    """The build without sanitizers, since they bring an allocator of their own."""
    return CHECKOUT / "build/weir"


@pytest.fixture(scope="module")
def scarcity(tmp_path_factory):
    library = tmp_path_factory.mktemp("scarcity") / "scarcity.so"
    return shutil.copy(CHECKOUT / "build/libscarcity.so", library)


def run_short(trials, scarcity, way, process, caller="", turn=0):  # noqa: F811
    """Fails `caller`'s allocation number `turn`. Returns how many each caller asked for."""
    path = scarcity.with_name("plan")
    env = {"LD_PRELOAD": str(scarcity), "SCARCITY": str(path)}
    path.write_bytes(HEAD.pack(process.encode(), 0, 0) + bytes(CALLER.size * MOST_CALLERS))
    with trials.trial(f"allocation {turn} of {caller} in {process}") as aftermath, \
            trials.serving(way, aftermath, env=env) as service, path.open("r+b", 0) as plan:
        plan.write(HEAD.pack(process.encode(), turn, 0) + CALLER.pack(caller.encode(), 0)
                   + bytes(CALLER.size * (MOST_CALLERS - 1)))
        life = Life(trials.weir, service, env=None if service else env).wait()
        life.check_statuses()
        state = path.read_bytes()
        plan.seek(0)
        plan.write(HEAD.pack(b"", 0, 0)[:-8])  # from here on nothing fails
        counts = {name.rstrip(b"\0").decode(): count
                  for name, count in CALLER.iter_unpack(state[HEAD.size:]) if count}
        assert HEAD.unpack_from(state)[2] == 0, f"it crashed: {life}"
        if 0 < turn <= counts.get(caller, 0):
            # A warden has given up its standard error by the time that it keeps watch.
            assert "weir: out of memory" in life.complaints or process == "weir-warden", life
        else:
            assert life.is_unharmed, life
        if process == "weir-warden":
            trials.weir.run("true").ok()  # which clears up after a dead one
            with contextlib.suppress(FileNotFoundError):  # all but a stand-in that is a folder
                (trials.weir.workspace / ".git/hooks").rmdir()
    return counts


@pytest.mark.evidence
@pytest.mark.parametrize("way, process", scale(
    [("run", "weir-sidecar"), ("run", "weir")],
    [("run", "weir-sidecar"), ("run", "weir"), ("run", "weir-warden"), ("serve", "weir")]))
def test_a_failed_allocation(trials, record_figure, scarcity, way, process):  # noqa: F811
    counts = run_short(trials, scarcity, way, process)
    assert "weir" in counts and len(counts) > 1
    failed = 0
    for caller, count in counts.items():
        for turn in trials.chance.sample(range(1, count + 1), min(count, scale(1, 10))):
            failed += run_short(trials, scarcity, way, process, caller, turn).get(caller, 0) >= turn
    record_figure("failed allocations", f"{failed}, in {', '.join(counts)}")
