"""The manual is true: its links lead somewhere, its commands exist, and its guides can be followed.

In a guide, a block whose first line is `# NAME` is a file to write. A `console` block is a session:
each `$` line is run, must succeed unless it says `# exits N`, and must print the lines below it.
"""

import functools
import re
import subprocess
import urllib.parse
import zipfile

import pytest
import yaml

from driver import PATIENCE, SANITIZER_REPORT
from lab import CHECKOUT, RANGES

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
LAB_NAMES = {"npm.example.com": "npm.registry.test", "api.example.com": "api.test",
             "paste.example.com": "outsider.test"}
# Ids and hashes, dates and times, processes, numbers of records, and durations.
VARIES = re.compile(r"[0-9a-f]{12,}|\d+-\d+-\d+|\d+:\d+:[\d.]+|\[\d+\]|\d+ records"
                    r"|(process|record:?|seq) \d+|jsonl:\d+|in [\d.]+ ?[mµ]?s")


def blocks(page):
    return BLOCK.findall(page.read_text())


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link's file and anchor."""
    for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        url = urllib.parse.urlsplit(link)
        if not url.scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def test_every_link_leads_somewhere():
    assert [(page.name, str(file), anchor) for page in PAGES for file, anchor in links(page)
            if not file.exists() or anchor and anchor not in anchors(file)] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_every_page_that_the_sources_name_exists():
    files = [file for folder in ("src", "scripts", "sdk", "examples", "grafana", "tests/e2e")
             for file in (CHECKOUT / folder).rglob("*")
             if file.is_file() and "node_modules" not in file.parts]
    named = {name for file in files
             for name in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))}
    assert named and {name for name in named if not (CHECKOUT / name).exists()} == set()


def test_every_file_that_the_manual_names_exists():
    named = {name for page in PAGES
             for name in re.findall(r"`((?:src|scripts|tests|sdk)/[\w./-]*)`", prose(page))}
    assert named and {name for name in named
                      if not re.search("[A-Z]", name) and not (CHECKOUT / name).exists()} == set()


def test_every_reason_is_explained():
    code = "".join(path.read_text() for path in (CHECKOUT / "src").rglob("*.c"))
    reasons = set(re.findall(r'(?m)^const Reason \w+ = {\s*"(\w+)"', code))
    pages = [CHECKOUT / "docs/reference" / name for name in ("policy.md", "proxy.md")]
    assert reasons and reasons - set(re.findall(r"`(\w+)`", "".join(map(prose, pages)))) == set()


def commands(page):
    """The words after `weir` in each command line, whether in a block or in a sentence."""
    lines = [line for language, text in blocks(page) if language in ("sh", "console")
             for line in text.replace("\\\n", " ").splitlines()
             if language == "sh" or line.startswith("$ ")]
    lines += [span for span in re.findall(r"`([^`]+)`", prose(page))
              if span.startswith("weir ") and not span.startswith("weir refused")]
    for line in lines:
        for words in re.findall(r"(?:^|[$(;&|] ?|sudo |=\S+ )weir\s+([^#|;>)]*)", line):
            yield words.split(" -- ")[0].split()


def test_every_subcommand_and_option_exists(weir):
    @functools.cache
    def offered(*path):
        return set(re.findall(r"^  ([a-z-]+) ", weir(*path, "--help").ok().stdout.split(
            "\nExample")[0], re.M))

    def unknown(words):
        path = []
        for word in words:
            subcommands = {name for name in offered(*path) if not name.startswith("-")}
            if word in subcommands:
                path.append(word)
            elif re.match("--[a-z]" if not subcommands else "-*[a-z]", word):
                if word.split("=")[0] not in offered(*path):
                    yield word

    found = [(page.name, words) for page in PAGES for words in commands(page)]
    assert len(found) > 100
    assert list(unknown(["log", "shew"])) == ["shew"]
    assert list(unknown(["log", "show", "--deny", "runs"])) == ["--deny"]
    assert [(name, words) for name, words in found if any(unknown(words))] == []


def test_every_policy_is_sound(weir):
    """An example that shows only some of a policy's keys gets the version that it lacks."""
    keys = set(yaml.safe_load(weir("policy", "schema").ok().stdout)["properties"])
    examples = [(page, text, yaml.safe_load(text)) for page in PAGES
                for language, text in blocks(page) if language == "yaml"]
    policies = [example for example in examples if set(example[2]) & keys]
    assert len(policies) > 20
    weir.write(weir.home / ".npmrc", "registry=https://npm.example.com/\n")
    record = weir.write("osv/ours/MAL-1.json", '{"id": "MAL-1"}')
    with zipfile.ZipFile(weir.write("osv/npm/all.zip", ""), "w") as archive:
        archive.write(record, record.name)
    weir.write("package-lock.json", '{"lockfileVersion": 3, "packages": {}}')
    weir.write("go.sum", "")
    for page, text, policy in policies:
        whole = "version" in policy
        path = weir.write(f"{page.stem}.yaml", text if whole else text + "version: 1\n")
        weir("policy", "check", *["--strict", "--ignore", "observe_mode"] * whole, path).ok()
        if "tests" in policy:
            weir("policy", "test", path).ok()


def in_the_lab(text):
    for name, stand_in in LAB_NAMES.items():
        text = text.replace(name, stand_in)
    return text


def follow(weir, name):
    """Writes a guide's files, and runs its sessions in one shell."""
    steps = []
    for language, text in blocks(CHECKOUT / "docs/guides" / name):
        text = in_the_lab(text)
        if language == "console":
            steps += [step.splitlines() for step in re.split(r"^\$ ", text, flags=re.M)[1:]]
        elif file := re.match(r"# (\S+)\n", text):
            guard = f"guard: {{allow_ranges: {RANGES}}}\n" if language == "yaml" else ""
            weir.write(file[1], text + guard)

    script = "".join(f"{command}\nprintf '\\0%s\\0' $?\n" for command, *_ in steps)
    env = {**weir.env, "PATH": f"{weir.program.parent}:/usr/bin:/bin",
           "PYTHONPATH": str(CHECKOUT / "sdk/python"), "PYTHONDONTWRITEBYTECODE": "1"}
    printed = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script], cwd=weir.workspace, env=env, text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        timeout=PATIENCE).stdout
    assert not SANITIZER_REPORT.search(printed), printed

    parts = printed.split("\0")
    for (command, *shown), output, status in zip(steps, parts[:-1:2], parts[1::2], strict=True):
        assert status == (command.partition("# exits ")[2] or "0"), f"{command}\n{output}"
        rest = iter(VARIES.sub("_", output).splitlines())
        for line in shown:
            assert line == "..." or VARIES.sub("_", line) in rest, f"no {line!r} in\n{output}"


@pytest.fixture
def reader(weir, origin):
    """Someone with an npm project, a registry and an API."""
    subprocess.run([CHECKOUT / "tests/lab/serve-npm"], check=True)
    weir.write(weir.home / ".npmrc", "registry=https://npm.registry.test/\n")
    weir.write(".npmrc", "update-notifier=false\n")
    weir.write("package.json", '{"dependencies": {"@sindresorhus/slugify": "2.2.1"}}')
    origin.serve("/v1/charges", '{"charges": []}\n')
    return weir


def test_a_policy_author_can_follow_the_guide(reader, origin):
    follow(reader, "policy-authors.md")
    assert origin.requests(host="api.test")[-1].authorization == "Bearer sk_test_0123456789"


def test_an_agent_builder_and_then_an_auditor_can_follow_theirs(reader, service, origin):
    follow(reader, "agent-builders.md")
    assert origin.requests(host="api.test")[-1].authorization == "Bearer sk_test_0123456789"
    follow(reader, "auditors.md")
