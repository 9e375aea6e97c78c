"""What weir wrote in format 1 is in tests/formats/1, and every later weir must still read it."""

import collections
import gzip
import hashlib
import json
import re
import shutil

import pytest

from lab import CHECKOUT, parse_records
from test_oauth import SECRET, Issuer

KEPT = CHECKOUT / "tests/formats/1"
KEY, STATE, POLICY = KEPT / "key.pem", KEPT / "state", KEPT / "policy/policy.yaml"
PARENT, FORK, SNAPSHOT = "9b766296b142", "b7053ce9ac12", "snap-78647b95ab6f"
PLACEHOLDER = "weir_placeholder_de0d5733c782e04ae55133e2290bd1a8"
RECORDS = {
    "attribution": 8, "command.end": 4, "command.output": 4, "command.start": 4, "connect": 6,
    "connect.end": 1, "copy": 1, "credential": 2, "dns": 12, "llm": 1, "package": 1, "packet": 1,
    "policy": 2, "port": 2, "process": 12, "request": 5, "response": 4, "sandbox.end": 2,
    "sandbox.pause": 1, "sandbox.resume": 1, "sandbox.start": 2, "seal": 5, "snapshot": 1,
    "token": 2,
}


def test_the_fixtures_are_as_they_were_made():
    """If another test here fails, mend weir. A new format gets a new folder beside this one."""
    digest = hashlib.sha256()
    for file in sorted(path for path in KEPT.rglob("*") if path.is_file()):
        digest.update(f"{file.relative_to(KEPT)}\0".encode())
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    assert digest.hexdigest() == "708b03bc706c8b7d0ea4ce03e677a434f62e6d5e705da62962a59099866639e4"


def shown(weir, *options):
    return parse_records(weir("log", "show", "--json", STATE, *options).ok().stdout.splitlines())


def test_the_log_verifies(weir):
    assert weir("log", "verify", "--key", KEY, STATE).ok().stdout == \
        "ok: 2 logs intact (84 records), 1 pruned; the ledger is intact; key db4ac50bf632c3d7\n"


def test_the_log_is_shown_and_linked(weir):
    assert collections.Counter(record.type for record in shown(weir)) == RECORDS
    assert [(r.host, r.path, r.verdict, r.command, r.get("tool_call_id"), r.get("credential"))
            for r in shown(weir, "--type", "request")] == [
        ("scripted.api.test", "/v1/messages", "allow", 1, "outer", None),
        ("api.test", "/hello", "allow", 1, "outer", None),
        ("registry.test", "/left/-/left-1.0.0.tgz", "allow", 2, None, None),
        ("api.test", "/orders", "allow", 2, None, "orders"),
        ("outsider.test", "/x", "deny", 3, None, None)]
    timeline = weir("log", "show", STATE).ok().stdout
    for line in ["#3 curl[17] GET https://outsider.test/x  not_allowed", "#3 status 3 after 1.1 s",
                 "anthropic lab-model-1, 120 tokens in (100 cached), 30 out",
                 "udp packet to 198.51.100.66:9", f"forked from {PARENT} at its record 70"]:
        assert line in timeline


def test_the_report_holds_the_log(weir):
    page = weir("log", "report", "--key", KEY, STATE).ok().stdout
    logs = re.findall(r'<script type="application/jsonl" class="log">\n(.*?)</script>', page, re.S)
    lines = parse_records(line for log in logs for line in log.splitlines())
    assert collections.Counter(line.record.type for line in lines) == RECORDS


def test_a_fork_inherits_its_parents_downloads(weir):
    document = json.loads(weir("log", "sbom", "--key", KEY, "--sandbox", FORK, STATE).ok().stdout)
    assert [(item["purl"], item["hashes"][0]["content"]) for item in document["components"]] == [
        ("pkg:npm/left@1.0.0", hashlib.sha256(b"the published bytes").hexdigest())]


def test_the_logged_policy_is_replayed(weir):
    weir.policy(allow=["outsider.test"])
    run = weir("policy", "replay", weir.policy_file, "--state", STATE)
    assert run.status == 1 and "outsider.test" in run.stdout and "api.test" in run.stdout, run


def test_the_policy_is_valid_and_passes_its_tests(weir):
    weir("policy", "check", POLICY).ok()
    weir("policy", "check", POLICY, "--floor", POLICY.with_name("floor.yaml")).ok()
    assert weir("policy", "test", POLICY).ok().stdout == "5 passed, 0 failed\n"


@pytest.mark.parametrize("question, reason", [
    ("GET https://included.example.com/", None),
    ("GET https://npm.example.com/listed/-/listed-1.0.0.tgz --age 4d", None),
    ("tcp://db.example.com:5432 --resolves-to 10.1.2.3", None),
    ("tcp://db.example.com:5432 --resolves-to 10.1.3.3", "internal_address"),
    ("GET http://api.example.com/v1/x", "tls_required"),
    ("POST https://api.example.com/v1/admin/x", "denied"),
    ("PUT https://a.docs.example.com/", "method_not_allowed"),
    ("pkg:npm/banned@1.0.0 --age 4d", "package_denied"),
    ("pkg:npm/harmful@1.0.0 --age 4d", "malware"),
    ("pkg:npm/other@1.0.0 --age 4d", "package_not_listed"),
    ("pkg:pypi/other@1.0.0 --age 4d", "package_not_allowed"),
])
def test_the_policy_means_what_it_meant(weir, question, reason):
    run = weir("policy", "explain", "--json", "--policy", POLICY, *question.split())
    answer = json.loads(run.stdout)
    assert (run.status, answer.get("reason")) == (1 if reason else 0, reason), run


def lay_snapshot(weir, service, **changes):
    """The fixture holds neither a machine's files nor a CA's key, so a new snapshot lends them."""
    new = service.create().call("POST", "/snapshots").ok().json["id"]
    folder = (weir.state / "snapshots" / new).rename(weir.state / "snapshots" / SNAPSHOT)
    lent, kept = (json.loads((place / "snapshot.json").read_text())
                  for place in (folder, KEPT / "snapshot"))
    kept["identity"]["authority"] = lent["identity"]["authority"]
    (folder / "snapshot.json").write_text(json.dumps({**kept, **changes}))
    (folder / "budgets").unlink()
    (folder / "budgets").write_bytes(gzip.decompress((KEPT / "snapshot/budgets.gz").read_bytes()))


def test_the_snapshot_is_listed_and_forked(weir, service, scripted):
    scripted(Issuer(), port=8443)
    lay_snapshot(weir, service)
    assert service.call("GET", "/v1/snapshots").ok().json["snapshots"] == [{
        "id": SNAPSHOT, "sandbox": PARENT, "isolation": "namespace", "memory": False,
        "created": "2026-12-25T18:02:42.875438Z", "size": 1499136,
        "labels": {"stage": "installed"}}]

    fork = weir("sandbox", "create", "--snapshot", SNAPSHOT, env={"CLIENT_SECRET": SECRET})
    run = weir("sandbox", "exec", fork.ok().stdout.strip(), "--", "sh", "-c", """
        echo $STAGE $TOKEN $(getent hosts dual.api.test)
        for try in 1 2 3; do curl -so /dev/null -w '%{http_code} ' https://api.test/hello; done""")
    # Its parent had made two of the four requests in the budget.
    assert run.ok().stdout == f"one {PLACEHOLDER} 198.18.0.5 dual.api.test\n200 200 403 "
    [start] = weir.records("sandbox.start", parent=PARENT)
    assert (start.parent_seq, start.labels) == (70, {"team": "payments"})


def test_a_later_snapshot_is_refused(weir, service):
    lay_snapshot(weir, service, format=2)
    run = weir("sandbox", "create", "--snapshot", SNAPSHOT)
    assert run.status != 0 and "format 2, which needs a later weir" in run.stderr, run


def test_a_later_policy_is_refused(weir):
    run = weir("policy", "check", weir.policy(version=2))
    assert run.status == 1 and "this weir reads only `version: 1`" in run.stderr, run


def lay_later(weir, name):
    file = shutil.copytree(STATE, weir.state) / name
    file.write_text(file.read_text().replace('{"v":1,', '{"v":2,'))
    return file


@pytest.mark.parametrize("command", [
    f"log verify --key {KEY}", "log show", "log export", f"log report --key {KEY}",
    f"log sbom --key {KEY} --sandbox {FORK}", "policy learn", f"policy replay {POLICY}"],
    ids=lambda command: command.split()[1])
def test_a_later_log_is_refused(weir, command):
    lay_later(weir, f"logs/{FORK}.jsonl")
    run = weir(*command.split())
    assert run.status != 0 and "later weir" in run.stdout + run.stderr, run
    assert "cat note" not in run.stdout


def test_a_later_ledger_is_not_added_to(weir):
    ledger = lay_later(weir, "ledger.jsonl")
    before = ledger.read_bytes()
    run = weir("log", "verify", "--key", KEY)
    assert run.status == 1 and "from a later weir" in run.stdout, run
    weir("log", "key", "--new", "new.key").ok()
    run = weir.run("true", env={"WEIR_SIGNING_KEY_FILE": "new.key"})
    assert run.status == 125 and "it has format 2, so use a later weir" in run.stderr, run
    assert ledger.read_bytes() == before
