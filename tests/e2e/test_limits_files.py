"""Limits on what weir reads from files and writes to them: the last that passes, and the next."""

import json
import os
import socket
import tarfile

import pytest

from images import entry, pack
from test_image import Layout, folder, run_in
from test_sandbox_cli import Made

KIB, MIB = 1 << 10, 1 << 20
NPM = {"kind": "npm", "url": "https://registry.test"}


def check(weir, policy):
    return weir("policy", "check", weir.policy(policy))


def policy_of_size(weir, size):
    return check(weir, "version: 1\n".ljust(size, "#"))


def includes_of_size(weir, size):
    first = "version: 1\ninclude: [other.yaml]\n"
    weir.write(weir.folder / "other.yaml", "version: 1\n".ljust(size - len(first), "#"))
    return check(weir, first)


def policy_of_files(weir, count):
    others = [str(weir.write(f"{n}.yaml", "version: 1")) for n in range(count - 1)]
    return check(weir, {"include": others})


def nested_policy(weir, depth):
    return check(weir, "version: 1\nx-deep: " + "[" * (depth - 1) + "]" * (depth - 1))


def package_pattern(weir, size):
    return check(weir, {"packages": {"deny": ["pkg:npm/a@1.0.0 ||".ljust(size - 5) + "2.0.0"]}})


def lock_file(weir, size):
    lock = weir.write("package-lock.json", '{"lockfileVersion": 3, "packages": {}}'.ljust(size))
    return check(weir, {"registries": [NPM], "packages": {"only": [str(lock)]}})


def advisory(weir, size):
    record = weir.write("osv/a.json", json.dumps({"id": "MAL-1", "affected": [
        {"package": {"ecosystem": "npm", "name": "a"}, "versions": ["1.0.0"]}]}).ljust(size))
    return check(weir, {"registries": [NPM], "packages": {"advisories": [str(record.parent)]}})


def secret(weir, size):
    weir.write(weir.folder / "token", "s" * size)
    weir.policy(credentials=[{"name": "key", "from": {"file": "token"}, "header": "Key: {}",
                              "scope": ["api.test"]}])
    return weir.run("true")


def tool_call_id(weir, size):
    return weir.run("true", options=["--tool-call-id", "c" * size])


def imported(weir, kind, text):
    return weir("policy", "import", "--from", kind, weir.write("source.json", text))


def import_of_size(weir, size):
    return imported(weir, "vercel", '{"allow": ["a.test"]}'.ljust(size))


def import_of_items(weir, count):
    return imported(weir, "vercel", json.dumps({"allow": [f"h{n}.test" for n in range(count)]}))


def import_of_rules(weir, count):
    """Three domains, and their rules."""
    rules = {f"h{n}.test": [{}] * len(range(n, count - 3, 3)) for n in range(3)}
    return imported(weir, "vercel", json.dumps({"allow": rules}))


def import_of_headers(weir, count):
    rules = {f"h{n}.test": [{"transform": [{"headers": {"X-Key": f"secret-{n}"}}]}]
             for n in range(count)}
    return imported(weir, "vercel", json.dumps({"allow": rules}))


@pytest.mark.parametrize("attempt, most, refusal", [
    (policy_of_size, 16 * MIB, "larger than the limit"),
    (includes_of_size, 16 * MIB, "larger than the limit of 16 MiB"),
    (policy_of_files, 256, "may have 256 files"),
    (nested_policy, 64, "limit of 64"),
    (package_pattern, 4096, "at most 4096 bytes"),
    (lock_file, 16 * MIB, "larger than the limit"),
    (advisory, 32 * MIB, "larger than the limit"),
    (secret, 16 * KIB, "longer than the limit"),
    (tool_call_id, 256, "longer than 256 bytes"),
    (import_of_size, MIB, "larger than the limit"),
    (import_of_items, 4096, "limit of 4096 items"),
    (import_of_rules, 8192, "limit of 8192 rules"),
    (import_of_headers, 256, "limit of 256 headers"),
])
def test_an_input_just_over_its_limit_is_refused(weir, attempt, most, refusal):
    attempt(weir, most).ok()
    over = attempt(weir, most + 1)
    assert over.status in (1, 125) and refusal in over.stdout + over.stderr


def test_mistakes_past_200_are_counted(weir):
    for count, rest in (200, []), (201, ["and 1 more"]):
        run = check(weir, {"allow": [{"host": "a..test"}] * count})
        said = run.stdout + run.stderr
        assert said.count("policy.yaml:") == 200
        assert [text for text in ["and 1 more"] if text in said] == rest


def naming(path):
    return [{"include": [path]}, {"upstream": {"ca": path}},
            {"registries": [NPM], "packages": {"only": [path]}},
            {"registries": [NPM], "packages": {"advisories": [path]}}]


def test_a_pipe_or_a_device_that_a_policy_names_holds_nothing_up(weir, service):
    box = service.create()
    os.mkfifo(weir.workspace / "package-lock.json")
    for keys in naming(str(weir.workspace / "package-lock.json")) + naming("/dev/ptmx"):
        run = check(weir, keys)
        assert run.status == 1 and "not a regular file" in run.stdout + run.stderr
        reply = box.call("PUT", "/policy", {"policy_file": weir.policy_file})
        assert reply.status in (400, 422) and "not a regular file" in reply.json["error"]["message"]
    box.exec("true").ok()


def test_a_floor_that_is_given_may_be_a_pipe(weir):
    weir.allow("api.test")
    for floor, status in ("version: 1", 0), ("{version: 1, deny: [api.test]}", 1):
        assert weir("policy", "explain", "--policy", weir.policy_file, "--floor", "/dev/stdin",
                    "GET", "https://api.test/", input=floor).status == status


def with_layers(weir, count):
    layout = Layout(weir)
    layer = layout.blob(pack(None, entry("file")))
    manifest = json.loads(layout.file(layout.manifest()).read_text())
    return layout.index(layout.blob({**manifest, "layers": [layer] * count}))


def with_indexes(weir, count):
    layout = Layout(weir)
    inner = layout.manifest(pack(None, entry("file")))
    for _ in range(count - 1):
        inner = layout.blob({"manifests": [inner]})
    return layout.index(inner)


def with_index_of(weir, size):
    index = with_indexes(weir, 1) / "index.json"
    return weir.write(index, index.read_text().ljust(size)).parent


def with_variables(weir, size):
    layout = Layout(weir)
    variables = [f"V{n}=".ljust(KIB - 1, "x") for n in range(MIB // KIB)]
    variables[0] += "x" * (size - MIB)
    return layout.index(layout.manifest(pack(None, entry("file")), env=variables))


def with_depth(_weir, depth):
    return pack(None, entry("file"), folder("/".join("d" * depth)))


def with_path(_weir, size):
    return pack(None, entry("file"), entry(("d" * 199 + "/") * 20 + "f" * (size - 4000)))


def with_holes(_weir, size):
    sparse = {"GNU.sparse.size": str(size), "GNU.sparse.map": f"{size},0"}
    return pack(None, entry("hole", pax_headers=sparse))


@pytest.mark.parametrize("make, most, refusal", [
    (with_layers, 1024, "more than 1024 layers"),
    (with_indexes, 8, "more than 8 deep"),
    (with_index_of, 4 * MIB, "larger than the limit"),
    (with_variables, MIB, "larger than the limit"),
    (with_depth, 256, "more than 256 deep"),
    (with_path, 4095, "longer than 4095 bytes"),
    (with_holes, 64 << 30, "add up to more than 64 GiB"),
])
def test_an_image_just_over_a_limit_is_refused(weir, make, most, refusal):
    assert run_in(weir, make(weir, most)).status == 127  # the sandbox starts, and has no shell
    over = run_in(weir, make(weir, most + 1))
    assert over.status == 125 and refusal in over.stderr


def test_a_copy_out_of_a_sandbox_has_limits(weir, service):
    made = Made(weir)
    made.shell("""head -c 1000000 /dev/zero > file; mkdir many; (cd many; touch $(seq 300))
                  mkdir -p deep/$(printf 'd/%.0s' $(seq 200))""").ok()
    archive = len(made.cp(":file", "-").ok().output)
    made.cp(":file", "-", "--max-size", str(archive)).ok()
    made.cp(":file", "kept", "--max-size", "1M").ok()
    made.cp(":many", "kept-many", "--max-size", "2M").ok()
    for source, target, size in [(":file", "-", archive - 1), (":file", "lost", 1000000),
                                 (":many", "lost", "1M")]:
        run = made.cp(source, target, "--max-size", str(size))
        assert run.status == 1 and "raise --max-size" in run.stderr and len(run.output) < archive
    assert sorted(os.listdir(weir.workspace)) == ["kept", "kept-many"]
    assert made.cp(":file", "lost", "--max-size", "much").status == 2

    made.cp(":deep/d", "deep").ok()
    assert "more than 200 deep" in made.cp(":deep", "deeper").stderr


def test_no_tar_from_a_guest_fills_the_callers_disk(weir):
    """The test plays the service, to send what no honest agent would."""
    weir.write(weir.folder / "state/made", "")
    top = entry("dir", type=tarfile.DIRTYPE)

    def copy(listener, start, rest, *options):
        run = weir("sandbox", "cp", "--state", weir.folder / "state", *options, "a:dir", "out",
                   background=True)
        with listener.accept()[0] as caller:
            caller.recv(4096)
            length = len(start) + 64 * len(rest)
            try:
                caller.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % length + start)
                for _ in range(64):
                    caller.sendall(rest)
            except ConnectionError:
                return run.wait(), "hung up"
            return run.wait(), "read"

    def with_hole(size):
        return pack(None, top, entry("dir/hole", pax_headers={
            "GNU.sparse.size": str(size), "GNU.sparse.map": f"{size},0"}))

    with socket.create_server(str(weir.folder / "state/api.sock"), family=socket.AF_UNIX) as api:
        run, _ = copy(api, with_hole((4 << 30) + 1), b"")
        assert run.status == 1 and "more than 4 GiB; if that is meant, raise" in run.stderr
        for start, rest in [(pack(None, top), bytes(MIB)),
                            (top[0].tobuf(), top[0].tobuf() * 2048),
                            (entry("dir/large", size=1 << 40)[0].tobuf(), bytes(MIB))]:
            run, ending = copy(api, start, rest, "--max-size", "2M")
            assert (run.status, ending) == (1, "hung up") and "--max-size" in run.stderr
        assert os.listdir(weir.workspace) == []
        copy(api, with_hole(4 << 30), b"")[0].ok()
    assert (weir.workspace / "out/hole").stat().st_size == 4 << 30
