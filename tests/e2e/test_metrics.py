"""`weir serve --metrics` counts what the logs hold, in series that no guest can multiply."""

import contextlib
import json
import re
import socket
import subprocess
from pathlib import Path
from urllib.error import URLError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest

from dashboards import GRAFANA, TOOLS, promtool, queries
from driver import wait_until
from lab import CHECKOUT
from model_server import ALLOW, HOST, Call, ModelServer, Turn
from service import Service
from test_credentials import HOST_ENV, credential
from test_service import descendants

PORT, PROMETHEUS = 19464, "127.0.0.1:19090"
RUNNING = 'weir_sandboxes{isolation="namespace",state="running"}'
PAUSED = RUNNING.replace("running", "paused")
ALLOWED = 'weir_requests_total{verdict="allow"}'
fetch = build_opener(ProxyHandler({})).open


def page():
    with fetch(f"http://127.0.0.1:{PORT}/metrics") as response:
        return response.read().decode()


def scrape():
    samples = (line.split() for line in page().splitlines() if not line.startswith("#"))
    return {name: float(value) for name, value in samples}


def once(series, value):
    """All samples, as soon as one has this value."""
    return wait_until(lambda: (samples := scrape())[series] == value and samples)


def ends(cause):
    return f'weir_sandbox_ends_total{{cause="{cause}"}}'


@pytest.fixture
def serve(weir):
    started = []

    def start(*options):
        started.append(Service(weir, "--metrics", PORT, *options))
        return started[-1]
    yield start
    for service in started:
        service.stop().ok()
    with pytest.raises(URLError):
        page()


def ask_prometheus(query):
    with fetch(f"http://{PROMETHEUS}/api/v1/query?{urlencode({'query': query})}") as response:
        return [float(row["value"][1]) for row in json.load(response)["data"]["result"]]


@contextlib.contextmanager
def prometheus(folder):
    def has_scraped():
        assert process.poll() is None
        with contextlib.suppress(URLError):
            return ask_prometheus("weir_build_info")

    (folder / "prometheus.yml").write_text(json.dumps({
        "global": {"scrape_interval": "500ms"},
        "rule_files": [str(GRAFANA / "prometheus/alerts.yaml")],
        "scrape_configs": [{"job_name": "weir",
                            "static_configs": [{"targets": [f"127.0.0.1:{PORT}"]}]}]}))
    with subprocess.Popen([TOOLS / "usr/bin/prometheus", "--config.file=prometheus.yml",
                           "--storage.tsdb.path=data", f"--web.listen-address={PROMETHEUS}",
                           "--log.level=error"], cwd=folder) as process:
        try:
            yield lambda: wait_until(has_scraped)
        finally:
            process.kill()


def test_every_panel_has_data_under_traffic(weir, serve, scripted, origin, tmp_path):
    with prometheus(tmp_path) as await_first_scrape:
        service = serve()
        scripted(ModelServer(Turn(calls=[Call("call_1", "bash", {"command": "ls"})])))
        origin.serve("/a/-/a-1.0.0.tgz", b"a package")
        weir.policy(allow=[*ALLOW, "api.test", {"host": "api.test", "ports": [81]}],
                    credentials=[credential("api.test")])
        box = service.create(secrets=HOST_ENV)
        await_first_scrape()
        first = scrape()

        box.shell(f"""
            curl -fsS -H "Authorization: Bearer $TOKEN" https://api.test/hello || exit
            curl -sS -H "Authorization: Bearer $TOKEN" https://{HOST}/elsewhere
            curl -sS -H 'Content-Type: application/json' -d '{{"messages": []}}' \\
                https://{HOST}/v1/messages
            curl -sS https://api.test:81/
            curl -sS 'https://outsider[1-40].test/%22%0A'""").ok()
        box.remove()
        weir.policy(registries=[{"kind": "npm", "url": "https://api.test"}],
                    packages={"deny": ["pkg:npm/b"]})
        weir.shell("curl -sS https://api.test/a/-/a-1.0.0.tgz https://api.test/b").ok()
        weir.policy(mode="observe")
        weir.run("curl", "-fsS", "https://api.test/hello").ok()
        idler = service.create()
        once('weir_sandbox_starts_total{isolation="namespace"}', 4)
        once(ends("removed"), 1)
        once(ends("finished"), 2)
        samples = once(RUNNING, 1)

        expected = {
            ALLOWED: len(weir.records("request", verdict="allow")),
            'weir_requests_total{verdict="observe"}': 1,
            'weir_observed_refusals_total{reason="not_allowed"}': 1,
            'weir_refusals_total{reason="not_allowed"}': 40,
            'weir_refusals_total{reason="package_denied"}': 1,
            'weir_packages_total{ecosystem="npm",verdict="allow"}': 1,
            'weir_packages_total{ecosystem="npm",verdict="deny"}': 1,
            'weir_credential_uses_total{credential="api"}': 1,
            'weir_credential_misuses_total{credential="api"}': 1,
            'weir_faults_total{reason="upstream_unreachable"}': 1,
            'weir_model_tokens_total{provider="anthropic",kind="input"}': 120,
            'weir_model_tool_calls_total{provider="anthropic"}': 1,
            'weir_commands_total{cause="exit"}': 3,
            "weir_request_duration_seconds_count": len(weir.records("response")),
            "weir_received_bytes_total":
                sum(record.get("bytes_received", 0) for record in weir.records("response")),
        }
        assert {name: samples[name] for name in expected} == expected
        assert set(samples) - set(first) == {name for name in expected if '"api"' in name}
        promtool("check", "metrics", input=page())

        # A credential's series is born at 1, so its rate needs a second use.
        wait_until(lambda: ask_prometheus('weir_credential_misuses_total{credential="api"}'))
        weir.policy(allow=["api.test", HOST], credentials=[credential("api.test")])
        weir.shell(f'curl -sS -H "Authorization: Bearer $TOKEN" https://api.test/ https://{HOST}/',
                   env=HOST_ENV).ok()
        wait_until(lambda: ask_prometheus(ends("finished")) == [3])
        for query in queries("prometheus"):
            values = ask_prometheus(query)
            assert values and all(value >= 0 for value in values), query
        for selector in re.findall(r"weir_\w+(?:{.*?})?",
                                   (GRAFANA / "prometheus/alerts.yaml").read_text()):
            assert ask_prometheus(selector), selector
        idler.remove()


def test_history_is_not_counted_but_the_living_are(weir, serve, origin):
    weir.allow("api.test")
    weir.run("curl", "-fsS", "https://api.test/hello").ok()
    run = weir.shell("while curl -sS https://api.test/hello; do read go; done", background=True)
    run.expect("hello")
    wait_until(lambda: run.records("response"))
    service = serve()
    assert once(RUNNING, 1)[ALLOWED] == 0
    run.send("\n")
    run.expect("hello")
    run.process.kill()
    samples = once(ends("killed"), 1)
    assert (samples[ALLOWED], samples[RUNNING], samples[ends("finished")]) == (1, 0, 0)
    service.create().call("POST", "/pause").ok()
    assert once(PAUSED, 1)[RUNNING] == 0


def test_what_a_collector_lacks_is_counted(serve):
    box = serve("--otlp", "http://127.0.0.1:1").create()
    wait_until(lambda: scrape()['weir_otlp_unsent_records{signal="logs"}'] > 0)
    box.remove()
    samples = once('weir_otlp_unsent_logs{signal="logs"}', 1)
    assert samples['weir_otlp_unsent_records{signal="logs"}'] == 0


def test_bad_scrapers_keep_nobody_out_and_no_sandbox_gets_in(weir, serve):
    service = serve()
    with contextlib.ExitStack() as stack:
        def send(request):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", PORT)))
            client.sendall(request)
            return client

        for request, status in [(b"GET / HTTP/1.1\r\n\r\n", b"404"), (b"\0\xff\r\n\r\n", b"400"),
                                (b"PUT /metrics HTTP/1.1\r\n\r\n", b"405"), (b"x" * 8192, b"431")]:
            assert send(request).recv(100).split()[1] == status
        slow = [send(b"GET /met") for _ in range(100)]
        assert scrape()[RUNNING] == 0
        with contextlib.suppress(ConnectionResetError):
            assert slow[0].recv(1) == b""

        weir.policy(allow=[{"host": "*", "ports": [PORT]}])
        tried = service.create().shell(f"""
            curl -s http://127.0.0.1:{PORT}/metrics
            curl -s http://loopback.api.test:{PORT}/metrics""")
        assert "own_address" in tried.stdout and "weir_build_info" not in tried.stdout
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", PORT))


def test_what_scrapers_reach_may_read_files_and_has_no_other_capability(serve):
    service = serve()
    scrape()
    statuses = [Path(f"/proc/{pid}/status").read_text()
                for pid in descendants(service.run.process.pid)]
    held = [int(re.search(r"CapPrm:\t(\w+)", status)[1], 16)
            for status in statuses if "weir-metrics" in status]
    assert held in ([0, 0], [4, 4])


def test_an_address_that_cannot_be_used_stops_the_service(weir):
    for address in "", "0", "65536", ":9464", "localhost:9464", "::1:9464", "127.0.0.1":
        run = weir("serve", f"--metrics={address}")
        assert run.status == 2 and "--metrics" in run.stderr, address
    with socket.create_server(("::1", PORT), family=socket.AF_INET6):
        run = weir("serve", "--metrics", f"[::1]:{PORT}")
    assert run.status == 1 and "cannot serve metrics on port" in run.stderr


def test_every_reason_has_a_series_and_every_metric_is_documented(serve):
    serve()
    text = page()
    code = "".join((CHECKOUT / "src" / path).read_text()
                   for path in ("policy/reason.c", "proxy/failure.c"))
    assert set(re.findall(r'const Reason \w+ = {\s*"(\w+)"', code)) | {"other"} == \
        set(re.findall(r'reason="(\w+)"', text))
    assert len(scrape()) == 273
    manual = (CHECKOUT / "docs/reference/telemetry.md").read_text()
    assert re.findall(r"^\| `(weir_\w+)`", manual, re.M) == re.findall(r"# TYPE (\w+)", text)
