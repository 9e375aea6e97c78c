"""What a sandbox's work weighs in its log and as OTLP: the figures of docs/performance.md.

tests/lab/lab env PYTHONPATH=tests/e2e /usr/bin/python3 -B tests/bench/fleet.py
"""

import collections
import contextlib
import gzip
import json
import os
import subprocess
import tempfile
from pathlib import Path

from driver import Weir
from lab import CHECKOUT, ScriptedOrigin
from model_server import ALLOW, HOST, Call, ModelServer, Turn
from service import Service

STEPS = [
    "git init -q . && echo node_modules > .gitignore && npm init -y",
    "npm install --no-audit @sindresorhus/slugify",
    "find node_modules -name '*.js' | xargs wc -l",
    "cat node_modules/@sindresorhus/slugify/index.js",
    "grep -rn export node_modules --include='*.ts'",
    "curl -sS https://api.test/hello https://outsider.test/",
    "echo 'import s from \"@sindresorhus/slugify\"; console.log(s(\"A & B\"))' > a.mjs; node a.mjs",
    "printf '#include <stdio.h>\\nint main(){puts(\"a\");}' > a.c; gcc a.c; ./a.out",
    "git add -A; git -c user.name=a -c user.email=a@api.test commit -m work; git status",
    "git show --stat; ls -la",
]
ASK_MODEL = ("curl -sS -o /dev/null -H 'Content-Type: application/json' -d '{\"messages\": []}' "
             f"https://{HOST}/v1/messages")


def work(weir):
    turns = [Turn(calls=[Call(f"toolu_{os.urandom(12).hex()}", "bash", {"command": step})],
                  id=f"msg_{os.urandom(12).hex()}") for step in STEPS]
    weir.policy(allow=[*ALLOW, "api.test"],
                registries=[{"kind": "npm", "url": "https://npm.registry.test"}])
    with contextlib.closing(ScriptedOrigin(ModelServer(*turns))):
        service = Service(weir)
        try:
            box = service.create()
            for step in STEPS:
                box.shell(ASK_MODEL).ok()
                box.shell(step).ok()
        finally:
            service.stop()
    return box


def report(name, data, records):
    zstd = subprocess.run(["zstd", "-3"], input=data, capture_output=True, check=True).stdout
    print(name, *(f"{form} {len(packed)} ({len(packed) / records:.0f} a record)" for form, packed in
                  [("plain", data), ("gzip", gzip.compress(data, 6)), ("zstd", zstd)]), sep="\t")


def main():
    subprocess.run([CHECKOUT / "tests/lab/serve-npm"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        weir = Weir(os.environ.get("WEIR", CHECKOUT / "build/weir"), Path(folder), "namespace", 0)
        log = work(weir).log.read_bytes()
        requests = weir("log", "export", "--format", "otlp").ok().output.splitlines()
    types = collections.Counter(json.loads(line)["type"] for line in log.splitlines())
    print(types.total(), "records:", dict(types))
    report("log", log, types.total())
    for key in "resourceLogs", "resourceSpans":
        report(key, b"".join(line for line in requests if key in json.loads(line)), types.total())


if __name__ == "__main__":
    main()
