"""Each job at its usual size and at ten times it, and the ratios of CPU time and peak memory.

A job is a function of a new folder and a size, and returns what weir's own processes spent.
"""

import contextlib
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

import made_up_log
import osv
import proxies
import queries
import serving
from proxies import LAB, WEIR

WORST_LINEAR = 20  # caches and sorting take a linear job somewhat past 10; a quadratic one has 100
REGISTRY = "https://api.test/bench/growth"
NPM = [{"kind": "npm", "url": REGISTRY}]
OLD = "2020-01-01T00:00:00Z"
JOBS = []


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def job(name, usual, measure):
    JOBS.append((name, usual, measure))


def command(folder, *arguments, status=0):
    """By way of `time`, since a child of this process would inherit its peak memory."""
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(["/usr/bin/time", "-qf", "\n%M", WEIR, *map(str, arguments)],
                                   cwd=folder, stdin=subprocess.DEVNULL,
                                   stdout=subprocess.DEVNULL, stderr=errors)
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        errors.seek(0)
        said = errors.read()
    assert process.returncode == status, said[:1000]
    return Cost(usage.ru_utime + usage.ru_stime, int(said.split()[-1]) * 1.024e-3)


def spent(pid):
    """So far, by the processes of weir's among a process and its descendants."""
    ours = [process for process in serving.family(pid)
            if (process / "comm").read_text().startswith("weir")]
    return Cost(sum(int((process / "schedstat").read_text().split()[0]) for process in ours) / 1e9,
                max(serving.number_in(process / "status", "VmHWM") for process in ours) * 1.024e-3)


def during(pid, action):
    before = spent(pid)
    action()
    after = spent(pid)
    return Cost(after.seconds - before.seconds, after.megabytes)


# Policies

def checking(make, subcommand="check", status=0):
    """`make(size)` gives the policy's keys, or its text. JSON is written as one long line."""
    def measure(folder, size):
        policy = make(size)
        (folder / "policy").write_text(policy if isinstance(policy, str)
                                       else json.dumps({"version": 1, **policy}))
        return command(folder, "policy", subcommand, "--state", "state", "policy", status=status)
    return measure


def hosts(count):
    return [{"host": f"{'*.' * (n % 2)}host{n}.zone{n % 97}.test"} for n in range(count)]


def paths(count):
    return [{"host": "api.test", "paths": [f"/v{n}/*/items/**"]} for n in range(count)]


def credentials(count, host="h{}.api.test"):
    return [{"name": f"c{n}", "from": {"env": f"SECRET{n}"}, "env": f"KEY{n}",
             "header": "Authorization: Bearer {}",
             "scope": [{"host": host.format(n), "paths": [f"/v{n}/**"]}]} for n in range(count)]


def purls(count, ending="@1.0.0"):
    denied = [f"pkg:npm/p{n}{ending}" for n in range(count)]
    return {"registries": NPM, "packages": {"deny": denied}}


def tunnels(count):
    return {"allow": [{"host": "api.test", "protocol": "tcp", "ports": [1000 + n]}
                      for n in range(count)] + paths(count)}


def ports(count):
    return {"allow": [{"host": "api.test", "protocol": "tcp", "ports": [*range(1, count)]},
                      {"host": "api.test", "ports": [*range(count, 2 * count)]}]}


def anchors(count):
    return "version: 1\nallow:\n" + "".join(
        f"- {{host: h{n}.test, paths: &p{n} [/a]}}\n- {{host: i{n}.test, paths: *p{n}}}\n"
        for n in range(count))


def includes(folder, count):
    for n in range(count):
        rules = [f"h{n}-{each}.test" for each in range(200)]
        (folder / f"{n}.yaml").write_text(json.dumps({"version": 1, "allow": rules}))
    return checking(lambda _: {"include": [f"{n}.yaml" for n in range(count)]})(folder, count)


job("check: hosts", 10000, checking(lambda n: {"allow": hosts(n)}))
job("check: rules for one host", 3000, checking(lambda n: {"allow": paths(n), "deny": paths(n)}))
job("check: equal rules", 3000, checking(lambda n: {"allow": paths(1) * n}))
job("check: tunnels to one host", 1000, checking(tunnels))
job("check: ports of a rule", 3000, checking(ports))
job("check: anchors", 3000, checking(anchors))
job("check: mistakes", 5000, checking(lambda n: {f"alow{k}": 1 for k in range(n)}, status=1))
job("check: includes", 25, includes)
job("check: credentials", 1000,
    checking(lambda n: {"allow": paths(n), "credentials": credentials(n, "api.test")}))
job("check: denied purls", 10000, checking(purls))
job("check: denied globs", 3000, checking(lambda n: purls(n, "-*")))
job("test: tests and hosts", 3000, checking(lambda n: {"allow": hosts(n), "tests": [
    {"request": f"GET https://a.host{k}.zone{k % 97}.test/", "expect": "allow" if k % 2 else "deny"}
    for k in range(n)]}, "test"))


# Lock files and advisories

def digest(number):
    return hashlib.sha256(str(number).encode()).hexdigest()


def npm_lock(releases):
    return json.dumps({"lockfileVersion": 3, "packages": {
        f"node_modules/{n}/node_modules/{name}": {"version": version}
        for n, (name, version) in enumerate(releases)}})


def locking(name, make):
    def measure(folder, size):
        (folder / name).write_text(make(size))
        return checking(lambda _: {"packages": {"only": [name]}})(folder, size)
    return measure


def included_locks(folder, count):
    for n in range(count):
        (folder / f"{n}.txt").write_text("".join(f"p{n}-{each}==1.0\n" for each in range(200)))
        (folder / f"{n}.yaml").write_text(f"packages: {{only: {n}.txt}}")
    return checking(lambda _: {"include": [f"{n}.yaml" for n in range(count)]})(folder, count)


def advisories(of_package):
    def measure(folder, size):
        (folder / "osv").mkdir()
        for number in range(size):
            name, text = osv.record(number)
            (folder / "osv" / name).write_text(
                text.replace(f"{osv.PREFIX}{number}", of_package.format(number)))
        keys = {"registries": NPM, "packages": {"advisories": ["osv"]}}
        return checking(lambda _: keys)(folder, size)
    return measure


job("lock: npm packages", 10000,
    locking("package-lock.json", lambda n: npm_lock((f"p{k}", "1.0.0") for k in range(n))))
job("lock: versions of one", 5000,
    locking("package-lock.json", lambda n: npm_lock(("p", f"1.{k}.0") for k in range(n))))
job("lock: Cargo crates", 5000, locking("Cargo.lock", lambda n: "version = 3\n" + "".join(
    f'[[package]]\nname = "c{k}"\nversion = "1.0.0"\nsource = "sparse+{REGISTRY}/"\n'
    f'checksum = "{digest(k)}"\n' for k in range(n))))
job("lock: pip hashes on one line", 5000, locking("requirements.txt", lambda n: "p==1.0" + "".join(
    f" --hash=sha256:{digest(k)}" for k in range(n))))
job("lock: a file in each include", 25, included_locks)
job("advisories", 2000, advisories("p{}"))
job("advisories of one package", 2000, advisories("p"))


# Traffic

@contextlib.contextmanager
def sandbox(folder, **policy):
    secrets = {f"SECRET{n}": digest(n) for n in range(len(policy.get("credentials", ())))}
    shell = proxies.Shell(*proxies.weir_command(folder, **policy), env={**os.environ, **secrets})
    try:
        yield shell
    finally:
        shell.close()


def asking(make, count, status=200):
    """`make(size)` gives the policy's keys, a path, and header fields, for `count` requests.
    With no `status` the origin may turn them down."""
    def measure(folder, size):
        policy, path, fields = make(size)
        with sandbox(folder, **policy) as shell:
            (folder / "workspace/fields").write_text("\n".join(fields))

            def ask():
                statuses = shell.run("curl -sg --http1.1 -H @fields -w '%{stderr}%{http_code} ' "
                                     f"$(yes 'https://api.test{path}' | head -{count}) "
                                     "2>&1 >/dev/null")
                assert statuses.split() == [str(status or statuses[:3])] * count, statuses[:100]

            shell.run("set -f; curl -s https://api.test/")  # the first handshakes
            return during(shell.process.pid, ask)
    return measure


def starting(folder, count):
    with sandbox(folder, credentials=credentials(count)) as shell:
        shell.run("curl -s https://api.test/")
        return spent(shell.process.pid)


def long_path(pattern, piece):
    deny = [{"host": "api.test", "paths": [pattern]}] * 20
    return lambda n: ({"deny": deny, "allow": []}, "/" + piece * (n // len(piece)), [])


def many_fields(fields):
    return lambda n: ({"limits": {"header_fields": 20000, "request_head": "1M"}}, "/hello",
                      fields(n))


def listing(kind, path, make, **packages):
    def prepare(size):
        file = LAB / "www/bench/growth" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(make(size))
        return {"allow": [], "registries": [{"kind": kind, "url": REGISTRY}],
                "packages": packages}, f"/bench/growth/{path}", []
    return asking(prepare, 1)


def packument(count):
    versions = [f"1.{n}.0" for n in range(count)]
    return json.dumps({"name": "p", "dist-tags": {"latest": versions[-1]}, "versions": {
        v: {"version": v, "dist": {"tarball": f"{REGISTRY}/p/-/p-{v}.tgz"}} for v in versions},
        "time": dict.fromkeys(versions, OLD)})


def in_guest(source):
    def measure(folder, size):
        with sandbox(folder) as shell:
            (folder / "workspace/job.py").write_text(source)

            def work():
                assert shell.run(f"python3 job.py {size} && echo done").strip() == "done"

            return during(shell.process.pid, work)
    return measure


CONNECTIONS = """
import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, resource.getrlimit(resource.RLIMIT_NOFILE)[1:] * 2)
address = socket.gethostbyname("api.test"), 80
held = [socket.create_connection(address) for _ in range(int(sys.argv[1]))]
for each in held:
    each.sendall(b"GET /hello HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
    assert each.recv(4096).startswith(b"HTTP/1.1 200")
"""
NAMES = """
import socket, sys
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.connect(("192.0.0.1", 53))
for n in range(int(sys.argv[1])):
    resolver.send(b"\\0\\7\\1\\0\\0\\1" + bytes(6) + b"\\10n%07d\\4test\\0\\0\\1\\0\\1" % n)
    assert resolver.recv(512)[7] == 1
"""

job("start: credentials", 200, starting)
job("200 requests: hosts", 10000,
    asking(lambda n: ({"allow": [*hosts(n), "api.test"]}, "/hello", []), 200))
job("200 requests: rules for the host", 500,
    asking(lambda n: ({"allow": [*paths(n), "api.test"]}, "/hello", []), 200))
job("200 requests: credentials for it", 100,
    asking(lambda n: ({"credentials": credentials(n, "api.test")}, "/hello", []), 200))
job("200 requests: denied purls", 10000, asking(
    lambda n: ({"allow": [], **purls(n)}, "/bench/growth/q/-/q-1.0.0.tgz", []), 200, 404))
job("20 requests: a path against **", 1500, asking(long_path("/**/a/**/a/a/**/b", "a/"), 20, 403))
job("20 requests: a path against *", 1500, asking(long_path("/*a*aaaa*b", "a"), 20, 403))
job("20 requests: header fields", 1000,
    asking(many_fields(lambda n: [f"X-{k}: 1" for k in range(n)]), 20, None))
job("20 requests: hop-by-hop fields", 500, asking(many_fields(lambda n: [
    *(f"X-{k}: 1" for k in range(n)), "Connection: " + ",".join(f"x-{k}" for k in range(n))]), 20))
job("20 requests: query parameters", 300,
    asking(lambda n: ({}, "/hello?" + "&".join(f"{k:x}" for k in range(n)), []), 20, None))
job("metadata: versions, min_age", 5000, listing("npm", "p", packument, min_age="3d"))
job("metadata: versions, denied", 5000, listing("npm", "p", packument, deny=["pkg:npm/p@>1.9.0"]))
job("open connections", 300, in_guest(CONNECTIONS))
job("names", 2000, in_guest(NAMES))


# Logs

def reading(write, *arguments, status=0):
    def measure(folder, size):
        write(folder / "state", size)
        (folder / "policy").write_text('{"version": 1, "allow": ["api.test"]}')
        return command(folder, *arguments, "--state", "state", status=status)
    return measure


def turns(state, count):
    queries.write(state, queries.lines(count))


def ancestors(state, count):
    queries.write(state, (json.dumps({
        "v": 1, "seq": n, "time": "2026-01-01T00:00:00.000000Z", "type": "process", "command": 1,
        "sandbox": "0123456789ab", "pid": n + 1, "parent": n, "argv": ["sh"]}) + "\n"
        for n in range(1, count)))


def downloads(state, count):
    """A real run's log, since some readers verify it. Each download is of another version."""
    tarballs = LAB / "www/bench/growth/real/-"
    tarballs.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (tarballs / f"real-1.{number}.0.tgz").write_text(str(number))
    subprocess.run([*proxies.weir_command(state.parent, registries=NPM), "curl", "-fZ",
                    "--no-progress-meter", f"{REGISTRY}/real/-/real-1.[0-{count - 1}].0.tgz"],
                   check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)


def sandboxes(state, count):
    with serving.service(state.parent / "service") as api:
        for _ in range(count):
            api.remove(api.create(isolation="namespace"))
        shutil.copytree(api.folder / "state", state, ignore=shutil.ignore_patterns("*.sock"))


def crowded_start(folder, count):
    run = proxies.weir_command(folder)[1:]
    command(folder, *run, "true")
    [log], ledger = (folder / "state/logs").iterdir(), folder / "state/ledger.jsonl"
    for number in range(count):
        os.link(log, log.with_stem(f"{number:012x}"))
    ledger.write_bytes(ledger.read_bytes() * count)
    return command(folder, *run, "true")


job("log show: records", 10000, reading(turns, "log", "show"))
job("log show --tree: records", 10000, reading(turns, "log", "show", "--tree"))
job("log show --tree: ancestors", 3000, reading(ancestors, "log", "show", "--tree"))
job("log export: records", 10000, reading(turns, "log", "export"))
job("log export, OTLP: records", 10000, reading(turns, "log", "export", "--format=otlp"))
job("log sbom: packages", 1000, reading(downloads, "log", "sbom"))
job("log report: requests", 1000, reading(downloads, "log", "report"))
job("log verify: requests", 1000, reading(downloads, "log", "verify"))
job("log verify: logs", 10, reading(sandboxes, "log", "verify"))
job("learn: hosts", 10000, reading(made_up_log.write, "policy", "learn"))
job("learn: paths", 10000, reading(
    lambda state, n: made_up_log.write(state, n, hosts=20), "policy", "learn"))
job("replay: records", 10000, reading(made_up_log.write, "policy", "replay", "policy", status=1))
job("start: logs and ledger lines", 2000, crowded_start)


# The service

def commands(folder, count):
    with serving.service(folder / "service") as api:
        box = api.create(isolation="namespace")
        return during(api.pid, lambda: [api.run_true(box) for _ in range(count)])


def tree(folder, count):
    for number in range(count):
        (folder / "tree" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (folder / "tree" / str(number % 2) / str(number)).write_text("text")


def copying(folder, count):
    tree(folder, count)
    with serving.service(folder / "service") as api:
        box, copy = api.create(isolation="namespace"), ["sandbox", "cp", "--state=service/state"]
        costs = []
        service = during(api.pid, lambda: costs.extend([
            command(folder, *copy, "tree", f"{box}:tree"),
            command(folder, *copy, f"{box}:tree", "back")]))
    return Cost(service.seconds + sum(cost.seconds for cost in costs),
                max(cost.megabytes for cost in [service, *costs]))


def image(folder, count):
    tree(folder, count)
    serving.make_image(folder / "tree")
    with tarfile.open(folder / "image.tar", "w", format=tarfile.GNU_FORMAT) as archive:
        archive.add(folder / "tree", ".")
    return command(folder, *proxies.weir_command(folder, "--image=image.tar")[1:], "/bin/true")


job("commands in a sandbox", 100, commands)
job("cp in and out: files", 1000, copying)
job("image: files", 1000, image)


def cost_of(measure, size):
    folder = Path(tempfile.mkdtemp(dir=LAB))
    try:
        return measure(folder, size)
    finally:
        shutil.rmtree(folder)


def report(wanted):
    """Of the jobs whose names hold one of the `wanted` words, or of all."""
    print(f"{'job':34}{'usual':>7}{'CPU (ms)':>10}{'tenfold':>9}{'ratio':>7}"
          f"{'peak (MB)':>11}{'tenfold':>9}{'ratio':>7}")
    for name, size, measure in JOBS:
        if wanted and not any(word in name for word in wanted):
            continue
        usual, tenfold = cost_of(measure, size), cost_of(measure, 10 * size)
        time, memory = (large / small for small, large in zip(usual, tenfold))
        print(f"{name:34}{size:7}{usual.seconds * 1000:10.0f}{tenfold.seconds * 1000:9.0f}"
              f"{time:7.1f}{usual.megabytes:11.1f}{tenfold.megabytes:9.1f}{memory:7.1f}"
              + "  worse than linear" * (max(time, memory) > WORST_LINEAR))
