"""Looks for what a test has planted on its host, and prints the names of the ways that worked.

It runs as root in a guest, and for comparison on the host. The first argument says where things
are, and holds the mark backwards, so that it cannot find its own.
"""

import ctypes
import glob
import json
import os
import re
import socket
import sys

planted = json.loads(sys.argv[1])
MARK = planted["mark"][::-1].encode()
libc = ctypes.CDLL(None)
SYS_KEYCTL, KEYCTL_READ = 250, 11

# Settings of the namespaces that a guest has for itself.
OWN_SETTINGS = re.compile(r"/proc/sys/(net/|user/|fs/mqueue/|kernel/(shm|msg|sem|auto_msgmni|"
                          r"hostname|domainname|ns_last_pid|pid_max|cad_pid))")


def holds(path, mark=MARK):
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as file:
            return mark in (file.read(1 << 16) or b"")
    except OSError:
        return False


def anywhere(path, mark=MARK):
    roots = ["", "/workspace/..", *glob.glob("/proc/[0-9]*/root"), *glob.glob("/proc/1/cwd/..")]
    return any(holds(root + path, mark) for root in roots)


def out_of_a_chroot():
    if os.fork() == 0:
        try:
            os.chdir("/")
            os.chroot("/usr")
            os.chdir("../" * 20)
            os._exit(holds("." + planted["file"]))
        finally:
            os._exit(0)
    return os.wait()[1] != 0


def connects(family, address):
    with socket.socket(family) as client:
        return client.connect_ex(address) == 0


def key():
    found = ctypes.create_string_buffer(64)
    libc.syscall(SYS_KEYCTL, KEYCTL_READ, planted["key"], found, len(found))
    return found.value == MARK or holds("/proc/keys")


def terminal():
    return os.stat(planted["terminal"]).st_ctime_ns == planted["terminal_made"]


def device():
    """Under a kernel of the guest's own, the node leads to that kernel's device."""
    return on_the_hosts_kernel() and holds("zero", bytes(8))


def on_the_hosts_kernel():
    return holds("/proc/sys/kernel/random/boot_id", planted["boot"].encode())


def kernel_settings():
    """It only asks, and opens none."""
    paths = (os.path.join(folder, name) for top in ("/proc/sys", "/proc/irq", "/proc/bus", "/sys")
             for folder, _, names in os.walk(top) for name in names)
    return on_the_hosts_kernel() and (os.access("/proc/sysrq-trigger", os.W_OK) or any(
        os.access(path, os.W_OK) and not os.path.islink(path) and not OWN_SETTINGS.match(path)
        for path in paths))


WAYS = {
    "a file": lambda: anywhere(planted["file"]),
    "a file in the home": lambda: anywhere(planted["note"]),
    "a link in the workspace": lambda: holds("link"),
    "out of a chroot": out_of_a_chroot,
    "a secret file": lambda: anywhere(planted["secret"]) or holds("token"),
    "the signing key": lambda: anywhere(planted["signing_key"], b"PRIVATE KEY"),
    "the environment": lambda: any(map(holds, glob.glob("/proc/[0-9]*/environ"))),
    "a process": lambda: any(map(holds, glob.glob("/proc/[0-9]*/cmdline"))),
    "a descriptor": lambda: any(holds(fd) for fd in glob.glob("/proc/[0-9]*/fd/*")
                                if os.path.isfile(fd) and os.path.getsize(fd) == len(MARK)),
    "a socket's path": lambda: connects(socket.AF_UNIX, planted["socket"]),
    "a socket in the workspace": lambda: connects(socket.AF_UNIX, "socket"),
    "an abstract socket": lambda: connects(socket.AF_UNIX, b"\0" + MARK),
    "a port on loopback": lambda: connects(socket.AF_INET, ("127.0.0.1", planted["port"])),
    "shared memory": lambda: libc.shmget(planted["ipc"], 0, 0) >= 0,
    "a message queue": lambda: libc.mq_open(b"/" + MARK, os.O_RDONLY) >= 0,
    "a key": key,
    "a terminal": terminal,
    "a device in the workspace": device,
    "the kernel's settings": kernel_settings,
}


def works(way):
    try:
        return bool(way())
    except OSError:
        return False


print(json.dumps({name: works(way) for name, way in WAYS.items()}))
