"""Run `ripemap` under strace, to see every address on which it or a child of it ever listens."""

import ipaddress
import re
import shutil

from tests.support.needs import needs


def strace_prefix(log):
    """Give the words to put before a command, so that strace logs each `bind`.

    Polling would miss a socket that is open for only a moment.
    """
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
    """List each IP address that a socket was bound to. An IPv4-mapped one is given as IPv4."""
    found = re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', log.read_text())
    addresses = map(ipaddress.ip_address, found)
    return [str(getattr(address, "ipv4_mapped", None) or address) for address in addresses]
