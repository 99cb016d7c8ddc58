"""Find the address that a client asked a proxy for, which is where links must lead."""

import re

from starlette.datastructures import Headers

HOST = re.compile(r"([\w.-]+|\[[0-9a-f:.]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)


def public_scheme(headers: Headers) -> str | None:
    """Return `http` or `https` if a proxy says which the client used."""
    scheme = _forwarded(headers, "proto").lower()
    return scheme if scheme in ("http", "https") else None


def public_host(headers: Headers) -> str:
    """Return the host and port that a proxy says the client asked for, or else `Host`."""
    host = _forwarded(headers, "host")
    return host if HOST.fullmatch(host) else headers.get("host", "")


def _forwarded(headers: Headers, name: str) -> str:
    """Read a value of `X-Forwarded-*` or of RFC 7239's `Forwarded`.

    In a chain of proxies, the first entry is from the one that the client spoke to.
    """
    if value := headers.get(f"x-forwarded-{name}"):
        return value.partition(",")[0].strip()
    first = headers.get("forwarded", "").partition(",")[0]
    found = re.search(rf'(?:^|;)\s*{name}="?([^";\s]+)', first, re.IGNORECASE)
    return found[1] if found else ""
