"""What the packages log or warn of, as the command shows it."""

import subprocess
import sys

SCRIPT = """
import logging, os, warnings
from ripemap.output import show_notices
from ripemap_app.runtime.native_logs import native_output_to

show_notices()
logging.basicConfig()
logging.getLogger("ripemap_app.a").debug("hidden")
logging.getLogger("another_library").info("hidden")
logging.getLogger("ripemap_app.a").info("[red] 100%")
warnings.warn("a warning")
with native_output_to("test.log"):
    os.write(2, b"native")
    logging.getLogger("ripemap_streaming.b").warning("%s.jpg", "\\x1b")
"""


def test_notices_are_plain_lines_even_while_native_messages_go_to_a_log(tmp_path, monkeypatch):
    monkeypatch.setenv("RIPEMAP_CACHE", str(tmp_path))
    ran = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert ran.stderr.splitlines() == ["[red] 100%", "a warning", "\N{REPLACEMENT CHARACTER}.jpg"]
    assert not ran.stdout
    assert (tmp_path / "logs/test.log").read_text() == "native"
