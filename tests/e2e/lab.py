"""The lab as a test sees it: what its servers have received, and servers of the test's own."""

import contextlib
import ctypes
import json
import os
import re
import socket
import ssl
import subprocess
import threading
import urllib.request
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
LAB = Path("/run/lab")
WWW = LAB / "www"
RANGES = ["198.51.100.0/24", "2001:db8::/64"]
CLONE_NEWNET = 0x40000000


def scale(brief, full):
    """The size of a test that is marked `evidence`: `full` under scripts/evidence."""
    return full if os.environ.get("EVIDENCE") == "full" else brief


class Record(dict):
    """A JSON object whose fields are attributes too."""

    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"no {name} in {self}") from None


def parse_records(lines, **fields):
    """The lines of JSON that have the given values in the given fields."""
    records = (json.loads(line, object_hook=Record) for line in lines)
    return [r for r in records if all(r.get(name) == value for name, value in fields.items())]


class Tail:
    """What has been added to one of the lab's logs since this was made."""

    def __init__(self, name):
        self.path = LAB / name
        self.start = self.path.stat().st_size

    def lines(self):
        with self.path.open(errors="replace") as file:
            file.seek(self.start)
            return file.readlines()


class Origin(Tail):
    def __init__(self):
        super().__init__("origin.log")

    def requests(self, **fields):
        """Each has address, port, connection, sni, protocol, method, host, target,
        authorization, length and status."""
        # nginx logs after it answers, but has one worker: once it has answered this, it is done.
        urllib.request.urlopen("http://198.51.100.10/bench/hello").close()
        return parse_records(self.lines(), **fields)

    def serve(self, path, content):
        """Makes the origin answer `path` with `content`."""
        file = WWW / path.lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)


class Resolver(Tail):
    def __init__(self):
        super().__init__("dns.log")

    def names(self):
        """The names that it was asked for, in lower case."""
        return set(re.findall(r"query\[\S+\] (.+) from ", "".join(self.lines()).lower()))


class Decoys:
    """Every packet that was for neither an origin nor the resolver."""

    def __init__(self):
        self.forget()

    def forget(self):
        self._nft("reset counter inet lab strays; flush set inet lab strays4;"
                  "flush set inet lab strays6")

    def packets(self):
        return self._nft("list counter inet lab strays")["counter"]["packets"]

    def destinations(self):
        """A set of (address, protocol, port)."""
        sets = (self._nft(f"list set inet lab strays{version}")["set"] for version in (4, 6))
        return {tuple(e["elem"]["val"]["concat"]) for s in sets for e in s.get("elem", [])}

    @staticmethod
    def _nft(commands):
        output = subprocess.check_output(["nsenter", f"--net={LAB}/world", "nft", "-j", commands])
        return json.loads(output)["nftables"][-1]


@contextlib.contextmanager
def in_world():
    """Sockets and processes that this thread makes meanwhile belong to the world."""

    def enter(namespace):
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))

    with open("/proc/thread-self/ns/net") as host, open(LAB / "world") as world:
        enter(world)
        try:
            yield
        finally:
            enter(host)


class Peer:
    """One connection to a scripted origin. `socket` is there for what the methods do not cover."""

    def __init__(self, connection):
        self.socket = connection
        self._reader = connection.makefile("rb")

    def read_head(self):
        """Up to and with the empty line, or b"" if the connection has ended."""
        head = b""
        while not head.endswith(b"\r\n\r\n") and (line := self._reader.readline()):
            head += line
        return head

    def read_line(self):
        return self._reader.readline()

    def read(self, count=-1):
        """`count` bytes, or all until the end."""
        return self._reader.read(count)

    def send(self, data):
        self.socket.sendall(data)

    def respond(self, body=b"", status=b"200 OK"):
        self.send(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))

    def close(self):
        """Under TLS this sends no close_notify: call `socket.unwrap()` first for that."""
        self._reader.close()
        self.socket.close()


class ScriptedOrigin:
    """Calls `script(peer)` in a new thread for each connection to scripted.api.test."""

    host = "scripted.api.test"

    def __init__(self, script, tls=True, port=None, address="198.51.100.20", alpn=()):
        scheme, usual_port = ("https", 443) if tls else ("http", 80)
        self.port = port or usual_port
        self.url = f"{scheme}://{self.host}" + (f":{port}" if port else "")
        self.connections = 0
        self._script = script
        self._failures = []
        self._context = None
        if tls:
            self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._context.load_cert_chain(LAB / "origin.pem", LAB / "origin.key")
            self._context.set_alpn_protocols(alpn)
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with in_world():
            self._listener = socket.create_server((address, self.port), family=family, backlog=1024)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self):
        """Raises what a script has raised, other than a failure of its connection."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        if self._failures:
            raise self._failures[0]

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                self.connections += 1
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._context:
                connection = self._context.wrap_socket(connection, server_side=True)
            with contextlib.closing(Peer(connection)) as peer:
                self._script(peer)
        except (ConnectionError, ssl.SSLError):
            connection.close()
        except Exception as failure:
            self._failures.append(failure)
