"""Under load, the clients, the origin and the logs agree, and weir gives back what it took."""

import collections
import json
import re
import resource
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import vitals
from driver import wait_until
from lab import LAB, WWW, Origin, scale
from service import Execution
from vitals import MIB

pytestmark = [pytest.mark.evidence, pytest.mark.plain]

SECRET = "sk-load-0123456789abcdef"
ALLOW = [{"host": "api.test", "ports": [443, 8443]}]
# The origin has one process, and no more of the processors than any one sandbox.
PATIENT = {"connect": "3m"}


def tally_of_origin(origin):
    Origin().requests()  # which waits for nginx to log
    with origin.path.open() as lines:
        lines.seek(origin.start)
        return collections.Counter((r["target"], r["authorization"], r["status"])
                                   for r in map(json.loads, lines))


def answered(report):
    """How many requests h2load saw succeed, and be refused. It must have seen nothing else."""
    counts = re.search(r"requests: (\d+) total.* (\d+) 2xx, 0 3xx, (\d+) 4xx, 0 5xx", report, re.S)
    assert counts and int(counts[1]) == int(counts[2]) + int(counts[3]), report
    return int(counts[2]), int(counts[3])


def connections_at_origin(port):
    return subprocess.check_output(["nsenter", f"--net={LAB}/world", "ss", "-Htn", "state",
                                    "established", "sport", str(port)]).count(b"\n")


@pytest.mark.parametrize("user, port", [("root", 443), ("ordinary", 8443)])
def test_thousands_of_connections_are_open_at_once(weir, user, port, origin, record_figure):
    """Each has a request under way. On 8443 the origin speaks HTTP/1.1 alone, so each has a second
    connection, and all of those are dialled in one burst. The brief size has as little room."""
    count, soft_limit = scale((400, 100), (4000, 1024))
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    weir.policy(allow=ALLOW, limits=PATIENT)
    run = weir.python("""
        import resource, socket, ssl, sys
        count, port = map(int, sys.argv[1:])
        print(*(limits := resource.getrlimit(resource.RLIMIT_NOFILE)))
        resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
        address, tls = socket.gethostbyname("api.test"), ssl.create_default_context()
        clients = [tls.wrap_socket(socket.create_connection((address, port)),
                                   server_hostname="api.test") for _ in range(count)]
        clients[0].sendall(b"HEAD /bench/hello HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\n")
        clients[0].recv(1000)
        input("open\\n")
        for number, client in enumerate(clients):
            client.sendall(b"PUT /upload/at-%d/%d HTTP/1.1\\r\\nHost: api.test\\r\\n"
                           b"Content-Length: 2\\r\\n\\r\\n<" % (port, number))
        input("asked\\n")
        for client in clients:
            client.sendall(b">")
        print(*(client.recv(1000).split()[1].decode() for client in clients))
        """, count, port, background=True, preexec_fn=lambda: resource.setrlimit(
            resource.RLIMIT_NOFILE, (soft_limit, hard_limit)))
    assert run.expect("\nopen\n") == f"{soft_limit} {hard_limit}"
    parts = vitals.attendants(run.process.pid)
    run.send("\n")
    run.expect("asked\n")
    wait_until(lambda: len(run.records("request", method="PUT")) == count)
    assert [r.get("status") for r in run.records("response")] == [200]
    if port == 8443:
        wait_until(lambda: connections_at_origin(port) >= count)
    assert vitals.descriptors(parts["sidecar"]) > count * (2 if port == 8443 else 1)
    for name, process in parts.items():
        record_figure(f"peak of the {name}", f"{vitals.status(process, 'VmHWM') / MIB:.1f} MiB")

    assert run.wait("\n").ok().stdout.split()[-count:] == ["201"] * count
    paths = sorted(f"/upload/at-{port}/{number}" for number in range(count))
    assert sorted(r.target for r in origin.requests()) == paths
    assert {(WWW / path[1:]).read_text() for path in paths} == {"<>"}
    requests = run.records("request", method="PUT", verdict="allow")
    assert sorted(r.path for r in requests) == paths
    assert len({r.connection for r in requests}) == count
    assert len(run.records("response", status=201)) == count
    weir("log", "verify").ok()


def test_many_busy_sandboxes_lose_no_record(service, weir, origin, record_figure):
    count, requests = scale((8, 200), (200, 1000))
    weir.policy(allow=ALLOW, limits=PATIENT)
    boxes = [service.create() for _ in range(count)]
    for box in boxes:
        origin.serve(f"/box/{box.id}", "hello")
    script = f"""read go; h2load $1 -n {requests} -c 4 https://api.test/box/$0; echo ---
                 h2load -n {requests // 10} https://outsider.test/box/$0"""
    replies = [box.start("sh", "-c", script, box.id, "--h1" * (number % 2), stdin=True)
               for number, box in enumerate(boxes)]
    began = time.monotonic()
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda box: box.call("POST", "/commands/1/input", body=b"\n").ok(), boxes))
    for reply in replies:
        assert list(map(answered, Execution(reply.events()).ok().stdout.split("---"))) == [
            (requests, 0), (0, requests // 10)]
    record_figure("seconds", round(time.monotonic() - began))
    service.stop().ok()

    assert tally_of_origin(origin) == {(f"/box/{box.id}", "", "200"): requests for box in boxes}
    spans = []
    for box in boxes:
        records = box.records()
        asked = [r for r in records if r.type == "request"]
        assert collections.Counter((r.path, r.verdict) for r in asked) == {
            (f"/box/{box.id}", "allow"): requests, (f"/box/{box.id}", "deny"): requests // 10}
        assert sum(r.type == "response" and r.status == 200 for r in records) == requests
        spans.append((asked[0].time, asked[-1].time))
    record_figure("most sandboxes between their first and last requests at once",
                  max(sum(first <= now <= last for first, last in spans) for now, _ in spans))
    weir("log", "verify").ok()


class Holdings:
    """The descriptors and the private memory of some processes, by name, once they are at rest."""

    def __init__(self, processes):
        self.processes = processes
        self.first = self.now()

    def now(self):
        return {name: (vitals.descriptors(process), vitals.status(process, "RssAnon"))
                for name, process in self.processes.items()}

    def expect_back(self, weir, record_figure, slack):
        if vitals.is_sanitized(weir):
            slack = float("inf")

        def is_back():
            return all(count <= self.first[name][0] and size <= self.first[name][1] + slack
                       for name, (count, size) in self.now().items())

        deadline = time.monotonic() + 20  # claims wait for 5 s, and memory is returned after 1
        while not is_back() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(scale(0, 8))
        for name, (count, size) in self.now().items():
            record_figure(name, f"{self.first[name][0]} descriptors and "
                          f"{self.first[name][1] >> 10} KiB, then {count} and {size >> 10}")
        assert is_back(), (self.first, self.now())


# Of each hundred requests: the path, how many, whether they are allowed, and h2load's options.
MIX = [
    ("/mix/one", 30, True, "--h1 -c 32"),
    ("/mix/two", 38, True, "-c 4 -m 16"),
    ("/mix/new", 2, True, "--h1 -c {count} --rate 50 --rate-period 100ms"),
    ("/mix/key", 20, True, '-c 4 -m 16 -H "Authorization: Bearer $TOKEN"'),
    ("/mix/no1", 5, False, "--h1 -c 8"),
    ("/mix/no2", 5, False, "-c 2 -m 16"),
]


def test_after_a_million_requests_all_is_given_back(weir, origin, record_figure):
    """The log rotates within the warm-up, since from then on its first part is open too."""
    rounds, hundreds = scale((2, 50), (20, 500))
    for path, *_ in MIX:
        origin.serve(path, bytes(1024))
    weir.policy(allow=ALLOW, deny=[{"host": "api.test", "paths": ["/mix/no1", "/mix/no2"]}],
                credentials=[{"name": "key", "from": {"env": "KEY"}, "env": "TOKEN",
                              "header": "Authorization: Bearer {}", "scope": ["api.test"]}],
                limits={"log_part": scale("1M", "16M")})
    run = weir.run("sh", env={"KEY": SECRET}, background=True)

    def load():
        for path, share, is_allowed, options in MIX:
            count = share * hundreds
            run.send(f"h2load -n {count} {options.format(count=count)} https://api.test{path};"
                     "echo .done\n")
            assert answered(run.expect(".done\n")) == ((count, 0) if is_allowed else (0, count))

    load()
    time.sleep(scale(0, 8))
    holdings = Holdings(vitals.attendants(run.process.pid))
    for _ in range(rounds):
        load()
    holdings.expect_back(weir, record_figure, slack=MIB)
    run.wait().ok()

    each = (rounds + 1) * hundreds
    record_figure("requests after the warm-up", 100 * rounds * hundreds)
    arrivals = {path: share * each for path, share, is_allowed, _ in MIX if is_allowed}
    assert tally_of_origin(origin) == {
        (path, f"Bearer {SECRET}" * (path == "/mix/key"), "200"): count
        for path, count in arrivals.items()}
    assert collections.Counter((r["path"], r["verdict"] == "allow", r.get("credential"))
                               for r in vitals.each_record(weir, "request")) == {
        (path, is_allowed, "key" if path == "/mix/key" else None): share * each
        for path, share, is_allowed, _ in MIX}
    assert collections.Counter(r["status"] for r in vitals.each_record(weir, "response")) == {
        200: sum(arrivals.values())}
    weir("log", "verify").ok()


def test_the_service_gives_back_what_sandboxes_and_commands_took(service, weir, record_figure):
    """A supervisor keeps the last 256 commands that ended, so the full warm-up runs more."""
    warm_up, count = scale((3, 10), (60, 500))
    weir.policy(allow=ALLOW)
    lasting = service.create()

    def load(turns):
        for _ in range(turns):
            box = service.create()
            assert box.exec("curl", "-s", "https://api.test/hello").stdout == "hello\n"
            box.remove()
            for _ in range(5):
                lasting.exec("echo", "hello").ok()

    process = Path("/proc", str(service.run.process.pid))
    [supervisor] = vitals.children(process)
    load(warm_up)
    wait_until(lambda: vitals.children(process) == [supervisor])
    holdings = Holdings({"service": process, **vitals.attendants(supervisor.name)})
    load(count)
    holdings.expect_back(weir, record_figure, slack=MIB)
    service.stop().ok()
    turns = warm_up + count
    assert sum(1 for _ in vitals.each_record(weir, "command.end")) == 6 * turns
    assert sum(1 for _ in vitals.each_record(weir, "response")) == turns
    weir("log", "verify").ok()
