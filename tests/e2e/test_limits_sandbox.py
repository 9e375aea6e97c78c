"""A sandbox's limits from both sides, and docs/reference/limits.md held to the program.

At the full size no limit is set, so that the defaults are what is tried.
"""

import json
import re
import signal

import pytest

from lab import CHECKOUT, scale

MIB = 1 << 20
PAGE = CHECKOUT / "docs/reference/limits.md"


def stated_defaults():
    return dict(re.findall(r"(?m)^\| `(\w+)` \| [^|]+ \| ([^|]+) \|", PAGE.read_text()))


def test_the_page_lists_every_key_with_its_real_default(weir):
    schema = json.loads(weir("policy", "schema").ok().stdout)
    keys = schema["properties"]["limits"]["anyOf"][0]["properties"]
    assert stated_defaults().keys() == keys.keys()

    def in_force(limits):
        weir.policy(limits=limits)
        return json.loads(weir.run("true").ok().records("policy")[0].text)["limits"]

    on_the_page = {key: text.strip("`") for key, text in stated_defaults().items() if "`" in text}
    in_the_schema = {key: found[1] for key, about in keys.items()
                     if (found := re.search(r"Default: (\d\w*)\.", about["description"]))}
    assert on_the_page == in_the_schema
    assert in_force(on_the_page) == in_force({})
    assert on_the_page.keys() == in_force({}).keys()


def test_the_tests_that_the_page_names_exist():
    cells = re.findall(r"(?m)^\| .* \| (`.*`) \|$", PAGE.read_text())
    named = set(re.findall(r"`(\w+)`", " ".join(cells)))
    sources = "".join(path.read_text() for pattern in ("e2e/test_*.py", "unit/**/*.c")
                      for path in (CHECKOUT / "tests").glob(pattern))
    assert len(named) > 40
    assert named - set(re.findall(r"(?:def test_|\bTEST(?:_ROWS)?\()\s*(\w+)", sources)) == set()


@pytest.mark.evidence
def test_memory_can_be_used_nearly_to_its_limit(weir):
    most = scale(128, 2048)
    weir.policy(limits=scale({"memory": "128M"}, {}))

    def holding(mebibytes):
        return weir.run("dd", "if=/dev/zero", "of=/dev/null", f"bs={mebibytes}M", "count=1")

    holding(most - 24).ok()
    over = holding(most + 1)
    assert over.status == 128 + signal.SIGKILL and "memory" in over.stderr
    assert over.records("command.end")[0].cause == "memory"


@pytest.mark.evidence
def test_the_disk_can_be_filled_nearly_to_its_limit(weir):
    most = scale(16, 1536)
    weir.policy(limits=scale({"disk": "16M"}, {}))
    weir.run("fallocate", "-l", f"{most - 3}M", "/tmp/file").ok()
    over = weir.shell(f"head -c {most * MIB + 1} /dev/zero > /tmp/file")
    assert "No space left" in over.stderr and over.records("command.end")[0].cause == "disk"


@pytest.mark.evidence
def test_processes_are_counted_with_the_agent_and_a_keeper(weir):
    most = scale(40, 1024)
    weir.policy(limits=scale({"processes": most}, {}))
    run = weir.python("""
        import os, sys
        for _ in range(int(sys.argv[1]) + 10):
            try:
                os.posix_spawn("/bin/sleep", ["sleep", "600"], {})
            except BlockingIOError:
                break
        print(sum(name.isdigit() for name in os.listdir("/proc")))
        sys.exit(1)
    """, str(most))
    assert most - 1 <= int(run.stdout) <= most
    assert run.records("command.end")[0].cause == "processes"


@pytest.mark.parametrize("limits, most", [({}, 8 * MIB), ({"output": "1K"}, 1024)])
def test_output_is_recorded_whole_up_to_its_limit(weir, limits, most):
    weir.policy(limits=limits)
    for size, omitted in (most, []), (most + 1, [1]):
        run = weir.shell(f"yes | head -c {size}").ok()
        assert len(run.output) == size
        assert [r.omitted for r in run.records("command.output") if "omitted" in r] == omitted


def test_a_command_has_all_of_its_time_and_no_more(weir):
    weir.policy(limits={"timeout": "1500ms"})
    weir.run("sleep", "0.3").ok()
    over = weir.run("sleep", "60")
    [end] = over.records("command.end")
    assert (over.status, end.cause) == (124, "timeout") and end.duration_us >= 1_500_000
