"""`weir policy check` and `weir policy schema`. tests/unit/policy/lint.c has each warning."""

import json
import pathlib
import re

import jsonschema
import pytest
import yaml

DOCS = pathlib.Path(__file__).parents[2] / "docs"
RULE = {"host": "a.test", "ports": [443], "methods": ["get", "POST"], "paths": "/v1/**"}
BUDGET = {"requests": 5, "sent": "1M"}
SOURCE = {"command": ["true"], "refresh": "1m", "timeout": "5s"}
EXCEPT = {"except": [{"purl": "pkg:npm/a", "reason": "Ours."}, "pkg:oci/*"]}
EVERY_KEY = {
    "version": 1, "mode": "enforce", "include": [], "x-anchors": {"any": ["thing"]},
    "registries": [
        "pypi",
        {"kind": "cargo", "url": "https://c.test/", "files": "https://f.test/",
         "mirror": "https://m.test/", "storage": "s.test", "addresses": "10.0.0.0/8",
         "foreign_credentials": True, "budget": BUDGET},
        {"kind": "oci", "url": "https://o.test/", "tokens": "https://t.test/token"},
        {"kind": "go", "url": "https://g.test/", "checksums": "https://sum.test/"},
        {"kind": "git", "url": "https://git.test/a/b", "push": ["refs/heads/a"]},
    ],
    "packages": {
        "allow": "pkg:pypi/*", "deny": [["pkg:pypi/b"]],
        "min_age": {"age": "3d", "except": ["pkg:oci/*", "pkg:golang/*", "pkg:cargo/*"]},
        "advisories": {"from": "osv", "severity": "High", "ignore": ["GHSA-1"], **EXCEPT},
        "only": {"files": ["requirements.txt"], **EXCEPT},
    },
    "allow": [{"host": "model.test", "llm": "openai", "record_prompts": True},
              {**RULE, "tls_only": True, "websocket": True},
              {"host": "db.test", "ports": 5432, "protocol": "tcp"}],
    "deny": [{"host": "b.test", "reason": "No."}, "c.test"],
    "credentials": [
        {"name": "a", "from": {"env": "A"}, "env": "A", "prefix": "sk-", "must_match": "sk-*",
         "header": "X-Key: {}", "basic": True, "query": "key", "scope": RULE, "ttl": "1h",
         "uses": 3, "rate": "60/m"},
        {"name": "b", "from": {"file": "b"}, "scope": "a.test", "aws": {
            "key_id": "AKIA", "session_token": SOURCE, "regions": "eu-west-1", "services": "s3"}},
        {"name": "c", "from": SOURCE, "scope": "a.test", "oauth2": {
            "token_url": "https://login.test/t", "client_id": 7, "scopes": ["a"], "audience": "b",
            "client_secret_in_body": False}},
        {"name": "d", "from": {"env": "D"}, "env": "D", "expose": True},
    ],
    "guard": {"allow_ranges": []},
    "upstream": {"proxy": "http://p.test:3128", "auth": {"env": "P"}, "except": "a.test",
                 "resolve": True, "ca": "ca.pem"},
    "limits": {
        "isolation": "namespace", "budget": BUDGET, "cpus": 2, "disk": "1G", "log_part": "1M",
        **dict.fromkeys(["timeout", "lifetime", "connect", "idle", "idle_timeout"], "10m"),
        **dict.fromkeys(["processes", "connections", "streams", "header_fields"], 100),
        **dict.fromkeys(["memory", "output", "log", "request_head", "path", "body", "buffers"],
                        "64M")},
    "tests": [
        {"name": "a", "request": "GET https://a.test/v1", "expect": "allow", "credential": "a",
         "resolves_to": "8.8.8.8", "websocket": False, "body": False},
        {"package": "pkg:pypi/b@1", "age": "1d", "expect": "deny", "reason": "package_denied"},
    ],
}


def mappings(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from mappings(item)


def keys_of(schema):
    return [pair for part in mappings(schema) for pair in part.get("properties", {}).items()]


def validator(weir, *options):
    schema = json.loads(weir("policy", "schema", *options).ok().stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema)


def test_warnings_fail_only_a_strict_check(weir):
    policy = weir.policy("version: 1\nallow:\n  - a.test\n  - a.test\n")
    run = weir("policy", "check", policy).ok()
    assert re.search(r":4:5: warning: .* at policy.yaml:3; .* \[shadowed_rule\]", run.stderr)
    assert "is valid, with 1 warning" in run.stdout
    assert weir("policy", "check", "--strict", policy).status == 1
    weir("policy", "check", "--strict", "--ignore", "shadowed_rule", policy).ok()


def test_json_covers_every_file_however_broken(weir):
    weir.write("risky.yaml", "version: 1\nmode: observe\n")
    weir.write("broken.yaml", "version: 1\nalow: []\n")
    run = weir("policy", "check", "--json", "risky.yaml", "broken.yaml", 'no "such".yaml')
    assert (run.status, run.stderr) == (1, "")
    assert [[result["valid"], *list(remark.values())[:5]]
            for result in json.loads(run.stdout) for remark in result["remarks"]] == [
        [True, "risky.yaml", 2, 7, "warning", "observe_mode"],
        [False, "broken.yaml", 2, 1, "error", "invalid"],
        [False, 'no "such".yaml', 0, 0, "error", "invalid"]]


def test_the_starter_has_no_warning_and_fits_the_schema(weir):
    starter = weir("policy", "init").ok().stdout
    weir("policy", "check", "--strict", weir.policy(starter)).ok()
    validator(weir).validate(yaml.safe_load(starter))


def test_the_schema_takes_every_key_and_no_misspelt_one(weir):
    schema = validator(weir)
    policy = json.loads(json.dumps(EVERY_KEY))
    schema.validate(policy)
    used = {key for mapping in mappings(policy) for key in mapping}
    assert {name for name, _ in keys_of(schema.schema)} <= used

    del policy["x-anchors"]
    for mapping in list(mappings(policy)):
        mapping["hots"] = "a.test"
        assert not schema.is_valid(policy), mapping
        del mapping["hots"]

    del policy["upstream"]["ca"], policy["packages"]["advisories"]
    weir.write("requirements.txt", "a==1\n")
    weir("policy", "check", weir.write("every.json", json.dumps(policy))).ok()


@pytest.mark.parametrize("keys, is_policy, is_floor", [
    ({"allow": "a.test"}, True, False),
    ({"guard": {"may_open": []}}, False, True),
    ({"deny": None, "packages": {"min_age": "3d"}}, True, True),
    ({"mode": "watch"}, False, False),
    ({"limits": {"timeout": 30}}, False, False),
    ({"deny": {"host": "a.test", "methods": []}}, False, False),
    ({"deny": {"ports": 80}}, False, False),
])
def test_the_schema_agrees_with_the_loader(weir, keys, is_policy, is_floor):
    document = {"version": 1, **keys}
    file = weir.write("some.json", json.dumps(document))
    assert validator(weir).is_valid(document) == is_policy
    assert validator(weir, "--floor").is_valid(document) == is_floor
    assert (weir("policy", "check", file).status == 0) == is_policy
    assert (weir("policy", "check", "--floor", file, weir.policy("version: 1")).status == 0) \
        == is_floor


def test_every_key_is_described_and_documented(weir):
    keys = keys_of(validator(weir).schema) + keys_of(validator(weir, "--floor").schema)
    assert {name for name, key in keys if "description" not in key} == set()
    manual = "".join(page.read_text() for page in DOCS.rglob("*.md"))
    assert {name for name, _ in keys if not re.search(rf"[`.]{name}`|\b{name}:", manual)} == set()
