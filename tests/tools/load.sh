# shellcheck shell=bash
# h2load, which makes the requests of the load tests.

install_packages nghttp2-client
