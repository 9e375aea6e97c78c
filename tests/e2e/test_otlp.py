"""What a collector gets, and what becomes of it when the collector is down, slow or hostile."""

import contextlib
import json
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest

from collectors import Collector, free_port, items_of
from driver import wait_until
from lab import LAB
from service import Service

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
KEY = "k3y-for-the-collector-0123456789"
HEADERS = {"OTEL_EXPORTER_OTLP_HEADERS": f"Authorization=Bearer%20{KEY}, X-Team = data"}


@pytest.fixture
def collect():
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(
            contextlib.closing(Collector(*arguments, **settings)))


def stored_lines(weir):
    return sorted(line for log in weir.logs() for line in log.read_text().splitlines())


def assert_has_all_once(collector, weir):
    assert sorted(collector.lines()) == stored_lines(weir)
    ids = [span.spanId for span in collector.spans()]
    assert len(set(ids)) == len(ids)
    assert {record.spanId for record in collector.logs()} == set(ids)


def test_a_command_and_its_traffic_join_the_callers_trace(weir, collect, scripted):
    collector = collect()
    echo = scripted(lambda peer: peer.send(peer.read_line()), tls=False, port=7000)
    weir.policy(allow=[{"host": "api.test"},
                       {"host": echo.host, "ports": [7000], "protocol": "tcp"}])
    run = weir.run("bash", "-c", f"""
        curl -s 'https://api.test/missing?token=hidden'; curl -s -X BREW https://outsider.test/
        exec 3<>/dev/tcp/{echo.host}/7000; echo hello >&3; cat <&3; touch made
        /bin/echo $'\\xff\\e[2J"'; exit 3""", env={
            "OTEL_SERVICE_NAME": "agents",
            "OTEL_RESOURCE_ATTRIBUTES": "tier=c%2Ci,service.name=no"},
        options=["--otlp", collector.url, "--traceparent", f"00-{TRACE}-{PARENT}-01",
                 "--tool-call-id=call_1", "--label=job=7", "--summary", weir.folder / "summary"])
    assert run.status == 3 and "collector" not in run.stderr, run
    assert_has_all_once(collector, weir)
    spans = {span.spanId: span for span in collector.spans()}
    command, = (span for span in spans.values() if span.get("parentSpanId") == PARENT)
    assert (command.name, command.kind, command.status) == ("bash", 3, {"code": 2})
    assert command.spanId == run.records("command.start")[0].span_id
    assert command.attributes.items() >= {
        "process.exit.code": 3, "error.type": "3", "gen_ai.tool.call.id": "call_1"}.items()
    assert command.resource.items() >= {
        "service.name": "agents", "tier": "c,i", "weir.label.job": "7"}.items()

    def ancestry(span):
        assert span.traceId == TRACE and int(span.startTimeUnixNano) <= int(span.endTimeUnixNano)
        return [span.name] + ([] if span is command else ancestry(spans[span.parentSpanId]))

    (allowed,), (refused,), (tunnel,) = map(collector.spans, ["GET", "HTTP", "connect"])
    assert ancestry(allowed) == ["GET", "curl", "bash", "bash"]
    assert ancestry(refused) == ["HTTP", "curl", "bash", "bash"]
    assert ancestry(tunnel) == ["connect", "bash", "bash"]
    assert allowed.attributes.items() >= {
        "http.request.method": "GET", "url.full": "https://api.test/missing", "server.port": 443,
        "server.address": "api.test", "http.response.status_code": 404, "error.type": "404",
        "weir.verdict": "allow"}.items()
    assert refused.status["code"] == 2 and refused.attributes.items() >= {
        "http.request.method": "_OTHER", "http.request.method_original": "BREW",
        "error.type": run.records("request", verdict="deny")[0].reason}.items()
    assert "status" not in tunnel and tunnel.attributes["weir.bytes_received"] == 6
    assert collector.spans("echo")[0].attributes["process.command_args"][1] == '\ufffd\x1b[2J"'

    warning, = (record for record in collector.logs() if record.spanId == refused.spanId)
    assert (warning.eventName, warning.severityNumber) == ("weir.request", 13)
    assert warning.traceId == TRACE
    *others, last = (record.attributes.get("weir.last_hash") for record in collector.logs())
    assert last == json.loads((weir.folder / "summary").read_text())["last_hash"]
    assert not any(others)

    settings = {"env": {"OTEL_SERVICE_NAME": "agents", "OTEL_RESOURCE_ATTRIBUTES": "tier=c%2Ci"}}
    written = weir("log", "export", "--format", "otlp", **settings).ok().stdout.splitlines()
    assert items_of(map(json.loads, written), "traces") == collector.spans()
    assert items_of(map(json.loads, written), "logs") == collector.logs()


def test_the_standard_variables_are_followed(weir, collect):
    both = collect()
    general = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{both.url}/base/?key=1"}

    def paths(options=(), **variables):
        both.posts.clear()
        run = weir.run("true", env={**general, **variables}, options=["--quiet", *options]).ok()
        return {post.path for post in both.posts}, run.stderr

    assert paths(OTEL_EXPORTER_OTLP_LOGS_ENDPOINT=f"{both.url}/own", **HEADERS,
                 OTEL_EXPORTER_OTLP_LOGS_HEADERS="X-Team=logs",
                 OTEL_EXPORTER_OTLP_TRACES_COMPRESSION="gzip",
                 OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf") == (
        {"/base/v1/traces?key=1", "/own"}, "")
    assert {tuple(map(post.headers.get, ["Authorization", "X-Team", "Content-Encoding"]))
            for post in both.posts} == {(f"Bearer {KEY}", "data", "gzip"), (None, "logs", None)}
    assert paths(OTEL_TRACES_EXPORTER="none") == ({"/base/v1/logs?key=1"}, "")
    assert paths(OTEL_SDK_DISABLED="TRUE") == (set(), "")
    sent, warning = paths(OTEL_EXPORTER_OTLP_PROTOCOL="grpc")
    assert not sent and "nothing is exported" in warning and "JSON over HTTP" in warning
    assert paths(["--otlp", both.url], OTEL_EXPORTER_OTLP_PROTOCOL="grpc") == (
        {"/v1/traces", "/v1/logs"}, "")


def test_mistakes_are_refused_and_the_headers_stay_outside(weir, collect):
    collector = collect(lambda post: (400, {}, {"message": f"bad {post.headers['Authorization']}"}))
    otlp = ["--otlp", collector.url]
    for options, variables, complaint in [
        (["--otlp", "localhost:4318"], {}, "--otlp"),
        (["--otlp", f"http://me:{KEY}@localhost"], {}, "put the login in"),
        (otlp, {"OTEL_EXPORTER_OTLP_HEADERS": f"A=b,Key={KEY}%0D%0AX: y"}, "item 2"),
        (otlp, {"OTEL_EXPORTER_OTLP_TIMEOUT": "5s"}, "milliseconds"),
        (otlp + ["--env=OTEL_EXPORTER_OTLP_HEADERS"], HEADERS, "--env"),
        (otlp + [f"--env=OTHER={KEY}"], HEADERS, "stays outside"),
    ]:
        run = weir.run("true", options=options, env=variables)
        assert run.status == 125 and complaint in run.stderr and KEY not in run.stderr, run
    assert not weir.logs()
    run = weir.shell("env; cat /proc/*/environ; true", options=otlp, env=HEADERS).ok()
    assert "were rejected" in run.stderr and KEY not in run.stdout + run.stderr
    assert not any(KEY in file.read_text() for file in weir.state.rglob("*") if file.is_file())


def test_a_collector_is_never_at_a_link_local_address(weir):
    run = weir.run("true", options=["--otlp", "http://metadata.test"]).ok()
    assert "unsent" in run.stderr and "link-local" in run.stderr


def self_signed(weir):
    certificate, key = weir.folder / "own.pem", weir.folder / "own.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=c",
                    "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key],
                   check=True, capture_output=True)
    return certificate, key


def test_tls_is_verified_both_ways(weir, collect):
    certificate, key = self_signed(weir)
    collector = collect(tls=(certificate, key), client_roots=certificate)
    run = weir.run("true", options=["--otlp", collector.url]).ok()
    assert "self-signed certificate" in run.stderr and not collector.posts
    weir("log", "export", "--otlp", collector.url, env={
        "OTEL_EXPORTER_OTLP_CERTIFICATE": "../own.pem", "OTEL_EXPORTER_OTLP_CLIENT_KEY": str(key),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(certificate)}).ok()
    assert_has_all_once(collector, weir)


def test_a_collector_is_found_by_name_and_trusted_by_the_hosts_roots(weir, user, scripted):
    heads = []

    def take(peer):
        heads.append(peer.read_head())
        peer.respond()
        peer.read()

    roots = weir.folder / "cert.pem"  # a link, as OpenSSL's own is
    roots.symlink_to(LAB / "ca.pem")
    run = weir.run("true", options=["--otlp", scripted(take).url], env={"SSL_CERT_FILE": roots})
    assert heads and "collector" not in run.ok().stderr


@pytest.mark.parametrize("renewal", ["link", "in place", "after a gap"])
def test_roots_that_are_renewed_are_used(weir, collect, renewal):
    certificate, key = self_signed(weir)
    old = weir.write(weir.folder / "old.pem", (LAB / "ca.pem").read_text())
    link = weir.folder / "live"
    link.symlink_to(old)
    collector = collect(tls=(certificate, key))
    service = Service(weir, "--otlp", collector.url, env={"OTEL_EXPORTER_OTLP_CERTIFICATE": link})
    service.create()
    wait_until(lambda: "are held back" in service.run.stderr)
    if renewal == "link":
        (weir.folder / "next").symlink_to(certificate)
        os.replace(weir.folder / "next", link)
    else:
        if renewal == "after a gap":
            old.unlink()
            time.sleep(1)  # for two more tries
        old.write_bytes(certificate.read_bytes())
    wait_until(collector.logs)
    service.stop().ok()


def test_what_a_collector_missed_is_sent_later_and_once(weir, user, collect):
    port = free_port()
    otlp = ["--otlp", f"http://127.0.0.1:{port}"]
    unasked = weir.run("true").ok().log
    for count in "1 sandbox,", "2 sandboxes,":
        assert weir.run("true", options=otlp).ok().stderr.count(f"are unsent for {count}") == 2
    collector = collect(port=port)
    for run in [weir.run("true", options=otlp, background=True) for _ in range(3)]:
        run.wait().ok()
    assert sorted(collector.lines() + unasked.read_text().splitlines()) == stored_lines(weir)
    for _ in range(2):
        weir("log", "export", *otlp).ok()
        assert_has_all_once(collector, weir)
    collector.taken.clear()
    weir("log", "export", *otlp, "--sandbox", unasked.stem, "--again").ok()
    assert collector.lines() == unasked.read_text().splitlines()


def test_a_collector_that_hangs_holds_up_no_request(weir, collect, origin):
    released = threading.Event()
    collector = collect(lambda post: released.wait(60) and (503, {}, {}))
    weir.allow("api.test")
    run = weir.shell("read go; curl -s https://api.test/", background=True,
                     options=["--otlp", collector.url], env={"OTEL_EXPORTER_OTLP_TIMEOUT": "0"})
    wait_until(lambda: collector.posts)
    assert "unsent for 1 sandbox" in run.wait("\n").ok().stderr and "time ran out" in run.stderr
    assert len(origin.requests()) == 1
    collector.answer = lambda post: None
    released.set()
    weir("log", "export", "--otlp", collector.url).ok()
    assert_has_all_once(collector, weir)


@pytest.mark.parametrize("answer, posts, is_kept, words", [
    ((503, {}, {}), 2, True, None),
    ((429, {"Retry-After": "1"}, {}), 2, True, None),
    ((401, {}, {}), 1, True, "it answered 401"),
    ((307, {"Location": "/elsewhere"}, {}), 1, True, "it answered 307"),
    ((400, {}, {"message": "too\x1b old"}), 1, False, "it answered 400: too\\x1b old"),
    ((200, {}, {"partialSuccess": {"rejectedLogRecords": "2"}}), 1, False, "took all but 2"),
], ids=lambda value: value[0] if isinstance(value, tuple) else "")
def test_only_what_may_be_retried_is(weir, collect, answer, posts, is_kept, words):
    answers = [answer]
    collector = collect(lambda post: answers and answers.pop())
    weir.run("true").ok()
    export = ["log", "export", "--otlp", collector.url]
    run = weir(*export, env={"OTEL_TRACES_EXPORTER": "none"})
    assert len(collector.posts) == posts and run.status == (1 if words else 0), run
    assert words in run.stderr if words else not run.stderr
    later = weir.run("true", options=["--otlp", collector.url]).ok()
    expected = stored_lines(weir) if is_kept else sorted(later.log.read_text().splitlines())
    assert sorted(collector.lines()) == expected


def test_a_long_log_goes_in_bounded_batches(weir, collect):
    failures = iter(range(1000))
    collector = collect(lambda post: next(failures) == 2 and (503, {}, {}))
    weir.shell("head -c 600000 /dev/urandom; seq 500 | xargs -n1 true").ok()
    weir("log", "export", "--otlp", collector.url).ok()
    assert len(collector.spans("true")) == 500 and len(collector.posts) > 4
    assert max(int(post.headers["Content-Length"]) for post in collector.posts) < 1 << 20
    assert [record.attributes["weir.seq"] for record in collector.logs()] == [
        record.seq for record in weir.records()]


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def test_the_service_goes_on_from_where_it_was(weir, collect):
    collector, other = collect(), collect()
    service = Service(weir, "--otlp", collector.url, env=HEADERS)
    elsewhere = {"OTEL_EXPORTER_OTLP_ENDPOINT": other.url, "WEIR_OTLP": other.url}
    box = service.create(host_env=elsewhere, env=elsewhere)
    box.start("sleep", "600", background=True)
    box.exec("true").ok()
    wait_until(lambda: collector.spans("true"))

    collector.answer = lambda post: (503, {}, {})
    box.exec("false")
    wait_until(lambda: service.run.stderr.count("are held back: it answered 503") == 2)
    for pid in [service.run.process.pid, *children(service.run.process.pid)][::-1]:
        os.kill(pid, signal.SIGKILL)
    service.run.wait()

    # A post of the killed exporter's may still be on its way.
    collector.answer = lambda post: (503, {}, {}) if KEY in str(post.headers) else None
    service.start("--otlp", collector.url)
    service.create().exec("true").ok()
    assert "collector" not in service.stop().ok().stderr
    assert_has_all_once(collector, weir)
    assert collector.spans("sleep")[-1].attributes["weir.unfinished"] and not other.posts


def test_an_exporter_that_is_killed_comes_back(weir, collect):
    collector = collect()
    run = weir.shell("read go", options=["--otlp", collector.url], background=True)
    wait_until(collector.logs)
    keeper, = (pid for pid in children(run.process.pid)
               if Path(f"/proc/{pid}/comm").read_text() == "weir-exporter\n")
    os.kill(*children(keeper), signal.SIGKILL)
    assert "starts again" in run.wait("\n").ok().stderr and "unsent" not in run.stderr
    assert sorted(set(collector.lines())) == stored_lines(weir)


def test_an_attached_sandbox_is_exported(weir, collect):
    collector = collect()
    run = weir("attach", "--policy", weir.policy_file, "--folder", weir.folder / "link", "--otlp",
               collector.url, "--", "env", env=HEADERS).ok()
    assert KEY not in run.stdout
    assert_has_all_once(collector, weir)
