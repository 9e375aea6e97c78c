"""How weir reaches an origin: among its addresses, through a parent proxy, and trusting whom."""

import base64
import socket
import subprocess
import time

import pytest

from driver import wait_until
from lab import LAB, in_world
from rig import HOST, fixture
from service import Service

pytestmark = pytest.mark.plain

rig = pytest.fixture(fixture, name="rig")

PARENT_PORT = 3128
LOGIN = "ada:correct-horse"
ENCODED_LOGIN = base64.b64encode(LOGIN.encode()).decode()
ESTABLISHED = b"HTTP/1.1 200 Connection established\r\nVia: parent\r\n\r\n"
EVERY_ORIGIN = [{"host": "api.test"}, {"host": "*.api.test"}]


def fetch(weir, *hosts, **settings):
    """For each host, the status and weir's reason."""
    run = weir.run("curl", "-sS", "-w", "%{http_code} %header{weir-reason}\\n", *(
        word for host in hosts for word in ("-o", "/dev/null", f"https://{host}/hello")),
        **settings).ok()
    return run, dict(zip(hosts, map(str.strip, run.stdout.splitlines())))


def assert_fetches(weir, expected, **settings):
    run, outcomes = fetch(weir, *expected, **settings)
    assert outcomes == expected
    return run


@pytest.mark.parametrize("host, tried", [
    ("v6.api.test", ["2001:db8::10"]),
    ("dead-first.api.test", ["198.51.100.9", "198.51.100.10"]),
    ("mixed.api.test", ["198.51.100.10"]),
])
def test_each_address_that_is_tried_is_recorded(weir, origin, host, tried):
    weir.allow(host)
    run = assert_fetches(weir, {host: "200"})
    assert [record.address for record in run.records("connect", verdict="allow")] == tried
    assert [request.address for request in origin.requests()] == tried[-1:]


def test_one_family_stands_in_for_the_other(weir, origin):
    weir.policy(allow=EVERY_ORIGIN, deny=[{"host": "198.51.100.10"}])
    assert_fetches(weir, {"dual.api.test": "200", "api.test": "403 denied"})
    weir.policy(allow=EVERY_ORIGIN)
    assert_fetches(weir, {"dead-v6.api.test": "200"})
    assert [request.address for request in origin.requests()] == ["2001:db8::10", "198.51.100.10"]


def test_an_upstream_fault_is_no_denial(weir):
    weir.policy(allow=[*EVERY_ORIGIN, {"host": "absent.test"}], limits={"connect": "2s"})
    run = assert_fetches(weir, {"dead.api.test": "504 connect_timeout",
                                "absent.test": "502 upstream_unresolved",
                                HOST: "502 upstream_unreachable"})
    assert not run.records(verdict="deny")
    assert len(run.records("response")) == 3


def test_a_running_sandbox_follows_the_host_to_another_resolver(weir):
    weir.policy(allow=EVERY_ORIGIN)
    service = Service(weir)
    box, settings = service.create(), LAB / "etc/resolv.conf"
    working = settings.read_text()
    try:
        settings.write_text("nameserver 127.0.0.1\n")
        assert box.exec("curl", "-fsS", "https://api.test/hello").status == 22
    finally:
        settings.write_text(working)
    box.exec("curl", "-fsS", "https://api.test/hello").ok()
    service.stop().ok()


def test_a_private_authority_is_trusted_beside_the_systems(weir):
    faults = {"wrong-name.api.test": "502 upstream_tls", "expired.api.test": "502 upstream_tls"}
    weir.policy(allow=EVERY_ORIGIN)
    assert_fetches(weir, {"api.test": "200", "untrusted.api.test": "502 upstream_tls", **faults})
    weir.write(weir.folder / "corp.pem", (LAB / "stranger.pem").read_text())
    weir.policy(allow=EVERY_ORIGIN, upstream={"ca": "corp.pem"})
    assert_fetches(weir, {"api.test": "200", "untrusted.api.test": "200", **faults})


def behind_parent(rig, allow=EVERY_ORIGIN, **upstream):
    rig.start(allow=allow, env={"LOGIN": LOGIN}, upstream={
        "proxy": f"http://{HOST}:{PARENT_PORT}", "auth": {"env": "LOGIN"}, **upstream})
    return rig.listen("http", PARENT_PORT)


def get(rig, host):
    return rig.connect("http", host=host).request("/hello")


def assert_goes_through(rig, parent, host, delay=0):
    asked = get(rig, host)
    server = parent.accept()
    head = server.accept().head
    assert [head.get(name) for name in (":method", ":path", "host", "proxy-authorization")] == [
        "CONNECT", f"{host}:80", f"{host}:80", f"Basic {ENCODED_LOGIN}"]
    time.sleep(delay)
    for byte in ESTABLISHED:
        server.send(bytes([byte]))
    served = server.accept()
    assert not served.head.all("proxy-authorization")
    served.answer()
    assert asked.result() == (200, b"hello")


def test_the_login_follows_its_file(weir, rig):
    file = weir.write(weir.folder / "login", "old:old-password")
    parent = behind_parent(rig, auth={"file": str(file)})
    file.write_text(LOGIN)
    assert_goes_through(rig, parent, "api.test")


def assert_login_is_hidden(rig, *more):
    seen = "".join([str(rig.guest.env), rig.run.log.read_text(), rig.run.stderr, *more])
    assert "correct-horse" not in seen and ENCODED_LOGIN not in seen


def test_a_parent_carries_all_but_its_exceptions(rig, origin):
    parent = behind_parent(rig, **{"except": ["*.api.test"]})
    assert get(rig, "direct.api.test").result() == (200, b"hello\n")
    assert parent.is_untouched()
    assert_goes_through(rig, parent, "api.test")
    assert [request.host for request in origin.requests()] == ["direct.api.test"]
    assert {record.host: record.get("via") for record in rig.run.records("connect")} == {
        "direct.api.test": None, "api.test": HOST}
    assert_login_is_hidden(rig)


def test_the_policy_and_the_guard_hold_behind_a_parent(rig):
    parent = behind_parent(rig)
    for host, reason in [("outsider.test", "not_allowed"), ("rebound.api.test", "internal_address"),
                         ("mixed.api.test", "internal_address"), ("self.api.test", "own_address"),
                         ("meta.api.test", "link_local_address")]:
        assert get(rig, host).read_head().get("weir-reason") == reason, host
    assert parent.is_untouched()
    assert_goes_through(rig, parent, "api.test")


def test_a_name_that_does_not_resolve_is_not_left_to_the_parent(rig):
    parent = behind_parent(rig, allow=[{"host": "*"}])
    assert get(rig, "absent.test").read_head().get("weir-reason") == "upstream_unresolved"
    assert parent.is_untouched()
    assert_goes_through(rig, parent, "api.test")


def test_names_can_be_left_to_the_parent_but_addresses_are_still_judged(rig, resolver):
    parent = behind_parent(rig, allow=[{"host": "*"}], resolve=False)
    assert get(rig, "10.0.0.5").read_head().get("weir-reason") == "internal_address"
    assert parent.is_untouched()
    assert_goes_through(rig, parent, "known-to-the-parent.test")
    assert resolver.names() == {HOST}


def test_a_parent_may_take_longer_than_an_address_gets_before_the_next_is_tried(rig):
    parent = behind_parent(rig)
    assert_goes_through(rig, parent, "api.test", delay=1)
    assert parent.is_untouched()


def test_a_parent_that_opens_nothing_is_an_upstream_fault(rig):
    parent = behind_parent(rig)
    echo = ENCODED_LOGIN.encode()
    for reply, told in [
        (b"HTTP/1.1 407 %s\r\nX-Seen: %s\r\n\r\n%s" % (echo, echo, echo), "check upstream.auth"),
        (b"HTTP/1.0 403 Forbidden\r\n\r\n", "403"),
        (b"SSH-2.0 %s\r\n\r\n" % echo, "not HTTP"),
        (b"HTTP/1.1 200 OK\r\n", "closed"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"a" * 20000, "too long"),
    ]:
        asked = get(rig, "api.test")
        server = parent.accept()
        server.accept()
        server.send(reply)
        if told == "closed":
            server.half_close()
        head, body = asked.read_head(), asked.read_all().decode()
        assert (head.status, head.get("weir-reason")) == (502, "parent_proxy") and told in body
        assert_login_is_hidden(rig, body)
    assert_goes_through(rig, parent, "api.test")


def test_a_parent_at_a_link_local_address_is_not_dialled(weir):
    weir.policy(allow=EVERY_ORIGIN,
                upstream={"proxy": "http://meta.api.test:80", "except": ["direct.api.test"]})
    assert_fetches(weir, {"api.test": "502 parent_proxy", "direct.api.test": "200"})


def test_a_greeting_that_comes_with_the_parents_answer_is_kept(rig):
    parent = behind_parent(rig, allow=[{"host": "api.test", "ports": [22], "protocol": "tcp"}])
    client = rig.connect("tcp", 22, "api.test")
    server = parent.accept()
    assert server.accept().head.get(":path") == "api.test:22"
    server.send(ESTABLISHED + b"SSH-2.0\r\n\r\n")
    assert client.read(11) == b"SSH-2.0\r\n\r\n"


@pytest.fixture
def tinyproxy(tmp_path):
    address = ("198.51.100.20", PARENT_PORT)
    (tmp_path / "conf").write_text(
        "Listen {}\nPort {}\nTimeout 60\nBasicAuth {} {}\n".format(*address, *LOGIN.split(":")))

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(address) == 0

    with in_world():
        process = subprocess.Popen(["tinyproxy", "-d", "-c", tmp_path / "conf"])
    with process:
        try:
            wait_until(is_listening)
            yield "http://{}:{}".format(*address)
        finally:
            process.kill()


def test_tinyproxy_serves_as_a_parent(weir, origin, tinyproxy):
    login = weir.folder / "login"
    weir.policy(allow=EVERY_ORIGIN, upstream={"proxy": tinyproxy, "auth": {"file": str(login)}})
    weir.write(login, "ada:wrong\n")
    assert_fetches(weir, {"api.test": "502 parent_proxy"})
    weir.write(login, LOGIN + "\n")
    assert_fetches(weir, {"api.test": "200", "untrusted.api.test": "502 upstream_tls"})
    assert [request.protocol for request in origin.requests()] == ["HTTP/2.0"]
