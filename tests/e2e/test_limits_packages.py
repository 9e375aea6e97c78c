"""Limits on what is read of a registry and of requests to it."""

import gzip
import json

import pytest

from lab import scale
from test_packages import FILE, GZIP, NPM, OLD, packument, tarball
from test_packages import registry, start  # noqa: F401

MIB = 1 << 20


def download(guest, registry, name):  # noqa: F811
    registry.answer(tarball(name), FILE)
    answer = guest.ask(tarball(name))
    return answer.outcome, answer.body.decode()


@pytest.mark.evidence
def test_metadata_may_unpack_to_256_mib(start, registry):  # noqa: F811
    """The limit is fixed and dear to reach, so the brief size tries only the far side."""
    guest = start(packages={"min_age": "3d"})
    for name, size in scale([], [("under", 256 * MIB)]) + [("over", 256 * MIB + 1)]:
        listing = packument(name, {"1.0.0": OLD})
        whole, rest = divmod(size - len(listing), MIB)
        spaces = gzip.compress(b" " * MIB) * whole + gzip.compress(b" " * rest)
        registry.answer(f"/{name}", spaces + gzip.compress(listing), GZIP)
        outcome, body = download(guest, registry, name)
        assert (outcome, "256 MiB" in body) == (
            (200, False) if name == "under" else ("metadata_unreadable", True)), body
    assert [r.reason for r in guest.end().records("package", verdict="deny")] == [
        "metadata_unreadable"]


def test_a_package_may_have_500000_dated_releases(start, registry):  # noqa: F811
    guest = start(packages={"min_age": "3d"})
    for name, count, outcome in ("under", 500_000, 200), ("over", 500_001, "metadata_unreadable"):
        listing = json.loads(packument(name, {"1.0.0": OLD}))
        listing["time"] = {f"1.{minor}.0": OLD for minor in range(count)}
        registry.answer(f"/{name}", json.dumps(listing).encode())
        assert download(guest, registry, name)[0] == outcome


def test_weirs_own_request_follows_10_redirects(start, registry):  # noqa: F811
    guest = start(packages={"min_age": "3d"})
    for name, count, outcome in ("under", 10, 200), ("over", 11, "metadata_unreadable"):
        targets = [f"/{name}", *(f"/{name}?hop={hop}" for hop in range(count))]
        for here, there in zip(targets, targets[1:]):
            registry.redirect(here, there)
        registry.answer(targets[-1], packument(name, {"1.0.0": OLD}))
        assert download(guest, registry, name)[0] == outcome


def test_16_mib_of_a_push_are_read_to_find_its_refs(start, registry):  # noqa: F811
    def push(size):
        """Its commands and the flush that ends them have `size` bytes."""
        count, rest = divmod(size - 4, 256)
        lengths = [256] * count + [rest]
        command = f"{'0' * 40} {'1' * 40} refs/heads/agent/".encode()
        body = b"".join(b"%04x%s" % (n, command.ljust(n - 4, b"x")) for n in lengths) + b"0000"
        return guest.ask("/acme/app/git-receive-pack", GZIP, method="POST",
                         body=gzip.compress(body, 1)).outcome

    registry.answer("/acme/app/git-receive-pack")
    guest = start({"kind": "git", "url": NPM["url"] + "/acme", "push": ["refs/heads/agent/*"]})
    assert push(16 * MIB) == 200
    assert push(16 * MIB + 1) == "check_limit"
    assert len(registry.requests) == 1


def test_a_download_lies_at_most_512_bytes_below_its_registry(start, registry):  # noqa: F811
    guest = start()
    for version, size, outcome in ("1.0.0", 512, 200), ("1.0.10", 513, "not_a_download"):
        target = tarball("a" * 200, version).replace("a", "%61", 49)
        registry.answer(target, FILE)
        assert (len(target), guest.ask(target).outcome) == (size, outcome)
