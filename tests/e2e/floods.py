"""A guest that floods: `python3 floods.py KIND PROCESSES [COUNT]`, inside a sandbox.

Each process does the deed COUNT times, or until it is ended. The policy is to allow api.test alone.
"""

import contextlib
import itertools
import os
import socket
import ssl
import struct
import sys
import time

RESOLVER = ("192.0.0.1", 53)
DRIPPERS = 200  # connections of each process


def new_name(number):
    return b"%08x%012x" % (os.getpid(), number)


def question(labels):
    return (struct.pack("!6H", 7, 0x100, 1, 0, 0, 0)
            + b"".join(bytes([len(label)]) + label for label in labels) + b"\0\0\1\0\1")


def connect(port):
    """Closing it resets it, so that the guest never runs out of ports."""
    made = socket.socket()
    made.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    made.connect(("198.51.100.66", port))
    return made


def dns(turns):
    """The same query, with no wait for an answer."""
    asker, query = socket.socket(type=socket.SOCK_DGRAM), question([b"api", b"test"])
    for _ in turns:
        asker.sendto(query, RESOLVER)


def names(turns):
    """Ever new names, of nearly the greatest length."""
    asker, padding = socket.socket(type=socket.SOCK_DGRAM), [b"x" * 63] * 3
    for number in turns:
        asker.sendto(question([new_name(number), *padding, b"test"]), RESOLVER)


def packets(turns):
    """UDP to every port, and a protocol that is for experiments."""
    udp, odd = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_RAW, proto=253)
    for number in turns:
        (odd if number % 2 else udp).sendto(bytes(1000), ("198.51.100.66", 1024 + number % 60000))


def certificates(turns):
    """One ClientHello under ever new names, which costs the guest next to nothing."""
    written = ssl.MemoryBIO()
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
        ssl.MemoryBIO(), written, server_hostname=new_name(0).decode() + ".test")
    with contextlib.suppress(ssl.SSLWantReadError):
        client.do_handshake()
    hello = written.read()
    for number in turns:
        with connect(443) as made:
            made.send(hello.replace(new_name(0), new_name(number)))
            made.recv(1)


def connections(turns):
    for _ in turns:
        with contextlib.suppress(ConnectionError):
            connect(80).close()


def refusals(turns):
    """Fifty requests at a time."""
    made = connect(80)
    for _ in turns:
        made.sendall(b"GET / HTTP/1.1\r\nHost: 198.51.100.66\r\n\r\n" * 50)
        answers = b""
        while answers.count(b"HTTP/1.1 403") < 50:
            answers += made.recv(1 << 20) or sys.exit("the connection has ended")


def requests(_turns):
    """That are allowed, and so are not paced."""
    os.execlp("h2load", "h2load", "--duration=60", "-c4", "-m32", "https://api.test/bench/hello")


def output(turns):
    """Bytes that a record has to escape."""
    for _ in turns:
        os.write(1, b"\1" * 65536)


def processes(turns):
    for _ in turns:
        os.waitpid(os.posix_spawn("/bin/true", ["true", "x" * 1000], {}), 0)


def drip(turns, opening):
    """A byte for each connection in each turn. One that weir ends is opened again."""
    def begin():
        made = socket.create_connection(("api.test", 80))
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        made.send(opening)
        return made

    drippers = [begin() for _ in range(DRIPPERS)]
    for _ in turns:
        for index, dripper in enumerate(drippers):
            try:
                dripper.send(b"x")
            except ConnectionError:
                drippers[index] = begin()
        time.sleep(0.001)


def heads(turns):
    drip(turns, b"GET /hello HTTP/1.1\r\nHost: api.test\r\nX-Drip: ")


def bodies(turns):
    drip(turns, b"PUT /upload/drip HTTP/1.1\r\nHost: api.test\r\nTransfer-Encoding: chunked\r\n"
         b"\r\nffffff\r\n")


def spin(turns):
    """Nothing but the processor: what a neighbour that is merely busy costs."""
    for _ in turns:
        pass


KINDS = {kind.__name__: kind for kind in (spin, dns, names, packets, certificates, connections,
                                          refusals, requests, output, processes, heads, bodies)}


def main(kind, process_count, count=None):
    print("flooding", file=sys.stderr, flush=True)
    for _ in range(int(process_count)):
        if os.fork() == 0:
            return KINDS[kind](range(int(count)) if count else itertools.count())
    sys.exit(any([os.wait()[1] for _ in range(int(process_count))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
