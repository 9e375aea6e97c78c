"""A sandbox's network, for a test to use as the guest would.

The test's own sockets are made in the sandbox's network namespace. So one function can play both
the client and the origin, and say exactly what happens in which order.
"""

import contextlib
import ctypes
import os
import queue
import socket
import ssl
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest

from lab import CLONE_NEWNET, Peer

GATEWAY = "192.0.0.1"
ORIGIN = "198.51.100.10"
SCRIPTED = "scripted.api.test"
PATIENCE = 30  # seconds, for any one step
A, TXT, AAAA, HTTPS = 1, 16, 28, 65


def request(target="/hello", *fields, method="GET", host="api.test", body=b""):
    lines = [f"{method} {target} HTTP/1.1", f"Host: {host}", *fields]
    if body:
        lines.append(f"Content-Length: {len(body)}")
    return "".join(line + "\r\n" for line in [*lines, ""]).encode() + body


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


def question(name, type=A):
    labels = name.encode().split(b".")
    return (struct.pack("!6H", 7, 0x100, 1, 0, 0, 0)
            + b"".join(bytes([len(label)]) + label for label in labels)
            + struct.pack("!BHH", 0, type, 1))


def answer_of(reply):
    """A DNS reply's code, and its address or None."""
    _, flags, _, answers = struct.unpack("!4H", reply[:8])
    return flags & 15, socket.inet_ntoa(reply[-4:]) if answers else None


@dataclass
class Message:
    line: str
    fields: list
    body: bytes = b""
    trailers: bytes = b""

    def all(self, name):
        return [value for key, value in self.fields if key.lower() == name]

    def get(self, name):
        return next(iter(self.all(name)), None)

    @property
    def status(self):
        return int(self.line.split()[1])

    @property
    def outcome(self):
        """weir's reason if weir answered, else the origin's status."""
        return self.get("weir-reason") or self.status


class Connection(Peer):
    """Either side of an HTTP/1.1 connection."""

    def head(self):
        line, *fields = self.read_head().decode("latin-1").split("\r\n")
        assert line, "the connection has ended"
        return Message(line, [tuple(field.split(": ", 1)) for field in fields if field])

    def chunk(self):
        size = int(self.read_line(), 16)
        return self.read(size + 2)[:size] if size else b""

    def message(self):
        message = self.head()
        if message.get("transfer-encoding"):
            message.body = b"".join(iter(self.chunk, b""))
            message.trailers = b"".join(iter(self.read_line, b"\r\n"))
        elif length := message.get("content-length"):
            message.body = self.read(int(length))
            assert len(message.body) == int(length), "the body was cut short"
        return message

    def ask(self, data):
        self.send(data)
        return self.message()

    def request(self, *arguments, **settings):
        """Sends a request for the host that this connection is to."""
        self.send(request(*arguments, **{"host": self.host, **settings}))
        return self

    def get(self, *arguments, **settings):
        return self.request(*arguments, **settings).message()

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()


def _processes():
    return [path for path in Path("/proc").iterdir() if path.name.isdigit()]


def _join(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
        raise OSError(ctypes.get_errno(), "setns")


class Guest:
    """A sandbox whose command only waits."""

    def __init__(self, weir, stack, **settings):
        self._stack = stack
        self.run = weir.shell("readlink /proc/self/ns/net; env; echo ---;"
                              "cat $NODE_EXTRA_CA_CERTS; echo READY; cat",
                              background=True, **settings)
        namespace = self.run.expect("\n")
        self.env = dict(line.split("=", 1) for line in self.run.expect("---\n").splitlines())
        self.authority = self.run.expect("READY\n")
        self.tls = ssl.create_default_context(cadata=self.authority)
        self.tls.verify_flags |= ssl.VERIFY_X509_STRICT
        self.tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        for process in _processes():
            with contextlib.suppress(OSError):
                if os.readlink(process / "ns/net") == namespace:
                    self._network = stack.enter_context(open(process / "ns/net"))
                    break

    def socket(self, *kind):
        with open("/proc/thread-self/ns/net") as host:
            _join(self._network)
            try:
                made = self._stack.enter_context(socket.socket(*kind))
            finally:
                _join(host)
        made.settimeout(PATIENCE)
        return made

    def udp(self, address, port):
        made = self.socket(socket.AF_INET, socket.SOCK_DGRAM)
        made.connect((address, port))
        return made

    def query(self, message, server=GATEWAY):
        with self.udp(server, 53) as resolver:
            resolver.send(message)
            return answer_of(resolver.recv(512))

    def resolve(self, host):
        return host if host[-1].isdigit() else self.query(question(host))[1]

    def settle(self):
        """Waits until the sidecar has had turns enough to read all that was sent to it."""
        for _ in range(10):
            self.resolve("api.test")

    def tcp(self, host, port):
        made = self.socket()
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.connect((self.resolve(host), port))
        return made

    def connect(self, host="api.test", port=443, sni=None):
        """With TLS, unless the port is 80."""
        made = self.tcp(host, port)
        if port != 80:
            made = self.tls.wrap_socket(made, server_hostname=sni or host,
                                        suppress_ragged_eofs=False)
        connection = self._stack.enter_context(contextlib.closing(Connection(made)))
        connection.host = host
        return connection

    def get(self, target="/hello", *fields, host="api.test", port=443, **settings):
        """One request, on a connection of its own."""
        with contextlib.closing(self.connect(host, port)) as connection:
            return connection.get(target, *fields, **settings)

    @property
    def sidecar(self):
        """Its folder in /proc."""
        pid = self.run.process.pid
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        folders = [Path("/proc", child) for child in children]
        return next(f for f in folders if (f / "comm").read_text() == "weir-sidecar\n")

    def end(self):
        """Ends the sandbox, and returns the run, whose records are now complete."""
        return self.run.wait().ok()

    def close(self):
        """Lets go of the test's sockets and of the network, before the test's end would."""
        self._stack.close()


class Server:
    """A scripted origin whose connections the test takes, one by one."""

    def __init__(self, scripted, stack, **settings):
        self._stack = stack
        self._arrivals = queue.Queue()
        self._origin = scripted(self._hand_over, **settings)

    def _hand_over(self, peer):
        self._arrivals.put(Connection(peer.socket))
        peer.close = peer._reader.close

    def accept(self):
        connection = self._arrivals.get(timeout=PATIENCE)
        connection.socket.settimeout(PATIENCE)
        return self._stack.enter_context(contextlib.closing(connection))

    @property
    def connections(self):
        return self._origin.connections


@pytest.fixture
def sandbox(weir):
    """`sandbox(**policy)` starts a Guest. By default it may reach api.test and all below it."""
    with contextlib.ExitStack() as stack:
        def start(env=None, options=(), **policy):
            hosts = [{"host": host, "ports": [80, 443, 8443]}
                     for host in ("api.test", "*.api.test")]
            weir.policy({"allow": hosts, **policy})
            return Guest(weir, stack, env=env, options=options)
        yield start


@pytest.fixture
def server(scripted):
    """`server(tls=True, port=None)` starts a Server at scripted.api.test."""
    with contextlib.ExitStack() as stack:
        yield lambda **settings: Server(scripted, stack, **settings)
