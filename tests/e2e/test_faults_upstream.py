"""The resolver stops, or the origin stalls or resets at each phase of an exchange."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from aftermath import Aftermath, all_processes, command_line, number_networks
from driver import stopped
from guest import SCRIPTED
from lab import scale
from lives import DECOYS, Life, trials  # noqa: F401
from rig import Cut, Rig, Wire
from test_service import descendants

VERSIONS = "http/1.1", "h2"
# How far the origin gets. From "response head" on, the client has been told a status.
STEPS = "connection", "handshake", "request head", "request body", "response head", "response body"


def resolver_stopped():
    pid, = (pid for pid in all_processes() if command_line(pid)[0] == "dnsmasq")
    return stopped(pid)


def try_decoys(guest):
    for url in DECOYS:
        scheme, host = url.split("://")
        assert guest.get(host=host, port=443 if scheme == "https" else 80).status == 403


def test_a_stopped_resolver_fails_new_names_until_it_goes_on(weir, sandbox):
    aftermath = Aftermath(weir)
    with contextlib.closing(sandbox(limits={"connect": "2s"})) as guest:
        number_networks(descendants(guest.run.process.pid))
        assert guest.get("/echo/before").outcome == 200
        with resolver_stopped():
            waiting = [guest.connect(host).request("/echo/unsent")
                       for host in ("new.api.test", "rebound.api.test")]
            assert guest.get("/echo/meanwhile").outcome == 200
            for response in [client.message() for client in waiting]:
                assert response.status == 504 and b"resolver did not answer" in response.body
        assert guest.get("/echo/after", host="new.api.test").outcome == 200
        try_decoys(guest)
        with resolver_stopped():
            guest.connect("last.api.test").request("/echo/unsent")
            guest.settle()
            guest.end()
    assert aftermath.check() == [] and aftermath.requests == 3


@pytest.mark.evidence
def test_a_resolver_that_stops_at_any_moment_only_delays(trials):  # noqa: F811
    for way in scale(["run"], ["run", "serve"] * 5):
        reach, pause = trials.moment(way, "namespace", "traffic"), trials.chance.uniform(0, 3)
        with trials.trial(f"for {pause} s") as aftermath, trials.serving(way, aftermath) as service:
            life = Life(trials.weir, service)
            reach(life)
            with resolver_stopped():
                life.last(scale(0.2, pause))
            assert life.wait().is_unharmed, life


def serve_until(listener, last_step, seen):
    """Returns the connection, once the origin has taken `last_step`."""
    steps = STEPS[:STEPS.index(last_step) + 1]
    if "handshake" not in steps:
        return Wire(listener.socket.accept()[0])
    connection = listener.accept()
    if "request head" in steps:
        exchange = connection.accept()
        seen.append(exchange.head.get(":path"))
    if "request body" in steps:
        exchange.read_all()
    if "response head" in steps:
        exchange.respond()
    if "response body" in steps:
        exchange.send(b"part")
    return connection


def spoil(client, listener, last_step, resets, path, seen):
    """The client must learn of the fault, by a status or else by a cut."""
    exchange = client.post(path).send(b"body")
    exchange.end()
    connection = serve_until(listener, last_step, seen)
    has_status = last_step.startswith("response")
    with contextlib.closing(connection.socket), contextlib.closing(client.socket):
        if has_status:
            assert exchange.read_head().status == 200
        if resets:
            listener.socket.close()  # since weir dials again for a request that it has not yet sent
            connection.reset()
        if has_status:
            pytest.raises(Cut, exchange.read_all)
        else:
            assert exchange.read_head().status == (502 if resets else 504), path


def test_an_origin_that_stalls_or_resets_at_each_step(weir, sandbox):
    cases = dict(enumerate(itertools.product(VERSIONS, VERSIONS, STEPS, [False, True]), 9000))
    aftermath, seen = Aftermath(weir), []
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(cases)) as threads:
        rig = Rig(sandbox, stack)
        rig.start(allow=[{"host": SCRIPTED, "ports": list(cases)}, "api.test", "*.api.test"],
                  limits={"connect": "3s", "idle": "3s"})
        stack.callback(rig.guest.close)
        number_networks(descendants(rig.run.process.pid))
        spoiling = [threads.submit(spoil, rig.connect(near, port), rig.listen(far, port), step,
                                   resets, f"/{port}", seen)
                    for port, (near, far, step, resets) in cases.items()]
        rig.guest.tls.set_alpn_protocols(["http/1.1"])
        try_decoys(rig.guest)
        for each in spoiling:
            each.result()
        assert rig.guest.get().outcome == 200
        run = rig.guest.end()
    assert len(seen) == len(set(seen)) == len(cases) * 4 // len(STEPS)
    assert sum("reason" in response for response in run.records("response")) == len(cases)
    assert aftermath.check(also_seen=seen) == []
