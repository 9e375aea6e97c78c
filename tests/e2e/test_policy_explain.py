"""`policy explain` and `policy test` as commands, and the policies in examples/."""

import json

import junitparser
import pytest

from lab import CHECKOUT

EXAMPLES = sorted(set((CHECKOUT / "examples").glob("*.yaml")) - {CHECKOUT / "examples/floor.yaml"})
NPM = [{"kind": "npm", "url": "https://npm.test/"}]


def explain(weir, *question):
    run = weir("policy", "explain", "--json", "--policy", weir.policy_file, *question)
    answer = json.loads(run.stdout)
    assert run.status == {"allow": 0, "deny": 1}[answer["verdict"]]
    return answer


def test_the_rule_that_explain_prints_lets_that_request_through_and_no_other(weir, origin):
    fetch = 'for path in "a*" ab; do curl -so /dev/null "https://api.test/$path"; done'
    weir.policy("version: 1\n")
    shown = weir("policy", "explain", "--policy", weir.policy_file, "GET", "https://api.test/a*")
    assert shown.status == 1 and "observe mode would let it through" in shown.stdout
    remedy = shown.stdout.split("\n\n")[-1]
    assert explain(weir, "GET", "https://api.test/a*")["remedy"] == remedy
    weir.policy(include=str(weir.write(weir.folder / "remedy.yaml", remedy)))
    run = weir.shell(fetch).ok()
    assert [(record["path"], record["verdict"]) for record in run.records("request")] == \
        [("/a*", "allow"), ("/ab", "deny")]
    assert len(origin.requests()) == 1


def test_a_vulnerability_takes_an_exception_and_malware_none(weir):
    for id, name in ("MAL-1", "evil"), ("GHSA-a", "leaky"):
        weir.write(weir.folder / f"osv/{id}.json", json.dumps({
            "id": id, "database_specific": {"severity": "HIGH"},
            "affected": [{"package": {"ecosystem": "npm", "name": name}, "versions": ["1.0.0"]}]}))
    packages = {"advisories": {"from": ["osv"], "severity": "high"}}
    weir.policy(registries=NPM, packages=packages)
    malware = explain(weir, "pkg:npm/evil@1.0.0")
    assert (malware["reason"], malware["passes_in_observe_mode"]) == ("malware", False)
    assert "no exception for malware" in malware["obstacle"] and "remedy" not in malware
    weir.write(weir.folder / "more.yaml", explain(weir, "pkg:npm/leaky@1.0.0")["remedy"])
    weir.policy(registries=NPM, packages=packages, include="more.yaml")
    allowed = explain(weir, "GET", "https://npm.test/leaky/-/leaky-1.0.0.tgz")
    assert (allowed["verdict"], allowed["purl"]) == ("allow", "pkg:npm/leaky@1.0.0")


def test_explain_tells_what_observe_mode_lets_through(weir):
    weir.policy(mode="observe", deny=["denied.test"])
    assert explain(weir, "GET", "https://api.test/")["enforced"] is False
    assert explain(weir, "GET", "https://denied.test/")["enforced"] is True
    guarded = explain(weir, "--resolves-to", "10.0.0.1", "GET", "https://api.test/")
    assert (guarded["reason"], guarded["enforced"]) == ("internal_address", True)


def run_tests(weir, path):
    report = weir.folder / "report.xml"
    run = weir("policy", "test", "--junit", report, path)
    (suite,) = junitparser.JUnitXml.fromfile(str(report))
    return run, suite


def test_a_failing_test_is_reported_to_people_and_as_junit(weir):
    name = """<b> & "é" ]]>"""
    run, suite = run_tests(weir, weir.write(weir.folder / "a\x1b\uffff<.yaml", f"""\
        version: 1
        allow: [api.test]
        tests:
          - {{request: "GET https://api.test/?a&b", expect: allow}}
          - {{name: '{name}', request: "GET https://api.test/", expect: deny}}
    """))
    assert run.status == 1 and run.stdout.endswith("1 passed, 1 failed\n")
    assert f".yaml:5: {name}\n  expected deny, got allow; the rule is at a\\x1b" in run.stdout
    assert (suite.tests, suite.failures, suite.errors) == (2, 1, 0)
    passed, failed = suite
    assert (passed.name, passed.result) == ("GET https://api.test/?a&b", [])
    assert failed.name == name and failed.result[0].message.endswith("<.yaml:2")


@pytest.mark.parametrize("text, said", [("version: 1\n", "no tests"), ("{", "cannot be loaded")])
def test_tests_that_did_not_run_are_no_pass(weir, text, said):
    run, suite = run_tests(weir, weir.policy(text))
    assert run.status == 1 and said in run.stderr
    assert (suite.tests, suite.errors) == (1, 1)


def test_the_examples_pass_their_tests_with_the_floor_and_without(weir):
    assert len(EXAMPLES) >= 3
    for floor in [], ["--floor", CHECKOUT / "examples/floor.yaml"]:
        for example in EXAMPLES:
            weir("policy", "check", "--strict", *floor, example).ok()
            weir("policy", "test", *floor, example).ok()
