"""A sandbox's limits from both sides, and docs/reference/limits.md held to the program.

At the full size no limit is set, so that the defaults are what is tried.
"""

import csv
import json
import re
import signal

import pytest

from lab import CHECKOUT, scale
from test_report import append_records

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


def test_an_isolation_weaker_than_the_limit_starts_nothing(weir):
    for least, status, output in ("namespace", 0, "ran\n"), ("gvisor", 125, ""):
        weir.policy(limits={"isolation": least})
        run = weir.run("echo", "ran")
        assert (run.status, run.stdout) == (status, output)


def test_a_command_has_all_of_its_time_and_no_more(weir):
    weir.policy(limits={"timeout": "1500ms"})
    weir.run("sleep", "0.3").ok()
    over = weir.run("sleep", "60")
    [end] = over.records("command.end")
    assert (over.status, end.cause) == (124, "timeout") and end.duration_us > 1_450_000


def test_what_a_guest_claims_is_cut_only_past_its_limits(service):
    box = service.create()
    for size, is_cut in (32 << 10, False), (1 + (32 << 10), True):
        box.exec("/bin/true", *["x" * 1023] * 31, "x" * (size - 31 * 1024 - 11)).ok()
        assert box.records("process")[-1].get("partial", False) == is_cut
    for count, is_cut in (100, False), (101, True):
        box.shell(f"touch $(seq -f {count}-%g {count})").ok()
        files = box.records("command.end")[-1].files
        assert (len(files["paths"]["added"]), files.get("truncated", False)) == (100, is_cut)


def test_a_cell_of_a_spreadsheet_has_20000_bytes(weir):
    log = weir.run("true").ok().log
    append_records(log, [("request", f'"verdict":"deny","host":"a.test","path":"/{"p" * more}"')
                         for more in (19999, 20000)])
    rows = csv.DictReader(weir("log", "export", "--format", "csv").stdout.splitlines())
    assert [row["path"][19999:] for row in rows if row["path"]] == ["p", "p..."]


@pytest.mark.evidence
def test_a_report_has_250000_records(weir):
    """The limit is fixed and dear to reach, so the brief size stays far below it."""
    run = weir.run("true").ok()
    append_records(run.log, [("seal", '"key":""')] * (scale(250, 250_000) - len(run.records())))
    assert "</html>" in weir("log", "report").stdout
    append_records(run.log, [("seal", '"key":""')])
    assert ("250000 records" in weir("log", "report").stderr) == scale(False, True)
