"""Telling this machine's own addresses from the network's."""

from __future__ import annotations

import ipaddress


def as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """``None`` for a name."""
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    return host.lower() == "localhost" or bool((ip := as_address(host)) and ip.is_loopback)
