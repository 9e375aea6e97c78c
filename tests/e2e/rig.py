"""A client in a sandbox and an origin in the world that speak HTTP/1.1, HTTP/2 or bare bytes.

Both versions of HTTP have the same interface, so one test covers every pairing. Neither checks
what it is told to send.
"""

import contextlib
import random
import select
import socket
import ssl
import struct
import time
from concurrent.futures import ThreadPoolExecutor

import hpack

from guest import PATIENCE, SCRIPTED as HOST
from lab import LAB, in_world

MIB = 1 << 20
BLOCK = random.Random(1).randbytes(MIB // 4)

DATA, HEADERS, RST_STREAM, SETTINGS, PUSH_PROMISE = 0, 1, 3, 4, 5
PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = 6, 7, 8, 9
END_STREAM, ACK, END_HEADERS = 1, 1, 4
NO_ERROR, INTERNAL_ERROR, REFUSED_STREAM, CANCEL, HTTP_1_1_REQUIRED = 0, 2, 7, 8, 13
MAX_CONCURRENT_STREAMS, INITIAL_WINDOW_SIZE = 3, 4
PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


class Cut(ConnectionError):
    """A message or a connection ended in a way that its reader can tell from a proper end."""


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


class Wire:
    """A connection, as bytes."""

    def __init__(self, connection):
        self.socket = connection
        self._input = bytearray()

    def send(self, data):
        self.socket.sendall(data)

    def _fill(self):
        try:
            data = self.socket.recv(MIB)
        except (ConnectionError, ssl.SSLError) as error:
            raise Cut(error) from None
        self._input += data
        return data

    def read(self, count):
        while len(self._input) < count:
            if not self._fill():
                raise Cut(f"the connection ended after {self._input[:200]}")
        data = bytes(self._input[:count])
        del self._input[:count]
        return data

    def read_until(self, mark):
        while mark not in self._input:
            if not self._fill():
                raise Cut(f"the connection ended after {self._input[:200]}")
        return self.read(self._input.index(mark) + len(mark))

    def read_all(self):
        while self._fill():
            pass
        return self.read(len(self._input))

    def half_close(self):
        socket.socket.shutdown(self.socket, socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class Head(list):
    """Pairs of a name in lower case and a value. The first line is there as pseudo-fields."""

    def all(self, name):
        return [value for key, value in self if key == name]

    def get(self, name):
        return ", ".join(self.all(name))

    @property
    def status(self):
        return int(self.get(":status"))


class Exchange:
    """One end of a request and its response. With no Content-Length, a body is of unknown size."""

    trailers = ()

    def respond(self, status=200, fields=(), end=False):
        self.send_head([(":status", str(status)), *fields], end)
        return self

    def answer(self, body=b"hello"):
        self.respond(200, [("content-length", str(len(body)))]).send(body).end()

    def result(self):
        return self.read_head().status, self.read_all()

    def read(self, count):
        data = b""
        while len(data) < count and (piece := self.read_some(count - len(data))):
            data += piece
        return data

    def read_all(self):
        return b"".join(iter(lambda: self.read_some(MIB), b""))


class Connection(Wire):
    authority = HOST

    def request(self, path="/", fields=(), method="GET", end=True):
        scheme = "https" if isinstance(self.socket, ssl.SSLSocket) else "http"
        pseudo = {":method": method, ":scheme": scheme, ":authority": self.authority, ":path": path}
        pseudo.update(field for field in fields if field[0] in pseudo)
        exchange = self.open()
        exchange.send_head([*pseudo.items(), *(f for f in fields if f[0] not in pseudo)], end)
        return exchange

    def post(self, path="/", fields=()):
        return self.request(path, fields, "POST", end=False)

    def accept(self):
        """The next request, with its `head` read."""
        exchange = self.next_exchange()
        exchange.head = exchange.read_head()
        return exchange


class Http1Exchange(Exchange):
    def __init__(self, connection):
        self.connection = connection
        self._method = None
        self._sends_chunks = self._reads_chunks = False
        self._left = 0

    def send_head(self, fields, end):
        head = Head(fields)
        if status := head.get(":status"):
            lines = [f"HTTP/1.1 {status} Status"]
        else:
            self._method = head.get(":method")
            lines = [f"{self._method} {head.get(':path')} HTTP/1.1",
                     f"host: {head.get(':authority')}"]
        lines += [f"{name}: {value}" for name, value in head if name[0] != ":"]
        self._sends_chunks = not (end or status.startswith("1") or head.get("content-length"))
        lines += ["transfer-encoding: chunked"] * self._sends_chunks
        self.connection.send("\r\n".join([*lines, "", ""]).encode())

    def send(self, data):
        self.connection.send(b"%x\r\n%s\r\n" % (len(data), data) if self._sends_chunks else data)
        return self

    def end(self, trailers=()):
        if self._sends_chunks:
            lines = ["0", *(f"{name}: {value}" for name, value in trailers), "", ""]
            self.connection.send("\r\n".join(lines).encode())
        return self

    def cut(self):
        self.connection.reset()

    def _read_line(self):
        return self.connection.read_until(b"\r\n")[:-2].decode()

    def _read_fields(self):
        fields = (line.split(": ", 1) for line in iter(self._read_line, ""))
        return Head((name.lower(), value) for name, value in fields)

    def read_head(self):
        first, second, _ = self._read_line().split(" ", 2)
        head = self._read_fields()
        if first == "HTTP/1.1":
            head.append((":status", second))
        else:
            head += [(":method", first), (":path", second), (":authority", head.get("host"))]
        if self._method != "HEAD" and second not in ("204", "304"):
            self._reads_chunks = head.get("transfer-encoding") == "chunked"
            self._left = int(head.get("content-length") or 0)
        return head

    def read_some(self, most):
        if self._reads_chunks and not self._left:
            self._left = int(self._read_line(), 16)
            if not self._left:
                self._reads_chunks, self.trailers = False, self._read_fields()
        data = self.connection.read(min(most, self._left))
        self._left -= len(data)
        if self._reads_chunks and not self._left:
            assert self._read_line() == ""
        return data


class Http1(Connection):
    def open(self):
        return Http1Exchange(self)

    next_exchange = open


class Http2Exchange(Exchange):
    """Its window opens only as the test reads."""

    def __init__(self, connection, number):
        self.connection, self.number = connection, number
        self.heads, self.body = [], bytearray()
        self.ended, self.reset_code = False, None
        self.sent = 0  # less what the peer has given back
        connection.exchanges[number] = self

    def send_head(self, fields, end):
        block = self.connection.encoder.encode(fields, huffman=False)
        pieces = [block[start:start + 16384] for start in range(0, len(block), 16384)]
        self.connection.send(b"".join(
            frame(CONTINUATION if index else HEADERS,
                  END_STREAM * (end and not index) | END_HEADERS * (index == len(pieces) - 1),
                  self.number, piece) for index, piece in enumerate(pieces)))

    def room(self):
        return min(self.connection.first_window - self.sent, self.connection.window)

    def send(self, data):
        for start in range(0, len(data), 16384):
            piece = data[start:start + 16384]
            while piece:
                self._wait(lambda: self.room() > 0)
                size = min(self.room(), len(piece))
                self.sent += size
                self.connection.window -= size
                self.connection.send(frame(DATA, 0, self.number, piece[:size]))
                piece = piece[size:]
        return self

    def end(self, trailers=()):
        if trailers:
            self.send_head(trailers, end=True)
        else:
            self.connection.send(frame(DATA, END_STREAM, self.number))
        return self

    def cut(self, code=CANCEL):
        self.connection.send(frame(RST_STREAM, 0, self.number, struct.pack(">I", code)))

    def _wait(self, condition):
        while not condition():
            if self.reset_code is not None:
                raise Cut(f"the stream was reset with code {self.reset_code}")
            self.connection.read_frame()

    def read_head(self):
        self._wait(lambda: self.heads)
        return self.heads.pop(0)

    def hold(self, count):
        """Takes so much of the body off the connection, and leaves the window shut."""
        self._wait(lambda: len(self.body) >= count)

    def read_some(self, most):
        self._wait(lambda: self.body or self.ended)
        data = bytes(self.body[:most])
        del self.body[:most]
        if not data and self.heads:
            self.trailers = self.heads.pop()
        if not self.ended:
            self.connection.send(frame(WINDOW_UPDATE, 0, self.number, struct.pack(">I", len(data))))
        return data


class Http2(Connection):
    def __init__(self, connection, is_client, streams=1000, acknowledges=True):
        super().__init__(connection)
        self.encoder, self._decoder = hpack.Encoder(), hpack.Decoder(MIB)
        self.exchanges = {}
        self.window = self.first_window = 65535
        self._acknowledges = acknowledges
        self._unaccepted, self._block, self._pongs = [], b"", 0
        self.send(PREFACE * is_client)
        self.permit(streams)
        self.send(frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)))
        assert is_client or self.read(len(PREFACE)) == PREFACE

    def open(self):
        return Http2Exchange(self, 2 * len(self.exchanges) + 1)

    def next_exchange(self):
        while not self._unaccepted:
            self.read_frame()
        return self._unaccepted.pop(0)

    def permit(self, streams):
        self.send(frame(SETTINGS, 0, 0, struct.pack(">HI", MAX_CONCURRENT_STREAMS, streams)))

    def go_away(self, last):
        self.send(frame(GOAWAY, 0, 0, struct.pack(">II", last, NO_ERROR)))

    def ping(self):
        """Returns once weir has read all that was sent."""
        self.send(frame(PING, 0, 0, bytes(8)))
        before = self._pongs
        while self._pongs == before:
            self.read_frame()

    def wait_for_close(self):
        with contextlib.suppress(Cut):
            self.read_all()

    def read_frame(self):
        size = int.from_bytes(self.read(3), "big")
        kind, flags, number = struct.unpack(">BBI", self.read(6))
        payload = self.read(size)
        if number == 0:
            self._on_connection_frame(kind, flags, payload)
            return
        if number not in self.exchanges:
            self._unaccepted.append(Http2Exchange(self, number))
        exchange = self.exchanges[number]
        if kind == DATA:
            exchange.body += payload
        elif kind in (HEADERS, CONTINUATION):
            self._block += payload
            exchange.ended |= bool(flags & END_STREAM)
            if flags & END_HEADERS:
                exchange.heads.append(Head(self._decoder.decode(self._block)))
                self._block = b""
        elif kind == RST_STREAM:
            exchange.reset_code = int.from_bytes(payload, "big")
        elif kind == WINDOW_UPDATE:
            exchange.sent -= int.from_bytes(payload, "big")
        exchange.ended |= kind == DATA and bool(flags & END_STREAM)

    def _on_connection_frame(self, kind, flags, payload):
        if kind == SETTINGS and not flags & ACK:
            settings = dict(struct.iter_unpack(">HI", payload))
            self.first_window = settings.get(INITIAL_WINDOW_SIZE, self.first_window)
            if self._acknowledges:
                self.send(frame(SETTINGS, ACK, 0))
        elif kind == WINDOW_UPDATE:
            self.window += int.from_bytes(payload, "big")
        elif kind == PING:
            self._pongs += flags & ACK


def _speak(connection, version, is_client, **settings):
    if version in ("h2", "h2c"):
        return Http2(connection, is_client, **settings)
    return Http1(connection) if version in ("http/1.1", "http") else Wire(connection)


# What a test can speak. "h2c" and "http" have no TLS; "tls" and "tcp" are bare bytes.
SECURE = ("h2", "http/1.1", "tls")


class Listener:
    """An origin at HOST, for the test to take connections from."""

    def __init__(self, stack, version, port, address):
        self.version = version
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(LAB / "origin.pem", LAB / "origin.key")
        self.tls.set_alpn_protocols([version, "http/1.1"])
        self._stack = stack
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with in_world():
            self.socket = stack.enter_context(socket.create_server((address, port), family=family))
        self.socket.settimeout(PATIENCE)

    def accept(self, **settings):
        connection, version = self.socket.accept()[0], self.version
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if version in SECURE:
            connection = self.tls.wrap_socket(connection, server_side=True)
            version = connection.selected_alpn_protocol() or version
        return _speak(self._stack.enter_context(connection), version, False, **settings)

    def is_untouched(self):
        """Whether no connection is waiting."""
        return not select.select([self.socket], [], [], 0)[0]


class Rig:
    def __init__(self, sandbox, stack):
        self._sandbox, self._stack = sandbox, stack
        self.guest = self.run = None

    def start(self, **policy):
        self.guest = self._sandbox(**policy)
        self.run = self.guest.run

    def listen(self, version, port=None, address="198.51.100.20"):
        return Listener(self._stack, version, port or (443 if version in SECURE else 80), address)

    def connect(self, version, port=None, host=HOST, **settings):
        connection = self.guest.tcp(host, port or (443 if version in SECURE else 80))
        if version in SECURE:
            self.guest.tls.set_alpn_protocols([version])
            connection = self._stack.enter_context(
                self.guest.tls.wrap_socket(connection, server_hostname=host))
            assert connection.selected_alpn_protocol() == version
        client = _speak(connection, version, True, **settings)
        client.authority = host
        return client

    def pair(self, near, far, **policy):
        """Starts the sandbox, and returns a client and the origin that it will reach."""
        self.start(**policy)
        return self.connect(near), self.listen(far)

    def meanwhile(self, function, *arguments):
        """Calls it in a thread, and returns a future."""
        thread = ThreadPoolExecutor(1)
        self._stack.callback(thread.shutdown, wait=False)
        return thread.submit(function, *arguments)

    def record(self, type, **fields):
        """Waits for such a record."""
        deadline = time.monotonic() + PATIENCE
        while not (found := self.run.records(type, **fields)):
            assert time.monotonic() < deadline, f"no {fields} in {self.run.records(type)[-5:]}"
            time.sleep(0.02)
        return found[0]

    def push_until_stalled(self, sender, receiver):
        """Sends while `receiver` reads nothing, which must stall. Then reads and checks it all,
        and returns its size. A busy machine can only make the stall seem to come sooner."""
        ceiling = 64 * MIB // len(BLOCK)  # well above what the kernel's buffers on the way hold
        begun, stalled = 0, False

        def push():
            nonlocal begun
            while begun < ceiling and not stalled:
                begun += 1
                sender.send(BLOCK)

        pushing = self.meanwhile(push)
        seen = 0
        while not seen or seen != begun:
            seen = begun
            time.sleep(0.3)
        stalled = True
        assert begun < ceiling, "weir took all that it was sent"
        count = 0
        while count < begun:
            assert receiver.read(len(BLOCK)) == BLOCK, f"block {count} differs"
            count += 1
        pushing.result(PATIENCE)
        assert count == begun
        return count * len(BLOCK)


def fixture(sandbox):
    """The sandbox is ended in good order, so that the sanitizers have their say."""
    with contextlib.ExitStack() as stack:
        rig = Rig(sandbox, stack)
        yield rig
    if rig.run and rig.run.status is None:
        rig.guest.end()
