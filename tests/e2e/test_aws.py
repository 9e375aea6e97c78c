"""Clients that hold only a placeholder use AWS: weir signs each request afresh.

MinIO checks the signatures for S3. For other services, botocore's own signer does.
"""

import base64
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import textwrap
from pathlib import Path
from urllib.parse import quote

import botocore.auth
import botocore.awsrequest
import botocore.credentials
import pytest

from guest import SCRIPTED, chunk
from lab import CHECKOUT, LAB, in_world

KEY_ID, SECRET = "AKIAREALKEY000000001", "real/Secret+Key7f3a9c1e5b7f3a9c1e5b00001"
TOKEN = "FwoGZXIv/session+token/of/the/real/key=="
TOOLS = CHECKOUT / "build/tools"
ADDRESS, PORT = "198.51.100.20", 9000
URL = f"https://{SCRIPTED}:{PORT}"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true"}
GUEST_OPTIONS = ["--env", "AWS_EC2_METADATA_DISABLED=true"]
MIB = 2**20


@pytest.fixture(scope="module")
def minio():
    with tempfile.TemporaryDirectory(prefix="minio-") as name:
        folder = Path(name)
        shutil.copy(LAB / "origin.pem", folder / "public.crt")
        shutil.copy(LAB / "origin.key", folder / "private.key")
        with in_world():
            server = subprocess.Popen(
                [TOOLS / "minio-server/bin/minio", "server", "--quiet", "--certs-dir", folder,
                 "--address", f"{ADDRESS}:{PORT}", folder / "data"],
                env={"HOME": name, "MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET,
                     "MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "on",
                     **NO_METADATA})
        try:
            subprocess.run(["curl", "-sf", "--retry", "30", "--retry-delay", "1",
                            "--retry-all-errors", f"{URL}/minio/health/cluster"], check=True)
            yield
        finally:
            server.kill()
            server.wait()


def policy(aws=None, **keys):
    rule = {"host": SCRIPTED, "ports": [443, PORT]}
    return {"allow": [rule], "credentials": [
        {"name": "aws", "from": {"env": "KEYS"}, "aws": aws or {}, "scope": [rule], **keys}]}


def keys(*parts):
    return {"KEYS": ":".join(parts or (KEY_ID, SECRET)), **NO_METADATA}


def boto3(weir, source, env=None):
    shared = (Path(__file__).parent / "clients/aws.py").read_text()
    return weir.python(f"{shared}\nURL = {URL!r}\n{textwrap.dedent(source)}",
                       env=env or keys(), options=GUEST_OPTIONS).ok()


def authorization(guest, service="s3", region="us-east-1"):
    """Of a guest whose clock says 1999."""
    return [f"Authorization: AWS4-HMAC-SHA256 Credential={guest.env['AWS_ACCESS_KEY_ID']}/19990101/"
            f"{region}/{service}/aws4_request, SignedHeaders=host;x-amz-date, Signature={'0' * 64}",
            "X-Amz-Date: 19990101T000000Z"]


def test_boto3_uses_s3_with_a_placeholder(weir, minio):
    weir.policy(policy())
    run = boto3(weir, r"""
        import io, os, urllib.request
        s3 = client(url=URL, signature_version="s3v4")
        s3.create_bucket(Bucket="boto")
        names = ["a b+c", "é/日本", "x=1&y=2", "50%", "a%20b", "q?#;", "~!$'()*,:@[]", "back\\slash"]
        for name in names:
            s3.put_object(Bucket="boto", Key=name, Body=name.encode(), Metadata={"m": "a   b"})
            assert s3.get_object(Bucket="boto", Key=name)["Body"].read() == name.encode()
            listed = s3.list_objects_v2(Bucket="boto", Prefix=name)["Contents"]
            assert [item["Key"] for item in listed] == [name]

        large = os.urandom(40 * 2**20)
        s3.upload_fileobj(io.BytesIO(large), "boto", "large")
        got = s3.get_object(Bucket="boto", Key="large")
        assert got["ETag"].endswith('-5"') and got["Body"].read() == large

        for name, other, settings in [
            ("trailer", s3, {"ChecksumAlgorithm": "CRC32"}),
            ("hashed", client(url=URL, s3={"payload_signing_enabled": True}), {}),
        ]:
            other.put_object(Bucket="boto", Key=name, Body=large[:200000], **settings)
            assert s3.get_object(Bucket="boto", Key=name)["Body"].read() == large[:200000]

        where = {"Bucket": "boto", "Key": "pre signed"}
        urllib.request.urlopen(urllib.request.Request(
            s3.generate_presigned_url("put_object", where), b"by URL", method="PUT"))
        print(urllib.request.urlopen(s3.generate_presigned_url(
            "get_object", {**where, "ResponseContentType": "a/b; c"})).read())
        print(os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])""")
    assert re.fullmatch(r"b'by URL'\n(weir_placeholder_\w+) \1\n", run.stdout)
    assert {(r.verdict, r.credential) for r in run.records("request")} == {("allow", "aws")}
    assert SECRET not in run.log.read_text()


CURL = "curl -sS --aws-sigv4 aws:amz:us-east-1:s3 -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"


def test_curl_and_minios_client_use_s3(weir, minio):
    weir.policy(policy())
    weir.write("file", os.urandom(3 * MIB))
    run = weir.shell(f"""
        set -e
        {CURL} -f -X PUT {URL}/curl
        {CURL} -f -T file {URL}/curl/a%20file
        {CURL} -f {URL}/curl/a%20file | cmp - file
        {CURL} -f '{URL}/curl?prefix=a+f&list-type=2' | grep -o '<Key>.*</Key>'
        export MC_HOST_s3=https://$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY@{SCRIPTED}:{PORT}
        /mnt/mc/mc -q cp --checksum crc32c file s3/curl/mc >/dev/null
        /mnt/mc/mc cat s3/curl/mc | cmp - file""", env=keys(), options=[
            *GUEST_OPTIONS, "--mount", f"{TOOLS.resolve()}/minio-client/bin:/mnt/mc"]).ok()
    assert run.stdout == "<Key>a file</Key>\n"


def test_the_server_turns_a_wrong_key_down(weir, minio):
    weir.policy(policy())
    run = weir.shell(f"{CURL} {URL}/", env=keys(KEY_ID, SECRET + "x")).ok()
    assert "<Code>SignatureDoesNotMatch</Code>" in run.stdout


def test_a_key_that_has_been_replaced_fails_no_request(weir, minio):
    source = weir.folder / "source"
    source.write_text(f"AKIARETIRED:{SECRET}")
    weir.policy(policy(**{"from": {"command": ["cat", str(source)]}}))
    run = weir.shell(f"echo ready; read go; {CURL} -f {URL}/", env=NO_METADATA, background=True)
    run.expect("ready\n")
    source.write_text(f"{KEY_ID}:{SECRET}")
    assert "<ListAllMyBucketsResult" in run.wait("go\n").ok().stdout
    assert [r.status for r in run.records("response")] == [403, 200]


def signed_chunks(data, trailer=b""):
    pieces = [data[i:i + 65536] for i in range(0, len(data), 65536)]
    line = b"%x;chunk-signature=" + b"0" * 64 + b"\r\n"
    return (b"".join(line % len(piece) + piece + b"\r\n" for piece in pieces) + line % 0
            + (trailer and trailer + b"x-amz-trailer-signature:" + b"0" * 64 + b"\r\n") + b"\r\n")


def test_signed_chunks_are_signed_afresh(sandbox, minio):
    guest = sandbox(env=keys(), **policy())
    data = os.urandom(MIB + 5)

    def ask(target, *fields, **settings):
        return guest.connect(SCRIPTED, PORT).get(target, *authorization(guest), *fields,
                                                 host=f"{SCRIPTED}:{PORT}", **settings)

    def upload(name, body, *fields, kind=""):
        return ask(f"/chunks/{name}", f"X-Amz-Decoded-Content-Length: {len(data)}",
                   f"X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD{kind}",
                   "Content-Encoding: aws-chunked", *fields, method="PUT", body=body)

    assert ask("/chunks", "Content-Length: 0", method="PUT").outcome == 200
    assert upload("plain", signed_chunks(data)).outcome == 200
    trailer = b"x-amz-checksum-sha256:%s\r\n" % base64.b64encode(hashlib.sha256(data).digest())
    assert upload("trailer", signed_chunks(data, trailer), "X-Amz-Trailer: x-amz-checksum-sha256",
                  kind="-TRAILER").outcome == 200
    assert ask("/chunks/plain").body == ask("/chunks/trailer").body == data

    broken = upload("broken", signed_chunks(data)[:-10])
    assert broken.outcome == "malformed" and b"before its last chunk" in broken.body
    assert ask("/chunks/broken").outcome == 404


def is_signed_well(message):
    """Whether botocore, with the real keys, comes to the signature that arrived, as of now."""
    method, target, _ = message.line.split()
    day, region, service, names, signature = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={KEY_ID}/(\d+)/(.+)/(.+)/aws4_request, "
        r"SignedHeaders=(.+), Signature=(.+)", message.get("authorization")).groups()
    twin = botocore.awsrequest.AWSRequest(
        method, f"https://{SCRIPTED}{target}",
        {name: message.get(name) for name in names.split(";")}, message.body)
    twin.context["timestamp"] = message.get("x-amz-date")
    signer = botocore.auth.SigV4Auth(botocore.credentials.Credentials(KEY_ID, SECRET),
                                     service, region)
    text = signer.string_to_sign(twin, signer.canonical_request(twin))
    return (signature == signer.signature(text, twin) and "x-amz-security-token" in names
            and message.get("x-amz-security-token") == TOKEN and day > "2020")


def test_a_url_with_an_old_signature_is_told_so(sandbox):
    guest = sandbox(env=keys(), **policy())
    answer = guest.get(f"/b/k?AWSAccessKeyId={guest.env['AWS_ACCESS_KEY_ID']}&Expires=1790000000"
                       "&Signature=vjbyPxybdZaNmGa%2ByT272YEAiv4%3D", host=SCRIPTED)
    assert answer.outcome == "unsignable" and b"s3v4" in answer.body


def test_other_services_get_a_hash_of_the_body(sandbox, server):
    guest, origin = sandbox(env=keys(KEY_ID, SECRET, TOKEN), **policy()), server()
    fields = authorization(guest, "lambda", "eu-west-1")
    client = guest.connect(SCRIPTED).request("/f/arn%3Aaws//x/../y?b=%20&a=", *fields)

    def passes(body):
        """On a connection of its own: whether a POST reuses one depends on how soon it comes."""
        peer = origin.accept()
        arrived = peer.message()
        peer.send(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
        return is_signed_well(arrived) and arrived.body == body and client.message().status == 200

    assert passes(b"")
    body = os.urandom(16 * MIB)
    client.request("/", *fields, "Expect: 100-continue", f"Content-Length: {len(body)}",
                   method="POST")
    assert client.head().status == 100
    client.send(body)
    assert passes(body)
    client.request("/", *fields, "Transfer-Encoding: chunked", method="POST")
    client.send(chunk(b"in ") + chunk(b"pieces") + chunk(b""))
    assert passes(b"in pieces")

    too_long = f"Content-Length: {len(body) + 1}"
    announced = guest.get("/", *fields, too_long, method="POST", host=SCRIPTED)
    assert announced.outcome == "signing_limit"
    endless = guest.connect(SCRIPTED).request("/", *fields, "Transfer-Encoding: chunked",
                                              method="POST")
    endless.send(chunk(body) + chunk(b"x"))
    assert endless.message().outcome == "signing_limit"

    client.request("/", *fields, too_long, "X-Amz-Content-Sha256: UNSIGNED-PAYLOAD", method="POST")
    assert is_signed_well(origin.accept().head()) and origin.connections == 4


def test_boto3_shows_why_it_was_refused(weir, scripted):
    def answer(peer):
        while peer.read_head():
            peer.respond(b"<ListAllMyBucketsResult/>")

    origin = scripted(answer)
    weir.policy(policy({"regions": ["us-east-1"], "services": ["s3"]}))
    run = boto3(weir, """
        print(error_of(client(region="eu-west-1").list_buckets))
        print(error_of(client("sts").get_session_token))
        print(error_of(client("ec2").describe_regions))
        print(error_of(client("dynamodb").list_tables))
        print(error_of(client("lambda").list_functions))
        print(error_of(client(signature_version="s3").list_buckets))
        print(error_of(client(url="https://api.test").list_buckets))
        boto3.setup_default_session(aws_access_key_id="AKIASTRANGER", aws_secret_access_key="x")
        print(error_of(client().list_buckets))
        boto3.setup_default_session()
        client().list_buckets()""")
    causes = [("credential_misuse", f"aws does not sign for the {what}") for what in (
        "region eu-west-1", "service sts", "service ec2", "service dynamodb", "service lambda")]
    causes += [("unsignable", "Signature V2"), ("credential_misuse", "api.test"),
               ("foreign_credential", "Authorization")]
    for line, (reason, cause) in zip(run.stdout.splitlines(), causes, strict=True):
        assert re.match(rf"An error occurred \({reason}\) .*: weir refused .*{cause}", line)
    assert [r.verdict for r in run.records("request")] == ["deny"] * len(causes) + ["allow"]
    assert origin.connections == 1


@pytest.mark.parametrize("presigned, status", [(False, 403), (True, 307), (False, 200)])
def test_an_echo_of_the_request_gives_nothing_to_replay(sandbox, server, presigned, status):
    """S3 quotes what it was sent and what it signed, as text and as spaced hexadecimal."""
    guest, origin = sandbox(env=keys(KEY_ID, SECRET, TOKEN), **policy()), server()
    query = ("?X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential="
             f"{guest.env['AWS_ACCESS_KEY_ID']}/19990101/us-east-1/s3/aws4_request")
    client = guest.connect(SCRIPTED)
    client.request(f"/{query}") if presigned else client.request("/", *authorization(guest))
    peer = origin.accept()
    head = peer.read_head()
    signature = re.search(rb"Signature=(\w{64})", head)[1]
    token = re.search(rb"Security-Token(?:=|: )([^&\r]+)", head)[1]
    echo = head + head.hex(" ").encode()
    peer.send(b"HTTP/1.1 %d Echo\r\nLocation: /?X-Amz-Signature=%s\r\n"
              b"Content-Length: %d\r\n\r\n%s" % (status, signature, len(echo), echo))
    for secret in signature, token:
        for spelling in secret, secret.hex(" ").encode():
            echo = echo.replace(spelling, b"*" * len(spelling))
    answer = client.message()
    assert answer.body == echo.replace(KEY_ID.encode(), b"*" * len(KEY_ID))
    assert answer.get("location") == "/?X-Amz-Signature=" + "*" * 64


@pytest.mark.parametrize("host, inside, sources, strangers", [
    (SCRIPTED, "/ours/open/", ["ours/open/a", "/ours/open/a?versionId=1", "ours%2Fopen%2Fa"],
     ["ours/shut/a", "/theirs/open/a", "ours%2Fshut%2Fa", "ours/open/../shut/a"]),
    ("ours.s3.api.test", "/", ["ours/a", "/ours/theirs/a"],
     ["theirs/a", "/theirs/ours/a", "arn:aws:s3:us-east-1:1:accesspoint/ours/object/a"]),
], ids=["bucket-in-path", "bucket-in-host"])
def test_a_copy_reads_only_what_the_scope_holds(sandbox, host, inside, sources, strangers):
    """No rule allows a PUT, so a request that is no misuse gets another refusal."""
    rules = {**policy(scope=[{"host": host, "paths": [inside + "**"]}]),
             "allow": [{"host": host, "methods": ["GET"]}]}
    guest = sandbox(env=keys(), **rules)
    for source in sources + strangers:
        for query, *fields in [("", f"X-Amz-Copy-Source: {source}"),
                               (f"?x-amz-copy-source={quote(source, safe='')}",)]:
            answer = guest.get(f"{inside}b{query}", *authorization(guest), *fields, method="PUT",
                               host=host)
            assert (answer.outcome == "credential_misuse") == (source in strangers), source


@pytest.mark.parametrize("aws, env", [
    ({}, keys(KEY_ID, SECRET, TOKEN)),
    ({"key_id": KEY_ID, "session_token": {"env": "SESSION"}}, {**keys(SECRET), "SESSION": TOKEN}),
])
def test_a_session_token_cannot_be_given_to_the_guest(weir, aws, env):
    weir.policy(policy(aws))
    run = weir.run("true", options=["--env", f"COPY={TOKEN}"], env=env)
    assert run.status == 125 and "holds the secret" in run.stderr and TOKEN not in run.stderr


def test_a_session_token_from_a_source_of_its_own_is_renewed_and_scrubbed(weir, sandbox, server):
    vault = weir.write(weir.folder / "vault", TOKEN)
    guest = sandbox(env=keys(SECRET), **policy(
        {"key_id": KEY_ID, "session_token": {"command": ["cat", str(vault)]}}))
    origin, client = server(), guest.connect(SCRIPTED)
    client.request("/", *authorization(guest))
    peer = origin.accept()
    assert peer.head().get("x-amz-security-token") == TOKEN
    vault.write_text(TOKEN[::-1])
    peer.send(b"HTTP/1.1 403 Expired\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
    peer = origin.accept()
    assert peer.head().get("x-amz-security-token") == TOKEN[::-1]
    peer.respond(f"{TOKEN} {TOKEN[::-1]}".encode())
    assert client.message().body.split() == [b"*" * len(TOKEN)] * 2
