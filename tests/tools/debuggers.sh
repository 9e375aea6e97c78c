# shellcheck shell=bash
# Debuggers, which must work in a guest whose processes weir traces.

install_packages gdb strace
