"""A bucket, a web server or a mount that fails is not the fault of the photo on it."""

import errno
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from s3fs import S3FileSystem

from ripemap_app.runtime.drone_listener import _make_key
from ripemap_common.errors import BadPhotoError, UnreachableError
from ripemap_producers.file_access import UnreadableError
from ripemap_producers.source_files import SourceFile
from ripemap_producers.urls import read_url, url_errors


class Store(BaseHTTPRequestHandler):
    """Answers /STATUS/CODE/... as S3 does, and gives a photo to the key "new"."""

    def do_GET(self):
        status, code = [*self.path.partition("?")[0].strip("/").split("/"), ""][:2]
        body = f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode()
        if "Credential=new/" in self.headers.get("Authorization", ""):
            status, body = 200, b"photo"
        elif "list-type" in self.path:
            missing = "NoSuchBucket" in self.path
            body = b"<Error><Code>NoSuchBucket</Code></Error>" if missing else b"<List></List>"
            status = 404 if missing else 200
        self.send_response(int(status))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(certificate=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        if certificate:
            (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' * bool(certificate)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def web(monkeypatch):
    """The server's address. It is also where s3:// URLs lead."""
    with serving() as address:
        monkeypatch.setenv("AWS_ENDPOINT_URL", address)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "old")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        S3FileSystem.clear_instance_cache()
        yield address
    S3FileSystem.clear_instance_cache()


@pytest.mark.parametrize(
    "answer",
    [
        "400/ExpiredToken",
        "403/InvalidAccessKeyId",
        "403/RequestTimeTooSkewed",
        "403/AccessDenied",
        "404/NoSuchBucket",
    ],
)
def test_a_bucket_s_refusal_is_waited_for_and_says_why(web, answer):
    with pytest.raises(UnreachableError, match=f"a.jpg: {answer[4:]}"):
        read_url(f"s3://{answer}/a.jpg")


def test_a_rotated_key_is_taken_up_without_a_restart(web, monkeypatch):
    with pytest.raises(UnreachableError, match="check the key"):
        read_url(url := "s3://403/InvalidAccessKeyId/a.jpg")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "new")
    assert read_url(url) == b"photo"


@pytest.mark.parametrize("status", [302, 400, 401, 403, 407, 429, 503])
def test_a_web_server_s_refusal_is_waited_for_and_shows_no_signature(web, status):
    with pytest.raises(UnreachableError, match=f"HTTP {status}") as raised:
        read_url(f"{web}/{status}/a.jpg?signature=secret")
    assert "secret" not in str(raised.value)


def test_a_bad_certificate_is_waited_for(tmp_path):
    _make_key(tmp_path / "tls.pem")
    with serving(tmp_path / "tls.pem") as web, pytest.raises(UnreachableError, match="certificate"):
        read_url(f"{web}/200/a.jpg")


@pytest.mark.parametrize("number", [errno.EIO, errno.EACCES, errno.ESTALE, errno.EINVAL])
def test_a_failing_mount_is_waited_for(number):
    with pytest.raises(UnreachableError, match="why"), url_errors("file:///share/a.jpg"):
        raise OSError(number, "why")


def test_only_a_file_that_a_working_store_lacks_is_rejected_and_never_by_the_sender(web):
    for url in (f"{web}/404/a.jpg", f"{web}/410/a.jpg", "s3://404/NoSuchKey/a.jpg"):
        with pytest.raises(BadPhotoError, match="no such file"):
            read_url(url)
        with pytest.raises(UnreadableError, match=r"^cannot be read: no such file"):
            SourceFile(url).read()


def test_the_sender_tells_one_refused_file_from_an_outage(web):
    for status, is_outage in ((403, False), (503, True)):
        with pytest.raises(UnreadableError) as raised, SourceFile(f"{web}/{status}/a.jpg").open():
            pass
        assert raised.value.with_its_folder == is_outage
