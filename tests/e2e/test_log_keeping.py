"""Rotation, pruning, shared keys, and verifying somewhere else."""
import json
import re
import shutil
import subprocess

import pytest

REQUESTS = """
    import http.client, sys
    for i in range(30):
        connection = http.client.HTTPConnection("refused.test")
        connection.request("GET", f"/{i}")
        assert connection.getresponse().status == 403
    print("asked")
    sys.stdin.read()
"""


def shown(weir):
    return [json.loads(line) for line in weir("log", "show", "--json").ok().stdout.splitlines()]


def new_key(weir, name):
    private = weir.workspace / f"{name}.key"
    return private, weir.write(f"{name}.pem", weir("log", "key", "--new", private).ok().stdout)


def test_a_log_rotates_and_is_pruned_while_it_is_written(weir):
    weir.policy(limits={"log_part": "4K"})
    run = weir.python(REQUESTS, background=True)
    run.expect("asked")
    parts = sorted(run.log.with_suffix(".parts").iterdir())
    assert len(parts) >= 3
    for part in [run.log, *parts[:-1]]:
        assert json.loads(part.read_text().splitlines()[-1])["type"] == "seal"
    records = shown(weir)
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))

    assert "would remove" in weir("log", "prune", "--max-size", "0", "--dry-run").ok().stdout
    assert parts[0].exists()
    said = weir("log", "prune", "--max-size", "0", "--force").ok().stdout
    assert "records up to seq" in said and "it is being written" in said
    assert not parts[0].exists()
    run.wait().ok()

    assert "earlier records were pruned" in weir("log", "verify").ok().stdout
    types = [record["type"] for record in shown(weir)]
    assert types[:2] == ["sandbox.start", "policy"] and types[-2:] == ["sandbox.end", "seal"]
    assert "the start of its log was pruned" in weir("log", "sbom").ok().stderr
    replayed = weir("policy", "replay", weir.write("empty.yaml", "version: 1"))
    assert replayed.status == 1 and "(1 cut, damaged or pruned)" in replayed.stdout
    assert "records 3 to " in replayed.stderr and "whether they were pruned" in replayed.stderr

    assert weir("log", "prune").status == 2
    assert "removed 0 logs" in weir("log", "prune", "--older-than", "1h").ok().stdout
    assert "the whole log" in weir("log", "prune", "--older-than", "0s").ok().stdout
    assert not any((weir.state / "logs").iterdir())
    assert "1 pruned" in weir("log", "verify").ok().stdout


def test_a_shared_key_reaches_no_guest_child_or_state_folder(weir):
    private, public = new_key(weir, "ci")
    pem = private.read_text()
    secret = pem.splitlines()[1]
    assert private.stat().st_mode & 0o777 == 0o600
    assert weir("log", "key", "--new", private).status == 2 and private.read_text() == pem

    seen = weir.folder / "seen"
    script = f"(env; cat /proc/$PPID/environ) >{seen}; echo t0ken-t0ken"
    weir.policy(allow=[{"host": "api.test"}], credentials=[{
        "name": "api", "env": "API", "header": "Authorization: Bearer {}",
        "from": {"command": ["sh", "-c", script]},
        "scope": [{"host": "api.test"}]}])
    run = weir.shell("env", env={"WEIR_SIGNING_KEY": pem, "OTHER": "kept"}).ok()
    assert "OTHER=kept" in seen.read_text() and secret not in seen.read_text() + run.stdout
    run = weir.shell("cat ci.key ci.pem", env={"WEIR_SIGNING_KEY_FILE": "ci.key"})
    assert public.read_text() in run.stdout and secret not in run.stdout

    for options in ["--env", f"COPY={pem}"], ["--env", "WEIR_SIGNING_KEY"]:
        run = weir.run("env", options=options, env={"WEIR_SIGNING_KEY": pem})
        assert run.status == 125 and secret not in run.stdout + run.stderr

    files = [path for path in weir.state.rglob("*") if path.is_file()]
    assert not any(secret.encode() in path.read_bytes() for path in files)
    assert "2 logs intact" in weir("log", "verify", "--key", public).ok().stdout


def test_a_folder_keeps_one_key(weir):
    first, public = new_key(weir, "first")
    second, _ = new_key(weir, "second")
    weir.run("true", env={"WEIR_SIGNING_KEY_FILE": str(first)}).ok()
    for env, cause in [({"WEIR_SIGNING_KEY_FILE": str(second)}, "a state folder keeps one key"),
                       ({}, "has logs, but not the key that signed them"),
                       ({"WEIR_SIGNING_KEY": ""}, "WEIR_SIGNING_KEY is empty"),
                       ({"WEIR_SIGNING_KEY_FILE": str(public)}, "not a private key")]:
        run = weir.run("true", env=env)
        assert run.status == 125 and cause in run.stderr, run
    assert "ok: 1 log intact" in weir("log", "verify", "--key", public).ok().stdout


@pytest.mark.parametrize("user", ["ordinary"])
def test_copied_folders_verify_elsewhere(weir, user):
    keys = {name: new_key(weir, name) for name in ["ci", "other"]}
    copies = []
    for index, name in enumerate(["ci", "ci", "other"]):
        weir.run("true", env={"WEIR_SIGNING_KEY": keys[name][0].read_text()}).ok()
        copies.append(weir.folder / f"run{index}")
        shutil.copytree(weir.state / "logs", copies[-1] / "logs")
        shutil.copy(weir.state / "ledger.jsonl", copies[-1])
        subprocess.run(["chmod", "-R", "a=rX", copies[-1]], check=True)
        shutil.rmtree(weir.state)
    ci, other = keys["ci"][1], keys["other"][1]

    assert "ok: 3 of 3" in weir("log", "verify", "--key", ci, "--key", other, *copies).ok().stdout
    both = weir.write("both.pem", ci.read_text() + other.read_text())
    weir("log", "verify", "--key", both, *copies).ok()
    run = weir("log", "verify", "--key", ci, *copies, weir.folder / "none")
    verdicts = [line.split(":")[0] for line in run.stdout.splitlines() if "DAMAGED" not in line]
    assert run.status == 1 and verdicts == ["ok", "ok", "FAILED", "FAILED", "FAILED"]
    assert "--key" in weir("log", "verify", copies[0]).stderr
    assert not weir.state.exists()

    pem = ci.read_text()
    for saved in [pem.replace("\n", "\r\n"), "\ufeff" + pem, pem.rstrip(), "\n" + pem + "\n\n"]:
        weir("log", "verify", "--key", weir.write("saved.pem", saved), copies[0]).ok()


def test_the_disk_gets_a_log_and_its_ledger_in_an_order_that_survives_a_power_cut(weir):
    calls, program = weir.folder / "calls", weir.program
    weir.program = "strace"
    weir("-o", calls, "-y", "-e", "trace=write,fdatasync", program, "run", "--policy",
         weir.policy_file, "--isolation", "namespace", "--", "true",
         env={"LSAN_OPTIONS": "detect_leaks=0"}).ok()  # which cannot work under strace
    steps = [f"{call} {file}" for call, file in re.findall(
        r"^(\w+)\(\d+<[^>]*/(log|ledger)(?:s/\w+)?\.jsonl>", calls.read_text(), re.M)]
    entry = ["write log", "fdatasync log", "write ledger", "fdatasync ledger"]
    assert steps[:4] == entry == steps[-4:] and steps.count("write ledger") == 2
