"""Each fuzz target, briefly and with a fixed seed. scripts/fuzz runs them for long."""

import re
import subprocess

import pytest

from lab import CHECKOUT

TARGETS = sorted(seeds.name for seeds in (CHECKOUT / "tests/fuzz/seeds").iterdir())
INPUTS = 2000


@pytest.mark.parametrize("target", TARGETS)
def test_no_input_breaks_a_parser(target, tmp_path, monkeypatch):
    monkeypatch.setenv("FUZZ_CORPUS", str(tmp_path))
    run = subprocess.run([CHECKOUT / "tests/fuzz/run", CHECKOUT / "build/fuzz", target, "-seed=1",
                          f"-runs={INPUTS}"], capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stderr
    assert int(re.search(r"(\d+) inputs", run.stdout)[1]) >= INPUTS
    assert any((tmp_path / target).iterdir()), "no input reached more than the seeds do"
