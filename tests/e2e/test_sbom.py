"""`weir log sbom`, and the traces and purls by which the log is searched."""

import hashlib
import json
import subprocess

from clients import UNPACKED
from sbom import sbom

TRACE = "4bf0a1b2c3d4e5f60718293a4b5c6d7e"
TRACEPARENT = f"00-{TRACE}-0123456789abcdef-01"
POOL = "https://registry.test/sbom"
VALIDATE = """
    const {Validation, Spec} = require("@cyclonedx/cyclonedx-library");
    new Validation.JsonStrictValidator(Spec.Version.v1dot6)
        .validate(require("fs").readFileSync(0, "utf8"))
        .then(errors => console.log(JSON.stringify(errors)));
"""


def complaints(document):
    return json.loads(subprocess.check_output(["node", "-e", VALIDATE], input=document, text=True,
                                              cwd=UNPACKED / "cyclonedx"))


def download(weir, origin, *paths, **settings):
    weir.policy(registries=[{"kind": "apt", "url": POOL}],
                packages={"deny": ["pkg:deb/debian/denied"]})
    for path in paths:
        if "absent" not in path:
            origin.serve(f"/sbom/{path}", path)
    return weir.run("curl", "-sS", *(f"{POOL}/{path}" for path in paths), **settings).ok()


def names(document):
    return [component["name"] for component in json.loads(document)["components"]]


def test_the_sbom_is_valid_and_says_when_its_log_is_not(weir, origin):
    download(weir, origin, "earlier_1_all.deb")
    run = download(weir, origin, "z_1_all.deb", "g++_1~a_all.deb", "z_1_all.deb",
                   "other/z_1_all.deb", "denied_1_all.deb", "absent_1_all.deb")
    latest = weir("log", "sbom").ok()
    assert latest.stderr == "" and json.loads(latest.stdout) == sbom(weir, run)
    assert names(latest.stdout) == ["g++", "z", "z"]
    purl = "pkg:deb/debian/g%2B%2B@1~a?arch=all"
    assert sbom(weir, run)["components"][0] == {
        "bom-ref": purl, "purl": purl, "type": "library", "group": "debian", "name": "g++",
        "version": "1~a",
        "hashes": [{"alg": "SHA-256", "content": hashlib.sha256(b"g++_1~a_all.deb").hexdigest()}]}
    assert len({component["bom-ref"] for component in sbom(weir, run)["components"]}) == 3
    assert complaints(latest.stdout) is None
    assert complaints(latest.stdout.replace("SHA-256", "SHA-255"))

    run.log.write_text(run.log.read_text().replace("debian/z@", "debian/y@"))
    damaged = weir("log", "sbom")
    assert damaged.status == 1 and "may be incomplete" in damaged.stderr
    assert json.loads(damaged.stdout)["compositions"] == [{"aggregate": "incomplete"}]
    assert complaints(damaged.stdout) is None


def test_a_trace_spans_sandboxes_and_a_malformed_one_starts_anew(weir, origin):
    first = download(weir, origin, "a_1_all.deb", options=["--traceparent", TRACEPARENT],
                     env={"TRACEPARENT": "overridden"})
    apart = download(weir, origin, "b_1_all.deb", env={"TRACEPARENT": TRACEPARENT[:-1]})
    download(weir, origin, "c_1_all.deb", "denied_1_all.deb", env={"TRACEPARENT": TRACEPARENT})
    [start] = apart.records("command.start")
    assert f"starting the new trace {start.trace_id}" in apart.stderr
    assert "new trace" not in first.stderr

    assert names(weir("log", "sbom", "--trace", TRACE).ok().stdout) == ["a", "c"]
    assert names(weir("log", "sbom", "--trace", start.trace_id).ok().stdout) == ["b"]

    def shown(*options):
        return [json.loads(line)
                for line in weir("log", "show", "--json", *options).ok().stdout.splitlines()]

    requests = shown("--trace", TRACEPARENT, "--type=request")
    assert [(r["path"], r["trace_id"]) for r in requests] == \
        [(f"/sbom/{name}_1_all.deb", TRACE) for name in ("a", "c", "denied")]
    assert sorted(r["type"] for r in shown("--purl", "pkg:deb/debian/b@<2")) == \
        ["package", "request", "response"]
    assert shown("--purl", "pkg:deb/debian/b@>=2") == []
    for misuse in (["sbom", "--trace", "1" * 32], ["sbom", "--trace", "x"], ["show", "--purl", "b"],
                   ["sbom", "--sandbox", "absent"],
                   ["sbom", "--trace", TRACE, "--sandbox", first.log.stem]):
        run = weir("log", *misuse)
        assert (run.status, run.stdout) == (2, "")


def test_a_key_from_a_pipe_serves_every_folder(weir):
    weir.run("true").ok()
    empty = weir.folder / "empty"
    empty.mkdir()
    weir("log", "sbom", "--key", "/dev/stdin", weir.state, empty,
         input=weir("log", "key").ok().stdout).ok()
