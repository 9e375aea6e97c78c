"""What a query costs over a million records, and over 2,000 folders."""

import json
import pathlib
import subprocess
import sys
import tempfile

QUERIES = [["--denied"], ["--purl", "pkg:npm/p77"], ["--host", "evil.test"],
           ["--tool-call", "call_77"], ["--json"], [], ["--tree"]]


def _turn(number):
    """An agent asks its model, and runs a tool that makes seven requests on two connections."""
    first, pid, command = 10 * number, 100 + 2 * number % 30000, f"npm install p{number}"
    get = {"verdict": "allow", "rule": "policy.yaml:3", "protocol": "http/1.1", "scheme": "https",
           "method": "GET", "host": "packages.test", "port": 443}
    done = {"status": 200, "duration_us": 1234, "bytes_sent": 300, "bytes_received": 40000}
    yield "request", {**get, "method": "POST", "path": "/v1/messages", "connection": 1,
                      "request": first}
    yield "response", {**done, "request": first}
    yield "llm", {"request": first, "model": "m", "tool_calls": [
        {"id": f"call_{number}", "name": "bash", "arguments": json.dumps({"command": command})}]}
    for child, parent, argv in ((pid, 2, ["sh", "-c", command]), (pid + 1, pid, command.split())):
        yield "process", {"command": 1, "pid": child, "parent": parent, "argv": argv,
                          "claimed": ["command", "pid", "parent", "argv"]}
    for request in range(first + 1, first + 8):
        connection = first + 1 + request % 2
        yield "request", {**get, "path": f"/p{number}/-/{request}.tgz", "request": request,
                          "connection": connection, "purl": f"pkg:npm/p{number}@1.0.{request}"}
        if request < first + 3:
            yield "attribution", {"command": 1, "connection": connection, "pid": pid + 1,
                                  "claimed": ["command", "pid"]}
        yield "response", {**done, "request": request}
    yield "package", {"verdict": "allow", "request": first + 7, "host": "packages.test",
                      "purl": f"pkg:npm/p{number}@1.0.0", "sha256": "0" * 64, "length": 40000}


def _records():
    yield "sandbox.start", {}
    yield "command.start", {"command": 1, "argv": ["agent"], "trace_id": "1" * 32}
    yield "process", {"command": 1, "pid": 2, "argv": ["agent"]}
    yield "attribution", {"command": 1, "pid": 2, "connection": 1}
    for number in range(1, sys.maxsize):
        yield from _turn(number)


def lines(count):
    for seq, (kind, fields) in zip(range(1, count + 1), _records()):
        yield json.dumps({"v": 1, "seq": seq, "time": "2026-01-01T00:00:00.000000Z", "type": kind,
                          "sandbox": "0123456789ab", **fields, "prev": "0" * 64},
                         separators=(",", ":")) + "\n"


def write(state, texts):
    (state / "logs").mkdir(parents=True)
    with open(state / "logs/0123456789ab.jsonl", "w") as log:
        log.writelines(texts)


def measure(program, title, *arguments):
    done = subprocess.run(["/usr/bin/time", "-qf", "%U %S %M", program, "log", *arguments],
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
    print(f"{title:40} {user + system:5.2f} CPU s {kibibytes * 1.024e-3:5.1f} MB")


def report(program):
    with tempfile.TemporaryDirectory() as scratch:
        state = pathlib.Path(scratch, "million")
        write(state, lines(1_000_000))
        for query in QUERIES:
            measure(program, " ".join(["show", *query]), "show", *query, state)
        measure(program, "export", "export", state)
        measure(program, "export --format otlp", "export", "--format=otlp", state)
        folders, texts = [pathlib.Path(scratch, str(run)) for run in range(2000)], [*lines(500)]
        for folder in folders:
            write(folder, texts)
        measure(program, "show --purl, 2,000 folders", "show", "--purl=pkg:npm/p7", *folders)
