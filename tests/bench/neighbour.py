"""One sandbox's rate of requests while another floods, beside its rate just before and after."""

import contextlib
import shutil
import subprocess
import sys
import time
from statistics import mean

import loads
import proxies
from proxies import CHECKOUT, CLIENT_CPU, LAB, PROXY_CPU, sh

sys.path.append(str(CHECKOUT / "tests/e2e"))
import floods  # noqa: E402

FLOODERS = 8  # processes
ROUNDS = 2
BOTH_CPUS = f"{CLIENT_CPU},{PROXY_CPU}"


def sandbox(name):
    return ["taskset", "-c", BOTH_CPUS, *proxies.weir_command(LAB / name)]


def pin_origin(cpus):
    for server in sh("pgrep -x nginx").split():
        sh(f"taskset -pc {cpus} {server}")


@contextlib.contextmanager
def flood(kind):
    command = sandbox("flood")
    shutil.copy(floods.__file__, LAB / "flood/workspace")
    with subprocess.Popen([*command, "/usr/bin/python3", "floods.py", kind, str(FLOODERS)],
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, text=True,
                          stderr=subprocess.PIPE, start_new_session=True) as process:
        assert (line := process.stderr.readline()) == "flooding\n", line
        time.sleep(0.2)
        yield
        assert process.poll() is None, process.stderr.read()
        process.terminate()
        assert "Traceback" not in (errors := process.stderr.read()), errors
    shutil.rmtree(LAB / "flood")


def neighbour(_options):
    """A sandbox's HTTP/1.1 rate while another floods, to its rate alone. The goal is 0.4."""
    pin_origin(BOTH_CPUS)
    shell = proxies.Shell(*sandbox("neighbour"), start_new_session=True)
    shell.run(f"taskset -pc {BOTH_CPUS} $$")
    alone = [loads.http1(shell, 1)]
    for kind in floods.KINDS:
        ratios = []
        for _ in range(ROUNDS):
            with flood(kind):
                rate = loads.http1(shell, 1)
            alone.append(loads.http1(shell, 1))
            ratios.append(rate / mean(alone[-2:]))
        print(f"{kind:14}{mean(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f}) "
              f"of {mean(alone[-ROUNDS:]):.0f} requests a second")
    shell.close()
    shutil.rmtree(LAB / "neighbour")
    pin_origin(CLIENT_CPU)
