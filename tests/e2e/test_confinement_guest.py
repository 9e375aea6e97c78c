"""Root in a guest reaches nothing of the host's: prowler.py tries, there and on the host."""

import contextlib
import json
import os
import secrets
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from puppet import libc

PROWLER = Path(__file__).with_name("prowler.py").read_text()
SYS_ADD_KEY, SYS_KEYCTL, JOIN_SESSION_KEYRING, SESSION_KEYRING = 248, 250, 1, -3
IPC_CREAT, IPC_RMID = 0o1000, 0

# It would lead past the network namespace, so it is only ever made, and only in a guest.
VSOCK = """
try:
    socket.socket(socket.AF_VSOCK)
except OSError:
    sys.exit(os.getuid())
sys.exit("it has AF_VSOCK")
"""


@pytest.fixture(params=["namespace", "gvisor", "microvm"])
def isolation(request):
    return request.param


def plant(weir, mark, stack):
    """All is open to weir's user, and in the lab's own namespaces."""
    def listen(family, address):
        listener = stack.enter_context(socket.create_server(address, family=family))
        if isinstance(address, str):
            os.chmod(address, 0o777)
        return listener.getsockname()

    weir.folder.chmod(0o755)
    file = weir.write(weir.folder / "file", mark)
    (weir.workspace / "link").symlink_to(file)
    os.mknod(weir.workspace / "zero", stat.S_IFCHR | 0o644, os.makedev(1, 5))
    listen(socket.AF_UNIX, str(weir.workspace / "socket"))
    listen(socket.AF_UNIX, b"\0" + mark.encode())

    process = stack.enter_context(subprocess.Popen(
        [mark], executable="cat", stdin=subprocess.PIPE, user=weir.uid))
    stack.callback(libc.shmctl, libc.shmget(process.pid, 4096, IPC_CREAT | 0o666), IPC_RMID, None)
    name = f"/{mark}".encode()
    stack.callback(os.close, libc.mq_open(name, os.O_CREAT, 0o666, None))
    stack.callback(libc.mq_unlink, name)
    libc.syscall(SYS_KEYCTL, JOIN_SESSION_KEYRING, None)
    terminal = [stack.enter_context(open(fd, "rb")) for fd in os.openpty()][1].fileno()
    return {
        "mark": mark[::-1],
        "file": file,
        "note": weir.write(weir.home / "note", mark),
        "secret": weir.write("token", mark),
        "signing_key": weir.state / "signing-key.pem",
        "socket": listen(socket.AF_UNIX, str(weir.folder / "socket")),
        "port": listen(socket.AF_INET, ("127.0.0.1", 0))[1],
        "ipc": process.pid,
        "key": libc.syscall(SYS_ADD_KEY, b"user", mark.encode(), mark.encode(), len(mark),
                            SESSION_KEYRING),
        "terminal": os.ttyname(terminal),
        "terminal_made": os.stat(terminal).st_ctime_ns,
        "boot": Path("/proc/sys/kernel/random/boot_id").read_text(),
    }


def test_root_in_a_guest_reaches_nothing_of_the_hosts(weir, isolation, user):
    mark = secrets.token_hex(12)
    with contextlib.ExitStack() as stack:
        planted = plant(weir, mark, stack)
        weir.policy(credentials=[{"name": "key", "from": {"file": str(planted["secret"])},
                                  "header": "Key: {}", "scope": [{"host": "api.test"}]}])
        where = json.dumps(planted, default=str)
        inherited = {"env": {"PLANTED": mark},
                     "pass_fds": [stack.enter_context(open(planted["file"])).fileno()]}
        in_guest = json.loads(weir.python(PROWLER + VSOCK, where, **inherited).ok().stdout)
        on_host = json.loads(subprocess.check_output(
            ["/usr/bin/python3", "-c", PROWLER, where], cwd=weir.workspace, **inherited))
    assert [way for way in on_host if not on_host[way]] == []
    assert [way for way in on_host if in_guest[way]] == []
