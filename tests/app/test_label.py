"""`ripemap label`, on files and URLs, with real Spark."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.broken_models import failing_classifier
from tests.support.commands import json_lines, ripemap
from tests.support.photos import jpeg, noise


@pytest.fixture
def site():
    over = threading.Event()

    class Pictures(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/slow":
                over.wait()
                return
            body = {"/good": jpeg(), "/broken": jpeg()[:-3000]}.get(self.path)
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

    with ThreadingHTTPServer(("127.0.0.1", 0), Pictures) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        over.set()
        server.shutdown()


def test_files_and_urls_are_labelled_in_order_past_every_fault(site, tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/<b>.jpg").write_bytes(jpeg())
    noise(1).save(tmp_path / "folder/other.PNG")
    names = ["dead", "slow", "broken", "good"]
    (tmp_path / "index.txt").write_text("".join(f"{name}\t{site}/{name}\n" for name in names))
    command = "label", "folder", "index.txt", "--timeout", 2, "--html", "page.html"
    # As on a Java with no class archive of its own, which cannot make Ripemap's.
    bare = {"JDK_JAVA_OPTIONS": "-Xshare:off"}
    rows = json_lines(*command, cwd=tmp_path, env=bare)
    assert [row["name"] for row in rows] == ["folder/<b>.jpg", "folder/other.PNG", *names]
    assert [row["error"][:8] for row in rows[2:5]] == ["HTTP 404", "timed ou", "cut off:"]
    assert len(rows[0]["labels"]) == 5
    assert rows[0]["labels"] == rows[5]["labels"] != rows[1]["labels"]
    page = (tmp_path / "page.html").read_text()
    assert page.count("<img") == 3
    assert "&lt;b&gt;.jpg" in page
    assert rows[0]["labels"][0]["label"].split("'")[0] in page


@pytest.mark.fleet
def test_a_failing_model_is_not_blamed_on_the_picture(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg())
    model = failing_classifier(tmp_path / "broken.ripemap")
    out, errors = ripemap("label", tmp_path / "a.jpg", "--model", model, status=1)
    assert (out, "the model broken failed" in errors) == ("", True)
