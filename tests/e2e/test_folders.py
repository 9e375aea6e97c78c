"""The folders of src use each other only as docs/architecture.md says."""

import re
import subprocess

import pytest

from lab import CHECKOUT

SOURCES = CHECKOUT / "src"
MAY_USE = {
    "base": set(),
    "policy": {"base"},
    "trace": {"base"},
    "tap": {"base", "policy", "trace"},
    "proxy": {"base", "policy", "trace", "tap"},
    "vmm": {"base", "tap"},
    "audit": {"base", "policy", "trace"},
    "supervisor": {"base", "policy", "trace", "tap", "proxy", "vmm", "audit"},
    "cli": {"base", "policy", "trace", "tap", "proxy", "vmm", "audit", "supervisor"},
}


@pytest.mark.parametrize("folder", sorted(path.name for path in SOURCES.iterdir() if path.is_dir()))
def test_a_folder_includes_only_what_it_may_use(folder):
    used = {(str(path.relative_to(SOURCES)), other) for path in (SOURCES / folder).rglob("*.[ch]")
            for other in re.findall(r'(?m)^#include "([^/"]+)/', path.read_text())}
    assert used
    assert {use for use in used if use[1] not in MAY_USE[folder] | {folder}} == set()


def test_the_policy_code_does_no_input_or_output_and_reads_no_clock():
    symbols = subprocess.run(["nm", "--undefined-only", CHECKOUT / "build/libpolicy.a"],
                             capture_output=True, text=True, check=True).stdout.split()
    assert "buffer_format" in symbols
    effects = (r"(__)?(f?open(at|dir)?|read|write|f?stat|socket|connect|getenv|time|gettimeofday)"
               r"(64)?(_chk|_2)?|clock_(gettime|wall|steady)|(file|fd|folder|zip)_\w+")
    assert [name for name in symbols if re.fullmatch(effects, name)] == []
