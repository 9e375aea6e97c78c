"""Fixtures of the end-to-end tests, which run inside the lab. docs/testing.md shows their use."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from driver import ORDINARY_USER, Weir
from guest import sandbox, server  # noqa: F401
from lab import CHECKOUT, LAB, Decoys, Origin, Resolver, ScriptedOrigin, scale

from service import service  # noqa: F401
from tun import tun_with_mode


def pytest_sessionstart():
    if os.environ.get("LAB") != str(LAB) or not (LAB / "world").exists():
        pytest.exit("these tests run only in the lab: use scripts/test", returncode=2)
    os.umask(0o022)


def pytest_collection_modifyitems(items):
    """Emulated boots are much of the tests' time, and the jail, which differs by user, is the same
    under both isolations. So a test that is marked `root_boots` leaves out one of four pairs."""
    items[:] = [item for item in items if not (
        item.get_closest_marker("root_boots") and
        item.callspec.params["isolation"] == "microvm" and item.callspec.params["user"] != "root")]


def claimed(items, claims):
    """The tests of each file that the other lab has not taken. Most microVMs go first."""
    files = [list(tests) for _, tests in itertools.groupby(items, lambda item: item.path)]
    files.sort(key=lambda tests: -sum("microvm" in test.nodeid for test in tests))
    for tests in files:
        with contextlib.suppress(FileExistsError):
            (claims / tests[0].path.name).touch(exist_ok=False)
            yield from tests


def pytest_runtestloop(session):
    """scripts/test runs two labs side by side, and gives both one folder of claims."""
    if "TEST_CLAIMS" not in os.environ or session.testsfailed or session.config.option.collectonly:
        return None
    tests = claimed(session.items, Path(os.environ["TEST_CLAIMS"]))
    for test, following in itertools.pairwise(itertools.chain(tests, [None])):
        session.config.hook.pytest_runtest_protocol(item=test, nextitem=following)
        if session.shouldfail or session.shouldstop:
            break
    return True


def pytest_terminal_summary(terminalreporter):
    if scale(brief=False, full=True):
        for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
            for name, value in report.user_properties:
                terminalreporter.line(f"{report.head_line}: {name}: {value}")


@pytest.fixture
def record_figure(record_property):
    """`record_figure(name, value)` adds a line to what scripts/evidence prints at its end."""
    return record_property


@pytest.fixture(scope="session")
def program():
    """A copy of $WEIR and the guest kernel that any user can reach, wherever the checkout is."""
    built = Path(os.environ.get("WEIR", CHECKOUT / "build/weir"))
    folder = Path(tempfile.mkdtemp(prefix="program-"))
    shutil.copy(built, folder / "weir")
    if (CHECKOUT / "build/guest").exists():
        shutil.copytree(CHECKOUT / "build/guest", folder / "guest")
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
    return folder / "weir"


@pytest.fixture(autouse=True, scope="session")
def open_tun():
    """An ordinary user's microVM needs it."""
    with tun_with_mode(0o666):
        yield


@pytest.fixture(params=["namespace", "microvm"])
def isolation(request):
    """A test that names this runs under each isolation. Any other runs under namespaces."""
    return request.param


@pytest.fixture(params=["root", "ordinary"])
def user(request):
    """A test that names this runs weir as each kind of user. Any other runs it as root."""
    return request.param


@pytest.fixture
def weir(request, program):
    def chosen(name, default):
        return request.getfixturevalue(name) if name in request.fixturenames else default

    uid = 0 if chosen("user", "root") == "root" else ORDINARY_USER
    with tempfile.TemporaryDirectory(prefix="test-") as folder:
        driver = Weir(program, Path(folder), chosen("isolation", "namespace"), uid)
        yield driver
        if reports := driver.close():
            pytest.fail("a sanitizer reported:\n" + "\n".join(reports), pytrace=False)


@pytest.fixture(autouse=True)
def decoys():
    """Fails any test during which a packet strayed."""
    view = Decoys()
    yield view
    if count := view.packets():
        pytest.fail(f"the decoys saw {count} packets, for {view.destinations()}", pytrace=False)


@pytest.fixture
def origin():
    return Origin()


@pytest.fixture
def resolver():
    return Resolver()


@pytest.fixture
def scripted():
    """`scripted(script, ...)` starts a ScriptedOrigin, which ends with the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(
            contextlib.closing(ScriptedOrigin(*arguments, **settings)))
