"""Drives the real weir, as a user would, with a home, a state folder and a workspace of its own."""

import contextlib
import fcntl
import json
import os
import re
import select
import signal
import subprocess
import tempfile
import termios
import textwrap
import time
from pathlib import Path

from lab import LAB, RANGES, parse_records

ORDINARY_USER = 4321  # needs no account
PATIENCE = 180  # seconds: long enough for an emulated guest on a busy machine
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING|SUMMARY): \w+Sanitizer|Sanitizer:DEADLYSIGNAL"
                              r"|Sanitizer has encountered|: runtime error: ")


def _records(logs, type, fields):
    lines = [line for log in logs for line in log.read_bytes().splitlines(keepends=True)]
    whole_lines = [line for line in lines if line.endswith(b"\n")]
    return parse_records(whole_lines, **fields, **({"type": type} if type else {}))


def wait_until(condition):
    """Returns what `condition()` returns, once that is true."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text())
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Run:
    """One weir process. After `wait` it has `status`, and all of `stdout` (as bytes, `output`).

    With `terminal`, its three streams are a new terminal, whose other side is `self.terminal`.
    """

    def __init__(self, weir, arguments, env=None, terminal=False, **popen):
        self.status = None
        self.output = b""
        self.terminal = None
        self._weir = weir
        self._earlier_logs = set(weir.logs())
        self._consumed = 0
        self._errors = tempfile.TemporaryFile("a+b")
        settings = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors,
                        cwd=weir.workspace, env={**weir.env, **(env or {})}, bufsize=0,
                        start_new_session=True)
        if weir.uid != 0:
            settings.update(user=weir.uid, group=weir.uid, extra_groups=[])
        if terminal:
            self.terminal, inner = os.openpty()
            os.fchown(inner, weir.uid, -1)
            settings.update(stdin=inner, stdout=inner, stderr=inner,
                            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.process = subprocess.Popen([weir.program, *map(str, arguments)],
                                        **{**settings, **popen})
        if terminal:
            os.close(inner)

    def __repr__(self):
        return f"<weir: status {self.status}, stdout {self.stdout!r}, stderr {self.stderr!r}>"

    @property
    def stdout(self):
        return self.output.decode(errors="replace")

    @property
    def stderr(self):
        return os.pread(self._errors.fileno(), 1 << 30, 0).decode(errors="replace")

    @property
    def log(self):
        """The path of its sandbox's log."""
        if not hasattr(self, "_log"):
            new = set(self._weir.logs()) - self._earlier_logs
            assert len(new) == 1, f"{len(new)} logs have appeared since the start of {self}"
            self._log = new.pop()
        return self._log

    def records(self, type=None, **fields):
        """Its sandbox's records so far, of one type and with these values, if any are given."""
        return _records([self.log], type, fields)

    def send(self, data):
        data = data.encode() if isinstance(data, str) else data
        os.write(self.terminal or self.process.stdin.fileno(), data)

    def expect(self, text):
        """Reads standard output up to the next `text`, and returns what came before it."""
        while (found := self.output.find(text.encode(), self._consumed)) < 0:
            assert self._read(), f"no {text!r} from {self}"
        before = self.output[self._consumed:found]
        self._consumed = found + len(text.encode())
        return before.decode(errors="replace")

    def wait(self, input=None):
        """Sends `input`, closes standard input, and waits for the end."""
        while self.terminal and self._read():
            pass
        input = input.encode() if isinstance(input, str) else input
        self.output += self.process.communicate(input, timeout=PATIENCE)[0] or b""
        self.status = self.process.returncode
        if len(new := set(self._weir.logs()) - self._earlier_logs) == 1:
            self._log = new.pop()
        return self

    def ok(self):
        """Asserts success, and returns the run."""
        assert self.status == 0, f"status {self.status}\n{self.stdout}\n{self.stderr}"
        return self

    def close(self):
        """Returns all that weir can have written a sanitizer's report to."""
        self.process.kill()
        with self.process, self._errors:
            if self.terminal:
                os.close(self.terminal)
            return self.stdout if self.terminal else self.stderr

    def _read(self):
        source = self.terminal or self.process.stdout.fileno()
        assert select.select([source], [], [], PATIENCE)[0], f"nothing more from {self}"
        try:
            data = os.read(source, 1 << 16)
        except OSError:  # a terminal's way to end
            data = b""
        self.output += data
        return data


class Weir:
    """`weir("log", "verify")` runs any subcommand; `run`, `shell` and `python` run in a sandbox.

    All take `input`, `env` (added to weir's own), `terminal`, `background` (returns at once: call
    `wait`) and Popen's arguments. Those that start a sandbox also take `options` for `weir run`.
    """

    def __init__(self, program, folder, isolation, uid):
        self.program = program
        self.folder = folder
        self.isolation = isolation
        self.uid = uid
        self.home = folder / "home"
        self.workspace = folder / "workspace"
        self.state = self.home / ".local/state/weir"
        self.policy_file = folder / "policy.yaml"
        self.env = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HOME": str(self.home),
            "TMPDIR": str(LAB / "tmp"),
            "SSL_CERT_FILE": str(LAB / "ca.pem"),
            "UBSAN_OPTIONS": "print_stacktrace=1",
        }
        self._runs = []
        for path in folder, self.home, self.workspace:
            path.mkdir(exist_ok=True)
            os.chown(path, uid, uid)
        self.policy()

    def write(self, path, content):
        """Writes a file that weir's user owns. A relative path is in the workspace."""
        path = self.workspace / path
        new_folders = [folder for folder in path.parents if not folder.exists()]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        for made in [*new_folders, path]:
            os.chown(made, self.uid, self.uid)
        return path

    def policy(self, policy=None, **keys):
        """Sets the policy of later runs. Text is used as it is, less its indentation. A dict, or
        keywords, get a version and a guard that takes the lab's origins for public."""
        if isinstance(policy, str):
            return self.write(self.policy_file, textwrap.dedent(policy).lstrip("\n"))
        whole = {"version": 1, "guard": {"allow_ranges": RANGES}, **(policy or {}), **keys}
        return self.write(self.policy_file, json.dumps(whole, indent=2))

    def allow(self, *hosts):
        return self.policy(allow=[{"host": host} for host in hosts])

    def __call__(self, *arguments, input=None, background=False, **settings):
        run = Run(self, arguments, **settings)
        self._runs.append(run)
        return run if background else run.wait(input)

    def run(self, *command, options=(), **settings):
        return self("run", "--policy", self.policy_file, "--isolation", self.isolation, *options,
                    "--", *command, **settings)

    def shell(self, script, **settings):
        return self.run("sh", "-c", textwrap.dedent(script), **settings)

    def python(self, source, *arguments, **settings):
        return self.run("/usr/bin/python3", "-uc", textwrap.dedent(source), *arguments, **settings)

    def logs(self):
        return sorted(self.state.glob("logs/*.jsonl"))

    def records(self, type=None, **fields):
        """Like `Run.records`, over all of this test's sandboxes."""
        return _records(self.logs(), type, fields)

    def forget_ended(self):
        """Frees the descriptors of the runs that have ended, for a test that makes thousands."""
        ended = [run for run in self._runs if run.status is not None]
        self._runs = [run for run in self._runs if run.status is None]
        for output in [run.close() for run in ended]:
            assert not SANITIZER_REPORT.search(output), output

    def close(self):
        """Ends what still runs, and returns the sanitizers' reports."""
        outputs = [run.close() for run in self._runs]
        return [output for output in outputs if SANITIZER_REPORT.search(output)]
