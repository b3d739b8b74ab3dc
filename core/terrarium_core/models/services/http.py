"""The HTTP client that every SDK is given, and what its errors mean."""

from __future__ import annotations

from typing import TYPE_CHECKING

from terrarium_core.models.base import Transient
from terrarium_core.models.services.access import Access, is_local

if TYPE_CHECKING:
    import httpx2

CONNECT_SECONDS = 15.0


def http_client(
    url: str, seconds: float | None, headers: dict[str, str] | None = None
) -> httpx2.AsyncClient:
    """A client that follows no redirect, which could carry a key elsewhere."""
    import httpx2

    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    return httpx2.AsyncClient(
        headers=headers,
        timeout=httpx2.Timeout(seconds, connect=min(seconds or CONNECT_SECONDS, CONNECT_SECONDS)),
        limits=limits,  # The pool of models limits the calls in flight.
        # A client that is given its transport uses no proxy.
        transport=httpx2.AsyncHTTPTransport(limits=limits) if is_local(url) else None,
    )


def connection_fault(access: Access, error: BaseException) -> Transient:
    import httpx2

    if isinstance(error, httpx2.TimeoutException):
        return Transient(f"{access.shown_url} did not answer within request_timeout")
    if isinstance(error, httpx2.ConnectError):
        return Transient(f"cannot connect to {access.shown_url}: {error}")
    return Transient(f"the connection to {access.shown_url} broke ({type(error).__name__})")
