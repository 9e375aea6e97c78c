"""weir as `cmake --install` and the Debian package leave it. These use the build in build/."""

import gzip
import re
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from driver import PATIENCE
from lab import CHECKOUT
from service import Service

BUILD = CHECKOUT / "build"


def output(*command, **settings):
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **settings)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout + run.stderr


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory(prefix="installed-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def prefix(folder):
    output("cmake", "--install", BUILD, "--prefix", folder / "prefix")
    return folder / "prefix"


@pytest.fixture(scope="module")
def package(folder):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder / "package")
    [file] = (folder / "package").glob("*.deb")
    return file


@pytest.fixture(scope="module")
def unpacked(folder, package):
    output("dpkg-deb", "--extract", package, folder / "unpacked")
    return folder / "unpacked/usr"


@pytest.fixture
def hidden_checkout(prefix, unpacked):
    """The lab's mounts are its own."""
    output("mount", "-t", "tmpfs", "hidden", CHECKOUT)
    yield
    output("umount", "--lazy", CHECKOUT)


def do_the_main_job(weir, origin):
    weir.policy(allow=["api.test"], credentials=[{
        "name": "key", "from": {"env": "SECRET"}, "env": "KEY", "scope": "api.test",
        "header": "Authorization: Bearer {}"}])
    run = weir.shell("""curl -sS -H "Authorization: Bearer $KEY" https://api.test/hello
                        curl -sS https://outsider.test/""", env={"SECRET": "hush-0123456789"}).ok()
    assert run.stdout.startswith("hello\nweir refused GET https://outsider.test/")
    assert [r.authorization for r in origin.requests()] == ["Bearer hush-0123456789"]
    assert [r.verdict for r in run.records("request")] == ["allow", "deny"]
    weir("log", "verify").ok()


@pytest.mark.parametrize("way", ["prefix", "unpacked"])
def test_it_works_without_the_checkout(request, weir, user, origin, way, hidden_checkout):
    weir.program = request.getfixturevalue(way) / "bin/weir"
    do_the_main_job(weir, origin)
    assert "<script" in weir("log", "report").ok().stdout


def test_it_says_how_to_get_the_kernel_and_then_boots_a_microvm(weir, prefix):
    prefix = shutil.copytree(prefix, weir.folder / "prefix")
    weir.program, weir.isolation = prefix / "bin/weir", "microvm"
    run = weir.run("true")
    fetcher, place = re.search(r"no guest kernel: run `(\S+) (\S+)`", run.stderr).groups()
    assert run.status == 125 and Path(fetcher).read_bytes() == \
        (CHECKOUT / "scripts/fetch-kernel").read_bytes()
    shutil.copytree(BUILD / "guest", place)  # which that script filled, outside the lab

    service = Service(weir)
    weir.program.unlink()  # as an upgrade does
    shutil.copy(BUILD / "weir", weir.program)
    weir.allow("api.test")
    assert service.create().exec("curl", "-sS", "https://api.test/hello").ok().stdout == "hello\n"
    service.stop().ok()


def test_the_package_names_what_it_needs_and_what_it_holds(package, unpacked):
    def named(field):
        items = output("dpkg-deb", "--field", package, field).split(",")
        return {item.split()[0] for item in items}

    assert {"libc6", "libssl3", "libpcap0.8", "libnftables1"} <= named("Depends")
    assert {"qemu-system-x86", "squashfs-tools"} <= named("Recommends")
    assert named("Built-Using") == {"libarchive", "glibc", "node-undici"}
    credits = (unpacked / "share/doc/weir/copyright").read_text()
    assert all(f"from {source} (=" in credits for source in named("Built-Using"))
    assert not list(unpacked.parent.rglob("*.wants")), "installing must enable nothing"


@pytest.mark.parametrize("name", ["weir", "weir-agent"])
def test_the_programs_are_hardened(name):
    headers = output("readelf", "--wide", "--segments", "--dynamic", BUILD / name)
    assert re.search(r"FLAGS_1.* NOW PIE", headers) and "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW +0x", headers) and " RWE " not in headers
    assert not re.search("TEXTREL|RPATH|RUNPATH", headers)


@pytest.mark.parametrize("objects", ["proxy", "llhttp", "weir-agent"])
def test_each_part_is_compiled_with_the_checks(objects):
    files = list((BUILD / f"CMakeFiles/{objects}.dir").rglob("*.o"))
    symbols = output("nm", "--undefined-only", *files)
    assert re.search(r"__\w+_chk$", symbols, re.M)
    assert "__stack_chk_fail" in symbols or objects == "llhttp"  # which has no array on its stack
    assert output("readelf", "--notes", *files).count("x86 feature: IBT, SHSTK") == len(files)


@pytest.mark.parametrize("manager", ["system", "user"])
def test_a_unit_starts_the_weir_that_it_came_with(prefix, unpacked, manager):
    def command(root):
        unit = (root / f"lib/systemd/{manager}/weir.service").read_text()
        return re.search("^ExecStart=(.*)", unit, re.M)[1].split()[:3]

    assert command(prefix) == [f"{prefix}/lib/weir/delegate", f"{prefix}/bin/weir", "serve"]
    assert command(unpacked) == ["/usr/lib/weir/delegate", "/usr/bin/weir", "serve"]


def test_the_systems_unit_lets_weir_give_its_devices_to_a_jail(prefix):
    unit = (prefix / "lib/systemd/system/weir.service").read_text()
    assert re.findall("^DeviceAllow=(.*)", unit, re.M) == ["/dev/kvm rwm", "/dev/net/tun rwm"]


@pytest.mark.parametrize("is_abstract", [False, True])
def test_the_service_tells_systemd_when_it_takes_calls(weir, is_abstract):
    path = str(weir.folder / "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0" * is_abstract + path)
        systemd.settimeout(PATIENCE)
        weir("serve", background=True, env={"NOTIFY_SOCKET": "@" * is_abstract + path})
        assert systemd.recv(64) == b"READY=1"
    weir("sandbox", "list").ok()


@pytest.fixture(scope="module")
def commands(prefix):
    """What --help lists under each command: its subcommands and its options."""
    def walk(*words):
        text = output(prefix / "bin/weir", *words, "--help").partition("\nExample:")[0]
        listed = re.findall(r"^  (\S+)", text, re.M)
        yield ("weir", *words), listed
        for word in listed:
            if not word.startswith("-"):
                yield from walk(*words, word)

    found = dict(walk())
    assert "--follow" in found["weir", "log", "show"]
    return found


def rendered(page):
    source = gzip.decompress(page.read_bytes()).decode()
    assert output("mandoc", "-Tlint", "-Wwarning", input=source) == "", page
    return re.sub(".\b", "", output("mandoc", "-Tutf8", "-Owidth=200", input=source))


def test_every_command_has_a_page_with_all_of_its_options(prefix, commands):
    pages = sorted(prefix.glob("share/man/*/*"))
    assert len(pages) == len(commands) + 1
    for words, listed in commands.items():
        name = "-".join(words)
        text = rendered(prefix / f"share/man/man1/{name}.1.gz")
        for word in listed:
            entry = word if word.startswith("-") else rf"{name}-{word}\(1\)"
            assert re.search(rf"^ +{entry}\s", text, re.M), (name, word)
    sources = b"".join(gzip.decompress(page.read_bytes()) for page in pages).decode()
    assert output("groff", "-man", "-Tutf8", "-ww", "-z", input=sources) == ""


def test_the_policys_page_has_its_keys(prefix):
    text = " ".join(rendered(prefix / "share/man/man5/weir-policy.5.gz").split())
    assert "credentials.oauth2.token_url The URL of the token endpoint." in text
    assert re.search(r"allow\.protocol [^V]* Values: http, tcp, tls\.", text)


def test_every_subcommand_and_option_is_offered(prefix, commands, tmp_path):
    """All three shells have the same rows, and fish can be asked without a terminal."""
    files = [next(prefix.glob(f"share/{shell}*/*/*weir*")) for shell in ("bash", "zsh", "fish")]
    assert len({tuple(re.findall(r"^    'weir.*", f.read_text(), re.M)) for f in files}) == 1
    script = "".join(f"echo (complete -C'{' '.join(words)} ' | cut -f1) "
                     f"(complete -C'{' '.join(words)} -' | cut -f1)\n" for words in commands)
    lines = output("fish", "--no-config", "-c", f"source {files[2]}\n{script}", cwd=tmp_path,
                   env={"PATH": f"{prefix}/bin:/usr/bin", "HOME": "/nonexistent"}).splitlines()
    assert [sorted(line.split()) for line in lines[-len(commands):]] == \
        [sorted(listed) for listed in commands.values()]


# What is typed before a tab, and the last word afterwards.
COMPLETIONS = {
    "weir sand": "sandbox",
    "weir log ver": "verify",
    "weir --state log --quiet run --isol": "--isolation",
    "weir --policy log policy expl": "explain",
    "weir run --policy some.": "some.yaml",
    "weir run --policy=some.": "--policy=some.yaml",
    "weir log show --state some": "somewhere",
    "weir run --timeout some.": "some.",
    "weir policy check --strict some.": "some.yaml",
    "weir run -- weir log ver": "verify",
}
SHELLS = {
    "bash": (["--norc"], ". /usr/share/bash-completion/bash_completion"),
    "zsh": (["--no-rcs"], "fpath+={}/share/zsh/site-functions; autoload compinit; compinit -uD"),
    "fish": ([], "set fish_autosuggestion_enabled 0"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_tab_completes(weir, prefix, shell):
    options, set_up = SHELLS[shell]
    weir.write("some.yaml", "")
    weir.write("somewhere/file", "")
    weir.write(weir.home / ".local/share/fish/generated_completions/none", "")  # or fish makes them
    stand_in = weir.write(weir.home / "bin/weir", '#!/bin/sh\nfor last; do :; done; echo "«$last»"')
    stand_in.chmod(0o755)
    weir.program = shell
    run = weir(*options, terminal=True, background=True, env={
        "PATH": f"{stand_in.parent}:/usr/bin", "TERM": "xterm", "XDG_DATA_DIRS": f"{prefix}/share"})
    run.send(set_up.format(shlex.quote(str(prefix))) + "\n")
    for typed, word in COMPLETIONS.items():
        run.send(f"{typed}\t\n")
        run.expect("«")
        assert run.expect("»").rstrip("/") == word, typed
