"""Makes a running process of the test's own issue system calls, under whatever confines it."""

import contextlib
import ctypes
import os
import socket
import struct
from pathlib import Path

libc = ctypes.CDLL(None, use_errno=True)

# x86-64's numbers, and its registers in the order of `user_regs_struct`.
CALLS = dict(getpid=39, socket=41, connect=42, sendto=44, listen=50, setsockopt=54, fork=57,
             execve=59, kill=62, ptrace=101, openat=257, io_uring_setup=425, pidfd_getfd=438)
RAX, ORIG_RAX, RIP, RSP, ARGUMENTS = 10, 15, 16, 19, (14, 13, 12, 7, 9, 8)
SINGLESTEP, GETREGS, SETREGS, DETACH, SEIZE, INTERRUPT = 9, 12, 13, 17, 0x4206, 0x4207
SYSCALL = b"\x0f\x05"


def _checked(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def socket_of(pid, fd):
    """A copy of one of a process's sockets."""
    process = os.pidfd_open(pid)
    try:
        return socket.socket(fileno=_checked(libc.syscall(CALLS["pidfd_getfd"], process, fd, 0)))
    finally:
        os.close(process)


def ipv4(address, port):
    return struct.pack("=H", socket.AF_INET) + struct.pack("!H4s8x", port,
                                                           socket.inet_aton(address))


class Puppet(contextlib.AbstractContextManager):
    """The process stands still until the end of the `with`, and then goes on as it was."""

    def __init__(self, pid):
        self.pid = int(pid)
        self._saved = (ctypes.c_ulong * 27)()
        self._ptrace(SEIZE)
        self._ptrace(INTERRUPT)
        os.waitpid(self.pid, 0)
        self._ptrace(GETREGS, self._saved)
        self._memory = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        [span] = [line.split()[0] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                  if line.endswith("[vdso]")]
        start, end = (int(number, 16) for number in span.split("-"))
        self._instruction = start + os.pread(self._memory, end - start, start).index(SYSCALL)

    def __exit__(self, *_):
        self._ptrace(SETREGS, self._saved)
        self._ptrace(DETACH)
        os.close(self._memory)

    def _ptrace(self, request, data=None):
        _checked(libc.ptrace(request, self.pid, None, data))

    def call(self, name, *arguments):
        """Returns the result, or a negative error number. Bytes are passed by their address."""
        registers = type(self._saved)(*self._saved)
        place = registers[RSP] - 256
        for register, value in zip(ARGUMENTS, [*arguments, *[0] * 6]):
            if isinstance(value, bytes):
                place -= 256
                os.pwrite(self._memory, value + b"\0", place)
                value = place
            registers[register] = value
        registers[RAX], registers[ORIG_RAX], registers[RIP] = CALLS[name], -1, self._instruction
        self._ptrace(SETREGS, registers)
        self._ptrace(SINGLESTEP)
        os.waitpid(self.pid, 0)
        self._ptrace(GETREGS, registers)
        return ctypes.c_long(registers[RAX]).value
