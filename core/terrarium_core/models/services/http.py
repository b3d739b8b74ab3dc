"""The HTTP client that every SDK is given, and what its errors mean."""

from __future__ import annotations

import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

import httpx2

from terrarium_core.errors import RunError
from terrarium_core.models.base import Progress, TooLarge, Transient
from terrarium_core.models.services.access import is_local

CONNECT_SECONDS = 15.0
MAX_BODY_BYTES = 64 * 2**20
"""A stream takes some fifty times the bytes of the text in it."""

_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


def http_client(
    url: str, seconds: float | None, headers: dict[str, str] | None = None
) -> httpx2.AsyncClient:
    """A client that follows no redirect, which could carry a key elsewhere."""
    limits = httpx2.Limits(max_connections=None, max_keepalive_connections=None)
    connect = min(seconds or CONNECT_SECONDS, CONNECT_SECONDS)
    try:
        return httpx2.AsyncClient(
            headers=headers,
            timeout=httpx2.Timeout(seconds, connect=connect),
            limits=limits,  # The pool of models limits the calls in flight.
            # A client that is given its transport uses no proxy.
            transport=httpx2.AsyncHTTPTransport(limits=limits) if is_local(url) else None,
            event_hooks={"response": [_limit_body]},
        )
    except OSError as error:
        problem = f"the certificates in SSL_CERT_FILE cannot be read: {error.strerror or error}"
    except (ImportError, ValueError, httpx2.InvalidURL):  # The message may hold a password.
        problem = (
            "the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY cannot be used: it must begin with "
            "http://, https://, or socks5:// or socks5h://, which need the package socksio"
        )
    raise RunError(problem)


@dataclass
class _Limited(httpx2.AsyncByteStream):
    stream: httpx2.AsyncByteStream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        received = 0
        async for chunk in self.stream:
            if (received := received + len(chunk)) > MAX_BODY_BYTES:
                raise TooLarge
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


async def _limit_body(response: httpx2.Response) -> None:
    """The SDKs read some bodies themselves, to the end."""
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream)


def connection_fault(url: str, error: BaseException, progress: Progress | None = None) -> Exception:
    """What to raise for an error of the HTTP library. ``url`` is fit to show."""
    if progress is not None and isinstance(error, _UNSENT):
        progress.billed = False
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError | TooLarge):
        cause = cause.__cause__ or cause.__context__
    if isinstance(cause, TooLarge):
        return cause
    if cause is not None:
        return RunError(
            f"the certificate of {url} is not trusted ({cause.verify_message}); "
            "for a private authority, set SSL_CERT_FILE to its certificate"
        )
    if isinstance(error, _UNSENT):
        return Transient(f"cannot connect to {url}: {str(error) or type(error).__name__}")
    if isinstance(error, httpx2.TimeoutException):
        return Transient(f"{url} did not answer within request_timeout")
    return Transient(f"the connection to {url} broke ({type(error).__name__})")
