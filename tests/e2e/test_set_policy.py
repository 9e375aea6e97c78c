"""A new policy reaches all that is open: what it denies is cut, and the rest goes on."""

import contextlib
import json
import os
import ssl
import subprocess
import time
from pathlib import Path

import pytest

from aftermath import command_line
from driver import stopped, wait_until
from guest import SCRIPTED, Guest, chunk
from lab import LAB, RANGES
from rig import Cut, Rig
from service import Box
from test_oauth import SECRET as CLIENT_SECRET, Issuer, credential
from test_packages import FILE, NPM, tarball
from test_service import children, supervisor_of

API = {"host": "api.test"}
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
SECRET, OTHER_SECRET = "hush-0123456789", "hush-other-0123456789"
KEY = {"name": "key", "from": {"env": "KEY"}, "env": "KEY", "header": "Authorization: Bearer {}",
       "scope": [API, {"host": SCRIPTED}]}


def whole(**policy):
    return {"version": 1, "guard": {"allow_ranges": RANGES}, **policy}


class Inside(Guest):
    """The network of one of the service's sandboxes."""

    def __init__(self, box, stack):
        self.box, self._stack = box, stack
        namespace, authority = box.shell(
            "readlink /proc/self/ns/net; cat $NODE_EXTRA_CA_CERTS").ok().stdout.split("\n", 1)
        self.tls = ssl.create_default_context(cadata=authority)
        self.tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        for network in Path("/proc").glob("[0-9]*/ns/net"):
            with contextlib.suppress(OSError):
                if os.readlink(network) == namespace:
                    self._network = stack.enter_context(open(network))
                    break

    def try_policy(self, secrets=None, **policy):
        return self.box.call("PUT", "/policy",
                             {"policy": whole(**policy), "secrets": secrets or {}})

    def set_policy(self, **policy):
        self.try_policy(**policy).ok()

    def fork(self):
        return Inside(Box(self.box.service, self.box.call("POST", "/forks", {}).ok().json),
                      self._stack)

    def bearer(self, variable="KEY"):
        return "Authorization: Bearer " + self.box.exec("printenv", variable).ok().stdout.strip()

    def cuts(self):
        """The records of what the latest policy has cut."""
        since = self.box.records("policy")[-1].seq
        return [r for r in self.box.records(reason="policy_changed", verdict="deny")
                if r.seq > since and r.type != "package"]


@pytest.fixture
def start(service):
    with contextlib.ExitStack() as stack:
        yield lambda secrets=None, **policy: Inside(
            service.create(policy=whole(**policy), secrets=secrets or {}), stack)


def download(guest, origin, target, *fields):
    """Both ends of a response that has begun."""
    client = guest.connect(SCRIPTED).request(target, *fields)
    served = origin.accept()
    served.head()
    served.send(CHUNKED)
    assert client.head().status == 200
    assert_flows(client, served)
    return client, served


def assert_flows(client, served):
    served.send(chunk(b"data: more\n\n"))
    assert client.chunk() == b"data: more\n\n"


def assert_ends(*connections):
    for connection in connections:
        with contextlib.suppress(ConnectionError, ssl.SSLError):
            assert connection.socket.recv(1) == b""


def test_a_new_policy_reaches_open_connections(start, server, origin):
    web, raw = server(), [server(tls=False, port=port) for port in (7000, 7001)]
    tunnel = {"host": SCRIPTED, "protocol": "tcp"}
    guest = start(allow=[API, {"host": SCRIPTED, "websocket": True},
                         {**tunnel, "ports": [7000, 7001]}])
    idle = guest.connect()
    assert idle.get("/hello").status == 200
    kept, dropped = download(guest, web, "/kept"), download(guest, web, "/dropped")
    upload = guest.connect(SCRIPTED).request("/kept", "Transfer-Encoding: chunked", method="PUT")
    uploaded = web.accept()
    uploaded.head()
    upgrade = ["Connection: Upgrade", "Upgrade: websocket"]
    socket, far_socket = guest.connect(SCRIPTED).request("/kept", *upgrade), web.accept()
    far_socket.head()
    far_socket.send("\r\n".join(["HTTP/1.1 101 Switching", *upgrade, "", ""]).encode())
    assert socket.head().status == 101
    tunnels = [(guest.tcp(SCRIPTED, 7000 + i), raw[i].accept()) for i in range(2)]
    for near, far in tunnels:
        near.sendall(b"a")
        assert far.read(1) == b"a"

    guest.set_policy(allow=[{"host": SCRIPTED, "paths": "/kept", "methods": "GET"},
                            {**tunnel, "ports": [7000]}])

    assert sorted(cut.detail.split(":")[0] for cut in guest.cuts()) == [
        "method_not_allowed", "path_not_allowed", "port_not_allowed", "websocket_not_allowed"]
    assert_ends(*dropped, uploaded, socket, far_socket, tunnels[1][1])
    assert upload.message().outcome == "policy_changed"
    assert idle.get("/hello").outcome == "not_allowed"
    assert len(origin.requests()) == 1
    assert_flows(*kept)
    tunnels[0][0].sendall(b"b")
    assert tunnels[0][1].read(1) == b"b"


def test_one_http2_stream_is_cut_and_its_neighbour_goes_on(start):
    with contextlib.ExitStack() as stack:
        rig = Rig(None, stack)
        rig.guest = guest = start(allow=[{"host": SCRIPTED}])
        client, origin = rig.connect("h2"), rig.listen("h2")
        kept = client.request("/kept")
        server = origin.accept()
        kept_far = server.accept().respond()
        dropped, dropped_far = client.post("/dropped"), server.accept().respond()
        assert kept.read_head().status == dropped.read_head().status == 200

        guest.set_policy(allow=[{"host": SCRIPTED, "paths": "/kept"}])

        for end in dropped, dropped_far:
            with pytest.raises(Cut):
                end.read_all()
        kept_far.send(b"the rest").end()
        assert kept.read_all() == b"the rest" and len(guest.cuts()) == 1


def test_a_connection_that_is_being_made_is_made_again_in_the_new_way(start, server, origin):
    parent = server(tls=False, port=3128)
    guest = start(allow=[API], upstream={"proxy": "http://198.51.100.20:3128"})
    client, stalled = guest.connect().request("/hello"), parent.accept()
    assert stalled.head().line.startswith("CONNECT api.test:443")

    guest.set_policy(allow=[API])

    assert client.message().body == b"hello\n" and len(origin.requests()) == 1
    assert_ends(stalled)


@pytest.mark.parametrize("change, cause", [
    ({"guard": {"allow_ranges": []}}, "not public"),
    ({"deny": ["198.51.100.20"]}, "deny rule"),
    ({"upstream": {"proxy": "http://198.51.100.20:3128"}}, "`upstream` has changed"),
])
def test_a_connection_upstream_is_held_to_the_new_guard_and_parent(start, server, change, cause):
    web, allow = server(), [{"host": SCRIPTED}]
    guest = start(allow=allow)
    flowing = download(guest, web, "/")
    asking, pooled = guest.connect(SCRIPTED).request("/"), web.accept()
    pooled.head()
    pooled.respond()
    assert asking.message().status == 200

    guest.set_policy(allow=allow, **change)

    assert [cause in cut.detail for cut in guest.cuts()] == [True]
    assert_ends(*flowing, pooled)
    assert asking.get("/").status in (403, 502) and web.connections == 2


def test_a_connection_lasts_as_long_as_its_certificate_is_trusted(start, server, weir):
    web = server()
    key, own = weir.workspace / "own.key", weir.workspace / "own.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "group:P-256", "-nodes",
                    "-subj", "/CN=own", "-addext", f"subjectAltName=DNS:{SCRIPTED}",
                    "-keyout", key, "-out", own], check=True, capture_output=True)
    other = server(port=8443)
    other._origin._context.load_cert_chain(own, key)
    allow = [{"host": SCRIPTED, "ports": [443, 8443]}]
    guest = start(allow=allow, upstream={"ca": str(own)})
    public = download(guest, web, "/")
    private, served = guest.connect(SCRIPTED, 8443).request("/"), other.accept()
    served.head()

    guest.set_policy(allow=allow, upstream={"ca": str(LAB / "ca.pem")})

    assert private.message().outcome == "policy_changed"
    assert ["no longer trusted" in cut.detail for cut in guest.cuts()] == [True]
    assert private.get("/").outcome == "upstream_tls"
    assert_flows(*public)


def test_a_request_that_waits_is_judged_by_the_new_policy_alone(start, server):
    """The origin takes connections, and leaves the handshake unanswered."""
    silent, budget = server(tls=False, port=443), {"budget": {"requests": 2}}
    guest = start(allow=[{"host": SCRIPTED}], limits=budget)
    denied, allowed = (guest.connect(SCRIPTED).request(path) for path in ("/a", "/b"))
    shaking = silent.accept()
    guest.settle()

    guest.set_policy(allow=[{"host": SCRIPTED, "paths": "/b"}], limits=budget)

    assert denied.message().outcome == "path_not_allowed"
    shaking.reset()
    assert allowed.message().status == 502
    since = guest.box.records("policy")[-1].seq
    assert [(r.path, r.verdict, r.seq > since) for r in guest.box.records("request")] == [
        ("/a", "deny", True), ("/b", "allow", True)]


def test_a_new_policy_does_not_revive_a_request_that_has_lost_part_of_its_body(weir, start):
    """It fails while it waits for news of its secret's file. That comes with the policy."""
    key = {**KEY, "from": {"file": str(weir.write(weir.folder / "key", SECRET))}}
    policy = dict(allow=[{"host": SCRIPTED}], credentials=[key], limits={"body": "1K"})
    with contextlib.ExitStack() as stack:
        rig = Rig(None, stack)
        rig.guest = guest = start(**policy)
        client, origin = rig.connect("h2"), rig.listen("h2")
        fields = [tuple(guest.bearer().replace("Auth", "auth", 1).split(": "))]
        supervisor = supervisor_of(guest.box)
        sidecar, = (pid for pid in children(supervisor) if command_line(pid)[0] == "weir-sidecar")
        with contextlib.ExitStack() as pause:
            with stopped(supervisor):
                large = client.post("/large", fields).send(b"start")
                client.ping()
                large.send(bytes(2048)).end()
                client.ping()
                pause.enter_context(stopped(sidecar))
            swap = rig.meanwhile(lambda: guest.set_policy(**policy))
            time.sleep(0.5)
        swap.result()
        client.post("/small", fields).send(b"whole").end()
        arrived = origin.accept().accept()
        assert (arrived.head.get(":path"), arrived.read_all()) == ("/small", b"whole")
        assert large.read_head().get("weir-reason") == "body_limit"


def test_a_credential_keeps_its_placeholder_and_counts_until_it_is_removed(start, server, origin):
    web, allow = server(), [API, {"host": SCRIPTED}]
    counted = {**KEY, "uses": 3}
    added = {**KEY, "name": "added", "from": {"env": "ADDED"}, "env": "ADDED", "scope": [API]}
    guest = start(allow=allow, credentials=[counted], secrets={"KEY": SECRET})
    bearer = guest.bearer()
    flowing = download(guest, web, "/", bearer)
    assert guest.get("/hello", bearer).status == 200

    assert "ADDED" in guest.try_policy(credentials=[added]).refused(400, "missing_secret")
    guest.set_policy(allow=allow, credentials=[added, counted], secrets={"ADDED": OTHER_SECRET})
    assert_flows(*flowing)
    assert [guest.get("/hello", bearer).outcome for _ in range(2)] == [200, "credential_used_up"]
    assert guest.get("/hello", guest.bearer("ADDED")).status == 200

    guest.set_policy(allow=allow)
    assert len(guest.cuts()) == 1
    assert_ends(*flowing)
    refusal = guest.get("/hello", bearer)
    assert refusal.outcome == "credential_misuse" and b"no longer in the policy" in refusal.body
    assert [r.authorization for r in origin.requests()] == [
        f"Bearer {secret}" for secret in (SECRET, SECRET, OTHER_SECRET)]
    origin.serve("/left-behind", SECRET)
    assert guest.get("/left-behind").body == b"*" * len(SECRET)
    guest.get("/" + SECRET)
    assert SECRET not in guest.box.log.read_text()


def test_a_new_policy_s_sources_are_read_first_and_may_fail(service, scripted, weir):
    scripted(Issuer())
    shared = weir.write("key", SECRET)
    with contextlib.ExitStack() as stack:
        guest = Inside(service.create(policy=whole(allow=[API]), workspace=weir.workspace), stack)
        for source, cause in [({"command": "exit 3"}, "status 3"),
                              ({"file": str(shared)}, "may be able to read"),
                              ({"command": f"cat {shared}"}, "running sandbox can write")]:
            refusal = guest.try_policy(credentials=[{**KEY, "from": source}])
            assert refusal.status >= 400 and cause in refusal.json["error"]["message"]
        assert guest.try_policy(packages={"advisories": [str(shared)]}).status >= 400
        assert guest.get().status == 200 and len(guest.box.records("policy")) == 1

        guest.set_policy(allow=[{"host": SCRIPTED}],
                         credentials=[credential(source={"command": f"echo '{CLIENT_SECRET}'"})])
        assert guest.get("/orders", host=SCRIPTED).status == 200


def test_a_download_is_held_to_the_new_package_rules_and_a_grant_to_its_registry(
        start, server, origin, weir):
    web, registry = server(), {**NPM, "storage": ["api.test"]}
    malware = weir.write("MAL-1.json", json.dumps({"id": "MAL-1", "affected": [
        {"package": {"ecosystem": "npm", "name": "dropped"}, "versions": ["1.0.0"]}]}))
    guest = start(registries=[registry])
    kept, dropped = (download(guest, web, tarball(name)) for name in ("kept", "dropped"))
    origin.serve("/stored", FILE)
    asking, served = guest.connect(SCRIPTED).request(tarball("moved")), web.accept()
    served.head()

    guest.set_policy(registries=[registry], packages={"advisories": [str(malware)]})

    assert [cut.detail.split(":")[0] for cut in guest.cuts()] == ["malware"]
    assert_ends(*dropped)
    assert_flows(*kept)
    served.send(b"HTTP/1.1 302 Found\r\nLocation: https://api.test/stored\r\n"
                b"Content-Length: 0\r\n\r\n")
    assert asking.message().status == 302
    guest.set_policy(registries=[registry])
    assert guest.get("/stored").body == FILE
    guest.set_policy(registries=[registry], packages={"deny": ["pkg:npm/moved"]})
    assert guest.get("/stored").status == 403
    guest.set_policy(registries=[{**registry, "url": "https://registry.test"}])
    assert guest.get("/stored").outcome == "not_redirected"
    assert len(origin.requests(target="/stored")) == 1


def test_what_is_spent_stays_spent_through_new_policies_forks_and_restarts(start, origin, service):
    rule, credentials = {**API, "budget": {"requests": 6}}, [{**KEY, "rate": "2/h"}]
    guest = start(allow=[rule], credentials=credentials, secrets={"KEY": SECRET})
    bearer, address = guest.bearer(), guest.resolve("outsider.test")
    assert guest.get("/hello", bearer).status == 200
    guest.set_policy(allow=[{"host": "v6.api.test"}, rule], credentials=credentials)
    assert guest.get().status == 200

    fork = guest.fork()
    assert fork.resolve("api.test") != address == fork.resolve("outsider.test")
    assert [one.get("/hello", bearer).outcome for one in (fork, guest, fork)] == [
        200, "credential_rate", "credential_rate"]
    assert [one.get().outcome for one in (guest, fork, guest, fork, guest)] == [
        200, 200, 200, "budget_spent", "budget_spent"]
    assert len(origin.requests()) == 6

    snapshot = fork.box.call("POST", "/snapshots", {}).ok().json["id"]
    service.stop().ok()
    service.start()
    restored = service.create(snapshot=snapshot, secrets={"KEY": SECRET})
    assert "budget_spent" in restored.shell("curl -sSi https://api.test/hello").stdout


def test_a_fork_does_not_renew_a_ttl(start):
    guest = start(allow=[API], credentials=[{**KEY, "ttl": "1s"}], secrets={"KEY": SECRET})
    bearer = guest.bearer()
    wait_until(lambda: guest.get("/hello", bearer).outcome == "credential_expired")
    fork = guest.fork()
    assert fork.get("/hello", bearer).outcome == "credential_expired"
    fork.set_policy(allow=[API], credentials=[{**KEY, "ttl": "1h"}])
    assert fork.get("/hello", bearer).status == 200


def sidecar_memory(service):
    """Of the one sandbox's sidecar, which is a child of its supervisor."""
    def children(pid):
        return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()

    status, = (Path(f"/proc/{pid}/status").read_text()
               for supervisor in children(service.run.process.pid) for pid in children(supervisor)
               if Path(f"/proc/{pid}/comm").read_text() == "weir-sidecar\n")
    return int(status.split("RssAnon:")[1].split()[0]) * 1024


@pytest.mark.plain
def test_many_policies_cost_no_more_memory_than_a_few(start, server, service, program):
    web = server()
    policy = {"allow": [API, {"host": SCRIPTED}, *(f"host-{i}.test" for i in range(1000))],
              "credentials": [KEY], "limits": {"budget": {"requests": 1000}}}
    guest = start(**policy, secrets={"KEY": SECRET})
    bearer = guest.bearer()
    flowing, connection, sizes = download(guest, web, "/", bearer), guest.connect(), []
    for _ in range(30):
        guest.set_policy(**policy)
        assert connection.get("/hello", bearer).status == 200
        sizes.append(sidecar_memory(service))
    assert_flows(*flowing)
    is_sanitized = b"libasan" in program.read_bytes()
    assert is_sanitized or sizes[-1] - sizes[4] < 2 ** 20, sizes
