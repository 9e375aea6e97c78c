"""TLS towards the guest, and trust in origins. tests/unit/proxy/tls/authority.c has the dates."""

import ssl

import pytest

from guest import ORIGIN, Connection, request
from lab import LAB

pytestmark = pytest.mark.plain

LONG_NAME = "x" * 63 + ".api.test"
TRUST_VARIABLES = """SSL_CERT_FILE NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    GIT_SSL_CAINFO CARGO_HTTP_CAINFO DENO_CERT AWS_CA_BUNDLE GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"""


def test_a_strict_client_accepts_the_certificate_for_any_host(sandbox):
    guest = sandbox()
    for host in "api.test", LONG_NAME, "under_score.api.test", "outsider.test", ORIGIN:
        names = guest.connect(host).socket.getpeercert()["subjectAltName"]
        assert [name for _, name in names] == [host]
    assert guest.get(host=LONG_NAME).outcome == 200


def test_one_sandbox_does_not_trust_anothers_authority(sandbox):
    first, second = sandbox(), sandbox()
    assert second.get().outcome == 200
    second.tls = first.tls
    pytest.raises(ssl.SSLCertVerificationError, second.connect)


def test_every_variable_that_clients_read_names_a_bundle_that_works(weir):
    weir.allow("api.test")
    run = weir.python("""
        import os, ssl, sys, urllib.request
        for file in {"/etc/ssl/certs/ca-certificates.crt", *map(os.environ.get, sys.argv[1:])}:
            trust = ssl.create_default_context(cafile=file or "unset")
            trust.verify_flags |= ssl.VERIFY_X509_STRICT
            print(urllib.request.urlopen("https://api.test/hello", context=trust).status)
        """, *TRUST_VARIABLES.split()).ok()
    assert set(run.stdout.split()) == {"200"}


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_hello_in_pieces_and_a_request_with_the_last_flight(sandbox, version):
    guest = sandbox()
    guest.tls.maximum_version = version
    guest.tls.set_alpn_protocols([f"padding-{n:0200}" for n in range(10)] + ["http/1.1"])
    wire, incoming, outgoing = guest.tcp("api.test", 443), ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = guest.tls.wrap_bio(incoming, outgoing, server_hostname="api.test")

    def complete(step):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                wire.sendall(outgoing.read())
                assert incoming.write(wire.recv(1 << 16))

    pytest.raises(ssl.SSLWantReadError, tls.do_handshake)
    for size in 1, 4, 1400:
        wire.sendall(outgoing.read(size))
        guest.settle()
    complete(tls.do_handshake)
    tls.write(request())
    assert complete(tls.read).startswith(b"HTTP/1.1 200 ")
    assert tls.selected_alpn_protocol() == "http/1.1"


def test_a_client_that_sends_no_server_name_is_served(sandbox):
    guest = sandbox()
    guest.tls.check_hostname = False
    client = Connection(guest.tls.wrap_socket(guest.tcp("api.test", 443)))
    assert client.socket.getpeercert()["subjectAltName"] == (("DNS", "api.test"),)
    assert client.ask(request()).outcome == 200


def test_a_failed_handshake_is_recorded(sandbox):
    guest = sandbox()
    with pytest.raises(ssl.SSLCertVerificationError):
        ssl.create_default_context().wrap_socket(guest.tcp("api.test", 443),
                                                 server_hostname="api.test")
    with pytest.raises(ssl.SSLError):
        guest.connect(sni="not a name")
    garbage = Connection(guest.tcp("api.test", 443))
    garbage.send(b"\x16\x03\x01\x00\x08garbage!")
    garbage.read()
    assert guest.get().outcome == 200
    assert [(r.host, r.reason) for r in guest.end().records("connect", verdict="deny")] == [
        ("api.test", "guest_tls")] * 3


def test_the_policy_can_add_an_authority_but_not_excuse_a_name(sandbox):
    guest = sandbox(upstream={"ca": str(LAB / "stranger.pem")})
    expected = {"untrusted.api.test": 200, "api.test": 200, "wrong-name.api.test": "upstream_tls"}
    assert {host: guest.get(host=host).outcome for host in expected} == expected


def test_the_guest_trusts_that_authority_too_where_tls_is_passed_through(weir):
    allow = [{"host": "untrusted.api.test", "protocol": "tls"}]
    fetch = "curl -sS https://untrusted.api.test/hello"
    weir.policy(allow=allow)
    assert "certificate" in weir.shell(fetch).stderr
    weir.policy(allow=allow, upstream={"ca": str(LAB / "stranger.pem")})
    assert weir.shell(fetch).ok().stdout == "hello\n"


def test_an_origin_reached_by_address_needs_a_certificate_for_it(sandbox):
    guest = sandbox(allow=[ORIGIN])
    assert guest.get(host=ORIGIN, port=80).outcome == 200
    assert b"IP address mismatch" in guest.get(host=ORIGIN).body
