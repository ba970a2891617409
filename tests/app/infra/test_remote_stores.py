"""What a wrong bucket says, and whom the broker trusts. Every server here is the test's own, on loopback."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

import pytest
import trustme
from kombu.exceptions import OperationalError

from app.errors import Unavailable
from app.infra.broker import Broker
from app.infra.storage import BlobStore
from app.infra.storage.bucket import Bucket
from app.settings import Settings
from tests.fleet import Daemon
from tests.receiver import serving


def bucket(monkeypatch, port):
    for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "ALLOW_HTTP": "true"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    monkeypatch.setenv("AWS_ENDPOINT", f"http://127.0.0.1:{port}")
    return Bucket("s3://nowhere")


def assert_all_say(bucket, words):
    for action in (
        lambda: bucket.put("audio/1", BytesIO(b"sound")),
        lambda: BlobStore(bucket, "models")["part"],
        lambda: list(bucket.list("audio")),
        lambda: bucket.delete("audio/1"),
    ):
        with pytest.raises(Unavailable, match=words):
            action()


def test_a_missing_bucket_is_not_taken_for_a_missing_file(fleet, monkeypatch):
    assert_all_say(bucket(monkeypatch, fleet.s3.port), "bucket does not exist")


@pytest.mark.parametrize(
    ("status", "code", "words"),
    [
        (301, "PermanentRedirect", "another region"),
        (400, "AuthorizationHeaderMalformed", "another region"),
        (403, "SignatureDoesNotMatch", "credentials. Check `AWS_ACCESS_KEY_ID`"),
        (403, "RequestTimeTooSkewed", "clock"),
        (507, "XMinioStorageFull", "free space"),
    ],
)
def test_the_buckets_answer_names_the_cause(monkeypatch, status, code, words):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(f"<Error><Code>{code}</Code></Error>".encode())

        do_PUT = do_POST = do_DELETE = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert_all_say(bucket(monkeypatch, server.server_port), words)
        finally:
            server.shutdown()


def test_a_download_goes_on_while_data_flows_and_ends_when_it_stalls(monkeypatch):
    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Length", 30)
            self.end_headers()
            for _ in range(30 if self.path.endswith("slow") else 1):
                self.wfile.write(b"x")
                time.sleep(0.05)
            done.wait(60)

    done = threading.Event()
    monkeypatch.setenv("AWS_READ_TIMEOUT", "1s")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), Slow)) as server:
        blobs = BlobStore(bucket(monkeypatch, server.server_port), "models")
        try:
            assert blobs["slow"] == b"x" * 30
            with pytest.raises(Unavailable):
                blobs["stalled"]
        finally:
            done.set()


@pytest.mark.usefixtures("fleet")  # for redis-server
def test_the_broker_checks_its_certificate_against_the_systems_authorities(tmp_path, monkeypatch):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "redis.pem")
    tls = "--port 0 --tls-port {port} --tls-cert-file redis.pem --tls-key-file redis.pem --tls-auth-clients no"
    redis = Daemon(["redis-server", "--bind", "127.0.0.1", "--save", "", *tls.split()], cwd=tmp_path)

    def connect(host):
        broker = Broker(Settings(data_dir=tmp_path, broker_url=f"rediss://{host}:{redis.port}/0"))
        with broker.celery.connection_for_write() as connection:
            return connection.ensure_connection(max_retries=0).default_channel.client.ping()

    try:
        with pytest.raises(OperationalError, match="certificate verify failed"):
            connect("127.0.0.1")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert connect("127.0.0.1")
        with pytest.raises(OperationalError, match="mismatch"):
            connect("localhost")
    finally:
        redis.stop()
