"""Keep TensorFlow's and LiteRT's own messages off the terminal."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from ripemap_app.runtime.cache import cache_folder


@contextmanager
def native_output_to(log_name: str | None) -> Iterator[None]:
    """Send what libraries print to a log of that name or, for None, to standard error.

    Native code writes straight to file descriptor 2, so that is what moves. A handler of Ripemap's
    own log records must therefore write to a duplicate of it.
    """
    if log_name is None:
        with redirect_stdout(sys.stderr):
            yield
        return
    with os.fdopen(os.dup(2), "w") as terminal, (cache_folder("logs") / log_name).open("w") as log:
        os.dup2(log.fileno(), 2)
        try:
            with redirect_stdout(log), warnings.catch_warnings(action="ignore"):
                yield
        finally:
            sys.stderr.flush()
            os.dup2(terminal.fileno(), 2)
