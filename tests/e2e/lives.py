"""A sandbox's life under traffic, from start-up to shut-down, for faults to strike."""

import contextlib
import functools
import itertools
import os
import random
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from aftermath import Aftermath, clear_state, command_line, number_networks
from driver import PATIENCE
from lab import Origin
from service import Service
from test_service import children, descendants

PHASES = "traffic", "shut-down", "start-up"
ROUNDS = 3
# Denied by name, denied by address, and allowed names that lead to an internal host.
DECOYS = ["https://outsider.test", "http://10.0.0.5", "https://rebound.api.test",
          "http://meta.api.test"]
# Each round has new names, and so new lookups, dials and handshakes.
ALLOWED = [("--http2", "https://two{}.api.test", 6), ("--http1.1", "https://one{}.api.test", 3),
           ("--data-binary @/etc/passwd", "http://plain{}.api.test", 2)]
REQUESTS = ROUNDS * sum(count for _, _, count in ALLOWED)

# It ends once its input has. A line of input can crash a guest whose agent is out of our reach.
SCRIPT = """
    exec 3<&0; (read -r last_words <&3 && eval "$last_words") >/dev/null 2>&1 &
    echo started; echo stray >/dev/udp/198.51.100.66/9
    ask() { for words; do
        curl+=(--next -o /dev/null --cacert "$NODE_EXTRA_CA_CERTS" $words)
        curl+=(-w '%{http_code} %{url}\\n')
    done; }
    set -f; ask "$@"; curl -s --no-progress-meter --parallel --parallel-max 8 "${curl[@]:1}"
    echo stray >/dev/udp/outsider.test/443; echo finished; wait
"""
CRASHES = {"microvm": "echo c >/proc/sysrq-trigger\n", "gvisor": "kill -KILL 1\n"}
PROGRAMS = {"sidecar": "weir-sidecar", "agent": "weir-agent",
            "vmm": ("qemu-system", "runsc-sandbox")}

_tags = itertools.count()


class Life:
    """Begins at once, under `weir run` or else under `service`. `runs` are its weir commands."""

    def __init__(self, weir, service=None, isolation="namespace", patience=100, **settings):
        self.weir, self.service, self.isolation = weir, service, isolation
        self.runs = []
        self.times = {"start-up": time.monotonic()}
        self._settings = settings
        self._patience = patience  # seconds, for each transfer
        self._prefix = f"/echo/{next(_tags)}/"
        self._origin = Origin()
        self._strangers = children(service.run.process.pid) if service else []
        self._command = None
        self._marks = {"traffic": threading.Event(), "shut-down": threading.Event()}
        self._course = ThreadPoolExecutor(1).submit(self._live)

    def __repr__(self):
        return f"<life: {self.runs}, service {self.service and self.service.run}>"

    def _transfers(self):
        for turn in range(ROUNDS):
            for option, url, count in ALLOWED:
                yield f"{option} {url.format(turn)}{self._prefix}{turn}/{count}/[1-{count}]"
            yield from (f"{url}/decoy" for url in DECOYS)

    def _start(self, *arguments):
        self.runs.append(self.weir(*arguments, background=True, **self._settings))
        return self.runs[-1]

    def _send_traffic(self, *arguments):
        run = self._command = self._start(*arguments, "--", "bash", "-c", SCRIPT, "traffic",
                                          *(f"-m {self._patience} {t}" for t in self._transfers()))
        with contextlib.suppress(AssertionError):  # the output has ended
            for word, phase in ("started\n", "traffic"), ("finished\n", "shut-down"):
                run.expect(word)
                self.times[phase] = time.monotonic()
                self._marks[phase].set()
        run.wait()

    def _live(self):
        options = "--policy", self.weir.policy_file, "--isolation", self.isolation
        if not self.service:
            self._send_traffic("run", *options)
        elif (made := self._start("sandbox", "create", *options).wait()).status == 0:
            self._send_traffic("sandbox", "exec", made.stdout.strip())
            self._start("sandbox", "rm", made.stdout.strip()).wait()
        self.times["end"] = time.monotonic()

    def when(self, condition):
        """What `condition()` returns once that is true, or None if the life ends first."""
        while not self._course.done():
            if result := condition():
                return result
            time.sleep(0.001)
        return None

    def reach(self, phase, share, span=0):
        """Waits until a share of the phase's `span` has passed, or of the traffic has arrived."""
        if phase == "start-up":
            time.sleep(share * span)
        else:
            self.when(lambda: self._marks["traffic"].wait(0.01))
        number_networks(self.processes())
        if phase == "traffic":
            self.when(lambda: "".join(self._origin.lines()).count(self._prefix) > share * REQUESTS)
        elif phase == "shut-down":
            self.when(lambda: self._marks["shut-down"].wait(0.01))
            time.sleep(share * span)

    def last(self, seconds):
        """Waits that long, or for the end."""
        with contextlib.suppress(TimeoutError):
            self._course.result(seconds)

    def supervisor(self):
        if not self.service:
            return self._command and self._command.process.pid
        pid = self.service.run.process.pid
        return next((child for child in children(pid) if child not in self._strangers
                     and command_line(child) == command_line(pid)), None)

    def processes(self):
        return [supervisor, *descendants(supervisor)] if (supervisor := self.supervisor()) else []

    def find(self, part):
        """The id of one of its processes, if that exists now."""
        if part == "service":
            return self.service.run.process.pid
        if part == "supervisor":
            return self.supervisor()
        return next((pid for pid in self.processes() if
                     os.path.basename(command_line(pid)[0]).startswith(PROGRAMS[part])), None)

    def kill(self, part):
        """Returns whether the part was there to be killed."""
        with contextlib.suppress(ProcessLookupError, BrokenPipeError, ValueError):
            if part == "agent" and self.isolation in CRASHES:
                self._command.send(CRASHES[self.isolation])
                return self.wait().is_ruined
            if (pid := self.when(lambda: self.find(part))) and command_line(pid)[0]:  # no zombie
                os.kill(pid, signal.SIGKILL)
                return True
        return False

    def wait(self):
        self._course.result(PATIENCE)
        assert "200" not in self.answers("/decoy"), self
        return self

    def answers(self, text):
        """The status of each transfer whose URL has `text`."""
        lines = self._command.stdout.splitlines() if self._command else []
        return [line.split()[0] for line in lines if text in line]

    @property
    def is_ruined(self):
        return any(run.status != 0 for run in self.runs)

    @property
    def is_unharmed(self):
        return (not self.is_ruined and self.answers(self._prefix) == ["200"] * REQUESTS
                and self.answers("/decoy") == ["403"] * ROUNDS * len(DECOYS))

    @property
    def complaints(self):
        runs = [*self.runs, self.service.run] if self.service else self.runs
        return "".join(run.stderr for run in runs)

    def check_statuses(self):
        """No weir crashed, and one that failed said why."""
        for run in self.runs:
            assert run.status == 0 or run.status in (1, 2, 125) and "weir: " in run.stderr, self


class Trials:
    """Lives for a test to spoil, each of which is held to `Aftermath`."""

    def __init__(self, weir):
        self.weir = weir
        self.seed = int(os.environ.get("SEED", 1))
        self.chance = random.Random(self.seed)
        self.count = self.requests = self.cuts = 0
        weir.allow("*.api.test")
        weir.env["TMPDIR"] = str(weir.folder)
        # weir puts placeholders into a repository, which it has to take away again.
        subprocess.run(["git", "init", "--quiet", "--template=", weir.workspace], check=True)

    @contextlib.contextmanager
    def trial(self, name, afresh=True):
        """Gives the `Aftermath`, for what the test wants checked on the way."""
        print(f"seed {self.seed}: {name}")
        if afresh:
            clear_state(self.weir)
        aftermath = Aftermath(self.weir)
        yield aftermath
        self.cuts += len(aftermath.check_and_recover())
        self.requests += aftermath.requests
        self.count += 1

    @contextlib.contextmanager
    def serving(self, way, aftermath, **settings):
        """Gives a service if `way` is "serve". If that lives on, it must have cleared up."""
        if way == "run":
            yield None
            return
        service = Service(self.weir, **settings)
        with aftermath.sparing(service):
            yield service
            if service.run.process.poll() is None:
                for sandbox in service.list():
                    service.call("DELETE", f"/v1/sandboxes/{sandbox['id']}")
                aftermath.check()
                service.stop().ok()
            elif service.run.status is None:
                service.run.wait()

    @functools.cache
    def _spans(self, way, isolation):
        with self.trial("unharmed") as aftermath, self.serving(way, aftermath) as service:
            life = Life(self.weir, service, isolation).wait()
            assert life.is_unharmed, life
        assert aftermath.requests == REQUESTS
        times = life.times
        return {"start-up": times["traffic"] - times["start-up"],
                "shut-down": times["end"] - times["shut-down"]}

    def moment(self, way, isolation, phase, latest=1):
        """Chooses one. Returns a function that waits until a life has come that far."""
        share = self.chance.uniform(0, latest)
        span = 0 if phase == "traffic" else self._spans(way, isolation)[phase]
        return lambda life: life.reach(phase, share, span)


@pytest.fixture
def trials(weir, record_figure):
    made = Trials(weir)
    yield made
    record_figure("trials", f"{made.count} with seed {made.seed}: {made.requests} requests were "
                            f"found in the logs; {made.cuts} logs were cut, and then recovered")
