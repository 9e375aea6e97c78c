"""A long log, chained but not signed, and what it costs to replay."""

import hashlib
import json
import subprocess
import time


def _records(count, hosts):
    policy = {"version": 1, "allow": [{"host": "*.api.test"}]}
    yield f'"type":"policy","text":{json.dumps(json.dumps(policy))}'
    for number in range(1, count + 1):
        yield (f'"type":"request","host":"h{number % hosts}.api.test","verdict":"allow",'
               '"rule":"policy.yaml:3","protocol":"http/1.1","scheme":"https","method":"GET",'
               f'"path":"/v1/projects/{number}/files/{number * 7919:x}","query_keys":"page",'
               f'"port":443,"connection":{number},"request":{number}')
    yield '"type":"sandbox.end","cause":"finished"'


def write(state, count, hosts=None):
    """Each request has a path of its own, and a host too unless `hosts` says how many there are."""
    (state / "logs").mkdir(parents=True)
    previous = "0" * 64
    with open(state / "logs/0123456789abcdef.jsonl", "wb") as log:
        for seq, members in enumerate(_records(count, hosts or count), 1):
            line = (f'{{"v":1,"seq":{seq},"time":"2026-01-01T00:00:00.000000Z",'
                    f'"sandbox":"0123456789abcdef","prev":"{previous}",{members}}}').encode()
            log.write(line + b"\n")
            previous = hashlib.sha256(line).hexdigest()


def replay(program, state, host):
    """Under a policy that allows `host`: the report; CPU seconds, seconds and peak MB."""
    policy = state / "policy.json"
    policy.write_text(json.dumps({"version": 1, "allow": [host]}))
    began = time.monotonic()
    # A child of this process would inherit its peak memory.
    done = subprocess.run(["/usr/bin/time", "-qf", "%U %S %M", program, "policy", "replay",
                           "--json", "--state", state, policy], capture_output=True, text=True)
    user, system, kibibytes = map(float, done.stderr.split())
    return json.loads(done.stdout), (user + system, time.monotonic() - began, kibibytes * 1.024e-3)
