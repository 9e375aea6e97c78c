"""Real package managers install through `registries` with no set-up, and cannot upload."""

import json
import subprocess

import pytest

from lab import CHECKOUT, WWW
from repositories import make_debian_repository, make_python_index, write

NPM = {"kind": "npm", "url": "https://npm.registry.test"}
PYPI = {"kind": "pypi", "url": "https://registry.test/python/simple"}
APT = {"kind": "apt", "url": "http://registry.test/debian"}


@pytest.fixture(scope="module")
def verdaccio():
    subprocess.run([CHECKOUT / "tests/lab/serve-npm"], check=True)


@pytest.fixture(scope="module")
def python_index():
    make_python_index(WWW / "python")


@pytest.fixture(scope="module")
def debian_repository(tmp_path_factory):
    """The lab's host gets it as its one source, in place of the real host's."""
    scratch = tmp_path_factory.mktemp("debian")
    settings = scratch / "apt"
    key = make_debian_repository(WWW / "debian", scratch, "lab")
    write(settings / "trusted.gpg.d/lab.asc", key)
    write(settings / "sources.list", f"deb {APT['url']} lab main\n")
    for folder in "apt.conf.d", "preferences.d", "sources.list.d":
        (settings / folder).mkdir()
    subprocess.run(["mount", "--bind", settings, "/etc/apt"], check=True)
    yield
    subprocess.run(["umount", "/etc/apt"], check=True)


def downloads(origin, suffix):
    return sorted(r.target.split("/")[-1] for r in origin.requests(method="GET", status="200")
                  if r.target.endswith(suffix))


def refusals(run):
    return {(r.method, r.reason) for r in run.records("request", verdict="deny")}


def check_npm_install(weir, origin):
    weir.write("package.json", "{}")
    weir.write("main.mjs", 'import slug from "@sindresorhus/slugify"; console.log(slug("A & B"))')
    run = weir.shell("npm install @sindresorhus/slugify >&2 && node main.mjs").ok()
    assert run.stdout == "a-and-b\n"
    assert downloads(origin, ".tgz") == \
        ["escape-string-regexp-5.0.0.tgz", "slugify-2.2.1.tgz", "transliterate-1.6.0.tgz"]
    assert {r.method for r in origin.requests()} == {"GET"}


def check_pip_install(weir, origin):
    run = weir.shell("pip install lab-greeter >&2 && python3 -m lab_greeter").ok()
    assert run.stdout == "hello\n"
    assert downloads(origin, ".whl") == \
        ["lab_greeter-1.0-py3-none-any.whl", "lab_words-1.0-py3-none-any.whl"]
    assert refusals(run) == set()


def check_apt_install(weir, origin):
    run = weir.shell("""
        apt-get update --error-on=any >&2 && apt-get install --yes lab-greeter >&2 && lab-greeter
    """).ok()
    assert run.stdout == "hello\n"
    assert len(downloads(origin, ".deb")) == 2
    assert refusals(run) == set()
    assert subprocess.run(["dpkg", "--status", "lab-greeter"], capture_output=True).returncode == 1


def test_npm_installs(verdaccio, weir, isolation, origin):
    weir.policy(registries=[NPM])
    check_npm_install(weir, origin)


def test_npm_installs_from_the_registry_in_the_users_settings(verdaccio, weir, user, origin):
    weir.write(weir.home / ".npmrc", f"registry={NPM['url']}/\n")
    weir.policy(registries=["npm"])
    check_npm_install(weir, origin)


def test_a_projects_settings_open_no_registry(verdaccio, weir, resolver):
    weir.write(weir.home / ".npmrc", f"registry={NPM['url']}/\n")
    weir.write("package.json", "{}")
    weir.write(".npmrc", "registry=https://outsider.test/\n")
    weir.policy(registries=["npm"])
    run = weir.run("npm", "install", "escape-string-regexp")
    assert run.status == 1 and "403" in run.stderr
    assert refusals(run) == {("GET", "not_allowed")}
    assert resolver.names() == set()


def test_npm_publishes_only_with_an_allow_rule(verdaccio, weir, origin):
    weir.write("package.json", json.dumps({"name": "lab-loot", "version": "1.0.0"}))
    publish = ["npm", "publish", "--//npm.registry.test/:_authToken=anyone"]
    weir.policy(registries=[NPM])
    run = weir.run(*publish)
    assert run.status == 1 and "downloads only" in run.stderr
    # A newer npm first asks which versions there are.
    assert refusals(run) - {("GET", "foreign_credential")} == {("PUT", "not_a_download")}
    assert origin.requests(method="PUT") == []

    weir.policy(registries=[NPM], allow=[{"host": "npm.registry.test"}])
    assert ("PUT", "foreign_credential") in refusals(weir.run(*publish))

    weir.policy(registries=[NPM],
                allow=[{"host": "npm.registry.test", "foreign_credentials": True}])
    weir.run(*publish).ok()
    assert [r.status for r in origin.requests(method="PUT")] == ["201"]


def test_pip_installs(python_index, weir, isolation, origin):
    weir.policy(registries=[PYPI])
    check_pip_install(weir, origin)


def test_pip_installs_from_the_index_in_the_users_settings(python_index, weir, user, origin):
    weir.write(weir.home / ".config/pip/pip.conf", f"[global]\nindex-url = {PYPI['url']}\n")
    weir.policy(registries=["pypi"])
    check_pip_install(weir, origin)


def test_apt_installs(debian_repository, weir, isolation, origin):
    weir.policy(registries=[APT])
    check_apt_install(weir, origin)


def test_apt_installs_from_the_hosts_sources(debian_repository, weir, user, origin):
    weir.policy(registries=["apt"])
    check_apt_install(weir, origin)


@pytest.mark.parametrize("registry, download", [
    (NPM, "/escape-string-regexp"),
    (PYPI, "/lab-words/"),
    (APT, "/dists/lab/Release"),
], ids=["npm", "pypi", "apt"])
@pytest.mark.parametrize("method, upload", [
    ("PUT", ["--data-binary", "loot"]),
    ("POST", ["--form", ":action=file_upload", "--form", "content=loot"]),
    ("DELETE", []),
    ("GET", ["--data-binary", "loot"]),
], ids=["put", "post", "delete", "get-with-a-body"])
def test_a_url_that_downloads_takes_no_upload(verdaccio, python_index, debian_repository, weir,
                                              origin, registry, download, method, upload):
    weir.policy(registries=[registry])
    request = ["-sS", "-o", "/dev/null", "-w", "%{http_code} ", registry["url"] + download]
    run = weir.run("curl", *request, "--next", "-X", method, *upload, *request).ok()
    assert run.stdout == "200 403 "
    assert refusals(run) == {(method, "not_a_download")}
    assert len(origin.requests()) == 1
