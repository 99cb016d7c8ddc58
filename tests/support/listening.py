"""Run `ripemap` under strace, to see every address on which it or a child of it ever listens."""

import ipaddress
import re
import shutil

from tests.support.needs import needs


def strace_prefix(log):
    """The words to put before a command. Polling would miss a socket that is open for a moment."""
    needs(shutil.which("strace"), "strace")
    return (
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=bind",
        "-e",
        "signal=none",
        "-o",
        log,
    )


def bound_addresses(log):
    """Each IP address that a socket was bound to, with an IPv4 one in its own form."""
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', log.read_text())
    addresses = map(ipaddress.ip_address, found)
    return [str(getattr(address, "ipv4_mapped", None) or address) for address in addresses]
